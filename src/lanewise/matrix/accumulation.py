"""How each chip sums products, as IR at any vector width.

A result is built in steps. A step adds some consecutive products to an accumulator: it cuts every term at
a grid that the largest exponent sets, adds integers, and rounds. docs/matrix.md has the rules in words.
"""

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from lanewise import ir
from lanewise.formats.rows import BF16, F16, F32, F64, Format
from lanewise.ir import Bool, f32, f64, i32, i64, select, u32

_Number = TypeVar("_Number", i32, f32)

_GRID_BITS = 24
_ZERO_EXPONENT = -4096  # Below that of any nonzero product, whatever it is multiplied by.
_QUIET = 0x0040_0000
_INVALID = 0xFFC0_0000
_FACTOR_NAN = {F32: 0xFFC0_0A3D, F16: 0xFFC7_A000, BF16: 0xFFFD_0000}  # By the result's format, as an f32.


class Term(NamedTuple):
    """A number, and the exponent by which it is aligned.

    Where a format's products can leave f32's range, `value` is the number ÷ 2^exponent.
    """

    value: f32
    exponent: i32

    def times(self, other: "Term") -> "Term":
        """Exact for the formats that these rules cover, and not normalised."""
        return Term(self.value * other.value, self.exponent + other.exponent)


class Sum(NamedTuple):
    """units × 2^(exponent − 24), where the exponent is the largest product's."""

    units: i32
    exponent: i32

    def floored(self, exponent: i32) -> i32:
        """The units at an exponent that is no lower."""
        return self.units >> (exponent - self.exponent).min(31)


@dataclass(frozen=True)
class Rule:
    a: Format
    b: Format
    result: Format = F32
    fp16_overflow: bool = False

    @property
    def step_products(self) -> int:
        raise NotImplementedError

    @property
    def clamps_specials(self) -> bool:
        """Whether a NaN result becomes +0, and an infinite one the largest f32."""
        return False

    def factor(self, value: f32, format: Format) -> Term:
        """An element of A or B. A zero sets no grid."""
        term = _split(value, format)
        exponent = select(value == 0, _ZERO_EXPONENT, term.exponent)
        return Term(term.value if self._wide_range else value, exponent)

    def step(self, a: Sequence[Term], b: Sequence[Term], c: f32, scale: Term | None = None) -> f32:
        """c + scale × Σ a·b, rounded to the result's format. `scale` is a power of two, or NaN."""
        products = [x.times(y) for x, y in zip(a, b, strict=True)]
        result = ir.Variable(self._finite_step(products, c, scale))
        # These values are small, so their sum is infinite or NaN exactly when the true one is.
        probe = _total(product.value for product in products)
        probe = probe * scale.value if scale else probe
        with ir.when((~(abs(probe + c) < math.inf) | self._may_overflow(products)).any(), likely=False):
            result.value = self._with_specials(result.value, [*a, *b], products, probe, c)
        return clamp_specials(result.value) if self.clamps_specials else result.value

    def _finite_step(self, products: list[Term], c: f32, scale: Term | None) -> f32:
        raise NotImplementedError

    def _may_overflow(self, products: list[Term]) -> Bool:
        return Bool(False)

    def _with_specials(
        self, finite: f32, factors: list[Term], products: list[Term], probe: f32, c: f32
    ) -> f32:
        raise NotImplementedError

    @property
    def _narrow(self) -> bool:
        return self.a.bits <= 8

    @property
    def _wide_range(self) -> bool:
        return self.a.max_exponent + self.b.max_exponent > F32.max_exponent

    def _in_units(self, product: Term, grid: i32) -> f32:
        """The product ÷ 2^grid. Far below 1, only the sign is right."""
        if self._wide_range:
            return _split_in_units(product, grid)
        return product.value * _power((-grid).min(100))


