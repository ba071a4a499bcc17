// The types, and PTX's atomic instructions at the order, scope and memory that the macros choose.

struct __align__(16) complex128 {
  double real, imag;
  complex128() = default;
  __device__ complex128(double real, double imag = 0) : real(real), imag(imag) {}
  __device__ explicit operator long long() const { return real; }
  __device__ complex128 operator+(complex128 other) const { return {real + other.real, imag + other.imag}; }
  __device__ complex128 operator-() const { return {-real, -imag}; }
};
using int32 = int;
using int64 = long long;
using float32 = float;
using float64 = double;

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
template <> struct Word<4> { using type = int32; };
template <> struct Word<8> { using type = int64; };
template <> struct Word<16> { using type = Bits128; };

#if SCOPE_BLOCK
#define SCOPE ".cta"
#define FENCE __threadfence_block
#elif SCOPE_SYSTEM
#define SCOPE ".sys"
#define FENCE __threadfence_system
#else
#define SCOPE ".gpu"
#define FENCE __threadfence
#endif

#if ORDER_SEQ_CST
#define ORDERED "fence.sc" SCOPE "; atom.acquire" SCOPE
#elif ORDER_ACQ_REL
#define ORDERED "atom.acq_rel" SCOPE
#else
#define ORDERED "atom" SCOPE
#endif

#if MEMORY_SHARED
#define ATOM ORDERED ".shared."
#define ADDRESS(slot) "r"(unsigned(__cvta_generic_to_shared(slot)))
#else
#define ATOM ORDERED ".global."
#define ADDRESS(slot) "l"(__cvta_generic_to_global(slot))
#endif

#define INSTRUCTION(name, T, opcode, kind)                                                                \
  __device__ T name(T* slot, T value) {                                                                   \
    T old;                                                                                                \
    asm volatile(ATOM opcode " %0, [%1], %2;" : "=" kind(old) : ADDRESS(slot), kind(value) : "memory");   \
    return old;                                                                                           \
  }
#define INTEGER_INSTRUCTIONS(T, bits, kind)                                                               \
  INSTRUCTION(atom_add, T, "add.u" bits, kind)                                                            \
  INSTRUCTION(atom_min, T, "min.s" bits, kind)                                                            \
  INSTRUCTION(atom_max, T, "max.s" bits, kind)                                                            \
  INSTRUCTION(atom_and, T, "and.b" bits, kind)                                                            \
  INSTRUCTION(atom_or, T, "or.b" bits, kind)                                                              \
  INSTRUCTION(atom_xor, T, "xor.b" bits, kind)                                                            \
  INSTRUCTION(atom_exch, T, "exch.b" bits, kind)                                                          \
  __device__ T atom_cas(T* slot, T expected, T desired) {                                                 \
    T old;                                                                                                \
    asm volatile(ATOM "cas.b" bits " %0, [%1], %2, %3;"                                                   \
                 : "=" kind(old) : ADDRESS(slot), kind(expected), kind(desired) : "memory");              \
    return old;                                                                                           \
  }

INTEGER_INSTRUCTIONS(int32, "32", "r")
INTEGER_INSTRUCTIONS(int64, "64", "l")
INSTRUCTION(atom_add, float32, "add.f32", "f")
INSTRUCTION(atom_add, float64, "add.f64", "d")
INSTRUCTION(atom_exch, float32, "exch.b32", "f")
INSTRUCTION(atom_exch, float64, "exch.b64", "d")

__device__ inline Bits128 atom_cas(Bits128* slot, Bits128 expected, Bits128 desired) {
  Bits128 old;
  asm volatile("{ .reg .b128 expected, desired, old; mov.b128 expected, {%3, %4}; mov.b128 desired, {%5, %6}; " ATOM
               "cas.b128 old, [%2], expected, desired; mov.b128 {%0, %1}, old; }"
               : "=l"(old.low), "=l"(old.high)
               : ADDRESS(slot), "l"(expected.low), "l"(expected.high), "l"(desired.low), "l"(desired.high)
               : "memory");
  return old;
}

// One update's term of the tally that `Scatter.check` describes.
template <class Op, class T>
__device__ unsigned long long tally_term(T old, T value, unsigned) {
  const unsigned long long before = (long long)old, after = (long long)Op::combine(old, value);
  return after * after - before * before;
}
