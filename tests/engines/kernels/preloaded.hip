#include <hip/hip_runtime.h>

extern "C" __global__ void affine(long* out, int slope, short small, long large, int not_preloaded) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = slope * i + small + large + not_preloaded;
}
