// Every way of spelling a call. Each stores its value and the size of its type.
#ifdef HEADER_FIRST
#include HEADER_FIRST
#endif
#include <hip/hip_runtime.h>

#include <hip/hip_math_constants.h>
#include <hip/math_functions.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <math.h>

#define STORE(...) *out++ = (__VA_ARGS__), *out++ = sizeof(__VA_ARGS__)
#define EACH_TYPE(name) STORE(name(x)), STORE(name(double(x))), STORE(name(n))

__host__ __device__ inline float on_both_sides(float x) { return std::tanh(x) + exp(x) + std::fmax(x, 1.0f); }
double on_the_host(double x) { return std::tan(x) + sinf(x) + __builtin_erf(x) + on_both_sides(x) + max(1, 2); }

// x is 0.75 and n is 3.
extern "C" __global__ void spellings(double* out, float x, int n) {
  EACH_TYPE(tan), EACH_TYPE(std::tan), EACH_TYPE(std::exp), EACH_TYPE(std::erf), EACH_TYPE(std::sqrt);
  STORE(std::tanf(x)), STORE(__builtin_tanf(x)), STORE(__builtin_exp(x)), STORE(__builtin_sinf(x * 1e6f));
  STORE(std::pow(x, x)), STORE(std::pow(x, n)), STORE(std::pow(x, 2.0)), STORE(pow(n, n)), STORE(atan2(x, n));
  STORE(std::fma(x, n, 1.0)), STORE(std::ldexp(n, n)), STORE(std::hypot(x, 1.0f)), STORE(on_both_sides(x));
  STORE(abs(-x)), STORE(std::abs(-x)), STORE(std::abs(-n)), STORE(abs(-5'000'000'000l * n));
  STORE(min(x, 1.0f)), STORE(max(1l << 40, long(n))), STORE(min(-n, 1u)), STORE(max(x, HIP_NAN_F));
  STORE(std::isnan(x)), STORE(isinf(x * HIP_INF_F)), STORE(std::signbit(-x)), STORE(isfinite(n));
  STORE(std::fpclassify(x * 1e-40f) == FP_SUBNORMAL), STORE(std::isless(x, n)), STORE(std::lround(x));
  using namespace std;
  STORE(log(x)), STORE(min(n, 2)), STORE(max(1ul, 2ul)), STORE(floor(n)), STORE(isnan(double(x)));
}

extern "C" __global__ void bits(long long* out, float x, double y, const char* tags) {
  *out++ = __float_as_int(x), *out++ = __float_as_uint(x), *out++ = __double_as_longlong(y);
  *out++ = __double2hiint(y), *out++ = __double2loint(y);
  *out++ = __hiloint2double(__double2hiint(y), __double2loint(y)) == __longlong_as_double(__double_as_longlong(y));
  *out++ = __int_as_float(__float_as_int(x)) == x && __uint_as_float(__float_as_uint(x)) == x;
  for (; *tags != '.'; tags += 8) *out++ = __float_as_int(nanf(tags)), *out++ = __double_as_longlong(nan(tags));
}
