// Launches of a kernel every 40 microseconds, queued or each waited for. It prints the seconds that the loop took.
#include <chrono>
#include <cstdio>
#include <cstdlib>

__global__ void step(long long nanoseconds) {
  auto now = [] { long long time; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time)); return time; };
  for (long long start = now(); now() - start < nanoseconds;) {}
}

int main(int, char** argv) {
  const int launches = std::atoi(argv[1]);
  const bool waits = std::atoi(argv[2]);
  step<<<1, 32>>>(0);
  cudaDeviceSynchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int launch = 0; launch < launches; ++launch) {
    step<<<1, 32>>>(waits ? 32000 : 38000);
    if (waits) cudaDeviceSynchronize();
  }
  const bool failed = cudaDeviceSynchronize();
  std::printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return failed;
}