class Cdna3(Rule):
    @property
    def step_products(self) -> int:
        return 128 // self.a.bits

    def _sum(self, products: list[Term]) -> Sum:
        groups = [products[::2], products[1::2]] if self._narrow else [products]
        return functools.reduce(_joined, (self._chopped_sum(group, _GRID_BITS) for group in groups))

    def _chopped_sum(self, products: list[Term], kept_bits: int) -> Sum:
        exponent = _largest(product.exponent for product in products)
        units = _total(self._in_units(product, exponent - kept_bits).truncate(i32) for product in products)
        return Sum(units << _GRID_BITS - kept_bits, exponent)

    def _finite_step(self, products: list[Term], c: f32, scale: Term | None) -> f32:
        units, exponent = self._sum(products)
        exponent = exponent + scale.exponent if scale else exponent
        addend = _split(c, F32)
        top = exponent.max(addend.exponent)
        c_units = _split_in_units(addend, top - _GRID_BITS).floor()
        if self._narrow:
            c_units = select(addend.exponent < top - 25, 0, c_units)
        # The products keep 8 bits more than c does. Neither fits an i32, so this is done in f64.
        kept = (units.to(f64) * _wide_power((exponent - top).max(-100) + 8)).floor()
        total = c_units.to(f64).fma(256, kept) * _wide_power(top - 32)
        # Rounded down to 32 bits, and only then to nearest.
        lead = (total.view(i64) & 0x7FF << F64.mantissa).view(f64)
        lead = select(lead > F32.smallest_normal, lead, F32.smallest_normal)
        inverse = ((2 * F64.bias + 31 << F64.mantissa) - lead.view(ir.u64)).view(f64)
        return ((total * inverse).floor() * (lead * 2.0**-31)).to(f32)

    def _may_overflow(self, products: list[Term]) -> Bool:
        if not self._wide_range:
            return Bool(False)
        return _largest(product.exponent for product in products) >= F32.max_exponent

    def _with_specials(
        self, finite: f32, factors: list[Term], products: list[Term], probe: f32, c: f32
    ) -> f32:
        if self._wide_range:
            for significand, exponent in products:  # One of 2^128 or more counts as infinite.
                size = abs(significand) * _power((exponent - 128).max(-100).min(100))
                probe += select(size >= 1, significand * math.inf, 0)
        special = probe + c
        nan = u32(_INVALID).view(f32)
        return select(special.is_nan(), nan, select(abs(special) == math.inf, special, finite))


class Cdna4(Cdna3):
    @property
    def step_products(self) -> int:
        return {16: 8, 8: 16}.get(max(self.a.bits, self.b.bits), 32)

    @property
    def clamps_specials(self) -> bool:
        return self.fp16_overflow

    def _sum(self, products: list[Term]) -> Sum:
        groups = _runs(products, 8)
        return functools.reduce(
            _joined, (self._chopped_sum(g, 13 if self._narrow else _GRID_BITS) for g in groups)
        )

    def _finite_step(self, products: list[Term], c: f32, scale: Term | None) -> f32:
        return super()._finite_step(products, c, scale) + 0.0  # Every zero is positive.


class _Rdna(Rule):
    def _rounded(self, units: i32, grid: i32) -> f32:
        """To nearest even, with subnormals. Every zero is positive."""
        if self.result is not F16:
            return self._truncated((units.to(f64) * _wide_power(grid)).to(f32) + 0.0)
        # What f32 could not hold becomes a sticky bit, so that there is only one rounding.
        sticky = (units | (units & 63) + 63) & ~63
        value = select(abs(units) < 1 << 24, units, sticky).to(f32) * _power(grid)
        # Adding a number whose last place is f16's makes the adder round.
        binade = (value.view(i32) & 0x7F80_0000).max(F16.min_exponent + F32.bias << F32.mantissa).view(f32)
        anchor = binade * (1.5 * F16.eps / F32.eps)
        value = value + anchor - anchor
        overflow = f32(F16.max if self.fp16_overflow else math.inf).with_sign_of(value)
        return select(abs(value) > F16.max, overflow, value)

    def _truncated(self, value: f32) -> f32:
        return (value.view(u32) & 0xFFFF_0000).view(f32) if self.result is BF16 else value

    def _with_specials(
        self, finite: f32, factors: list[Term], products: list[Term], probe: f32, c: f32
    ) -> f32:
        nan_factor = functools.reduce(operator.or_, (factor.value.is_nan() for factor in factors))
        invalid = _FACTOR_NAN[self.result] if self._narrow else _INVALID
        special = probe + c
        # In rising order of precedence.
        bits = select(abs(special) == math.inf, special, finite).view(u32)
        bits = select(special.is_nan(), invalid, bits)
        bits = select(c.is_nan(), c.view(u32) | _QUIET, bits)
        bits = select(probe.is_nan(), invalid, bits)
        return select(nan_factor, _FACTOR_NAN[self.result], bits).view(f32)


