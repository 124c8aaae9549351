// What half and bfloat16 have in common. T is the type, T2 its pair, and `name` its part of function names.
#pragma once

#include <hip/detail/traits.h>
#include <hip/hip_vector_types.h>

#define __lanewise_moves_16(T, T2, name)                                                                   \
  __lanewise_anywhere short __##name##_as_short(T x) { return __lanewise::bit_cast<short>(x); }            \
  __lanewise_anywhere unsigned short __##name##_as_ushort(T x) { return __##name##_as_short(x); }          \
  __lanewise_anywhere T __short_as_##name(short bits) { return __lanewise::bit_cast<T>(bits); }            \
  __lanewise_anywhere T __ushort_as_##name(unsigned short bits) { return __lanewise::bit_cast<T>(bits); }  \
  __lanewise_anywhere T2 make_##name##2(T low, T high) { return T2(low, high); }                           \
  __lanewise_anywhere T2 __halves2##name##2(T low, T high) { return T2(low, high); }                       \
  __lanewise_anywhere T2 __##name##2##name##2(T x) { return T2(x, x); }                                    \
  __lanewise_anywhere T __low2##name(T2 a) { return a.x; }                                                 \
  __lanewise_anywhere T __high2##name(T2 a) { return a.y; }                                                \
  __lanewise_anywhere T2 __low2##name##2(T2 a) { return T2(a.x, a.x); }                                    \
  __lanewise_anywhere T2 __high2##name##2(T2 a) { return T2(a.y, a.y); }                                   \
  __lanewise_anywhere T2 __lows2##name##2(T2 a, T2 b) { return T2(a.x, b.x); }                             \
  __lanewise_anywhere T2 __highs2##name##2(T2 a, T2 b) { return T2(a.y, b.y); }                            \
  __lanewise_anywhere T2 __lowhigh2highlow(T2 a) { return T2(a.y, a.x); }                                  \
  __lanewise_anywhere float __low2float(T2 a) { return __##name##2float(a.x); }                            \
  __lanewise_anywhere float __high2float(T2 a) { return __##name##2float(a.y); }                           \
  __lanewise_anywhere float2 __##name##22float2(T2 a) { return float2(__low2float(a), __high2float(a)); }  \
  __lanewise_anywhere T __float2##name##_rn(float x) { return __float2##name(x); }                         \
  __lanewise_anywhere T2 __floats2##name##2_rn(float low, float high) {                                    \
    return T2(__float2##name(low), __float2##name(high));                                                  \
  }                                                                                                        \
  __lanewise_anywhere T2 __float2##name##2_rn(float x) { return __floats2##name##2_rn(x, x); }             \
  __lanewise_anywhere T2 __float22##name##2_rn(float2 a) { return __floats2##name##2_rn(a.x, a.y); }

// A pair's comparison gives 1.0 or 0.0 in each half. A name that ends in u is also true of NaN.
#define __lanewise_comparison_16(T, T2, name, relation, holds)                                  \
  __lanewise_anywhere bool __h##relation(T left, T right) {                                     \
    float a = __##name##2float(left), b = __##name##2float(right);                              \
    return holds;                                                                               \
  }                                                                                             \
  __lanewise_anywhere T2 __h##relation##2(T2 a, T2 b) {                                         \
    return __floats2##name##2_rn(__h##relation(a.x, b.x), __h##relation(a.y, b.y));             \
  }
