// Allocating and copying Views, by the host's clock. Each timing replies with its nanoseconds and its mistakes.
#pragma once
#include <Kokkos_Core.hpp>
#include <algorithm>

#include "channel.hpp"

template <class Space>
class ViewBench : public Bench {
  using View = Kokkos::View<unsigned char*, typename Space::memory_space>;
  static constexpr unsigned char mark = 0xA5;
  const std::string action;
  const size_t bytes;
  View source, target;

  int64_t others_than(unsigned char value, const View& view) const {
    const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), view);
    return bytes - std::count(host.data(), host.data() + host.size(), value);
  }

  View allocate() const {
    if (action == "allocate_zeroed") return View("atomics::view", bytes);
    return View(Kokkos::view_alloc(Kokkos::WithoutInitializing, "atomics::view"), bytes);
  }

  // Out of line, or the compiler may cancel the count's increment against its decrement.
  __attribute__((noinline)) static bool is_shared(const View& view) { return view.use_count() == 2; }

 public:
  explicit ViewBench(Channel& channel) : action(channel.word()), bytes(channel.number()) {
    if (action == "handle_copy" || action == "deep_copy") {
      source = allocate();
      target = allocate();
      Kokkos::deep_copy(source, +mark);
    }
  }

  void time(Channel& channel) override {
    const int64_t work = channel.number();
    int64_t mistakes = 0;
    if (action == "deep_copy") Kokkos::deep_copy(target, 0);
    Kokkos::fence();

    const int64_t start = nanoseconds();
    if (action == "handle_copy") {
      for (int64_t i = 0; i < work; ++i) mistakes += !is_shared(View(source));
    } else if (action == "deep_copy") {
      for (int64_t i = 0; i < work; ++i) Kokkos::deep_copy(target, source);
    } else {
      for (int64_t i = 0; i < work; ++i) mistakes += allocate().data() == nullptr;
    }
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
