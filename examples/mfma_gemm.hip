// An LDS-tiled f16 GEMM on CDNA's matrix cores.
//
//   lanewise run --target gfx942 examples/mfma_gemm.hip [SIZE]

#include "gemm_common.h"

#if defined(__HIP_DEVICE_COMPILE__) && !defined(__GFX9__)
#error "MFMA needs gfx942 or gfx950. For gfx1100 and gfx1201, see wmma_gemm.hip."
#endif

// Four waves of 64 lanes each compute a 64 × 64 quarter of the tile, as 4 × 4 blocks of 16 × 16.
constexpr int BLOCKS = 4;

extern "C" __global__ void __launch_bounds__(THREADS)
mfma_gemm(const f16* __restrict__ a, const f16* __restrict__ b, float* __restrict__ c, int m, int n, int k) {
  __shared__ LdsTile a_tile, b_tile;
  a += size_t(blockIdx.y) * TILE * k;
  b += size_t(blockIdx.x) * TILE * k;
  c += size_t(blockIdx.y) * TILE * n + blockIdx.x * TILE;

  const int wave = threadIdx.x / 64, wave_row = wave / 2 * 64, wave_column = wave % 2 * 64;
  // Of a block of a or b, a lane holds four elements of row `line`, from column `first` on.
  // Of a block of c it holds four elements of column `line`, from row `first` on.
  const int lane = threadIdx.x % 64, line = lane % 16, first = lane / 16 * 4;

  vec<float, 4> sums[BLOCKS][BLOCKS] = {};
  for (int done = 0; done < k; done += TILE_K) {
    a_tile.fill(a + done, k);
    b_tile.fill(b + done, k);
    __syncthreads();

    for (int step = 0; step < TILE_K; step += 16) {
      vec<f16, 4> a_blocks[BLOCKS], b_blocks[BLOCKS];
      for (int i = 0; i < BLOCKS; ++i) {
        a_blocks[i] = a_tile.read<4>(wave_row + 16 * i + line, step + first);
        b_blocks[i] = b_tile.read<4>(wave_column + 16 * i + line, step + first);
      }
      for (int i = 0; i < BLOCKS; ++i)
        for (int j = 0; j < BLOCKS; ++j)
          sums[i][j] = __builtin_amdgcn_mfma_f32_16x16x16f16(a_blocks[i], b_blocks[j], sums[i][j], 0, 0, 0);
    }
    __syncthreads();
  }

  for (int i = 0; i < BLOCKS; ++i)
    for (int element = 0; element < 4; ++element) {
      float* row = c + (wave_row + 16 * i + first + element) * n + wave_column + line;
      for (int j = 0; j < BLOCKS; ++j) row[16 * j] = sums[i][j][element];
    }
}

int main(int argc, char** argv) { return run_gemm<mfma_gemm>("mfma_gemm", argc, argv); }
