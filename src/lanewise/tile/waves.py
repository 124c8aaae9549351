"""Where a thread is, and how the lanes of a wave exchange values."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.tile import functions, trace, values
from lanewise.tile.dtypes import i32, u32, u64
from lanewise.tile.pointers import Ptr
from lanewise.tile.trace import intrinsic
from lanewise.tile.values import Value, boolean, join, static


class _ConstantPointer(ir.Pointer):
    __slots__ = ()
    element = "ptr addrspace(4)"


def wave_size() -> int:
    return trace.current().wave_size


def block_size() -> int:
    """The threads of a workgroup."""
    return trace.current().threads


def thread_id() -> i32:
    """From 0 to `block_size()`."""
    return join(i32, [intrinsic("workitem.id.x", ir.i32)])


def lane_id() -> i32:
    return i32(thread_id() % wave_size())


def wave_id() -> i32:
    waves = block_size() // wave_size()
    if waves == 1:
        return i32(0)
    # The mask tells LLVM the range, which it loses on the way to a scalar register.
    return i32(uniform(thread_id() // wave_size()) & (1 << (waves - 1).bit_length()) - 1)


def block_id(axis: int = 0) -> i32:
    """The workgroup's place in the grid."""
    return join(i32, [intrinsic(f"workgroup.id.{'xyz'[static(axis, 'The axis', 0, 2)]}", ir.i32)])


def grid_size(axis: int = 0) -> i32:
    """In workgroups."""
    counts = intrinsic("implicitarg.ptr", _ConstantPointer)
    return join(i32, [(counts + 4 * static(axis, "The axis", 0, 2)).load(ir.i32, align=4)])


def _by_words(value: Any, move: Callable[[ir.u32], ir.u32]) -> Any:
    """`move` on each register."""
    if isinstance(value, Ptr):
        return value._through(lambda address: _by_words(address, move))
    if not isinstance(value, Value):
        return value
    if isinstance(value, boolean):
        return _by_words(u32(value), move) != 0
    if len(value) * value.format.bits % 32 == 0:
        return join(u32, [move(values.vector_of(word)) for word in value.view(u32)]).view(type(value))
    codes = [values.vector_of(element) for element in value]
    return join(type(value), [move(code.to(ir.u32)).to(type(code)) for code in codes])


def uniform(value: Any) -> Any:
    """The first active lane's value, in scalar registers."""
    return _by_words(value, lambda word: intrinsic("readfirstlane", ir.u32, word))


def ballot(condition: Any) -> u64:
    """Bit i is set if lane i is active and its condition is true."""
    return join(u64, [trace.lanes_where(values.scalar_of(boolean(condition), "The condition")).to(ir.u64)])


def require_whole_wave(what: str) -> None:
    if trace.current().checked:
        trace.trap_if(~trace.lanes_where(ir.Bool(True)) != 0, f"{what} needs every lane of the wave")


def _permute(value: Any, source: ir.Int) -> Any:
    size, state = wave_size(), trace.current()
    address = source.to(ir.u32) << 2
    if state.target.wave_size == 32 and size == 64:
        # Here ds_bpermute may reach only a lane's own half, so the other half's values are swapped in too.
        is_near = (values.vector_of(lane_id()) ^ source.to(ir.i32)) & 32 == 0
        own_half = address & 127 | (values.vector_of(lane_id()).view(ir.u32) & 32) << 2

        def across(word: ir.u32) -> ir.u32:
            halves = (word, intrinsic("permlane64", ir.u32, word))
            return ir.select(is_near, *(intrinsic("ds.bpermute", ir.u32, own_half, half) for half in halves))

        require_whole_wave("a shuffle across 64 lanes")
        return _by_words(value, across)
    return _by_words(value, lambda word: intrinsic("ds.bpermute", ir.u32, address, word))


def shuffle(value: Any, lane: Any) -> Any:
    """The value that `lane`, modulo the wave's size, holds. That lane must be active."""
    source = values.integer_of(lane, "The lane").to(ir.u32) & wave_size() - 1
    if trace.current().checked:
        trace.trap_if(~trace.lanes_where(ir.Bool(True)).bit(source), "a shuffle reads an inactive lane")
    return _permute(value, source)


def shuffle_xor(value: Any, mask: Any) -> Any:
    return shuffle(value, lane_id() ^ mask)


def _reduce(name: str, combine: Callable[[Any, Any], Any], value: Any, width: int | None) -> Any:
    width = wave_size() if width is None else static(width, "The width", 1, wave_size())
    if width.bit_count() != 1:
        raise UsageError(f"The width of {name} must be a power of two, not {width}.")
    value = value if isinstance(value, Value) else values.natural_type(value)(value)
    require_whole_wave(name)
    lane = values.vector_of(lane_id())
    with trace.one_trap():
        distances = (1 << bit for bit in range(width.bit_length() - 1))
        return functools.reduce(lambda own, step: combine(own, _permute(own, lane ^ step)), distances, value)


def wave_sum(value: Any, width: int | None = None) -> Any:
    """Each element summed over the wave, or over each run of `width` lanes. Every lane gets the result."""
    return _reduce("wave_sum", operator.add, value, width)


def wave_min(value: Any, width: int | None = None) -> Any:
    return _reduce("wave_min", functions.minimum, value, width)


def wave_max(value: Any, width: int | None = None) -> Any:
    return _reduce("wave_max", functions.maximum, value, width)
