// Keeps the stream busy for a fixed time, then counts itself in pinned host memory. Launched with one thread.
extern "C" __global__ void sampled(volatile long long* finished, unsigned long long nanoseconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  const long long before = *finished;
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (now - start < nanoseconds);
  *finished = before + 1;
}
