// The packed pair counter: one add counts a tuple in the high half, and reserves its slots in the low.
extern "C" __global__ void reserve(int64* counter, int64* seen, unsigned threads, unsigned tuples, unsigned between,
                                   unsigned multiplier) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread >= threads) return;
#pragma unroll 1
  for (unsigned number = thread; number < tuples; number += threads) {
    unsigned state = 2 * number + 1;
#pragma unroll 1
    for (unsigned step = 0; step < between + 2; ++step) {
      asm volatile("mul.lo.u32 %0, %0, %1;" : "+r"(state) : "r"(multiplier));
    }
    seen[number] = STRATEGY<op_add>(counter, (1ll << 32) + (state >> 30) + 1, nullptr);
  }
}
