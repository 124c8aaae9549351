"""The number formats, as rows, and the names that people call them by."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from lanewise.errors import UsageError, suggestion
from lanewise.host.arrays import numpy_dtype


class Specials(Enum):
    """Which codes are not finite numbers."""

    IEEE = auto()
    """The top exponent holds the infinities and the NaNs."""
    NAN_AT_TOP = auto()
    NAN_AT_MINUS_ZERO = auto()
    ALL_FINITE = auto()


IEEE, NAN_AT_TOP, NAN_AT_MINUS_ZERO, ALL_FINITE = Specials


@dataclass(frozen=True, repr=False, eq=False)
class Format:
    """A code is a sign, an exponent and a mantissa, high to low. With no exponent it is an integer."""

    name: str
    exponent: int
    mantissa: int
    bias: int = 0
    specials: Specials = ALL_FINITE
    signed: bool = True
    padding: int = 0
    """Zero bits stored below the mantissa."""
    dtype_name: str | None = None
    """What numpy or ml_dtypes, and PyTorch, call it."""
    aliases: str = ""

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        """As a numpy dtype does, it equals its names, so `format == "e4m3"` is not quietly false."""
        if isinstance(other, str):
            return other == self.name or _BY_SPELLING.get(_spelling(other)) is self
        return other is self if isinstance(other, Format) else NotImplemented

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return find_format, (self.name,)  # Rows are compared by identity.

    @cached_property
    def bits(self) -> int:
        return self.signed + self.exponent + self.mantissa + self.padding

    @property
    def is_integer(self) -> bool:
        return self.exponent == 0

    @property
    def has_zero(self) -> bool:
        """Without a mantissa there are no subnormals, and the lowest exponent is an ordinary one."""
        return self.mantissa > 0

    @property
    def has_nan(self) -> bool:
        return self.specials is not ALL_FINITE

    @property
    def has_infinity(self) -> bool:
        return self.specials is IEEE

    @property
    def sign_mask(self) -> int:
        return self.signed << self.bits - 1

    @property
    def max_code(self) -> int:
        """The code of the largest finite value."""
        reserved = {IEEE: 1 << self.mantissa, NAN_AT_TOP: 1}.get(self.specials, 0)
        return (1 << self.exponent + self.mantissa) - 1 - reserved << self.padding

    @property
    def infinity_code(self) -> int | None:
        return self.max_code + (1 << self.padding) if self.has_infinity else None

    @property
    def nan_code(self) -> int | None:
        """The usual quiet NaN."""
        if self.infinity_code is not None:
            return self.infinity_code | 1 << self.mantissa + self.padding - 1
        return self.max_code + 1 if self.has_nan else None

    @property
    def min_exponent(self) -> int:
        """The power of two of the smallest normal value."""
        return self.has_zero - self.bias

    @property
    def max_exponent(self) -> int:
        """The power of two at or below the largest value."""
        return math.frexp(self.max)[1] - 1

    @cached_property
    def max(self) -> float:
        if self.is_integer:
            return self.max_code
        field, fraction = divmod(self.max_code >> self.padding, 1 << self.mantissa)
        return math.ldexp(1 + fraction * self.eps, field - self.bias)

    @property
    def min(self) -> float:
        """The lowest finite value."""
        if self.signed:
            return -self.max - self.is_integer
        return 0 if self.has_zero else self.smallest_normal

    @property
    def eps(self) -> float:
        """The step from 1 to the next value."""
        return 1 if self.is_integer else 2.0**-self.mantissa

    @property
    def smallest_normal(self) -> float:
        return 1 if self.is_integer else 2.0**self.min_exponent

    @property
    def tiny(self) -> float:
        """`smallest_normal`, as numpy and PyTorch also call it."""
        return self.smallest_normal

    @property
    def smallest_subnormal(self) -> float:
        """The smallest positive value."""
        return self.smallest_normal * self.eps

    @cached_property
    def code_dtype(self) -> np.dtype[Any]:
        """The unsigned integer that holds one code."""
        return np.dtype(f"u{max(self.bits // 8, 1)}")

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The type of an array with one value an element. Where none exists, it holds the stored bits."""
        if self.dtype_name is None:
            return np.dtype(f"f{self.bits // 8}") if self.padding else self.code_dtype
        return numpy_dtype(self.dtype_name)


def _integer(bits: int, signed: bool) -> Format:
    letter, word = ("i", "int") if signed else ("u", "uint")
    aliases = f"r_{bits}{letter}"
    return Format(f"{letter}{bits}", 0, bits - signed, 0, ALL_FINITE, signed, 0, f"{word}{bits}", aliases)


# fmt: off
F64      = Format("f64",      exponent=11, mantissa=52, bias=1023, specials=IEEE,
                  dtype_name="float64", aliases="fp64 double r_64f")
F32      = Format("f32",      exponent=8, mantissa=23, bias=127, specials=IEEE,
                  dtype_name="float32", aliases="fp32 float single r_32f")
XF32     = Format("xf32",     exponent=8, mantissa=10, bias=127, specials=IEEE, padding=13,
                  aliases="tf32 tfloat32 xfloat32")
F16      = Format("f16",      exponent=5, mantissa=10, bias=15,  specials=IEEE,
                  dtype_name="float16", aliases="fp16 half r_16f")
