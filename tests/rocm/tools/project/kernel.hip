#include <hip/hip_runtime_api.h>  // hip_runtime.h takes several times as long to read.

#include "factor.h"

extern "C" __global__ void scale(int* values) { *values *= FACTOR; }
