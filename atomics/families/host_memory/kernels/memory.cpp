// Getting host memory. malloc is whichever the process has, so LD_PRELOAD and GLIBC_TUNABLES apply.
#include <cstdint>
#include <cstdlib>

struct alignas(128) Tally {
  std::int64_t kept;  // bytes that read back as they were written
};

struct Job {
  std::int64_t size, page;
  Tally* tallies;
  unsigned char* fresh;  // for first touch: `work` blocks for each thread, each on pages of its own
};

// Through a volatile pointer, which also keeps the compiler from pairing malloc and free away.
static inline bool keeps(volatile unsigned char* byte) {
  *byte = 0xA5;
  return *byte == 0xA5;
}

// Writes every `stride` bytes.
static inline void pairs(std::int64_t thread, std::int64_t work, const Job job, std::int64_t stride) {
  std::int64_t kept = 0;
  for (std::int64_t pair = 0; pair < work; ++pair) {
    auto* block = static_cast<unsigned char*>(std::malloc(job.size));
    if (!block) break;
    for (std::int64_t offset = 0; offset < job.size; offset += stride) kept += keeps(block + offset);
    std::free(block);
  }
  job.tallies[thread].kept = kept;
}

extern "C" void memory_malloc(std::int64_t thread, std::int64_t work, const Job* job) {
  pairs(thread, work, *job, job->size);
}

extern "C" void memory_malloc_touch(std::int64_t thread, std::int64_t work, const Job* job) {
  pairs(thread, work, *job, job->page);
}

extern "C" void memory_first_touch(std::int64_t thread, std::int64_t work, const Job* job) {
  const std::int64_t page = job->page, pages = work * ((job->size + page - 1) / page);
  unsigned char* const own = job->fresh + thread * pages * page;
  std::int64_t kept = 0;
  for (std::int64_t number = 0; number < pages; ++number) kept += keeps(own + number * page);
  job->tallies[thread].kept = kept;
}
