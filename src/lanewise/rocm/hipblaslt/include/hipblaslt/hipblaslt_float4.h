// Two E2M1 values.
#pragma once

#include <hipblaslt/detail/packs.h>

typedef struct hipblaslt_f4x2 {
  uint8_t __x;
  __lanewise_pack_members(hipblaslt_f4x2, hip_f4_rounding_mode, &__x, 4, 2, 2, 1, 1)
} hipblaslt_f4x2;
