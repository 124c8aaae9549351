"""Other roundings and wider ranges, built from f32 or f64 arithmetic that rounds to nearest."""

import math

from lanewise import ir
from lanewise.formats.conversion import Rounding
from lanewise.formats.rows import F32, F64, Format
from lanewise.ir import Bool, Float, Int, i32, select


def format_of_value(value: Float) -> Format:
    return F32 if value.bits == 32 else F64


def signed_bits(value: Float) -> Int:
    return value.view(ir.SIGNED[value.bits])


def is_finite(value: Float) -> Bool:
    return abs(value) < math.inf


def exponent_field(value: Float) -> i32:
    return (signed_bits(abs(value)) >> value.mantissa_bits).to(i32)


def power_of_two(exponent: i32, like: Float) -> Float:
    """For an exponent in the normal range."""
    field = (exponent + format_of_value(like).bias).to(ir.SIGNED[like.bits])
    return (field << like.mantissa_bits).view(type(like))


def frexp(value: Float) -> tuple[Float, i32]:
    """A mantissa from 1/2 up to 1 and an exponent. Zero, infinity and NaN come back with exponent 0."""
    format = format_of_value(value)
    tiny = abs(value) < format.smallest_normal
    normal = select(tiny, value * 2.0**format.mantissa, value)
    exponent = exponent_field(normal) - select(tiny, i32(format.mantissa), 0) - (format.bias - 1)
    sign_and_fraction = (
        signed_bits(normal) & format.sign_mask | signed_bits(normal) & (1 << format.mantissa) - 1
    )
    mantissa = (sign_and_fraction | format.bias - 1 << format.mantissa).view(type(value))
    ordinary = is_finite(value) & (value != 0)
    return select(ordinary, mantissa, value), select(ordinary, exponent, 0)


def ldexp(value: Float, power: i32, limit: int | None = None) -> Float:
    """Rounded once, to nearest. The result's exponent is kept within ±`limit`."""
    format = format_of_value(value)
    limit = limit or format.bias + format.mantissa + 2
    mantissa, exponent = frexp(value)
    exponent = (exponent + power.max(-2 * limit).min(2 * limit)).max(-limit).min(limit)
    return mantissa * power_of_two(exponent >> 1, value) * power_of_two(exponent - (exponent >> 1), value)


def two_sum(a: Float, b: Float) -> tuple[Float, Float]:
    """The nearest sum, and what it lacks (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def sum_to_odd(a: Float, b: Float, rounding: Rounding) -> Float:
    """The sum, with its last bit set if it is inexact. Narrowing that is as narrowing the exact sum."""
    if rounding is Rounding.DOWN:  # Only there do opposite numbers add up to minus zero.
        return -sum_to_odd(-a, -b, Rounding.UP)
    total, error = two_sum(a, b)
    bits = signed_bits(total)
    truncated = bits - (bits ^ signed_bits(error) < 0).to(type(bits))
    return select(abs(error) > 0, (truncated | 1).view(type(total)), total)


def scaled_fma(a: Float, b: Float, c: Float, power: i32, rounding: Rounding) -> Float:
    """(a × b + c) × 2^power, rounded once."""
    if rounding is Rounding.DOWN:
        return -scaled_fma(-a, b, -c, power, Rounding.UP)
    (x, a_exponent), (y, b_exponent), (z, c_exponent) = frexp(a), frexp(b), frexp(c)
    product_exponent = a_exponent + b_exponent
    top = select(c == 0, product_exponent, select(x * y == 0, c_exponent, product_exponent.max(c_exponent)))
    # Below the last bit of the other term, all that counts of a term is its sign.
    negligible = -2 * a.mantissa_bits - 10
    x *= power_of_two((product_exponent - top).max(negligible).min(0), a)
    z *= power_of_two((c_exponent - top).max(negligible).min(0), a)
    nearest = x.fma(y, z)

    # The error of a fused multiply-add, after Boldo and Muller.
    product = x * y
    low, lowest = two_sum(z, x.fma(y, -product))
    high, middle = two_sum(product, low)
    error = ((high - nearest) + middle) + lowest
    ordinary = is_finite(nearest) & (nearest != 0)
    return select(ordinary, _scaled(nearest, error, top + power, rounding), nearest)


def _scaled(nearest: Float, error: Float, power: i32, rounding: Rounding) -> Float:
    """(nearest + error) × 2^power, for a normal number and an error of at most half its last place."""
    format, kind = format_of_value(nearest), ir.UNSIGNED[nearest.bits]
    hidden = 1 << format.mantissa
    significand = (nearest.view(kind) & hidden - 1 | hidden) << 2
    beyond = select(nearest < 0, -error, error)
    significand += (beyond > 0).to(kind) - (beyond < 0).to(kind)

    field = (exponent_field(nearest) + power).min(2 * format.bias + 1)
    dropped = ((1 - field).max(0) + 2).min(format.mantissa + 5)
    lost = (kind(1) << dropped) - 1
    if rounding is Rounding.NEAREST_EVEN:
        outward, increment = Bool(True), (lost >> 1) + (significand >> dropped & 1)
    else:
        outward = (nearest > 0) & Bool(rounding is Rounding.UP)
        increment = select(outward, lost, 0)
    bits = ((field.max(1) - 1).to(kind) << format.mantissa) + (significand + increment >> dropped)
    return bits.min(outward.to(kind) + format.max_code).view(type(nearest)).with_sign_of(nearest)
