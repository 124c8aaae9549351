// examples/tiled_gemm.py in HIP C++, with the same tiling.
using half4 = _Float16 __attribute__((ext_vector_type(4)));
using half8 = _Float16 __attribute__((ext_vector_type(8)));

// A lane's operand is PIECES runs of 8 halves, PIECE_STEP apart, and its results are RESULT_STEP rows apart.
#if defined(__gfx1100__)
constexpr int PIECES = 2, PIECE_STEP = 8, LANE_STEP = 0, K = 16, RESULT_STEP = 2, BUFFER_FLAGS = 0x31004000;
#elif defined(__gfx1201__)
constexpr int PIECES = 1, PIECE_STEP = 0, LANE_STEP = 8, K = 16, RESULT_STEP = 1, BUFFER_FLAGS = 0x31004000;
#elif defined(__gfx1250__)
constexpr int PIECES = 2, PIECE_STEP = 16, LANE_STEP = 8, K = 32, RESULT_STEP = 1, BUFFER_FLAGS = 0;
#else
constexpr int PIECES = 1, PIECE_STEP = 0, LANE_STEP = 8, K = 32, RESULT_STEP = 1, BUFFER_FLAGS = 0x20000;
#endif
constexpr int WAVE = __AMDGCN_WAVEFRONT_SIZE__, THREADS = 4 * WAVE, ROW = 40;
constexpr int RESULTS = 256 / WAVE, RUNS = 64 / WAVE;
using Sums = float __attribute__((ext_vector_type(RESULTS)));
using Part = _Float16 __attribute__((ext_vector_type(8 * PIECES)));

__device__ Sums multiply(Part a, Part b, Sums c) {
#if defined(__gfx950__)
  return __builtin_amdgcn_mfma_f32_16x16x32_f16(a, b, c, 0, 0, 0);
#elif defined(__gfx942__)
  c = __builtin_amdgcn_mfma_f32_16x16x16f16(a.lo, b.lo, c, 0, 0, 0);
  return __builtin_amdgcn_mfma_f32_16x16x16f16(a.hi, b.hi, c, 0, 0, 0);
#elif defined(__gfx1100__)
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c);
#elif defined(__gfx1250__)
  return __builtin_amdgcn_wmma_f32_16x16x32_f16(false, a, false, b, 0, c, false, false);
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
    for (int run = 0; run < 32 / K; run++) {
      auto part = [&](_Float16* lds, int tile) {
        _Float16* first = &lds[(tile * 16 + lane % 16) * ROW + run * K + lane / 16 * LANE_STEP];
        half8 pieces[PIECES];
        for (int i = 0; i < PIECES; i++) pieces[i] = *(half8*)&first[i * PIECE_STEP];
        return __builtin_bit_cast(Part, pieces);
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
        int y = row + (2 * i + wave_m) * 16 + lane / 16 * (RESULT_STEP == 1 ? RESULTS : 1) + e * RESULT_STEP;
        int x = col + (2 * j + wave_n) * 16 + lane % 16;
        if (y < m && x < n) c[y * n + x] = sums[i][j][e];
      }
}
