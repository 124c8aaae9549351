"""Derive the constants and polynomials of the device math library, and write its coefficients.h.

Each polynomial is a Chebyshev interpolant, cut to the lowest degree that meets its tolerance.
"""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mpmath import mp, mpf

OUTPUT = Path(__file__).parents[1] / "src/lanewise/compiler/math_library/coefficients.h"
NODES = 48
TWO_OVER_PI_WORDS = 21
"""Enough for 192 bits after the exponent of the largest double."""
SERIES_LIMIT = 8
"""The gamma and Bessel functions change to their asymptotic forms here."""
ERFCX_PIVOT = 4

mp.prec = 200
Function = Callable[[mpf], mpf]


@dataclass(frozen=True)
class Fit:
    name: str
    meaning: str
    function: Function
    intervals: Sequence[tuple[float, float]]
    centred: bool = False
    """Whether the powers are those of the distance from the interval's middle."""
    bits: tuple[int, int] = (32, 59)
    """The accuracy for float and for double results."""
    unit: float | None = None
    """What the error is measured against, if not the function's least magnitude."""


def erfcx(x: mpf) -> mpf:
    return mp.hyperu(0.5, 0.5, x * x) / mp.sqrt(mp.pi) if x > 20 else mp.erfc(x) * mp.exp(x * x)


def flattened_erfcx(q: mpf) -> mpf:
    x = ERFCX_PIVOT * (1 + q) / (1 - q)
    return (1 + 2 * x) * erfcx(x)


def erfcinv_ratio(s: mpf) -> mpf:
    x = s
    for _ in range(9):
        scaled = erfcx(x)
        x -= (x * x - mp.log(scaled) - s * s) * scaled * mp.sqrt(mp.pi) / 2
    return x / s


