// Math that the chip has instructions for.
#pragma once

#include <hip/detail/qualifiers.h>

#define __lanewise_math1(name)                                                \
  __lanewise_device float name##f(float x) { return __builtin_##name##f(x); } \
  __lanewise_device double name(double x) { return __builtin_##name(x); }
#define __lanewise_math2(name)                                                            \
  __lanewise_device float name##f(float x, float y) { return __builtin_##name##f(x, y); } \
  __lanewise_device double name(double x, double y) { return __builtin_##name(x, y); }

__lanewise_math1(sqrt) __lanewise_math1(fabs) __lanewise_math1(floor) __lanewise_math1(ceil)
__lanewise_math1(trunc) __lanewise_math1(rint) __lanewise_math1(round)
__lanewise_math2(fmin) __lanewise_math2(fmax) __lanewise_math2(copysign)

__lanewise_device float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
__lanewise_device double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
__lanewise_device float expf(float x) { return __builtin_expf(x); }
__lanewise_device float exp2f(float x) { return __builtin_exp2f(x); }
__lanewise_device float logf(float x) { return __builtin_logf(x); }
__lanewise_device float log2f(float x) { return __builtin_log2f(x); }
__lanewise_device float rsqrtf(float x) { return 1 / __builtin_sqrtf(x); }
__lanewise_device int abs(int x) { return __builtin_abs(x); }

#define __lanewise_min_max(T)                                                \
  __host__ __lanewise_device T min(T x, T y) { return y < x ? y : x; } \
  __host__ __lanewise_device T max(T x, T y) { return x < y ? y : x; }
__lanewise_min_max(int) __lanewise_min_max(unsigned) __lanewise_min_max(long)
__lanewise_min_max(unsigned long) __lanewise_min_max(long long) __lanewise_min_max(unsigned long long)
__lanewise_device float min(float x, float y) { return fminf(x, y); }
__lanewise_device float max(float x, float y) { return fmaxf(x, y); }
__lanewise_device double min(double x, double y) { return fmin(x, y); }
__lanewise_device double max(double x, double y) { return fmax(x, y); }

__lanewise_device int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
__lanewise_device unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
__lanewise_device float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
__lanewise_device float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
