// Exponentials, logarithms, powers and hyperbolic functions.
#pragma once

#include "coefficients.h"

// Below this, x^2 is lost beside 1.
constexpr double TINY = 0x1p-70;
// Beyond this, e^-x is lost beside 1.
constexpr double LARGE_POWER = 45;

// e^x = (1 + fraction) * 2^exponent.
template <class W> Scaled<W> exp_parts(W x) {
  double turns = nearest_integer(leading(x) * LOG2_E.high);
  W rest = x - W(LN2) * turns;
  return {rest * EXPM1(rest), int(turns)};
}

// `estimate` stands for x where that has overflowed.
template <class W> Scaled<W> wide_exp(W x, double estimate) {
  constexpr double BEYOND_RANGE = 1000;
  if (magnitude(estimate) > BEYOND_RANGE) x = with_sign(BEYOND_RANGE, estimate);
  Scaled<W> parts = exp_parts(x);
  return {parts.fraction + 1.0, parts.exponent};
}

template <class W> Scaled<W> wide_exp(W x) { return wide_exp(x, leading(x)); }

template <class W> W wide_expm1(W x) {
  Scaled<W> parts = exp_parts(x);
  return parts.value() + (W(scaled(1.0, parts.exponent)) - 1.0);
}

template <class T> T exp_with_base(T x, Pair log_base) {
  return is_nan(x) ? x : rounded<T>(wide_exp(Wide<T>(log_base) * x, x * log_base.high));
}

template <class T> T exp(T x) { return is_nan(x) ? x : rounded<T>(wide_exp<Wide<T>>(x)); }
template <class T> T exp2(T x) { return exp_with_base(x, LN2); }
template <class T> T exp10(T x) { return exp_with_base(x, LN10); }

template <class T> T expm1(T x) {
  if (!(magnitude(x) > TINY)) return x;
  if (magnitude(x) > LARGE_POWER) return exp(x) - 1;
  return rounded<T>(wide_expm1<Wide<T>>(x));
}

// `excess` is x - 1, which a caller may know better than x.
template <class W> W wide_log(W x, W excess) {
  int exponent = exponent_of(leading(x));
  exponent -= scaled(leading(x), -exponent) < SQRT_HALF.high;
  if (exponent != 0) excess = scaled(x, -exponent) - 1.0;
  W ratio = excess / (excess + 2.0);
  return W(LN2) * double(exponent) + ratio * LOG(ratio * ratio);
}

template <class W> W wide_log(W x) { return wide_log(x, x - 1.0); }
template <class W> W wide_log1p(W x) { return wide_log(x + 1.0, x); }

inline double special_log(double x) { return x == 0 ? -INF : x < 0 ? NAN : x; }

template <class T> T log_with_base(T x, Pair log_of_e) {
  return x > 0 && x < INF ? rounded<T>(wide_log<Wide<T>>(x) * Wide<T>(log_of_e)) : special_log(x);
}

template <class T> T log(T x) { return x > 0 && x < INF ? rounded<T>(wide_log<Wide<T>>(x)) : special_log(x); }
template <class T> T log2(T x) { return log_with_base(x, LOG2_E); }
template <class T> T log10(T x) { return log_with_base(x, LOG10_E); }

template <class T> T log1p(T x) {
  if (magnitude(x) < TINY) return x;
  return x > -1 && x < INF ? rounded<T>(wide_log1p<Wide<T>>(x)) : special_log(x + 1);
}

template <class T> T power(T x, double y) {
  double base = magnitude(x), sign = is_negative(x) && is_odd(y) ? -1 : 1;
  if (y == 0 || x == 1) return 1;
  if (is_nan(x) || is_nan(y) || (x < 0 && is_finite(x) && !is_integer(y))) return NAN;
  if (base == 1) return sign;
  if (!is_ordinary(x) || !is_finite(y)) return with_sign((base > 1) == (y > 0) ? INF : 0, sign);
  Wide<T> logarithm = wide_log<Wide<T>>(base);
  return T(sign) * rounded<T>(wide_exp(logarithm * y, leading(logarithm) * y));
}

template <class T> T pow(T x, T y) { return power(x, y); }
template <class T> T powi(T x, int n) { return power(x, n); }

template <class T> T cosh(T x) {
  if (is_nan(x)) return x;
  Scaled<Wide<T>> up = wide_exp<Wide<T>>(magnitude(x));
  return rounded<T>({up.fraction + scaled(1.0 / up.fraction, -2 * up.exponent), up.exponent - 1});
}

template <class T> T sinh(T x) {
  if (!(magnitude(x) > TINY)) return x;
  if (magnitude(x) > LARGE_POWER) return with_sign(cosh(x), x);
  Wide<T> excess = wide_expm1<Wide<T>>(magnitude(x));
  return with_sign(double(excess + excess / (excess + 1.0)) / 2, x);
}

template <class T> T tanh(T x) {
  if (!(magnitude(x) > TINY)) return x;
  Wide<T> excess = wide_expm1<Wide<T>>(__builtin_fmin(2 * magnitude(x), LARGE_POWER));
  return with_sign(double(excess / (excess + 2.0)), x);
}

// Beyond this, asinh and acosh are log(2x), and x^2 might overflow.
constexpr double LARGE_HYPERBOLIC = 0x1p32;

template <class T> T asinh(T x) {
  using W = Wide<T>;
  if (!is_finite(x) || magnitude(x) < TINY) return x;
  bool large = magnitude(x) > LARGE_HYPERBOLIC;
  W a = magnitude(x), square = a * a;
  W logarithm = wide_log1p(large ? a - 1.0 : a + square / (root(square + 1.0) + 1.0));
  return with_sign(double(large ? logarithm + W(LN2) : logarithm), x);
}

template <class T> T acosh(T x) {
  using W = Wide<T>;
  if (!(x >= 1 && x < INF)) return x < 1 ? NAN : x;
  bool large = x > LARGE_HYPERBOLIC;
  W excess = W(x) - 1.0;
  W logarithm = wide_log1p(large ? excess : excess + root(excess * (excess + 2.0)));
  return rounded<T>(large ? logarithm + W(LN2) : logarithm);
}

template <class T> T atanh(T x) {
  using W = Wide<T>;
  double a = magnitude(x);
  if (a < TINY) return x;
  if (!(a < 1)) return a == 1 ? with_sign(INF, x) : NAN;
  return with_sign(double(wide_log1p(W(2 * a) / (W(1) - a))) / 2, x);
}
