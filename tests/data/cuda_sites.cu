// One kernel for each kind of site. It needs no header, so that NVRTC compiles it too.
#define KERNEL extern "C" __global__ void
using ull = unsigned long long;

KERNEL native_add(ull* slots) { atomicAdd(slots + threadIdx.x, 5); }
KERNEL system_add(int* slots) { atomicAdd_system(slots + threadIdx.x, 5); }
KERNEL once(int* slots, int* out) { out[threadIdx.x] = atomicCAS(slots + threadIdx.x, 0, 7); }
KERNEL fence(int* out) { out[0] = 1; __threadfence(); out[1] = 2; }

KERNEL looped_add(ull* slots, ull value) {
  ull *slot = slots + threadIdx.x, seen = *slot, old;
  do seen = atomicCAS(slot, old = seen, seen + value); while (seen != old);
}

KERNEL looped_double(ull* slots, double value) {
  ull *slot = slots + threadIdx.x, seen = *slot, old;
  do seen = atomicCAS(slot, old = seen, __double_as_longlong(__longlong_as_double(seen) + value)); while (seen != old);
}

KERNEL short_add(short* slots, short value) {
  const ull address = ull(slots + threadIdx.x);
  unsigned *word = (unsigned*)(address & ~3ull), seen = *word, old;
  do {
    old = seen;
    const unsigned short sum = (address & 2 ? old >> 16 : old & 0xffff) + value;
    seen = atomicCAS(word, old, address & 2 ? (old & 0xffff) | (sum << 16) : (old & 0xffff0000) | sum);
  } while (seen != old);
}

KERNEL shared_double(double* out) {
  __shared__ double sums[32];
  atomicAdd(sums + threadIdx.x % 32, out[threadIdx.x]);
  __syncthreads();
  out[threadIdx.x] = sums[threadIdx.x % 32];
}

KERNEL probe(int* table, int* out) {
  int place = threadIdx.x;
  while (atomicCAS(table + (place & 1023), 0, threadIdx.x + 1)) ++place;
  out[threadIdx.x] = place;
}

KERNEL locked_add(int* locks, volatile int* totals, int value) {
  for (bool waiting = true; __any_sync(~0u, waiting);) {
    if (waiting && !atomicExch(locks + threadIdx.x % 7, 1)) {
      totals[threadIdx.x % 7] = totals[threadIdx.x % 7] + value;
      atomicExch(locks + threadIdx.x % 7, 0);
      waiting = false;
    }
  }
}
