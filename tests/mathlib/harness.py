"""Calling a device math function on arrays, and measuring its error."""

import functools
import itertools
from pathlib import Path

import numpy as np

import lanewise as lw

KERNELS = Path(__file__).parent / "kernels"
SUFFIXES = {np.float32: "f", np.float64: ""}
ARGUMENT_SLOTS = 4


@functools.cache
def built(file, engine, target="gfx942", *options):
    return lw.Device(target, engine=engine).compile((KERNELS / file).read_text(), options)


def call(module, name, arguments):
    count = len(arguments[0])
    rows, out = np.zeros((count, ARGUMENT_SLOTS), arguments[0].dtype), np.zeros_like(arguments[0])
    rows[:, : len(arguments)] = np.transpose(arguments)
    module[f"call_{name}"][-(-count // 64), 64](rows, out, count)
    return out


def special_values(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1, 1.5, 2, 3, info.max, np.inf]
    return np.array([*sizes, *np.negative(sizes), np.nan], dtype)


def special_combinations(dtype, count):
    values = special_values(dtype)
    if count > 2:
        values = values[~np.isin(abs(values), (0.5, 1.5, 2, 3, np.finfo(dtype).smallest_normal))]
    return list(np.array(list(itertools.product(values, repeat=count)), dtype).T)


def of_any_size(random, dtype, count):
    """Half have any exponent at all, and half a moderate one."""
    info = np.finfo(dtype)
    exponents = random.integers(info.minexp - info.nmant, info.maxexp, count)
    exponents[::2] = random.integers(-info.nmant - 8, 40, len(exponents[::2]))
    return np.ldexp(random.uniform(0.5, 1, count) * random.choice([-1, 1], count), exponents).astype(dtype)


def differ(actual, expected):
    """Where two arrays differ, with minus zero apart from zero and all NaNs alike."""
    equal = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    return ~(equal | (np.isnan(actual) & np.isnan(expected)))


def ulps(actual, exact, least_size=0):
    """Errors in units of the last place of `exact`, or of `least_size` where that is larger.

    A wrong NaN, infinity or sign of zero counts as infinitely wrong.
    """
    info = np.finfo(actual.dtype)
    with np.errstate(all="ignore"):
        nearest = exact.astype(actual.dtype)
        size = np.maximum(np.maximum(abs(exact), least_size), info.smallest_normal)
        errors = abs(actual - exact) / np.ldexp(np.longdouble(1), np.frexp(size)[1] - 1 - info.nmant)
    special = ~np.isfinite(nearest) | ~np.isfinite(actual) | (exact == 0) | ((nearest == 0) & (actual == 0))
    return np.where(special, np.where(differ(actual, nearest), np.inf, 0), errors)
