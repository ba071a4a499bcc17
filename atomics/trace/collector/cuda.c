/* Kernels, copies, calls and loaded modules, from CUPTI. The driver loads it through CUDA_INJECTION64_PATH. */
#define _GNU_SOURCE
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tally.h"

enum { BUFFER_BYTES = 1 << 19, RECENT = 1 << 17, CALLBACK_IDS = 2048, NOT_READY = 600 };

/* CUPTI is opened only once CUDA starts: this library is also the Kokkos tool of programs that have no GPU. */
#define CUPTI(name) ((__typeof__(&name))dlsym(cupti, #name))
static void* cupti;
static __typeof__(&cuptiActivityGetNextRecord) next_record;
static int64_t to_our_clock;
static pid_t owner;

/* A call that blocks while the GPU works is waiting. The GPU's records come later, so recent calls are kept. */
typedef struct { uint64_t start, end, covered_until; uint32_t row; } Call;
static Call calls[RECENT];
static uint64_t calls_made;
static pthread_mutex_t calls_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t labels[RECENT]; /* by correlation id */
static uint32_t call_rows[2][CALLBACK_IDS];

static __thread int depth; /* the runtime calls the driver, and only the program's own call counts */
static __thread uint64_t open_call;
static __thread const char* besides; /* what this call does besides its job, and what its time is booked to */
static bool pool_has_freed;

static void cover_calls(uint64_t start, uint64_t end) {
  pthread_mutex_lock(&calls_lock);
  uint64_t oldest = calls_made > RECENT ? calls_made - RECENT : 0, low = oldest, high = calls_made;
  while (low < high) {
    uint64_t middle = (low + high) / 2;
    if (calls[middle % RECENT].start <= start) low = middle + 1;
    else high = middle;
  }
  for (uint64_t n = low - (low > oldest); n < calls_made && calls[n % RECENT].start < end; n++) {
    Call* call = &calls[n % RECENT];
    uint64_t from = start > call->covered_until ? start : call->covered_until, to = end < call->end ? end : call->end;
    if (from < to) add(call->row, 0, 0, to - from, 0), call->covered_until = to;
  }
  pthread_mutex_unlock(&calls_lock);
}

static void on_device(enum Kind kind, const char* name, uint32_t label, uint64_t start, uint64_t end, uint64_t bytes) {
  if (!start || end < start) return; /* it had not ended when the program did */
  add(row_of(kind, name, label), 1, end - start, 0, bytes);
  cover_calls(start + to_our_clock, end + to_our_clock);
}

static const char* direction(uint8_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD: return "copy to the GPU";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH: return "copy from the GPU";
    default: return "copy on the GPU";
  }
}

static void CUPTIAPI give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = malloc(*size = BUFFER_BYTES);
  *most_records = 0;
}

/* Later versions of these records only add fields at the end. */
static void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size, size_t used) {
  for (CUpti_Activity* record = 0; next_record(buffer, used, &record) == CUPTI_SUCCESS;) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      CUpti_ActivityKernel9* kernel = (void*)record;
      on_device(GPU_KERNEL, kernel->name, labels[kernel->correlationId % RECENT], kernel->start, kernel->end, 0);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      CUpti_ActivityMemcpy5* copy = (void*)record;
      on_device(GPU_COPY, direction(copy->copyKind), 0, copy->start, copy->end, copy->bytes);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
      CUpti_ActivityMemset4* fill = (void*)record;
      on_device(GPU_COPY, "memset on the GPU", 0, fill->start, fill->end, fill->bytes);
    }
  }
  free(buffer);
  size_t dropped = 0;
  CUPTI(cuptiActivityGetNumDroppedRecords)(context, stream, &dropped);
  if (dropped) add(row_of(TROUBLE, "CUPTI dropped records, so some kernels are missing", 0), dropped, 0, 0, 0);
}

static void keep_module(const CUpti_ModuleResourceData* module) {
  const char* folder = getenv("ATOMICS_MODULES");
  uint64_t hash = 0, word;
  for (size_t place = 0; place + 8 <= module->cubinSize; place += 8) {
    memcpy(&word, module->pCubin + place, 8);
    hash = ((hash << 27 | hash >> 37) ^ word) * 0x9E3779B97F4A7C15ull;
  }
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%zx-%llx", folder, module->cubinSize, (unsigned long long)hash);
  FILE* file = folder ? fopen(path, "wxe") : 0;
  if (file) fwrite(module->pCubin, 1, module->cubinSize, file), fclose(file);
}

