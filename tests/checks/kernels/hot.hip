// Kernels that are sound until an argument makes them faulty, so that they can get hot first.
#include <hip/hip_runtime.h>

extern "C" __global__ void copy(const int* x, int* y, int from, int to, int pitch) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int value = x[i + from];
  y[blockIdx.x * pitch + threadIdx.x + to] = value + 1;
}

extern "C" __global__ void copy_wide(const int4* x, int4* y, int from, int to, int pitch) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int4 value = x[i + from];
  y[blockIdx.x * pitch + threadIdx.x + to] = {value.x + 1, value.y + 1, value.z + 1, value.w + 1};
}

// The compiler makes a scalar load of x[blockIdx.x].
extern "C" __global__ void broadcast(const int* __restrict__ x, int* __restrict__ y, int from, int to, int pitch) {
  y[blockIdx.x * pitch + threadIdx.x + to] = x[blockIdx.x * blockDim.x + from] + 1;
}

extern "C" __global__ void through_lds(const int* x, int* y, int from, int to, int pitch) {
  __shared__ int tile[256];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x + to] = x[i];
  __builtin_amdgcn_wave_barrier();
  y[i] = tile[threadIdx.x + from] + 1;
}

// Its addresses come from registers, and a large `to` swaps neighbouring lanes as well.
extern "C" __global__ void after_barrier(const int* x, int* y, int from, int to, int pitch) {
  const int* source = x + blockIdx.x * blockDim.x + threadIdx.x + from;
  int* destination = y + blockIdx.x * pitch + (threadIdx.x ^ (to >> 16)) + (to & 0xFFFF);
  asm volatile("" : "+v"(source), "+v"(destination));
  __syncthreads();
  using Global = int __attribute__((address_space(1)));
  *(Global*)destination = *(const Global*)source + 1;
}
