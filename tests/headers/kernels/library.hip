#include <hip/hip_cooperative_groups.h>

extern "C" __global__ void print(const char* format) {
  printf("%u %s %.2f\n", threadIdx.x, "of", 0.25f * threadIdx.x);
  if (threadIdx.x == 0) printf(format, -7ll);
}

extern "C" __global__ void insist(int limit) { assert(threadIdx.x < limit); }

struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual int corners() const { return 4; }
};

extern "C" __global__ void move_bytes(unsigned char* to, const unsigned char* from, int count) {
  memset(to, 9, count + 2);
  memcpy(to + 1, from, count);
  alignas(Shape) char room[sizeof(Shape)];
  to[count + 2] = (new (room) Shape)->corners();
}

extern "C" __global__ void clocks(long long* ticks) {
  ticks[0] = wall_clock64();
  for (int i = 0; i < 10000; ++i) atomicAdd(reinterpret_cast<unsigned long long*>(ticks + 2), 1);
  ticks[1] = wall_clock64();
  ticks[3] = (clock64() | clock()) >= 0 && __smid() < 1024;
}

// Each round, every thread takes the value of the same thread in the next block.
extern "C" __global__ void rotate(int* values, int rounds) {
  cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  for (int round = 0; round < rounds; ++round) {
    int next = values[(grid.thread_rank() + blockDim.x) % grid.size()];
    grid.sync();
    values[grid.thread_rank()] = next;
    cooperative_groups::thread_group(grid).sync();
  }
}