static void begin_call(const CUpti_CallbackData* call, uint32_t* row) {
  if (!*row) *row = row_of(CUDA_CALL, call->functionName, 0);
  pthread_mutex_lock(&calls_lock);
  /* A pool gives its free memory back to the system at the next synchronise, which can take milliseconds. */
  besides = pool_has_freed && strstr(call->functionName, "Synchronize") ? "synchronising after a pool's free" : 0;
  pool_has_freed = (pool_has_freed && !besides) || strstr(call->functionName, "FreeAsync");
  uint32_t timed = besides ? row_of(CUDA_CALL, besides, 0) : *row;
  uint64_t start = now();
  calls[(open_call = calls_made++) % RECENT] = (Call){start, UINT64_MAX, start, timed};
  pthread_mutex_unlock(&calls_lock);
  *call->correlationData = start;
}

static void end_call(const CUpti_CallbackData* call, uint32_t row) {
  uint64_t start = *call->correlationData, end = now();
  uint32_t timed = besides ? row_of(CUDA_CALL, besides, 0) : row;
  pthread_mutex_lock(&calls_lock);
  Call* kept = &calls[open_call % RECENT];
  if (kept->start == start) kept->end = end, kept->row = timed;
  pthread_mutex_unlock(&calls_lock);
  add(timed, 1, end - start, 0, 0);
  if (besides) add(row, 1, 0, 0, 0);

  /* A few calls return a string or nothing, and two repeat an earlier call's error. */
  int result = call->functionReturnValue ? *(int*)call->functionReturnValue : 0;
  if (result && result != NOT_READY && !strstr(call->functionName, "Error") && !strstr(call->functionName, "ChannelDesc")) {
    char name[128];
    snprintf(name, sizeof name, "%s %d", call->functionName, result);
    add(row_of(CUDA_FAILURE, name, 0), 1, 0, 0, 0);
  }
}

static void CUPTIAPI on_callback(void* unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) keep_module(((const CUpti_ResourceData*)data)->resourceDescriptor);
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) besides = "creating a context";
    else if (!besides) besides = "loading a module";
    return;
  }
  const CUpti_CallbackData* call = data;
  uint32_t unlisted = 0, *row = id < CALLBACK_IDS ? &call_rows[domain == CUPTI_CB_DOMAIN_RUNTIME_API][id] : &unlisted;
  if (call->callbackSite == CUPTI_API_ENTER) {
    labels[call->correlationId % RECENT] = current_label;
    if (!depth++) begin_call(call, row);
  } else if (depth && !--depth) { /* the call that loaded us ends without having begun */
    end_call(call, *row);
  }
}

static void flush(void) {
  if (getpid() != owner) return;
  CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  raise_flag(CUDA_FLUSHED);
}

static CUptiResult subscribe(void) {
  CUpti_SubscriberHandle handle;
  uint64_t theirs;
  CUptiResult error;
  next_record = CUPTI(cuptiActivityGetNextRecord);
  (void)((error = CUPTI(cuptiSubscribe)(&handle, on_callback, 0)) ||
         (error = CUPTI(cuptiEnableDomain)(1, handle, CUPTI_CB_DOMAIN_RUNTIME_API)) ||
         (error = CUPTI(cuptiEnableDomain)(1, handle, CUPTI_CB_DOMAIN_DRIVER_API)) ||
         (error = CUPTI(cuptiEnableCallback)(1, handle, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED)) ||
         (error = CUPTI(cuptiEnableCallback)(1, handle, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED)) ||
         (error = CUPTI(cuptiActivityRegisterCallbacks)(give_buffer, read_buffer)) ||
         (error = CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) ||
         (error = CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMCPY)) ||
         (error = CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMSET)) ||
         (error = CUPTI(cuptiGetTimestamp)(&theirs)));
  if (!error) to_our_clock = now() - theirs;
  return error;
}

EXPORT int InitializeInjection(void) {
  if (cupti) return 1;
  /* The program's own copy comes first, since two in one process refuse each other. */
  const char *path = getenv("ATOMICS_CUPTI"), *problem = 0;
  if (path && !(cupti = dlopen(basename(path), RTLD_NOW | RTLD_NOLOAD))) cupti = dlopen(path, RTLD_NOW);
  CUptiResult error = cupti ? subscribe() : CUPTI_SUCCESS;
  if (!cupti) problem = path ? dlerror() : "ATOMICS_CUPTI was unset";
  else if (error) problem = "an unknown error", CUPTI(cuptiGetResultString)(error, &problem);
  if (problem) {
    char text[512];
    snprintf(text, sizeof text, "CUDA was not recorded: %s; install a CUPTI that suits the driver", problem);
    add(row_of(TROUBLE, text, 0), 1, 0, 0, 0);
  } else {
    owner = getpid();
    raise_flag(USES_CUDA);
    atexit(flush);
  }
  return 1;
}
