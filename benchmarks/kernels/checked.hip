// Kernels on which to measure what --check costs.
#include <hip/hip_runtime.h>

constexpr int THREADS = 256;

extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

// Each workgroup adds up its elements as a tree in LDS.
extern "C" __global__ void reduce(const int* x, int* sums) {
  __shared__ int partial[THREADS];
  partial[threadIdx.x] = x[blockIdx.x * THREADS + threadIdx.x];
  for (int half = THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}
