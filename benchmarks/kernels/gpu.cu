// Compiled both as HIP, to be emulated, and as CUDA.
#define ELEMENT_FUNCTION static __device__
#include "work.h"

extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = fmaf(a, x[i], y[i]);
}

extern "C" __global__ void mandelbrot(const float* real, const float* imaginary, int* steps, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) steps[i] = escape_time(real[i], imaginary[i]);
}
