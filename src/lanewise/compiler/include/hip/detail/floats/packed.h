// The classes of the 8-, 6- and 4-bit formats: one value, two and four.
//
// A Codec has `encode` for float and double, `decode`, and `stride`, the bits that an element takes in a pack.
// The macros take `explicit` or nothing, since HIP converts implicitly to fp8 alone.
#pragma once

#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

enum hipRoundMode { hipRoundNearest = 0, hipRoundZero = 1, hipRoundPosInf = 2, hipRoundMinInf = 3 };

namespace __lanewise {

template <class T> __lanewise_anywhere float widened(T x) { return static_cast<float>(x); }
__lanewise_anywhere double widened(double x) { return x; }
__lanewise_anywhere float widened(__half x) { return __half2float(x); }
__lanewise_anywhere float widened(__half_raw x) { return __half2float(x); }
__lanewise_anywhere float widened(__hip_bfloat16_raw x) { return __bfloat162float(x); }
__lanewise_anywhere float2 widened(float2 a) { return a; }
__lanewise_anywhere double2 widened(double2 a) { return a; }
__lanewise_anywhere float2 widened(__half2 a) { return __half22float2(a); }
__lanewise_anywhere float2 widened(__half2_raw a) { return __half22float2(a); }
__lanewise_anywhere float2 widened(__hip_bfloat162 a) { return a; }
__lanewise_anywhere float2 widened(__hip_bfloat162_raw a) { return __bfloat1622float2(a); }

template <class Codec, class T, unsigned rank>
__lanewise_anywhere unsigned pack(const HIP_vector_type<T, rank>& values, Codec codec = Codec()) {
  unsigned codes = 0;
  for (unsigned i = 0; i < rank; ++i) codes |= codec.encode(values[i]) << i * Codec::stride;
  return codes;
}

template <class Codec, unsigned rank>
__lanewise_anywhere HIP_vector_type<float, rank> unpack(unsigned codes, Codec codec = Codec()) {
  HIP_vector_type<float, rank> values;
  for (unsigned i = 0; i < rank; ++i) values[i] = codec.decode(codes >> i * Codec::stride & ((1u << Codec::stride) - 1));
  return values;
}

}  // namespace __lanewise

#define __lanewise_from_one(spoken, Class, Codec, T) \
  __lanewise_anywhere spoken Class(T value) : __x(Codec().encode(__lanewise::widened(value))) {}
#define __lanewise_one_value(spoken, Class, Codec)                                                              \
  Class() = default;                                                                                            \
  template <class T, __lanewise::if_integer<T> = 0> __lanewise_from_one(spoken, Class, Codec, T)                \
  __lanewise_from_one(spoken, Class, Codec, float) __lanewise_from_one(spoken, Class, Codec, double)            \
  __lanewise_from_one(spoken, Class, Codec, __half) __lanewise_from_one(spoken, Class, Codec, __hip_bfloat16)   \
  __lanewise_anywhere operator float() const { return Codec().decode(__x); }                                    \
  __lanewise_anywhere operator double() const { return Codec().decode(__x); }

#define __lanewise_from_two(spoken, Class, Codec, T) \
  __lanewise_anywhere spoken Class(T values) : __x(__lanewise::pack<Codec>(__lanewise::widened(values))) {}
#define __lanewise_two_values(spoken, Class, Codec)                                                             \
  Class() = default;                                                                                            \
  __lanewise_from_two(spoken, Class, Codec, float2) __lanewise_from_two(spoken, Class, Codec, double2)          \
  __lanewise_from_two(spoken, Class, Codec, __half2) __lanewise_from_two(spoken, Class, Codec, __hip_bfloat162) \
  __lanewise_anywhere operator float2() const { return __lanewise::unpack<Codec, 2>(__x); }

// The last two arguments name the two pairs in the order that the constructor takes them: `low, high` or `high, low`.
#define __lanewise_from_pairs(spoken, Class, Codec, T, first, second)                  \
  __lanewise_anywhere spoken Class(T first, T second)                                  \
      : __x(__lanewise::pack<Codec>(__lanewise::widened(low)) |                        \
            __lanewise::pack<Codec>(__lanewise::widened(high)) << 2 * Codec::stride) {}