#define __lanewise_relation_16(T, T2, name, relation, ordered, unordered)                                           \
  __lanewise_comparison_16(T, T2, name, relation, ordered) __lanewise_comparison_16(T, T2, name, relation##u, unordered) \
  __lanewise_anywhere bool __hb##relation##2(T2 a, T2 b) { return __h##relation(a.x, b.x) && __h##relation(a.y, b.y); }

#define __lanewise_comparisons_16(T, T2, name)                                                            \
  __lanewise_relation_16(T, T2, name, eq, a == b, !(a < b || a > b))                                      \
  __lanewise_relation_16(T, T2, name, ne, a != b, a != b)                                                 \
  __lanewise_relation_16(T, T2, name, lt, a < b, !(a >= b))                                               \
  __lanewise_relation_16(T, T2, name, le, a <= b, !(a > b))                                               \
  __lanewise_relation_16(T, T2, name, gt, a > b, !(a <= b))                                               \
  __lanewise_relation_16(T, T2, name, ge, a >= b, !(a < b))                                               \
  __lanewise_anywhere bool __hisnan(T x) { return __builtin_isnan(__##name##2float(x)); }                 \
  __lanewise_anywhere bool __hisinf(T x) { return __builtin_isinf(__##name##2float(x)); }                 \
  __lanewise_anywhere T2 __hisnan2(T2 a) { return __floats2##name##2_rn(__hisnan(a.x), __hisnan(a.y)); }  \
  __lanewise_anywhere T2 __hisinf2(T2 a) { return __floats2##name##2_rn(__hisinf(a.x), __hisinf(a.y)); }

#define __lanewise_extreme_16(T, T2, name, which)                                                               \
  __lanewise_anywhere T __h##which(T a, T b) {                                                                  \
    return __float2##name(__builtin_f##which##f(__##name##2float(a), __##name##2float(b)));                     \
  }                                                                                                             \
  __lanewise_anywhere T __h##which##_nan(T a, T b) { return __hisnan(a) ? a : __hisnan(b) ? b : __h##which(a, b); }

#define __lanewise_signs_and_extremes_16(T, T2, name)                                                   \
  __lanewise_anywhere T __hneg(T x) { return __ushort_as_##name(__##name##_as_ushort(x) ^ 0x8000); }    \
  __lanewise_anywhere T __habs(T x) { return __ushort_as_##name(__##name##_as_ushort(x) & 0x7FFF); }    \
  __lanewise_anywhere T2 __hneg2(T2 a) { return T2(__hneg(a.x), __hneg(a.y)); }                         \
  __lanewise_anywhere T2 __habs2(T2 a) { return T2(__habs(a.x), __habs(a.y)); }                         \
  __lanewise_extreme_16(T, T2, name, min) __lanewise_extreme_16(T, T2, name, max)

// Computed in float, and rounded once more.
#define __lanewise_function_16(T, T2, name, function, result)                         \
  __lanewise_device T h##function(T argument) {                                       \
    float x = __##name##2float(argument);                                             \
    return __float2##name(result);                                                    \
  }                                                                                   \
  __lanewise_device T2 h2##function(T2 a) { return T2(h##function(a.x), h##function(a.y)); }
#define __lanewise_library_16(T, T2, name, function) __lanewise_function_16(T, T2, name, function, function##f(x))

#define __lanewise_functions_16(T, T2, name)                                                \
  __lanewise_library_16(T, T2, name, trunc) __lanewise_library_16(T, T2, name, rint)        \
  __lanewise_library_16(T, T2, name, floor) __lanewise_library_16(T, T2, name, ceil)        \
  __lanewise_library_16(T, T2, name, sin) __lanewise_library_16(T, T2, name, cos)           \
  __lanewise_library_16(T, T2, name, exp) __lanewise_library_16(T, T2, name, log)           \
  __lanewise_library_16(T, T2, name, exp2) __lanewise_library_16(T, T2, name, log2)         \
  __lanewise_library_16(T, T2, name, exp10) __lanewise_library_16(T, T2, name, log10)       \
  __lanewise_library_16(T, T2, name, sqrt) __lanewise_library_16(T, T2, name, rsqrt)        \
  __lanewise_function_16(T, T2, name, rcp, 1 / x)

#define __lanewise_atomic_add_16(T, Native)                                                                \
  __lanewise_device T unsafeAtomicAdd(T* address, T value) {                                               \
    __lanewise_unsafe {                                                                                    \
      return __builtin_bit_cast(T, __hip_atomic_fetch_add(reinterpret_cast<Native*>(address),              \
                                                          __builtin_bit_cast(Native, value), __ATOMIC_RELAXED, \
                                                          __HIP_MEMORY_SCOPE_AGENT));                      \
    }                                                                                                      \
  }

// clang has no atomics on vectors, so a pair takes the chip's instruction or a loop.
#define __lanewise_atomic_add_pair_by_instruction(T2, Native, builtin)                                           \
  __lanewise_device T2 unsafeAtomicAdd(T2* address, T2 value) {                                                  \
    return __builtin_bit_cast(T2, builtin(reinterpret_cast<Native*>(address), __builtin_bit_cast(Native, value))); \
  }
#define __lanewise_atomic_add_pair_by_loop(T2)                                                                  \
  __lanewise_device T2 unsafeAtomicAdd(T2* address, T2 value) {                                                 \
    unsigned* word = reinterpret_cast<unsigned*>(address);                                                      \
    unsigned old = __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT), sum;                    \
    do sum = __builtin_bit_cast(unsigned, __hadd2(__builtin_bit_cast(T2, old), value));                         \
    while (!__hip_atomic_compare_exchange_strong(word, &old, sum, __ATOMIC_RELAXED, __ATOMIC_RELAXED,           \
                                                 __HIP_MEMORY_SCOPE_AGENT));                                    \
    return __builtin_bit_cast(T2, old);                                                                         \
  }
