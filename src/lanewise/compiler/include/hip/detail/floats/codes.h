// Conversions between floats and the codes of narrower formats, in integer arithmetic.
#pragma once

#include <hip/detail/traits.h>

namespace __lanewise {

enum class Specials { ieee, nan_at_top, nan_at_minus_zero, none };

template <class Float> struct Layout;
template <> struct Layout<float> { typedef unsigned Bits; enum { mantissa = 23, bias = 127 }; };
template <> struct Layout<double> { typedef unsigned long long Bits; enum { mantissa = 52, bias = 1023 }; };

template <int exponent_bits, int mantissa_bits, int bias, Specials specials>
struct Format {
  static constexpr unsigned sign_bit = 1u << (exponent_bits + mantissa_bits);
  static constexpr unsigned largest_code =
      sign_bit - 1 - (specials == Specials::ieee ? 1u << mantissa_bits : specials == Specials::nan_at_top);

  // To nearest even. The code after the largest is infinity or NaN in every format that has either.
  template <class Float>
  static __lanewise_anywhere unsigned encode(Float x, bool saturate = false) {
    typedef Layout<Float> Wide;
    typedef typename Wide::Bits Bits;
    Bits magnitude = bit_cast<Bits>(x) << 1 >> 1;
    unsigned sign = bit_cast<Bits>(x) != magnitude ? sign_bit : 0;
    if (magnitude > Bits(2 * Wide::bias + 1) << Wide::mantissa)
      return specials == Specials::nan_at_minus_zero ? sign_bit : sign | (sign_bit - 1);

    int field = magnitude >> Wide::mantissa ? int(magnitude >> Wide::mantissa) : 1;
    Bits significand = magnitude - (Bits(field - 1) << Wide::mantissa);
    int exponent = field - Wide::bias + bias;
    int lost = Wide::mantissa - mantissa_bits + (exponent < 1 ? 1 - exponent : 0);
    if (lost > Wide::mantissa + 2) lost = Wide::mantissa + 2;
    unsigned code = (significand + (Bits(1) << (lost - 1)) - 1 + (significand >> lost & 1)) >> lost;
    if (exponent > 1) code += (exponent - 1) << mantissa_bits;

    if (code > largest_code) code = largest_code + (!saturate && specials != Specials::none);
    return specials == Specials::nan_at_minus_zero && code == 0 ? 0 : sign | code;
  }

  static __lanewise_anywhere float decode(unsigned code) {
    static_assert(exponent_bits < 8, "The format's subnormals must be normal floats.");
    unsigned magnitude = code & (sign_bit - 1);
    float value = bit_cast<float>((magnitude << (23 - mantissa_bits)) + ((127u - bias) << 23));
    if (magnitude >> mantissa_bits == 0) value = magnitude * bit_cast<float>((128u - bias - mantissa_bits) << 23);
    if (magnitude > largest_code)
      value = bit_cast<float>(specials == Specials::ieee && magnitude == largest_code + 1 ? 0x7F800000u : 0x7FC00000u);
    if (specials == Specials::nan_at_minus_zero && code == sign_bit) value = bit_cast<float>(0x7FC00000u);
    return code & sign_bit ? -value : value;
  }
};

typedef Format<5, 10, 15, Specials::ieee> F16;
typedef Format<8, 7, 127, Specials::ieee> BF16;

}  // namespace __lanewise
