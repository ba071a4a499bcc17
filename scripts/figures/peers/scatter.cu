// slots[indices[i]] += values[i] in plain CUDA C++, with a launch and a timer of its own.

#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace {

enum Strategy { NATIVE, CAS, LOCK };
constexpr unsigned BLOCK = 256, LOCK_COUNT = 1 << 17;
constexpr long long MOST_HELD_CYCLES = 200'000'000;

__device__ void add_by_cas(int* slot, int value) {
  int seen = *slot, assumed;
  do {
    assumed = seen;
    seen = atomicCAS(slot, assumed, assumed + value);
  } while (seen != assumed);
}

__device__ void add_by_cas(double* slot, double value) {
  auto* const bits = reinterpret_cast<unsigned long long*>(slot);
  unsigned long long seen = *bits, assumed;
  do {
    assumed = seen;
    seen = atomicCAS(bits, assumed, __double_as_longlong(__longlong_as_double(assumed) + value));
  } while (seen != assumed);
}

template <class T>
__device__ void add_under_lock(T* slot, T value, int* locks) {
  int* const lock = locks + (reinterpret_cast<std::uintptr_t>(slot) >> 2) % LOCK_COUNT;
  const unsigned lanes = __activemask();
  bool waiting = true;
  do {
    if (waiting && atomicExch(lock, 1) == 0) {
      __threadfence();
      *slot += value;
      __threadfence();
      atomicExch(lock, 0);
      waiting = false;
    }
  } while (__any_sync(lanes, waiting));
}

template <class T, Strategy strategy>
__global__ void __launch_bounds__(BLOCK) scatter(T* slots, const int* __restrict__ indices,
                                                 const T* __restrict__ values, int* locks, unsigned threads,
                                                 unsigned operations) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread >= threads) return;
#pragma unroll 1  // one update in flight for each thread
  for (unsigned i = thread; i < operations; i += threads) {
    const T value = values[i];
    T* const slot = slots + indices[i];
    if constexpr (strategy == NATIVE) atomicAdd(slot, value);
    if constexpr (strategy == CAS) add_by_cas(slot, value);
    if constexpr (strategy == LOCK) add_under_lock(slot, value, locks);
  }
}

// Keeps the host's launch time out of the timing.
__global__ void hold(const volatile int* released) {
  const long long start = clock64();
  while (!*released && clock64() - start < MOST_HELD_CYCLES) {
  }
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "the C++ peer failed: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

template <class T>
double timed(int strategy, T* slots, const int* indices, const T* values, int* locks, cudaStream_t stream,
             unsigned threads, unsigned operations) {
  static int* released;
  static cudaEvent_t start, end;
  if (!released) {
    check(cudaMallocHost(&released, sizeof(int)));
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
  }
  auto* kernel = scatter<T, NATIVE>;
  if (strategy == CAS) kernel = scatter<T, CAS>;
  if (strategy == LOCK) kernel = scatter<T, LOCK>;
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, kernel));  // loads it, which would otherwise wait for `hold`

  volatile int& flag = *released;
  flag = 0;
  hold<<<1, 1, 0, stream>>>(released);
  check(cudaEventRecord(start, stream));
  kernel<<<(threads + BLOCK - 1) / BLOCK, BLOCK, 0, stream>>>(slots, indices, values, locks, threads, operations);
  check(cudaEventRecord(end, stream));
  flag = 1;
  check(cudaGetLastError());
  check(cudaEventSynchronize(end));
  float milliseconds;
  check(cudaEventElapsedTime(&milliseconds, start, end));
  return milliseconds * 1e-3;
}

}  // namespace

extern "C" double scatter_seconds(int strategy, int is_double, void* slots, const int* indices, const void* values,
                                  int* locks, cudaStream_t stream, unsigned threads, unsigned operations) {
  if (is_double) {
    return timed(strategy, (double*)slots, indices, (const double*)values, locks, stream, threads, operations);
  }
  return timed(strategy, (int*)slots, indices, (const int*)values, locks, stream, threads, operations);
}
