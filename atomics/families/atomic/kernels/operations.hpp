// Kokkos' atomics under one pair of names. C++14, as Kokkos 3 may ask for.
#pragma once
#include <Kokkos_Core.hpp>

template <class T>
struct Change {
  T before, after;
};

#define OPERATION(name, discarding, fetching, after)                \
  struct op_##name {                                                \
    template <class T>                                              \
    KOKKOS_FORCEINLINE_FUNCTION static void discard(T* slot, T v) { \
      (void)v;                                                      \
      (void)(discarding);                                           \
    }                                                               \
    template <class T>                                              \
    KOKKOS_FORCEINLINE_FUNCTION static Change<T> use(T* slot, T v) { \
      (void)v;                                                      \
      const T old = fetching;                                       \
      return {old, T(after)};                                       \
    }                                                               \
  };

OPERATION(add, Kokkos::atomic_add(slot, v), Kokkos::atomic_fetch_add(slot, v), old + v)
OPERATION(sub, Kokkos::atomic_sub(slot, v), Kokkos::atomic_fetch_sub(slot, v), old - v)
OPERATION(and, Kokkos::atomic_and(slot, v), Kokkos::atomic_fetch_and(slot, v), old & v)
OPERATION(or, Kokkos::atomic_or(slot, v), Kokkos::atomic_fetch_or(slot, v), old | v)
OPERATION(xor, Kokkos::atomic_fetch_xor(slot, v), Kokkos::atomic_fetch_xor(slot, v), old ^ v)
OPERATION(exchange, Kokkos::atomic_exchange(slot, v), Kokkos::atomic_exchange(slot, v), v)
#if KOKKOS_VERSION >= 40000
OPERATION(increment, Kokkos::atomic_inc(slot), Kokkos::atomic_fetch_inc(slot), old + 1)
OPERATION(decrement, Kokkos::atomic_dec(slot), Kokkos::atomic_fetch_dec(slot), old - 1)
OPERATION(min, Kokkos::atomic_min(slot, v), Kokkos::atomic_fetch_min(slot, v), v < old ? v : old)
OPERATION(max, Kokkos::atomic_max(slot, v), Kokkos::atomic_fetch_max(slot, v), v > old ? v : old)
#else
OPERATION(increment, Kokkos::atomic_increment(slot), Kokkos::atomic_fetch_add(slot, T(1)), old + 1)
OPERATION(decrement, Kokkos::atomic_decrement(slot), Kokkos::atomic_fetch_sub(slot, T(1)), old - 1)
OPERATION(min, Kokkos::atomic_fetch_min(slot, v), Kokkos::atomic_fetch_min(slot, v), v < old ? v : old)
OPERATION(max, Kokkos::atomic_fetch_max(slot, v), Kokkos::atomic_fetch_max(slot, v), v > old ? v : old)
#endif

// One attempt, with what a plain load has just seen.
struct op_compare_exchange {
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION static Change<T> use(T* slot, T v) {
    const T seen = *slot;
    const T old = Kokkos::atomic_compare_exchange(slot, seen, v);
    return {old, old == seen ? v : old};
  }
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION static void discard(T* slot, T v) {
    use(slot, v);
  }
};

template <class T>
KOKKOS_FORCEINLINE_FUNCTION uint64_t square(T value) {
  return uint64_t(int64_t(value)) * uint64_t(int64_t(value));
}
KOKKOS_FORCEINLINE_FUNCTION uint64_t square(Kokkos::complex<double> value) { return square(value.real()); }

// One update, and its term of the tally that `Scatter.check` describes.
template <class Op, bool Used, class T>
KOKKOS_FORCEINLINE_FUNCTION uint64_t update(T* slot, T value) {
  if (!Used) {
    Op::discard(slot, value);
    return 0;
  }
  const Change<T> change = Op::use(slot, value);
  return square(change.after) - square(change.before);
}