def stirling_remainder(x: mpf) -> mpf:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def of_square(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def of_inverse_square(function: Function) -> Function:
    return lambda z: function(1 / mp.sqrt(z))


def bessel_fits(n: int) -> Iterator[Fit]:
    def regular_y(x: mpf) -> mpf:
        return (mp.bessely(n, x) - 2 / mp.pi * (mp.log(x) * mp.besselj(n, x) - n / x)) / x**n

    def amplitude(x: mpf) -> mpf:
        return mp.hankel1(n, x) * mp.sqrt(mp.pi * x / 2) * mp.expj((2 * n + 1) * mp.pi / 4 - x)

    near, far = [(0, SERIES_LIMIT**2)], [(0, SERIES_LIMIT**-2)]
    over = " / x" * n
    # These have zeros, so the tolerance is absolute.
    absolute = {"bits": (36, 62), "unit": 1 / 8**n}
    j = of_square(lambda x: mp.besselj(n, x) / x**n)
    yield Fit(f"J{n}", f"J{n}(x){over}, in x^2", j, near, centred=True, **absolute)
    meaning = f"Y{n}(x){over} without its singular terms, in x^2"
    yield Fit(f"Y{n}", meaning, of_square(regular_y), near, centred=True, **absolute)
    p, q = of_inverse_square(lambda x: amplitude(x).real), of_inverse_square(lambda x: x * amplitude(x).imag)
    yield Fit(f"P{n}", f"Hankel's P of order {n}, in 1 / x^2", p, far)
    yield Fit(f"Q{n}", f"x times Hankel's Q of order {n}, in 1 / x^2", q, far, unit=SERIES_LIMIT)
    yield Fit(f"I{n}", f"I{n}(x){over}, in x^2", of_square(lambda x: mp.besseli(n, x) / x**n), near)
    yield Fit(
        f"I{n}_FAR",
        f"I{n}(x) sqrt(x) / e^x, in 1 / x",
        lambda t: mp.besseli(n, 1 / t) * mp.exp(-1 / t) / mp.sqrt(t),
        [(0, 1 / SERIES_LIMIT)],
        centred=True,
    )


FITS = [
    Fit("EXPM1", "(e^x - 1) / x", lambda x: mp.expm1(x) / x, [(-0.347, 0.347)]),
    # pow multiplies this one's error by up to 745.
    Fit(
        "LOG",
        "2 atanh(x) / x, in x^2",
        of_square(lambda x: 2 * mp.atanh(x) / x),
        [(0, 0.0295)],
        bits=(39, 68),
    ),
    Fit("SIN", "sin(x) / x, in x^2", of_square(mp.sinc), [(0, 0.617)]),
    Fit("COS", "cos(x), in x^2", of_square(mp.cos), [(0, 0.617)]),
    Fit("ATAN", "atan(x) / x, in x^2", of_square(lambda x: mp.atan(x) / x), [(0, 0.172)]),
    Fit("ERF", "erf(x) / x, in x^2", of_square(lambda x: mp.erf(x) / x), [(0, 1)]),
    Fit("ERFCX", "(1 + 2x) erfcx(x), in (x - ERFCX_PIVOT) / (x + ERFCX_PIVOT)", flattened_erfcx, [(-1, 1)]),
    Fit("ERFINV", "erfinv(x) / x, in x^2", of_square(lambda x: mp.erfinv(x) / x), [(0, 0.25)]),
    Fit(
        "ERFCINV",
        "erfcinv(e^(-x^2)) / x, by the exponent of x",
        erfcinv_ratio,
        [(0.75, 1), *((2**k, 2 ** (k + 1)) for k in range(5))],
        centred=True,
        bits=(30, 57),
    ),
    Fit("LGAMMA", "lgamma(2 + x) / x", lambda x: mp.loggamma(2 + x) / x, [(-0.5, 0.5)]),
    Fit(
        "STIRLING",
        "x times what Stirling's formula leaves of lgamma(x), in 1 / x^2",
        of_inverse_square(lambda x: x * stirling_remainder(x)),
        [(0, SERIES_LIMIT**-2)],
        unit=1,
    ),
    *bessel_fits(0),
    *bessel_fits(1),
]

CONSTANTS = {
    "PI": mp.pi,
    "TWO_OVER_PI": 2 / mp.pi,
    "RSQRT_PI": 1 / mp.sqrt(mp.pi),
    "SQRT_HALF": mp.sqrt(0.5),
    "LN2": mp.ln2,
    "LN10": mp.ln10,
    "LOG2_E": 1 / mp.ln2,
    "LOG10_E": 1 / mp.ln10,
    "LN_SQRT_TWO_PI": mp.log(2 * mp.pi) / 2,
}


class Interpolant:
    def __init__(self, fit: Fit, low: float, high: float) -> None:
        self.middle, self.radius = (mpf(low) + high) / 2, (mpf(high) - low) / 2
        self.centre = float(self.middle) if fit.centred else 0.0
        self.reach = max(high - self.centre, self.centre - low)
        cosines = [mp.cospi(mpf(k) / (2 * NODES)) for k in range(4 * NODES)]
        values = [fit.function(self.middle + self.radius * cosines[2 * k + 1]) for k in range(NODES)]
        self.unit = fit.unit or min(map(abs, values))
        self.series = [
            mp.fdot(values, cosines_of_degree) * (2 if degree else 1) / NODES
            for degree in range(NODES)
            for cosines_of_degree in [[cosines[degree * (2 * k + 1) % (4 * NODES)] for k in range(NODES)]]
        ]

    def terms_for(self, bits: int) -> int:
        tolerance = mp.ldexp(self.unit, -bits)
        return next(n for n in range(1, NODES - 4) if mp.fsum(self.series[n:], absolute=True) < tolerance)

    def powers(self, terms: int) -> list[mpf]:
        """The first `terms` of the series, as coefficients of the powers of x - centre."""
        slope, offset = 1 / self.radius, (self.centre - self.middle) / self.radius
        zeros = [mpf(0)] * terms
        total, current, following = zeros, [mpf(1), *zeros], [offset, slope, *zeros]
        for weight in self.series[:terms]:
            total = [total[k] + weight * current[k] for k in range(terms)]
            raised = [0, *following]
            after = [2 * (offset * following[k] + slope * raised[k]) - current[k] for k in range(terms)]
            current, following = following, after
        return total

    def split_terms(self, terms: int, bits: int) -> int:
        """How many leading terms are too large for their rounding to a double to go unnoticed."""
        limit = mp.ldexp(self.unit, 52 - bits)
        sizes = [abs(value) * self.reach**k for k, value in enumerate(self.powers(terms))]
        return max((k + 1 for k, size in enumerate(sizes) if size > limit), default=1)


def parts(value: mpf, count: int) -> list[float]:
    """Doubles whose sum approaches `value`."""
    return [float(value), *parts(value - float(value), count - 1)] if count else []


def braces(values: Sequence[mpf | float]) -> str:
    return "{" + ", ".join(repr(float(value)) for value in values) + "}"


def wrapped(text: str) -> str:
    return textwrap.fill(text, 110, initial_indent="    ", subsequent_indent="     ", break_on_hyphens=False)


def declaration(fit: Fit) -> str:
    pieces = [Interpolant(fit, *interval) for interval in fit.intervals]
    brief, full = (max(piece.terms_for(bits) for piece in pieces) for bits in fit.bits)
    split = max(piece.split_terms(full, fit.bits[1]) for piece in pieces)
    bodies = []
    for piece in pieces:
        powers = piece.powers(full)
        rows = (piece.powers(brief), powers, [parts(value, 2)[1] for value in powers[:split]])
        bodies.append(f"{{{piece.centre},\n" + ",\n".join(wrapped(braces(row)) for row in rows) + "}")
    name, body = (fit.name, bodies[0]) if len(bodies) == 1 else (f"{fit.name}[]", f"{{{', '.join(bodies)}}}")
    return f"// {fit.meaning}\nconstexpr Polynomial<{brief}, {full}, {split}> {name} = {body};\n"


def two_over_pi_words() -> str:
    with mp.workprec(64 * (TWO_OVER_PI_WORDS + 1)):
        bits = int(mp.ldexp(2 / mp.pi, 64 * (TWO_OVER_PI_WORDS - 1)))
    words = (f"{bits >> 64 * k & (1 << 64) - 1:#018x}" for k in reversed(range(TWO_OVER_PI_WORDS)))
    return wrapped("{" + ", ".join(words) + "}")


def header() -> str:
    lines = [
        f"// Written by scripts/{Path(__file__).name}. Change that, not this.",
        '#pragma once\n\n#include "wide.h"\n',
        f"constexpr double SERIES_LIMIT = {SERIES_LIMIT}, ERFCX_PIVOT = {ERFCX_PIVOT};",
        *(f"constexpr Pair {name} = {braces(parts(+value, 2))};" for name, value in CONSTANTS.items()),
        f"constexpr double HALF_PI_PARTS[] = {braces(parts(mp.pi / 2, 3))};\n",
        "// The first word is the whole part.",
        f"constexpr unsigned long TWO_OVER_PI_WORDS[] =\n{two_over_pi_words()};\n",
        *map(declaration, FITS),
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    OUTPUT.write_text(header())
