// The two ways to increment a counter in shared memory. VARIANT names the one that is compiled in.

__device__ __forceinline__ void increment_native(int* counter) { atomicAdd(counter, 1); }

// What Kokkos falls back to: a load, then compare-and-swap, retried from the value that came back.
// A retry means that another thread's increment went in, so the loop ends.
__device__ __forceinline__ void increment_cas(int* counter) {
  int seen = *(volatile int*)counter, expected;
  do {
    expected = seen;
    seen = atomicCAS(counter, expected, expected + 1);
  } while (seen != expected);
}

// Not atomic: what verification must reject.
__device__ __forceinline__ void increment_plain(volatile int* counter) { *counter = *counter + 1; }

#define JOINED(left, right) left##right
#define INCREMENT(variant) JOINED(increment_, variant)
#define increment INCREMENT(VARIANT)
