// A particle code's time step in four kernels, for measure_windows.py. Usage: SECONDS PERCENT
// `deposit` gets PERCENT more particles, and the others stay as they are.
#include <chrono>
#include <cstdlib>

constexpr int THREADS = 256, PARTICLES = 1 << 25, SIDE = 4096, CELLS = SIDE * SIDE, STEPS_A_PROBE = 20;

__device__ unsigned place() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned cell_of(unsigned particle) { return (particle / 4 * 0x9E3779B1u) % CELLS; }

__global__ void push(float* speed, const float* field) { speed[place()] += 0.01f * field[cell_of(place())]; }

__global__ void collide(float* speed) {
  float own = speed[place()];
  for (int round = 0; round < 40; ++round) own = __sinf(own) + 0.5f;
  speed[place()] = own;
}

__global__ void deposit(float* charge, const float* speed) {
  atomicAdd(charge + cell_of(place()), speed[place() % PARTICLES]);
}

__global__ void solve(float* field, float* charge) {
  const unsigned cell = place();
  field[cell] = 0.25f * (field[(cell + 1) % CELLS] + field[(cell + SIDE) % CELLS]) + charge[cell];
  charge[cell] = 0;
}

float* zeros(int count) {
  float* values;
  cudaMalloc(&values, count * sizeof(float));
  cudaMemset(values, 0, count * sizeof(float));
  return values;
}

int main(int, char** argv) {
  cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync);
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(std::atoi(argv[1]));
  const int blocks = PARTICLES / THREADS, depositing = blocks + blocks * std::atoi(argv[2]) / 100;
  float *speed = zeros(PARTICLES), *field = zeros(CELLS), *charge = zeros(CELLS), probe;
  while (std::chrono::steady_clock::now() < end) {
    for (int step = 0; step < STEPS_A_PROBE; ++step) {
      push<<<blocks, THREADS>>>(speed, field);
      collide<<<blocks, THREADS>>>(speed);
      deposit<<<depositing, THREADS>>>(charge, speed);
      solve<<<CELLS / THREADS, THREADS>>>(field, charge);
    }
    if (cudaMemcpy(&probe, field, sizeof probe, cudaMemcpyDeviceToHost)) return 1;
  }
}
