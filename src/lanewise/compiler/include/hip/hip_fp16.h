// IEEE half precision: __half and __half2.
#pragma once

#ifdef __cplusplus

#include <hip/detail/floats/sixteen_bits.h>
#ifdef __HIP__
#include <hip/detail/floats/half_types.h>
#else
#include <hip/detail/floats/half_storage.h>
#endif

__lanewise_moves_16(__half, __half2, half)

namespace __lanewise {

// The nearest half, or its neighbour if that lies on the wrong side of x.
__lanewise_anywhere __half directed_half(float x, bool away_from_zero) {
  __half nearest = __float2half(x);
  float excess = __builtin_fabsf(__half2float(nearest)) - __builtin_fabsf(x);
  return __ushort_as_half(__half_as_ushort(nearest) + (away_from_zero ? excess < 0 : -(excess > 0)));
}

}  // namespace __lanewise

__lanewise_anywhere __half __float2half_rz(float x) { return __lanewise::directed_half(x, false); }
__lanewise_anywhere __half __float2half_rd(float x) { return __lanewise::directed_half(x, x < 0); }
__lanewise_anywhere __half __float2half_ru(float x) { return __lanewise::directed_half(x, x > 0); }

#ifdef __HIP__
#include <hip/detail/floats/half_functions.h>
#endif

#ifndef HIP_NO_HALF
typedef __half half;
typedef __half2 half2;
#endif

#define HIPRT_ZERO_FP16 __ushort_as_half(0x0000)
#define HIPRT_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define HIPRT_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define HIPRT_ONE_FP16 __ushort_as_half(0x3C00)
#define HIPRT_MAX_NORMAL_FP16 __ushort_as_half(0x7BFF)
#define HIPRT_INF_FP16 __ushort_as_half(0x7C00)
#define HIPRT_NAN_FP16 __ushort_as_half(0x7FFF)

#else

typedef struct { unsigned short x; } __half_raw;
typedef struct { unsigned short x, y; } __half2_raw;

#endif
