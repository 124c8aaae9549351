// Sixteen E2M3 values.
#pragma once

#include <hipblaslt/detail/packs.h>

typedef struct hipblaslt_f6x16 {
  uint8_t data[12];
  __lanewise_pack_members(hipblaslt_f6x16, hip_f6_rounding_mode, data, 6, 16, 2, 3, 1)
} hipblaslt_f6x16;
