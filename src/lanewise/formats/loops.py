"""What the array kernels share: vector loops, loads and stores in any format, and threads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, TypeVar

from lanewise import ir
from lanewise.formats.conversion import (
    Rounding,
    decode,
    decode_through_half,
    encode,
    encode_through_half,
    fits_half,
)
from lanewise.formats.rows import F16, F32, F64, Format
from lanewise.host import threads
from lanewise.ir import Bool, Pointer, Variable, f32, f64, i64, select, u8, u32, u64

T = TypeVar("T")

# Fewer elements than this take about as long as waking a thread does.
_ELEMENTS_PER_THREAD = 1 << 20
_CACHE_LINE_BYTES, _PREFETCH_BYTES = 64, 1024


class Step(NamedTuple):
    start: i64
    source: Pointer
    target: Pointer


@contextmanager
def vectors(
    width: int, count: i64, source: Pointer, source_bits: int, target: Pointer, target_bits: int
) -> Iterator[Step]:
    """Loop over elements, `width` at a time. A last, short vector goes through buffers, padded with zeros."""
    spare_source, spare_target = ir.stack(width * source_bits // 8), ir.stack(width * target_bits // 8)
    bulk = count & -width
    rest = count - bulk
    # The body is emitted once, in a loop that runs over the whole vectors and then over the buffers.
    is_last = Variable(bulk == 0)
    with ir.forever() as passes:
        last = is_last.value
        passes.exit_if(last & (rest == 0))
        with ir.when(last, likely=False):
            spare_source.store(u8(0).splat(width * source_bits // 8))
            _copy(spare_source, source + (bulk * source_bits >> 3), rest * source_bits)
        reading, writing = select(last, spare_source, source), select(last, spare_target, target)
        with ir.loop(select(last, 1, bulk // width)) as number:
            yield Step(
                select(last, bulk, 0) + number * width,
                reading + number * (width * source_bits // 8),
                writing + number * (width * target_bits // 8),
            )
        with ir.when(last, likely=False):
            _copy(target + (bulk * target_bits >> 3), spare_target, rest * target_bits)
        passes.exit_if(last | (rest == 0))
        is_last.value = Bool(True)


def _copy(target: Pointer, source: Pointer, bits: i64) -> None:
    ir.call_void("llvm.memcpy.p0.p0.i64", target, source, bits + 7 >> 3, Bool(False))


def prefetch(place: Pointer, size_bytes: int) -> None:
    """Ask for the bytes that a later step will read. It cannot fault, even past the end of an array."""
    for line in range(0, size_bytes, _CACHE_LINE_BYTES):
        # For reading, into every level of the cache, as data.
        ir.call_void("llvm.prefetch.p0", place + (_PREFETCH_BYTES + line), u32(0), u32(3), u32(1))


def stored_bits(format: Format) -> int:
    return max(format.bits, 8)


def exact_format(format: Format) -> Format:
    """The format in which values of this one are handled."""
    return F64 if format.mantissa > F32.mantissa else F32


def working_type(format: Format) -> Any:
    return f64 if exact_format(format) is F64 else f32


def load_values(place: Pointer, format: Format, width: int, *, rounded_again: bool = True) -> Any:
    """f32 or f64, as `exact_format` says."""
    if fits_half(format):
        return decode_through_half(place.load(u8, width), format)
    if format is F16 and ir.machine().native_half:
        return place.load(ir.Half, width).widen()
    return values_of(place.load(ir.UNSIGNED[stored_bits(format)], width), format, rounded_again=rounded_again)


def values_of(codes: ir.Int, format: Format, *, rounded_again: bool = True) -> Any:
    """`load_values` from codes, on any machine."""
    if exact_format(format) is F32:
        return decode(codes.to(u32), format)
    if format is F64:
        return codes.view(f64)
    number = codes.view((ir.SIGNED if format.signed else ir.UNSIGNED)[format.bits])
    if format.bits == 64 and rounded_again:
        # Round to odd, which fits an f64 and leaves a later rounding as if it were the only one.
        odd = (number | (number & 0x7FF) + 0x7FF) & ~0x7FF
        number = select(abs(number).view(u64) >> 53 == 0, number, odd)
    return number.to(f64)


def store_values(
    place: Pointer,
    value: f32 | f64,
    format: Format,
    rounding: Rounding = Rounding.NEAREST_EVEN,
    saturate: bool = False,
    random: u32 | None = None,
) -> None:
    if fits_half(format) and isinstance(value, f32) and rounding is Rounding.NEAREST_EVEN:
        place.store(encode_through_half(value, format, saturate))
    else:
        place.store(codes_of(value, format, rounding, saturate, random).to(ir.UNSIGNED[stored_bits(format)]))


def codes_of(
    value: f32 | f64,
    format: Format,
    rounding: Rounding = Rounding.NEAREST_EVEN,
    saturate: bool = False,
    random: u32 | None = None,
) -> ir.Int:
    """What `store_values` stores, on any machine: a u64 for f64, and otherwise a u32."""
    if format is F64:
        wide = value.to(f64)
        if saturate:
            wide = select(abs(wide) > F64.max, f64(F64.max).with_sign_of(wide), wide)
        return wide.view(u64)
    if format is F32 and isinstance(value, f32) and not saturate:
        return value.view(u32)
    return encode(value, format, rounding, saturate, random)


def random_bits(rounding: Rounding, key: u64, first: i64, width: int) -> u32 | None:
    """A hash of each element's position, so that neither vectors nor threads change the result."""
    if rounding is not Rounding.STOCHASTIC:
        return None
    position = first.view(u64) + u64(range(width))
    return _mix(_mix(position.to(u32) ^ key.to(u32)) + ((position ^ key) >> 32).to(u32))


def _mix(number: u32) -> u32:
    # The constants are those of MurmurHash3's finaliser.
    number = (number ^ number >> 16) * 0x85EB_CA6B
    number = (number ^ number >> 13) * 0xC2B2_AE35
    return number ^ number >> 16


_is_alone = ContextVar("is_alone", default=False)


@contextmanager
def alone() -> Iterator[None]:
    """For a thread whose siblings already fill the cores: `in_shares` keeps its work in this thread."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)


def in_shares(work: Callable[[int, int], T], count: int, elements_each: int = 1) -> list[T]:
    """Call `work(first, stop)` on ranges that cover `count` items, on several threads if that pays."""
    shares = min(count * elements_each // _ELEMENTS_PER_THREAD, count)
    if shares < 2 or _is_alone.get() or (shares := min(shares, threads.core_count())) < 2:
        return [work(0, count)]
    ranges = [(count * share // shares, count * (share + 1) // shares) for share in range(shares)]
    futures = [threads.offer(partial(work, *span)) for span in ranges[1:]]
    try:
        # Taking back what has not started keeps a caller that is itself in the pool from waiting forever.
        results = [work(*ranges[0])]
        for future, span in zip(futures, ranges[1:], strict=True):
            results.append(work(*span) if future.cancel() else future.result())
        return results
    finally:
        for future in futures:  # After an interrupt, the arrays must outlive the threads that write to them.
            if not future.cancel():
                future.exception()
