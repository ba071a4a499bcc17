// The start of every probe. A library's prelude follows, then one function a line.

#if defined(__CUDACC__) || defined(__HIP__)
#define PROBE_INLINE __host__ __device__ inline
#else
#define PROBE_INLINE inline
#endif

#ifdef PROBE_GPU
#ifdef __HIP__
#define PROBE_THREAD __builtin_amdgcn_workitem_id_x()  // threadIdx is a call into a library
#else
#define PROBE_THREAD threadIdx.x
#endif
extern __shared__ __attribute__((aligned(16))) char probe_shared[];
// Each thread has its own address and operands, or the compiler would merge a warp's atomics into one.
#define PROBE_global(T) target + PROBE_THREAD
#define PROBE_shared(T) reinterpret_cast<T*>(probe_shared) + PROBE_THREAD
#define PROBE(name, memory, ...)                                                             \
  extern "C" __global__ void name(name##_t* target, const name##_t* in, name##_t* results) { \
    using T = name##_t;                                                                      \
    T *p = PROBE_##memory(T), *out = results + PROBE_THREAD;                                 \
    T v = in[2 * PROBE_THREAD], expected = in[2 * PROBE_THREAD + 1];                         \
    __VA_ARGS__;                                                                             \
  }
#else
#define PROBE(name, memory, ...)                                                      \
  extern "C" void name(name##_t* p, name##_t v, name##_t expected, name##_t* out) { \
    using T = name##_t;                                                               \
    __VA_ARGS__;                                                                      \
  }
// Only the compiler knows which processor it compiles for.
#if defined(__x86_64__)
extern "C" void probe_isa_x86_64() {}
#elif defined(__aarch64__)
extern "C" void probe_isa_aarch64() {}
#endif
#endif

// Kokkos 3 reaches its operands through volatile pointers.
template <class Part, int Count, int Alignment>
struct alignas(Alignment) Parts {
  Part part[Count];

  Parts() = default;
#ifdef PROBE_VOLATILE
  Parts(const Parts&) = default;
  Parts& operator=(const Parts&) = default;
  PROBE_INLINE Parts(const volatile Parts& other) {
    for (int i = 0; i < Count; ++i) part[i] = other.part[i];
  }
  template <class = void>
  PROBE_INLINE void operator=(const Parts& other) volatile {
    for (int i = 0; i < Count; ++i) part[i] = other.part[i];
  }
  template <class = void>
  PROBE_INLINE void operator=(const volatile Parts& other) volatile {
    for (int i = 0; i < Count; ++i) part[i] = other.part[i];
  }
  PROBE_INLINE void operator+=(Parts other) { *this = *this + other; }
  PROBE_INLINE void operator-=(Parts other) { *this = *this - other; }
#endif
  friend PROBE_INLINE Parts operator+(Parts left, Parts right) {
    for (int i = 0; i < Count; ++i) left.part[i] += right.part[i];
    return left;
  }
  friend PROBE_INLINE Parts operator-(Parts left, Parts right) {
    for (int i = 0; i < Count; ++i) left.part[i] -= right.part[i];
    return left;
  }
  friend PROBE_INLINE bool operator==(Parts left, Parts right) {
    for (int i = 0; i < Count; ++i)
      if (left.part[i] != right.part[i]) return false;
    return true;
  }
  friend PROBE_INLINE bool operator!=(Parts left, Parts right) { return !(left == right); }
};

template <class Real>
using Pair = Parts<Real, 2, 2 * sizeof(Real)>;
using Triple = Parts<double, 3, 8>;
