// Float intrinsics: fast approximations, stated roundings, and reinterpreted bits.
#pragma once
#pragma clang system_header

#include <hip/detail/math/functions.h>

// The chip raises 2 to a power, and measures angles in turns.
__lanewise_device float __expf(float __x) { return __builtin_amdgcn_exp2f(__x * 1.44269504f); }
__lanewise_device float __exp10f(float __x) { return __builtin_amdgcn_exp2f(__x * 3.32192809f); }
__lanewise_device float __sinf(float __x) { return __builtin_amdgcn_sinf(__x * 0.159154943f); }
__lanewise_device float __cosf(float __x) { return __builtin_amdgcn_cosf(__x * 0.159154943f); }
__lanewise_device float __tanf(float __x) { return __sinf(__x) * __builtin_amdgcn_rcpf(__cosf(__x)); }
__lanewise_device void __sincosf(float __x, float* __sine, float* __cosine) {
  *__sine = __sinf(__x), *__cosine = __cosf(__x);
}
__lanewise_device float __log2f(float __x) { return __builtin_amdgcn_logf(__x); }
__lanewise_device float __logf(float __x) { return logf(__x); }
__lanewise_device float __log10f(float __x) { return log10f(__x); }
__lanewise_device float __powf(float __x, float __y) { return powf(__x, __y); }
__lanewise_device float __fdividef(float __x, float __y) { return __x / __y; }
__lanewise_device float __frsqrt_rn(float __x) { return __builtin_amdgcn_rsqf(__x); }
__lanewise_device float __saturatef(float __x) { return __x < 0 ? 0 : __x > 1 ? 1 : __x; }

// As in HIP, these are the plain operators, so a product may still be fused into a sum.
#define __lanewise_nearest(T, prefix, f)                                                \
  __lanewise_device T __##prefix##add_rn(T __x, T __y) { return __x + __y; }            \
  __lanewise_device T __##prefix##sub_rn(T __x, T __y) { return __x - __y; }            \
  __lanewise_device T __##prefix##mul_rn(T __x, T __y) { return __x * __y; }            \
  __lanewise_device T __##prefix##div_rn(T __x, T __y) { return __x / __y; }            \
  __lanewise_device T __##prefix##rcp_rn(T __x) { return 1 / __x; }                     \
  __lanewise_device T __##prefix##sqrt_rn(T __x) { return sqrt##f(__x); }               \
  __lanewise_device T __fma##f##_rn(T __x, T __y, T __z) { return fma##f(__x, __y, __z); } \
  __lanewise_device bool __finite##f(T __x) { return __builtin_isfinite(__x); }         \
  __lanewise_device bool __isinf##f(T __x) { return __builtin_isinf(__x); }             \
  __lanewise_device bool __isnan##f(T __x) { return __builtin_isnan(__x); }             \
  __lanewise_device bool __signbit##f(T __x) { return __builtin_signbit(__x); }
__lanewise_nearest(float, f, f) __lanewise_nearest(double, d, )

#define __lanewise_declare_directed(direction, name, operation, result, parameters, ...) \
  __device__ result __##name##_##direction parameters __asm__("__lanewise_math_" #name "_" #direction);
#define __lanewise_define_cast(direction, name, operation, result, parameters, argument) \
  __lanewise_device result __##name##_##direction parameters { return argument; }
__lanewise_each_direction(__lanewise_directed_conversions, __lanewise_declare_directed)
__lanewise_directed_conversions(__lanewise_define_cast, rn)
__lanewise_device double __int2double_rn(int __x) { return __x; }
__lanewise_device double __uint2double_rn(unsigned __x) { return __x; }
// HIP asks for the macro OCML_BASIC_ROUNDED_OPERATIONS. A source may define that after this is read.
__lanewise_each_direction(__lanewise_directed_arithmetic, __lanewise_declare_directed)

#define __lanewise_to_integer(T, f, name, result)                                             \
  __lanewise_device result __##T##2##name##_rd(T __x) { return __builtin_floor##f(__x); }     \
  __lanewise_device result __##T##2##name##_rn(T __x) { return __builtin_rint##f(__x); }      \
  __lanewise_device result __##T##2##name##_ru(T __x) { return __builtin_ceil##f(__x); }      \
  __lanewise_device result __##T##2##name##_rz(T __x) { return __x; }
#define __lanewise_to_integers(T, f)                                                          \
  __lanewise_to_integer(T, f, int, int) __lanewise_to_integer(T, f, uint, unsigned)           \
  __lanewise_to_integer(T, f, ll, long long) __lanewise_to_integer(T, f, ull, unsigned long long)
__lanewise_to_integers(float, f) __lanewise_to_integers(double, )

__lanewise_device int __float_as_int(float __x) { return __builtin_bit_cast(int, __x); }
__lanewise_device unsigned __float_as_uint(float __x) { return __builtin_bit_cast(unsigned, __x); }
__lanewise_device float __int_as_float(int __x) { return __builtin_bit_cast(float, __x); }
__lanewise_device float __uint_as_float(unsigned __x) { return __builtin_bit_cast(float, __x); }
__lanewise_device long long __double_as_longlong(double __x) { return __builtin_bit_cast(long long, __x); }
__lanewise_device double __longlong_as_double(long long __x) { return __builtin_bit_cast(double, __x); }
__lanewise_device int __double2hiint(double __x) { return __double_as_longlong(__x) >> 32; }
__lanewise_device int __double2loint(double __x) { return __double_as_longlong(__x); }
__lanewise_device double __hiloint2double(int __high, int __low) {
  return __longlong_as_double((unsigned long long)__high << 32 | unsigned(__low));
}
