"""Copies and fills of up to three dimensions, and when each lets the host go on."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lanewise.engines.allocations import Memory
from lanewise.errors import UsageError
from lanewise.host.arrays import address_of
from lanewise.runtime.heap import Heap
from lanewise.runtime.process import Bounded
from lanewise.runtime.streams import Stream

_MAX_STAGED_BYTES = 1 << 20


class Extent(NamedTuple):
    row_bytes: int
    rows: int = 1
    slices: int = 1


class Region(NamedTuple):
    """Where an extent lies."""

    address: int
    row_pitch: int = 0
    slice_pitch: int = 0

    def span(self, extent: Extent) -> int:
        return (extent.slices - 1) * self.slice_pitch + (extent.rows - 1) * self.row_pitch + extent.row_bytes

    def rows(self, extent: Extent) -> Iterator[int]:
        for z in range(extent.slices):
            for y in range(extent.rows):
                yield self.address + z * self.slice_pitch + y * self.row_pitch


def copy(
    heap: Heap, to: Region, source: Region, extent: Extent, stream: Stream, *, asynchronous: bool
) -> None:
    """Ordinary host memory is the program's again on return, as in HIP, even from an asynchronous copy."""
    if 0 in extent:
        return
    extent = _merged(extent, to, source)
    to_kind = heap.check(to.address, to.span(extent), "destination")
    source_kind = heap.check(source.address, source.span(extent), "source")
    if stream.branch is not None:
        queued = asynchronous
    elif not asynchronous:
        queued = to_kind is source_kind is Memory.DEVICE and _is_busy(stream)
    elif to_kind is not None and source_kind is None and source.span(extent) <= _MAX_STAGED_BYTES:
        source, queued = _staged(heap, source, source.span(extent)), True
    else:
        queued = None not in (to_kind, source_kind)

    def work() -> None:
        for to_row, source_row in zip(to.rows(extent), source.rows(extent), strict=True):
            heap.engine.copy(to_row, source_row, extent.row_bytes)

    def checked_work() -> None:
        heap.check(to.address, to.span(extent), "destination of a captured copy")
        heap.check(source.address, source.span(extent), "source of a captured copy")
        work()

    if queued:
        stream.submit(work if stream.branch is None else checked_work)
    else:
        stream.run(work)


def fill(
    heap: Heap, to: Region, pattern: bytes, extent: Extent, stream: Stream, *, asynchronous: bool
) -> None:
    if 0 in extent:
        return
    extent = _merged(extent, to)
    check = functools.partial(heap.check, to.address, to.span(extent), "destination")
    kind = check()
    if kind is None:
        raise UsageError(f"{to.address:#x} is ordinary host memory. Use memset, or allocate it through HIP.")
    if (to.address | to.row_pitch) % len(pattern):
        raise UsageError(f"{to.address:#x} is not aligned for values of {len(pattern)} bytes.")

    def work() -> None:
        check()  # A graph may outlive the memory.
        for row in to.rows(extent):
            heap.engine.fill(row, pattern, extent.row_bytes // len(pattern))

    if asynchronous or (kind is Memory.DEVICE and heap.starts_block(to.address) and _is_busy(stream)):
        stream.submit(work)
    else:
        stream.run(work)


def _is_busy(stream: Stream) -> bool:
    """ROCm's synchronous calls only queue work on device memory, but an idle chip does it at once.

    Programs rely on that when they go on to use the memory from a non-blocking stream.
    """
    return not stream.is_idle()


def _merged(extent: Extent, *regions: Region) -> Extent:
    """One long row, where no region has gaps."""
    size = extent.row_bytes * extent.rows * extent.slices
    return Extent(size) if all(region.span(extent) == size for region in regions) else extent


def _staged(heap: Heap, source: Region, size: int) -> Region:
    snapshot = np.empty(size, np.uint8)
    heap.engine.copy(address_of(snapshot), source.address, size)
    return source._replace(address=Bounded(address_of(snapshot), size, snapshot))
