// The gamma function.
#pragma once

#include "trigonometric.h"

// For x > 0.
template <class W> W positive_lgamma(double x) {
  if (x >= SERIES_LIMIT) {
    W inverse = 1.0 / W(x);
    return (W(x) - 0.5) * wide_log<W>(x) - x + W(LN_SQRT_TWO_PI) + inverse * STIRLING(inverse * inverse);
  }
  // Gamma(x + 1) = x Gamma(x) leads to within a half of 2.
  double whole = nearest_integer(x), offset = x - whole;
  W factors = whole == 0 ? (W(x) + 1.0) * x : W(whole == 1 ? x : 1);
  for (double step = 2; step < whole; ++step) factors = factors * (offset + step);
  W logarithm = wide_log(factors);
  return LGAMMA(W(offset)) * offset + (whole < 2 ? -logarithm : logarithm);
}

// log |Gamma(x)|, away from the poles.
template <class W> W wide_lgamma(double x) {
  if (x > -TINY) x = magnitude(x);
  W mirrored = positive_lgamma<W>(magnitude(x));
  if (x > 0) return mirrored;
  W sine = on_circle(reduce_half_turns<W>(-x)).sine;
  return -(wide_log(sine * with_sign(x, leading(sine)) / W(PI)) + mirrored);
}

template <class T> T lgamma(T x) {
  if (is_nan(x)) return x;
  if (x == INF || (x <= 0 && is_integer(x))) return INF;
  if (x > 1 / TINY) return rounded<T>({(wide_log<Wide<T>>(x) - 1.0) * scaled(x, -64), 64});
  return rounded<T>(wide_lgamma<Wide<T>>(x)) + 0;
}

template <class T> T tgamma(T x) {
  constexpr double OVERFLOWS = 172;
  if (x == 0) return with_sign(INF, x);
  if (is_nan(x) || (x < 0 && is_integer(x))) return NAN;
  if (x > OVERFLOWS) return INF;
  if (magnitude(x) < TINY) return 1.0 / x;
  T size = rounded<T>(wide_exp(wide_lgamma<Wide<T>>(x)));
  return x < 0 && is_odd(__builtin_floor(x)) ? -size : size;
}
