// The four 8-bit formats. A target converts its own two by instruction, and the rest in software.
#pragma once

typedef unsigned char __hip_fp8_storage_t;
typedef unsigned short __hip_fp8x2_storage_t;
typedef unsigned __hip_fp8x4_storage_t;

typedef enum __hip_fp8_interpretation_t {
  __HIP_E4M3 = 0,
  __HIP_E5M2 = 1,
  __HIP_E4M3_FNUZ = 2,
  __HIP_E5M2_FNUZ = 3,
} __hip_fp8_interpretation_t;

typedef enum __hip_saturation_t { __HIP_NOSAT = 0, __HIP_SATFINITE = 1 } __hip_saturation_t;

#if defined(__gfx942__)
#define HIP_FP8_TYPE_FNUZ 1
#define HIP_FP8_TYPE_OCP 0
#elif defined(__gfx950__) || defined(__GFX12__)
#define HIP_FP8_TYPE_FNUZ 0
#define HIP_FP8_TYPE_OCP 1
#else
#define HIP_FP8_TYPE_FNUZ 1
#define HIP_FP8_TYPE_OCP 1
#endif
#define HIP_FP8_CVT_FAST_PATH (HIP_FP8_TYPE_FNUZ != HIP_FP8_TYPE_OCP)

#ifdef __cplusplus
#include <hip/detail/floats/packed.h>

namespace __lanewise {

struct Fp8 {
  static constexpr unsigned stride = 8;
  typedef Format<4, 3, 7, Specials::nan_at_top> E4M3;
  typedef Format<5, 2, 15, Specials::ieee> E5M2;
  typedef Format<4, 3, 8, Specials::nan_at_minus_zero> E4M3Fnuz;
  typedef Format<5, 2, 16, Specials::nan_at_minus_zero> E5M2Fnuz;

  bool e5m2, fnuz, saturate;

  __lanewise_anywhere Fp8(__hip_fp8_interpretation_t format, __hip_saturation_t saturation = __HIP_SATFINITE)
      : e5m2(format & 1), fnuz(format & 2), saturate(saturation == __HIP_SATFINITE) {}

  // HIP never saturates infinity. Without saturation, its software overflows before it rounds.
  template <class Target, class Float>
  __lanewise_anywhere unsigned in_software(Float x) const {
    Float largest = Target::decode(Target::largest_code);
    if (x > largest || x < -largest) x = (x < 0 ? -1 : 1) * (saturate && !__builtin_isinf(x) ? largest : 2 * largest);
    return Target::encode(x);
  }

  template <class Float>
  __lanewise_anywhere unsigned encode(Float x) const {
#if HIP_FP8_CVT_FAST_PATH
    if (sizeof(x) == sizeof(float) && fnuz == HIP_FP8_TYPE_FNUZ) {
      float largest = e5m2 ? 57344 : fnuz ? 240 : 448;
      float held = saturate && __builtin_isfinite(x) ? __builtin_amdgcn_fmed3f(x, -largest, largest) : x;
      return 0xFF & (e5m2 ? __builtin_amdgcn_cvt_pk_bf8_f32(held, held, 0, false)
                          : __builtin_amdgcn_cvt_pk_fp8_f32(held, held, 0, false));
    }
#endif
    if (fnuz) return e5m2 ? in_software<E5M2Fnuz>(x) : in_software<E4M3Fnuz>(x);
    return e5m2 ? in_software<E5M2>(x) : in_software<E4M3>(x);
  }

  __lanewise_anywhere float decode(unsigned code) const {
#if HIP_FP8_CVT_FAST_PATH
    if (fnuz == HIP_FP8_TYPE_FNUZ) return e5m2 ? __builtin_amdgcn_cvt_f32_bf8(code, 0) : __builtin_amdgcn_cvt_f32_fp8(code, 0);
#endif
    if (fnuz) return e5m2 ? E5M2Fnuz::decode(code) : E4M3Fnuz::decode(code);
    return e5m2 ? E5M2::decode(code) : E4M3::decode(code);
  }
};

template <__hip_fp8_interpretation_t format>
struct Fp8As : Fp8 {
  __lanewise_anywhere Fp8As() : Fp8(format) {}
};

// NaN gives 0, and a value out of range gives the nearest limit.
template <class T>
__lanewise_anywhere T clamped_integer(float x) {
  constexpr T largest = ~0ull >> (64 - 8 * sizeof(T) + (T(-1) < T(1))), least = T(~largest);
  return x != x ? 0 : x >= static_cast<float>(largest) ? largest : x <= static_cast<float>(least) ? least : static_cast<T>(x);
}

}  // namespace __lanewise

__lanewise_narrowings(fp8, __lanewise::Fp8(format, saturation), __hip_saturation_t saturation, __hip_fp8_interpretation_t format)
__lanewise_widenings(fp8, __lanewise::Fp8)

#define __lanewise_fp8_to(T) \
  __lanewise_anywhere operator T() const { return __lanewise::clamped_integer<T>(operator float()); }
#define __lanewise_fp8_to_both_signs(T) __lanewise_fp8_to(signed T) __lanewise_fp8_to(unsigned T)
#define __lanewise_fp8_constants(format, exponent_bits)                          \
  static constexpr __hip_saturation_t __default_saturation = __HIP_SATFINITE;    \
  static constexpr __hip_fp8_interpretation_t __default_interpret = format;      \
  static constexpr unsigned __we = exponent_bits, __wm = 7 - exponent_bits;

// ROCm's four-value classes put the first of two pairs in the high half.
#define __lanewise_fp8_classes(name, format, exponent_bits)                                              \
  struct __hip_fp8_##name {                                                                              \
    __hip_fp8_storage_t __x;                                                                             \
    __lanewise_fp8_constants(format, exponent_bits)                                                      \
    __lanewise_one_value(, __hip_fp8_##name, __lanewise::Fp8As<format>)                                  \
    __lanewise_anywhere operator __half() const { return __float2half(operator float()); }               \
    __lanewise_anywhere operator __hip_bfloat16() const { return __float2bfloat16(operator float()); }   \
    __lanewise_anywhere operator bool() const { return operator float() != 0; }                          \
    __lanewise_fp8_to(char) __lanewise_fp8_to_both_signs(char) __lanewise_fp8_to_both_signs(short)       \
    __lanewise_fp8_to_both_signs(int) __lanewise_fp8_to_both_signs(long) __lanewise_fp8_to_both_signs(long long) \
  };                                                                                                     \
  struct __hip_fp8x2_##name {                                                                            \
    __hip_fp8x2_storage_t __x;                                                                           \
    __lanewise_fp8_constants(format, exponent_bits)                                                      \
    __lanewise_two_values(, __hip_fp8x2_##name, __lanewise::Fp8As<format>)                               \
    __lanewise_anywhere operator __half2() const { return __float22half2_rn(operator float2()); }        \
  };                                                                                                     \
  struct __hip_fp8x4_##name {                                                                            \
    __hip_fp8x4_storage_t __x;                                                                           \
    __lanewise_fp8_constants(format, exponent_bits)                                                      \
    __lanewise_four_values(, __hip_fp8x4_##name, __lanewise::Fp8As<format>, high, low)                   \
  };

__lanewise_fp8_classes(e4m3, __HIP_E4M3, 4)
__lanewise_fp8_classes(e5m2, __HIP_E5M2, 5)
__lanewise_fp8_classes(e4m3_fnuz, __HIP_E4M3_FNUZ, 4)
__lanewise_fp8_classes(e5m2_fnuz, __HIP_E5M2_FNUZ, 5)
#endif
