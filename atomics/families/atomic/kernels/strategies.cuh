// The operations, and the ways to apply one to a slot. Each way returns the old value.

#define OPERATION(name, combined, instruction, ones, early)                                         \
  struct name {                                                                                     \
    static constexpr bool by_one = ones, leaves_early = early;                                      \
    template <class T> __device__ static T combine(T old, T value) { return combined; }             \
    template <class T> __device__ static T native(T* slot, T value) { return instruction; }         \
  };
OPERATION(op_add, old + value, atom_add(slot, value), false, false)
OPERATION(op_sub, old + -value, atom_add(slot, -value), false, false)
OPERATION(op_increment, old + value, atom_add(slot, value), true, false)
OPERATION(op_decrement, old + -value, atom_add(slot, -value), true, false)
OPERATION(op_min, value < old ? value : old, atom_min(slot, value), false, true)
OPERATION(op_max, old < value ? value : old, atom_max(slot, value), false, true)
OPERATION(op_and, old & value, atom_and(slot, value), false, false)
OPERATION(op_or, old | value, atom_or(slot, value), false, false)
OPERATION(op_xor, old ^ value, atom_xor(slot, value), false, false)
OPERATION(op_exchange, value, atom_exch(slot, value), false, false)

template <class Op, class T>
__device__ T native(T* slot, T value, int*) {
  return Op::native(slot, value);
}

// desul's loop: a plain load, then retries from the value that came back, with no backoff.
template <class Op, class T>
__device__ T cas(T* slot, T value, int*) {
  using Bits = typename Word<sizeof(T)>::type;
  Bits seen = *(Bits*)slot, assumed;
  do {
    assumed = seen;
    const Bits desired = bit_cast<Bits>(Op::combine(bit_cast<T>(assumed), value));
    if (Op::leaves_early && !(desired != assumed)) break;
    seen = atom_cas((Bits*)slot, assumed, desired);
  } while (seen != assumed);
  return bit_cast<T>(seen);
}

// Not atomic: the control that verification must reject.
template <class Op, class T>
__device__ T plain(T* slot, T value, int*) {
  const T old = *slot;
  *slot = Op::combine(old, value);
  return old;
}

// desul's lock table. A lane that spun alone could wait for a lock held by a stalled lane of its own warp, so
// each pass tries once and the warp votes on whether another is needed.
template <class Op, class T>
__device__ T lock(T* slot, T value, int* locks) {
  int* const entry = locks + (((unsigned long long)slot >> 2) & (LOCK_COUNT - 1));
  const unsigned lanes = __activemask();
  T old{};
  bool waiting = true;
  do {
    if (waiting && atomicExch(entry, 1) == 0) {
      FENCE();
      old = plain<Op>(slot, value, locks);
      FENCE();
      atomicExch(entry, 0);
      waiting = false;
    }
  } while (__any_sync(lanes, waiting));
  return old;
}

// Lanes that hit one slot add their values up first, and the lowest of them updates it. It returns nothing useful.
template <class Op, class T>
__device__ T aggregated(T* slot, T value, int*) {
  const unsigned lanes = __activemask(), lower = (1u << threadIdx.x % 32) - 1;
  const unsigned group = __match_any_sync(lanes, unsigned((unsigned long long)slot / sizeof(T)));
  const bool leads = !(group & lower);
  if (group == ~0u) {
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(~0u, value, distance);
  } else {
    // A tree over the group's ranks: each pass folds the odd ones into their neighbours below, and drops them.
    unsigned higher = group & ~(2 * lower + 1);
    for (unsigned rank = __popc(group & lower); __any_sync(lanes, higher); rank /= 2) {
      const T next = __shfl_sync(lanes, value, __ffs(higher) - 1);
      if (higher) value += next;
      higher &= __ballot_sync(lanes, rank % 2 == 0);
    }
  }
  if (leads) Op::native(slot, value);
  return {};
}
