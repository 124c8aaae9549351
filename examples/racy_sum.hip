// A reduction that lacks one barrier, and usually gets away with it. Try: lanewise run --check examples/racy_sum.hip
#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void sum(float* total) {
  __shared__ float parts[256];
  parts[threadIdx.x] = threadIdx.x;
  __syncthreads();
  for (int step = 128; step > 0; step /= 2) {
    if (threadIdx.x < step) parts[threadIdx.x] += parts[threadIdx.x + step];
    // __syncthreads() belongs here.
  }
  if (threadIdx.x == 0) *total = parts[0];
}

int main() {
  float* total;
  if (hipMallocManaged(&total, sizeof(float)) != hipSuccess) return 1;
  sum<<<1, 256>>>(total);
  if (hipDeviceSynchronize() != hipSuccess) return 1;
  printf("0 + 1 + ... + 255 = %g\n", *total);
}
