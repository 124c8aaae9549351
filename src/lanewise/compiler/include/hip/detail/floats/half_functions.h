// Arithmetic, comparisons and integer conversions of __half and __half2.
#pragma once

#include <hip/detail/floats/sixteen_bits.h>
#include <hip/hip_runtime.h>

// HIP ignores the suffix: to an integer it truncates, and from one it rounds to nearest.
#define __lanewise_half_integer_mode(T, name, mode)                                      \
  __lanewise_anywhere T __half2##name##_##mode(__half x) { return x.__value(); }         \
  __lanewise_anywhere __half __##name##2half_##mode(T x) { return __lanewise::to_half(x); }
#define __lanewise_half_integer(T, name)                                                 \
  __lanewise_half_integer_mode(T, name, rn) __lanewise_half_integer_mode(T, name, rz)    \
  __lanewise_half_integer_mode(T, name, rd) __lanewise_half_integer_mode(T, name, ru)
__lanewise_half_integer(short, short) __lanewise_half_integer(unsigned short, ushort)
__lanewise_half_integer(int, int) __lanewise_half_integer(unsigned, uint)
__lanewise_half_integer(long long, ll) __lanewise_half_integer(unsigned long long, ull)

__lanewise_comparisons_16(__half, __half2, half)
__lanewise_signs_and_extremes_16(__half, __half2, half)
__lanewise_functions_16(__half, __half2, half)

// In HIP these six treat NaN as their namesakes without the u do.
#define __lanewise_half_both(relation) \
  __lanewise_anywhere bool __hb##relation##u2(__half2 a, __half2 b) { return __hb##relation##2(a, b); }
__lanewise_half_both(eq) __lanewise_half_both(ne) __lanewise_half_both(lt)
__lanewise_half_both(le) __lanewise_half_both(gt) __lanewise_half_both(ge)

// NaN passes through.
__lanewise_anywhere __half __clamp_01(__half x) {
  return x.__value() < 0 ? __lanewise::to_half(0) : x.__value() > 1 ? __lanewise::to_half(1) : x;
}

// The _rn forms are never fused with a neighbouring operation.
#define __lanewise_half_arithmetic(name, op)                                                                      \
  __lanewise_anywhere __half __h##name(__half a, __half b) { return __lanewise::to_half(a.__value() op b.__value()); } \
  __lanewise_anywhere __half2 __h##name##2(__half2 a, __half2 b) { return a.data op b.data; }                     \
  __lanewise_anywhere __half __h##name##_rn(__half a, __half b) {                                                 \
    _Pragma("clang fp contract(off)") return __lanewise::to_half(a.__value() op b.__value());                     \
  }                                                                                                               \
  __lanewise_anywhere __half2 __h##name##2_rn(__half2 a, __half2 b) {                                             \
    _Pragma("clang fp contract(off)") return a.data op b.data;                                                    \
  }                                                                                                               \
  __lanewise_anywhere __half __h##name##_sat(__half a, __half b) { return __clamp_01(__h##name(a, b)); }          \
  __lanewise_anywhere __half2 __h##name##2_sat(__half2 a, __half2 b) {                                            \
    return __half2(__h##name##_sat(a.x, b.x), __h##name##_sat(a.y, b.y));                                         \
  }
__lanewise_half_arithmetic(add, +) __lanewise_half_arithmetic(sub, -) __lanewise_half_arithmetic(mul, *)

__lanewise_anywhere __half __hdiv(__half a, __half b) { return __lanewise::to_half(a.__value() / b.__value()); }
__lanewise_anywhere __half2 __h2div(__half2 a, __half2 b) { return a.data / b.data; }

__lanewise_device __half __hfma(__half a, __half b, __half c) {
  return __lanewise::to_half(__builtin_fmaf16(a.__value(), b.__value(), c.__value()));
}
__lanewise_device __half2 __hfma2(__half2 a, __half2 b, __half2 c) {
  return __builtin_elementwise_fma(a.data, b.data, c.data);
}
__lanewise_device __half __hfma_sat(__half a, __half b, __half c) { return __clamp_01(__hfma(a, b, c)); }
__lanewise_device __half2 __hfma2_sat(__half2 a, __half2 b, __half2 c) {
  return __half2(__hfma_sat(a.x, b.x, c.x), __hfma_sat(a.y, b.y, c.y));
}

// `saturate` sets the instruction's clamp bit, which does not limit the result to [0, 1].
__lanewise_device float amd_mixed_dot(__half2 a, __half2 b, float sum, [[maybe_unused]] bool saturate) {
#if __has_builtin(__builtin_amdgcn_fdot2)
  return saturate ? __builtin_amdgcn_fdot2(a.data, b.data, sum, true) : __builtin_amdgcn_fdot2(a.data, b.data, sum, false);
#else
  return __builtin_fmaf(a.data.y, b.data.y, __builtin_fmaf(a.data.x, b.data.x, sum));
#endif
}

#define __lanewise_half_loads(T)                                      \
  __lanewise_device T __ldca(const T* address) { return *address; }   \
  __lanewise_device T __ldcg(const T* address) { return *address; }   \
  __lanewise_device T __ldcs(const T* address) { return *address; }
__lanewise_half_loads(__half) __lanewise_half_loads(__half2)

__lanewise_atomic_add_16(__half, _Float16)
#if __has_builtin(__builtin_amdgcn_flat_atomic_fadd_v2f16)
__lanewise_atomic_add_pair_by_instruction(__half2, _Float16_2, __builtin_amdgcn_flat_atomic_fadd_v2f16)
#else
__lanewise_atomic_add_pair_by_loop(__half2)
#endif
