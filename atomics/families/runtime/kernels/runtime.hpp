// Kokkos' runtime. Each timing replies with its clock readings, and then with the total that `kokkos.py` expects.
#pragma once
#include "channel.hpp"
#include "spaces.hpp"
#ifdef KOKKOS_ENABLE_CUDA
#include "cuda_timer.hpp"
#endif

// Called from the host. `count` is in the space's own memory, and `seen` in memory that the host reads directly.

struct Increment {
  int64_t* count;
  KOKKOS_FUNCTION void operator()(int) const { ++*count; }
};
struct LateWrite {
  volatile int64_t* seen;
  int64_t value;
  KOKKOS_FUNCTION void operator()(int) const {
    for (int i = 0; i < 1000; ++i) seen[1] = seen[1] + 1;
    seen[0] = value;
  }
};
struct Remainders {
  KOKKOS_FUNCTION void operator()(int i, int64_t& sum) const { sum += i % 7; }
};

struct action_launch {
  template <class Space>
  static int64_t run(int64_t work, int64_t* count) {
    for (int64_t i = 0; i < work; ++i) Kokkos::parallel_for(case_label(), Kokkos::RangePolicy<Space>(0, 1), Increment{count});
    Kokkos::fence();
    return 0;
  }
};
struct action_fence {
  template <class Space>
  static int64_t run(int64_t work, int64_t*) {
    for (int64_t i = 0; i < work; ++i) Kokkos::fence();
    return 0;
  }
};
struct action_reduce {
  template <class Space>
  static int64_t run(int64_t work, int64_t*) {
    int64_t total = 0;
    for (int64_t i = 0, sum; i < work; ++i, total += sum) {
      Kokkos::parallel_reduce(case_label(), Kokkos::RangePolicy<Space>(0, 1 << 16), Remainders(), sum);
    }
    return total;
  }
};

// Out of line, and named by its tag, so that its machine code can be found.
template <class Action, class Space>
__attribute__((noinline)) int64_t host_action(int64_t work, int64_t* count) {
  return Action::template run<Space>(work, count);
}

template <class Action, class Space>
struct CallBench : Bench {
  Kokkos::View<int64_t, typename Space::memory_space> count{"atomics::count"};
  Kokkos::View<int64_t[2], typename Visible<Space>::type> seen{"atomics::seen"};

  void time(Channel& channel) override {
    const int64_t work = channel.number();
    Kokkos::deep_copy(count, 0);
    const int64_t start = nanoseconds();
    int64_t total = host_action<Action, Space>(work, count.data());
    channel.reply(std::vector<int64_t>(1, nanoseconds() - start));

    if (std::is_same<Action, action_fence>::value) {  // it must wait when there is something to wait for
      seen(0) = 0;
      Kokkos::parallel_for("atomics::late", Kokkos::RangePolicy<Space>(0, 1), LateWrite{seen.data(), work});
      Kokkos::fence();
      total = *(volatile int64_t*)seen.data();
    }
    channel.reply(std::vector<int64_t>(1, total + Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), count)()));
  }
};

// Inside one team's kernel. Each `once` gives its term of the total.

#ifdef __CUDA_ARCH__
#define CALLED __device__ inline
#else  // as a function of a program's that takes a View; inlined, the host's compiler would hoist the copy
#define CALLED __attribute__((noinline)) KOKKOS_FUNCTION
#endif
template <class View>
CALLED int element_of(const View& view, int i) {
  return view(i);
}

#define IN_TEAM(name, Cell, term)                                                           \
  struct action_##name {                                                                    \
    using Counter = Cell;                                                                   \
    template <class View>                                                                   \
    KOKKOS_FORCEINLINE_FUNCTION static int64_t once(Cell* cell, const View& view, int i) { \
      return (void)cell, (void)view, (void)i, int64_t(term);                                \
    }                                                                                       \
  };
IN_TEAM(scratch_add, int, Kokkos::atomic_fetch_add(cell, 1))
IN_TEAM(scratch_typed_add, int, Kokkos::atomic_fetch_add<int>(cell, 1))
IN_TEAM(scratch_add_double, double, Kokkos::atomic_fetch_add(cell, 1.0))
IN_TEAM(view_copy, int, element_of(typename View::const_type(view), i))
IN_TEAM(subview, int, element_of(Kokkos::subview(view, Kokkos::make_pair(i, i + 1)), 0))
IN_TEAM(view_reference, int, element_of(view, i))

