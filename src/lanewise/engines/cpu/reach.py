"""Decide in native code whether a kernel may touch an address that it has not touched before."""

import ctypes
import errno
import mmap
import platform

from lanewise import ir
from lanewise.engines.allocations import Row
from lanewise.engines.cpu.state import CACHED_PAGES, LaunchState, Range
from lanewise.ir import Pointer, i64, select, u64

_FUTEX_SYSCALL = {"x86_64": 202, "aarch64": 98}
_FUTEX_COMPARE_REQUEUE, _FUTEX_WAKE_OP, _FUTEX_PRIVATE = 4, 5, 128
_OR_WITH_ZERO = 2 << 28


def define_admit(module: ir.Module) -> None:
    """Define `admit`, which returns the first listed lane that is out of bounds, or -1.

    It leaves the range around the last good address in `known`.
    """

    def reachable(launch: Pointer, known: Pointer, address: u64, size: u64, writes: u64) -> u64:
        state, found = LaunchState(launch), Range(known)

        def accept_if_inside(start: u64, end: u64) -> None:
            with ir.when((address >= start) & (address < end) & (end - address >= size)):
                found.start, found.end = start, end
                ir.leave(u64(1))

        def accept_if_in_row(row: Row) -> None:
            accept_if_inside(row.start, select(writes != 0, row.writable_end, row.readable_end))

        accept_if_inside(found.start, found.end)
        with ir.when(address - state.arena_start < state.arena_bytes):
            with ir.when(state.device_row_count != 0):
                accept_if_in_row(_row_at_or_below(state.device_rows, state.device_row_count, address))
            ir.leave(u64(0))
        with ir.loop(state.host_row_count) as index:
            accept_if_in_row(Row.element(state.host_rows, index))
        with ir.when(state.known_pages.address != 0):
            first, last = (byte & -mmap.PAGESIZE for byte in (address, address + size - 1))
            for page in first, last:
                _refuse_unless_accessible(state.known_pages, page, writes)
            accept_if_inside(first, last + mmap.PAGESIZE)
        return u64(0)

    is_reachable = module.define(reachable, prefix="internal")

    def admit(launch: Pointer, known: Pointer, addresses: Pointer, lanes: u64, size: u64, writes: u64) -> i64:
        with ir.loop(64 - lanes.leading_zeros()) as lane, ir.when(lanes.bit(lane)):
            address = (addresses + 8 * lane).load(u64)
            with ir.when(is_reachable(launch, known, address, size, writes) == 0):
                ir.leave(lane)
        return i64(-1)

    module.define(admit)


def is_writable(address: int) -> bool:
    """The probe of `_refuse_unless_accessible`, for Python."""
    own_word, operation = ctypes.c_uint32(), _FUTEX_WAKE_OP | _FUTEX_PRIVATE
    arguments = (ctypes.addressof(own_word), operation, 0, 0, address & -mmap.PAGESIZE, _OR_WITH_ZERO)
    words = map(ctypes.c_ulong, (_FUTEX_SYSCALL[platform.machine()], *arguments))
    return bool(ctypes.pythonapi.syscall(*words) >= 0)


def _row_at_or_below(rows: Pointer, count: u64, address: u64) -> Row:
    low, high = ir.Variable(u64(0)), ir.Variable(count)
    with ir.forever() as search:
        search.exit_if(high.value - low.value <= 1)
        middle = (low.value + high.value) >> 1
        below = Row.element(rows, middle).start <= address
        low.value, high.value = select(below, middle, low.value), select(below, high.value, middle)
    return Row.element(rows, low.value)


def _refuse_unless_accessible(known_pages: Pointer, page: u64, writes: u64) -> None:
    """Ask Linux, through futex calls that change nothing and fail on a page that lacks the permission.

    A write is tried as an atomic OR with zero, so it cannot undo another thread's store.
    """
    entry = known_pages + 8 * ((page // mmap.PAGESIZE * 2 + writes) % CACHED_PAGES)
    tag = page | 1
    with ir.when(entry.load(u64, align=8, volatile=True) != tag):
        own_word = ir.stack(4).address
        writing = writes != 0
        operation = select(writing, u64(_FUTEX_WAKE_OP), _FUTEX_COMPARE_REQUEUE) | _FUTEX_PRIVATE
        first, second = select(writing, own_word, page), select(writing, page, own_word)
        arguments = (first, operation, u64(0), u64(0), second, u64(_OR_WITH_ZERO))
        failed = ir.call("syscall", i64, u64(_FUTEX_SYSCALL[platform.machine()]), *arguments) < 0
        mismatched = ir.call("__errno_location", Pointer).load(ir.i32) == errno.EAGAIN
        with ir.when(failed & ~mismatched):
            ir.leave(u64(0))
        entry.store(tag, align=8, volatile=True)
