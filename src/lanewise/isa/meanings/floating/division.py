"""Reciprocals and roots, and the steps that make an exact quotient of a reciprocal.

The chip's reciprocals and roots are approximate: within 1 ULP, and for f64 far less close. These are within
half an ULP, or 1.5 for f64's `rsq`.
The rules of the steps are those that rocjitsu checked on gfx1100 and gfx1201.
"""

import math

from lanewise import ir
from lanewise.formats.conversion import Rounding
from lanewise.formats.rows import F64
from lanewise.ir import Bool, Float, Int, f32, f64, i32, select
from lanewise.isa.forms import LaneBit, Vcc
from lanewise.isa.meanings.floating import exact
from lanewise.isa.meanings.floating.family import floats
from lanewise.isa.meanings.floating.precision import Precision

# By size: the power of two by which operands are scaled, the gap between exponents that calls for it,
# and the highest exponent field of a numerator that is too small to leave as it is.
_SCALING = {32: (64, 96, 24), 64: (128, 768, 53)}


@floats("v_rcp_f16 v_rcp_bf16 v_rcp_f32 v_rcp_f64 v_rcp_iflag_f32 v_s_rcp_f16 v_s_rcp_f32", flush="f32")
def reciprocal(value: Float, precision: Precision) -> Float:
    precision.require_nearest()
    return 1.0 / value


@floats("v_sqrt_f16 v_sqrt_bf16 v_sqrt_f32 v_sqrt_f64 v_s_sqrt_f16 v_s_sqrt_f32", flush="f32")
def square_root(value: Float, precision: Precision) -> Float:
    precision.require_nearest()
    return value.sqrt()


@floats("v_rsq_f16 v_rsq_bf16 v_rsq_f32 v_rsq_f64 v_s_rsq_f16 v_s_rsq_f32", flush="f32")
def reciprocal_square_root(value: Float, precision: Precision) -> Float:
    precision.require_nearest()
    return 1.0 / value.to(f64).sqrt()


@floats("v_div_scale_f32 v_div_scale_f64")
def scale_operand(
    value: Float, denominator: Float, numerator: Float, precision: Precision
) -> tuple[Float, LaneBit]:
    """`value`, which is one of the other two, moved to a safe range. The bit says that the quotient moved."""
    power, wide_gap, tiny = _SCALING[value.bits]
    up, down, same = (value.of(2.0**n) for n in (power, -power, 0))
    below, above = exact.exponent_field(denominator), exact.exponent_field(numerator)
    large, small = above - below >= wide_gap, above - below <= -wide_gap
    is_denominator = exact.signed_bits(value) == exact.signed_bits(denominator)
    factor = same
    for applies, choice in reversed(
        [
            (large, select(is_denominator, up, same)),
            (below == 0, up),
            (below >= 2 * precision.format.bias - 1, select(small & ~is_denominator, same, down)),
            (small, select(is_denominator, same, up)),
            (above <= tiny, up),
        ]
    ):
        factor = select(applies, choice, factor)
    scaled = precision.multiply(value, factor)
    return select((denominator == 0) | (numerator == 0), math.nan, scaled), large | small


@floats("v_div_fmas_f32 v_div_fmas_f64")
def fma_and_scale_back(a: Int, b: Int, c: Int, moved: Vcc, precision: Precision) -> Float:
    """It keeps subnormal inputs whatever MODE says."""
    x, y, z = (bits.view(f32 if bits.bits == 32 else f64) for bits in (a, b, c))
    power = _SCALING[z.bits][0]
    plain = precision.fma(x, y, z)
    result = ir.Variable(plain.splat(max(plain.width, moved.width)))
    with ir.when(moved.any()):
        back = select(exact.exponent_field(z) > precision.format.bias, i32(power), -power)
        result.value = select(moved, exact.scaled_fma(x, y, z, back, precision.rounding), plain)
    return result.value


@floats("v_div_fixup_f16 v_div_fixup_f32 v_div_fixup_f64 v_div_fixup_legacy_f16")
def fix_quotient(quotient: Float, denominator: Float, numerator: Float, precision: Precision) -> Float:
    """Gives the quotient its sign, and settles the cases that the steps before cannot."""
    format, rounding = precision.format, precision.rounding
    sign = (exact.signed_bits(denominator) ^ exact.signed_bits(numerator)).view(type(quotient))
    negative = exact.signed_bits(sign) < 0
    outward = negative & Bool(rounding is Rounding.DOWN) | ~negative & Bool(rounding is Rounding.UP)
    overflow = select(outward | Bool(precision.is_nearest), sign.of(math.inf), format.max)
    size = select(exact.is_finite(quotient), abs(quotient), overflow)
    if format is F64 and precision.is_nearest:
        size = _with_subnormal_ties_settled(size, denominator, numerator)
    if not precision.is_narrow:
        gap = exact.exponent_field(denominator) - exact.exponent_field(numerator)
        underflow = select(outward, sign.of(format.smallest_subnormal), 0.0)
        size = select(gap > format.bias + format.mantissa, underflow, size)
    zero = (numerator == 0) | (abs(denominator) == math.inf)
    infinite = (denominator == 0) | (abs(numerator) == math.inf)
    size = select(zero, 0.0, select(infinite, math.inf, size))
    invalid = zero & infinite | numerator.is_nan() | denominator.is_nan()
    return select(invalid, math.nan, size.with_sign_of(sign))


def _with_subnormal_ties_settled(size: Float, denominator: Float, numerator: Float) -> Float:
    """Gives IEEE's result, which is what the compiler promises, where rocjitsu's rules would not.

    Clang corrects an f64 quotient only once, so the reciprocal's error can tip a tie between two subnormals
    to the odd one. The chip may well do that: no recording says.
    """
    settled = ir.Variable(size.splat(max(value.width for value in (size, denominator, numerator))))
    with ir.when((size <= F64.smallest_normal).any(), likely=False):
        nearest = abs(numerator / denominator)
        tipped = (size <= F64.smallest_normal) & (abs(nearest - size) == F64.smallest_subnormal)
        settled.value = select(tipped, nearest, size)
    return settled.value
