// The code of scatter_add.cuh, behind the arguments of scatter.cu.
extern "C" __global__ void __launch_bounds__(BLOCK, 2)
    scatter(DTYPE* slots, const int* indices, const DTYPE* values, unsigned threads, unsigned operations, int*,
            unsigned long long*, unsigned slot_count) {
  const atomics::ScatterJob<DTYPE, int> job{slots, indices, values, operations, 1, 1, !OP::by_one, slot_count, 0, 1};
  atomics::detail::scatter_block<FITS, SUBTRACTS>(job, threads);
}
