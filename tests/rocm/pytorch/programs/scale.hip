#include <hip/hip_runtime.h>

// The loop makes it slow enough that a host that did not wait would see the old values.
__global__ void scale(const float* in, float* out, float factor, int count) {
  for (volatile int delay = 0; delay < 2000; delay = delay + 1) {
  }
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count) out[at] = factor * in[at];
}

extern "C" void launch_scale(const float* in, float* out, float factor, int count, hipStream_t stream) {
  scale<<<(count + 63) / 64, 64, 0, stream>>>(in, out, factor, count);
}
