// A float with ten bits of mantissa. The others are cut off, as a TF32 matmul cuts them.
#pragma once

#ifdef __cplusplus
#include <hip/detail/traits.h>
#endif

typedef struct hipblaslt_xfloat32 {
  float data;
#ifdef __cplusplus
  hipblaslt_xfloat32() = default;
  // A NaN whose payload lies wholly in the lost bits must not become infinity.
  __lanewise_anywhere explicit hipblaslt_xfloat32(float value)
      : data(__lanewise::bit_cast<float>((__lanewise::bit_cast<unsigned>(value) & ~0x1FFFu) | unsigned(value != value) << 22)) {}
  __lanewise_anywhere operator float() const { return data; }
#endif
} hipblaslt_xfloat32;

typedef hipblaslt_xfloat32 hipblasLtXfloat32;
