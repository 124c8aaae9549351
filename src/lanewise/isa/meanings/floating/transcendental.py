"""Powers of two, logarithms, sines, cosines and tanh.

The chip's results are approximate, within 1 ULP. So are these, but the last bit may differ from the chip's.
They use only IEEE arithmetic, so that every engine gives the same bits.
"""

import functools
import math
from collections.abc import Sequence

from lanewise import ir
from lanewise.ir import Float, f64, i32, i64, select, u32, u64
from lanewise.isa.meanings.floating import exact
from lanewise.isa.meanings.floating.family import floats
from lanewise.isa.meanings.floating.precision import Precision

_TWO_OVER_PI_BITS = 1201
_SEGMENT_BITS = 53


def _polynomial(x: Float, coefficients: Sequence[float]) -> Float:
    """The constant term comes first."""
    total = x.of(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.fma(x, coefficient)
    return total


# The legacy forms are assumed to differ only in their last bits.
@floats("v_exp_f16 v_exp_f32 v_exp_legacy_f32 v_s_exp_f16 v_s_exp_f32", flush="f32")
def power_of_two(value: Float, precision: Precision) -> Float:
    precision.require_nearest()
    # An f16 result must overflow only when it is narrowed, where MODE may clamp it.
    highest = 127.0 if precision.is_narrow else 128.0
    within = select(value > highest, highest, select(value < -127.0, -127.0, value))
    whole = within.round_even()
    rest = _polynomial(within - whole, [math.log(2) ** n / math.factorial(n) for n in range(9)])
    exponent = whole.truncate(i32)
    # Adding to the exponent field is exact down to the subnormals, which are flushed or too small for f16.
    bits = (exact.signed_bits(rest) + (exponent << rest.mantissa_bits)).view(i32).max(0)
    return select(value < math.inf, bits.view(type(value)), value)


def _expm1_of_remainder(power: f64) -> tuple[f64, f64]:
    """2^n and 2^r − 1, where `power`, which is at most 1000 either way, is a whole n plus a small r."""
    whole = power.round_even()
    series = _polynomial(power - whole, [math.log(2) ** n / math.factorial(n) for n in range(1, 12)])
    return exact.power_of_two(whole.truncate(i32), power).view(f64), (series * (power - whole)).view(f64)


@floats("v_exp_bf16")
def power_of_two_in_bfloat(value: Float, precision: Precision) -> Float:
    precision.require_nearest()
    scale, rest = _expm1_of_remainder(
        select(abs(value) < 200, value, value.of(200).with_sign_of(value)).to(f64)
    )
    return select(value < math.inf, scale.fma(rest, scale), value.to(f64))


@floats("v_tanh_f16 v_tanh_bf16 v_tanh_f32")
def hyperbolic_tangent(value: Float, precision: Precision) -> Float:
    precision.require_nearest()
    wide = value.to(f64)
    scale, rest = _expm1_of_remainder(select(abs(wide) < 20, abs(wide), 20.0) * (2 / math.log(2)))
    less_one = scale.fma(rest, scale - 1)
    return select(value.is_nan(), wide, (less_one / (less_one + 2)).with_sign_of(wide))


@floats("v_log_bf16")
def logarithm_in_bfloat(value: Float, precision: Precision) -> Float:
    tiny = value < precision.format.smallest_normal
    return logarithm(select(tiny, value * 2.0**32, value), precision) - select(tiny, value.of(32), 0.0)


@floats("v_log_f16 v_log_f32 v_log_legacy_f32 v_s_log_f16 v_s_log_f32", flush="f32")
def logarithm(value: Float, precision: Precision) -> Float:
    precision.require_nearest()
    bits = value.view(i32)
    exponent = bits - value.of(math.sqrt(0.5)).view(i32) >> value.mantissa_bits
    near_one = (bits - (exponent << value.mantissa_bits)).view(type(value)).to(f64)
    ratio = (near_one - 1) / (near_one + 1)
    series = _polynomial(ratio * ratio, [2 / math.log(2) / n for n in range(1, 15, 2)])
    result = series.fma(ratio, exponent.to(f64)).to(type(value))
    special = select(value == 0, -math.inf, select(value < 0, math.nan, value))
    return select((value > 0) & (value < math.inf), result, special)


def _sine_within_a_quarter(turns: Float) -> Float:
    coefficients = [(-1) ** (n // 2) * math.tau**n / math.factorial(n) for n in range(1, 19, 2)]
    return turns * _polynomial(turns * turns, coefficients)


@floats("v_sin_f16 v_sin_bf16 v_sin_f32")
def sine(turns: Float, precision: Precision) -> Float:
    precision.require_nearest()
    rest = select(turns == 0, turns, turns - turns.round_even()).to(f64)
    return _sine_within_a_quarter(select(abs(rest) > 0.25, f64(0.5).with_sign_of(rest) - rest, rest))


@floats("v_cos_f16 v_cos_bf16 v_cos_f32")
def cosine(turns: Float, precision: Precision) -> Float:
    precision.require_nearest()
    return _sine_within_a_quarter(0.25 - abs(turns - turns.round_even()).to(f64))


@floats("v_trig_preop_f64")
def segment_of_two_over_pi(value: Float, segment: u32, precision: Precision) -> Float:
    """53 bits of 2/π, past those whose product with `value` is a multiple of four. It is exact."""
    precision.require_nearest()
    field = exact.exponent_field(value)
    skipped = (segment & 31).view(i32) * _SEGMENT_BITS + (field - 1077).max(0)
    start = skipped.min(_TWO_OVER_PI_BITS)
    windows = ir.table(u64, _windows())
    window = ir.concatenate([(windows + 8 * (start[n] >> 3)).load(u64, align=8) for n in range(start.width)])
    digits = (window << (start & 7) >> 64 - _SEGMENT_BITS).view(i64).to(f64)
    return exact.ldexp(digits, select(field >= 1968, i32(128), 0) - _SEGMENT_BITS - skipped)


@functools.cache
def _windows() -> list[int]:
    """For each byte of 2/π's fraction, the 64 bits that start there."""
    one = 1 << _TWO_OVER_PI_BITS + 64
    half_pi, term, n = 0, one, 0
    while term:  # π/2 is the sum of n! / (2n + 1)!!.
        half_pi, n = half_pi + term, n + 1
        term = term * n // (2 * n + 1)
    padded = (one << _TWO_OVER_PI_BITS) // half_pi << 64
    return [padded >> _TWO_OVER_PI_BITS - start & (1 << 64) - 1 for start in range(0, _TWO_OVER_PI_BITS, 8)]
