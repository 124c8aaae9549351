// Evaluates the same expressions on the device and on the host, and writes the floats of both.
#include <hip/hip_runtime.h>
#include <hipblaslt/hipblaslt-types.h>

#include <cassert>
#include <cstdio>
#include <sstream>
#include <type_traits>

constexpr int COLUMNS = 96;

template <class T, class Other>
__host__ __device__ void fp8(int code, float x, float*& out) {
  T a, b;
  Other other;
  a.__x = code, b.__x = code * 37 + 11, other.__x = b.__x;
  T sum = a, copy = a;
  sum += b;
  static_assert(sizeof(T) == 1 && std::is_trivial_v<T>);
  static_assert(std::is_same_v<decltype(a + b), T> && std::is_same_v<decltype(std::sin(a)), T>);
  static_assert(std::is_same_v<decltype(a + other), float> && std::is_same_v<decltype(a * b), float>);
  static_assert(std::is_same_v<decltype(0.1 * a), float> && std::is_same_v<decltype(3 * a), float>);
  for (float value : {float(copy), float(static_cast<_Float16>(a)), float(a.is_zero() + 2 * a.is_nan() + 4 * a.is_inf()),
                      float(T(x)), float(T(_Float16(x))), float(a + b), float(sum), a + other, x + a, a * b, a * other,
                      a * x, 3 * a, 0.1 * a, float((a == b) + 2 * (a != b) + 4 * (a > b) + 8 * (a >= b) + 16 * (a == copy))})
    *out++ = value;
#ifndef __HIP_DEVICE_COMPILE__
  for (float value : {float(std::sin(a)), float(std::cos(a)), float(std::real(a))}) *out++ = value;
#endif
}

// Only checked, since calling it would bring in the device's math library and a second pass.
[[maybe_unused]] __device__ inline float on_device(hipblaslt_f8 a) { return std::sin(a) * std::cos(std::real(a)); }

template <class T>
__host__ __device__ void conversions(int code, float x, float*& out) {
  T a;
  a.__x = code;
  *out++ = a, *out++ = T(x);
}

__host__ __device__ void row(int code, float x, float* out) {
  conversions<hipblaslt_f8>(code, x, out);
  conversions<hipblaslt_bf8>(code, x, out);
  conversions<hipblaslt_f8_fnuz>(code, x, out);
  hipblaslt_e8 power;
  hipblaslt_e5m3 scale;
  power.data = scale.data = code;
  for (float value : {float(hipblaslt_f4x2(0, x).castElement(1)), float(hipblaslt_f6x16(x).castElement(code % 16)),
                      float(hipblaslt_bf6x16(x).castElement(code % 16)), float(hipblasLtHalf(x)), float(hipblasLtBfloat16(x)),
                      float(hipblasLtXfloat32(x)), float(power), float(hipblaslt_e8(x)), float(scale), float(hipblaslt_e5m3(x))})
    *out++ = value;
  fp8<hipblaslt_bf8_fnuz, hipblaslt_f8_fnuz>(code, x, out);
// The types share their operators and differ in their conversions. Each costs a kernel seconds to compile.
#ifndef __HIP_DEVICE_COMPILE__
  fp8<hipblaslt_f8, hipblaslt_bf8>(code, x, out);
  fp8<hipblaslt_bf8, hipblaslt_f8>(code, x, out);
  fp8<hipblaslt_f8_fnuz, hipblaslt_bf8_fnuz>(code, x, out);
#endif
}

__global__ void rows(const float* x, float* out) { row(threadIdx.x, x[threadIdx.x], out + threadIdx.x * COLUMNS); }

int main(int, char** paths) {
  static float x[256], results[2][256][COLUMNS];
  assert(fread(x, sizeof x, 1, fopen(paths[1], "rb")) == 1);
  float* device;
  assert(hipMalloc(&device, sizeof x + sizeof results[0]) == hipSuccess);
  assert(hipMemcpy(device, x, sizeof x, hipMemcpyHostToDevice) == hipSuccess);
  rows<<<1, 256>>>(device, device + 256);
  assert(hipMemcpy(results[0], device + 256, sizeof results[0], hipMemcpyDeviceToHost) == hipSuccess);
  for (int code = 0; code < 256; ++code) row(code, x[code], results[1][code]);
  FILE* file = fopen(paths[2], "wb");
  fwrite(results, sizeof results, 1, file);
  fclose(file);

  std::ostringstream text;
  text << hipblaslt_f8(2.5f) << " " << hipblaslt_bf8(-3) << " " << hipblaslt_f8_fnuz(1e9) << " " << hipblaslt_bf8_fnuz(0.5f);
  assert(text.str() == "2.5 -3 240 0.5");

  assert(hipblaslt_f4x2(0.5f, -6.0f).__x == 0xF1);
  hipblaslt_f6x16 six(0.125f, -7.5f, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7.5f);
  assert(sizeof six == 12 && six.data[0] == 0xC1 && six.data[1] == 0x8F && six.data[11] == 0x7C);
  // -4.5 lies a quarter of the way from -4 to -6.
  auto stochastic = hipblaslt_f4x2::hip_f4_rounding_mode::stochastic;
  assert(float(hipblaslt_f4x2(-4.5f, stochastic, 0xBFFFFFFF)) == -4 && float(hipblaslt_f4x2(-4.5f, stochastic, 0xC0000000)) == -6);
  assert(float(hipblaslt_f4x2(5.5f, stochastic, 0)) == 4 && float(hipblaslt_f4x2(3.0f, stochastic, ~0u)) == 3);
}
