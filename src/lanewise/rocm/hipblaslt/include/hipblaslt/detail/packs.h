// The classes that hold several fp4 or fp6 values, lowest bits first. Values saturate.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#include <hip/detail/floats/codes.h>

namespace __lanewise {

enum class PackRounding { standard, stochastic };

template <class Format, unsigned bits, size_t count>
struct Pack {
  static constexpr size_t bytes = bits * count / 8;

  // Stochastic rounding goes up when `random`, as a fraction, takes the value to the next code.
  static __lanewise_anywhere unsigned code_of(float value, PackRounding rounding, uint32_t random) {
    unsigned nearest = Format::encode(value), below = nearest & (Format::sign_bit - 1);
    double size = __builtin_fabsf(value);
    if (rounding == PackRounding::standard || !(size < Format::decode(Format::largest_code))) return nearest;
    below -= Format::decode(below) > size;
    double low = Format::decode(below), step = Format::decode(below + 1) - low;
    return (nearest & Format::sign_bit) | (below + ((size - low) / step * 4294967296.0 >= 4294967296.0 - random));
  }

  static __lanewise_anywhere void write(uint8_t* data, const float (&values)[count], PackRounding rounding, uint32_t random) {
    for (size_t byte = 0; byte < bytes; ++byte) data[byte] = 0;
    for (size_t place = 0; place < count * bits; place += bits) {
      unsigned shifted = code_of(values[place / bits], rounding, random) << place % 8;
      data[place / 8] |= shifted;
      if (place % 8 + bits > 8) data[place / 8 + 1] |= shifted >> 8;
    }
  }

  static __lanewise_anywhere float read(const uint8_t* data, size_t index) {
    if (index >= count) return 0;
    size_t place = index * bits;
    unsigned window = data[place / 8] | (place % 8 + bits > 8 ? data[place / 8 + 1] << 8 : 0);
    return Format::decode(window >> place % 8 & ((1u << bits) - 1));
  }
};

}  // namespace __lanewise

// These list `each(index)` for every element.
#define __lanewise_2_times(each) each(0), each(1)
#define __lanewise_16_times(each)                                                                    \
  __lanewise_2_times(each), each(2), each(3), each(4), each(5), each(6), each(7), each(8), each(9),  \
      each(10), each(11), each(12), each(13), each(14), each(15)
#define __lanewise_own_parameter(index) float v##index
#define __lanewise_own_value(index) v##index
#define __lanewise_same_value(index) value

// One value fills every element. Converting the whole gives its first.
#define __lanewise_pack_members(Class, Mode, data, bits, count, ...)                                                  \
  typedef __lanewise::Pack<__lanewise::Format<__VA_ARGS__, __lanewise::Specials::none>, bits, count> __Pack;          \
  typedef __lanewise::PackRounding Mode;                                                                              \
  static constexpr size_t packed_size = count;                                                                        \
  Class() = default;                                                                                                  \
  __lanewise_anywhere explicit Class(__lanewise_##count##_times(__lanewise_own_parameter),                            \
                                     Mode rounding = Mode::standard, uint32_t random = 0) {                           \
    __Pack::write(data, {__lanewise_##count##_times(__lanewise_own_value)}, rounding, random);                        \
  }                                                                                                                   \
  __lanewise_anywhere explicit Class(float value, Mode rounding = Mode::standard, uint32_t random = 0)                \
      : Class(__lanewise_##count##_times(__lanewise_same_value), rounding, random) {}                                 \
  __lanewise_anywhere float castElement(size_t index) const { return __Pack::read(data, index); }                     \
  __lanewise_anywhere operator float() const { return castElement(0); }

#else
#define __lanewise_pack_members(...)
#endif
