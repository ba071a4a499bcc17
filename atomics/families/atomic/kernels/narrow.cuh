// 16-bit floats, alone or in pairs, by their bits: CUDA's own headers for them are not always installed.
// NARROW is PTX's name for the type, BRAIN says that it is bfloat16, and PARTS is 1 or 2.

#define TEXT(name) #name
#define NAME(name) TEXT(name)

struct __align__(2 * PARTS) Narrow {
  unsigned short parts[PARTS];

  Narrow() = default;
  __device__ Narrow(float number) {
    for (int part = 0; part < PARTS; ++part) set(part, number);
  }
  __device__ float get(int part) const {
    float number = __uint_as_float(unsigned(parts[part]) << 16);
    if (!BRAIN) asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(parts[part]));
    return number;
  }
  __device__ void set(int part, float number) {
    asm("cvt.rn." NAME(SCALAR) ".f32 %0, %1;" : "=h"(parts[part]) : "f"(number));
  }
  __device__ Narrow operator+(Narrow other) const {
    for (int part = 0; part < PARTS; ++part) other.set(part, get(part) + other.get(part));
    return other;
  }
};

#if PARTS == 1
template <> struct Word<2> { using type = short; };
INSTRUCTION(add_bits, short, "add.noftz." NAME(NARROW), "h")
__device__ short atom_cas(short* slot, short expected, short desired) {
  short old;
  asm volatile(ATOM "cas.b16 %0, [%1], %2, %3;" : "=h"(old) : ADDRESS(slot), "h"(expected), "h"(desired) : "memory");
  return old;
}
#else
INSTRUCTION(add_bits, int32, "add.noftz." NAME(NARROW), "r")
#endif

__device__ Narrow atom_add(Narrow* slot, Narrow value) {
  using Bits = Word<sizeof(Narrow)>::type;
  return bit_cast<Narrow>(add_bits((Bits*)slot, bit_cast<Bits>(value)));
}

// The usual term for each part, and what rounding took from this update, weighted by where: see narrow.py.
template <class Op>
__device__ unsigned long long tally_term(Narrow old, Narrow value, unsigned slot) {
  const Narrow sum = old + value;
  unsigned long long term = 0;
  for (int part = 0; part < PARTS; ++part) {
    const int before = old.get(part), after = sum.get(part), rounded_off = before + int(value.get(part)) - after;
    term += after * after - before * before;
    if (rounded_off) {
      const unsigned long long place = (slot * PARTS + part + 1ull) * 2654435761ull;
      term += place * place * rounded_off;
    }
  }
  return term;
}
