// Three innocent kernels, and a regression that the first argument switches on: increment, pool or fence.
// With CAS defined, the increment is a loop. The second argument is the number of steps.
#include <cstdio>
#include <cstdlib>
#include <string>

constexpr int size = 1 << 22;

__global__ void fill(float* x) { x[blockIdx.x * 256 + threadIdx.x] = threadIdx.x; }
__global__ void scale(float* x) { x[blockIdx.x * 256 + threadIdx.x] *= 0.5f; }
__global__ void smooth(float* x) {
  float value = x[blockIdx.x * 256 + threadIdx.x];
  for (int i = 0; i < 2000; ++i) value = value * 0.99f + 1;
  x[blockIdx.x * 256 + threadIdx.x] = value;
}

__global__ void count(int* total) {
  __shared__ int filled;
  if (threadIdx.x == 0) filled = 0;
  __syncthreads();
#pragma unroll 1
  for (int i = 0; i < 16; ++i) {
#ifdef CAS
    for (int seen = filled, was = -1; was != seen;) was = seen, seen = atomicCAS(&filled, was, was + 1);  // the loop
#else
    atomicAdd(&filled, 1);
#endif
  }
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(total, filled);
}

__attribute__((noinline)) void assemble() {
  static volatile double sink;
  for (int i = 0; i < 100000; ++i) sink = sink * 0.5 + 1;
}

int main(int argc, char** argv) {
  const std::string regression = argc > 1 ? argv[1] : "";
  const int steps = argc > 2 ? std::atoi(argv[2]) : 10;
  float* x;
  int *total, found = 0;
  cudaMalloc(&x, size * sizeof(float));
  cudaMalloc(&total, sizeof(int));
  cudaMemset(total, 0, sizeof(int));
  for (int step = 0; step < steps; ++step) {
    fill<<<size / 256, 256>>>(x);
    scale<<<size / 256, 256>>>(x);
    smooth<<<size / 256, 256>>>(x);
    count<<<1, 256>>>(total);
    if (regression == "fence") cudaDeviceSynchronize();
    if (regression == "pool" || regression == "plain") {
      void* halo;
      cudaIpcMemHandle_t handle;
      if (regression == "pool") cudaMallocAsync(&halo, 1 << 30, 0), cudaDeviceSynchronize();
      else cudaMalloc(&halo, 1 << 30);
      if (cudaIpcGetMemHandle(&handle, halo) != cudaSuccess) cudaGetLastError();
      if (regression == "pool") cudaDeviceSynchronize(), cudaFreeAsync(halo, 0), cudaDeviceSynchronize();
      else cudaFree(halo);
    }
    assemble();
  }
  cudaMemcpy(&found, total, sizeof(int), cudaMemcpyDeviceToHost);
  std::printf("total %d\n", found);
  return found != steps * 256 * 16;
}
