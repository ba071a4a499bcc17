#include "tally.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { ROWS = 1 << 15, SLOTS = 2 * ROWS, MARKS = 1 << 17, NAME_BYTES = 1 << 24, SPARE_ROWS = 32 };

typedef struct {
  uint64_t flags, first, last, rows, marks, name_bytes;
  struct { uint64_t time, row; } timeline[MARKS];
  Row table[ROWS];
  char names[NAME_BYTES];
} Tally;

__thread uint32_t current_label;
static Tally* tally;
static uint32_t slots[SLOTS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

/* On another node the folder does not exist, and nobody reads what is counted. */
static void open_tally(void) {
  char path[PATH_MAX];
  const char* folder = getenv("ATOMICS_TALLIES");
  snprintf(path, sizeof path, "%s/%d.XXXXXX", folder ? folder : "/nonexistent", getpid());
  int file = mkstemp(path);
  void* memory = MAP_FAILED;
  if (file >= 0 && !ftruncate(file, sizeof(Tally)))
    memory = mmap(0, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (file >= 0) close(file);
  tally = memory == MAP_FAILED ? calloc(1, sizeof(Tally)) : memory;
  tally->rows = 1;
  tally->first = tally->last = now();
}

static void enter(void) {
  pthread_mutex_lock(&lock);
  if (!tally) open_tally();
}

static void leave(void) { pthread_mutex_unlock(&lock); }

static void start_afresh(void) {
  tally = 0;
  memset(slots, 0, sizeof slots);
  pthread_mutex_init(&lock, 0);
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(0, 0, start_afresh); }

static uint32_t find_row(enum Kind kind, const char* name, uint32_t label, int may_use_spare) {
  size_t length = strlen(name);
  uint64_t hash = (uint64_t)label << 8 | kind;
  for (size_t place = 0; place < length; place += 8) {
    uint64_t word = 0;
    memcpy(&word, name + place, length - place < 8 ? length - place : 8);
    hash = ((hash << 27 | hash >> 37) ^ word) * 0x9E3779B97F4A7C15ull;
  }
  uint32_t slot = (hash >> 40) % SLOTS;
  for (; slots[slot]; slot = (slot + 1) % SLOTS) {
    Row* row = &tally->table[slots[slot]];
    if (row->hash == hash && row->kind == kind && row->label == label && row->length == length &&
        !memcmp(tally->names + row->name, name, length))
      return slots[slot];
  }
  if (!may_use_spare && (tally->rows + SPARE_ROWS > ROWS || tally->name_bytes + length + 4096 > NAME_BYTES))
    return find_row(kind, "others", 0, 1);
  memcpy(tally->names + tally->name_bytes, name, length);
  tally->table[tally->rows] = (Row){.hash = hash, .kind = kind, .label = label, .name = tally->name_bytes, .length = length};
  tally->name_bytes += length;
  return slots[slot] = tally->rows++;
}

uint32_t row_of(enum Kind kind, const char* name, uint32_t label) {
  enter();
  uint32_t row = find_row(kind, name ? name : "", label, 0);
  leave();
  return row;
}

void add(uint32_t number, uint64_t count, uint64_t nanoseconds, uint64_t covered, uint64_t bytes) {
  enter();
  Row* row = &tally->table[number];
  row->count += count;
  row->nanoseconds += nanoseconds;
  row->covered += covered;
  row->bytes += bytes;
  leave();
}

void raise_flag(enum Flag flag) {
  enter();
  tally->flags |= flag;
  tally->last = now();
  leave();
}

void mark(uint64_t time, uint32_t row) {
  enter();
  tally->timeline[tally->marks % MARKS].time = tally->last = time;
  tally->timeline[tally->marks % MARKS].row = row;
  __atomic_store_n(&tally->marks, tally->marks + 1, __ATOMIC_RELEASE);
  leave();
}
