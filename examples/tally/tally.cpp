// Draws events, and counts them in a small histogram that all threads share.
#include <cstdio>
#include <vector>

__attribute__((noinline)) void draw(std::vector<unsigned>& events) {
#pragma omp parallel for
  for (unsigned i = 0; i < events.size(); ++i) {
    unsigned state = i + 1;
    for (int step = 0; step < 8; ++step) state = state * 69069 + (state >> 13);
    events[i] = state;
  }
}

__attribute__((noinline)) void tally(const std::vector<unsigned>& events, COUNT* bins) {
#pragma omp parallel for
  for (unsigned i = 0; i < events.size(); ++i) {
#pragma omp atomic
    bins[events[i] % 4] += 1;
  }
}

int main() {
  std::vector<unsigned> events(1 << 20);
  COUNT bins[4] = {};
  for (int step = 0; step < 16; ++step) {
    draw(events);
    tally(events, bins);
  }
  std::printf("%.0f events\n", double(bins[0] + bins[1] + bins[2] + bins[3]));
}
