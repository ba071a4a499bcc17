/* A Kokkos tool. With CHAINED it loads the user's own, which is next in the list, and passes every event on. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tally.h"

typedef struct { char name[64]; } Space;
typedef struct { void* functions[32]; } Interface;
typedef struct { uint64_t words[10]; } TunedValue;
typedef struct { uint32_t row, outer_label; uint64_t start; bool is_kernel; } Span;
enum { DEEPEST = 256 };
typedef struct { Span spans[DEEPEST]; int depth; } Stack;

static void* next_tool;
static __thread Stack events, regions; /* a region need not end where it began */
static __thread int kernels_open;

#define PASS_ON(name, ...)                                        \
  if (next_tool) {                                                \
    static __typeof__(&name) next;                                \
    static bool is_known;                                         \
    if (!is_known) next = dlsym(next_tool, #name), is_known = 1;  \
    if (next) next(__VA_ARGS__);                                  \
  }

static Span* push(Stack* stack, enum Kind kind, const char* name) {
  Span* span = &stack->spans[stack->depth < DEEPEST ? stack->depth : DEEPEST - 1];
  stack->depth++;
  *span = (Span){row_of(kind, name, 0), current_label, now(), kind == HOST_KERNEL};
  return span;
}

static void pop(Stack* stack) {
  if (!stack->depth || --stack->depth >= DEEPEST) return;
  Span* span = &stack->spans[stack->depth];
  uint64_t end = now();
  if (span->is_kernel && !--kernels_open) mark(end, 0);
  add(span->row, 1, end - span->start, kernels_open ? end - span->start : 0, 0);
  if (stack == &events) current_label = span->outer_label;
}

static void begin_kernel(const char* name, uint32_t device) {
  enum { SERIAL = 0, OPENMP = 1, HPX = 5, THREADS = 6 };
  uint32_t type = device >> 24;
  bool on_host = type == SERIAL || type == OPENMP || type == HPX || type == THREADS;
  Span* span = push(&events, on_host ? HOST_KERNEL : DEVICE_LAUNCH, name);
  if (on_host && !kernels_open++) mark(span->start, span->row);
  current_label = span->row;
}

#define KERNEL(kind)                                                                          \
  EXPORT void kokkosp_begin_parallel_##kind(const char* name, uint32_t device, uint64_t* id) { \
    PASS_ON(kokkosp_begin_parallel_##kind, name, device, id)                                  \
    begin_kernel(name, device);                                                               \
  }                                                                                           \
  EXPORT void kokkosp_end_parallel_##kind(uint64_t id) {                                      \
    pop(&events);                                                                             \
    PASS_ON(kokkosp_end_parallel_##kind, id)                                                  \
  }
KERNEL(for)
KERNEL(reduce)
KERNEL(scan)

EXPORT void kokkosp_begin_fence(const char* name, uint32_t device, uint64_t* id) {
  PASS_ON(kokkosp_begin_fence, name, device, id)
  push(&events, KOKKOS_FENCE, name);
}

EXPORT void kokkosp_end_fence(uint64_t id) {
  pop(&events);
  PASS_ON(kokkosp_end_fence, id)
}

EXPORT void kokkosp_push_profile_region(const char* name) {
  PASS_ON(kokkosp_push_profile_region, name)
  push(&regions, REGION, name);
}

EXPORT void kokkosp_pop_profile_region(void) {
  pop(&regions);
  PASS_ON(kokkosp_pop_profile_region)
}

EXPORT void kokkosp_allocate_data(Space space, const char* label, const void* address, uint64_t bytes) {
  char name[256];
  snprintf(name, sizeof name, "%.160s in %.64s", label, space.name);
  add(row_of(KOKKOS_ALLOCATION, name, 0), 1, 0, 0, bytes);
  PASS_ON(kokkosp_allocate_data, space, label, address, bytes)
}

EXPORT void kokkosp_init_library(int place, uint64_t version, uint32_t devices, void* about) {
  raise_flag(USES_KOKKOS);
#ifdef CHAINED
  const char* path = getenv("ATOMICS_NEXT_TOOL");
  if (path && !(next_tool = dlopen(path, RTLD_NOW | RTLD_GLOBAL))) {
    fprintf(stderr, "Unable to load the Kokkos tool: %s\n", dlerror());
    add(row_of(TROUBLE, "your own Kokkos tool could not be loaded", 0), 1, 0, 0, 0);
  }
#endif
  PASS_ON(kokkosp_init_library, place + 1, version, devices, about)
}

EXPORT void kokkosp_finalize_library(void) {
  while (regions.depth) pop(&regions);
  raise_flag(USES_KOKKOS);
  PASS_ON(kokkosp_finalize_library)
}

/* Kokkos fences around every kernel for a tool that does not decline. That must stay as the user's tool has it. */
EXPORT void kokkosp_request_tool_settings(uint32_t count, bool* requires_global_fencing) {
  PASS_ON(kokkosp_request_tool_settings, count, requires_global_fencing)
  if (!next_tool || !dlsym(next_tool, "kokkosp_begin_parallel_for")) *requires_global_fencing = false;
}

#ifdef CHAINED
/* Tools from before April 2024 expect the struct's address. Passing both serves either; see tools_interface.py. */
EXPORT void kokkosp_provide_tool_programming_interface(uint32_t count, Interface given) {
  static Interface kept;
  void (*next)(uint32_t, Interface*, Interface) = next_tool ? dlsym(next_tool, __func__) : 0;
  kept = given;
  if (next) next(count, &kept, kept);
}

EXPORT void kokkosp_deallocate_data(Space space, const char* label, const void* address, uint64_t bytes) {
  PASS_ON(kokkosp_deallocate_data, space, label, address, bytes)
}

EXPORT void kokkosp_begin_deep_copy(Space to, void* a, void* b, Space from, void* c, void* d, uint64_t bytes) {
  PASS_ON(kokkosp_begin_deep_copy, to, a, b, from, c, d, bytes)
}

EXPORT void kokkosp_end_context(size_t context, TunedValue value) { PASS_ON(kokkosp_end_context, context, value) }

/* The rest take at most five arguments, all in registers. */
#define ONLY_PASSED_ON(name) \
  EXPORT void kokkosp_##name(void* a, void* b, void* c, void* d, void* e) { PASS_ON(kokkosp_##name, a, b, c, d, e) }
ONLY_PASSED_ON(end_deep_copy)
ONLY_PASSED_ON(dual_view_sync)
ONLY_PASSED_ON(dual_view_modify)
ONLY_PASSED_ON(declare_metadata)
ONLY_PASSED_ON(create_profile_section)
ONLY_PASSED_ON(start_profile_section)
ONLY_PASSED_ON(stop_profile_section)
ONLY_PASSED_ON(destroy_profile_section)
ONLY_PASSED_ON(profile_event)
ONLY_PASSED_ON(declare_output_type)
ONLY_PASSED_ON(declare_input_type)
ONLY_PASSED_ON(request_values)
ONLY_PASSED_ON(begin_context)
ONLY_PASSED_ON(declare_optimization_goal)
ONLY_PASSED_ON(print_help)
ONLY_PASSED_ON(parse_args)
#endif
