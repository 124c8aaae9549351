"""Global memory behind a buffer descriptor, whose range the chip checks."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, TypeVar

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.tile import accesses, registers, trace, values
from lanewise.tile.accesses import Access, Predicate
from lanewise.tile.dtypes import i32
from lanewise.tile.features import features
from lanewise.tile.layouts import Layout
from lanewise.tile.memory import Memory, only_if, require_lds
from lanewise.tile.pointers import Ptr
from lanewise.tile.trace import effect, intrinsic
from lanewise.tile.values import Value

T = TypeVar("T")
MAX_BYTES = 0x7FFF_FF00
_NOWHERE = -(1 << 31)
"""An offset that is out of every buffer's range, even with an instruction's own offset added."""
_MAX_SPREAD = 1 << 30


class _Descriptor(ir.Value):
    __slots__ = ()
    element, bits = "ptr addrspace(8)", 128


class Buffer(Memory[T]):
    def __init__(self, pointer: Ptr[T], size_bytes: Any) -> None:
        self._pointer, self._size, self.dtype = pointer, size_bytes, pointer.dtype
        self._limit = values.integer_of(size_bytes, "The size").view(ir.u32)
        flags = ir.u32(features().buffer_flags)
        self._descriptor = intrinsic(
            "make.buffer.rsrc", _Descriptor, pointer._address, ir.u16(0), self._limit.to(ir.u64), flags
        )

    def __repr__(self) -> str:
        return f"gmem of {self._element.__name__}"

    def _split(self) -> tuple[object, tuple[Any, ...]]:
        return Buffer, (self._pointer, self._size)

    def _rebuilt(self, parts: Sequence[Any]) -> "Buffer[T]":
        return Buffer(*parts)

    def _plan(self, at: Layout, vec: int, where: Predicate) -> list[Access]:
        if not trace.current().checked:
            return super()._plan(at, vec, where)
        accesses.check_width(at, vec, self._element)
        self._check_spread(at)
        with trace.one_trap():
            planned = accesses.plan(at, vec, self._element, where, ir.i32, self._start(at))
        self._check_ends(at, planned, vec)
        return planned

    def _start(self, at: Layout) -> ir.Int:
        """The first offset in bytes. It saturates, so that one far out of range does not wrap back in."""
        most = (MAX_BYTES * 8 // self._element.format.bits) & ~3

        def clamped(point: Sequence[Any], stride: Sequence[Any]) -> ir.Int:
            exact = accesses.offset_of(point, stride, ir.i32, ir.i64)
            return accesses.in_bytes(exact.max(-most).min(most), self._element).to(ir.i32)

        start = clamped(at.origin, at.stride)
        is_moved = isinstance(at.base, Value) or at.base != 0
        return start.saturating_add(clamped((at.base,), (1,))) if is_moved else start

    def _check_spread(self, at: Layout) -> None:
        """The other offsets must lie near it. The check goes where the strides were given, outside loops."""
        holes = [(hole.size - 1, hole.step, at.stride[hole.axis]) for hole in at.holes if hole.size > 1]
        known = [accesses.known_offset((step,), (stride,)) for _, step, stride in holes]
        room = _MAX_SPREAD * 8 // self._element.format.bits
        room -= sum(abs(hole[0] * (term or 0)) for hole, term in zip(holes, known, strict=True))
        problem = "a thread's elements in gmem span 1 GiB (use the pointer itself, with `where`)"
        if room <= 0:
            raise UsageError(f"In this layout, {problem}.")
        if None in known:
            assert at._made_at is not None
            with at._made_at.extend():
                terms = (
                    abs(accesses.offset_of((step,), (stride,), ir.i32, ir.i64)) * count
                    for (count, step, stride), term in zip(holes, known, strict=True)
                    if term is None
                )
                trace.trap_if(functools.reduce(operator.add, terms) >= room, problem)

    def _check_ends(self, at: Layout, planned: list[Access], vec: int) -> None:
        """The chip checks words, or more, so a vector that an end cuts would lose elements inside."""
        size = vec * self._element.format.bits // 8
        if vec == 1 or size == 1:
            return
        # None is cut if all lie on the vectors' grid, which LLVM can often prove.
        rests = (term % vec if vec.bit_count() > 1 else term & vec - 1 for term in accesses.terms(at, vec))
        is_off_grid = functools.reduce(operator.or_, rests, (self._limit % size).view(ir.i32)) != 0
        with ir.when(trace.lanes_where(is_off_grid) != 0, likely=False), trace.one_trap():
            for access in planned:
                offset = self._offset(access).view(ir.u32)
                is_cut = (self._limit - offset - 1 < size - 1) | (~offset < size - 1) & (self._limit != 0)
                trace.trap_if(is_cut, f"an end of gmem cuts a vector of {vec} (use a smaller vec)")

    def _offset(self, access: Access) -> ir.Int:
        return access.offset if access.enabled is None else ir.select(access.enabled, access.offset, _NOWHERE)

    def _locate(self, access: Access, size: int) -> tuple[ir.Pointer, ir.Bool | None]:
        offset = self._offset(access).view(ir.u32)
        return self._pointer._moved(offset.to(ir.i64)), offset < self._limit.saturating_sub(size - 1)

    def _read(self, access: Access, kind: type[ir.Value], width: int) -> ir.Value:
        place = (self._descriptor, self._offset(access), ir.u32(0), ir.u32(0))
        return intrinsic("raw.ptr.buffer.load", kind, *place, width=width)

    def _write(self, access: Access, data: ir.Value) -> None:
        effect("raw.ptr.buffer.store", data, self._descriptor, self._offset(access), ir.u32(0), ir.u32(0))

    def async_load(self, lds: Ptr[Any], at: Any, to: Any, vec: int = 1, *, where: Predicate = None) -> None:
        """Copy from `at` to `to` in LDS, past the registers where the target can.

        What is out of range, or not wanted, becomes zero. Read after `wait_async` and a `barrier`.
        """
        require_lds(lds, "The destination of async_load")
        at, to, offered = accesses.as_layout(at, vec), accesses.as_layout(to, vec), features()
        if lds.dtype != self.dtype or len(at) != len(to):
            raise UsageError(
                f"async_load cannot copy {len(at)} elements of {self!r} to {len(to)} of {lds!r}."
            )
        if not offered.async_bytes:
            lds.store(self.load(at, vec, where=where), to, vec)
            return
        for each in (at, to):
            accesses.check_width(each, vec, self._element, offered.async_bytes)
        size = vec * self._element.format.bits // 8
        sources = self._plan(at, vec, where)
        places = [lds._moved(access.offset) for access in lds._plan(to, vec, None)]
        if offered.async_follows_lanes:
            for source, start in zip(sources, _wave_starts(places, size), strict=True):
                operands = (self._descriptor, start, ir.u32(size), self._offset(source))
                effect("raw.ptr.buffer.load.lds", *operands, ir.u32(0), ir.u32(0), ir.u32(0))
            return
        for source, place in zip(sources, places, strict=True):
            address, is_wanted = self._locate(source, size)
            assert is_wanted is not None
            with only_if(~is_wanted):
                place.store(registers.packed(ir.u8(0).splat(size)))
            with only_if(is_wanted):
                effect(f"global.load.async.to.lds.b{8 * size}", address, place, ir.u32(0), ir.u32(0))


def _wave_starts(places: list[ir.Pointer], size: int) -> list[ir.Pointer]:
    """Where lane 0's data go, for an instruction that puts each lane's after the one before."""
    from lanewise.tile.waves import lane_id

    back = values.vector_of(lane_id()) * -size
    starts = [place.emitted(f"getelementptr i8, {place}, {back}") for place in places]
    if trace.current().checked:
        with trace.one_trap():
            for start in starts:
                address = start._cast("ptrtoint", ir.u32)
                reason = (
                    f"on {trace.target()}, the lanes of an async_load must write side by side, in lane order"
                )
                trace.trap_if(address != intrinsic("readfirstlane", ir.u32, address), reason)
    return starts


def gmem(pointer: Ptr[T], size: Any = None) -> Buffer[T]:
    """The `size` elements from `pointer` on. Outside them, loads give zero and stores are dropped."""
    if not isinstance(pointer, Ptr) or pointer._in_lds or not isinstance(pointer.dtype, type):
        raise UsageError(f"gmem takes a pointer to numbers in global memory, not {pointer!r}.")
    if size is None:
        return Buffer(pointer, MAX_BYTES)
    bits, count = pointer._element.format.bits, values.integer_of(size, "The size of gmem")
    most, remedy = min(MAX_BYTES * 8 // bits, ir.i32.highest), "move the pointer, and give a smaller size"
    if not isinstance(size, Value):
        if size > most:
            raise UsageError(f"gmem holds up to {most} elements of this type, not {size}: {remedy}.")
        return Buffer(pointer, -(-max(int(size), 0) * bits // 8))
    count = count if count.bits >= 32 else count.to(ir.i32)
    if trace.current().checked:
        trace.trap_if(count > most, f"gmem is larger than 2 GiB ({remedy})")
    exact = count.to(ir.i32) * (bits // 8) if bits >= 8 else (count.to(ir.i64) * bits + 7 >> 3).to(ir.i32)
    # LLVM fuses max and min into a vector instruction, after which each access loops over the lanes.
    # So this clamps in a way that it does not recognise.
    nearest = ir.select(count < 0, ir.i32(0), MAX_BYTES + 128)
    size_bytes = ir.select(count.view(ir.UNSIGNED[count.bits]) > most, nearest, exact)
    return Buffer(pointer, values.join(i32, [size_bytes]))
