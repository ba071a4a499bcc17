// Specialised by macros. Not unrolled, so every thread has one update in flight at a time.
extern "C" __global__ void __launch_bounds__(BLOCK)
    scatter(DTYPE* results, const int* __restrict__ indices, const DTYPE* __restrict__ values, unsigned threads,
            unsigned operations, int* locks, unsigned long long* tallies, unsigned slot_count) {
#if MEMORY_SHARED
  extern __shared__ DTYPE slots[];
  for (unsigned slot = threadIdx.x; slot < slot_count; slot += blockDim.x) slots[slot] = INITIAL;
  __syncthreads();
#else
  DTYPE* const slots = results;
#endif

  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread < threads) {
    unsigned long long tally = 0;
#pragma unroll 1
    for (unsigned i = thread; i < operations; i += threads) {
      const DTYPE value = OP::by_one ? DTYPE(1) : values[i];
      const DTYPE old = STRATEGY<OP>(slots + indices[i], value, locks);
      tally += tally_term<OP>(old, value, indices[i]);
    }
    if (USED) tallies[thread] = tally;
  }

#if MEMORY_SHARED
  __syncthreads();
  for (unsigned slot = threadIdx.x; slot < slot_count; slot += blockDim.x) {
    results[blockIdx.x * slot_count + slot] = slots[slot];
  }
#endif
}
