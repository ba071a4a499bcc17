// Whether copies of a handle are counted, in the three forms that the variants ask it.
#pragma once
#include <atomic>

inline thread_local bool tracking_on_this_thread = true;
inline std::atomic<bool> tracking_everywhere{true};

// Reads the thread's flag. Defined in another translation unit, so that it stays a call.
extern "C" bool tracking_enabled();
