// Dekker's pattern: store to one's own flag, fence, load the partner's. Every value loaded is kept for the check.
#include <atomic>
#include <cstdint>

struct alignas(128) Flag {
  std::atomic<std::int32_t> step;
};

struct Job {
  Flag* flags;
  std::int32_t* seen;
  std::int64_t stride;  // between the threads' parts of `seen`
};

template <std::memory_order order>
[[gnu::always_inline]] inline void steps(std::int64_t thread, std::int64_t work, const Job& job) {
  auto &own = job.flags[thread].step, &partner = job.flags[thread ^ 1].step;
  std::int32_t* const seen = job.seen + thread * job.stride;
  for (std::int64_t step = 0; step < work; ++step) {
    own.store(step + 1, std::memory_order_relaxed);
    std::atomic_thread_fence(order);
    seen[step] = partner.load(std::memory_order_relaxed);
  }
}

#define BODY(order)                                                                       \
  extern "C" void fence_##order(std::int64_t thread, std::int64_t work, const Job* job) { \
    steps<std::memory_order_##order>(thread, work, *job);                                 \
  }

BODY(relaxed)
BODY(acquire)
BODY(release)
BODY(acq_rel)
BODY(seq_cst)
