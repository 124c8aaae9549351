#include "twins.h"

// Every element of `tile` but the last is written, and with FIXED that one too.
#define TILE(Type)                           \
  __shared__ Type tile[128];                 \
  if (T < 127 || FIXED) tile[T] = Type(data[T]); \
  __syncthreads()

TWINS(lds_to_global) {
  TILE(int);
  const int value = tile[127 - T];  // lds_to_global
  out[T] = 3 * value;
}

TWINS(lds_to_address) {
  TILE(int);
  const int index = tile[127 - T];  // lds_to_address
  out[T] = data[index & 127];
}

TWINS(lds_to_branch) {
  TILE(int);
  const int key = tile[127 - T];  // lds_to_branch
  if (key == 42) out[T] = 1;
}

TWINS(lds_through_minimum) {
  TILE(float);
  const float value = tile[127 - T];  // lds_through_minimum
  out[T] = fminf(value, 5.0f);
}

TWINS(lds_through_lanes) {
  TILE(int);
  int sum = tile[127 - T];  // lds_through_lanes
  for (int step = 1; step < 32; step *= 2) sum += __shfl_xor(sum, step);
  if (T == 7) out[0] = sum;
}

TWINS(lds_through_lds) {
  __shared__ int second[128];
  TILE(int);
  second[T] = tile[127 - T] + 1;  // lds_through_lds
  __syncthreads();
  out[T] = second[T ^ 64];
}

TWINS(lds_counter) {
  __shared__ int total;
  if (FIXED && T == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, T);  // lds_counter
  __syncthreads();
  out[T] = total;
}

TWINS(one_byte_of_lds) {
  TILE(char);
  out[T] = tile[127 - T];  // one_byte_of_lds
}

TWINS(scratch_to_global) {
  volatile int own[40];
  for (int i = 0; i < 39 + FIXED; ++i) own[i] = i;
  out[T] = own[opaque(39)];  // scratch_to_global
}

// Row 3 of A is left unwritten. It spoils row 3 of the product, and no other.
__device__ inline void multiply_with_unwritten_row(int* out, int unwanted_row) {
  __shared__ _Float16 a[16][16];
  for (int i = T; i < 256; i += 128)
    if (i / 16 != 3) a[i / 16][i % 16] = 1;
  __syncthreads();
  if (T >= warpSize) return;
#if defined(__GFX9__)
  constexpr int INPUTS = 4, OUTPUTS = 4;
#elif defined(__GFX11__) || defined(__gfx1250__)
  constexpr int INPUTS = 16, OUTPUTS = 8;
#else
  constexpr int INPUTS = 8, OUTPUTS = 8;
#endif
  _Float16 __attribute__((ext_vector_type(INPUTS))) row, ones = 1;
  float __attribute__((ext_vector_type(OUTPUTS))) sums = 0;
  __builtin_memcpy(&row, a[T % 16], sizeof row);  // through_matrix
#if defined(__GFX9__)
  sums = __builtin_amdgcn_mfma_f32_16x16x16f16(row, ones, sums, 0, 0, 0);
#elif defined(__GFX11__)
  sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(row, ones, sums);
#elif defined(__gfx1250__)
  sums = __builtin_amdgcn_wmma_f32_16x16x32_f16(false, row, false, ones, 0, sums, false, false);
#elif defined(__GFX12__)
  sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(row, ones, sums);
#endif
  for (int i = 0; i < OUTPUTS; ++i) {
#ifdef __GFX11__
    const int own_row = 2 * i + T / 16;
#else
    const int own_row = T / 16 * OUTPUTS + i;
#endif
    if (own_row != unwanted_row) out[16 * own_row + T % 16] = sums[i];
  }
}

TWINS(through_matrix) { multiply_with_unwritten_row(out, opaque(FIXED ? 3 : 4)); }

SOUND(selected_away) {
  constexpr bool FIXED = false;
  TILE(int);
  const int value = opaque(tile[127 - T]);
  out[T] = T == 0 ? 0 : value;
}

SOUND(masked_away) {
  __shared__ int words[128];
  reinterpret_cast<short*>(words)[2 * T] = T;
  __syncthreads();
  out[T] = opaque(words[127 - T]) & 0xFFFF;
}

// Lane 0 holds an undefined amount, and sits the atomic out.
SOUND(inactive_at_atomic) {
  __shared__ int amounts[128], total;
  if (T != 0) amounts[T] = 1;
  else total = 0;
  __syncthreads();
  const int amount = opaque(amounts[opaque(T)]);
  if (T != 0) out[T] = atomicAdd(&total + opaque(0), amount);
}

SOUND(padded_structure) {
  struct alignas(8) Pair {
    char tag;
    int value;
  };
  __shared__ Pair pairs[128];
  pairs[T].tag = 1, pairs[T].value = T;
  __syncthreads();
  reinterpret_cast<Pair*>(out)[T] = pairs[127 - T];
}

SOUND(write_all_but_last_byte) {
  for (int i = T; i < 511; i += 128) reinterpret_cast<char*>(data)[i] = 1;
}

SOUND(increment) {
  out[T] = data[T] + 1;  // increment
}

SOUND(count_in_first) {
  atomicAdd(data, 1);  // count_in_first
}

#if defined(__GFX9__) || defined(__gfx1250__)
// The last of 128 elements is undefined, and all are copied to LDS without passing through registers.
TWINS(copied_to_lds) {
  __shared__ int tile[128];
  using Global = __attribute__((address_space(1))) int*;
  using Lds = __attribute__((address_space(3))) int*;
#ifdef __GFX9__
  __builtin_amdgcn_global_load_lds(Global(data + T), Lds(tile + T / 64 * 64), 4, 0, 0);  // copied_to_lds
  __builtin_amdgcn_s_waitcnt(0);
#else
  __builtin_amdgcn_global_load_async_to_lds_b32(Global(data + T), Lds(tile + T), 0, 0);  // copied_to_lds
  __builtin_amdgcn_s_wait_asynccnt(0);
#endif
  __syncthreads();
  const int value = opaque(tile[127 - T]);
  if (T != 0 || !FIXED) out[T] = value + 1;
}
#endif

#ifdef __gfx950__
// What lane 0 loads is undefined, and goes to the first element of lanes 0 to 3.
TWINS(transposed) {
  using Four = short __attribute__((ext_vector_type(4)));
  __shared__ Four tile[128];
  if (T != 0) tile[T] = T;
  __syncthreads();
  using Lds = __attribute__((address_space(3))) Four*;
  const Four four = __builtin_amdgcn_ds_read_tr16_b64_v4i16(Lds(tile + T));  // transposed
  out[T] = four.y + four.z + four.w + (T < 3 + FIXED ? 0 : four.x);
}
#endif
