// gfx11's 16x16x16 f16 WMMA, with gfx11's fragments, on every chip that has matrix cores.
//
// With line = lane % 16 and group = lane / 16:
//   a[k] is A(line, k) and b[k] is B(k, line), the same in every group;
//   c[i] and the result's [i] are at row GROUPS * i + group of column line.
// Every lane of the wave must make the call. Only clang's builtins are used, so ROCm's hipcc takes this too.
#pragma once

#include <hip/hip_runtime.h>

#if defined(__GFX9__) || __AMDGCN_WAVEFRONT_SIZE__ == 64
#define __LANEWISE_WMMA_LANES 64
#else
#define __LANEWISE_WMMA_LANES 32
#endif

namespace lanewise::gfx11 {

constexpr int GROUPS = __LANEWISE_WMMA_LANES / 16;
constexpr int SUMS = 16 / GROUPS;

using Operand = _Float16 __attribute__((ext_vector_type(16)));
using Accumulator = float __attribute__((ext_vector_type(SUMS)));

namespace detail {

__device__ inline int lane() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }

#ifndef __GFX11__
// Elsewhere a group holds a run of consecutive k, and a run of consecutive rows of the sums.
using Run = _Float16 __attribute__((ext_vector_type(SUMS)));

// Which run a group holds. It is its own inverse, so it also gives the group that holds a run.
__device__ inline int run_of(int group) {
#if defined(__GFX12__) && __LANEWISE_WMMA_LANES == 64
  return group % 2 * 2 + group / 2;
#else
  return group;
#endif
}

__device__ inline Accumulator multiply_runs(Run a, Run b, Accumulator c) {
#if !defined(__HIP_DEVICE_COMPILE__)
  return (void)a, (void)b, c;  // The host pass only parses this.
#elif defined(__GFX9__)
  return __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0);
#elif defined(__gfx1250__)
  // Its only f16 shape has K = 32, so the second half of k is zeros.
  Operand long_a = {}, long_b = {};
  long_a.lo = a, long_b.lo = b;
  return __builtin_amdgcn_wmma_f32_16x16x32_f16(false, long_a, false, long_b, 0, c, false, false);
#elif __LANEWISE_WMMA_LANES == 64
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w64_gfx12(a, b, c);
#else
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c);
#endif
}

__device__ inline Run take_run(Operand whole, int run) {
  Run part;
  for (int i = 0; i < SUMS; ++i) part[i] = whole[SUMS * run + i];
  return part;
}

__device__ inline Run from_lane(int source, Run mine) {
  using Words = int __attribute__((ext_vector_type(SUMS / 2)));
  Words words = __builtin_bit_cast(Words, mine);
  for (int i = 0; i < SUMS / 2; ++i) words[i] = __builtin_amdgcn_ds_bpermute(4 * source, words[i]);
  return __builtin_bit_cast(Run, words);
}
#endif

}  // namespace detail

// A × B + C.
__device__ inline Accumulator wmma_f32_16x16x16_f16(Operand a, Operand b, Accumulator c) {
#if defined(__GFX11__) && __LANEWISE_WMMA_LANES == 64
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w64(a, b, c);
#elif defined(__GFX11__)
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c);
#else
  // A row of the result comes from that row of A alone. So reordering A's rows puts each sum where
  // gfx11 has it, and the accumulator never moves.
  using namespace detail;
  const int line = lane() % 16, group = lane() / 16, run = run_of(group);
  const int wanted_row = GROUPS * (line % SUMS) + run_of(line / SUMS);
  return multiply_runs(from_lane(16 * group + wanted_row, take_run(a, run)), take_run(b, run), c);
#endif
}

}  // namespace lanewise::gfx11
