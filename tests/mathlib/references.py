"""Each rounded function's inputs and exact values. Run as a module, it measures the manual's figures."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from mathlib import harness
from mpmath import mp
from numpy import inf, nan

PRECISION = 90
PI = 4 * np.arctan(np.longdouble(1))
SLOW_SHARE = 32
"""mpmath gets this many times fewer inputs than long double."""


@dataclass(frozen=True)
class Case:
    exact: Callable
    ranges: list
    """For each argument, where its uniform samples lie: first HIP's test range. Ints give whole numbers."""
    least_size: Callable = lambda *_: 0
    """Near a zero of the function, the size that errors are measured against."""

    def arguments(self, dtype, count):
        random = np.random.default_rng(4)
        count //= SLOW_SHARE if isinstance(self.exact, Precise) else 1
        columns = []
        for spans, specials in zip(
            self.ranges, harness.special_combinations(dtype, len(self.ranges)), strict=True
        ):
            spans = spans if isinstance(spans, list) else [spans]
            if isinstance(spans[0], range):
                columns.append(random.choice(spans[0], len(columns[0])).astype(dtype))
                continue
            uniform = [random.uniform(*span, count // len(spans)) for span in spans]
            values = [*uniform, harness.of_any_size(random, dtype, count)]
            if len(self.ranges) == 1:
                values.append(1 + random.uniform(-1, 1, count // 4) ** 15)
            columns.append(np.concatenate([*values, specials], dtype=dtype))
        return columns

    def errors(self, module, name, arguments):
        wide = [column.astype(np.longdouble) for column in arguments]
        with np.errstate(all="ignore"):
            return harness.ulps(
                harness.call(module, name, arguments), self.exact(*wide), self.least_size(*wide)
            )


class Precise:
    """An mpmath function on arrays. `limits` holds its values at the ends of its domain, which it has."""

    def __init__(self, function, limits, odd=False):
        self.function, self.limits, self.odd = function, limits, odd

    def __call__(self, *columns):
        with mp.workprec(PRECISION):
            return np.array([self.one(*map(float, row)) for row in zip(*columns, strict=True)], np.longdouble)

    def one(self, x, *others):
        if x in self.limits:
            return self.limits[x]
        if not min(self.limits) < x < max(self.limits):
            return nan
        if x == 0 and self.odd:
            return x
        value = self.function(mp.mpf(x) if x else x, *map(int, others))
        if isinstance(value, float):
            return value
        fraction, exponent = mp.frexp(value)
        high = float(fraction)
        return np.ldexp(np.longdouble(high) + float(fraction - high), max(-9999, min(exponent, 9999)))


def sinpi(x):
    turns = np.fmod(abs(x), 2)
    rest = turns - np.rint(turns)
    return (np.sin(PI * rest) * (-1) ** np.rint(turns) + 0) * np.copysign(1, x)


def cospi(x):
    return np.where(abs(x) < 0.25, np.cos(PI * x), sinpi(0.5 - np.fmod(abs(x), 2)) + 0)


def length(*parts):
    return np.hypot.reduce(parts)


def erfc(x):
    return mp.erfc(max(-40, min(x, 40)))


def erfcx(x):
    if x > 1e6:
        return (1 - 1 / (2 * x * x)) / (x * mp.sqrt(mp.pi))
    return inf if x < -40 else mp.erfc(x) * mp.exp(mp.fmul(x, x, exact=True))


def erfcinv(p):
    if p > 1e-3:
        return mp.erfinv(1 - p)
    return mp.findroot(lambda x: mp.log(mp.erfc(x) / p), mp.sqrt(-mp.log(p)))


def lgamma(x):
    return inf if x <= 0 and x == int(x) else mp.loggamma(x).real


def tgamma(x):
    if x <= 0 and x == int(x):
        return nan if x else math.copysign(inf, x)
    return mp.gamma(min(x, 200))


def jn(x, n):
    sign = -1 if n % 2 and (n < 0) != (math.copysign(1, x) < 0) else 1
    return sign * (0.0 if mp.isinf(x) or (n and not x) else mp.besselj(abs(n), abs(x)))


def yn(x, n):
    sign = -1 if n % 2 and n < 0 else 1
    return nan if x < 0 else sign * (-inf if x == 0 else 0.0 if x == inf else mp.bessely(abs(n), x))


class PreciseOfOrder(Precise):
    def one(self, x, n):
        return self.function(x, int(n)) if math.isinf(x) else super().one(x, n)


def envelope(x, n=0):
    """The height of a Bessel function's waves, which begin near its order."""
    return np.where(abs(x) > np.maximum(abs(n), 0.5), np.sqrt(2 / PI / abs(x)), 0)


def whole_line(below, above):
    return {-inf: below, inf: above}


WAVES = [(0, 8), (8, 50)]
FLOAT_EXPONENTS, DOUBLE_EXPONENTS = (-110, 90), (-750, 712)
CASES = {
    "exp": Case(np.exp, [[(-10, 10), FLOAT_EXPONENTS, DOUBLE_EXPONENTS]]),
    "exp2": Case(np.exp2, [[(-10, 10), (-155, 130), (-1080, 1030)]]),
    "exp10": Case(lambda x: 10**x, [[(-4, 4), (-47, 40), (-326, 310)]]),
    "expm1": Case(np.expm1, [[(-10, 10), (-1, 1), FLOAT_EXPONENTS, DOUBLE_EXPONENTS]]),
    "log": Case(np.log, [[(0, 1e6), (0, 3)]]),
    "log2": Case(np.log2, [[(0, 1e6), (0, 3)]]),
    "log10": Case(np.log10, [[(0, 1e6), (0, 3)]]),
    "log1p": Case(np.log1p, [[(-0.9, 10), (-1, 1)]]),
    "pow": Case(np.power, [[(-4, 4), (0.6, 1.5), (0.6, 1.5)], [(-2, 2), (-300, 300), (-2100, 2100)]]),
    "powi": Case(np.power, [(-10, 10), range(-40, 41)]),
    "sqrt": Case(np.sqrt, [(0, 100)]),
    "rsqrt": Case(lambda x: 1 / np.sqrt(x), [(0, 100)]),
    "cbrt": Case(np.cbrt, [(-100, 100)]),
    "rcbrt": Case(lambda x: 1 / np.cbrt(x), [(-100, 100)]),
    "hypot": Case(length, [(-10, 10)] * 2),
    "rhypot": Case(lambda *parts: 1 / length(*parts), [(-100, 100)] * 2),
    "norm3d": Case(length, [(-10, 10)] * 3),
    "rnorm3d": Case(lambda *parts: 1 / length(*parts), [(-10, 10)] * 3),
    "norm4d": Case(length, [(-10, 10)] * 4),
    "rnorm4d": Case(lambda *parts: 1 / length(*parts), [(-10, 10)] * 4),
    "norm": Case(length, [(-10, 10)] * 4),
    "rnorm": Case(lambda *parts: 1 / length(*parts), [(-10, 10)] * 4),
    "sin": Case(np.sin, [[(-3.2, 3.2), (-1e9, 1e9)]]),
    "cos": Case(np.cos, [[(-3.2, 3.2), (-1e9, 1e9)]]),
    "tan": Case(np.tan, [[(-4.7, 4.7), (-1e9, 1e9)]]),
    "sinpi": Case(sinpi, [[(-0.625, 0.625), (-100, 100)]]),
    "cospi": Case(cospi, [[(-0.3, 0.3), (-100, 100)]]),
    "asin": Case(np.arcsin, [(-1, 1)]),
    "acos": Case(np.arccos, [(-1, 1)]),
    "atan": Case(np.arctan, [(-10, 10)]),
    "atan2": Case(np.arctan2, [(-4, 4), (-2, 2)]),
    "sinh": Case(np.sinh, [[(-5, 5), FLOAT_EXPONENTS, DOUBLE_EXPONENTS]]),
    "cosh": Case(np.cosh, [[(-5, 5), FLOAT_EXPONENTS, DOUBLE_EXPONENTS]]),
    "tanh": Case(np.tanh, [[(-5, 5), (-30, 30)]]),
    "asinh": Case(np.arcsinh, [(-10, 10)]),
    "acosh": Case(np.arccosh, [[(1, 100), (1, 2)]]),
    "atanh": Case(np.arctanh, [(-1, 1)]),
    "erf": Case(Precise(mp.erf, whole_line(-1, 1), odd=True), [[(-4, 4), (-7, 7)]]),
    "erfc": Case(Precise(erfc, whole_line(2, 0)), [[(-4, 4), (0, 11), (0, 28)]]),
    "erfcx": Case(Precise(erfcx, whole_line(inf, 0)), [[(-2, 2), (-28, 40)]]),
    "normcdf": Case(Precise(lambda x: erfc(-x / mp.sqrt(2)) / 2, whole_line(0, 1)), [[(-6, 6), (-40, 0)]]),
    "erfinv": Case(Precise(mp.erfinv, {-1: -inf, 1: inf}, odd=True), [(-1, 1)]),
    "erfcinv": Case(Precise(erfcinv, {0: inf, 2: -inf}), [(0, 2)]),
    "normcdfinv": Case(Precise(lambda p: -mp.sqrt(2) * erfcinv(2 * p), {0: -inf, 1: inf}), [(0, 1)]),
    "lgamma": Case(
        Precise(lgamma, whole_line(inf, inf)),
        [[(0.5, 20), (0, 3), (-20, 0)]],
        lambda x: np.where(x < -2, 1, 0),
    ),
    "tgamma": Case(Precise(tgamma, whole_line(nan, inf)), [[(0.5, 15), (-45, 36), (-185, 172)]]),
    "j0": Case(Precise(lambda x: mp.besselj(0, x), whole_line(0, 0)), [WAVES], envelope),
    "j1": Case(Precise(lambda x: mp.besselj(1, x), whole_line(-0.0, 0), odd=True), [WAVES], envelope),
    "y0": Case(Precise(lambda x: mp.bessely(0, x), {0: -inf, inf: 0}), [WAVES], envelope),
    "y1": Case(Precise(lambda x: mp.bessely(1, x), {0: -inf, inf: 0}), [WAVES], envelope),
    "jn": Case(PreciseOfOrder(jn, whole_line(0, 0)), [WAVES, range(-5, 60)], envelope),
    "yn": Case(PreciseOfOrder(yn, whole_line(0, 0)), [WAVES, range(-5, 60)], envelope),
    "cyl_bessel_i0": Case(
        Precise(lambda x: mp.besseli(0, min(abs(x), 800)), whole_line(inf, inf)), [[(-20, 20), (0, 720)]]
    ),
    "cyl_bessel_i1": Case(
        Precise(lambda x: mp.besseli(1, max(-800, min(x, 800))), whole_line(-inf, inf), odd=True),
        [[(-20, 20), (0, 720)]],
    ),
}

if __name__ == "__main__":
    module = harness.built("functions.hip", "cpu")
    for name in sys.argv[2:] or CASES:
        for dtype, suffix in harness.SUFFIXES.items():
            arguments = CASES[name].arguments(dtype, int(sys.argv[1]))
            errors = CASES[name].errors(module, name + suffix, arguments)
            print(
                f"{name + suffix:16} {errors.max():.3f} at",
                *(column[errors.argmax()] for column in arguments),
            )
