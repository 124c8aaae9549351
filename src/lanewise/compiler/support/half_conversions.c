// clang calls these for _Float16 and __bf16 on the host. libgcc has all of them only from GCC 13.

#include <stdint.h>

#define BITS_AS(To, value) (((union { __typeof__(value) from; To to; }){value}).to)

enum { DOUBLE_MANTISSA_BITS = 52, DOUBLE_BIAS = 1023 };

// The nearest 16-bit float with so many mantissa bits, ties to even.
static uint16_t narrow(double value, int mantissa_bits) {
  const int bias = (1 << (14 - mantissa_bits)) - 1;
  const uint64_t infinity = 0x7FFF >> mantissa_bits << mantissa_bits;
  const uint64_t bits = BITS_AS(uint64_t, value), one = 1ull << DOUBLE_MANTISSA_BITS;
  const uint16_t sign = bits >> 48 & 0x8000;
  uint64_t mantissa = bits & (one - 1);
  int dropped = DOUBLE_MANTISSA_BITS - mantissa_bits;
  if (value != value) return sign | infinity | 1 << (mantissa_bits - 1) | mantissa >> dropped;

  int exponent = (int)(bits >> DOUBLE_MANTISSA_BITS & 0x7FF) - DOUBLE_BIAS + bias;
  if (exponent < 1) {
    dropped += 1 - exponent;
    exponent = 1;
  }
  if (dropped > DOUBLE_MANTISSA_BITS + 1) return sign;
  mantissa |= one;
  mantissa = (mantissa + (1ull << (dropped - 1)) - 1 + (mantissa >> dropped & 1)) >> dropped;
  // The mantissa's leading one adds to the exponent, and so does a carry out of it.
  const uint64_t magnitude = ((uint64_t)(exponent - 1) << mantissa_bits) + mantissa;
  return sign | (magnitude < infinity ? magnitude : infinity);
}

_Float16 __truncdfhf2(double value) { return BITS_AS(_Float16, narrow(value, 10)); }
_Float16 __truncsfhf2(float value) { return __truncdfhf2(value); }
__bf16 __truncdfbf2(double value) { return BITS_AS(__bf16, narrow(value, 7)); }
__bf16 __truncsfbf2(float value) { return __truncdfbf2(value); }

float __extendhfsf2(_Float16 value) {
  const uint32_t bits = BITS_AS(uint16_t, value), magnitude = bits & 0x7FFF;
  uint32_t wide;
  if (magnitude >= 0x7C00) {
    wide = 0x7F800000 | magnitude << 13;
  } else if (magnitude >= 0x400) {
    wide = (magnitude << 13) + ((127 - 15) << 23);
  } else {
    wide = BITS_AS(uint32_t, magnitude * 0x1p-24f);
  }
  return BITS_AS(float, wide | (bits & 0x8000) << 16);
}

double __extendhfdf2(_Float16 value) { return __extendhfsf2(value); }
