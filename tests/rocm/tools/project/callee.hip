#include <hip/hip_runtime_api.h>

__device__ int offset = 20;
__device__ int twice(int value) { return 2 * value; }

static __global__ void step(int* value) { *value += 1; }
void increment(int* on_device) { step<<<1, 1>>>(on_device); }
