// bfloat16 with CUDA's interface: __hip_bfloat16 and __hip_bfloat162. Arithmetic is done in float and rounded.
#pragma once

#include <hip/detail/floats/bfloat16_types.h>
#include <hip/detail/floats/sixteen_bits.h>

#define __lanewise_B __hip_bfloat16
#define __lanewise_B2 __hip_bfloat162

__lanewise_anywhere float __bfloat162float(__lanewise_B x) { return x; }
__lanewise_anywhere __lanewise_B __float2bfloat16(float x) { return x; }
__lanewise_anywhere __lanewise_B __double2bfloat16(double x) { return x; }
__lanewise_anywhere __lanewise_B __int2bfloat16_rn(int x) { return x; }

__lanewise_moves_16(__lanewise_B, __lanewise_B2, bfloat16)
__lanewise_comparisons_16(__lanewise_B, __lanewise_B2, bfloat16)
__lanewise_signs_and_extremes_16(__lanewise_B, __lanewise_B2, bfloat16)

#define HIPRT_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define HIPRT_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define HIPRT_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define HIPRT_ONE_BF16 __ushort_as_bfloat16(0x3F80)
#define HIPRT_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7F7F)
#define HIPRT_INF_BF16 __ushort_as_bfloat16(0x7F80)
#define HIPRT_NAN_BF16 __ushort_as_bfloat16(0x7FFF)

#define __lanewise_bfloat16_pairwise(pair_function, function)                              \
  __lanewise_anywhere __lanewise_B2 pair_function(__lanewise_B2 a, __lanewise_B2 b) {      \
    return __lanewise_B2(function(a.x, b.x), function(a.y, b.y));                          \
  }
#define __lanewise_bfloat16_operator(T, op, function)                                      \
  __lanewise_anywhere T operator op(const T& a, const T& b) { return function(a, b); }     \
  __lanewise_anywhere T& operator op##=(T& a, const T& b) { return a = function(a, b); }
#define __lanewise_bfloat16_arithmetic(op, function, pair_function)                                          \
  __lanewise_anywhere __lanewise_B function(__lanewise_B a, __lanewise_B b) { return float(a) op float(b); } \
  __lanewise_bfloat16_pairwise(pair_function, function)                                                      \
  __lanewise_bfloat16_operator(__lanewise_B, op, function) __lanewise_bfloat16_operator(__lanewise_B2, op, pair_function)

__lanewise_bfloat16_arithmetic(+, __hadd, __hadd2) __lanewise_bfloat16_arithmetic(-, __hsub, __hsub2)
__lanewise_bfloat16_arithmetic(*, __hmul, __hmul2) __lanewise_bfloat16_arithmetic(/, __hdiv, __h2div)
__lanewise_bfloat16_pairwise(__hmin2, __hmin) __lanewise_bfloat16_pairwise(__hmax2, __hmax)
__lanewise_bfloat16_pairwise(__hadd2_rn, __hadd) __lanewise_bfloat16_pairwise(__hsub2_rn, __hsub)
__lanewise_bfloat16_pairwise(__hmul2_rn, __hmul)
__lanewise_anywhere __lanewise_B __hadd_rn(__lanewise_B a, __lanewise_B b) { return a + b; }
__lanewise_anywhere __lanewise_B __hsub_rn(__lanewise_B a, __lanewise_B b) { return a - b; }
__lanewise_anywhere __lanewise_B __hmul_rn(__lanewise_B a, __lanewise_B b) { return a * b; }

#define __lanewise_bfloat16_step(T, op, one)                                \
  __lanewise_anywhere T& operator op##op(T& a) { return a op##= one; }      \
  __lanewise_anywhere T operator op##op(T& a, int) {                        \
    T before = a;                                                           \
    op##op a;                                                               \
    return before;                                                          \
  }
#define __lanewise_bfloat16_unary(T, negate, one)                           \
  __lanewise_anywhere T operator+(const T& a) { return a; }                 \
  __lanewise_anywhere T operator-(const T& a) { return negate(a); }         \
  __lanewise_bfloat16_step(T, +, one) __lanewise_bfloat16_step(T, -, one)
__lanewise_bfloat16_unary(__lanewise_B, __hneg, HIPRT_ONE_BF16)
__lanewise_bfloat16_unary(__lanewise_B2, __hneg2, __bfloat162bfloat162(HIPRT_ONE_BF16))

// A pair is related if both halves are. In HIP, != and __hbneu2 need only one half to differ.
#define __lanewise_bfloat16_relation(op, relation, joined)                                                          \
  __lanewise_anywhere bool operator op(const __lanewise_B& a, const __lanewise_B& b) { return __h##relation(a, b); } \
  __lanewise_anywhere bool operator op(const __lanewise_B2& a, const __lanewise_B2& b) { return a.x op b.x joined a.y op b.y; } \
  __lanewise_anywhere bool __hb##relation##u2(__lanewise_B2 a, __lanewise_B2 b) {                                   \
    return __h##relation##u(a.x, b.x) joined __h##relation##u(a.y, b.y);                                            \
  }
__lanewise_bfloat16_relation(==, eq, &&) __lanewise_bfloat16_relation(!=, ne, ||)
__lanewise_bfloat16_relation(<, lt, &&) __lanewise_bfloat16_relation(<=, le, &&)
__lanewise_bfloat16_relation(>, gt, &&) __lanewise_bfloat16_relation(>=, ge, &&)

#ifdef __HIP__
#include <hip/hip_runtime.h>

__lanewise_functions_16(__lanewise_B, __lanewise_B2, bfloat16)

__lanewise_device __lanewise_B __hfma(__lanewise_B a, __lanewise_B b, __lanewise_B c) { return __builtin_fmaf(a, b, c); }
__lanewise_device __lanewise_B2 __hfma2(__lanewise_B2 a, __lanewise_B2 b, __lanewise_B2 c) {
  return __lanewise_B2(__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y));
}

__lanewise_atomic_add_16(__lanewise_B, __bf16)
#if __has_builtin(__builtin_amdgcn_flat_atomic_fadd_v2bf16)
typedef short __lanewise_shorts __attribute__((ext_vector_type(2)));
__lanewise_atomic_add_pair_by_instruction(__lanewise_B2, __lanewise_shorts, __builtin_amdgcn_flat_atomic_fadd_v2bf16)
#else
__lanewise_atomic_add_pair_by_loop(__lanewise_B2)
#endif
#endif

#undef __lanewise_B
#undef __lanewise_B2
