// Roots and Euclidean norms.
#pragma once

#include "wide.h"

inline float rsqrt(float x) {
  // The instruction takes a subnormal for zero.
  bool subnormal = __builtin_fabsf(x) < 0x1p-126f;
  return __builtin_amdgcn_rsqf(subnormal ? x * 0x1p24f : x) * (subnormal ? 0x1p12f : 1);
}

inline double rsqrt(double x) {
  if (!(x > 0 && x < INF)) return x == 0 ? with_sign(INF, x) : x > 0 ? 0 : NAN;
  int half = exponent_of(x) >> 1;
  return rounded<double>({1.0 / root(Pair(scaled(x, -2 * half))), -half});
}

template <class W> W inverse_cube_root(double x) {
  double guess = __builtin_amdgcn_exp2f(__builtin_amdgcn_logf(float(magnitude(x))) * (-1.0f / 3));
  guess = with_sign(guess, x);
  double miss = double(W(1) - W(guess) * guess * guess * x);
  // The binomial series of (1 - miss)^(-1/3).
  return W(guess) + guess * miss * fma(miss, 2.0 / 9, 1.0 / 3);
}

template <class T> T cbrt(T x) {
  if (!is_ordinary(x)) return x;
  int third = exponent_of(x) / 3;
  double fraction = scaled(x, -3 * third);
  Wide<T> inverse = inverse_cube_root<Wide<T>>(fraction);
  return rounded<T>({inverse * inverse * fraction, third});
}

template <class T> T rcbrt(T x) {
  if (!is_ordinary(x)) return is_nan(x) ? x : with_sign(x == 0 ? INF : 0, x);
  int third = exponent_of(x) / 3;
  return rounded<T>({inverse_cube_root<Wide<T>>(scaled(x, -3 * third)), -third});
}

template <bool INVERSE, class T> T length(int count, const T* parts) {
  double largest = 0;
  for (int k = 0; k < count; ++k) largest = magnitude(parts[k]) > largest ? magnitude(parts[k]) : largest;
  // An infinity wins even over a NaN.
  if (largest == INF) return INVERSE ? 0 : INF;
  // The square of a float cannot leave the range of a double.
  int exponent = sizeof(T) == sizeof(float) ? 0 : exponent_of(largest);
  Wide<T> sum = 0;
  for (int k = 0; k < count; ++k) {
    double part = scaled(parts[k], -exponent);
    sum = sum + Wide<T>(part) * part;
  }
  if (!INVERSE) return rounded<T>({root(sum), exponent});
  return leading(sum) == 0 ? INF : rounded<T>({1.0 / root(sum), -exponent});
}

template <bool INVERSE, class T, int COUNT> T length(const T (&parts)[COUNT]) {
  return length<INVERSE>(COUNT, parts);
}

template <class T> T hypot(T x, T y) { return length<false>({x, y}); }
template <class T> T rhypot(T x, T y) { return length<true>({x, y}); }
template <class T> T norm3d(T x, T y, T z) { return length<false>({x, y, z}); }
template <class T> T rnorm3d(T x, T y, T z) { return length<true>({x, y, z}); }
template <class T> T norm4d(T x, T y, T z, T w) { return length<false>({x, y, z, w}); }
template <class T> T rnorm4d(T x, T y, T z, T w) { return length<true>({x, y, z, w}); }
template <class T> T norm(int count, const T* parts) { return length<false>(count, parts); }
template <class T> T rnorm(int count, const T* parts) { return length<true>(count, parts); }
