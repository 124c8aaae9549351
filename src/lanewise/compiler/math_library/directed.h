// Arithmetic and conversions that round down, up or towards zero. Each finds the nearest result and
// the side on which the exact one lies, so the wave's rounding mode never changes.
#pragma once

#include "exact.h"

enum class Direction { rd, ru, rz };

// Round (x.high + x.low) * 2^exponent. Of x.low, only the sign matters.
template <class T> T directed(Direction direction, Pair x, int exponent = 0) {
  T nearest = T(scaled(x.high, exponent));
  if (!is_finite(x.high)) return nearest;
  double kept = scaled(nearest, -exponent), miss = kept == x.high ? x.low : x.high - kept;
  bool upwards = direction == Direction::rz ? x.high < 0 : direction == Direction::ru;
  return (upwards ? miss > 0 : miss < 0) ? step(nearest, upwards) : nearest;
}

template <class T> T directed_fma(Direction direction, T x, T y, T z) {
  // A term this many bits below the other only says on which side the sum lies.
  constexpr int NEGLIGIBLE_BITS = 200;
  // An exact zero is negative when rounding down, unless both terms are positive.
  T plain = direction == Direction::rd ? -__builtin_elementwise_fma(-x, y, -z) : __builtin_elementwise_fma(x, y, z);
  if (!is_ordinary(x) || !is_ordinary(y) || !is_finite(z)) return plain;
  Scaled<double> a = normalised<double>(x), b = normalised<double>(y), c = normalised<double>(z);
  int lead = z == 0 ? 0 : c.exponent - a.exponent - b.exponent;
  if (lead > NEGLIGIBLE_BITS) return directed<T>(direction, {z, a.fraction * b.fraction});
  double addend = scaled(c.fraction, lead < -NEGLIGIBLE_BITS ? -NEGLIGIBLE_BITS : lead);
  double sum = fma(a.fraction, b.fraction, addend);
  if (sum == 0) return direction == Direction::rd ? -0.0 : 0.0;
  // Boldo and Muller's exact error of a fused multiply-add.
  Pair product = exact_product(a.fraction, b.fraction);
  Pair small = exact_sum(addend, product.low), large = exact_sum(product.high, small.high);
  return directed<T>(direction, {sum, ((large.high - sum) + large.low) + small.low}, a.exponent + b.exponent);
}

template <class T> T directed_add(Direction direction, T x, T y) { return directed_fma<T>(direction, x, 1, y); }
template <class T> T directed_sub(Direction direction, T x, T y) { return directed_add(direction, x, -y); }

template <class T> T directed_mul(Direction direction, T x, T y) {
  return directed_fma<T>(direction, x, y, direction == Direction::rd ? 0.0 : -0.0);
}

template <class T> T directed_div(Direction direction, T x, T y) {
  if (!is_ordinary(x) || !is_ordinary(y)) return x / y;
  Scaled<double> a = normalised<double>(x), b = normalised<double>(y);
  double quotient = a.fraction / b.fraction, side = fma(-quotient, b.fraction, a.fraction) * b.fraction;
  return directed<T>(direction, {quotient, side}, a.exponent - b.exponent);
}

template <class T> T directed_rcp(Direction direction, T x) { return directed_div<T>(direction, 1, x); }

template <class T> T directed_sqrt(Direction direction, T x) {
  if (!(x > 0 && x < INF)) return x < 0 ? NAN : x;
  int half = exponent_of(x) >> 1;
  double fraction = scaled(x, -2 * half), result = root(fraction);
  return directed<T>(direction, {result, fma(-result, result, fraction)}, half);
}

template <class T, class From> T directed_convert(Direction direction, From x) {
  if constexpr (__is_integral(From) && sizeof(From) == 8)
    return directed<T>(direction, exact_sum(double(x >> 32) * 0x1p32, unsigned(x)));
  else
    return directed<T>(direction, double(x));
}
