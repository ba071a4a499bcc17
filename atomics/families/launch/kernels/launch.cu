// As little as a kernel can do and still show that it ran. Launches on one stream run in turn, so no atomic is needed.
extern "C" __global__ void count_launch(unsigned* launches) { ++*launches; }
