/* What the GPUs did, from CUPTI's activity records. Later versions of a record only add fields at its end. */
#include <pthread.h>
#include <stdlib.h>

#include "cupti_glue.h"
#include "managed.h"
#include "origins.h"
#include "overlap.h"
#include "tally.h"

enum { BATCH = 1 << 13, MOST_STREAMS = 128 };
enum { SMALLEST_BUFFER = 1 << 13, LARGEST_BUFFER = 1 << 19, BUFFER_NANOSECONDS = 100000000 };
enum { CLOCK_NOISE = 2000 };                     /* nanoseconds */
static const uint64_t FAR_AHEAD = 60000000000ull; /* work that ends so long from now has a damaged record */

/* tallies.py reads these two. */
typedef struct {
  uint32_t device, threads, registers, local_bytes, shared_bytes;
  uint32_t magnitude; /* of the number of blocks, which may differ at every launch */
} Shape;
typedef struct { uint32_t device, major, warps, blocks, registers, shared_bytes; } Multiprocessor;

/* What the records of kernels and of copies have in common. */
typedef struct {
  uint64_t start, end, bytes;
  uint32_t context, stream;
} Done;
#define DONE(record, bytes) ((Done){(record)->start, (record)->end, bytes, (record)->contextId, (record)->streamId})

static __typeof__(&cuptiActivityGetNextRecord) next_record;
static __typeof__(&cuptiGetTimestamp) their_time;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all that follows */
static int64_t to_our_clock;
static uint64_t latest_end;
static uint64_t streams[MOST_STREAMS];
static uint32_t stream_count;
static Work batch[BATCH];
static size_t batch_length;

/* The clocks may drift apart over hours. A change that their reading can explain would only make work overlap. */
static CUptiResult compare_clocks(void) {
  uint64_t before = now(), theirs;
  CUptiResult error = their_time(&theirs);
  if (error) return error;
  uint64_t after = now(), expected = theirs + to_our_clock;
  if (!latest_end || expected + CLOCK_NOISE < before || expected > after + CLOCK_NOISE) to_our_clock = after - theirs;
  latest_end = after + FAR_AHEAD;
  return CUPTI_SUCCESS;
}

/* From 1 over all GPUs, or zero for the later ones of a program that makes ever more. */
static uint32_t stream_number(uint32_t context, uint32_t stream) {
  uint64_t key = (uint64_t)context << 32 | stream;
  for (uint32_t place = 0; place < stream_count; place++)
    if (streams[place] == key) return place + 1;
  if (stream_count == MOST_STREAMS) return 0;
  streams[stream_count] = key;
  return ++stream_count;
}

static void end_batch(void) {
  share_clock(batch, batch_length);
  batch_length = 0;
}

/* A record that was flushed at the program's end may be of work that had not ended. */
static bool has_ended(uint64_t start, uint64_t end) { return start && start <= end; }

static void count_work(uint32_t row, uint64_t start, uint64_t end, uint64_t bytes) {
  add(row, 1, end - start, 0, bytes);
  Work work = {start + to_our_clock, end + to_our_clock, row};
  if (work.start < work.end && work.end < latest_end) batch[batch_length++] = work;
  if (batch_length == BATCH) end_batch();
}

static void count_on_stream(uint32_t row, Done done, Origin origin) {
  Detail detail = {origin.callers, stream_number(done.context, done.stream)};
  count_work(part_of(row, detail), done.start, done.end, done.bytes);
}

static void count_shape(uint32_t row, const CUpti_ActivityKernel9* kernel) {
  uint64_t blocks = (uint64_t)kernel->gridX * kernel->gridY * kernel->gridZ;
  Shape shape = {
      .device = kernel->deviceId,
      .threads = kernel->blockX * kernel->blockY * kernel->blockZ,
      .registers = kernel->registersPerThread,
      .local_bytes = kernel->localMemoryPerThread,
      .shared_bytes = kernel->staticSharedMemory + kernel->dynamicSharedMemory,
      .magnitude = __builtin_clzll(blocks | 1),
  };
  add(row_under(row, SHAPE, &shape, sizeof shape), 1, 0, 0, blocks);
}

static void read_kernel(const CUpti_ActivityKernel9* kernel) {
  if (!has_ended(kernel->start, kernel->end)) return;
  Origin origin = origin_of_launch(kernel->correlationId);
  uint32_t captured = kernel->graphNodeId ? label_of_node(kernel->graphNodeId) : 0;
  uint32_t row = row_of(GPU_KERNEL, kernel->name, captured ? captured : origin.label);
  count_on_stream(row, DONE(kernel, 0), origin);
  count_shape(row, kernel);
}

