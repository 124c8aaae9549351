"""hipBLASLt's four fp8 scalars, with the operators that they have in C++. Arrays use `lw.cast` instead."""

import math
from typing import ClassVar, Self, SupportsFloat

import numpy as np

from lanewise.errors import UsageError
from lanewise.formats.rows import E4M3, E4M3FNUZ, E5M2, E5M2FNUZ, NAN_AT_MINUS_ZERO, Format

__all__ = ["BF8", "F8", "BF8Fnuz", "F8Fnuz"]


class Float8:
    """`==` compares codes and `<` values. A sum of two of one type has that type; others are f32 values."""

    format: ClassVar[Format]
    code: int

    def __init__(self, value: SupportsFloat = 0.0) -> None:
        """To nearest even. A finite value saturates."""
        from lanewise.formats.casting import cast

        number = float(value)
        self.code = int(cast(np.array([number]), self.format, saturate=math.isfinite(number)).view("u1")[0])

    @classmethod
    def from_code(cls, code: int) -> Self:
        if not 0 <= code <= 0xFF:
            raise UsageError(f"A code of {cls.format} is a byte, and {code} is none.")
        self = cls.__new__(cls)
        self.code = code
        return self

    def __float__(self) -> float:
        return float(np.uint8(self.code).view(self.format.dtype))

    def is_zero(self) -> bool:
        return float(self) == 0

    def is_nan(self) -> bool:
        return math.isnan(self)

    def is_inf(self) -> bool:
        """As in C++, FNUZ's one special code counts."""
        return self.is_nan() if self.format.specials is NAN_AT_MINUS_ZERO else math.isinf(self)

    def sin(self) -> Self:
        return type(self)(math.nan if self.is_inf() else math.sin(self))

    def cos(self) -> Self:
        return type(self)(math.nan if self.is_inf() else math.cos(self))

    @property
    def real(self) -> Self:
        return self

    def __add__(self, other: SupportsFloat) -> Self | float:
        total = _single(float(self) + _single(other))
        return type(self)(total) if type(other) is type(self) else total

    def __mul__(self, other: SupportsFloat) -> float:
        return _single(float(self) * _single(other))

    __radd__, __rmul__ = __add__, __mul__

    def __eq__(self, other: object) -> bool:
        if isinstance(other, type(self)):
            return self.code == other.code
        return isinstance(other, SupportsFloat) and float(self) == float(other)

    def __hash__(self) -> int:
        return self.code if self.is_nan() else hash(float(self))

    def __lt__(self, other: SupportsFloat) -> bool:
        return float(self) < float(other)

    def __le__(self, other: SupportsFloat) -> bool:
        return float(self) <= float(other)

    def __gt__(self, other: SupportsFloat) -> bool:
        return float(self) > float(other)

    def __ge__(self, other: SupportsFloat) -> bool:
        return float(self) >= float(other)

    def __bool__(self) -> bool:
        return not self.is_zero()

    def __str__(self) -> str:
        return str(float(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self})"


class F8(Float8):
    format = E4M3


class BF8(Float8):
    format = E5M2


class F8Fnuz(Float8):
    format = E4M3FNUZ


class BF8Fnuz(Float8):
    format = E5M2FNUZ


def _single(value: SupportsFloat) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(float(value)))
