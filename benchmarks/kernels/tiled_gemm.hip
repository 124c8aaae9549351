// examples/tiled_gemm.py in HIP C++, with the same tiling, for gfx942, gfx950 and gfx1201.
using half4 = _Float16 __attribute__((ext_vector_type(4)));
using half8 = _Float16 __attribute__((ext_vector_type(8)));

constexpr int WAVE = __AMDGCN_WAVEFRONT_SIZE__, THREADS = 4 * WAVE, ROW = 40;
constexpr int RESULTS = 256 / WAVE, RUNS = 64 / WAVE, BUFFER_FLAGS = WAVE == 64 ? 0x20000 : 0x31004000;
using Sums = float __attribute__((ext_vector_type(RESULTS)));

__device__ Sums multiply(half8 a, half8 b, Sums c) {
#if defined(__gfx950__)
  return __builtin_amdgcn_mfma_f32_16x16x32_f16(a, b, c, 0, 0, 0);
#elif defined(__gfx942__)
  c = __builtin_amdgcn_mfma_f32_16x16x16f16(a.lo, b.lo, c, 0, 0, 0);
  return __builtin_amdgcn_mfma_f32_16x16x16f16(a.hi, b.hi, c, 0, 0, 0);
#else
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c);
#endif
}

extern "C" __global__ __launch_bounds__(THREADS) void gemm(_Float16* a, _Float16* b, float* c, int m, int n, int k) {
  alignas(16) __shared__ _Float16 a_lds[64 * ROW], b_lds[64 * ROW];
  int row = blockIdx.x * 64, col = blockIdx.y * 64;
  int thread = threadIdx.x, lane = thread % WAVE, wave_m = thread / WAVE / 2, wave_n = thread / WAVE % 2;
  auto a_rows = __builtin_amdgcn_make_buffer_rsrc(a + row * k, 0, (m - row) * k * 2, BUFFER_FLAGS);
  auto b_rows = __builtin_amdgcn_make_buffer_rsrc(b + col * k, 0, (n - col) * k * 2, BUFFER_FLAGS);

  Sums sums[2][2] = {};
  for (int k0 = 0; k0 < k; k0 += 32) {
    auto stage = [&](_Float16* lds, auto rows) {
      half8 held[RUNS];
      for (int i = 0; i < RUNS; i++) {
        int offset = (thread / 4 + i * THREADS / 4) * k + thread % 4 * 8 + k0;
        held[i] = __builtin_bit_cast(half8, __builtin_amdgcn_raw_buffer_load_b128(rows, 2 * offset, 0, 0));
      }
      for (int i = 0; i < RUNS; i++) *(half8*)&lds[(thread / 4 + i * THREADS / 4) * ROW + thread % 4 * 8] = held[i];
    };
    stage(a_lds, a_rows);
    stage(b_lds, b_rows);
    __syncthreads();
    for (int run = 0; run < RUNS; run++) {
      auto part = [&](_Float16* lds, int tile) {
        return *(half8*)&lds[(tile * 16 + lane % 16) * ROW + run * 16 + lane / 16 * 8];
      };
      for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
          sums[i][j] = multiply(part(a_lds, 2 * i + wave_m), part(b_lds, 2 * j + wave_n), sums[i][j]);
    }
    __syncthreads();
  }

  for (int i = 0; i < 2; i++)
    for (int j = 0; j < 2; j++)
      for (int e = 0; e < RESULTS; e++) {
        int y = row + (2 * i + wave_m) * 16 + lane / 16 * RESULTS + e, x = col + (2 * j + wave_n) * 16 + lane % 16;
        if (y < m && x < n) c[y * n + x] = sums[i][j][e];
      }
}