BF16     = Format("bf16",     exponent=8, mantissa=7,  bias=127, specials=IEEE,
                  dtype_name="bfloat16", aliases="r_16bf")
E4M3     = Format("e4m3",     exponent=4, mantissa=3,  bias=7,   specials=NAN_AT_TOP,
                  dtype_name="float8_e4m3fn", aliases="e4m3fn e4m3_ocp fp8_e4m3 fp8_ocp f8_r r_8f_e4m3")
E5M2     = Format("e5m2",     exponent=5, mantissa=2,  bias=15,  specials=IEEE,
                  dtype_name="float8_e5m2", aliases="e5m2_ocp fp8_e5m2 bf8_ocp bf8_r r_8f_e5m2")
E4M3FNUZ = Format("e4m3fnuz", exponent=4, mantissa=3,  bias=8,   specials=NAN_AT_MINUS_ZERO,
                  dtype_name="float8_e4m3fnuz", aliases="fp8_e4m3_fnuz fp8_fnuz f8_fnuz r_8f_e4m3_fnuz")
E5M2FNUZ = Format("e5m2fnuz", exponent=5, mantissa=2,  bias=16,  specials=NAN_AT_MINUS_ZERO,
                  dtype_name="float8_e5m2fnuz", aliases="fp8_e5m2_fnuz bf8_fnuz r_8f_e5m2_fnuz")
E2M3     = Format("e2m3",     exponent=2, mantissa=3,  bias=1,   specials=ALL_FINITE,
                  dtype_name="float6_e2m3fn", aliases="fp6 f6 fp6_e2m3 r_6f_e2m3")
E3M2     = Format("e3m2",     exponent=3, mantissa=2,  bias=3,   specials=ALL_FINITE,
                  dtype_name="float6_e3m2fn", aliases="bf6 fp6_e3m2 r_6f_e3m2")
E2M1     = Format("e2m1",     exponent=2, mantissa=1,  bias=1,   specials=ALL_FINITE,
                  dtype_name="float4_e2m1fn", aliases="fp4 f4_r fp4_e2m1 float4_e2m1fn_x2 r_4f_e2m1")
E8M0     = Format("e8m0",     exponent=8, mantissa=0,  bias=127, specials=NAN_AT_TOP, signed=False,
                  dtype_name="float8_e8m0fnu", aliases="ue8m0 e8m0fnu e8 r_8f_ue8m0")
UE5M3    = Format("ue5m3",    exponent=5, mantissa=3,  bias=15,  specials=NAN_AT_TOP, signed=False,
                  aliases="e5m3 r_8f_e5m3")
# fmt: on
I4, I8, I16, I32, I64 = (_integer(bits, signed=True) for bits in (4, 8, 16, 32, 64))
U4, U8, U16, U32, U64 = (_integer(bits, signed=False) for bits in (4, 8, 16, 32, 64))

FORMATS = tuple(row for row in list(globals().values()) if isinstance(row, Format))


def _spelling(name: str) -> str:
    """A name without its case, its separators, or its library's prefix and suffix."""
    name = name.strip().lower()
    for prefix in ("torch.", "ml_dtypes.", "numpy.", "np.", "hip_"):
        name = name.removeprefix(prefix)
    return name.removesuffix("_ext").replace("_", "").replace("-", "")


_BY_SPELLING = {
    _spelling(name): row
    for row in FORMATS
    for name in (row.name, row.dtype_name or row.name, *row.aliases.split())
}
_BY_FAMILY = {"fp8": 0, "f8": 0, "float8": 0, "bf8": 1, "bfloat8": 1}
OCP_FAMILY, FNUZ_FAMILY = _FAMILIES = (E4M3, E5M2), (E4M3FNUZ, E5M2FNUZ)


def find_format(name: object, fp8: Format | None = None) -> Format:
    """The format with this name or dtype. `fp8` is a target's, and settles a bare "fp8" or "bf8"."""
    if isinstance(name, Format):
        return name
    if isinstance(name, str) and name in _BY_SPELLING:
        return _BY_SPELLING[name]
    text = np.dtype(name).name if isinstance(name, np.dtype | type) else str(name)
    spelling = _spelling(text)
    if spelling in _BY_FAMILY:
        place = _BY_FAMILY[spelling]
        for family in _FAMILIES:
            if fp8 in family:
                return family[place]
        ocp, fnuz = (family[place] for family in _FAMILIES)
        raise UsageError(
            f"{text!r} is ambiguous without a target that has it: it is {fnuz} on gfx942, "
            f"and {ocp} on later chips and on NVIDIA's. Name one of the two, "
            f"or pass lw.finfo({text!r}, target)."
        )
    # hipBLASLt ends its names with _r, for real.
    found = _BY_SPELLING.get(spelling) or _BY_SPELLING.get(_spelling(text.strip().lower().removesuffix("_r")))
    if found is None and spelling.startswith(("mx", "nv")):
        raise UsageError(f"{text!r} is no number format. For schemes with block scales, use lw.quantize.")
    if found is None:
        names = [row.name for row in FORMATS]
        hint = suggestion(text.lower(), [*names, *(row.dtype_name for row in FORMATS if row.dtype_name)])
        raise UsageError(f"There is no number format {text!r}.{hint} The formats are {', '.join(names)}.")
    return found
