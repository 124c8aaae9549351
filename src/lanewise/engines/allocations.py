"""The allocation table, which the runtime, the engines and the checkers share."""

import bisect
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.ir import u64

_BY_ADDRESS = attrgetter("address")


class Memory(Enum):
    DEVICE = auto()
    HOST = auto()
    """Pinned: the host and kernels both use it at the same address."""
    MANAGED = auto()


@dataclass(frozen=True)
class Allocation:
    address: int
    size: int
    label: str
    """How a message names it, such as "argument `c`"."""
    kind: Memory = Memory.DEVICE
    slack: int = 0
    """Bytes past the end that a kernel may touch unnoticed, as it could on the chip."""

    @property
    def end(self) -> int:
        return self.address + self.size


class Row(ir.Struct):
    """An allocation as native code reads it."""

    start = ir.Field(u64)
    end = ir.Field(u64)
    readable_end = ir.Field(u64)
    writable_end = ir.Field(u64)


class AllocationTable:
    """Allocations that do not overlap, in address order. Any thread may use it."""

    def __init__(self) -> None:
        self._allocations: list[Allocation] = []
        self._rows: NDArray[np.void] | None = None
        self._lock = threading.RLock()  # A finaliser may free while this thread allocates.

    def __iter__(self) -> Iterator[Allocation]:
        return iter(self._allocations.copy())

    def add(self, allocation: Allocation) -> None:
        with self._lock:
            bisect.insort(self._allocations, allocation, key=_BY_ADDRESS)
            self._rows = None

    def remove(self, allocation: Allocation) -> None:
        with self._lock:
            index = bisect.bisect_left(self._allocations, allocation.address, key=_BY_ADDRESS)
            if self._allocations[index : index + 1] != [allocation]:
                raise UsageError(f"The allocation at {allocation.address:#x} was freed already.")
            del self._allocations[index]
            self._rows = None

    def at_or_below(self, address: int) -> Allocation | None:
        with self._lock:
            index = bisect.bisect_right(self._allocations, address, key=_BY_ADDRESS)
            return self._allocations[index - 1] if index else None

    def find(self, address: int) -> Allocation | None:
        """The allocation that holds this byte."""
        below = self.at_or_below(address)
        return below if below and address < below.end else None

    def rows(self) -> NDArray[np.void]:
        """A snapshot for native code. Later changes to the table leave it as it is."""
        with self._lock:
            if self._rows is None:
                rows = [(a.address, a.end, a.end + a.slack, a.end + a.slack) for a in self]
                self._rows = np.array(rows, Row.dtype)
            return self._rows