template <class Action, class View>
KOKKOS_FORCEINLINE_FUNCTION int64_t repeated(int work, typename Action::Counter* cell, const View& view) {
  int64_t total = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
  for (int i = 0; i < work; ++i) total += Action::once(cell, view, i % 1024);
  return total;
}

template <class Action, class Space, class View>
__attribute__((noinline)) int64_t host_action(int work, typename Action::Counter* cell, const View& view) {
  return repeated<Action>(work, cell, view);
}

// What surrounds the loop on any space. `totals` has a place for each thread, and the counter's last.
template <class Action, class Member, class Loop>
KOKKOS_FORCEINLINE_FUNCTION void in_team(const Member& team, int64_t* totals, Loop loop) {
  auto* const cell = (typename Action::Counter*)team.team_scratch(0).get_shmem(8);
  if (team.team_rank() == 0) *cell = 0;
  team.team_barrier();
  totals[team.team_rank()] = loop(cell);
  team.team_barrier();
  if (team.team_rank() == 0) totals[team.team_size()] = *cell;
}

template <class Action, class Policy, class View, class = IfHost<typename Policy::execution_space>>
std::vector<int64_t> launch_team(const Policy& policy, int work, const View& view, int64_t* totals) {
  std::vector<int64_t> stamps(4 * policy.team_size());
  Kokkos::parallel_for(case_label(), policy, [&, view](const typename Policy::member_type& team) {
    in_team<Action>(team, totals, [&](typename Action::Counter* cell) {
      int64_t total;
      stamped(&stamps[4 * team.team_rank()],
              [&] { total = host_action<Action, typename Policy::execution_space>(work, cell, view); });
      return total;
    });
  });
  Kokkos::fence();
  return stamps;
}

#ifdef KOKKOS_ENABLE_CUDA
template <class Action, class View>
struct device_action {
  int work;
  View view;
  int64_t* totals;
  __device__ void operator()(const Kokkos::TeamPolicy<Kokkos::Cuda>::member_type& team) const {
    in_team<Action>(team, totals, [&](typename Action::Counter* cell) { return repeated<Action>(work, cell, view); });
  }
};

template <class Action, class View>
std::vector<int64_t> launch_team(const Kokkos::TeamPolicy<Kokkos::Cuda>& policy, int work, const View& view, int64_t* totals) {
  return {time_on_stream(Kokkos::Cuda().cuda_stream(), [&] {
    Kokkos::parallel_for(case_label(), policy, device_action<Action, View>{work, view, totals});
  })};
}
#endif

template <class Action, class Space>
struct TeamBench : Bench {
  const int threads;
  Kokkos::View<int*, typename Space::memory_space> view{"atomics::elements", 1024};
  Kokkos::View<int64_t*, typename Space::memory_space> totals;

  explicit TeamBench(int threads) : threads(threads), totals("atomics::totals", threads + 1) {
    const auto host = Kokkos::create_mirror_view(view);
    for (int i = 0; i < 1024; ++i) host(i) = i;
    Kokkos::deep_copy(view, host);
  }

  void time(Channel& channel) override {
    const int work = channel.number();
    Kokkos::deep_copy(totals, -1);
    Kokkos::TeamPolicy<Space> policy(1, threads);
    policy.set_scratch_size(0, Kokkos::PerTeam(64));
    channel.reply(launch_team<Action>(policy, work, view, totals.data()));
    const auto each = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), totals);
    int64_t total = 0;
    for (int place = 0; place <= threads; ++place) total += each(place);
    channel.reply(std::vector<int64_t>(1, total));
  }
};

template <class Space>
Bench* open_runtime(const std::string& kind, Channel& channel) {
#define CALL(name) \
  if (kind == #name) return channel.number(), new CallBench<action_##name, Space>;
#define TEAM(name) \
  if (kind == #name) return new TeamBench<action_##name, Space>(channel.number());
  CALL(launch) CALL(fence) CALL(reduce)
  TEAM(scratch_add) TEAM(scratch_typed_add) TEAM(scratch_add_double) TEAM(view_copy) TEAM(subview) TEAM(view_reference)
#undef CALL
#undef TEAM
  return nullptr;
}
