// Three innocent kernels, one that adds to a COUNTER, and one that copies a View. The argument is the number of steps.
#include <Kokkos_Core.hpp>
#include <cstdio>
#include <cstdlib>

#ifndef COUNTER
#define COUNTER unsigned long
#endif
using Values = Kokkos::View<double*>;

KOKKOS_INLINE_FUNCTION double at(Values::const_type values, int i) { return values(i); }

int main(int argc, char** argv) {
  Kokkos::ScopeGuard guard(argc, argv);
  const int steps = argc > 1 ? std::atoi(argv[1]) : 10, size = 1 << 20, adders = 6144;
  Values x("x", size), y("y", size);
  Kokkos::View<COUNTER> counter("counter");
  double sum = 0;
  Kokkos::Profiling::pushRegion("solve");
  for (int step = 0; step < steps; ++step) {
    Kokkos::parallel_for("fill", size, KOKKOS_LAMBDA(int i) { x(i) = i % 7 + step; });
    Kokkos::parallel_for("axpy", size, KOKKOS_LAMBDA(int i) { y(i) = 0.5 * y(i) + x(i); });
    Kokkos::parallel_for("gather", size, KOKKOS_LAMBDA(int i) {
      y(i) += at(x, i) - at(x, size - 1 - i);  // the copies
    });
    Kokkos::parallel_for("reserve", adders, KOKKOS_LAMBDA(int i) {
      x(i) = Kokkos::atomic_fetch_add(&counter(), 1 + i % 2);  // the add
    });
    Kokkos::parallel_reduce("norm", size, KOKKOS_LAMBDA(int i, double& part) { part += y(i); }, sum);
  }
  Kokkos::Profiling::popRegion();
  COUNTER total = 0;
  Kokkos::deep_copy(total, counter);
  std::printf("total %llu\n", (unsigned long long)total);
  return total != 1ul * steps * adders * 3 / 2;
}
