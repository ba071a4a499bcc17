// A reference-counted array handle, passed to a small function again and again.
#include <cstdint>

#include "handle_tracking.hpp"

#define INLINE [[gnu::always_inline]] inline

namespace {

enum class Variant { regression, inline_getter, global_flag, ask_if_tracked, const_reference };

// The low half of a count is the live references. The high half is all that were ever taken, for the check.
using Count = std::atomic<std::uint64_t>;
constexpr std::uint64_t ONE_MORE = (std::uint64_t{1} << 32) + 1;
constexpr std::uintptr_t UNCOUNTED = 1;  // a bit of the count's address

struct alignas(128) Tally {
  std::int64_t sum, copies;
};

struct Job {
  std::uintptr_t count;
  const std::int64_t* data;
  std::int64_t mask;
  Tally* tallies;
  std::int64_t tracking;
};

template <Variant variant, bool managed>
struct Handle {
  const std::int64_t* data;
  std::int64_t mask;
  std::uintptr_t count;

  // Takes over a reference that the caller holds.
  INLINE explicit Handle(const Job& job) : data(job.data), mask(job.mask), count(job.count) {}

  INLINE Handle(const Handle& other)
      : data(other.data), mask(other.mask), count(other.passes_on_count() ? other.count : other.count | UNCOUNTED) {
    if (counted()) reinterpret_cast<Count*>(count)->fetch_add(ONE_MORE, std::memory_order_relaxed);
  }

  INLINE ~Handle() {
    if (counted()) reinterpret_cast<Count*>(count)->fetch_sub(1, std::memory_order_acq_rel);
  }

  INLINE bool counted() const { return __builtin_expect(!(count & UNCOUNTED), false); }

  INLINE bool passes_on_count() const {
    if constexpr (variant == Variant::inline_getter) return tracking_on_this_thread;
    if constexpr (variant == Variant::global_flag) return tracking_everywhere.load(std::memory_order_relaxed);
    if constexpr (variant == Variant::ask_if_tracked) return managed && counted() && tracking_enabled();
    return tracking_enabled();
  }
};

// The compiler must put the whole handle in memory, and forgets where that is and what the flags held.
INLINE std::uintptr_t opaque_address(const void* handle) {
  auto address = reinterpret_cast<std::uintptr_t>(handle);
  asm volatile("" : "+r"(address) : : "memory");
  return address;
}

template <class H>
INLINE void use(const H& given, std::uintptr_t original, std::int64_t index, Tally& tally) {
  const std::uintptr_t address = opaque_address(&given);
  const H* handle = reinterpret_cast<const H*>(address);
  tally.sum += handle->data[index & handle->mask];
  tally.copies += address != original;
}

template <Variant variant, bool managed>
INLINE void pass(std::int64_t thread, std::int64_t work, const Job& job) {
  using H = Handle<variant, managed>;
  tracking_on_this_thread = job.tracking;
  tracking_everywhere.store(job.tracking, std::memory_order_relaxed);
  const H original(job);
  const std::uintptr_t address = opaque_address(&original);
  Tally tally{};
  for (std::int64_t index = 0; index < work; ++index) {
    if constexpr (variant == Variant::const_reference) {
      use(original, address, index, tally);
    } else {
      use(H(original), address, index, tally);
    }
  }
  job.tallies[thread].sum = tally.sum;
  job.tallies[thread].copies = tally.copies;
}

}  // namespace

#define BODY(name, variant, managed)                                                                              \
  extern "C" [[gnu::visibility("default")]] void name(std::int64_t thread, std::int64_t work, const void* job) { \
    pass<Variant::variant, managed>(thread, work, *static_cast<const Job*>(job));                                 \
  }
#define BODIES(variant) BODY(variant##_managed, variant, true) BODY(variant##_unmanaged, variant, false)

BODIES(regression)
BODIES(inline_getter)
BODIES(global_flag)
BODIES(ask_if_tracked)
BODIES(const_reference)
