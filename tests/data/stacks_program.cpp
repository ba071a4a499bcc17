// Its argument chooses where the time goes. Each place lies in the C library or the kernel, under a marked line.
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <mutex>
#include <string>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

#define APART extern "C" __attribute__((noipa))
char from[1 << 20], to[1 << 20];
volatile size_t length = sizeof from;
std::mutex journal_guard;
std::atomic<long> total;

APART void copy() {
  for (int i = 0; i < 3000; ++i) std::memcpy(to, from, length);  // the copy
}

APART void touch() {
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  for (int round = 0; round < 4; ++round) {
    volatile char* block = static_cast<char*>(std::malloc(64 << 20));
    for (long place = 0; place < 64 << 20; place += 4096) block[place] = 1;  // the touch
    std::free(const_cast<char*>(block));
  }
}

APART void append() {
  std::lock_guard hold(journal_guard);  // the wait
  total += 1;
}

APART void nap() { usleep(300000); }  // the nap

// Ubuntu's and Fedora's libraries have frame pointers, and a program built there by hand has none.
#define FRAMED APART __attribute__((optimize("O0", "no-omit-frame-pointer")))
FRAMED void like_a_library() {
  timespec time = {0, 300000000};
  char* in_libc = static_cast<char*>(dlsym(RTLD_DEFAULT, "qsort")) + 1;
  void* volatile left_behind[] = {in_libc, in_libc};  // like the return addresses of earlier calls
  syscall(SYS_nanosleep, &time, nullptr);
}

APART void bare() {
#if defined __x86_64__ && defined __OPTIMIZE__
  asm volatile("mov $7, %%ebp" ::: "rbp");
#endif
  like_a_library();  // the bare call
  asm volatile("");
}

FRAMED void framed() { bare(); }

APART void count(long n) {
  while (n--) total.fetch_add(1);  // the add
}

int main(int, char** argv) {
  std::string what = argv[1];
  if (what == "copy") copy();
  if (what == "mixed") framed();
  if (what == "touch") touch();
  if (what == "count") count(20000000);
  if (what == "brief")
    for (int i = 0; i < 2000; ++i) std::thread(count, 30000).join();
  if (what == "lock") {
    journal_guard.lock();
    std::thread other(append);
    nap();
    journal_guard.unlock();
    other.join();
  }
}
