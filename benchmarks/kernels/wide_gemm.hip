// mfma_gemm.hip with four times the tile: a lane holds 256 sums, and over 300 registers in all.
#include "gemm_common.h"

constexpr int BLOCKS = TILE / 16;

extern "C" __global__ void __launch_bounds__(THREADS)
wide_gemm(const f16* __restrict__ a, const f16* __restrict__ b, float* __restrict__ c, int m, int n, int k) {
  __shared__ LdsTile a_tiles[2], b_tiles[2];
  a += size_t(blockIdx.y) * 2 * TILE * k;
  b += size_t(blockIdx.x) * 2 * TILE * k;
  const int wave = threadIdx.x / 64, line = threadIdx.x % 16, first = threadIdx.x % 64 / 16 * 4;
  c += size_t(blockIdx.y * 2 + wave / 2) * TILE * n + (blockIdx.x * 2 + wave % 2) * TILE;

  vec<float, 4> sums[BLOCKS][BLOCKS] = {};
  for (int done = 0; done < k; done += TILE_K) {
    for (int half = 0; half < 2; ++half) {
      a_tiles[half].fill(a + half * TILE * k + done, k);
      b_tiles[half].fill(b + half * TILE * k + done, k);
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < TILE_K; step += 16) {
      vec<f16, 4> a_blocks[BLOCKS], b_blocks[BLOCKS];
#pragma unroll
      for (int i = 0; i < BLOCKS; ++i) {
        a_blocks[i] = a_tiles[wave / 2].read<4>(16 * i + line, step + first);
        b_blocks[i] = b_tiles[wave % 2].read<4>(16 * i + line, step + first);
      }
#pragma unroll
      for (int i = 0; i < BLOCKS; ++i)
#pragma unroll
        for (int j = 0; j < BLOCKS; ++j)
          sums[i][j] = __builtin_amdgcn_mfma_f32_16x16x16f16(a_blocks[i], b_blocks[j], sums[i][j], 0, 0, 0);
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < BLOCKS; ++i)
#pragma unroll
    for (int element = 0; element < 4; ++element)
#pragma unroll
      for (int j = 0; j < BLOCKS; ++j) c[(16 * i + first + element) * n + 16 * j + line] = sums[i][j][element];
}
