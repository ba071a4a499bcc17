// slots[index[i]] op= value[i], by the rules of the suite's own backends. OP names the operation.
#pragma once
#include <Kokkos_ScatterView.hpp>
#include <algorithm>
#include <atomic>

#include "channel.hpp"
#include "operations.hpp"
#include "spaces.hpp"

template <class T>
struct Job {
  T* slots;
  const int* indices;
  const T* values;
  uint64_t* tallies;  // one a thread
  int64_t threads, work, wrap;
};

// Out of line, and named by its tag, so that its machine code can be found.
template <class Tag, bool Used>
__attribute__((noinline)) uint64_t host_loop(const Job<typename Tag::type> job, int64_t thread) {
  uint64_t tally = 0;
  for (int64_t i = thread * job.work, last = i + job.work; i < last; ++i) {
    tally += update<OP, Used>(job.slots + job.indices[i & job.wrap], job.values[i & job.wrap]);
  }
  return tally;
}

// How the updates reach the slots: by an atomic whose result is discarded or used, or through a ScatterView.
enum Way { discarding, using_result, by_scatter_view };
struct ByScatterView {};
template <bool Used>
struct ByAtomic {};
template <Way way>
using By = std::conditional_t<way == by_scatter_view, ByScatterView, ByAtomic<way == using_result>>;

template <class Tag, class Space>
struct Scattering {
  using T = typename Tag::type;
  using Target = Kokkos::View<T*, Space>;
  using View = Kokkos::Experimental::ScatterView<T*, typename Target::array_layout, Space>;
};

template <class Tag, class Space>
__attribute__((noinline)) uint64_t host_scattering(const Job<typename Tag::type> job, int64_t thread,
                                                   const typename Scattering<Tag, Space>::View& view) {
  const auto slots = view.access();
  for (int64_t i = thread * job.work, last = i + job.work; i < last; ++i) {
    slots(job.indices[i & job.wrap]) += job.values[i & job.wrap];
  }
  return 0;
}

// Gives four clock readings a thread.
template <class Space, class T, class Loop>
std::vector<int64_t> on_threads(const Job<T>& job, Loop loop) {
  std::vector<int64_t> stamps(4 * job.threads);
  std::atomic<int64_t> absent(job.threads);
  const auto team = Kokkos::RangePolicy<Space>(0, job.threads).set_chunk_size(1);
  Kokkos::parallel_for(case_label(), team, [&](int64_t thread) {
    // A runtime that grants too few threads must not hang here. Their overlap shows it instead.
    const int64_t deadline = nanoseconds() + 200000000;
    --absent;
    while (absent > 0 && nanoseconds() < deadline) {
    }
    uint64_t tally;
    stamped(&stamps[4 * thread], [&] { tally = loop(thread); });
    job.tallies[thread] = tally;
  });
  Kokkos::fence();
  return stamps;
}

template <class Tag, class Space, bool Used, class = IfHost<Space>>
std::vector<int64_t> launch(Space, const Job<typename Tag::type>& job, int64_t, ByAtomic<Used>) {
  return on_threads<Space>(job, [&](int64_t thread) { return host_loop<Tag, Used>(job, thread); });
}

// Making the copies is not timed, as a program makes them once. Adding them up is, as the first thread's last work.
template <class Tag, class Space, class = IfHost<Space>>
std::vector<int64_t> launch(Space, const Job<typename Tag::type>& job, int64_t slots, ByScatterView) {
  typename Scattering<Tag, Space>::Target target(job.slots, slots);
  typename Scattering<Tag, Space>::View view(target);
  auto stamps = on_threads<Space>(job, [&](int64_t thread) { return host_scattering<Tag, Space>(job, thread, view); });
  Kokkos::Experimental::contribute(target, view);
  Kokkos::fence();
  const int64_t later = nanoseconds() - stamps[2];
  stamps[2] += later, stamps[3] += later;
  return stamps;
}

#ifdef KOKKOS_ENABLE_CUDA
#include "cuda_timer.hpp"

template <class Tag, bool Used>
struct device_loop {
  Job<typename Tag::type> job;
  __device__ void operator()(unsigned thread) const {
    const unsigned threads = job.threads, operations = job.threads * job.work;
    uint64_t tally = 0;
#pragma unroll 1
    for (unsigned i = thread; i < operations; i += threads) {
      tally += update<OP, Used>(job.slots + job.indices[i], job.values[i]);
    }
    if (Used) job.tallies[thread] = tally;
  }
};

template <class Tag>
struct device_scattering {
  Job<typename Tag::type> job;
  typename Scattering<Tag, Kokkos::Cuda>::View view;
  __device__ void operator()(unsigned thread) const {
    const auto slots = view.access();
    const unsigned threads = job.threads, operations = job.threads * job.work;
#pragma unroll 1
    for (unsigned i = thread; i < operations; i += threads) slots(job.indices[i]) += job.values[i];
  }
};

// Gives the nanoseconds between two events.
template <class Loop>
std::vector<int64_t> on_device(Kokkos::Cuda space, const Loop& loop) {
  const Kokkos::RangePolicy<Kokkos::Cuda> threads(space, 0, loop.job.threads);
  return {time_on_stream(space.cuda_stream(), [&] { Kokkos::parallel_for(case_label(), threads, loop); })};
}

