// What the device math library holds. The headers declare these lists and the library defines them.
// T is float or double, and f is the suffix of its names.
#pragma once

// row(f, name, result, parameters, arguments)
#define __lanewise_unary(row, T, f, name) row(f, name, T, (T __x), (__x))
#define __lanewise_binary(row, T, f, name) row(f, name, T, (T __x, T __y), (__x, __y))

// Those of ISO C.
#define __lanewise_standard_unary(each, ...)                                                                \
  each(__VA_ARGS__, acos) each(__VA_ARGS__, acosh) each(__VA_ARGS__, asin) each(__VA_ARGS__, asinh)         \
  each(__VA_ARGS__, atan) each(__VA_ARGS__, atanh) each(__VA_ARGS__, cbrt) each(__VA_ARGS__, cos)           \
  each(__VA_ARGS__, cosh) each(__VA_ARGS__, erf) each(__VA_ARGS__, erfc) each(__VA_ARGS__, expm1)           \
  each(__VA_ARGS__, lgamma) each(__VA_ARGS__, log1p) each(__VA_ARGS__, logb) each(__VA_ARGS__, sin)         \
  each(__VA_ARGS__, sinh) each(__VA_ARGS__, tan) each(__VA_ARGS__, tanh) each(__VA_ARGS__, tgamma)
#define __lanewise_standard_binary(each, ...)                                                               \
  each(__VA_ARGS__, atan2) each(__VA_ARGS__, fdim) each(__VA_ARGS__, fmod) each(__VA_ARGS__, hypot)         \
  each(__VA_ARGS__, nextafter) each(__VA_ARGS__, pow) each(__VA_ARGS__, remainder)
#define __lanewise_standard_functions(row, T, f)                                                            \
  __lanewise_standard_unary(__lanewise_unary, row, T, f)                                                    \
  __lanewise_standard_binary(__lanewise_binary, row, T, f)                                                  \
  row(f, ilogb, int, (T __x), (__x))                                                                        \
  row(f, modf, T, (T __x, T* __whole), (__x, __whole))                                                      \
  row(f, remquo, T, (T __x, T __y, int* __quotient), (__x, __y, __quotient))                                \
  row(f, scalbln, T, (T __x, long __n), (__x, __n))

// Only the double forms of these, and of exp10, are in the library. The float forms have instructions.
#define __lanewise_native_exponentials(each, ...)                                                           \
  each(__VA_ARGS__, exp2) each(__VA_ARGS__, log) each(__VA_ARGS__, log2) each(__VA_ARGS__, log10)
#define __lanewise_exponentials(each, ...) each(__VA_ARGS__, exp) __lanewise_native_exponentials(each, __VA_ARGS__)

#define __lanewise_extra_unary(each, ...)                                                                   \
  each(__VA_ARGS__, cospi) each(__VA_ARGS__, cyl_bessel_i0) each(__VA_ARGS__, cyl_bessel_i1)                \
  each(__VA_ARGS__, erfcinv) each(__VA_ARGS__, erfcx) each(__VA_ARGS__, erfinv) each(__VA_ARGS__, j0)       \
  each(__VA_ARGS__, j1) each(__VA_ARGS__, normcdf) each(__VA_ARGS__, normcdfinv) each(__VA_ARGS__, rcbrt)   \
  each(__VA_ARGS__, rsqrt) each(__VA_ARGS__, sinpi) each(__VA_ARGS__, y0) each(__VA_ARGS__, y1)
#define __lanewise_extra_functions(row, T, f)                                                               \
  __lanewise_extra_unary(__lanewise_unary, row, T, f)                                                       \
  __lanewise_binary(row, T, f, rhypot)                                                                      \
  row(f, jn, T, (int __n, T __x), (__n, __x))                                                               \
  row(f, yn, T, (int __n, T __x), (__n, __x))                                                               \
  row(f, powi, T, (T __x, int __n), (__x, __n))                                                             \
  row(f, nan, T, (const char* __tag), <T>(__tag))                                                           \
  row(f, norm, T, (int __n, const T* __parts), (__n, __parts))                                              \
  row(f, rnorm, T, (int __n, const T* __parts), (__n, __parts))                                             \
  row(f, norm3d, T, (T __x, T __y, T __z), (__x, __y, __z))                                                 \
  row(f, rnorm3d, T, (T __x, T __y, T __z), (__x, __y, __z))                                                \
  row(f, norm4d, T, (T __x, T __y, T __z, T __w), (__x, __y, __z, __w))                                     \
  row(f, rnorm4d, T, (T __x, T __y, T __z, T __w), (__x, __y, __z, __w))                                    \
  row(f, sincos, void, (T __x, T* __sine, T* __cosine), (__x, __sine, __cosine))                            \
  row(f, sincospi, void, (T __x, T* __sine, T* __cosine), (__x, __sine, __cosine))

// Those that round in a direction: rd, ru or rz. row(direction, name, operation, result, parameters, arguments)
#define __lanewise_directed_conversions(row, direction)                                                     \
  row(direction, double2float, convert, float, (double __x), __x)                                           \
  row(direction, int2float, convert, float, (int __x), __x)                                                 \
  row(direction, uint2float, convert, float, (unsigned __x), __x)                                           \
  row(direction, ll2float, convert, float, (long long __x), __x)                                            \
  row(direction, ull2float, convert, float, (unsigned long long __x), __x)                                  \
  row(direction, ll2double, convert, double, (long long __x), __x)                                          \
  row(direction, ull2double, convert, double, (unsigned long long __x), __x)
#define __lanewise_directed_arithmetic_of(row, direction, T, prefix, fused)                                 \
  row(direction, prefix##add, add, T, (T __x, T __y), __x, __y)                                             \
  row(direction, prefix##sub, sub, T, (T __x, T __y), __x, __y)                                             \
  row(direction, prefix##mul, mul, T, (T __x, T __y), __x, __y)                                             \
  row(direction, prefix##div, div, T, (T __x, T __y), __x, __y)                                             \
  row(direction, prefix##rcp, rcp, T, (T __x), __x)                                                         \
  row(direction, prefix##sqrt, sqrt, T, (T __x), __x)                                                       \
  row(direction, fused, fma, T, (T __x, T __y, T __z), __x, __y, __z)
#define __lanewise_directed_arithmetic(row, direction)                                                      \
  __lanewise_directed_arithmetic_of(row, direction, float, f, fmaf)                                         \
  __lanewise_directed_arithmetic_of(row, direction, double, d, fma)
#define __lanewise_each_direction(list, row) list(row, rd) list(row, ru) list(row, rz)
