/* What one process adds up about itself. It lies in a mapped file of fixed size, so memory does not grow with the
   number of events, and a crash loses nothing. tallies.py reads the same layout. */
#pragma once
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

enum Kind {
  HOST_KERNEL = 1,
  DEVICE_LAUNCH, /* of a Kokkos kernel that runs elsewhere */
  REGION,
  KOKKOS_ALLOCATION,
  KOKKOS_FENCE,
  GPU_KERNEL,
  GPU_COPY,
  CUDA_CALL,
  CUDA_FAILURE,
  TROUBLE, /* its name says what could not be recorded */
};
enum Flag { USES_KOKKOS = 1, USES_CUDA = 2, CUDA_FLUSHED = 4 };

/* Row 0 is none. `covered` is the time that other rows account for: that of a busy GPU, or of an outer kernel. */
typedef struct {
  uint64_t count, nanoseconds, covered, bytes, hash;
  uint32_t kind, label, name, length;
} Row;

uint64_t now(void);
uint32_t row_of(enum Kind kind, const char* name, uint32_t label);
void add(uint32_t row, uint64_t count, uint64_t nanoseconds, uint64_t covered, uint64_t bytes);
void raise_flag(enum Flag flag);
/* From `time` on, the process is in this host kernel, or in none. */
void mark(uint64_t time, uint32_t row);

/* The row of the Kokkos kernel that this thread is launching. */
extern __thread uint32_t current_label;
