#include <lanewise/gfx11_wmma.h>

using namespace lanewise::gfx11;

// Each lane's fragments, as they are.
extern "C" __global__ void adapt(const Operand* a, const Operand* b, Accumulator* c) {
  c[threadIdx.x] = wmma_f32_16x16x16_f16(a[threadIdx.x], b[threadIdx.x], c[threadIdx.x]);
}
