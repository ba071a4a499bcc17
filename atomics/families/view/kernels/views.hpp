// Allocating and copying Views, by the host's clock. Each timing replies with its nanoseconds and its mistakes.
#pragma once
#include <Kokkos_Core.hpp>
#include <algorithm>

#include "channel.hpp"

// Out of line, or the compiler may cancel the count's increment against its decrement.
template <class View>
__attribute__((noinline)) bool is_shared(const View& view) {
  return view.use_count() == 2;
}

// Each does its action once, and says whether that went wrong.
struct action_allocate {
  template <class View>
  static View make(size_t bytes) {
    return View(Kokkos::view_alloc(Kokkos::WithoutInitializing, "atomics::view"), bytes);
  }
  template <class View>
  static bool once(size_t bytes, const View&, const View&) { return !make<View>(bytes).data(); }
};
struct action_allocate_zeroed {
  template <class View>
  static bool once(size_t bytes, const View&, const View&) { return !View("atomics::view", bytes).data(); }
};
struct action_deep_copy {
  template <class View>
  static bool once(size_t, const View& source, const View& target) { return Kokkos::deep_copy(target, source), false; }
};
struct action_handle_copy {
  template <class View>
  static bool once(size_t, const View& source, const View&) { return !is_shared(View(source)); }
};
struct action_space_allocate {
  template <class View>
  static bool once(size_t bytes, const View&, const View&) {
    const typename View::memory_space space;
    void* const block = space.allocate(bytes);
    space.deallocate(block, bytes);
    return !block;
  }
};
struct action_cuda_malloc {
  template <class View>
  static bool once(size_t bytes, const View&, const View&) {
#ifdef KOKKOS_ENABLE_CUDA
    void* block;
    return cudaMalloc(&block, bytes) || cudaFree(block);
#else
    return true;
#endif
  }
};

// Out of line, and named by its tag, so that its machine code can be found.
template <class Action, class Space, class View>
__attribute__((noinline)) int64_t host_action(int64_t work, size_t bytes, const View& source, const View& target) {
  int64_t mistakes = 0;
  for (int64_t i = 0; i < work; ++i) mistakes += Action::once(bytes, source, target);
  return mistakes;
}

template <class Space>
class ViewBench : public Bench {
  using View = Kokkos::View<unsigned char*, typename Space::memory_space>;
  static constexpr unsigned char mark = 0xA5;
  const std::string action;
  const size_t bytes;
  View source, target;
  int64_t (*loop)(int64_t, size_t, const View&, const View&) = nullptr;

  int64_t others_than(unsigned char value, const View& view) const {
    const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), view);
    return bytes - std::count(host.data(), host.data() + host.size(), value);
  }

  View allocate() const {
    return action == "allocate_zeroed" ? View("atomics::view", bytes) : action_allocate::make<View>(bytes);
  }

 public:
  explicit ViewBench(Channel& channel) : action(channel.word()), bytes(channel.number()) {
#define ACTION(name) \
  if (action == #name) loop = host_action<action_##name, Space, View>;
    ACTION(allocate) ACTION(allocate_zeroed) ACTION(deep_copy) ACTION(handle_copy) ACTION(space_allocate) ACTION(cuda_malloc)
#undef ACTION
    if (action == "handle_copy" || action == "deep_copy") {
      source = allocate();
      target = allocate();
      Kokkos::deep_copy(source, +mark);
    }
  }

  void time(Channel& channel) override {
    const int64_t work = channel.number();
    if (action == "deep_copy") Kokkos::deep_copy(target, 0);
    Kokkos::fence();

    const int64_t start = nanoseconds();
    int64_t mistakes = loop(work, bytes, source, target);
    const int64_t elapsed = nanoseconds() - start;

    if (action == "handle_copy") {
      mistakes += source.use_count() != 1;
    } else if (action == "deep_copy") {
      mistakes += others_than(mark, target);
    } else {
      const View fresh = allocate();
      if (action == "allocate_zeroed") mistakes += others_than(0, fresh);
      Kokkos::deep_copy(fresh, +mark);
      mistakes += others_than(mark, fresh);
    }
    channel.reply({elapsed, mistakes});
  }
};

template <class Space>
Bench* open_views(const std::string& kind, Channel& channel) {
  return kind == "view" ? new ViewBench<Space>(channel) : nullptr;
}
