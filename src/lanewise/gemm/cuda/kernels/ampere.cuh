// Ampere's copies to shared memory, and its warp-wide products.
#pragma once
#include "choices.cuh"

// 16 bytes, of which those past `count` are zeros.
INLINE void copy_async(uint4* target, const void* source, int count) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(target)), "l"(source), "r"(count)
               : "memory");
}

INLINE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int PENDING> INLINE void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

#define MMA(form, kind)                                                                           \
  asm("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : kind(sums[0]), kind(sums[1]), kind(sums[2]), kind(sums[3])                                \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// 16 × 8, over 32 bytes of K. Whatever the format, the registers hold the same bytes.
template <class Format> INLINE void mma(float* sums, const u32* a, const u32* b) {
  if constexpr (Format::bits == 32) MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
  else if constexpr (Format::exponent == 8) MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  else MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
}

template <class Format> INLINE void mma(int* sums, const u32* a, const u32* b) {
  MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
}
