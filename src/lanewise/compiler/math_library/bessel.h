// Bessel functions of whole order.
#pragma once

#include "trigonometric.h"

// J and Y of order 0 or 1, for finite x > 0.
template <class W> struct Cylinder {
  W j, y;
};

template <int ORDER, class W> Cylinder<W> cylinder(double x) {
  W inverse = 1.0 / W(x);
  if (x < SERIES_LIMIT) {
    W square = W(x) * x, j = ORDER ? J1(square) * x : J0(square), singular = wide_log<W>(x) * j;
    return {j, ORDER ? W(TWO_OVER_PI) * (singular - inverse) + Y1(square) * x
                     : W(TWO_OVER_PI) * singular + Y0(square)};
  }
  // Hankel's form. The phase is x - pi/4 - ORDER * pi/2, and `point` is sqrt(2) times too far out.
  Angle<W> angle = reduce<W>(x);
  Point<W> point = on_circle<W>({angle.rest, angle.quarters - ORDER});
  point = {point.sine - point.cosine, point.sine + point.cosine};
  W square = inverse * inverse, envelope = W(RSQRT_PI) / root(W(x));
  W p = ORDER ? P1(square) : P0(square), q = (ORDER ? Q1(square) : Q0(square)) * inverse;
  return {envelope * (p * point.cosine - q * point.sine), envelope * (p * point.sine + q * point.cosine)};
}

inline double special_j(double x) { return is_nan(x) ? x : 0; }
inline double special_y(double x) { return x == 0 ? -INF : x > 0 ? 0 : NAN; }

template <class T> T j0(T x) {
  if (x == 0) return 1;
  return is_finite(x) ? rounded<T>(cylinder<0, Wide<T>>(magnitude(x)).j) : special_j(x);
}

template <class T> T j1(T x) {
  if (magnitude(x) < TINY) return x / 2;
  return (is_finite(x) ? double(cylinder<1, Wide<T>>(magnitude(x)).j) : special_j(x)) * with_sign(1, x);
}

template <class T> T y0(T x) { return x > 0 && x < INF ? rounded<T>(cylinder<0, Wide<T>>(x).y) : special_y(x); }

template <class T> T y1(T x) {
  if (!(x > 0 && x < INF)) return special_y(x);
  if (x < TINY) return rounded<T>({-Wide<T>(TWO_OVER_PI) / scaled(x, 128), 128});
  return rounded<T>(cylinder<1, Wide<T>>(x).y);
}

// A Scaled with an exponent beyond this stays out of range, whatever follows in a recurrence.
constexpr int LOST_EXPONENT = 1200;

// Order n from orders 0 and 1. That is stable for Y, and for J while n <= x.
template <class W> Scaled<W> raise_order(W current, W following, unsigned n, double x) {
  W twice_inverse = 2.0 / W(x);
  int exponent = 0;
  for (unsigned k = 0; k < n && exponent < LOST_EXPONENT; ++k) {
    Scaled<W> next = normalised(following);
    following = twice_inverse * (k + 1.0) * next.fraction - scaled(current, -next.exponent);
    current = next.fraction;
    exponent += next.exponent;
  }
  return {current, exponent};
}

// Below this, orders above 1 are out of range.
constexpr double VANISHING = 0x1p-600;

inline unsigned order_of(int n) { return n < 0 ? -unsigned(n) : n; }

template <class T> T jn(int n, T x) {
  using W = Wide<T>;
  unsigned order = order_of(n);
  double a = magnitude(x);
  T sign = order % 2 && (n < 0) != is_negative(x) ? -1 : 1;
  if (!is_finite(x)) return sign * special_j(x);
  if (a < VANISHING) return sign * (order == 0 ? 1 : order == 1 ? a / 2 : 0);
  // J is below (e x / 2n)^n.
  if (order > LOST_EXPONENT && order > 3 * a) return sign * 0;
  unsigned stable = unsigned(__builtin_fmin(a, order));
  Scaled<W> result = raise_order(cylinder<0, W>(a).j, cylinder<1, W>(a).j, stable, a);
  // Above x, the ratio of neighbouring orders is a continued fraction, which is stable downwards.
  W ratio = 0;
  for (unsigned k = order + 24 + 3 * unsigned(root(order)); stable < order && k > stable; --k) {
    ratio = a / (2.0 * k - ratio * a);
    if (k <= order) result = normalised(result.fraction * ratio, result.exponent);
    if (result.exponent < -LOST_EXPONENT) break;
  }
  return sign * rounded<T>(result);
}

template <class T> T yn(int n, T x) {
  using W = Wide<T>;
  unsigned order = order_of(n);
  T sign = order % 2 && n < 0 ? -1 : 1;
  if (!(x > 0 && x < INF)) return sign * special_y(x);
  if (order == 1) return sign * y1(x);
  if (order > 1 && x < VANISHING) return sign * -INF;
  return sign * rounded<T>(raise_order(cylinder<0, W>(x).y, cylinder<1, W>(x).y, order, x));
}

// I of order 0 or 1, for x >= 0.
template <int ORDER, class T> T modified_bessel(double x) {
  using W = Wide<T>;
  if (!is_finite(x)) return x;
  if (x < SERIES_LIMIT) return rounded<T>(ORDER ? I1(W(x) * x) * x : I0(W(x) * x));
  Scaled<W> growth = wide_exp<W>(x);
  W inverse = 1.0 / W(__builtin_fmin(x, LOST_EXPONENT));
  W factor = (ORDER ? I1_FAR(inverse) : I0_FAR(inverse)) * root(inverse);
  return rounded<T>({growth.fraction * factor, growth.exponent});
}

template <class T> T cyl_bessel_i0(T x) { return modified_bessel<0, T>(magnitude(x)); }
template <class T> T cyl_bessel_i1(T x) { return with_sign(modified_bessel<1, T>(magnitude(x)), x); }
