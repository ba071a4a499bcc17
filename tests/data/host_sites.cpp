// One function for each kind of site.
#include <atomic>
#include <cstdint>

#define RELAXED __ATOMIC_RELAXED
#define EXPORT extern "C" __attribute__((noinline))

#define LOOP(name, T, computed)                                                      \
  EXPORT void name(T* slot, T value) {                                               \
    T old = *slot, next;                                                             \
    do next = computed;                                                              \
    while (!__atomic_compare_exchange(slot, &old, &next, false, RELAXED, RELAXED)); \
  }

EXPORT long native_add(std::atomic<long>* slot) { return slot->fetch_add(5); }
LOOP(looped_add, long, old + value)
LOOP(looped_double, double, old + value)
LOOP(looped_product, int, old * value)
LOOP(looped_max, int, old < value ? value : old)

EXPORT void early_min(int* slot, int value) {
  int old = *slot;
  while (value < old && !__atomic_compare_exchange_n(slot, &old, value, false, RELAXED, RELAXED)) {}
}

EXPORT void counted_loop(long* slot, long count) {
  for (long i = 0; i < count; ++i) {
    long old = *slot;
    while (!__atomic_compare_exchange_n(slot, &old, old + i, false, RELAXED, RELAXED)) {}
  }
}

EXPORT bool once(int* slot, int expected) { return __atomic_compare_exchange_n(slot, &expected, 7, false, RELAXED, RELAXED); }

EXPORT long once_each(int* slot, long count) {
  long won = 0;
  for (long i = 0; i < count; ++i) {
    int expected = *slot;
    if (__atomic_compare_exchange_n(slot, &expected, expected + 1, false, RELAXED, RELAXED)) ++won;
  }
  return won;
}

EXPORT long probe(long* table, long key) {
  for (long place = key;; ++place) {
    long empty = 0;
    if (__atomic_compare_exchange_n(table + (place & 1023), &empty, key, false, RELAXED, RELAXED)) return place;
  }
}

EXPORT void branch_on_exchange(int* flag, volatile int* out) {
  if (__atomic_exchange_n(flag, 1, RELAXED)) *out = 3;
}

EXPORT void work_queue(int* next, volatile int* out, int count) {
  for (int item; (item = __atomic_fetch_add(next, 1, RELAXED)) < count;) out[item] = item;
}

EXPORT void locked_add(int* lock, long* total, long value) {
  while (__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE)) {}
  *total += value;
  __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
}

EXPORT void byte_lock(bool* lock) {
  while (__atomic_test_and_set(lock, __ATOMIC_ACQUIRE)) {}
}

EXPORT void bit_lock(unsigned* word) {
  while (__atomic_fetch_or(word, 4, __ATOMIC_ACQUIRE) & 4) {}
}

EXPORT void cas_lock(int* lock) {
  for (int free = 0; !__atomic_compare_exchange_n(lock, &free, 1, false, __ATOMIC_ACQUIRE, RELAXED);) free = 0;
}

EXPORT void fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

void block_address(int*);
EXPORT int on_the_stack() {
  int count = 0;
  block_address(&count);
  __atomic_fetch_add(&count, 2, RELAXED);
  block_address(&count);
  return count;
}
__attribute__((weak)) void block_address(int*) {}

struct Triple { double parts[3]; };
EXPORT void by_library(Triple* slot, Triple* value, Triple* old) { __atomic_exchange(slot, value, old, RELAXED); }

EXPORT bool add_unless_zero(int* count) {
  for (int old = *count; old != 0;)
    if (__atomic_compare_exchange_n(count, &old, old + 1, false, RELAXED, RELAXED)) return true;
  return false;
}
