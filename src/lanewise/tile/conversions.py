"""One vector from one number format to another, with the target's instruction where it has one."""

from collections.abc import Callable
from typing import Any

from lanewise import ir
from lanewise.formats import conversion
from lanewise.formats.conversion import Rounding
from lanewise.formats.rows import BF16, E2M1, F16, F32, F64, I8, U8, Format
from lanewise.ir import Bool, f32, i32, u32
from lanewise.tile import trace
from lanewise.tile.features import features
from lanewise.tile.registers import storage
from lanewise.tile.trace import intrinsic


class BFloat(ir.Value):
    __slots__ = ()
    element, bits = "bfloat", 16


def convert(vector: Any, source: Format, result: Format, rounding: Rounding, saturate: bool) -> Any:
    if source is result and not saturate:
        return vector
    if source.is_integer and source.bits < 8:
        vector, source = (vector.to(ir.i8) << 4 >> 4, I8) if source.signed else (vector.to(ir.u8), U8)
    if source.is_integer and result.is_integer:
        return _resize(vector, source, result, saturate)
    if source.is_integer and result.bits >= 32 and rounding is Rounding.NEAREST_EVEN:
        return vector.to(storage(result))
    wide = _widen(vector, source)
    if result.is_integer:
        whole = wide if rounding is Rounding.TOWARD_ZERO else conversion.round_to_whole(wide, rounding)
        if not saturate and not trace.current().wraps:
            fits = (whole.trunc() >= result.min) & (whole < result.max + 1)
            trace.trap_if(~fits, f"a value does not fit {result} (saturate=True would clamp it)")
        if result.bits >= 32:
            return whole.to(storage(result))
        return whole.to(i32).max(int(result.min)).min(int(result.max)).to(storage(result))
    if result is F64:
        return _clamp(wide.to(ir.f64), result) if saturate else wide.to(ir.f64)
    if rounding is Rounding.NEAREST_EVEN and (isinstance(wide, f32) or result is F32):
        narrowed = _narrow_natively(_clamp(wide, result) if saturate else wide, result)
        if narrowed is not None:
            return narrowed
    codes = conversion.encode(wide, result, rounding, saturate)
    return codes.view(f32) if result is F32 else codes.to(storage(result))


def _resize(vector: ir.Int, source: Format, result: Format, saturate: bool) -> Any:
    lowest, highest = int(max(source.min, result.min)), int(min(source.max, result.max))
    if saturate:
        vector = vector.max(lowest).min(highest)
    elif (lowest, highest) != (source.min, source.max) and not trace.current().wraps:
        outside = (vector < lowest) | (vector > highest)
        trace.trap_if(outside, f"a value does not fit {result} (saturate=True would clamp it)")
    return vector.to(storage(result))


def _clamp(vector: ir.Float, format: Format) -> ir.Float:
    """A NaN stays."""
    return ir.select(vector > format.max, format.max, ir.select(vector < format.min, format.min, vector))


def _eight_bit_name(format: Format) -> str | None:
    return {trace.target().fp8: "fp8", trace.target().bf8: "bf8"}.get(format)


def _widen(vector: Any, format: Format) -> Any:
    """As f32, or as f64 where f32 would round."""
    if format.is_integer:
        return vector.to(f32 if format.bits <= 16 else ir.f64)
    if format in (F32, F64):
        return vector
    if format is F16:
        return vector.view(ir.Half).widen()
    if name := _eight_bit_name(format):
        if vector.width == 1:
            return intrinsic(f"cvt.f32.{name}", f32, vector.to(u32), i32(0))
        return _unpack_pairs(
            vector, lambda word, pair: intrinsic(f"cvt.pk.f32.{name}", f32, word, Bool(pair), width=2)
        )
    if format is E2M1 and features().converts_fp4_pairs:
        return _unpack_pairs(
            vector,
            lambda word, pair: intrinsic("cvt.scalef32.pk.f32.fp4", f32, word, f32(1), i32(pair), width=2),
        )
    return conversion.decode(vector.to(u32), format)


def _narrow_natively(vector: Any, format: Format) -> Any:
    if format is F32:
        return vector.to(f32)
    if format is F16:
        return ir.Half.narrow(vector).view(ir.u16)
    if format is BF16:
        rounded = f"fptrunc {vector} to {BFloat.type_text(vector.width)}"
        return BFloat.emitted(rounded, vector.width).view(ir.u16)
    if name := _eight_bit_name(format):
        return _pack_pairs(
            vector, format, lambda word, a, b, n: intrinsic(f"cvt.pk.{name}.f32", u32, a, b, word, Bool(n))
        )
    if format is E2M1 and features().converts_fp4_pairs:
        return _pack_pairs(
            vector,
            format,
            lambda word, a, b, n: intrinsic("cvt.scalef32.pk.fp4.f32", u32, word, a, b, f32(1), i32(n)),
        )
    return None


def _resized(vector: Any, width: int) -> Any:
    """Cut short, or filled up with copies of the last element."""
    return (
        vector if width == vector.width else vector.shuffle([min(i, vector.width - 1) for i in range(width)])
    )


def _pack_pairs(vector: f32, format: Format, insert: Callable[[u32, f32, f32, int], u32]) -> Any:
    per_word, words = 32 // format.bits, []
    for start in range(0, vector.width, per_word):
        word = u32(0)
        for first in range(start, min(start + per_word, vector.width), 2):
            word = insert(word, vector[first], vector[min(first + 1, vector.width - 1)], (first - start) // 2)
        words.append(word)
    return _resized(ir.concatenate(words).view(storage(format)), vector.width)


def _unpack_pairs(codes: ir.Int, extract: Callable[[u32, int], f32]) -> Any:
    per_word = 32 // codes.bits
    words = _resized(codes, codes.width + -codes.width % per_word).view(u32)
    pairs = [extract(words[at // per_word], at % per_word // 2) for at in range(0, codes.width, 2)]
    return _resized(ir.concatenate(pairs), codes.width)
