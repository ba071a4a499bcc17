// Draws events, and adds up their hits in a counter that all threads share.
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

__attribute__((noinline)) void tally(const std::vector<unsigned>& events, COUNT& hits) {
#pragma omp parallel for
  for (unsigned i = 0; i < events.size(); ++i) {
#pragma omp atomic
    hits += events[i] % 4;
  }
}

int main() {
  std::vector<unsigned> events(1 << 20);
  COUNT hits = 0;
  for (int step = 0; step < 32; ++step) {
    draw(events);
    tally(events, hits);
  }
  std::printf("%.0f hits\n", double(hits));
}
