// The element types. In C, each narrow one is only its bits.
#pragma once

#include <hip/hip_bfloat16.h>
#include <hipblaslt/hipblaslt_bfloat6.h>
#include <hipblaslt/hipblaslt_e5m3.h>
#include <hipblaslt/hipblaslt_e8.h>
#include <hipblaslt/hipblaslt_float4.h>
#include <hipblaslt/hipblaslt_float6.h>
#include <hipblaslt/hipblaslt_float8.h>
#include <hipblaslt/hipblaslt_xfloat32.h>
#include <stdint.h>

typedef float hipblasLtFloat;
typedef hip_bfloat16 hipblasLtBfloat16;
typedef int8_t hipblasLtInt8;
typedef int32_t hipblasLtInt32;

#if defined(ROCM_USE_FLOAT16) && defined(__FLT16_MANT_DIG__)
typedef _Float16 hipblasLtHalf;
#else
typedef struct _hipblasLtHalf {
  uint16_t data;
#ifdef __cplusplus
  _hipblasLtHalf() = default;
  __lanewise_anywhere _hipblasLtHalf(double value) : data(__lanewise::F16::encode(value)) {}
  // An integer is a value with ROCM_USE_FLOAT16 and bits without it. Write 1.0f, or set `data`.
  template <class T, __lanewise::if_integer<T> = 0> _hipblasLtHalf(T) = delete;
  __lanewise_anywhere operator float() const { return __lanewise::F16::decode(data); }
#endif
} hipblasLtHalf;
#endif
