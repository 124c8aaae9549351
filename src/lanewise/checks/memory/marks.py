"""Which bytes of memory are undefined: a mark for each.

New device memory is also filled with a pattern. Whoever writes it without the engine's knowledge, as PyTorch
and the GEMM library do, destroys the pattern, and the marks are cleared when a kernel next comes upon them.
"""

import functools
import mmap
from enum import IntEnum

import numpy as np

from lanewise import ir
from lanewise.checks.memory.native import copy, each_bit, fill, leave_if, low_bits, rare_routine, routine
from lanewise.checks.memory.state import Entry, Kind, Part, Visit
from lanewise.engines.allocations import Allocation
from lanewise.engines.cpu.arena import address_space, arena
from lanewise.host.arrays import address_of
from lanewise.ir import Bool, Pointer, select, u8, u32, u64
from lanewise.isa.wave import Space

PATTERN = 0xFFCB_FFB6_FFD7_FFA9
"""A NaN as f16, bf16, f32 and f64, and a negative integer."""
DELTA = 0x85FF_85FF_85FF_85FF
"""The bits in which a twin's pattern differs. That one is large and positive, as a float or an integer."""
TRACKED_BYTES = 1 << 30
"""Of each allocation. The pattern and the marks take real memory, even where a program never goes."""
LANE_BYTES = 16
SCAN_BYTES = 32
"""Marks are read this many at a time, so there must be room after the last."""


class Mark(IntEnum):
    DEFINED = 0
    UNWRITTEN = 1
    DIFFERS = 2
    """Only in LDS and scratch: an undefined value was stored here, and a delta tells the twin's."""


class DeviceMarks:
    def __init__(self) -> None:
        self._start = arena().start
        self._space = address_space(arena().size)
        self._marks = np.frombuffer(self._space, np.uint8)
        self.distance = (address_of(self._marks) - self._start) % 2**64

    def undefine(self, allocation: Allocation) -> None:
        size, start = min(allocation.size, TRACKED_BYTES), allocation.address - self._start
        arena().view(allocation.address, size + -size % 8).view(np.uint64).fill(PATTERN)
        self._marks[start : start + size] = Mark.UNWRITTEN

    def define(self, address: int, size: int) -> None:
        """Whole pages of marks go back to the system."""
        start = address - self._start
        if 0 <= start < len(self._marks):
            end = start + size
            first = min(start + -start % mmap.PAGESIZE, end)
            last = max(end - end % mmap.PAGESIZE, first)
            if first < last:
                self._space.madvise(mmap.MADV_DONTNEED, first, last - first)
            self._marks[start:first] = self._marks[last:end] = Mark.DEFINED


@functools.cache
def device_marks() -> DeviceMarks:
    return DeviceMarks()


def touch_local(visit: Visit, entry: Entry, place: u64, length: u32) -> None:
    marks = visit.part(Part.MARKS) + place
    with ir.when(is_any_set(marks, length)):
        with ir.when(entry.kind == Kind.STORE) as storing:
            fill(marks, Mark.DEFINED, length)
        with storing.otherwise():
            _show_pattern(visit, entry, place, length)
            visit.loads_undefined = 1


def touch_global(visit: Visit, entry: Entry, address: u64, length: u32) -> None:
    with ir.when(is_device_memory(visit, address)):
        marks = Pointer.at(address + visit.shared.marks_distance)
        with ir.when(is_any_set(marks, length)):
            with ir.when(entry.kind == Kind.STORE) as storing:
                fill(marks, Mark.DEFINED, length)
            with storing.otherwise():
                _notice_other_writers(visit, address, length)
                visit.loads_undefined |= is_any_set(marks, length).to(u32)


def is_device_memory(visit: Visit, address: u64) -> Bool:
    return address - visit.launch.arena_start < visit.launch.arena_bytes


def memory_of(visit: Visit, entry: Entry, lane: u32) -> Pointer:
    local = _local_memory(visit, entry, visit.local_place(entry, lane))
    return select(entry.is_in(Space.GLOBAL), Pointer.at(entry.address(lane)), local)


@rare_routine
def fetch(visit: Visit, entry: Entry) -> None:
    """Put in the entry what its lanes will load."""
    buffer = ir.stack(LANE_BYTES)
    with each_bit(entry.enabled) as lane:
        buffer.store(u8([0] * LANE_BYTES))
        with ir.when(entry.reached.bit(lane)):
            copy(buffer, memory_of(visit, entry, lane), entry.size)
        set_data(entry, lane, buffer.load(u8, LANE_BYTES))


def data(entry: Entry, lane: u32) -> u8:
    return ir.concatenate([entry.dword(lane, dword).load(u32) for dword in range(4)]).view(u8)


def set_data(entry: Entry, lane: u32, bytes: u8) -> None:
    for dword in range(4):
        entry.dword(lane, dword).store(bytes.view(u32)[dword])


def repeated(pattern: int, address: u64) -> u8:
    """A lane's bytes of a pattern that starts again every eight."""
    shift = 8 * (address & 7)
    return (u64(pattern) >> shift | u64(pattern) << -shift).splat(2).view(u8)


def _local_memory(visit: Visit, entry: Entry, place: u64) -> Pointer:
    workgroup = visit.workgroup
    in_scratch = workgroup.scratch + (place - visit.launch.lds_bytes.to(u64))
    return select(entry.is_in(Space.LDS), workgroup.lds + place, in_scratch)


@routine
def is_any_set(marks: Pointer, count: u32) -> Bool:
    whole, found = count & -SCAN_BYTES, ir.Variable(u8([0] * SCAN_BYTES))
    with ir.loop(whole, step=SCAN_BYTES) as start:
        found.value |= (marks + start).load(u8, SCAN_BYTES)
    leave_if((found.value != 0).any(), Bool(True))
    leave_if(whole == count, Bool(False))
    return ((marks + whole).load(u8, SCAN_BYTES) != 0).pack() & low_bits(count - whole) != 0


@rare_routine
def _show_pattern(visit: Visit, entry: Entry, place: u64, length: u32) -> None:
    """What the last workgroup left behind must not decide what is reported."""
    marks, memory = visit.part(Part.MARKS) + place, _local_memory(visit, entry, place)
    with ir.loop(length) as byte, ir.when((marks + byte).load(u8) == Mark.UNWRITTEN):
        (memory + byte).store((u64(PATTERN) >> 8 * (place + byte.to(u64))).to(u8))


@rare_routine
def _notice_other_writers(visit: Visit, address: u64, length: u32) -> None:
    """Eight bytes are judged together, so that data is not mistaken for the pattern."""
    with ir.loop(address + length.to(u64), start=address & -8, step=8) as at:
        marks = Pointer.at(at.to(u64) + visit.shared.marks_distance)
        with ir.when((Pointer.at(at).load(u64) ^ PATTERN) & marks.load(u64) * 0xFF != 0):
            marks.store(u64(0))
