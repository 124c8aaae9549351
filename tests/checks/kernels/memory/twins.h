// Each kernel comes faulty and FIXED. Comments name the lines at which the faulty one is to be reported.
// `data` has COUNT elements unless a test says otherwise, and so has `out`.
#pragma once

#include <hip/hip_runtime.h>

constexpr int COUNT = 1024;

#define TWINS(name)                                          \
  template <bool FIXED>                                      \
  __global__ void name(int* data, int* out);                 \
  void* name##_twins[] = {(void*)name<false>, (void*)name<true>}; \
  template <bool FIXED>                                      \
  __global__ void name(int* data, int* out)

#define SOUND(name) extern "C" __global__ void name(int* data, int* out)

#define T int(threadIdx.x)
#define GROUP int(blockIdx.x)

// Hides a value from the optimiser.
__device__ inline int opaque(int value) {
  asm volatile("" : "+v"(value));
  return value;
}
