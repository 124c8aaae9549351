// The probe's four kernels, each run as one wave of the target's default size.
//
// a is [row][k], b is [column][k], and c and out are [row][column], all 16 × 16.
// The three products store c + steps × a × bᵀ.

#include <lanewise/gfx11_wmma.h>

namespace gfx11 = lanewise::gfx11;
using gfx11::Accumulator;
using gfx11::GROUPS;
using gfx11::SUMS;

constexpr int LANES = 16 * GROUPS;

__device__ static float from_other_half(float value) {
  const int bits = __builtin_bit_cast(int, value);
#ifdef __GFX9__
  return __builtin_bit_cast(float, __builtin_amdgcn_ds_bpermute(4 * (gfx11::detail::lane() ^ 32), bits));
#else
  return __builtin_bit_cast(float, __builtin_amdgcn_permlanex16(0, bits, 0x76543210, 0xfedcba98, false, false));
#endif
}

// The target's own layout: which k a lane's operand holds, and which rows its accumulator holds.
#ifdef __GFX11__
constexpr int SLOTS = 16;
using Fragment = gfx11::Operand;
__device__ static int k_of(int slot) { return slot; }
__device__ static int row_of(int sum) { return 2 * sum + threadIdx.x / 16; }

__device__ static Accumulator multiply(Fragment a, Fragment b, Accumulator c) {
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c);
}

__device__ static Fragment as_operand(Accumulator sums) {
  Fragment operand;
  const bool has_odd_rows = threadIdx.x / 16;
  for (int i = 0; i < SUMS; ++i) {
    const float other = from_other_half(sums[i]);
    operand[2 * i] = has_odd_rows ? other : sums[i];
    operand[2 * i + 1] = has_odd_rows ? sums[i] : other;
  }
  return operand;
}
#else
constexpr int SLOTS = SUMS;
using Fragment = gfx11::detail::Run;
__device__ static int k_of(int slot) { return SLOTS * (threadIdx.x / 16) + slot; }
__device__ static int row_of(int sum) { return k_of(sum); }

__device__ static Accumulator multiply(Fragment a, Fragment b, Accumulator c) {
  return gfx11::detail::multiply_runs(a, b, c);
}

__device__ static Fragment as_operand(Accumulator sums) { return __builtin_convertvector(sums, Fragment); }
#endif

__device__ static int line() { return threadIdx.x % 16; }

__device__ static Fragment load(const _Float16* matrix) {
  Fragment fragment;
  for (int slot = 0; slot < SLOTS; ++slot) fragment[slot] = matrix[16 * line() + k_of(slot)];
  return fragment;
}

extern "C" __global__ void d4r_wmma_swap_test(float* out) {
  out[threadIdx.x] = from_other_half(threadIdx.x);
  out[LANES + threadIdx.x] = gfx11::detail::lane();
}

// The bare instruction. It is given b first, so that a lane holds part of a row of the result.
extern "C" __global__ void d4r_wmma_gfx1201(const _Float16* a, const _Float16* b, const float* c, float* out,
                                            unsigned steps) {
  Accumulator sums;
  for (int i = 0; i < SUMS; ++i) sums[i] = c[16 * line() + row_of(i)];
  for (unsigned step = 0; step < steps; ++step) sums = multiply(load(b), load(a), sums);
  for (int i = 0; i < SUMS; ++i) out[16 * line() + row_of(i)] = sums[i];
}

// Written for gfx11, and the same on every target.
extern "C" __global__ void d4r_wmma_legacy_contract(const _Float16* a, const _Float16* b, const float* c,
                                                    float* out, unsigned steps) {
  const int group = threadIdx.x / 16;
  gfx11::Operand row, column;
  for (int k = 0; k < 16; ++k) row[k] = a[16 * line() + k], column[k] = b[16 * line() + k];
  Accumulator sums;
  for (int i = 0; i < SUMS; ++i) sums[i] = c[16 * (GROUPS * i + group) + line()];
  for (unsigned step = 0; step < steps; ++step) sums = gfx11::wmma_f32_16x16x16_f16(row, column, sums);
  for (int i = 0; i < SUMS; ++i) out[16 * (GROUPS * i + group) + line()] = sums[i];
}

// The sums go on as the operand of a product with the identity. The probe's sums are exact in f16.
extern "C" __global__ void d4r_wmma_upstream_contract(const _Float16* a, const _Float16* b, const float* c,
                                                      float* out, unsigned steps) {
  Accumulator sums;
  for (int i = 0; i < SUMS; ++i) sums[i] = c[16 * row_of(i) + line()];
  for (unsigned step = 0; step < steps; ++step) sums = multiply(load(a), load(b), sums);
  Fragment identity;
  for (int slot = 0; slot < SLOTS; ++slot) identity[slot] = k_of(slot) == line();
  sums = multiply(identity, as_operand(sums), Accumulator{});
  for (int i = 0; i < SUMS; ++i) out[16 * row_of(i) + line()] = sums[i];
}
