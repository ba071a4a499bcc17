// slots[indices[i]] += values[i] in plain C++, with threads and clock readings of its own.

#include <sched.h>
#include <time.h>

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace {

enum Strategy { NATIVE, CAS, LOCK };
constexpr std::uintptr_t LOCK_COUNT = 1 << 16, LOCK_SCRAMBLE = 0x5A39;
constexpr auto relaxed = std::memory_order_relaxed;

struct Job {
  void* slots;
  const int* indices;
  const void* values;
  std::int64_t wrap;  // the streams' length, less one
  int* locks;
};

template <class T, Strategy strategy>
void scatter(Job job, std::int64_t first, std::int64_t last) {
  for (std::int64_t operation = first; operation < last; ++operation) {
    T& slot = static_cast<T*>(job.slots)[job.indices[operation & job.wrap]];
    const T value = static_cast<const T*>(job.values)[operation & job.wrap];
    if constexpr (strategy == NATIVE) {
      std::atomic_ref(slot).fetch_add(value, relaxed);
    } else if constexpr (strategy == CAS) {
      const std::atomic_ref shared(slot);
      T old = shared.load(relaxed);
      while (!shared.compare_exchange_strong(old, old + value, relaxed)) {
      }
    } else {
      const auto address = reinterpret_cast<std::uintptr_t>(&slot);
      const std::atomic_ref lock(job.locks[(address >> 2) % LOCK_COUNT ^ LOCK_SCRAMBLE]);
      while (lock.exchange(1)) {
      }
      std::atomic_thread_fence(std::memory_order_acquire);
      slot += value;
      std::atomic_thread_fence(std::memory_order_release);
      lock.exchange(0);
    }
  }
}

using Loop = void (*)(Job, std::int64_t, std::int64_t);
template <class T>
constexpr Loop LOOPS[] = {scatter<T, NATIVE>, scatter<T, CAS>, scatter<T, LOCK>};

std::int64_t nanoseconds(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000LL + now.tv_nsec;
}

struct Readings {
  std::int64_t cpu_start, start, end, cpu_end;
};

}  // namespace

extern "C" void run_scatter(int strategy, int is_double, int threads, std::int64_t work, const void* description,
                            const int* cores, void* readings) {
  const Job job = *static_cast<const Job*>(description);
  const Loop loop = is_double ? LOOPS<double>[strategy] : LOOPS<int>[strategy];
  std::atomic<int> absent = threads;
  const auto member = [&](int thread) {
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(cores[thread], &core);
    sched_setaffinity(0, sizeof core, &core);
    --absent;
    while (absent > 0) {
    }
    Readings mine;
    mine.cpu_start = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    mine.start = nanoseconds(CLOCK_MONOTONIC);
    loop(job, thread * work, (thread + 1) * work);
    mine.end = nanoseconds(CLOCK_MONOTONIC);
    mine.cpu_end = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    static_cast<Readings*>(readings)[thread] = mine;
  };
  std::vector<std::jthread> team;
  for (int thread = 0; thread < threads; ++thread) team.emplace_back(member, thread);
}
