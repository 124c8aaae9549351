"""The annotations of a meaning, and how register bits become a value of each and back."""

import functools
import inspect
import types
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

from lanewise import ir
from lanewise.errors import UnsupportedError
from lanewise.formats.conversion import Rounding, decode, encode
from lanewise.formats.rows import BF16, F16, F32, F64, Format
from lanewise.ir import Bool, Float, Int, f32, f64, select, u32, u64
from lanewise.isa.instruction import Mode, Operand
from lanewise.isa.wave import Wave

# A narrow float is computed as f32. A result that is wider than its annotation is rounded as MODE says.
f16 = Annotated[f32, F16]
bf16 = Annotated[f32, BF16]
LaneBit = Annotated[Bool, "this lane's bit of a mask operand"]
Vcc = Annotated[Bool, "this lane's bit of VCC, which is no operand"]
Scc = Annotated[Bool, "the scalar condition code"]
Clamp = Annotated[bool, "the clamp modifier, for a meaning that applies it itself"]

_FLOAT_FORMATS: dict[Any, Format] = {f16: F16, bf16: BF16, f32: F32, f64: F64}
_ROUNDINGS = (Rounding.NEAREST_EVEN, Rounding.UP, Rounding.DOWN, Rounding.TOWARD_ZERO)


class Signature(NamedTuple):
    parameters: tuple[Any, ...]
    results: tuple[Any, ...]


@functools.cache
def signature(function: Callable[..., Any]) -> Signature:
    annotations = inspect.get_annotations(function)
    result = annotations.pop("return")
    results = typing.get_args(result) if isinstance(result, types.GenericAlias) else (result,)
    return Signature(tuple(annotations.values()), results)


def size_in_bits(kind: Any) -> int:
    return int(_FLOAT_FORMATS.get(kind, kind).bits)


def is_float(kind: Any) -> bool:
    return kind in _FLOAT_FORMATS


def format_of(kind: Any) -> Format:
    return _FLOAT_FORMATS[kind]


def join(dwords: Sequence[u32]) -> Int:
    return dwords[0] if len(dwords) == 1 else dwords[0].to(u64) | dwords[1].to(u64) << 32


def split(bits: Int) -> list[u32]:
    return [(bits >> start).to(u32) for start in range(0, max(bits.bits, 32), 32)]


def field_at(dwords: Sequence[u32], start: int, bits: int) -> u32:
    """With whatever follows it still above."""
    index, shift = divmod(start, 32)
    low = dwords[index] >> shift
    return low if shift + bits <= 32 else low | dwords[index + 1] << 32 - shift


def pack_fields(fields: Sequence[u32], bits: int) -> list[u32]:
    dwords = [u32(0)] * -(-len(fields) * bits // 32)
    for number, value in enumerate(fields):
        index, shift = divmod(number * bits, 32)
        dwords[index] |= value << shift
        if shift + bits > 32:
            dwords[index + 1] |= value >> 32 - shift
    return dwords


def source_value(bits: Int, kind: Any, operand: Operand, mode: Mode, *, flush: bool = False) -> Any:
    """What a meaning receives for an operand that holds `bits`."""
    size = size_in_bits(kind)
    if operand.part:
        start, count = operand.part
        raised = bits << 32 - start - count
        bits = (raised.view(ir.i32) >> 32 - count).view(u32) if operand.sext else raised >> 32 - count
    sign = 1 << size - 1
    if operand.abs:
        bits &= sign - 1
    if operand.neg:
        bits ^= sign
    if not is_float(kind):
        return bits.to(kind)
    return float_value(bits, _FLOAT_FORMATS[kind], mode, flush=flush)


def float_value(bits: Int, format: Format, mode: Mode, *, flush: bool = False) -> Any:
    """The number in the low bits, as an f32 or an f64."""
    bits = input_bits(bits, format, mode, flush=flush)
    return decode(bits.to(u32), format) if format.bits < 32 else bits.view(f32 if format is F32 else f64)


def input_bits(bits: Int, format: Format, mode: Mode, *, flush: bool = False) -> Int:
    return flushed(bits, format) if flush or not _denormals(format, mode) & 1 else bits


def result_bits(wave: Wave, value: Any, kind: Any, *, clamp: bool = False, flush: bool = False) -> Int:
    """The register bits for a meaning's result, zero-extended to a whole dword.

    Every NaN that arithmetic gives is the format's positive quiet NaN with no payload. Machines differ
    in which NaN they make, so this keeps results alike on all engines.
    """
    size, instruction = size_in_bits(kind), wave.instruction
    if not is_float(kind):
        if clamp or instruction.modifier("omod"):
            raise UnsupportedError(f"{instruction.mnemonic} is not implemented with an output modifier.")
        bits: Int = kind.of(value).view(ir.UNSIGNED[size])
        return bits if size >= 32 else bits.to(u32)

    format, mode = _FLOAT_FORMATS[kind], instruction.mode
    if omod := instruction.modifier("omod"):
        keeps_subnormals = not flush and _denormals(format, mode) & 2
        if mode.ieee or keeps_subnormals or rounding_of(format, mode) is not Rounding.NEAREST_EVEN:
            raise UnsupportedError(
                "omod is implemented only when rounding to nearest, with IEEE mode and subnormal results off."
            )
        value = value * (2.0, 4.0, 0.5)[omod - 1] + 0.0
    if clamp:
        value = clamped(value, mode)
    return float_bits(value, format, mode, flush=flush)


def float_bits(
    value: Float, format: Format, mode: Mode, rounding: Rounding | None = None, *, flush: bool = False
) -> Int:
    """As `result_bits` with no modifiers, for a meaning that places a float in its result itself."""
    return _settled(
        _rounded(value, format, mode, rounding or rounding_of(format, mode), flush), value, format
    )


def clamped(value: Float, mode: Mode) -> Float:
    within: Float = select(value > 1.0, 1.0, select(value > 0.0, value, 0.0))
    return within if mode.dx10_clamp else select(value.is_nan(), value, within)


def rounding_of(format: Format, mode: Mode) -> Rounding:
    return _ROUNDINGS[mode.round_f32 if format is F32 else mode.round_f16_f64]


def _rounded(value: Float, format: Format, mode: Mode, rounding: Rounding, flush: bool) -> Int:
    assert isinstance(value, f32 | f64)
    bits: Int
    if format.bits >= value.bits or (format is F32 and rounding is Rounding.NEAREST_EVEN):
        bits = value.to(f32 if format is F32 else f64).view(ir.UNSIGNED[format.bits])
    else:
        bits = encode(value, format, rounding)
    if mode.fp16_overflow and format.bits == 16:
        overflowed = (bits & 0x7FFF == _exponent_mask(format)) & (abs(value) < float("inf"))
        bits -= overflowed.to(u32)
    # Assumed: what rounds up to the smallest normal number is kept. The chip may flush some of those.
    return flushed(bits, format) if flush or not _denormals(format, mode) & 2 else bits


def _settled(bits: Int, value: Float, format: Format) -> Int:
    if format.bits >= 32:
        return bits.view(f32 if format is F32 else f64).settled().view(type(bits))
    return select(value.is_nan(), _exponent_mask(format) | 1 << format.mantissa - 1, bits)


def _denormals(format: Format, mode: Mode) -> int:
    return mode.denormals_f32 if format is F32 else 3 if format is BF16 else mode.denormals_f16_f64


def _exponent_mask(format: Format) -> int:
    return int((1 << format.exponent) - 1 << format.mantissa)


def flushed(bits: Int, format: Format) -> Int:
    return select(bits & _exponent_mask(format) == 0, bits & 1 << format.bits - 1, bits)
