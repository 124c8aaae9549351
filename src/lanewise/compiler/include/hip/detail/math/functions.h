// The math functions, under C's names and as C++ overloads for float.
#pragma once
// <cmath> may repeat a device function as constexpr only if that came from a system header.
#pragma clang system_header

#include <hip/detail/math/library.h>
#include <hip/detail/qualifiers.h>

// Most are only declared, and name a symbol of the library. That keeps this header quick to parse.
#define __lanewise_declare(f, name, result, parameters, arguments) \
  __device__ result name##f parameters __asm__("__lanewise_math_" #name #f);
#define __lanewise_declare_overload(f, name, result, parameters, arguments) \
  __device__ result name parameters __asm__("__lanewise_math_" #name #f);

__lanewise_standard_functions(__lanewise_declare, double, )
__lanewise_standard_functions(__lanewise_declare, float, f)
__lanewise_standard_functions(__lanewise_declare_overload, float, f)
__lanewise_extra_functions(__lanewise_declare, double, )
__lanewise_extra_functions(__lanewise_declare, float, f)
__lanewise_exponentials(__lanewise_unary, __lanewise_declare, double, )
__lanewise_unary(__lanewise_declare, double, , exp10)

#ifdef __HIP_DEVICE_COMPILE__
// The back end refuses these builtins or lowers them roughly. With a symbol's name, they become calls.
#define __lanewise_redirect(f, name, result, parameters, arguments) \
  __host__ __device__ result __builtin_##name##f parameters noexcept __asm__("__lanewise_math_" #name #f);
extern "C" {
__lanewise_standard_functions(__lanewise_redirect, double, )
__lanewise_standard_functions(__lanewise_redirect, float, f)
__lanewise_exponentials(__lanewise_unary, __lanewise_redirect, double, )
__lanewise_unary(__lanewise_redirect, double, , exp10)
}
#endif

// The rest take a few instructions.
#define __lanewise_define(f, name, result, parameters, arguments) \
  __lanewise_device result name##f parameters { return __builtin_##name##f arguments; }
#define __lanewise_define_overload(f, name, result, parameters, arguments) \
  __lanewise_device result name parameters { return __builtin_##name##f arguments; }

#define __lanewise_native_unary(each, ...)                                                          \
  each(__VA_ARGS__, ceil) each(__VA_ARGS__, fabs) each(__VA_ARGS__, floor) each(__VA_ARGS__, nearbyint) \
  each(__VA_ARGS__, rint) each(__VA_ARGS__, round) each(__VA_ARGS__, sqrt) each(__VA_ARGS__, trunc)
#define __lanewise_native_binary(each, ...) \
  each(__VA_ARGS__, copysign) each(__VA_ARGS__, fmax) each(__VA_ARGS__, fmin)
#define __lanewise_native_functions(row, T, f)                      \
  __lanewise_native_unary(__lanewise_unary, row, T, f)              \
  __lanewise_native_binary(__lanewise_binary, row, T, f)            \
  row(f, fma, T, (T __x, T __y, T __z), (__x, __y, __z))            \
  row(f, frexp, T, (T __x, int* __exponent), (__x, __exponent))     \
  row(f, ldexp, T, (T __x, int __n), (__x, __n))                    \
  row(f, scalbn, T, (T __x, int __n), (__x, __n))                   \
  row(f, lrint, long, (T __x), (__x))                               \
  row(f, lround, long, (T __x), (__x))                              \
  row(f, llrint, long long, (T __x), (__x))                         \
  row(f, llround, long long, (T __x), (__x))

__lanewise_native_functions(__lanewise_define, double, )
__lanewise_native_functions(__lanewise_define, float, f)
__lanewise_native_functions(__lanewise_define_overload, float, f)
__lanewise_native_exponentials(__lanewise_unary, __lanewise_define, float, f)
__lanewise_native_exponentials(__lanewise_unary, __lanewise_define_overload, float, f)

// 2^(x * (high + low)). LLVM's own expf loses some 40 ulps when -ffp-contract=fast fuses its steps.
__lanewise_device float __lanewise_raise(float __x, float __high, float __low) {
  const float __beyond_range = 128;
  float __bounded = fminf(fmaxf(__x, -__beyond_range), __beyond_range), __whole = rintf(__bounded * __high);
  float __fraction = fmaf(__bounded, __low, fmaf(__bounded, __high, -__whole));
  return __x != __x ? __x : ldexpf(__builtin_amdgcn_exp2f(__fraction), int(__whole));
}
__lanewise_device float expf(float __x) { return __lanewise_raise(__x, 1.44269502f, 1.92596303e-8f); }
__lanewise_device float exp10f(float __x) { return __lanewise_raise(__x, 3.32192802f, 7.05953695e-8f); }
__lanewise_device float exp(float __x) { return expf(__x); }

__lanewise_device float fdividef(float __x, float __y) { return __x / __y; }
__lanewise_device long labs(long __x) { return __builtin_labs(__x); }
__lanewise_device long long llabs(long long __x) { return __builtin_llabs(__x); }
