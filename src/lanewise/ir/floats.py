"""Floating-point scalars and vectors. No operation is fast-math."""

import math
import struct
from typing import Any, ClassVar, Self

from lanewise.ir.text import body
from lanewise.ir.values import Bool, Int, N, Number, Value, call, select


class Float(Number):
    """IEEE arithmetic, to nearest even, with subnormals. Which NaN a result is depends on the machine."""

    __slots__ = ()
    mantissa_bits: ClassVar[int]
    _struct_code: ClassVar[str]

    @classmethod
    def _literal(cls, number: Any) -> str:
        code = int.from_bytes(struct.pack("<" + cls._struct_code, number), "little")
        return f"bitcast (i{cls.bits} {code} to {cls.element})"

    def _arithmetic(self, operation: str, other: Self | float) -> Self:
        return self._binary("f" + operation, other)

    def _compare(self, relation: str, other: Self | float) -> Bool:
        return self._predicate("fcmp o" + relation, other)

    def to(self, kind: type[N]) -> N:
        """To an integer: toward zero, saturating, and 0 for NaN."""
        if issubclass(kind, Int):
            too_high = self >= kind.highest + 1
            in_range = select(too_high | self.is_nan(), 0, select(self < kind.lowest, kind.lowest, self))
            return select(too_high, kind.highest, in_range._cast("fptosi" if kind.signed else "fptoui", kind))
        if kind.bits == self.bits:
            return self.view(kind)
        return self._cast("fptrunc" if kind.bits < self.bits else "fpext", kind)

    def truncate(self, kind: type[N]) -> N:
        """To a signed integer, toward zero. It is faster than `to`, and arbitrary for what does not fit."""
        return kind.emitted(f"freeze {self._cast('fptosi', kind)}", self.width)

    def __truediv__(self, other: Self | float) -> Self:
        return self._binary("fdiv", other)

    def __rtruediv__(self, other: float) -> Self:
        return self.of(other) / self

    def __neg__(self) -> Self:
        return self.emitted(f"fneg {self}", self.width)

    def __abs__(self) -> Self:
        return self._intrinsic("fabs")

    def is_nan(self) -> Bool:
        return self._predicate("fcmp uno", self)

    def settled(self) -> Self:
        """With any NaN as the positive quiet one that has no payload.

        A module that declares `settled.f32` or `settled.f64` gets a call instead, to resolve in its own way.
        """
        if (name := f"settled.{self.overload(self.width)}") in body().declarations:
            return call(name, type(self), self)
        return select(self.is_nan(), math.nan, self)

    def fma(self, factor: Self | float, addend: Self | float) -> Self:
        return self._intrinsic("fma", factor, addend)

    def with_sign_of(self, other: Self) -> Self:
        return self._intrinsic("copysign", other)

    def sqrt(self) -> Self:
        return self._intrinsic("sqrt")

    def floor(self) -> Self:
        return self._intrinsic("floor")

    def ceil(self) -> Self:
        return self._intrinsic("ceil")

    def trunc(self) -> Self:
        return self._intrinsic("trunc")

    def round_even(self) -> Self:
        return self._intrinsic("rint")


class f32(Float):
    __slots__ = ()
    element, bits, mantissa_bits, _struct_code = "float", 32, 23, "f"


class f64(Float):
    __slots__ = ()
    element, bits, mantissa_bits, _struct_code = "double", 64, 52, "d"


class Half(Value):
    """The machine's own f16, for conversion alone, and only where `machine().native_half`."""

    __slots__ = ()
    element, bits = "half", 16

    @classmethod
    def narrow(cls, value: f32) -> "Half":
        return value._cast("fptrunc", cls)

    def widen(self) -> f32:
        return self._cast("fpext", f32)
