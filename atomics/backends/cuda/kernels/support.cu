// Kernels that serve the timing and the checking. None of them is a case.

__device__ unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// Holds its stream until the host sets `released`, and never longer than `limit` nanoseconds.
extern "C" __global__ void hold(const volatile int* released, unsigned long long limit) {
  const unsigned long long start = nanoseconds();
  while (!*released && nanoseconds() - start < limit) {
  }
}

extern "C" __global__ void count_equal(const unsigned* left, const unsigned* right, unsigned long long words,
                                       unsigned long long* equal) {
  unsigned count = 0;
  for (unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x; i < words; i += gridDim.x * blockDim.x) {
    count += left[i] == right[i];
  }
  for (int distance = 16; distance > 0; distance /= 2) count += __shfl_down_sync(~0u, count, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(equal, (unsigned long long)count);
}

// The drift control. Written as assembly, so that no compiler shortens the chain.
extern "C" __global__ void chain(unsigned* product, unsigned multiplier, unsigned steps) {
  unsigned value = 1;
#pragma unroll 1
  for (unsigned step = 0; step < steps; ++step) asm volatile("mul.lo.u32 %0, %0, %1;" : "+r"(value) : "r"(multiplier));
  *product = value;
}

extern "C" __global__ void read_all(int4* zeros, unsigned long long count) {
  for (unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const int4 four = zeros[i];
    if (four.x | four.y | four.z | four.w) zeros[i].x = 0;  // never, but the compiler cannot know
  }
}
