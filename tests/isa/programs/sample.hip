#include <hip/hip_runtime.h>

__device__ int table[4] = {1, 2, 3, 4};
__device__ int* second = &table[1];
__device__ char zeros[100000];

__device__ __attribute__((noinline)) int twice(int x) { return 2 * x; }
__device__ __attribute__((noinline)) int thrice(int x) { return 3 * x; }
__device__ int (*choices[])(int) = {twice, thrice};

extern "C" __global__ __launch_bounds__(128) void scale_rows(float* rows, char flag, double factor) {
  __shared__ float tile[100];
  tile[threadIdx.x] = rows[blockIdx.y * blockDim.x + gridDim.z];
  __syncthreads();
  rows[threadIdx.x] = tile[flag] * factor + *second + zeros[flag];
}

namespace demo {
__global__ void direct(int* x) { *x = twice(*x); }
}  // namespace demo

__global__ void through_pointer(int* x) { *x = choices[*x](*x); }
__global__ void overloaded(int* x) { *x = 1; }
__global__ void overloaded(float* x) { *x = 1; }
