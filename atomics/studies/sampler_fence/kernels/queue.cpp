// An in-order queue of kernels: the host thread launches, and another thread runs them, as a GPU's stream would.
#include <time.h>

#include <atomic>
#include <cstdint>

// The caller supplies a zeroed page, and reads `finished` at its start.
struct Queue {
  alignas(128) std::atomic<int64_t> finished;
  alignas(128) std::atomic<int64_t> launched;
  alignas(128) std::atomic<bool> serving;
};

static int64_t nanoseconds(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

// Runs kernels until `stop`. Returns the share of that time for which this thread had a core.
extern "C" double serve(Queue* queue, int64_t kernel_nanoseconds) {
  const int64_t cpu_start = nanoseconds(CLOCK_THREAD_CPUTIME_ID), start = nanoseconds();
  queue->serving = true;
  while (queue->serving) {
    if (queue->finished < queue->launched) {
      for (const int64_t end = nanoseconds() + kernel_nanoseconds; nanoseconds() < end;) {
      }
      ++queue->finished;
    }
  }
  const int64_t elapsed = nanoseconds() - start;
  return double(nanoseconds(CLOCK_THREAD_CPUTIME_ID) - cpu_start) / elapsed;
}

extern "C" void await_server(Queue* queue) {
  while (!queue->serving) {
  }
}

extern "C" void launch(Queue* queue) { ++queue->launched; }

extern "C" void drain(Queue* queue) {
  while (queue->finished < queue->launched) {
  }
}

extern "C" void stop(Queue* queue) { queue->serving = false; }
