#include "handle_tracking.hpp"

bool tracking_enabled() { return tracking_on_this_thread; }
