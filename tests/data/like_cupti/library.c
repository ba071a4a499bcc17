/* Stands in for the driver and CUPTI: it hands the collector made-up calls and records, one for each line of a script
   (tests/made_up_gpu.py writes them). Time is made up too. It shows what the collector does with such records, and
   nothing of what a GPU would give. */
#define _GNU_SOURCE
#include <cupti.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef union {
  CUpti_ActivityKernel9 kernel;
  CUpti_ActivityMemcpy5 copy;
  CUpti_ActivityMemcpyPtoP4 peer;
  CUpti_ActivityMemset4 fill;
  CUpti_ActivityUnifiedMemoryCounter2 moved;
  CUpti_ActivityDevice4 device;
  CUpti_Activity any;
} Record;

static uint64_t epoch, their_epoch = 1700000000000000000ull, elapsed;
static void* collector;
static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static bool has_started, is_configured, enabled_kinds[256], enabled_domains[16], enabled_resources[64];
static uint8_t* buffer;
static size_t size, used;

int clock_gettime(clockid_t clock, struct timespec* time) {
  if (clock != CLOCK_MONOTONIC || !epoch) return syscall(SYS_clock_gettime, clock, time);
  *time = (struct timespec){(epoch + elapsed) / 1000000000, (epoch + elapsed) % 1000000000};
  return 0;
}

CUptiResult cuptiGetTimestamp(uint64_t* time) { return *time = their_epoch + elapsed, 0; }
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc given, void* own) { return callback = given, 0; }
CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) {
  return enabled_domains[domain] = on, 0;
}
CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return enabled_resources[id] = on, 0;
}
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc first, CUpti_BuffersCallbackCompleteFunc last) {
  return request = first, complete = last, 0;
}
CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig* given, uint32_t count) {
  if (!has_started) return CUPTI_ERROR_NOT_INITIALIZED;
  return is_configured = true, 0;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  bool is_managed = kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;
  if (getenv("ONLY_THE_BASICS") && (is_managed || kind == CUPTI_ACTIVITY_KIND_MEMCPY2 || kind == CUPTI_ACTIVITY_KIND_DEVICE))
    return CUPTI_ERROR_NOT_SUPPORTED;
  return enabled_kinds[kind] = !is_managed || is_configured, 0;
}
CUptiResult cuptiGetResultString(CUptiResult result, const char** text) { return *text = "refused", 0; }
CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* number) { return *number = (uintptr_t)node, 0; }
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t* count) { return *count = 0; }
CUptiResult cuptiActivityGetNextRecord(uint8_t* start, size_t length, CUpti_Activity** record) {
  uint8_t* next = *record ? (uint8_t*)*record + sizeof(Record) : start;
  *record = (void*)next;
  return next < start + length ? 0 : CUPTI_ERROR_MAX_LIMIT_REACHED;
}
CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  if (buffer) complete(0, 0, buffer, size, used);
  buffer = 0;
  return 0;
}

static void record(Record made) {
  size_t most;
  if (!enabled_kinds[made.any.kind]) return;
  if (buffer && used + sizeof made > size) cuptiActivityFlushAll(0);
  if (!buffer) request(&buffer, &size, &most), used = 0;
  memcpy(buffer + used, &made, sizeof made);
  used += sizeof made;
}

static const char* names[1024];

/* CUPTI's names outlive their records, and each function has a number. */
static int number_of(const char* name) {
  int number = 1;
  while (names[number] && strcmp(names[number], name)) number++;
  if (!names[number]) names[number] = strdup(name);
  return number;
}

static void call(CUpti_ApiCallbackSite site, const char* name, uint64_t time, uint32_t id, int status, void* arguments) {
  CUpti_CallbackDomain domain = strncmp(name, "cuda", 4) ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
  CUpti_CallbackData data = {site, name, arguments, &status, .correlationId = id};
  elapsed = time;
  if (enabled_domains[domain]) callback(0, domain, number_of(name), &data);
}

static void resource(CUpti_CallbackId id, void* about) {
  if (enabled_resources[id]) callback(0, CUPTI_CB_DOMAIN_RESOURCE, id, &(CUpti_ResourceData){.resourceDescriptor = about});
}

static void load_module(const char* path) {
  static char code[1 << 20];
  FILE* file = fopen(path, "rb");
  resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, &(CUpti_ModuleResourceData){1, fread(code, 1, sizeof code, file), code});
  fclose(file);
}

