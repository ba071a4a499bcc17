/* A Kokkos tool that prints a line for each event, and leaves a file when it is finalised.
   TOOL_EXIT ends the process as it starts; TOOL_FENCES makes it ask for its own fences. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { char name[64]; } Space;
typedef struct { void (*fence)(uint32_t); void* reserved[31]; } Interface;

static void (*fence)(uint32_t);
static uint64_t kernels, empty_begun, empty_ended;

void kokkosp_init_library(int sequence, uint64_t version, uint32_t devices, void* info) {
  printf("tool init %d %llu\n", sequence, (unsigned long long)version);
  if (getenv("TOOL_EXIT")) {
    puts("no child library");
    exit(atoi(getenv("TOOL_EXIT")));
  }
}

void kokkosp_request_tool_settings(uint32_t count, bool* requires_global_fencing) {
  if (getenv("TOOL_FENCES")) *requires_global_fencing = false;
}

#ifdef INTERFACE_BY_ADDRESS
void kokkosp_provide_tool_programming_interface(uint32_t count, Interface* interface) { fence = interface->fence; }
#else
void kokkosp_provide_tool_programming_interface(uint32_t count, Interface interface) { fence = interface.fence; }
#endif

void kokkosp_begin_parallel_for(const char* name, uint32_t device, uint64_t* id) {
  if (!strcmp(name, "atomics::empty_for")) {
    *id = 0;
    ++empty_begun;
    return;
  }
  if (getenv("TOOL_FENCES")) fence(device);
  *id = ++kernels;
  printf("tool begin %llu %u %s\n", (unsigned long long)*id, device >> 24, name);
}

void kokkosp_end_parallel_for(uint64_t id) {
  if (id) printf("tool end %llu\n", (unsigned long long)id);
  else ++empty_ended;
}

void kokkosp_begin_fence(const char* name, uint32_t device, uint64_t* id) { printf("tool fence %s\n", name); }
void kokkosp_push_profile_region(const char* name) { printf("tool push %s\n", name); }
void kokkosp_pop_profile_region(void) { puts("tool pop"); }

void kokkosp_allocate_data(Space space, const char* label, const void* address, uint64_t size) {
  printf("tool allocate %s %llu %p %s\n", space.name, (unsigned long long)size, address, label);
}

void kokkosp_deallocate_data(Space space, const char* label, const void* address, uint64_t size) {
  printf("tool free %s %llu %p %s\n", space.name, (unsigned long long)size, address, label);
}

void kokkosp_finalize_library(void) {
  printf("tool finalize %llu %llu\n", (unsigned long long)empty_begun, (unsigned long long)empty_ended);
  FILE* report = fopen("tool-report.txt", "a");
  fprintf(report, "%llu\n", (unsigned long long)kernels);
  fclose(report);
}

void kokkosp_parse_args(int count, char** words) {
  if (getenv("KOKKOS_TOOLS_ARGS")) printf("tool arguments %d %s %s\n", count, words[0], words[count - 1]);
}
