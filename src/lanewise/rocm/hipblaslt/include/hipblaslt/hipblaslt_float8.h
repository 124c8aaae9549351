// The four fp8 types, on the host and on any target. Finite values saturate.
#pragma once

#include <hip/hip_fp8.h>
#include <stdint.h>

#ifndef __cplusplus

typedef struct { uint8_t __x; } hipblaslt_f8;
typedef struct { uint8_t __x; } hipblaslt_bf8;
typedef struct { uint8_t __x; } hipblaslt_f8_fnuz;
typedef struct { uint8_t __x; } hipblaslt_bf8_fnuz;

#else

#include <math.h>

namespace __lanewise {

// Its one conversion gives it printing, and the arithmetic and comparisons that are not defined below.
template <__hip_fp8_interpretation_t format>
struct Float8 {
  uint8_t __x;

  Float8() = default;
  template <class T, class = decltype(static_cast<float>(*static_cast<T*>(nullptr)))>
  __lanewise_anywhere Float8(T value) : __x(Fp8(format).encode(widened(value))) {}
  __lanewise_anywhere operator float() const { return Fp8(format).decode(__x); }

  __lanewise_anywhere bool is_zero() const { return operator float() == 0; }
  __lanewise_anywhere bool is_nan() const { return __builtin_isnan(operator float()); }
  // FNUZ's one special code counts.
  __lanewise_anywhere bool is_inf() const { return Fp8(format).fnuz ? is_nan() : __builtin_isinf(operator float()); }
};

#define __lanewise_float8 template <__hip_fp8_interpretation_t format> __lanewise_anywhere
__lanewise_float8 Float8<format> operator+(Float8<format> a, Float8<format> b) { return float(a) + float(b); }
__lanewise_float8 Float8<format>& operator+=(Float8<format>& a, Float8<format> b) { return a = a + b; }
__lanewise_float8 bool operator==(Float8<format> a, Float8<format> b) { return a.__x == b.__x; }
__lanewise_float8 bool operator!=(Float8<format> a, Float8<format> b) { return a.__x != b.__x; }

// A product is a float even with a double.
template <class T, __hip_fp8_interpretation_t format, typename enable_if<is_number<T>::value>::type = 0>
__lanewise_anywhere float operator*(T a, Float8<format> b) { return float(a) * float(b); }
template <class T, __hip_fp8_interpretation_t format, typename enable_if<is_number<T>::value>::type = 0>
__lanewise_anywhere float operator*(Float8<format> a, T b) { return b * a; }

}  // namespace __lanewise

namespace std {
__lanewise_float8 __lanewise::Float8<format> sin(__lanewise::Float8<format> a) { return ::sinf(float(a)); }
__lanewise_float8 __lanewise::Float8<format> cos(__lanewise::Float8<format> a) { return ::cosf(float(a)); }
__lanewise_float8 __lanewise::Float8<format> real(__lanewise::Float8<format> a) { return a; }
}  // namespace std
#undef __lanewise_float8

typedef __lanewise::Float8<__HIP_E4M3> hipblaslt_f8;
typedef __lanewise::Float8<__HIP_E5M2> hipblaslt_bf8;
typedef __lanewise::Float8<__HIP_E4M3_FNUZ> hipblaslt_f8_fnuz;
typedef __lanewise::Float8<__HIP_E5M2_FNUZ> hipblaslt_bf8_fnuz;

#endif
