// Circular functions and their inverses.
#pragma once

#include "exponential.h"

// quarters * pi/2 + rest, where |rest| is at most about pi/4.
template <class W> struct Angle {
  W rest;
  unsigned quarters;
};

// Payne and Hanek's method. Only 192 bits of 2/pi matter: earlier ones add whole turns.
inline Angle<Pair> reduce_huge(double x) {
  using Word = unsigned long;
  using TwoWords = unsigned __int128;
  Word bits = __builtin_bit_cast(Word, x), significand = (bits << 11 | 1ul << 63) >> 11;
  unsigned first_bit = unsigned(bits >> 52) - 1075 + 62, shift = first_bit % 64;
  const Word* words = TWO_OVER_PI_WORDS + first_bit / 64;
  auto window = [&](int k) { return words[k] << shift | words[k + 1] >> 1 >> (63 - shift); };
  TwoWords turns = (TwoWords(significand * window(0)) << 64) + TwoWords(significand) * window(1) +
                   (TwoWords(significand) * window(2) >> 64);
  TwoWords fraction = turns << 2;
  Pair rest = Pair(int(fraction >> 96) * 0x1p-32) + unsigned(fraction >> 64) * 0x1p-64 +
              unsigned(fraction >> 32) * 0x1p-96 + unsigned(fraction) * 0x1p-128;
  return {rest * scaled(PI, -1), unsigned(turns >> 126) + unsigned(fraction >> 127)};
}

// For finite x >= 0.
template <class W> Angle<W> reduce(double x) {
  if (x >= 0x1p28) {
    Angle<Pair> angle = reduce_huge(x);
    return {W(angle.rest), angle.quarters};
  }
  double quarters = nearest_integer(x * TWO_OVER_PI.high);
  double exact_part = fma(-quarters, HALF_PI_PARTS[0], x);
  return {exact_part - W(Pair(HALF_PI_PARTS[1], HALF_PI_PARTS[2])) * quarters, unsigned(quarters)};
}

// The angle of pi * x, for finite x >= 0.
template <class W> Angle<W> reduce_half_turns(double x) {
  x = fma(-2, __builtin_trunc(x / 2), x);
  double quarters = nearest_integer(2 * x);
  return {W(PI) * fma(-0.5, quarters, x), unsigned(quarters)};
}

template <class W> struct Point {
  W sine, cosine;
};

template <class W> Point<W> on_circle(Angle<W> angle) {
  W square = angle.rest * angle.rest;
  Point<W> point = {angle.rest * SIN(square), COS(square)};
  if (angle.quarters & 1) point = {point.cosine, -point.sine};
  if (angle.quarters & 2) point = {-point.sine, -point.cosine};
  return point;
}

template <class T> void sincos(T x, T* sine, T* cosine) {
  Point<Wide<T>> point = on_circle(reduce<Wide<T>>(is_finite(x) ? magnitude(x) : 0));
  *sine = is_finite(x) ? rounded<T>(point.sine) * T(with_sign(1, x)) : T(NAN);
  *cosine = is_finite(x) ? rounded<T>(point.cosine) : T(NAN);
}

template <class T> void sincospi(T x, T* sine, T* cosine) {
  Point<Wide<T>> point = on_circle(reduce_half_turns<Wide<T>>(is_finite(x) ? magnitude(x) : 0));
  // Adding zero makes any zero positive.
  *sine = is_finite(x) ? (rounded<T>(point.sine) + 0) * T(with_sign(1, x)) : T(NAN);
  *cosine = is_finite(x) ? rounded<T>(point.cosine) + 0 : T(NAN);
  if (sizeof(T) == sizeof(double) && magnitude(x) < TINY) *sine = small_product<T>(x, Wide<T>(PI));
}

template <class T> Point<T> both(void (*function)(T, T*, T*), T x) {
  Point<T> point;
  function(x, &point.sine, &point.cosine);
  return point;
}

template <class T> T sin(T x) { return both(sincos<T>, x).sine; }
template <class T> T cos(T x) { return both(sincos<T>, x).cosine; }
template <class T> T sinpi(T x) { return both(sincospi<T>, x).sine; }
template <class T> T cospi(T x) { return both(sincospi<T>, x).cosine; }

template <class T> T tan(T x) {
  if (!is_finite(x)) return NAN;
  Point<Wide<T>> point = on_circle(reduce<Wide<T>>(magnitude(x)));
  return rounded<T>(point.sine / point.cosine) * T(with_sign(1, x));
}

// The angle of the point (x, y), or of (-x, y) if `mirrored`. Neither x nor y is negative, and one is near 1.
template <class W> W angle_of(W y, W x, bool mirrored) {
  constexpr double TAN_EIGHTH_PI = 0.4142;
  double eighths = 0;
  W above = y, below = x;
  if (leading(x) < TAN_EIGHTH_PI * leading(y))
    eighths = 2, above = -x, below = y;
  else if (leading(y) > TAN_EIGHTH_PI * leading(x))
    eighths = 1, above = y - x, below = y + x;
  W ratio = (mirrored ? -above : above) / below;
  return W(PI) * ((mirrored ? 4 - eighths : eighths) / 4) + ratio * ATAN(ratio * ratio);
}

template <class T> T atan2(T y, T x) {
  if (is_nan(x) || is_nan(y)) return NAN;
  double rise = magnitude(y), run = magnitude(x);
  if (rise == INF || run == INF) rise = rise == INF, run = run == INF;
  if (rise == 0) run = 1;
  int exponent = exponent_of(__builtin_fmax(rise, run));
  // Scaling would cost so small a rise its last bits.
  if (scaled(rise, -exponent) < TINY && !is_negative(x)) return with_sign(rise / run, y);
  return with_sign(double(angle_of<Wide<T>>(scaled(rise, -exponent), scaled(run, -exponent), is_negative(x))), y);
}

template <class T> T atan(T x) {
  if (is_nan(x)) return x;
  return with_sign(double(angle_of<Wide<T>>(__builtin_fmin(magnitude(x), 1 / TINY), 1, false)), x);
}

template <class W> W other_leg(double x) { return root((W(1) - x) * (W(1) + x)); }

template <class T> T asin(T x) {
  if (!(magnitude(x) <= 1)) return NAN;
  return with_sign(double(angle_of<Wide<T>>(magnitude(x), other_leg<Wide<T>>(x), false)), x);
}

template <class T> T acos(T x) {
  if (!(magnitude(x) <= 1)) return NAN;
  return rounded<T>(angle_of<Wide<T>>(other_leg<Wide<T>>(x), magnitude(x), x < 0));
}
