"""Device memory, carved from one large reservation that nothing else in the process can occupy.

A stray device pointer therefore lands in a gap, where it is caught, and not on the interpreter's heap.
Addresses are reused only after the whole reservation has been gone through, so a stale one is caught too.
"""

import contextlib
import functools
import mmap
import os
import threading

import numpy as np
from numpy.typing import NDArray

from lanewise.engines.allocations import Allocation, AllocationTable, Memory
from lanewise.errors import OutOfMemoryError

_MAP_NORESERVE = 0x4000
_GAP_BYTES = 64 << 10
_SLACK_BYTES = 256
_HUGE_PAGE_BYTES = 2 << 20
# Wider than the reach of a 32-bit index into an array of doubles.
_MARGIN_BYTES = 32 << 30


def address_space(size: int) -> mmap.mmap:
    """Zeros that take memory only where they are written."""
    try:
        return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
    except OSError as error:
        raise OutOfMemoryError(
            f"Cannot reserve {size / 2**30:.3g} GiB of addresses ({error.strerror}). "
            "They take no memory, but `ulimit -v` and vm.overcommit_memory=2 both count them."
        ) from None


def reserve(size: int, *, dense: bool = False) -> NDArray[np.uint8]:
    """`address_space` as an array. `dense` says that large stretches of it will be written."""
    space = address_space(max(size, 1))
    if dense:
        _prefer_huge_pages(space, 0, size)
    return np.frombuffer(space, np.uint8)


def _prefer_huge_pages(space: mmap.mmap, start: int, size: int) -> None:
    with contextlib.suppress(OSError):  # Only a hint, which some systems lack.
        space.madvise(mmap.MADV_HUGEPAGE, start, size)


class Arena:
    def __init__(self) -> None:
        self.capacity_bytes = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
        self.used_bytes = 0
        self.size = 4 * self.capacity_bytes + 2 * _MARGIN_BYTES
        self._map = address_space(self.size)
        self.start = np.frombuffer(self._map, np.uint8, 1).ctypes.data
        self.table = AllocationTable()
        self._usable = range(self.start + _MARGIN_BYTES, self.start + self.size - _MARGIN_BYTES)
        self._cursor = self._usable.start
        self._lock = threading.RLock()  # A finaliser may free while this thread allocates.

    def allocate(self, size: int, label: str, kind: Memory) -> Allocation:
        span = size + _SLACK_BYTES + -(size + _SLACK_BYTES) % mmap.PAGESIZE
        with self._lock:
            free_bytes = self.capacity_bytes - self.used_bytes
            address = self._find_room(span) if span <= free_bytes else None
            if address is None:
                raise OutOfMemoryError(
                    f"Cannot allocate {size} bytes: this machine has room for {free_bytes}."
                )
            allocation = Allocation(address, size, label, kind, slack=span - size)
            self.table.add(allocation)
            self._cursor = address + span + _GAP_BYTES
            self.used_bytes += span
        if span >= 2 * _HUGE_PAGE_BYTES:
            _prefer_huge_pages(self._map, address - self.start, span)
        return allocation

    def free(self, allocation: Allocation) -> None:
        span = allocation.size + allocation.slack
        with self._lock:
            self.table.remove(allocation)
            self._map.madvise(mmap.MADV_DONTNEED, allocation.address - self.start, span)
            self.used_bytes -= span

    def view(self, address: int, size: int) -> NDArray[np.uint8]:
        return np.frombuffer(self._map, np.uint8, size, address - self.start)

    def _find_room(self, span: int) -> int | None:
        for address in self._cursor, self._usable.start:
            while address + span <= self._usable.stop:
                other = self.table.at_or_below(address + span + _GAP_BYTES - 1)
                after_other = other.end + other.slack + _GAP_BYTES if other else address
                if after_other <= address:
                    return address
                address = after_other
        return None


@functools.cache
def arena() -> Arena:
    return Arena()
