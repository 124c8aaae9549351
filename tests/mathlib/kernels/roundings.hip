// Intrinsics that state their rounding. Each writes four results: rn, rd, ru and rz.
#define OCML_BASIC_ROUNDED_OPERATIONS
#include <hip/hip_runtime.h>

#define ROUNDINGS(name, From, To, ...)                                      \
  extern "C" __global__ void round_##name(const From (*in)[3], To (*out)[4], int count) { \
    int index = blockIdx.x * blockDim.x + threadIdx.x;                      \
    if (index >= count) return;                                             \
    [[maybe_unused]] From x = in[index][0], y = in[index][1], z = in[index][2]; \
    out[index][0] = __##name##_rn(__VA_ARGS__);                             \
    out[index][1] = __##name##_rd(__VA_ARGS__);                             \
    out[index][2] = __##name##_ru(__VA_ARGS__);                             \
    out[index][3] = __##name##_rz(__VA_ARGS__);                             \
  }
#define ARITHMETIC(name, ...) \
  ROUNDINGS(f##name, float, float, __VA_ARGS__) ROUNDINGS(d##name, double, double, __VA_ARGS__)
#define TO_INTEGER(name, To) ROUNDINGS(float2##name, float, To, x) ROUNDINGS(double2##name, double, To, x)

ARITHMETIC(add, x, y) ARITHMETIC(sub, x, y) ARITHMETIC(mul, x, y) ARITHMETIC(div, x, y)
ARITHMETIC(rcp, x) ARITHMETIC(sqrt, x)
ROUNDINGS(fmaf, float, float, x, y, z)
ROUNDINGS(fma, double, double, x, y, z)

TO_INTEGER(int, int) TO_INTEGER(uint, unsigned) TO_INTEGER(ll, long long) TO_INTEGER(ull, unsigned long long)
ROUNDINGS(double2float, double, float, x)
ROUNDINGS(int2float, int, float, x) ROUNDINGS(uint2float, unsigned, float, x)
ROUNDINGS(ll2float, long long, float, x) ROUNDINGS(ull2float, unsigned long long, float, x)
ROUNDINGS(ll2double, long long, double, x) ROUNDINGS(ull2double, unsigned long long, double, x)
