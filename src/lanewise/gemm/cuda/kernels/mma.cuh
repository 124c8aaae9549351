// A warp's 16 × 8 product over 32 bytes of K. Whatever the format, the registers hold the same bytes.
#pragma once
#include "format.cuh"

#define MMA(form, kind)                                                                                   \
  asm("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"         \
      : kind(sums[0]), kind(sums[1]), kind(sums[2]), kind(sums[3])                                        \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

template <class Format> INLINE void mma(float* sums, const u32* a, const u32* b) {
  if constexpr (Format::bits == 32) MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
  else if constexpr (Format::exponent == 8) MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  else MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
}

template <class Format> INLINE void mma(int* sums, const u32* a, const u32* b) {
  MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
}
