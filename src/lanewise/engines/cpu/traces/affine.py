"""Find the vectors that rise by a constant from lane to lane, as indices and addresses mostly do.

One scalar then stands for all the lanes. Much of that holds only while nothing wraps around or carries
between the first lane and the last, so each form comes with the conditions to test at run time.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from lanewise import ir
from lanewise.engines.cpu.traces.expressions import (
    BINARY,
    CAST,
    EXTREME,
    FOLDS,
    SELECT,
    constant,
    definition,
    splat_source,
)
from lanewise.ir import Bool, Fragment, Value, select

_KINDS: dict[int, Any] = {1: Bool, **ir.UNSIGNED}


class Affine(NamedTuple):
    """Lane i holds `first + i * stride`, modulo the size of the type, if all the conditions hold."""

    first: Any
    """An unsigned scalar or a Bool."""
    stride: int = 0
    zeros: int = 0
    """Bits that are clear in every lane."""
    conditions: tuple[Bool, ...] = ()

    @property
    def constant(self) -> int | None:
        return None if self.stride else constant(self.first.ref)


class Analysis:
    """Of the values in one loop over lanes. Ask it ahead of that loop, where it emits the scalar code."""

    def __init__(self, lane_count: int, prelude: Fragment, loop: Fragment) -> None:
        self._last_lane, self._loop = lane_count - 1, loop
        self._in_loop, self._lines_seen = _names_in(prelude), 0
        self._forms: dict[str, Affine | None] = {}
        self._unwrapped: dict[tuple[str, int, bool], Bool] = {}

    def assume(self, value: Value, form: Affine) -> None:
        self._forms[value.ref] = form

    def form_of(self, value: Value) -> Affine | None:
        fresh = Fragment()
        fresh.lines, self._lines_seen = self._loop.lines[self._lines_seen :], len(self._loop.lines)
        self._in_loop |= _names_in(fresh)
        return self._form(value.ref, value.bits)

    def unwrapped(self, form: Affine, *, signed: bool = False) -> Affine | None:
        """With the condition that the lanes lie on a line as whole numbers too."""
        span, bits = form.stride * self._last_lane, form.first.bits
        if not span:
            return form
        if abs(span) >> bits - 2:
            return None
        key = (form.first.ref, form.stride, signed)
        if key not in self._unwrapped:
            first = form.first.view(ir.SIGNED[bits]) if signed else form.first
            fits = first <= first.highest - span if span > 0 else first >= first.lowest - span
            self._unwrapped[key] = fits
        return form._replace(conditions=(*form.conditions, self._unwrapped[key]))

    def _form(self, ref: str, bits: int) -> Affine | None:
        if bits not in _KINDS:
            return None
        if not ref.startswith("%"):
            number = constant(ref)
            return None if number is None else _number(number, bits)
        if ref not in self._forms:
            if (number := constant(ref)) is not None:
                self._forms[ref] = _number(number, bits)
            elif source := splat_source(ref):
                self._forms[ref] = self._form(source, bits)
            elif ref in self._in_loop or " x " in definition(ref):
                self._forms[ref] = self._derive(definition(ref))
            else:
                self._forms[ref] = Affine(_KINDS[bits].named(ref))
        return self._forms[ref]

    def _derive(self, expression: str) -> Affine | None:
        if match := BINARY.fullmatch(expression):
            return self._applied(self._binary, match[1], (match[2], match[3]), (match[2], match[4]))
        if match := EXTREME.fullmatch(expression):
            return self._applied(self._extreme, match[2], (match[3], match[4]), (match[5], match[6]))
        if match := SELECT.fullmatch(expression):
            return self._applied(_select, None, *((match[n], match[n + 1]) for n in (1, 3, 5)))
        if (match := CAST.fullmatch(expression)) and int(match[4]) in _KINDS:
            return self._applied(self._cast, (match[1], int(match[4])), (match[2], match[3]))
        return None

    def _applied(
        self, rule: Callable[..., Affine | None], how: object, *operands: tuple[str, str]
    ) -> Affine | None:
        """A rule sees operands without conditions, and its result inherits them all."""
        forms = []
        for bits, ref in operands:
            if (form := self._form(ref, int(bits))) is None:
                return None
            forms.append(form)
        result = rule(how, *(form._replace(conditions=()) for form in forms))
        if result is None:
            return None
        size = 1 << result.first.bits
        conditions = {each.ref: each for form in (*forms, result) for each in form.conditions}
        stride = (result.stride + size // 2) % size - size // 2
        return Affine(result.first, stride, result.zeros % size, tuple(conditions.values()))

    def _binary(self, name: str, a: Affine, b: Affine) -> Affine | None:
        bits = a.first.bits
        if name.startswith("icmp"):
            return self._compare(name, a, b)
        if name in FOLDS and a.constant is not None and b.constant is not None:
            return _number(FOLDS[name](a.constant, b.constant), bits)
        if name in ("mul", "and", "or", "xor") and (b.stride or a.constant is not None) and not a.stride:
            a, b = b, a
        if b.constant == 0 and name not in ("mul", "and", "udiv"):
            return a
        first = type(a.first).emitted(f"{name} {a.first}, {b.first.ref}")
        if name in ("add", "sub"):
            return Affine(first, FOLDS[name](a.stride, b.stride))
        if name == "or" and (a.zeros | b.zeros) == (1 << bits) - 1:
            return Affine(first, a.stride + b.stride, a.zeros & b.zeros)
        if b.stride:
            return None
        if name == "shl" and b.constant is not None:
            return Affine(first, a.stride << b.constant, ~(~a.zeros << b.constant))
        if not a.stride:
            return Affine(first)
        if name in ("and", "or", "xor"):
            return self._bitwise(name, a, b, first)
        if b.constant is None or name == "udiv":
            return None
        return Affine(first, a.stride * b.constant) if name == "mul" else self._shifted(name, a, b, first)

    def _shifted(self, name: str, a: Affine, amount: Affine, first: Any) -> Affine | None:
        line, unit = self.unwrapped(a, signed=name == "ashr"), 1 << (amount.constant or 0)
        if line and a.stride % unit == 0:
            return Affine(first, a.stride // unit, conditions=line.conditions)
        if abs(a.stride) * self._last_lane >= unit:
            return None
        # The lanes span less than a unit, so they cannot wrap around and still end in the same one.
        return Affine(first, conditions=((a.first ^ self._last(a)) < unit,))

    def _bitwise(self, name: str, a: Affine, b: Affine, first: Any) -> Affine | None:
        """It works if the other operand treats alike all the bits in which the lanes differ."""
        line = self.unwrapped(a)
        if line is None:
            return None
        low_bits = (a.stride & -a.stride) - 1
        surely = (1 << (abs(a.stride) * self._last_lane).bit_length()) - 1 & ~low_bits
        passes = name == "and" and b.constant is not None and b.constant & surely == surely
        if not passes and (name == "and" if b.constant is None else b.constant & surely):
            return None
        varying = type(first).highest >> (a.first ^ self._last(a)).leading_zeros() & ~low_bits
        holds = varying & (~b.first if passes else b.first) == 0
        return Affine(first, 0 if name == "and" and not passes else a.stride, 0, (*line.conditions, holds))

    def _compare(self, name: str, a: Affine, b: Affine) -> Affine | None:
        """All the lanes agree if the first and the last do."""
        first = Bool.emitted(f"{name} {a.first}, {b.first.ref}")
        if not (a.stride or b.stride):
            return Affine(first)
        left, right = (self.unwrapped(form, signed=name.startswith("icmp s")) for form in (a, b))
        if name == "icmp eq" or left is None or right is None:
            return None
        last = Bool.emitted(f"{name} {self._last(a)}, {self._last(b).ref}")
        return Affine(first, conditions=(*left.conditions, *right.conditions, ~(first ^ last)))

    def _extreme(self, name: str, a: Affine, b: Affine) -> Affine | None:
        """A clamp is taken to leave the lanes as they are."""
        a, b = (b, a) if b.stride else (a, b)
        wins = self._compare(f"icmp {name[0]}{'le' if name.endswith('min') else 'ge'}", a, b)
        if wins is None or b.stride:
            return None
        if not a.stride:
            return Affine(select(wins.first, a.first, b.first))
        return Affine(a.first, a.stride, conditions=(*wins.conditions, wins.first))

    def _cast(self, how: tuple[str, int], a: Affine) -> Affine | None:
        name, bits = how
        if a.constant is not None and name != "sext":
            return _number(a.constant, bits)
        line = a if name == "trunc" else self.unwrapped(a, signed=name == "sext")
        if line is None or (bits == 1 and a.stride):
            return None
        first = _KINDS[bits].emitted(f"{name} {a.first} to i{bits}")
        return line._replace(first=first, zeros=a.zeros | -(name == "zext") << a.first.bits)

    def _last(self, form: Affine) -> Any:
        return form.first + form.stride * self._last_lane if form.stride else form.first


def _select(_: None, condition: Affine, a: Affine, b: Affine) -> Affine | None:
    return Affine(select(condition.first, a.first, b.first), a.stride) if a.stride == b.stride else None


def _number(number: int, bits: int) -> Affine:
    size = 1 << bits
    return Affine(_KINDS[bits](number % size), zeros=~number % size)


def _names_in(code: Fragment) -> set[str]:
    return {line.partition(" ")[0] for line in code.flatten() if line.startswith("%")}
