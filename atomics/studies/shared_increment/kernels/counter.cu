// One block, whose threads all increment one counter in shared memory.
extern "C" __global__ void __launch_bounds__(1024) count(int* total, int work) {
  __shared__ int counter;
  if (threadIdx.x == 0) counter = 0;
  __syncthreads();
#pragma unroll 1
  for (int done = 0; done < work; ++done) increment(&counter);
  __syncthreads();
  if (threadIdx.x == 0) *total = counter;
}
