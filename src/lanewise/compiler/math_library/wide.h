// Arithmetic wider than the result. Each function is written once, over Wide<T>: a double for float
// results, and a sum of two doubles for double results. Only its last step rounds to T.
// Pairs do not carry infinities or the sign of zero, so functions settle those cases first.
#pragma once

constexpr double INF = __builtin_inf(), NAN = __builtin_nan("");

inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline double magnitude(double x) { return __builtin_fabs(x); }
inline double with_sign(double x, double sign) { return __builtin_copysign(x, sign); }
inline double nearest_integer(double x) { return __builtin_rint(x); }
inline bool is_integer(double x) { return x == __builtin_trunc(x); }
inline bool is_odd(double x) { return is_integer(x) && !is_integer(x / 2); }
inline bool is_negative(double x) { return __builtin_signbit(x); }
inline bool is_finite(double x) { return __builtin_isfinite(x); }
inline bool is_nan(double x) { return __builtin_isnan(x); }
inline bool is_ordinary(double x) { return is_finite(x) && x != 0; }

// The k that puts |x| / 2^k in [0.5, 1).
inline int exponent_of(double x) {
  int exponent;
  __builtin_frexp(x, &exponent);
  return exponent;
}

struct Pair {
  double high, low;
  // Adding minus zero changes nothing, so the optimiser drops it.
  constexpr Pair(double high, double low = -0.0) : high(high), low(low) {}
  constexpr explicit operator double() const { return high + low; }
};

// Under the user's -ffp-contract=fast, the back end would fuse a plain product into a later sum.
inline double rounded_product(double a, double b) { return fma(a, b, 0.0); }

inline Pair exact_product(double a, double b) {
  double high = rounded_product(a, b);
  return {high, fma(a, b, -high)};
}

inline Pair exact_sum(double a, double b) {
  double high = a + b, from_b = high - a;
  return {high, (a - (high - from_b)) + (b - from_b)};
}

inline Pair operator-(Pair a) { return {-a.high, -a.low}; }

inline Pair operator+(Pair a, Pair b) {
  Pair sum = exact_sum(a.high, b.high);
  double rest = sum.low + (a.low + b.low), high = sum.high + rest;
  return {high, rest - (high - sum.high)};
}

inline Pair operator-(Pair a, Pair b) { return a + Pair(-b.high, -b.low); }
inline Pair operator-(Pair a, double b) { return a + Pair(-b); }

inline Pair operator*(Pair a, double b) {
  Pair product = exact_product(a.high, b);
  return {product.high, fma(a.low, b, product.low)};
}

inline Pair operator*(Pair a, Pair b) {
  Pair product = a * b.high;
  return {product.high, fma(a.high, b.low, product.low)};
}

inline Pair operator/(Pair a, Pair b) {
  double inverse = 1 / b.high, high = rounded_product(a.high, inverse);
  return {high, fma(-high, b.low, fma(-high, b.high, a.high) + a.low) * inverse};
}

inline double root(double x) { return __builtin_sqrt(x); }
inline Pair root(Pair x) {
  double high = root(x.high);
  return {high, high == 0 ? 0 : (fma(-high, high, x.high) + x.low) / (2 * high)};
}

inline double leading(double x) { return x; }
inline double leading(Pair x) { return x.high; }

inline double scaled(double x, int exponent) { return __builtin_ldexp(x, exponent); }
inline Pair scaled(Pair x, int exponent) { return {scaled(x.high, exponent), scaled(x.low, exponent)}; }

template <class T> struct Widen { using Type = double; };
template <> struct Widen<double> { using Type = Pair; };
template <class T> using Wide = typename Widen<T>::Type;

template <class T> T rounded(Wide<T> x) { return T(double(x)); }

// fraction * 2^exponent, which may lie beyond the range of a double.
template <class W> struct Scaled {
  W fraction;
  int exponent;
  W value() const { return scaled(fraction, exponent); }
};

template <class W> Scaled<W> normalised(W x, int exponent = 0) {
  int own = exponent_of(leading(x));
  return {scaled(x, -own), exponent + own};
}

template <class T> T rounded(Scaled<Wide<T>> x) { return T(scaled(double(x.fraction), x.exponent)); }

// x * factor, for a factor near 1. Lifting x keeps the low part of the product from underflowing.
template <class T> T small_product(double x, Wide<T> factor) {
  constexpr int LIFT = sizeof(T) == sizeof(float) ? 0 : 128;
  return with_sign(rounded<T>({factor * scaled(x, LIFT), -LIFT}), x);
}

// Coefficients of rising powers of x - centre. The first SPLIT of the full ones are pairs.
template <int BRIEF, int FULL, int SPLIT> struct Polynomial {
  double centre, brief[BRIEF], high[FULL], low[SPLIT];

  double operator()(double x) const {
    x -= centre;
    double sum = brief[BRIEF - 1];
#pragma unroll
    for (int k = BRIEF - 2; k >= 0; --k) sum = fma(sum, x, brief[k]);
    return sum;
  }

  Pair operator()(Pair x) const {
    if (centre != 0) x = x - centre;
    double tail = high[FULL - 1];
#pragma unroll
    for (int k = FULL - 2; k >= SPLIT; --k) tail = fma(tail, x.high, high[k]);
    Pair sum = tail;
#pragma unroll
    for (int k = SPLIT - 1; k >= 0; --k) {
      Pair product = sum * x, next = exact_sum(high[k], product.high);
      sum = {next.high, next.low + (product.low + low[k])};
    }
    return sum;
  }
};
