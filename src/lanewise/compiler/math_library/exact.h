// Functions whose results need no rounding: remainders, exponents and neighbours.
#pragma once

#include "wide.h"

struct Division {
  double remainder;
  unsigned quotient;  // Its low bits.
};

// Long division of a finite x >= 0 by y > 0. Each step's remainder fits a double, so none rounds.
inline Division divide(double x, double y) {
  constexpr int BITS_PER_STEP = 29;
  if (x < y) return {x, 0};
  Scaled<double> dividend = normalised(x), divisor = normalised(y);
  double rest = dividend.fraction, inverse = 1 / divisor.fraction;
  unsigned quotient = 0;
  int bits_left = dividend.exponent - divisor.exponent;
  do {
    int bits = bits_left < BITS_PER_STEP ? bits_left : BITS_PER_STEP;
    rest = scaled(rest, bits);
    double digit = nearest_integer(rest * inverse);
    rest = fma(-digit, divisor.fraction, rest);
    quotient = (quotient << bits) + int(digit);
    bits_left -= bits;
  } while (bits_left > 0);
  if (rest < 0) rest += divisor.fraction, --quotient;
  return {scaled(rest, divisor.exponent), quotient};
}

inline bool has_remainder(double x, double y) { return is_finite(x) && magnitude(y) > 0; }

template <class T> T fmod(T x, T y) {
  return has_remainder(x, y) ? with_sign(divide(magnitude(x), magnitude(y)).remainder, x) : NAN;
}

template <class T> T remquo(T x, T y, int* quotient) {
  constexpr unsigned KEPT_BITS = 0x7f;
  *quotient = 0;
  if (!has_remainder(x, y)) return NAN;
  auto [rest, count] = divide(magnitude(x), magnitude(y));
  double gap = magnitude(y) - rest;
  if (rest > gap || (rest == gap && count % 2)) rest = -gap, ++count;
  *quotient = int(count & KEPT_BITS) * (is_negative(x) == is_negative(y) ? 1 : -1);
  return is_negative(x) ? -rest : rest;
}

template <class T> T remainder(T x, T y) {
  int quotient;
  return remquo(x, y, &quotient);
}

template <class T> T modf(T x, T* whole) {
  *whole = __builtin_elementwise_trunc(x);
  return __builtin_elementwise_copysign(__builtin_isinf(x) ? 0 : x - *whole, x);
}

template <class T> T fdim(T x, T y) { return x <= y ? 0 : x - y; }
template <class T> T logb(T x) { return x == 0 ? -INF : is_finite(x) ? exponent_of(x) - 1 : magnitude(x); }

template <class T> int ilogb(T x) {
  return is_ordinary(x) ? exponent_of(x) - 1 : magnitude(x) == INF ? __INT_MAX__ : -__INT_MAX__ - 1;
}

template <class T> T scalbln(T x, long n) {
  constexpr long BEYOND_RANGE = 4096;
  return scaled(x, n < -BEYOND_RANGE ? -BEYOND_RANGE : n > BEYOND_RANGE ? BEYOND_RANGE : n);
}

template <class T> using Bits = unsigned _BitInt(8 * sizeof(T));

// The neighbour of x, which may be a zero or an infinity.
template <class T> T step(T x, bool upwards) {
  if (x == 0) x = upwards ? 0.0 : -0.0;
  Bits<T> bits = __builtin_bit_cast(Bits<T>, x);
  return __builtin_bit_cast(T, Bits<T>(upwards == is_negative(x) ? bits - 1 : bits + 1));
}

template <class T> T nextafter(T x, T y) { return is_nan(x) || is_nan(y) ? NAN : x == y ? y : step(x, y > x); }

// A quiet NaN. A tag that is a C integer gives its payload.
template <class T> T nan(const char* tag) {
  unsigned base = tag[0] != '0' ? 10 : (tag[1] | 0x20) == 'x' ? 16 : 8;
  Bits<T> quiet = __builtin_bit_cast(Bits<T>, T(NAN)), payload = 0;
  for (tag += base == 16 ? 2 : 0; *tag; ++tag) {
    unsigned digit = *tag >= '0' && *tag <= '9' ? *tag - '0' : *tag >= 'A' ? (*tag | 0x20) - 'a' + 10 : base;
    if (digit >= base) return NAN;
    payload = payload * base + digit;
  }
  return __builtin_bit_cast(T, Bits<T>(quiet | payload << 1 >> 1));
}