class Rdna3(_Rdna):
    @property
    def step_products(self) -> int:
        return 2

    def factor(self, value: f32, format: Format) -> Term:
        if self._wide_range:
            value = select(abs(value) < format.smallest_normal, f32(0).with_sign_of(value), value)
        return super().factor(value, format)

    def _finite_step(self, products: list[Term], c: f32, scale: Term | None) -> f32:
        size = abs(c).view(i32)
        field = size >> F32.mantissa
        lead = (field - F32.bias).max(F16.min_exponent) if self.result is F16 else field - F32.bias
        # A product's leading bit is at most one above its exponent, so only c can raise the grid further.
        grid = _largest([lead - 2, *(product.exponent for product in products)]) - _GRID_BITS
        # Magnitudes are summed as if c were positive. An opposing one is complemented, even if it is zero.
        units = select(field == 0, 0, (size - (grid << F32.mantissa)).max(0)).view(f32).truncate(i32)
        for product in products:
            opposes = (product.value.view(i32) ^ c.view(i32)) >> 31
            units += abs(self._in_units(product, grid)).truncate(i32) ^ opposes
        if self.result is F16:
            return self._rounded(select(c.view(i32) < 0, -units, units), grid)
        bits = units.to(f32).view(i32) ^ c.view(i32) & 1 << 31
        if not self._wide_range:  # Only a sum of zeros is below the normal numbers.
            return (bits.view(f32) * 2.0**-26).fma(_power(grid + 26), 0)
        field = (bits >> F32.mantissa & 0xFF) + grid
        value = select(field > 0xFE, bits & 1 << 31 | 0x7F80_0000, bits + (grid << F32.mantissa))
        return self._truncated(select((field > 0) & (units != 0), value, 0).view(f32))


class Rdna4(_Rdna):
    @property
    def step_products(self) -> int:
        return 64 // self.a.bits

    def _finite_step(self, products: list[Term], c: f32, scale: Term | None) -> f32:
        sums = []
        for group in _runs(products, self.step_products // 2):
            exponent = _largest(product.exponent for product in group)
            floors = (
                self._in_units(product, exponent - _GRID_BITS).floor().truncate(i32) for product in group
            )
            sums.append(Sum(_total(floors), exponent))
        addend = _split(c, self.result)
        top = _largest([addend.exponent - 2, *(each.exponent for each in sums)])
        grid = top - _GRID_BITS
        c_units = _split_in_units(addend, grid)
        vanishes = (abs(c_units) < 1) & (grid > self.result.min_exponent)
        units = select(vanishes, 0, c_units.floor().truncate(i32))
        return self._rounded(units + _total(each.floored(top) for each in sums), grid)


def clamp_specials(value: f32) -> f32:
    return select(value.is_nan(), 0, select(abs(value) > F32.max, f32(F32.max).with_sign_of(value), value))


def _split(value: f32, format: Format) -> Term:
    """Zeros and subnormals take the format's lowest normal exponent."""
    exponent = (value.view(i32) >> F32.mantissa & 0xFF) - F32.bias
    exponent = exponent.max(format.min_exponent).min(F32.max_exponent)
    return Term(value * _power(1 - exponent) * 0.5, exponent)  # 2^−127 is not normal, so it takes two steps.


def _split_in_units(term: Term, grid: i32) -> f32:
    return term.value * _power((term.exponent - grid).max(-100))


def _joined(first: Sum, second: Sum) -> Sum:
    exponent = first.exponent.max(second.exponent)
    return Sum(first.floored(exponent) + second.floored(exponent), exponent)


def _power(exponent: i32) -> f32:
    return (exponent + F32.bias << F32.mantissa).view(f32)


def _wide_power(exponent: i32) -> f64:
    return ((exponent + F64.bias).view(u32).to(i64) << F64.mantissa).view(f64)


def _runs(products: list[Term], length: int) -> list[list[Term]]:
    return [products[start : start + length] for start in range(0, len(products), length)]


def _largest(exponents: Iterable[i32]) -> i32:
    return functools.reduce(i32.max, exponents)


def _total(values: Iterable[_Number]) -> _Number:
    return functools.reduce(operator.add, values)
