// The header's two kernels under plain names, for the types that VALUE and INDEX name.
#define ENTRY(name, fits)                                                                                \
  extern "C" __global__ void __launch_bounds__(1024) name(const atomics::ScatterJob<VALUE, INDEX> job) { \
    atomics::detail::scatter_block<fits>(job, gridDim.x * blockDim.x);                                   \
  }
ENTRY(in_copies, true)
ENTRY(in_cache, false)
