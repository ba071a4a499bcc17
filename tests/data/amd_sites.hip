// One kernel for each kind of site. It needs nothing of ROCm: Clang alone compiles it.
#define KERNEL extern "C" __attribute__((global)) void
#define AGENT __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT
#define MINE (slots + __builtin_amdgcn_workitem_id_x())
#define SWAP(slot, old, next) __hip_atomic_compare_exchange_strong(slot, &old, next, __ATOMIC_RELAXED, AGENT)

struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);

KERNEL native_add(long* slots) { __hip_atomic_fetch_add(MINE, 5, AGENT); }
KERNEL float_add(float* slots, float value) { __hip_atomic_fetch_add(MINE, value, AGENT); }
KERNEL double_add(double* slots, double value) { __hip_atomic_fetch_add(MINE, value, AGENT); }
KERNEL short_add(short* slots, short value) { __hip_atomic_fetch_add(MINE, value, AGENT); }
KERNEL fence(int* out) { out[0] = 1; __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); out[1] = 2; }

KERNEL once(int* slots, int* out) {
  int old = 0;
  *out = SWAP(MINE, old, 7);
}

KERNEL looped_add(long* slots, long value) {
  long *slot = MINE, old = *slot;
  while (!SWAP(slot, old, old + value)) {}
}

KERNEL spin_lock(int* slots) {
  for (int* lock = MINE; __hip_atomic_exchange(lock, 1, AGENT);) {}
}

KERNEL probe(int* slots, int* values, int key) {
  for (int at = __builtin_amdgcn_workitem_id_x() * key & 1023; slots[at] != key; at = (at + 1) & 1023) {
    if (int empty = -1; SWAP(slots + at, empty, key)) {
      values[at] = key;
      break;
    }
  }
}
