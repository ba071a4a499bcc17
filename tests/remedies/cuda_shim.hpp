// As much of CUDA as the examples use, on the processor. It prints what it counted when the program ends.
#include <sys/mman.h>
#include <ucontext.h>

#include <csignal>
#include <cstring>
#include <functional>
#include <map>
#include <set>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)

using cudaStream_t = int;
enum { cudaMemcpyDefault };
struct { int x; } threadIdx, blockIdx, blockDim;

namespace shim {

std::map<const char*, size_t> on_gpu;
std::set<const void*> pinned;
std::map<void*, long> atomics_at;
std::map<cudaStream_t, long> kernels_in;
long allocations, synchronises, pageable_bytes, peer_bytes, migrated_bytes;
struct { void* start; size_t size; } managed;
ucontext_t scheduler, *running;
std::function<void()> kernel;

bool is_on_gpu(const void* address) {
  const auto after = on_gpu.upper_bound((const char*)address);
  return after != on_gpu.begin() && address < std::prev(after)->first + std::prev(after)->second;
}

// The host's first touch of managed memory after a kernel faults, and takes all of it.
void give_managed_to(bool host) { mprotect(managed.start, managed.size, host ? PROT_READ | PROT_WRITE : PROT_NONE); }

void on_fault(int, siginfo_t* fault, void*) {
  if (size_t((char*)fault->si_addr - (char*)managed.start) >= managed.size) std::abort();
  migrated_bytes += managed.size;
  give_managed_to(true);
}

// A block's threads take turns, each until it ends or reaches a barrier.
void run_block(int threads) {
  static char stacks[64][1 << 15];
  static bool has_ended[64];
  ucontext_t contexts[64];
  for (int n = 0; n < threads; ++n) {
    getcontext(&contexts[n]);
    contexts[n].uc_stack = {stacks[n], 0, sizeof stacks[n]};
    contexts[n].uc_link = &scheduler;
    has_ended[n] = false;
    makecontext(&contexts[n], [] { kernel(), has_ended[threadIdx.x] = true; }, 0);
  }
  while (std::count(has_ended, has_ended + threads, false))
    for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x)
      if (!has_ended[threadIdx.x]) swapcontext(&scheduler, running = &contexts[threadIdx.x]);
}

template <class Kernel>
auto launch(Kernel function, int blocks, int threads, int = 0, cudaStream_t stream = 0) {
  return [=](auto... arguments) {
    kernel = [=] { function(arguments...); };
    ++kernels_in[stream];
    blockDim.x = threads;
    give_managed_to(true);
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) run_block(threads);
    give_managed_to(false);
  };
}

struct Report {
  ~Report() {
    long all = 0, crowded = 0, queued = 0;
    for (auto [address, count] : atomics_at) all += count, crowded = std::max(crowded, count);
    for (auto [stream, count] : kernels_in) queued = std::max(queued, count);
    std::printf("GLOBAL_ATOMICS %ld\nCROWDED_ATOMICS %ld\nQUEUED_KERNELS %ld\n", all, crowded, queued);
    std::printf("GPU_ALLOCATIONS %ld\nPAGEABLE_BYTES %ld\n", allocations, pageable_bytes);
    std::printf("PEER_BYTES %ld\nMIGRATED_BYTES %ld\nSYNCHRONISES %ld\n", peer_bytes, migrated_bytes, synchronises);
  }
} report;

}  // namespace shim

void __syncthreads() { swapcontext(shim::running, &shim::scheduler); }

template <class T, class Value>
void atomicAdd(T* address, Value value) {
  if (shim::is_on_gpu(address)) ++shim::atomics_at[address];
  *address += value;
}

template <class T>
void cudaMalloc(T** array, size_t size) {
  ++shim::allocations;
  shim::on_gpu[(char*)(*array = (T*)std::malloc(size))] = size;
}

template <class T>
void cudaMallocManaged(T** array, size_t size) {
  *array = (T*)mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  shim::managed = {*array, shim::on_gpu[(char*)*array] = size};
  struct sigaction action = {};
  action.sa_sigaction = shim::on_fault, action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, 0);
}

template <class T>
void cudaMallocHost(T** array, size_t size) { shim::pinned.insert(*array = (T*)std::malloc(size)); }
void cudaHostRegister(void* array, size_t, int) { shim::pinned.insert(array); }
void cudaFree(void* array) { shim::on_gpu.erase((char*)array), std::free(array); }
void cudaMemset(void* array, int value, size_t size) { std::memset(array, value, size); }

void cudaMemcpy(void* to, const void* from, size_t size, int) {
  const void* host = shim::is_on_gpu(to) ? from : to;
  if (!shim::pinned.count(host)) shim::pageable_bytes += size;
  shim::give_managed_to(true);
  std::memcpy(to, from, size);
}

void cudaMemcpyPeer(void* to, int, const void* from, int, size_t size) {
  shim::peer_bytes += size;
  std::memcpy(to, from, size);
}

void cudaStreamCreate(cudaStream_t* stream) {
  static int streams;
  *stream = ++streams;
}

void cudaSetDevice(int) {}
int cudaDeviceEnablePeerAccess(int, int) { return 0; }
void cudaDeviceSynchronize() { ++shim::synchronises; }
int cudaGetLastError() { return 0; }
