// Needs -fgpu-rdc: the function and the variable are defined in callee.hip.

#include <hip/hip_runtime_api.h>
#include <stdio.h>

extern __device__ int offset;
__device__ int twice(int value);
void increment(int* on_device);

// callee.hip has a static kernel of the same name.
static __global__ void step(int* value) { *value = twice(offset); }

int main() {
  int value = 0, *on_device;
  if (hipMalloc(&on_device, sizeof value)) return 1;
  step<<<1, 1>>>(on_device);
  increment(on_device);
  if (hipMemcpy(&value, on_device, sizeof value, hipMemcpyDeviceToHost)) return 1;
  printf("%d\n", value);
}
