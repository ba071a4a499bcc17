// Each block sums into shared memory, and merges into the slots at its end. It takes the arguments of scatter.cu.
//
// With COPIES, the block has that many copies of every slot, interleaved so that a warp's lanes use different banks.
// With none, the slots do not fit: the CELLS go to the first slots that hash to them, which the hot ones soon do, and
// other updates go straight to global memory.

template <class T>
struct __align__(16) Four {
  T items[4];
};

// Inputs are read once, so they must not push the slots out of L2.
template <class T>
__device__ Four<T> stream(const T* from, unsigned quad) {
  int4 pieces[sizeof(T) / 4];
  for (int n = 0; n < sizeof(T) / 4; ++n) pieces[n] = __ldcs((const int4*)from + quad * (sizeof(T) / 4) + n);
  Four<T> four;
  memcpy(&four, pieces, sizeof four);
  return four;
}

__device__ void add_shared(int64* cell, int64 value) { atomicAdd((unsigned long long*)cell, value); }
template <class T>
__device__ void add_shared(T* cell, T value) { atomicAdd(cell, value); }

extern "C" __global__ void __launch_bounds__(BLOCK, 2)
    scatter(DTYPE* slots, const int* indices, const DTYPE* values, unsigned threads, unsigned operations, int*,
            unsigned long long*, unsigned slot_count) {
  extern __shared__ DTYPE cells[];
  int* const owners = (int*)(cells + CELLS);
  const unsigned used = COPIES ? slot_count * COPIES : CELLS;
  for (unsigned cell = threadIdx.x; cell < used; cell += blockDim.x) {
    cells[cell] = 0;
    if (!COPIES) owners[cell] = -1;
  }
  __syncthreads();

  const auto add = [&](int slot, DTYPE value) {
#if COPIES
    add_shared(cells + slot * COPIES + threadIdx.x % COPIES, value);
#else
    const unsigned cell = __umulhi(slot * 0x85EBCA6Bu, CELLS);
    int owner = ((volatile int*)owners)[cell];
    if (owner < 0) owner = atomicCAS(owners + cell, -1, slot);
    if (owner < 0 || owner == slot) {
      add_shared(cells + cell, value);
    } else {
      OP::native(slots + slot, value);
    }
#endif
  };
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread < threads) {
#pragma unroll 1
    for (unsigned quad = thread; quad < operations / 4; quad += threads) {
      const Four<int> where = stream(indices, quad);
      const Four<DTYPE> what = OP::by_one ? Four<DTYPE>{{1, 1, 1, 1}} : stream(values, quad);
      for (int n = 0; n < 4; ++n) add(where.items[n], what.items[n]);
    }
    for (unsigned i = operations / 4 * 4 + thread; i < operations; i += threads) add(indices[i], values[i]);
  }
  __syncthreads();

#if COPIES
  // Down to one copy for each of up to 32 lanes, and then across those lanes.
  constexpr unsigned width = COPIES < 32 ? COPIES : 32;
  const unsigned rounded_up = (slot_count * width + 31) / 32 * 32;
  DTYPE* const totals = cells;
  for (unsigned part = threadIdx.x; part < rounded_up; part += blockDim.x) {
    const unsigned slot = part / width;
    DTYPE sum = 0;
    for (unsigned copy = part % width; slot < slot_count && copy < COPIES; copy += width) {
      sum += cells[slot * COPIES + copy];
    }
    for (unsigned distance = width / 2; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    if (slot < slot_count && part % width == 0) totals[slot * COPIES] = sum;
  }
  __syncthreads();
  for (unsigned slot = threadIdx.x; slot < slot_count; slot += blockDim.x) {
    if (const DTYPE sum = totals[slot * COPIES]) OP::native(slots + slot, sum);
  }
#else
  for (unsigned cell = threadIdx.x; cell < CELLS; cell += blockDim.x) {
    if (const DTYPE sum = cells[cell]) OP::native(slots + owners[cell], sum);
  }
#endif
}
