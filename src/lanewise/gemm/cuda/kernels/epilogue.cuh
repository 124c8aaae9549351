// From a sum to D, as problem.py defines it. The names in capitals and the views come from choices.cuh.
#pragma once
#include "choices.cuh"

using Real = Either<same<Sum, float>, float, double>;

INLINE double sigmoid(double x) { return 1 / (1 + exp(-x)); }
INLINE float sigmoid(float x) {
  float power, quotient;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * -1.4426950408889634f));
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(quotient) : "f"(1 + power));
  return quotient;
}

// GELU's tanh form is x × sigmoid(x × (LINEAR + CUBIC × x²)), which does not cancel where x is negative.
constexpr Real GELU_LINEAR = 2 * 0.7978845608028654, GELU_CUBIC = 2 * 0.7978845608028654 * 0.044715;
INLINE Real gelu_gate(Real x) { return sigmoid(x * (GELU_LINEAR + GELU_CUBIC * x * x)); }

INLINE Real activate(Real x, Real low, Real high) {
  switch (ACTIVATION) {
    case RELU: return x <= 0 ? 0 : x;
    case GELU: return x * gelu_gate(x);
    case SIGMOID: return sigmoid(x);
    case SWISH: return x * sigmoid(x);
    case CLAMP: return x > high ? high : x < low ? low : x;
    default: return x;
  }
}

INLINE Real slope(Real x) {
  if (ACTIVATION == RELU) return x != x ? x : Real(x > 0);
  Real gate = gelu_gate(x), spread = gate * (1 - gate);
  return gate + x * (spread == 0 ? 0 : spread * (GELU_LINEAR + 3 * GELU_CUBIC * x * x));
}

// For one thread and one batch. The whole warp ends it together.
struct Epilogue {
  const Arguments& args;
  const i64 batch;
  const Real alpha = args.alpha, low = args.clamp_low, high = args.clamp_high;
  const Real beta = Real(args.beta) == 0 ? 0 : Real(args.beta) * Beta::load<Real>(args, batch, 0, 0);
  // The bits of magnitudes rank as the magnitudes do, with NaN on top.
  Either<same<Real, float>, u32, u64> largest = 0;

  INLINE bool inside(u32 row, u32 column) const { return row < args.m && column < args.n; }

  // D's element before rounding. A position outside D gives any value, and has no effect.
  INLINE Real operator()(Sum sum, u32 any_row, u32 any_column) {
    int row = min(any_row, u32(args.m - 1)), column = min(any_column, u32(args.n - 1));
    auto input = [&]<class Input>(Input) { return Input::template load<Real>(args, batch, row, column); };
    auto output = [&]<class Output>(Output, Real value) {
      if constexpr (Output::present)
        if (inside(any_row, any_column)) Output::store(args, batch, row, column, value);
    };

    Real x = sum;
    if constexpr (!PARTIAL) {
      Real weight = alpha * input(Alpha{});
      Real scale = A::outer<Real>(args, batch, row) * B::outer<Real>(args, batch, column) * weight;
      x = Alpha::present && weight == 0 ? 0 : x * scale;
    }
    if (C::present && beta != 0) x += beta * input(CScale{}) * input(C{});
    if (Bias::present) x += input(Bias{});
    output(AuxOutput{}, x * input(AuxScale{}));
    Real y = AuxInput::present ? x * slope(input(AuxInput{})) : activate(x, low, high);
    if (Largest::present && inside(any_row, any_column)) {
      decltype(largest) bits = same<Real, float> ? __float_as_uint(y) : __double_as_longlong(y);
      largest = max(largest, bits << 1 >> 1);
    }
    y *= input(DScale{});
    output(Unrounded{}, y);
    return y;
  }

  INLINE void store(Sum sum, u32 row, u32 column) {
    Real value = (*this)(sum, row, column);
    if (inside(row, column)) D::store(args, batch, row, column, value);
  }

  template <class Maximum = Largest> INLINE void end() {
    if constexpr (Maximum::present) {
      for (int distance = 16; distance; distance /= 2) largest = max(largest, __shfl_xor_sync(~0u, largest, distance));
      if (threadIdx.x % 32 == 0) atomicMax(Maximum::address(args, 0, 0, 0), largest);
    }
  }
};

// Lets a loop that is not unrolled walk through registers, which cannot be indexed.
template <int STEP, int COUNT> INLINE void shift_down(Sum (&sums)[COUNT]) {
  UNROLL for (int place = 0; place + STEP < COUNT; ++place) sums[place] = sums[place + STEP];
}
