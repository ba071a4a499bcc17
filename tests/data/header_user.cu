// A program that uses the standalone header. With an argument it only prints the plans for the jobs on its input.
#include <cstdio>
#include <vector>

#include "scatter_add.cuh"

template <class T, class Index>
bool adds(long long count, unsigned slots) {
  std::vector<Index> index(count);
  std::vector<T> values(count), expected(slots), found(slots);
  for (long long i = 0; i < count; ++i) expected[index[i] = i * 7919 % slots] += values[i] = i % 5;
  Index* where;
  T *what, *out;
  cudaMalloc(&where, count * sizeof(Index)), cudaMalloc(&what, count * sizeof(T)), cudaMalloc(&out, slots * sizeof(T));
  cudaMemcpy(where, index.data(), count * sizeof(Index), cudaMemcpyDefault);
  cudaMemcpy(what, values.data(), count * sizeof(T), cudaMemcpyDefault);
  cudaMemset(out, 0, slots * sizeof(T));
  if (atomics::scatter_add(out, slots, where, what, count)) return false;
  return !cudaMemcpy(found.data(), out, slots * sizeof(T), cudaMemcpyDefault) && found == expected;
}

int main(int argc, char**) {
  if (argc == 1) return !(adds<double, int>(1000003, 100) && adds<unsigned long, long>(14000003, 100000));
  for (long long count, slots, size, processors, bytes;
       std::scanf("%lld %lld %lld %lld %lld", &count, &slots, &size, &processors, &bytes) == 5;) {
    const auto plan = atomics::plan_scatter(count, slots, size, processors, bytes);
    std::printf("%u %u %u %u\n", plan.blocks, plan.shared_bytes, plan.direct, plan.parts);
  }
}
