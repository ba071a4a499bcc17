// Events and work queue up behind a blocking kernel, so that the launch is not in the figure.
#pragma once
#include <cuda_runtime.h>

#include <cstdint>
#include <stdexcept>

__global__ void hold(const volatile int* released) {
  // The limit ends the wait if the launch itself blocks, as a first one or one under a tool can.
  const long long limit = clock64() + 100000000;
  while (!*released && clock64() < limit) {
  }
}

template <class Enqueue>
int64_t time_on_stream(cudaStream_t stream, Enqueue enqueue) {
  static int* released;
  static cudaEvent_t start, end;
  if (!released) {
    cudaMallocHost(&released, sizeof(int));
    cudaEventCreate(&start);
    cudaEventCreate(&end);
  }
  *(volatile int*)released = 0;
  hold<<<1, 1, 0, stream>>>(released);
  cudaEventRecord(start, stream);
  enqueue();
  cudaEventRecord(end, stream);
  *(volatile int*)released = 1;
  cudaEventSynchronize(end);
  float milliseconds = 0;
  if (const cudaError_t error = cudaEventElapsedTime(&milliseconds, start, end)) {
    throw std::runtime_error(cudaGetErrorString(error));
  }
  return int64_t(milliseconds * 1e6);
}
