// clang cannot see into inline assembly, so it leaves each of these too close unless `fixed`.
template <class T, int N>
using vec = T __attribute__((ext_vector_type(N)));

#ifdef __GFX9__
#define PAD "s_nop 7"
#define MULTIPLY "v_mfma_f32_16x16x16_f16 v[40:43], v[44:45], v[46:47], 0"
#define DEPEND "v_mfma_f32_16x16x16_f16 v[48:51], v[40:41], v[46:47], 0"
#else
#define PAD "v_nop\nv_nop\nv_nop\nv_nop\nv_nop"
#if defined(__gfx1250__)
#define MULTIPLY "v_wmma_f32_16x16x32_f16 v[40:47], v[48:55], v[48:55], 0"
#define DEPEND "v_wmma_f32_16x16x32_f16 v[56:63], v[40:47], v[48:55], 0"
#elif defined(__GFX12__)
#define MULTIPLY "v_wmma_f32_16x16x16_f16 v[40:47], v[48:51], v[48:51], 0"
#define DEPEND "v_wmma_f32_16x16x16_f16 v[56:63], v[40:43], v[48:51], 0"
#else
#define MULTIPLY "v_wmma_f32_16x16x16_f16 v[40:47], v[48:55], v[48:55], 0"
#define DEPEND "v_wmma_f32_16x16x16_f16 v[56:63], v[40:47], v[48:55], 0"
#endif
#endif

extern "C" __global__ void chain(int fixed) {
  asm volatile(MULTIPLY ::"s"(fixed) : "v63");  // first
  if (fixed) asm volatile(PAD);
  asm volatile(DEPEND);  // second
}

// What clang does see: each kernel uses a product at once, in one way or another.
#define USES(name, A, B, C, ...)                                           \
  extern "C" __global__ void name##_stored(A* as, B* bs, C* cs) {          \
    const A a = as[threadIdx.x];                                           \
    const B b = bs[threadIdx.x];                                           \
    const C c = cs[threadIdx.x];                                           \
    cs[threadIdx.x] = __builtin_amdgcn_##__VA_ARGS__;                      \
  }                                                                        \
  extern "C" __global__ void name##_squared(A* as, B* bs, C* cs) {         \
    const A a = as[threadIdx.x];                                           \
    const B b = bs[threadIdx.x];                                           \
    const C c = cs[threadIdx.x], d = __builtin_amdgcn_##__VA_ARGS__;       \
    cs[threadIdx.x] = d * d;                                               \
  }                                                                        \
  extern "C" __global__ void name##_chained(A* as, B* bs, C* cs) {         \
    A a = as[threadIdx.x];                                                 \
    const B b = bs[threadIdx.x];                                           \
    C c = cs[threadIdx.x];                                                 \
    const C d = __builtin_amdgcn_##__VA_ARGS__;                            \
    __builtin_memcpy(&a, &d, sizeof a < sizeof d ? sizeof a : sizeof d);   \
    cs[threadIdx.x] = __builtin_amdgcn_##__VA_ARGS__;                      \
  }

using h4 = vec<_Float16, 4>;
using h8 = vec<_Float16, 8>;
using h16 = vec<_Float16, 16>;
using h32 = vec<_Float16, 32>;
using f4 = vec<float, 4>;
using f8 = vec<float, 8>;
using f16 = vec<float, 16>;
using f32 = vec<float, 32>;
using d4 = vec<double, 4>;
using i8 = vec<int, 8>;

#ifdef __GFX9__
USES(two_passes, h4, h4, f4, mfma_f32_4x4x4f16(a, b, c, 0, 0, 0))
USES(four_passes, h4, h4, f4, mfma_f32_16x16x16f16(a, b, c, 0, 0, 0))
USES(eight_passes, h4, h4, f16, mfma_f32_32x32x8f16(a, b, c, 0, 0, 0))
USES(sixteen_passes, h4, h4, f32, mfma_f32_32x32x4f16(a, b, c, 0, 0, 0))
USES(singles, float, float, f4, mfma_f32_16x16x4f32(a, b, c, 0, 0, 0))
USES(few_doubles, double, double, double, mfma_f64_4x4x4f64(a, b, c, 0, 0, 0))
USES(doubles, double, double, d4, mfma_f64_16x16x4f64(a, b, c, 0, 0, 0))
USES(sparse, h4, h8, f4, smfmac_f32_16x16x32_f16(a, b, c, threadIdx.x, 0, 0))
#ifdef __gfx950__
USES(fp8, i8, i8, f4, mfma_scale_f32_16x16x128_f8f6f4(a, b, c, 0, 0, 0, threadIdx.x, 0, threadIdx.x))
USES(fp4, i8, i8, f4, mfma_scale_f32_16x16x128_f8f6f4(a, b, c, 4, 4, 0, threadIdx.x, 0, threadIdx.x))
#endif
#elif defined(__gfx1250__)
USES(halves, h16, h16, f8, wmma_f32_16x16x32_f16(false, a, false, b, 0, c, false, false))
USES(sparse, h16, h32, f8, swmmac_f32_16x16x64_f16(false, a, false, b, c, threadIdx.x, false, false))
#elif defined(__GFX12__)
USES(halves, h8, h8, f8, wmma_f32_16x16x16_f16_w32_gfx12(a, b, c))
#else
USES(halves, h16, h16, f8, wmma_f32_16x16x16_f16_w32(a, b, c))
#endif