template <class Tag, bool Used>
std::vector<int64_t> launch(Kokkos::Cuda space, const Job<typename Tag::type>& job, int64_t, ByAtomic<Used>) {
  return on_device(space, device_loop<Tag, Used>{job});
}

// On a GPU a ScatterView makes no copies, so there is nothing to add up.
template <class Tag>
std::vector<int64_t> launch(Kokkos::Cuda space, const Job<typename Tag::type>& job, int64_t slots, ByScatterView) {
  using Types = Scattering<Tag, Kokkos::Cuda>;
  return on_device(space, device_scattering<Tag>{job, typename Types::View(typename Types::Target(job.slots, slots))});
}

struct read_all {
  int* zeros;
  KOKKOS_FUNCTION void operator()(int i) const {
    if (zeros[i]) zeros[i] = 0;
  }
};

// As our own CUDA backend does, so that the inputs always come from memory.
template <class Ballast>
void empty_cache(Kokkos::Cuda space, Ballast& ballast) {
  int bytes = 0;
  cudaDeviceGetAttribute(&bytes, cudaDevAttrL2CacheSize, space.cuda_device());
  if (!ballast.size()) ballast = Ballast("atomics::ballast", 3 * size_t(bytes) / sizeof(int));
  const Kokkos::RangePolicy<Kokkos::Cuda> all(space, 0, ballast.size());
  Kokkos::parallel_for("atomics::empty_cache", all, read_all{ballast.data()});
}
#endif

template <class Space, class Ballast>
void empty_cache(Space, Ballast&) {}

template <class Space, class Tag, Way way>
class ScatterBench : public Bench {
  using T = typename Tag::type;
  template <class Item>
  using Array = Kokkos::View<Item*, typename Space::memory_space>;
  template <class Item>
  using Borrowed = Kokkos::View<Item*, Kokkos::HostSpace, Kokkos::MemoryUnmanaged>;

  const int64_t threads, slot_count, arena_count, period;
  std::vector<int> index_stream;
  std::vector<T> value_stream, initial;
  Array<T> arena, values;
  Array<int> indices, ballast;
  Array<uint64_t> tallies;

  template <class Item>
  static Array<Item> repeated(std::vector<Item>& stream, size_t count) {
    Array<Item> result(Kokkos::view_alloc(Kokkos::WithoutInitializing, "atomics::inputs"), count);
    for (size_t start = 0; start < count; start += stream.size()) {
      const size_t end = std::min(count, start + stream.size());
      Kokkos::deep_copy(Kokkos::subview(result, std::make_pair(start, end)), Borrowed<Item>(stream.data(), end - start));
    }
    return result;
  }

 public:
  explicit ScatterBench(Channel& channel)
      : threads(channel.number()),
        slot_count(channel.number()),
        arena_count(channel.number()),
        period(channel.number()),
        index_stream(period),
        value_stream(period),
        initial(slot_count, T(channel.number())),
        arena("atomics::slots", arena_count),
        tallies("atomics::tallies", threads) {
    channel.read(index_stream.data(), period);
    channel.read(value_stream.data(), period);
    channel.reply({int64_t(arena.data())});
  }

  void time(Channel& channel) override {
    const int64_t work = channel.number(), offset = channel.number(), inputs = channel.number();
    if (int64_t(indices.size()) < inputs) {
      indices = repeated(index_stream, inputs);
      values = repeated(value_stream, inputs);
    }
    const auto slots = Kokkos::subview(arena, std::make_pair(offset, offset + slot_count));
    empty_cache(Space(), ballast);
    Kokkos::deep_copy(slots, Borrowed<T>(initial.data(), slot_count));
    const Job<T> job{slots.data(), indices.data(), values.data(), tallies.data(), threads, work, period - 1};
    channel.reply(launch<Tag>(Space(), job, slot_count, By<way>()));

    uint64_t tally = 0;
    if (way == using_result) {
      const auto each = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), tallies);
      for (int64_t thread = 0; thread < threads; ++thread) tally += each(thread);
    }
    channel.write(&tally, 1);
    channel.write(Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), slots).data(), slot_count);
  }
};

// types.inc has one TYPE(dtype, C++ type) for each type that OP applies to, and a SCATTERED(dtype) for some.
template <class Real> using Complex = Kokkos::complex<Real>;
#define TYPE(name, ...) struct dtype_##name { using type = __VA_ARGS__; };
#define SCATTERED(name)
#include "types.inc"
#undef TYPE
#undef SCATTERED

template <class Space>
Bench* open_scatter(const std::string& kind, Channel& channel) {
#define TYPE(name, ...)                                                                                       \
  if (kind == #name && channel.number()) return new ScatterBench<Space, dtype_##name, using_result>(channel); \
  if (kind == #name) return new ScatterBench<Space, dtype_##name, discarding>(channel);
#define SCATTERED(name) \
  if (kind == "scattered " #name) return new ScatterBench<Space, dtype_##name, by_scatter_view>(channel);
#include "types.inc"
  return nullptr;
}
