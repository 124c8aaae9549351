#include <hip/hip_runtime.h>

#include "factor.h"

extern "C" __global__ void scale(int* values) { values[threadIdx.x] *= FACTOR; }
