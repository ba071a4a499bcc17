// The numeric phase of a sparse product. Each block builds one row in a hash table in shared memory.
// Every probe is bounded by its table's size: a fault loses an entry, which `check` reports, and never hangs.

constexpr int EMPTY = -1, WARP = 32, HALF = SLOTS / 2;
// Each thread may claim one more slot after another has brought the count to half.
static_assert(HALF + BLOCK < SLOTS, "the shared table must always keep an empty slot");

__device__ __forceinline__ unsigned slot_of(int column, unsigned probe, unsigned size) {
  return (unsigned(column) * 107 + probe) & (size - 1);
}

// False for a new column once the table is half full.
__device__ __forceinline__ bool add_shared(int* keys, double* sums, int* fill, int column, double value) {
#pragma unroll 1
  for (unsigned probe = 0; probe < SLOTS; ++probe) {
    const unsigned slot = slot_of(column, probe, SLOTS);
    int key = ((volatile int*)keys)[slot];
    if (key == EMPTY) {
      if (*(volatile int*)fill >= HALF) return false;
      key = atomicCAS(keys + slot, EMPTY, column);
    }
    if (key == column || key == EMPTY) {
      atomicAdd(sums + slot, value);
      if (key == EMPTY) increment(fill);
      return true;
    }
  }
  return false;
}

__device__ __forceinline__ void add_global(int* keys, double* sums, unsigned size, int column, double value) {
#pragma unroll 1
  for (unsigned probe = 0; probe < size; ++probe) {
    const unsigned slot = slot_of(column, probe, size);
    int key = ((volatile int*)keys)[slot];
    if (key == EMPTY) key = atomicCAS(keys + slot, EMPTY, column);
    if (key == column || key == EMPTY) {
      atomicAdd(sums + slot, value);
      return;
    }
  }
}

// Rows come out unsorted. `lengths` and the global sums start as zero, and the global keys as EMPTY.
extern "C" __global__ void __launch_bounds__(BLOCK)
    multiply(const int* left_starts, const int* left_columns, const double* left_values, const int* right_starts,
             const int* right_columns, const double* right_values, const long long* table_starts, int* global_keys,
             double* global_sums, const int* starts, int* columns, double* values, int* lengths, int* fills) {
  __shared__ double sums[SLOTS];
  __shared__ int keys[SLOTS], fill;
  const int row = blockIdx.x;
  const unsigned global_size = table_starts[row + 1] - table_starts[row];
  global_keys += table_starts[row];
  global_sums += table_starts[row];
  for (int slot = threadIdx.x; slot < SLOTS; slot += BLOCK) keys[slot] = EMPTY, sums[slot] = 0;
  if (threadIdx.x == 0) fill = 0;
  __syncthreads();

  // A warp takes an entry of the left row, and its lanes share out the matching right row.
  bool overflowed = false;
  const int left_end = left_starts[row + 1];
#pragma unroll 1
  for (int left = left_starts[row] + threadIdx.x / WARP; left < left_end; left += BLOCK / WARP) {
    const int middle = left_columns[left], right_end = right_starts[middle + 1];
    const double factor = left_values[left];
#pragma unroll 1
    for (int right = right_starts[middle] + threadIdx.x % WARP; right < right_end; right += WARP) {
      const int column = right_columns[right];
      const double value = factor * right_values[right];
      if (!add_shared(keys, sums, &fill, column, value)) {
        add_global(global_keys, global_sums, global_size, column, value);
        overflowed = true;
      }
    }
  }
  overflowed = __syncthreads_or(overflowed);
  if (threadIdx.x == 0) fills[row] = fill;

  const int start = starts[row], room = starts[row + 1] - start;
  const auto emit = [&](int column, double sum) {
    const int place = atomicAdd(lengths + row, 1);
    if (place < room) columns[start + place] = column, values[start + place] = sum;
  };
  // Around half full, one thread can claim a column here while another sends it to the global table.
  // So a row that overflowed is merged there.
#pragma unroll 1
  for (int slot = threadIdx.x; slot < SLOTS; slot += BLOCK) {
    if (keys[slot] == EMPTY) continue;
    if (overflowed) {
      add_global(global_keys, global_sums, global_size, keys[slot], sums[slot]);
    } else {
      emit(keys[slot], sums[slot]);
    }
  }
  if (!overflowed) return;  // the whole block, or none of it
  __threadfence();
  __syncthreads();
#pragma unroll 1
  for (unsigned slot = threadIdx.x; slot < global_size; slot += BLOCK) {
    const int column = ((volatile int*)global_keys)[slot];
    if (column != EMPTY) emit(column, ((volatile double*)global_sums)[slot]);
  }
}

// Untimed. Counts in `agreeing[row]` the distinct entries that match scipy's, whose rows are sorted.
// `matched` and `agreeing` start as zero.
extern "C" __global__ void check(const int* starts, const int* columns, const double* values,
                                 const int* expected_columns, const double* expected_values,
                                 const double* tolerances, int* matched, int* agreeing) {
  const int row = blockIdx.x, start = starts[row], end = starts[row + 1];
  for (int entry = start + threadIdx.x; entry < end; entry += blockDim.x) {
    int low = start, high = end - 1;
    while (low < high) {
      const int middle = low + (high - low) / 2;
      if (expected_columns[middle] < columns[entry]) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    const bool close = fabs(values[entry] - expected_values[low]) <= tolerances[low];
    if (expected_columns[low] == columns[entry] && close && atomicExch(matched + low, 1) == 0) {
      atomicAdd(agreeing + row, 1);
    }
  }
}
