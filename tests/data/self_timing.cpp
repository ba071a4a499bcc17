// Times a loop of STEPS steps, and writes the result as Google Benchmark would to the file after --benchmark_out=.
#include <chrono>
#include <cstdio>
#include <cstring>

int main(int, char** words) {
  const auto start = std::chrono::steady_clock::now();
  for (volatile int step = 0; step < STEPS; step = step + 1) {
  }
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  std::fprintf(std::fopen(std::strchr(words[1], '=') + 1, "w"),
               R"({"context": {"num_cpus": 1}, "benchmarks": [{"name": "loop", "iterations": 1, "real_time": %g,
                   "cpu_time": %g, "time_unit": "s", "bytes_per_second": %g}]})",
               seconds, seconds, 4 * STEPS / seconds);
}
