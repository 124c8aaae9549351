// A power of two, the scale of an MX block. Code 0 is 2^-127, as in the OCP specification and in a matmul.
#pragma once

#include <stdint.h>
#ifdef __cplusplus
#include <hip/detail/traits.h>
#endif

typedef struct hipblaslt_e8 {
  uint8_t data;
#ifdef __cplusplus
  hipblaslt_e8() = default;
  // Keeps the exponent alone.
  __lanewise_anywhere explicit hipblaslt_e8(float value) : data(__lanewise::bit_cast<uint32_t>(value) >> 23) {}
  __lanewise_anywhere operator float() const {
    return __lanewise::bit_cast<float>(uint32_t(data) << 23 | uint32_t(data == 0 || is_nan()) << 22);
  }
  __lanewise_anywhere bool is_zero() const { return false; }
  __lanewise_anywhere bool is_nan() const { return data == 0xFF; }
  __lanewise_anywhere bool is_inf() const { return false; }
#endif
} hipblaslt_e8;
