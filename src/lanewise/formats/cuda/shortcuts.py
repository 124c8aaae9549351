"""Quicker ways to the same results, for a GPU, whose arithmetic takes subnormals at full speed."""

import functools
import math
from collections.abc import Callable
from typing import Any

from lanewise import ir
from lanewise.formats import loops
from lanewise.formats.cuda.launch import HOPPER
from lanewise.formats.rows import BF16, E4M3, E4M3FNUZ, F16, F32, NAN_AT_MINUS_ZERO, Format
from lanewise.ir import Variable, f32, i32, select, u16, u32, u64

_QUIET_NAN = 0x7FC0_0000
_SHIFT_BITS = 8
_SAFE_DIVISOR = 2.0**60


def values_of(code: ir.Int, format: Format, *, rounded_again: bool = True) -> Any:
    """As `loops.values_of`. A narrow code's fields go where an f32's are, and a product mends the bias."""
    if not is_narrow(format):
        return loops.values_of(code, format, rounded_again=rounded_again)
    top, spare = code.to(u32) << 32 - format.bits, F32.exponent - format.exponent
    placed = (top.view(i32) >> spare).view(u32) & (F32.sign_mask | F32.sign_mask - 1 >> spare)
    value = placed.view(f32) * 2.0 ** (F32.bias - format.bias)
    if not format.has_nan:
        return value
    is_nan = placed == F32.sign_mask if format.specials is NAN_AT_MINUS_ZERO else abs(value) > format.max
    return select(is_nan, (placed & F32.sign_mask | _QUIET_NAN).view(f32), value)


def is_narrow(format: Format) -> bool:
    return format.bits <= 8 and format.signed and not (format.is_integer or format.has_infinity)


def rounded_codes(values: list[Any], format: Format) -> list[ir.Int]:
    """To nearest, with any NaN for a NaN. The count is even."""
    if format not in (F16, BF16):
        return [loops.codes_of(value, format) for value in values]
    codes: list[ir.Int] = []
    for low, high in zip(values[::2], values[1::2], strict=True):
        pair = _assembly(f"cvt.rn.{format}x2.f32 $0, $1, $2;", "=r,f,f", u32, high, low)
        codes += pair & 0xFFFF, pair >> 16
    return codes


def nearest_codes(
    values: list[Any], format: Format, saturate: bool, general: Callable[[], list[ir.Int]]
) -> list[ir.Int]:
    """What `general` gives, by the GPU's own conversion wherever a chunk has only ordinary values."""
    if ir.machine() is not HOPPER or format not in (E4M3, E4M3FNUZ) or not isinstance(values[0], f32):
        return general()
    starts = range(0, len(values), 4)
    words = [Variable(u32(0)) for _ in starts]
    largest = functools.reduce(lambda a, b: ir.call("llvm.maximum.f32", f32, a, b), map(abs, values))
    with ir.when(largest <= (math.inf if saturate else format.max), likely=True) as branch:
        for word, start in zip(words, starts, strict=True):
            word.value = _four_codes(values[start : start + 4], format)
    with branch.otherwise():
        codes = [code.to(u32) << place % 4 * 8 for place, code in enumerate(general())]
        for word, start in zip(words, starts, strict=True):
            word.value = functools.reduce(u32.__or__, codes[start : start + 4])
    return [word.value >> shift & 0xFF for word in words for shift in range(0, 32, 8)]


def _four_codes(values: list[f32], format: Format) -> u32:
    scaled = [value * 2.0 ** (format.bias - E4M3.bias) for value in values]
    low, high = (
        _assembly("cvt.rn.satfinite.e4m3x2.f32 $0, $1, $2;", "=h,f,f", u16, scaled[place + 1], scaled[place])
        for place in (0, 2)
    )
    word: u32 = low.to(u32) | high.to(u32) << 16
    if format is E4M3:
        return word
    # FNUZ has one more value at the top, where OCP saturates, and no minus zero.
    last_tie = (format.max + E4M3.max / 2) / 2
    for place, value in enumerate(values):
        word = select(abs(value) > last_tie, word | 1 << 8 * place, word)
    magnitudes = 0x7F7F_7F7F
    return word & ((word & magnitudes) + magnitudes | magnitudes)


def quotients(values: list[f32], divisor: f32) -> list[f32]:
    """Correctly rounded, by Markstein's steps from one reciprocal, unless they are below 2⁻⁴⁰."""
    results = [Variable(value) for value in values]
    with ir.when((divisor < _SAFE_DIVISOR) & (divisor > 1 / _SAFE_DIVISOR), likely=True) as branch:
        inverse = 1 / divisor
        for result, value in zip(results, values, strict=True):
            quotient = value * inverse
            for _ in range(2):
                quotient = quotient.fma(divisor, -value).fma(-inverse, quotient)
            result.value = quotient
    with branch.otherwise():
        for result, value in zip(results, values, strict=True):
            result.value = value / divisor
    return [result.value for result in results]


def reciprocal(divisor: int) -> int:
    """What `divided` takes: a multiplier, above a shift. Zero counts as one."""
    shift = max(divisor - 1, 0).bit_length()
    return -(-(1 << 63 - _SHIFT_BITS + shift) // max(divisor, 1)) << _SHIFT_BITS | shift


def divided(number: u64, reciprocal: u64) -> u64:
    """Exact for a number below 2⁵⁵."""
    multiplier = reciprocal & -(1 << _SHIFT_BITS)
    high: u64 = _assembly("mul.hi.u64 $0, $1, $2;", "=l,l,l", u64, number << 1, multiplier)
    return high >> reciprocal


def _assembly(text: str, constraints: str, kind: type[ir.Int], *arguments: ir.Value) -> Any:
    listed = ", ".join(map(str, arguments))
    return kind.emitted(f'call {kind.element} asm "{text}", "{constraints}"({listed})')
