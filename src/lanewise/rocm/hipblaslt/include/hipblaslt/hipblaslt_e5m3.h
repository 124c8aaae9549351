// UE5M3, a block scale. A value loses its sign, a finite one saturates, and infinity becomes NaN.
#pragma once

#include <stdint.h>
#ifdef __cplusplus
#include <hip/detail/floats/codes.h>
#endif

typedef struct hipblaslt_e5m3 {
  uint8_t data;
#ifdef __cplusplus
  typedef __lanewise::Format<5, 3, 15, __lanewise::Specials::nan_at_top> __Format;
  hipblaslt_e5m3() = default;
  __lanewise_anywhere hipblaslt_e5m3(float value) : data(__Format::encode(value, !__builtin_isinf(value))) {}
  __lanewise_anywhere operator float() const { return __Format::decode(data); }
  __lanewise_anywhere bool is_zero() const { return data == 0; }
  __lanewise_anywhere bool is_nan() const { return data == 0xFF; }
  __lanewise_anywhere bool is_inf() const { return false; }
#endif
} hipblaslt_e5m3;
