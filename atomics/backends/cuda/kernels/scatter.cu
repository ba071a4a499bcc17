// Specialised by the macros STRATEGY and DTYPE. Not unrolled, so every thread has one update in flight at a time.
extern "C" __global__ void __launch_bounds__(BLOCK)
    scatter(DTYPE* slots, const int* __restrict__ indices, const DTYPE* __restrict__ values, unsigned threads,
            unsigned operations, int* locks) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread >= threads) return;
#pragma unroll 1
  for (unsigned i = thread; i < operations; i += threads) STRATEGY(slots + indices[i], values[i], locks);
}
