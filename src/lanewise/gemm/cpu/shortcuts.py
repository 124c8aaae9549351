"""Decoding that leaves out two steps of the full conversion, for kernels that can make up for them.

A narrow float is read as an f16 with the same fields, and comes out `shortfall(format)` times too small.
A NaN that f16 does not share comes out finite, and `Watch` notes that there was one.
"""

from lanewise import ir
from lanewise.formats.rows import F16, NAN_AT_MINUS_ZERO, NAN_AT_TOP, Format
from lanewise.gemm.cpu.lines import WIDTH, load_packed, load_top_aligned
from lanewise.ir import Bool, Pointer, Variable, f32, i8, i16, i32, u8

STEP = 2 * WIDTH


def _through_half(format: Format) -> bool:
    return format.bits <= 8 and not format.is_integer and ir.host_machine().native_half


def _is_halved(format: Format) -> bool:
    """Its top exponent holds numbers, where f16's does not."""
    return format.exponent == F16.exponent and not format.has_infinity


def shortfall(format: Format) -> float:
    return 2.0 ** (F16.bias - format.bias + _is_halved(format)) if _through_half(format) else 1


def is_paired(format: Format) -> bool:
    """Whether `load_step` can give a step's even elements and then its odd ones, which is faster."""
    return format.bits == 4 if format.is_integer else format.bits != 6 and _through_half(format)


def load_step(place: Pointer, format: Format, *, paired: bool = False) -> list[f32]:
    """Two vectors."""
    if paired and format.is_integer:
        word = place.load(u8, WIDTH).to(i32 if format.signed else ir.u32)
        return [(word << shift >> 28).to(f32) for shift in (28, 24)]
    if paired and format.bits == 8:
        pairs = place.load(i16, WIDTH)
        return [_widened(pairs << 8, 16, format), _widened(pairs, 16, format)]
    if paired:
        pairs = place.load(i8, WIDTH).to(i16)
        return [_widened(pairs << 12, 16, format), _widened(pairs, 8, format)]
    places = place, place + WIDTH * format.bits // 8
    if not _through_half(format):
        return [load_packed(start, format) for start in places]
    if format.bits == 8:
        return [_widened(start.load(i8, WIDTH).to(i16), 8, format) for start in places]
    return [_widened(load_top_aligned(start, format), 16, format) for start in places]


def _widened(lanes: i16, top: int, format: Format) -> f32:
    """Each code lies just below bit `top`, with copies of its sign above."""
    fields = (1 << format.exponent + format.mantissa) - 1 << F16.mantissa - format.mantissa
    shift = F16.mantissa + format.exponent + 1 - top
    half = (lanes << shift if shift > 0 else lanes >> -shift) & (F16.sign_mask | fields)
    if _is_halved(format):
        half -= ((half & fields) >> 1).min(1 << F16.mantissa)
    return half.view(ir.Half).widen()


class Watch:
    """Looks for NaN codes, a whole register of bytes at a time."""

    def __init__(self, format: Format) -> None:
        self._specials = format.specials if _through_half(format) else None
        self._extreme = Variable(i8(0).splat(STEP))

    def see(self, place: Pointer) -> None:
        if self._specials is NAN_AT_MINUS_ZERO:
            self._extreme.value = self._extreme.value.min(place.load(i8, STEP))
        elif self._specials is NAN_AT_TOP:
            self._extreme.value = self._extreme.value.max(place.load(i8, STEP) & i8.highest)

    def saw_nan(self) -> Bool:
        return (self._extreme.value == (i8.highest if self._specials is NAN_AT_TOP else i8.lowest)).any()
