// The two pipes to the Python process. Standard output is left to Kokkos and its tools.
#pragma once
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

struct Channel {
  FILE *in, *out;

  template <class T>
  void read(T* items, size_t count) {
    if (fread(items, sizeof(T), count, in) != count) std::_Exit(1);
  }
  int64_t number() {
    int64_t value;
    read(&value, 1);
    return value;
  }
  std::string word() {
    std::string text(number(), ' ');
    read(&text[0], text.size());
    return text;
  }
  template <class T>
  void write(const T* items, size_t count) {
    fwrite(items, sizeof(T), count, out);
    fflush(out);
  }
  void reply(const std::vector<int64_t>& numbers) { write(numbers.data(), numbers.size()); }
};

// One case. Its constructor reads what it needs, and each timing is one exchange on the channel.
struct Bench {
  virtual void time(Channel& channel) = 0;
  virtual ~Bench() = default;
};

inline int64_t nanoseconds(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// A thread's four clock readings around `work`, in the order of `clocks.py`.
template <class Work>
void stamped(int64_t* stamps, Work work) {
  const int64_t cpu_start = nanoseconds(CLOCK_THREAD_CPUTIME_ID), start = nanoseconds();
  work();
  stamps[2] = nanoseconds(), stamps[3] = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  stamps[0] = cpu_start, stamps[1] = start;
}

// What the open case calls its kernels, so that a tool tells the cases apart.
inline std::string& case_label() {
  static std::string label;
  return label;
}
