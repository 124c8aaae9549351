// The error function, the normal distribution, and their inverses.
#pragma once

#include "exponential.h"

// Beyond this, e^(x^2) and its inverse are out of range.
constexpr double LARGE_DEVIATION = 30;

inline double bounded(double x, double limit) { return __builtin_fmin(magnitude(x), limit); }

// For x >= 0, as in wide_erfc.
template <class W> W wide_erfcx(W x) { return ERFCX((x - ERFCX_PIVOT) / (x + ERFCX_PIVOT)) / (x * 2.0 + 1.0); }

template <class W> Scaled<W> wide_erfc(W x) {
  Scaled<W> gaussian = wide_exp(-(x * x));
  return {gaussian.fraction * wide_erfcx(x), gaussian.exponent};
}

// erfc(x) or erfc(-x), times 2^exponent.
template <class T> T signed_erfc(Wide<T> x, bool negative, int exponent) {
  Scaled<Wide<T>> tail = wide_erfc(x);
  if (negative) tail = {2.0 - tail.value(), 0};
  return rounded<T>({tail.fraction, tail.exponent + exponent});
}

template <class T> T erf(T x) {
  using W = Wide<T>;
  if (is_nan(x)) return x;
  if (magnitude(x) < 1) return small_product<T>(x, ERF(W(x) * x));
  return with_sign(double(1.0 - wide_erfc<W>(bounded(x, LARGE_DEVIATION)).value()), x);
}

template <class T> T erfc(T x) { return is_nan(x) ? x : signed_erfc<T>(bounded(x, LARGE_DEVIATION), x < 0, 0); }

template <class T> T normcdf(T x) {
  return is_nan(x) ? x : signed_erfc<T>(Wide<T>(SQRT_HALF) * bounded(x, 2 * LARGE_DEVIATION), x > 0, -1);
}

template <class T> T erfcx(T x) {
  using W = Wide<T>;
  if (!(x > -LARGE_DEVIATION && x < INF)) return x > 0 ? 0 : x < 0 ? INF : x;
  if (x > 1 / TINY) {
    Scaled<W> parts = normalised<W>(x);
    return rounded<T>({W(RSQRT_PI) / parts.fraction, -parts.exponent});
  }
  W mirrored = wide_erfcx<W>(magnitude(x));
  if (x >= 0) return rounded<T>(mirrored);
  Scaled<W> growth = wide_exp(W(x) * x);
  return rounded<T>({growth.fraction * 2.0 - scaled(mirrored, -growth.exponent), growth.exponent});
}

// For 0 < x <= 0.5.
template <class W> W wide_erfcinv(double x) {
  W estimate = root(-wide_log<W>(x));
  return estimate * ERFCINV[exponent_of(leading(estimate))](estimate);
}

template <class T> T erfinv(T x) {
  double a = magnitude(x);
  if (!(a < 1)) return a == 1 ? with_sign(INF, x) : NAN;
  if (a <= 0.5) return small_product<T>(x, ERFINV(Wide<T>(x) * x));
  return with_sign(double(wide_erfcinv<Wide<T>>(1 - a)), x);
}

// erfcinv(x) * factor.
template <class T> T erfcinv_times(double x, Wide<T> factor) {
  using W = Wide<T>;
  double middle = 1 - x, sign = middle * leading(factor);
  if (!(x > 0 && x < 2)) return x == 0 || x == 2 ? with_sign(INF, sign) : NAN;
  if (middle == 0) return 0;
  W size = magnitude(middle) < 0.5 ? ERFINV(W(middle) * middle) * middle : wide_erfcinv<W>(x < 1 ? x : 2 - x);
  return with_sign(double(size * factor), sign);
}

template <class T> T erfcinv(T x) { return erfcinv_times<T>(x, 1); }
template <class T> T normcdfinv(T x) { return erfcinv_times<T>(2.0 * x, Wide<T>(SQRT_HALF) * -2.0); }
