// The examples' LDS-tiled GEMM with fp8 inputs: MFMA on gfx942, and WMMA on gfx1201.
// Their tiles hold f16, so each element there is a pair of fp8 codes.
#include "gemm_common.h"

#ifdef __GFX9__
constexpr int WAVE = 64;
#define MULTIPLY(a, b, c) \
  __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(__builtin_bit_cast(long, a), __builtin_bit_cast(long, b), c, 0, 0, 0)
#else
constexpr int WAVE = 32;
using Words = vec<int, 2>;
#define MULTIPLY(a, b, c) \
  __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(__builtin_bit_cast(Words, a), __builtin_bit_cast(Words, b), c)
#endif

// A wave computes DOWN × ACROSS blocks of 16 × 16. A lane holds four pairs of a block of a or b.
constexpr int DOWN = WAVE / 16, ACROSS = 4, SUMS = 256 / WAVE, STEP = WAVE / 16 * 4;

extern "C" __global__ void __launch_bounds__(THREADS)
fp8_gemm(const f16* __restrict__ a, const f16* __restrict__ b, float* __restrict__ c, int m, int n, int k) {
  __shared__ LdsTile a_tile, b_tile;
  const int pairs = k / 2;
  a += size_t(blockIdx.y) * TILE * pairs;
  b += size_t(blockIdx.x) * TILE * pairs;
  c += size_t(blockIdx.y) * TILE * n + blockIdx.x * TILE;

  const int wave = threadIdx.x / WAVE, wave_row = wave / 2 * 16 * DOWN, wave_column = wave % 2 * 16 * ACROSS;
  const int line = threadIdx.x % 16, part = threadIdx.x % WAVE / 16;

  vec<float, SUMS> sums[DOWN][ACROSS] = {};
  for (int done = 0; done < pairs; done += TILE_K) {
    a_tile.fill(a + done, pairs);
    b_tile.fill(b + done, pairs);
    __syncthreads();

    for (int step = 0; step < TILE_K; step += STEP) {
      vec<f16, 4> a_blocks[DOWN], b_blocks[ACROSS];
      for (int i = 0; i < DOWN; ++i) a_blocks[i] = a_tile.read<4>(wave_row + 16 * i + line, step + 4 * part);
      for (int j = 0; j < ACROSS; ++j) b_blocks[j] = b_tile.read<4>(wave_column + 16 * j + line, step + 4 * part);
      for (int i = 0; i < DOWN; ++i)
        for (int j = 0; j < ACROSS; ++j) sums[i][j] = MULTIPLY(a_blocks[i], b_blocks[j], sums[i][j]);
    }
    __syncthreads();
  }

  for (int i = 0; i < DOWN; ++i)
    for (int element = 0; element < SUMS; ++element) {
      float* row = c + (wave_row + 16 * i + SUMS * part + element) * n + wave_column + line;
      for (int j = 0; j < ACROSS; ++j) row[16 * j] = sums[i][j][element];
    }
}
