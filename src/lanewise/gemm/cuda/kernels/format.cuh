// Codes to values and back. The host writes out each row of formats/rows.py as a Format.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

#define INLINE __forceinline__
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

template <class, class> constexpr bool same = false;
template <class T> constexpr bool same<T, T> = true;
template <bool FIRST, class T, class U> struct Choose {
  using Type = T;
};
template <class T, class U> struct Choose<false, T, U> {
  using Type = U;
};
template <bool FIRST, class T, class U> using Either = typename Choose<FIRST, T, U>::Type;

constexpr u32 F32_INFINITY = 0x7F800000, F32_NAN = 0x7FC00000;

constexpr float power_of_two(int exponent) {
  float power = 1;
  for (; exponent > 0; --exponent) power *= 2;
  for (; exponent < 0; ++exponent) power /= 2;
  return power;
}

INLINE float widen_half(u16 code) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
  return value;
}

// Rounding to odd leaves nothing for a second, coarser rounding to get wrong.
INLINE float to_odd(float value) { return value; }
INLINE float to_odd(double value) {
  float below = __double2float_rz(value);
  return __uint_as_float(__float_as_uint(below) | (below != value));
}

enum Specials { IEEE, NAN_AT_TOP, NAN_AT_MINUS_ZERO, ALL_FINITE };

template <int EXPONENT, int MANTISSA, int BIAS, Specials SPECIALS, bool SIGNED, int PADDING, u64 MAX_CODE>
struct Format {
  static constexpr int exponent = EXPONENT, mantissa = MANTISSA, bias = BIAS;
  static constexpr int bits = SIGNED + EXPONENT + MANTISSA + PADDING;
  static constexpr Specials specials = SPECIALS;
  static constexpr u64 max_code = MAX_CODE;
  static constexpr bool is_integer = EXPONENT == 0;
  using Code = Either<bits == 64, u64, u32>;
  using Stored = Either<(bits > 16), Code, Either<bits == 16, u16, u8>>;

  // Bits above the code's are zero.
  template <class Real = float> static INLINE Real decode(Code code) {
    if constexpr (bits == 64) {
      return __longlong_as_double(code);
    } else if constexpr (is_integer) {
      return SIGNED ? int(code << (32 - bits)) >> (32 - bits) : int(code);
    } else if constexpr (MANTISSA == 0) {
      return __uint_as_float(code > MAX_CODE ? F32_NAN : max(code << 23, 1u << 22));
    } else if constexpr (EXPONENT == 8) {
      return __uint_as_float(code >> PADDING << (32 - bits + PADDING));
    } else if constexpr (SPECIALS == IEEE) {
      return widen_half(code << (16 - bits));
    } else {
      // In an f32's fields, subnormals stay subnormal, and one product puts the bias right.
      constexpr u32 sign = SIGNED ? 1u << (bits - 1) : 0;
      constexpr float rebias = power_of_two(127 - BIAS);
      u32 magnitude = code & ~sign;
      float value = __uint_as_float((code & sign) << (32 - bits) | magnitude << (23 - MANTISSA)) * rebias;
      bool is_nan = SPECIALS == NAN_AT_TOP ? magnitude > MAX_CODE : SPECIALS == NAN_AT_MINUS_ZERO && code == sign;
      return is_nan ? __uint_as_float(F32_NAN) : value;
    }
  }

  // As problem.py says of outputs and of narrowing.
  template <class Real> static INLINE Code encode(Real value) {
    if constexpr (bits == 64) {
      return __double_as_longlong(value);
    } else if constexpr (is_integer) {
      int whole = value != value ? 0 : same<Real, float> ? __float2int_rn(value) : __double2int_rn(value);
      return min(max(whole, -int(MAX_CODE) - 1), int(MAX_CODE)) & ~0u >> (32 - bits);
    } else if constexpr (PADDING) {
      return value != value ? F32_NAN : __float_as_uint(value) >> PADDING << PADDING;
    } else if constexpr (bits == 32) {
      return __float_as_uint(value);
    } else if constexpr (bits == 16) {
      return encode_pair(value, Real(0));
    } else {
      return encode_byte(to_odd(value));
    }
  }

  // Two codes of up to 16 bits, the first in the low bits.
  template <class Real> static INLINE u32 encode_pair(Real first, Real second) {
    u32 pair;
    if constexpr (bits == 16 && EXPONENT == 8)
      asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(to_odd(first)), "f"(to_odd(second)));
    else if constexpr (bits == 16)
      asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(to_odd(first)), "f"(to_odd(second)));
    else pair = encode(first) | encode(second) << bits;
    return pair;
  }

 private:
  static INLINE u32 encode_byte(float value) {
    constexpr int dropped = 23 - MANTISSA;
    constexpr u32 lowest_normal = u32(128 - BIAS) << 23;
    constexpr u32 largest = u32(MAX_CODE << dropped) + (u32(127 - BIAS) << 23);
    u32 whole = __float_as_uint(value) & 0x7FFFFFFF, magnitude = min(whole, largest);
    // Adding a power of two whose last place is the result's makes the adder do the rounding.
    u32 binade = max(magnitude & F32_INFINITY, lowest_normal), anchor = binade + (dropped << 23);
    u32 steps = __float_as_uint(__fadd_rn(__uint_as_float(magnitude), __uint_as_float(anchor))) - anchor;
    u32 code = steps + ((binade - lowest_normal) >> dropped);
    if (whole >= F32_INFINITY) code = MAX_CODE + 1 + (SPECIALS == IEEE && whole > F32_INFINITY ? 2 : 0);
    return SPECIALS == NAN_AT_MINUS_ZERO && code == 0 ? 0 : code | (__float_as_uint(value) >> 24 & 0x80);
  }
};