static void count_copy(const char* name, bool is_pageable, Done done, uint32_t correlation) {
  if (!has_ended(done.start, done.end)) return;
  uint32_t label = is_pageable ? row_of(LABEL, "pageable", 0) : 0;
  count_on_stream(row_of(GPU_COPY, name, label), done, origin_of_launch(correlation));
}

static const char* direction(uint8_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA: return "copy to the GPU";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH: return "copy from the GPU";
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP: return "copy between GPUs";
    default: return "copy on the GPU";
  }
}

static void read_copy(const CUpti_ActivityMemcpy5* copy) {
  bool is_pageable =
      copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE || copy->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  count_copy(direction(copy->copyKind), is_pageable, DONE(copy, copy->bytes), copy->correlationId);
}

static void read_peer_copy(const CUpti_ActivityMemcpyPtoP4* copy) {
  count_copy(direction(CUPTI_ACTIVITY_MEMCPY_KIND_PTOP), false, DONE(copy, copy->bytes), copy->correlationId);
}

static void read_memset(const CUpti_ActivityMemset4* fill) {
  count_copy("memset on the GPU", false, DONE(fill, fill->bytes), fill->correlationId);
}

static void read_migration(const CUpti_ActivityUnifiedMemoryCounter2* moved) {
  bool is_to_gpu = moved->counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
  bool is_from_gpu = moved->counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;
  if (!(is_to_gpu || is_from_gpu) || !has_ended(moved->start, moved->end)) return;
  Managed data = managed_at(moved->address, moved->value, moved->start + to_our_clock);
  uint32_t row = row_of(MIGRATION, is_to_gpu ? "to the GPU" : "from the GPU", data.label);
  Detail detail = {.callers = data.callers, .data_size = data.size};
  count_work(part_of(row, detail), moved->start, moved->end, moved->value);
}

static void read_device(const CUpti_ActivityDevice4* device) {
  Multiprocessor limits = {
      .device = device->id,
      .major = device->computeCapabilityMajor,
      .warps = device->maxWarpsPerMultiprocessor,
      .blocks = device->maxBlocksPerMultiprocessor,
      .registers = device->maxRegistersPerMultiprocessor,
      .shared_bytes = device->maxSharedMemoryPerMultiprocessor,
  };
  row_of_bytes(DEVICE, &limits, sizeof limits);
}

static void read_record(const void* record) {
  switch (((const CUpti_Activity*)record)->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: read_kernel(record); break;
    case CUPTI_ACTIVITY_KIND_MEMCPY: read_copy(record); break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2: read_peer_copy(record); break;
    case CUPTI_ACTIVITY_KIND_MEMSET: read_memset(record); break;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER: read_migration(record); break;
    case CUPTI_ACTIVITY_KIND_DEVICE: read_device(record); break;
    default: break;
  }
}

/* CUPTI gives a buffer back only when it is full. A window needs its kernels soon, however few they are. */
static size_t next_buffer_size(void) {
  static uint64_t last_asked;
  static size_t last_size;
  uint64_t time = now(), lasted = time - __atomic_exchange_n(&last_asked, time, __ATOMIC_RELAXED);
  size_t size = __atomic_load_n(&last_size, __ATOMIC_RELAXED);
  size = lasted < BUFFER_NANOSECONDS ? 2 * size : size / 2;
  size = size < SMALLEST_BUFFER ? SMALLEST_BUFFER : size > LARGEST_BUFFER ? LARGEST_BUFFER : size;
  __atomic_store_n(&last_size, size, __ATOMIC_RELAXED);
  return size;
}

static void CUPTIAPI give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  size_t wanted = next_buffer_size();
  *buffer = malloc(wanted);
  *size = *buffer ? wanted : 0;
  *most_records = 0;
}

static void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size, size_t used) {
  pthread_mutex_lock(&lock);
  compare_clocks();
  for (CUpti_Activity* record = 0; next_record(buffer, used, &record) == CUPTI_SUCCESS;) read_record(record);
  end_batch();
  pthread_mutex_unlock(&lock);
  free(buffer);
  size_t dropped = 0;
  CUPTI(cuptiActivityGetNumDroppedRecords)(context, stream, &dropped);
  if (dropped) report_trouble("CUPTI dropped records, so some kernels are missing");
}

CUptiResult start_reading(void) {
  next_record = CUPTI(cuptiActivityGetNextRecord);
  their_time = CUPTI(cuptiGetTimestamp);
  start_sharing(now());
  CUptiResult error = compare_clocks();
  return error ? error : CUPTI(cuptiActivityRegisterCallbacks)(give_buffer, read_buffer);
}
