"""The formats from their definitions, with nothing taken from lanewise.

Rounding looks a value up in the sorted list of all values. Every number here, midpoints included, is exact
in float64.
"""

import functools
import math

import numpy as np

# sign bits, exponent bits, mantissa bits, bias, largest value
DEFINITIONS = {
    "xf32": (1, 8, 10, 127, (2 - 2**-10) * 2.0**127),
    "f16": (1, 5, 10, 15, 65504),
    "bf16": (1, 8, 7, 127, (2 - 2**-7) * 2.0**127),
    "e4m3": (1, 4, 3, 7, 448),
    "e5m2": (1, 5, 2, 15, 57344),
    "e4m3fnuz": (1, 4, 3, 8, 240),
    "e5m2fnuz": (1, 5, 2, 16, 57344),
    "e2m3": (1, 2, 3, 1, 7.5),
    "e3m2": (1, 3, 2, 3, 28),
    "e2m1": (1, 2, 1, 1, 6),
    "e8m0": (0, 8, 0, 127, 2.0**127),
    "ue5m3": (0, 5, 3, 15, 114688),
}
WITH_INFINITY = {"xf32", "f16", "bf16", "e5m2"}
ALL_FINITE = {"e2m3", "e3m2", "e2m1"}


@functools.cache
def ladder(name):
    """The magnitudes in order of their codes, and then the one that would follow the largest."""
    _, _, mantissa, bias, largest = DEFINITIONS[name]
    values = []
    while not values or values[-1] <= largest:
        field, fraction = divmod(len(values), 2**mantissa)
        if field == 0 and mantissa:
            values.append(math.ldexp(fraction, 1 - bias - mantissa))
        else:
            values.append(math.ldexp(2**mantissa + fraction, field - bias - mantissa))
    return np.array(values)


def table(name):
    """The value of each code."""
    signed, exponent, mantissa, *_ = DEFINITIONS[name]
    finite = ladder(name)[:-1]
    values = np.full(2 ** (exponent + mantissa), np.nan)
    values[: len(finite)] = finite
    if name in WITH_INFINITY:
        values[len(finite)] = np.inf
    if signed:
        values = np.concatenate([values, -values])
    if "fnuz" in name:
        values[128] = np.nan
    return values


def boundaries(name, dtype):
    """Every value and every midpoint, their neighbours in `dtype`, and the extremes, with both signs."""
    steps, info = ladder(name), np.finfo(dtype)
    if name == "xf32":
        steps = np.concatenate([steps[:3000], steps[130_000:133_000], steps[-3000:]])
    with np.errstate(over="ignore"):
        points = np.concatenate([steps, (steps[1:] + steps[:-1]) / 2]).astype(dtype)
        extremes = np.array([0, info.smallest_subnormal, info.tiny, 1e-30, 1e30, info.max, np.inf], dtype)
        sizes = np.concatenate([points, np.nextafter(points, 0), np.nextafter(points, np.inf), extremes])
    return np.concatenate([sizes, -sizes])


def rounded(values, name, rounding="nearest_even", saturate=False, random=None):
    """The result as float64. `random` is 32 bits for each value."""
    signed, _, mantissa, _, largest = DEFINITIONS[name]
    values, steps = np.asarray(values, np.float64), ladder(name)
    negative, size = np.signbit(values), np.clip(np.abs(values), steps[0], steps[-1])
    place = np.clip(np.searchsorted(steps, size, side="right") - 1, 0, len(steps) - 2)
    low, high = steps[place], steps[place + 1]
    part = (size - low) / (high - low)
    outward = {"up": ~negative, "down": negative}.get(rounding, np.zeros_like(negative))
    if rounding == "nearest_even":
        goes_up = (part > 0.5) | (part == 0.5) & ((place % 2 == 1) | (mantissa == 0))
    elif rounding == "stochastic":
        goes_up = np.floor(part * 2**32) + random >= 2**32
    else:
        goes_up = outward & (part > 0) | np.isinf(values) | (part == 1) & (high <= largest)
    result = np.where(goes_up, high, low)
    overflow = largest if saturate or name in ALL_FINITE else np.inf if name in WITH_INFINITY else np.nan
    result = np.where(result > largest, overflow, result)
    if signed:
        result = np.copysign(result, values)
    else:
        below = values <= 0 if mantissa == 0 else values < 0
        result = np.where(below, steps[0] if saturate else np.nan, result)
    return np.where(np.isnan(values), np.nan, result + 0.0 if "fnuz" in name else result)


def assert_same(actual, expected):
    """Equal values, with NaNs in the same places and zeros of the same sign."""
    with np.errstate(invalid="ignore"):
        actual, expected = np.asarray(actual).astype(np.float64), np.asarray(expected).astype(np.float64)
    np.testing.assert_array_equal(actual, expected, strict=True)
    np.testing.assert_array_equal(np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0]))
