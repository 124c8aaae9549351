// Complex numbers as float2 and double2, for C and C++. Their operators remain those of vectors.
#pragma once

#include <hip/hip_vector_types.h>

typedef float2 hipFloatComplex;
typedef double2 hipDoubleComplex;
typedef hipFloatComplex hipComplex;

#define __lanewise_complex(C, T, f)                                                                        \
  static __lanewise_anywhere C make_##C(T real, T imaginary) { return make_##T##2(real, imaginary); }      \
  static __lanewise_anywhere T hipCreal##f(C z) { return z.x; }                                            \
  static __lanewise_anywhere T hipCimag##f(C z) { return z.y; }                                            \
  static __lanewise_anywhere C hipConj##f(C z) { return make_##C(z.x, -z.y); }                             \
  static __lanewise_anywhere T hipCsqabs##f(C z) { return z.x * z.x + z.y * z.y; }                         \
  static __lanewise_anywhere T hipCabs##f(C z) { return __builtin_sqrt##f(hipCsqabs##f(z)); }              \
  static __lanewise_anywhere C hipCadd##f(C a, C b) { return make_##C(a.x + b.x, a.y + b.y); }             \
  static __lanewise_anywhere C hipCsub##f(C a, C b) { return make_##C(a.x - b.x, a.y - b.y); }             \
  static __lanewise_anywhere C hipCmul##f(C a, C b) {                                                      \
    return make_##C(a.x * b.x - a.y * b.y, a.y * b.x + a.x * b.y);                                         \
  }                                                                                                        \
  static __lanewise_anywhere C hipCdiv##f(C a, C b) {                                                      \
    C scaled = hipCmul##f(a, hipConj##f(b));                                                               \
    return make_##C(scaled.x / hipCsqabs##f(b), scaled.y / hipCsqabs##f(b));                               \
  }                                                                                                        \
  static __lanewise_anywhere C hipCfma##f(C a, C b, C c) {                                                 \
    return make_##C(a.x * b.x + c.x - a.y * b.y, a.y * b.x + c.y + a.x * b.y);                             \
  }
__lanewise_complex(hipFloatComplex, float, f)
__lanewise_complex(hipDoubleComplex, double, )

static __lanewise_anywhere hipComplex make_hipComplex(float real, float imaginary) { return make_float2(real, imaginary); }
static __lanewise_anywhere hipFloatComplex hipComplexDoubleToFloat(hipDoubleComplex z) { return make_float2(z.x, z.y); }
static __lanewise_anywhere hipDoubleComplex hipComplexFloatToDouble(hipFloatComplex z) { return make_double2(z.x, z.y); }