#define __lanewise_four_values(spoken, Class, Codec, ...)                                     \
  Class() = default;                                                                          \
  __lanewise_anywhere spoken Class(float4 values) : __x(__lanewise::pack<Codec>(values)) {}   \
  __lanewise_anywhere spoken Class(double4 values) : __x(__lanewise::pack<Codec>(values)) {}  \
  __lanewise_from_pairs(spoken, Class, Codec, __half2, __VA_ARGS__)                           \
  __lanewise_from_pairs(spoken, Class, Codec, __hip_bfloat162, __VA_ARGS__)                   \
  __lanewise_anywhere operator float4() const { return __lanewise::unpack<Codec, 4>(__x); }

// The functions __hip_cvt_*, for the format family `fp`. `parameters` choose `codec`.
#define __lanewise_narrowing(fp, name, T, T2, codec, ...)                                              \
  __lanewise_anywhere __hip_##fp##_storage_t __hip_cvt_##name##_to_##fp(T x, __VA_ARGS__) {            \
    return codec.encode(__lanewise::widened(x));                                                       \
  }                                                                                                    \
  __lanewise_anywhere __hip_##fp##x2_storage_t __hip_cvt_##name##2_to_##fp##x2(T2 x, __VA_ARGS__) {    \
    return __lanewise::pack(__lanewise::widened(x), codec);                                            \
  }
#define __lanewise_narrowings(fp, codec, ...)                                                          \
  __lanewise_narrowing(fp, float, float, float2, codec, __VA_ARGS__)                                   \
  __lanewise_narrowing(fp, double, double, double2, codec, __VA_ARGS__)                                \
  __lanewise_narrowing(fp, halfraw, __half_raw, __half2_raw, codec, __VA_ARGS__)                       \
  __lanewise_narrowing(fp, bfloat16raw, __hip_bfloat16_raw, __hip_bfloat162_raw, codec, __VA_ARGS__)
#define __lanewise_widenings(fp, Codec)                                                                             \
  __lanewise_anywhere __half_raw __hip_cvt_##fp##_to_halfraw(__hip_##fp##_storage_t code,                           \
                                                             __hip_##fp##_interpretation_t format) {                \
    return __float2half(Codec(format).decode(code));                                                                \
  }                                                                                                                 \
  __lanewise_anywhere __half2_raw __hip_cvt_##fp##x2_to_halfraw2(__hip_##fp##x2_storage_t codes,                    \
                                                                 __hip_##fp##_interpretation_t format) {            \
    return __float22half2_rn(__lanewise::unpack<Codec, 2>(codes, Codec(format)));                                   \
  }

// The three classes of a 6- or 4-bit format, which convert alike.
#define __lanewise_microscaling_classes(fp, name, Codec, ...)                                                  \
  struct __hip_##fp##_##name {                                                                                 \
    __hip_##fp##_storage_t __x;                                                                                \
    __lanewise_one_value(explicit, __hip_##fp##_##name, Codec)                                                 \
    __lanewise_anywhere operator __half_raw() const { return __float2half(Codec().decode(__x)); }              \
    __lanewise_anywhere operator __hip_bfloat16_raw() const { return __float2bfloat16(Codec().decode(__x)); }  \
  };                                                                                                           \
  struct __hip_##fp##x2_##name {                                                                               \
    __hip_##fp##x2_storage_t __x;                                                                              \
    __lanewise_two_values(explicit, __hip_##fp##x2_##name, Codec)                                              \
    __lanewise_anywhere operator double2() const { return double2(operator float2()); }                        \
    __lanewise_anywhere operator __half2_raw() const { return __float22half2_rn(*this); }                      \
    __lanewise_anywhere operator __hip_bfloat162_raw() const { return __float22bfloat162_rn(*this); }          \
  };                                                                                                           \
  struct __hip_##fp##x4_##name {                                                                               \
    __hip_##fp##x4_storage_t __x;                                                                              \
    __lanewise_four_values(explicit, __hip_##fp##x4_##name, Codec, __VA_ARGS__)                                \
    __lanewise_anywhere operator double4() const { return double4(operator float4()); }                        \
  };
