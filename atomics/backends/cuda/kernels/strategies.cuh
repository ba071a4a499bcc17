// The ways to update a slot. Each returns the old value.

struct __align__(16) complex128 {
  double real, imag;
};
using int32 = int;
using int64 = long long;
using float32 = float;
using float64 = double;

__device__ complex128 operator+(complex128 left, complex128 right) {
  return {left.real + right.real, left.imag + right.imag};
}

template <class To, class From>
__device__ To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

struct __align__(16) Bits128 {
  unsigned long long low, high;
  __device__ bool operator!=(Bits128 other) const { return low != other.low || high != other.high; }
};
template <int Bytes> struct Word;
template <> struct Word<4> { using type = unsigned; };
template <> struct Word<8> { using type = unsigned long long; };
template <> struct Word<16> { using type = Bits128; };

template <class T>
__device__ T native(T* slot, T value, int*) {
  return atomicAdd(slot, value);
}

__device__ int64 native(int64* slot, int64 value, int*) {
  return atomicAdd((unsigned long long*)slot, (unsigned long long)value);
}

// desul's loop: a plain load, then retries from the value that came back, with no backoff.
template <class T>
__device__ T cas(T* slot, T value, int*) {
  using Bits = typename Word<sizeof(T)>::type;
  Bits seen = *(Bits*)slot, assumed;
  do {
    assumed = seen;
    seen = atomicCAS((Bits*)slot, assumed, bit_cast<Bits>(bit_cast<T>(assumed) + value));
  } while (seen != assumed);
  return bit_cast<T>(seen);
}

// desul's lock table. A lane that spun alone could wait for a lock held by a stalled lane of its own warp, so
// each pass tries once and the warp votes on whether another is needed.
template <class T>
__device__ T lock(T* slot, T value, int* locks) {
  int* const entry = locks + (((unsigned long long)slot >> 2) & (LOCK_COUNT - 1));
  const unsigned lanes = __activemask();
  T old{};
  bool waiting = true;
  do {
    if (waiting && atomicExch(entry, 1) == 0) {
      __threadfence();
      old = *slot;
      *slot = old + value;
      __threadfence();
      atomicExch(entry, 0);
      waiting = false;
    }
  } while (__any_sync(lanes, waiting));
  return old;
}

// Not atomic: the control that verification must reject.
template <class T>
__device__ T plain(T* slot, T value, int*) {
  const T old = *slot;
  *slot = old + value;
  return old;
}
