// The macro spelling of a launch. clang turns `<<<>>>` into calls that hip_runtime_api.h declares.
#pragma once

#include <hip/hip_runtime_api.h>

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_DYNAMIC_SHARED_ATTRIBUTE
#ifndef HIP_SYMBOL
#define HIP_SYMBOL(variable) variable
#endif

#define hipLaunchKernelGGL(kernel, grid, block, lds_bytes, stream, ...) \
  do {                                                                  \
    (kernel)<<<(grid), (block), (lds_bytes), (stream)>>>(__VA_ARGS__);  \
  } while (0)
