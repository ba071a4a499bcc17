"""How much work an atomic bench does. Every backend keeps to these, so that their figures compare."""

LEAST_HOST_WORK = 256
MOST_HOST_OPERATIONS = 1 << 23  # half of them, at up to 3 each, keep a float32 exact in any order

DEVICE_SECONDS = 0.001
DEVICE_TIMINGS_PER_ROUND = 4
LEAST_DEVICE_OPERATIONS = 1 << 14  # so that few threads still make several passes
MOST_DEVICE_OPERATIONS = 1 << 27