static void end_call(const char* name, const uint64_t* n) {
  void* address = (void*)n[3];
  cudaMallocManaged_v6000_params allocating = {&address, n[4]};
  cudaFree_v3020_params freeing = {address};
  call(CUPTI_API_EXIT, name, n[0], n[1], n[2], strcmp(name, "cudaFree") ? (void*)&allocating : &freeing);
}

static void start(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  epoch = time.tv_sec * 1000000000ull + time.tv_nsec;
  collector = dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
  ((int (*)(void))dlsym(collector, "InitializeInjection"))();
  has_started = true;
}

#define KOKKOS(name, ...) ((void (*)(__VA_ARGS__))dlsym(collector, "kokkosp_" #name))
#define TIMES .start = n[0] ? their_epoch + n[0] : 0, .end = n[1] ? their_epoch + n[1] : 0
#define WORK TIMES, .correlationId = n[2], .contextId = n[3], .streamId = n[4]
#define IS(word) (!strcmp(verb, word))

/* A line is a verb, a name and numbers. */
void perform(char* line) {
  typedef struct { char name[64]; } Space;
  enum { ON_CUDA = 2 << 24 };
  const char *verb = strtok(line, " \n"), *name = strtok(0, " \n");
  uint64_t n[12] = {0};
  for (uint64_t* next = n; (line = strtok(0, " \n"));) *next++ = strtoull(line, 0, 10);
  if (!collector) start();

  if IS("enter") call(CUPTI_API_ENTER, name, n[0], n[1], 0, 0);
  if IS("exit") end_call(name, n);
  if IS("repeat")
    for (uint64_t turn = 0; turn < n[2]; turn++) {
      call(CUPTI_API_ENTER, name, n[0] + turn * n[3], n[1] + turn, 0, 0);
      call(CUPTI_API_EXIT, name, n[0] + turn * n[3] + n[4], n[1] + turn, 0, 0);
    }
  if IS("deliver") elapsed = n[0], cuptiActivityFlushAll(0);
  if IS("vanish") puts("done"), fflush(stdout), _exit(0);
  if IS("drift") their_epoch += n[0];
  if IS("module") load_module(name);
  if IS("node") resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &(CUpti_GraphData){.node = (void*)n[0]});
  if IS("clone") resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, &(CUpti_GraphData){.node = (void*)n[0], .originalNode = (void*)n[1]});
  if IS("label") KOKKOS(begin_parallel_for, const char*, uint32_t, uint64_t*)(name, ON_CUDA, n);
  if IS("unlabel") KOKKOS(end_parallel_for, uint64_t)(0);
  if IS("view") KOKKOS(allocate_data, Space, const char*, void*, uint64_t)((Space){"CudaUVM"}, name, (void*)n[0], n[1]);
  if (IS("fork") && fork()) wait(0); /* both go on with the script */
  if IS("kernel")
    record((Record){.kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, WORK, .name = names[number_of(name)], .deviceId = n[3],
                               .graphNodeId = n[5], .gridX = n[6], .gridY = 1, .gridZ = 1, .blockX = n[7] / 2, .blockY = 2,
                               .blockZ = 1, .registersPerThread = n[8], .staticSharedMemory = n[9], .dynamicSharedMemory = n[10]}});
  if IS("copy")
    record((Record){.copy = {CUPTI_ACTIVITY_KIND_MEMCPY, WORK, .bytes = n[5], .copyKind = n[6], .srcKind = n[7], .dstKind = n[8]}});
  if IS("peer") record((Record){.peer = {CUPTI_ACTIVITY_KIND_MEMCPY2, WORK, .bytes = n[5]}});
  if IS("memset") record((Record){.fill = {CUPTI_ACTIVITY_KIND_MEMSET, WORK, .bytes = n[5]}});
  if IS("migration")
    record((Record){.moved = {CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, TIMES, .counterKind = n[2], .address = n[3], .value = n[4]}});
  if IS("device")
    record((Record){.device = {CUPTI_ACTIVITY_KIND_DEVICE, .id = n[0], .computeCapabilityMajor = n[1], .maxWarpsPerMultiprocessor = n[2],
                               .maxBlocksPerMultiprocessor = n[3], .maxRegistersPerMultiprocessor = n[4],
                               .maxSharedMemoryPerMultiprocessor = n[5]}});
}
