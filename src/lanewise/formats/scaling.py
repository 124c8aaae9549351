"""A block's scale from its largest magnitude, as IR for any machine."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.formats.conversion import Rounding
from lanewise.formats.loops import codes_of, in_shares, vectors
from lanewise.formats.operands import Array
from lanewise.formats.rows import E8M0, F32, F64, Format
from lanewise.host.arrays import address_of
from lanewise.ir import Pointer, Variable, f64, i64, select, u64

ROUNDING_SLACK = 1 + 2.0**-20
"""How far past a limit a few f32 roundings of a scale can put a value."""
_WIDTH = 8


class ScaleRule(NamedTuple):
    """It works in f64, where a quotient of these short numbers is never rounded across a boundary."""

    elements: Format
    scales: Format
    name: str

    @property
    def limit(self) -> float:
        """No scale can be had for a `wanted` above this."""
        return self.scales.max * (2 if self.scales is E8M0 else ROUNDING_SLACK)

    def wanted(self, largest: f64) -> f64:
        """The scale before it is rounded."""
        if self.name == "even":
            largest = (largest.view(u64) + (1 << F64.mantissa - self.elements.mantissa - 1)).view(f64)
        if self.name in ("nearest", "up"):
            return largest / float(self.elements.max)
        return largest * 2.0**-self.elements.max_exponent

    def code(self, wanted: f64) -> ir.Int:
        if self.scales is not E8M0:
            least = max(self.scales.smallest_subnormal, F32.smallest_normal)
            wanted = select(wanted == 0, 1, select(wanted < least, least, wanted))
        rounding = {"nearest": Rounding.NEAREST_EVEN, "up": Rounding.UP}.get(self.name, Rounding.DOWN)
        return codes_of(wanted, self.scales, rounding, saturate=True)


def find_rule(elements: Format, scales: Format, rule: str | None) -> ScaleRule:
    rules = ("ocp", "up", "even") if scales is E8M0 else ("nearest", "up")
    name = rules[0] if rule is None else str(rule).strip().lower()
    if name not in rules:
        raise UsageError(f"The scale_rule for {scales} scales is one of {', '.join(rules)}, not {rule!r}.")
    return ScaleRule(elements, scales, name)


def symmetric(quotient: Any, format: Format) -> Any:
    """Quantising leaves an integer format's lowest number unused."""
    return select(quotient < -format.max, -format.max, quotient) if format.is_integer else quotient


def choose_scales(largest: Array, rule: ScaleRule) -> Array:
    largest = np.asarray(largest, np.float64, order="C")
    scales = np.empty(largest.shape, rule.scales.dtype)
    work = functools.partial(_kernel(rule), address_of(largest), address_of(scales))
    if (wanted := max(in_shares(work, largest.size))) > rule.limit:
        raise UsageError(
            f"A block needs a scale of {wanted:g}, and {rule.scales} ends at {rule.scales.max:g}. "
            "Use a wider scale_format, or a scheme with a tensor scale, such as nvfp4."
        )
    return scales


@functools.cache
def _kernel(rule: ScaleRule) -> Callable[..., float]:
    bits = rule.scales.bits

    def choose(largest: Pointer, scales: Pointer, first: i64, stop: i64) -> f64:
        most = Variable(i64(0).splat(_WIDTH))
        reading, writing = largest + first * 8, scales + first * (bits // 8)
        with vectors(_WIDTH, stop - first, reading, 64, writing, bits) as step:
            wanted = rule.wanted(step.source.load(f64, _WIDTH))
            most.value = most.value.max(wanted.view(i64))
            step.target.store(rule.code(wanted).to(ir.UNSIGNED[bits]))
        return most.value.reduce("max").view(f64)

    return ir.jit(choose)
