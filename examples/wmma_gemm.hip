// An LDS-tiled f16 GEMM on the WMMA matrix cores.
//
//   lanewise run --target gfx1100 examples/wmma_gemm.hip [SIZE]
//   lanewise run --target gfx1201 examples/wmma_gemm.hip [SIZE]
//   lanewise run --target gfx1250 examples/wmma_gemm.hip [SIZE]

#include "gemm_common.h"

#ifdef __GFX9__
#error "This WMMA needs gfx1100, gfx1201 or gfx1250. For gfx942 and gfx950, see mfma_gemm.hip."
#endif

// Of a 16 × STEP block of a or b, a lane holds part of row `lane % 16`. Of a block of c it holds eight
// elements of column `lane % 16`. The generations differ in how the wave's two halves share them.
#ifdef __GFX11__
#define WMMA __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
constexpr int STEP = 16, FRAGMENT = 16;
__device__ inline int first_column(int half) { return 0; }
__device__ inline int row_of_sum(int half, int element) { return 2 * element + half; }
#else
#ifdef __gfx1250__
#define WMMA(a, b, c) __builtin_amdgcn_wmma_f32_16x16x32_f16(false, a, false, b, 0, c, false, false)
constexpr int STEP = 32, FRAGMENT = 16;
#else
#define WMMA __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
constexpr int STEP = 16, FRAGMENT = 8;
#endif
__device__ inline int first_column(int half) { return FRAGMENT * half; }
__device__ inline int row_of_sum(int half, int element) { return 8 * half + element; }
#endif

// Eight waves of 32 lanes each compute 32 × 64 elements of the tile, as 2 × 4 blocks of 16 × 16.
constexpr int BLOCKS_DOWN = 2, BLOCKS_ACROSS = 4;

extern "C" __global__ void __launch_bounds__(THREADS)
wmma_gemm(const f16* __restrict__ a, const f16* __restrict__ b, float* __restrict__ c, int m, int n, int k) {
  __shared__ LdsTile a_tile, b_tile;
  a += size_t(blockIdx.y) * TILE * k;
  b += size_t(blockIdx.x) * TILE * k;
  c += size_t(blockIdx.y) * TILE * n + blockIdx.x * TILE;

  const int wave = threadIdx.x / 32, wave_row = wave / 2 * 32, wave_column = wave % 2 * 64;
  const int lane = threadIdx.x % 32, line = lane % 16, half = lane / 16;

  vec<float, 8> sums[BLOCKS_DOWN][BLOCKS_ACROSS] = {};
  for (int done = 0; done < k; done += TILE_K) {
    a_tile.fill(a + done, k);
    b_tile.fill(b + done, k);
    __syncthreads();

    for (int step = 0; step < TILE_K; step += STEP) {
      const int column = step + first_column(half);
      vec<f16, FRAGMENT> a_blocks[BLOCKS_DOWN], b_blocks[BLOCKS_ACROSS];
      for (int i = 0; i < BLOCKS_DOWN; ++i)
        a_blocks[i] = a_tile.read<FRAGMENT>(wave_row + 16 * i + line, column);
      for (int j = 0; j < BLOCKS_ACROSS; ++j)
        b_blocks[j] = b_tile.read<FRAGMENT>(wave_column + 16 * j + line, column);
      for (int i = 0; i < BLOCKS_DOWN; ++i)
        for (int j = 0; j < BLOCKS_ACROSS; ++j) sums[i][j] = WMMA(a_blocks[i], b_blocks[j], sums[i][j]);
    }
    __syncthreads();
  }

  for (int i = 0; i < BLOCKS_DOWN; ++i)
    for (int element = 0; element < 8; ++element) {
      float* row = c + (wave_row + 16 * i + row_of_sum(half, element)) * n + wave_column + line;
      for (int j = 0; j < BLOCKS_ACROSS; ++j) row[16 * j] = sums[i][j][element];
    }
}

int main(int argc, char** argv) { return run_gemm<wmma_gemm>("wmma_gemm", argc, argv); }
