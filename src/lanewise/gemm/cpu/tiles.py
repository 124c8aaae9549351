"""Pieces of a problem, and the memory that holds them while they are worked on."""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lanewise.formats.rows import Format
from lanewise.gemm.cpu.lines import WIDTH, Array
from lanewise.host.arrays import address_of

ALIGNMENT = 64


class Box(NamedTuple):
    batches: range
    rows: range
    columns: range

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.batches), len(self.rows), len(self.columns)

    def transposed(self) -> "Box":
        return Box(self.batches, self.columns, self.rows)


def pieces(span: range, most: int, multiple: int = 128) -> Iterator[range]:
    """Nearly equal ones, which start on whole blocks and bytes. An empty span has one piece."""
    if len(span) <= most:
        yield span
        return
    count = -(-len(span) // most)
    step = min(most, -(-len(span) // (count * multiple)) * multiple)
    for start in range(0, len(span), step):
        yield span[start : start + step]


def pitch_of(columns: int) -> int:
    """Elements from one dense line to the next. The spare step also spreads lines over the cache's sets."""
    return -(-columns // WIDTH) * WIDTH + WIDTH


def tile_bytes(shape: tuple[int, int, int], kind: Format) -> int:
    return shape[0] * shape[1] * pitch_of(shape[2]) * kind.bits // 8


def tile_in(memory: Array, shape: tuple[int, int, int], kind: Format) -> Array:
    size = kind.bits // 8
    line = pitch_of(shape[2]) * size
    return np.ndarray(shape, kind.dtype, memory, 0, (shape[1] * line, line, size))


class _Scratch(threading.local):
    """Kept between calls, since the system takes as long to hand out pages as a panel takes to decode."""

    def __init__(self) -> None:
        self.buffers: dict[str, Array] = {}


_scratch = _Scratch()


def scratch(role: str, shape: tuple[int, int, int], kind: Format) -> Array:
    """A tile with any contents. It is this thread's until it asks for the same role again."""
    size, buffers = tile_bytes(shape, kind), _scratch.buffers
    if role not in buffers or len(buffers[role]) < size:
        buffers.pop(role, None)
        memory = np.empty(size + ALIGNMENT, np.uint8)
        buffers[role] = memory[-address_of(memory) % ALIGNMENT :][:size]
    return tile_in(buffers[role], shape, kind)
