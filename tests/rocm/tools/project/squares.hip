#include "squares.h"

#include <hip/hip_runtime.h>

#include <vector>

static __global__ void square(int* values) { values[threadIdx.x] = threadIdx.x * threadIdx.x; }

std::string squares(int count) {
  std::vector<int> values(count);
  int* on_device;
  if (hipMalloc(&on_device, count * sizeof(int))) return "no memory";
  square<<<1, count>>>(on_device);
  if (hipMemcpy(values.data(), on_device, count * sizeof(int), hipMemcpyDeviceToHost)) return "no result";
  std::string text;
  for (int value : values) text += (text.empty() ? "" : " ") + std::to_string(value);
  return text;
}
