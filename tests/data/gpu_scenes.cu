// The first argument names a scene. With CAS defined, the graph's atomic is a loop.
//   even, skewed, longer   Sums by index under two Kokkos labels that share a kernel. In `skewed`, half of one label's
//                          indices hit one slot, but only after the first third. In `longer`, there is more arithmetic.
//   graph                  A graph of two kernels.
//   queues                 A graph, four streams and two NVTX ranges, each a known number of times.
//   slow                   150 kernels of 10 ms each, and then an end without exit handlers.
//   polling                200,000 queries between the launch of a labelled kernel and its end.
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

constexpr int THREADS = 256, BLOCKS = 16384, SLOTS = 1 << 16;

// Labels kernels for a tool as Kokkos does, so that no Kokkos is needed.
class Labels {
  void* tool = nullptr;

  template <class... Arguments>
  void call(const char* hook, Arguments... arguments) {
    if (void* found = tool ? dlsym(tool, hook) : nullptr) ((void (*)(Arguments...))found)(arguments...);
  }

 public:
  Labels() {
    if (const char* tools = std::getenv("KOKKOS_TOOLS_LIBS")) tool = dlopen(std::strtok(strdup(tools), ";"), RTLD_NOW);
    call("kokkosp_init_library", 0, uint64_t(20211015), uint32_t(0), (void*)nullptr);
  }
  ~Labels() { call("kokkosp_finalize_library"); }

  template <class Launch>
  void under(const char* label, Launch launch) {
    constexpr uint32_t CUDA = 2 << 24;
    uint64_t id = 0;
    call("kokkosp_begin_parallel_for", label, CUDA, &id);
    launch();
    call("kokkosp_end_parallel_for", id);
  }
};

__device__ unsigned place() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned slot_of(unsigned n) { return n * 0x9E3779B1u >> 16; }

__global__ void deposit(double* sums, bool is_skewed, int rounds) {
  float value = place();
  for (int i = 0; i < rounds; ++i) value = value * 0.999f + 1;
  atomicAdd(sums + (is_skewed && place() % 2 ? 0 : slot_of(place())), value);  // the sum
}

__global__ void decay(double* sums) { sums[place()] *= 0.5; }

__global__ void count(unsigned* counts) {
  unsigned* own = counts + slot_of(place()) % 2048;
#ifdef CAS
  for (unsigned seen = *own, was = ~seen; was != seen;) was = seen, seen = atomicCAS(own, was, was + 1);  // the loop
#else
  atomicAdd(own, 1);
#endif
}

__global__ void linger(long long cycles) {
  const long long end = clock64() + cycles;
  while (clock64() < end) {}
}

void sum_by_index(double* sums, bool is_skewed, int rounds) {
  Labels labels;
  for (int step = 0; step < 300; ++step) {
    labels.under("charge", [&] { deposit<<<BLOCKS, THREADS>>>(sums, false, rounds); });
    labels.under("current", [&] { deposit<<<BLOCKS, THREADS>>>(sums, is_skewed && step >= 100, rounds); });
    labels.under("decay", [&] { decay<<<SLOTS / THREADS, THREADS>>>(sums); });
  }
}

void launch_graph(double* sums, int times) {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  unsigned* counts;
  cudaMalloc(&counts, SLOTS * sizeof(unsigned));
  cudaMemset(counts, 0, SLOTS * sizeof(unsigned));
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  decay<<<SLOTS / THREADS, THREADS, 0, stream>>>(sums);
  count<<<BLOCKS / 4, THREADS, 0, stream>>>(counts);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&ready, graph, 0);
  for (int n = 0; n < times; ++n) cudaGraphLaunch(ready, stream);
  cudaStreamSynchronize(stream);
}

void fill_queues(double* sums) {
  nvtxRangePushA("graphs");
  launch_graph(sums, 7);
  nvtxRangePop();
  cudaStream_t streams[4];
  for (auto& each : streams) cudaStreamCreate(&each);
  for (int step = 0; step < 5; ++step) {
    nvtxRangePushA("side by side");
    for (auto each : streams) linger<<<1, 1, 0, each>>>(20'000'000);
    cudaDeviceSynchronize();  // the wait
    nvtxRangePop();
  }
}

void poll(double* sums) {
  Labels labels;
  labels.under("before", [&] { decay<<<SLOTS / THREADS, THREADS>>>(sums); });
  labels.under("awaited", [&] { linger<<<1, 1>>>(200'000'000); });
  labels.under("polling", [&] { for (int n = 0; n < 200'000; ++n) cudaStreamQuery(0); });
  labels.under("after", [&] { deposit<<<BLOCKS, THREADS>>>(sums, false, 0); });
}

void crawl() {
  for (int step = 0; step < 150; ++step) {
    linger<<<1, 1>>>(20'000'000);
    cudaDeviceSynchronize();
  }
  std::_Exit(0);
}

int main(int, char** argv) {
  const std::string scene = argv[1];
  double* sums;
  cudaMalloc(&sums, SLOTS * sizeof(double));
  cudaMemset(sums, 0, SLOTS * sizeof(double));
  if (scene == "graph") launch_graph(sums, 300);
  else if (scene == "queues") fill_queues(sums);
  else if (scene == "slow") crawl();
  else if (scene == "polling") poll(sums);
  else sum_by_index(sums, scene == "skewed", scene == "longer" ? 12000 : 10);
  if (const cudaError_t error = cudaDeviceSynchronize()) return std::puts(cudaGetErrorString(error)), 1;
}
