"""The activations and their slopes, on vectors of f32 or f64."""

import math
from typing import Any

from lanewise import ir
from lanewise.gemm.problem import Activation
from lanewise.ir import select

# In its tanh form, gelu(x) is x × sigmoid(x × (_LINEAR + _CUBIC × x²)).
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR
# ln 2 in two parts. The first is short, so its multiples are exact.
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.1219444005469057e-4
_TAYLOR_DEGREE = {32: 7, 64: 13}


def activate(x: Any, activation: Activation, low: Any, high: Any) -> Any:
    """Each comparison is false for a NaN, which so passes through."""
    if activation is Activation.RELU:
        return select(x <= 0, 0, x)
    if activation is Activation.CLAMP:
        return select(x < low, low, select(x > high, high, x))
    if activation is Activation.SIGMOID:
        return _sigmoid(x)[0]
    if activation is Activation.SWISH:
        return x * _sigmoid(x)[0]
    return x * _sigmoid(x * (x * x).fma(_CUBIC, _LINEAR))[0]


def slope(x: Any, activation: Activation) -> Any:
    if activation is Activation.RELU:
        return select(x > 0, 1, select(x <= 0, 0, x))
    value, steepness = _sigmoid(x * (x * x).fma(_CUBIC, _LINEAR))
    inner = select(steepness == 0, 0, (x * x).fma(3 * _CUBIC, _LINEAR))  # x² may have overflowed.
    return (x * steepness).fma(inner, value)


def _sigmoid(x: Any) -> tuple[Any, Any]:
    """With its derivative. Neither cancels in the tails."""
    small = exp_of_negative(-abs(x))
    upper = 1 / (1 + small)
    lower = small * upper
    return select(x < 0, lower, upper), lower * upper


def exp_of_negative(x: Any) -> Any:
    """0 where the result would be subnormal."""
    kind = type(x)
    bias = (1 << kind.bits - kind.mantissa_bits - 2) - 1
    # Adding this leaves the nearest whole number, with the exponent's bias, in the lowest bits.
    anchor = 1.5 * 2**kind.mantissa_bits + bias
    anchored = x.fma(1 / math.log(2), anchor)
    twos = anchored - anchor
    rest = twos.fma(-_LN2_LOW, twos.fma(-_LN2_HIGH, x))
    series = kind(1 / math.factorial(_TAYLOR_DEGREE[kind.bits]))
    for degree in reversed(range(_TAYLOR_DEGREE[kind.bits])):
        series = series.fma(rest, 1 / math.factorial(degree))
    power = (anchored.view(ir.UNSIGNED[kind.bits]) << kind.mantissa_bits).view(kind)
    return select(x < (1 - bias) * math.log(2), 0, series * power)
