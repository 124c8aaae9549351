// Sixteen E3M2 values.
#pragma once

#include <hipblaslt/detail/packs.h>

typedef struct hipblaslt_bf6x16 {
  uint8_t data[12];
  __lanewise_pack_members(hipblaslt_bf6x16, hip_bf6_rounding_mode, data, 6, 16, 3, 2, 3)
} hipblaslt_bf6x16;
