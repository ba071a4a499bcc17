"""How much work an atomic bench does. Every backend keeps to these, so that their figures compare."""

from atomics.backends.scatter import Scatter

LEAST_HOST_WORK = 256
MOST_HOST_OPERATIONS = 1 << 23  # half of them, at up to 3 each, keep a float32 exact in any order

DEVICE_SECONDS = 0.001
DEVICE_TIMINGS_PER_ROUND = 4
LEAST_DEVICE_OPERATIONS = 1 << 14  # so that few threads still make several passes
MOST_DEVICE_OPERATIONS = 1 << 27
# The cost of one retrying update grows with the threads that fight for its slot, and a launch with their square.
# Past both of these, one pass over the threads takes seconds to minutes.
MOST_RETRYING_THREADS = 1 << 15
MOST_RETRYING_PER_SLOT = 1 << 10


def too_many_retrying(scatter: Scatter) -> str | None:
    if scatter.threads > max(MOST_RETRYING_THREADS, MOST_RETRYING_PER_SLOT * scatter.slots):
        return f"so many threads retrying on so few slots can take minutes; use {MOST_RETRYING_THREADS} or fewer"
    return None
