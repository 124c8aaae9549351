"""What the ways of multiplying share, and the one that hands decoded panels to numpy's BLAS."""

import ctypes
from typing import NamedTuple, Protocol

import numpy as np

from lanewise.formats.rows import F32, Format
from lanewise.gemm.cpu.decoding import Decoder
from lanewise.gemm.cpu.lines import Array, place_in_call
from lanewise.gemm.cpu.tiles import Box


class Tiling(NamedTuple):
    """The most that is multiplied at once."""

    rows: int
    columns: int
    depth: int
    transposed: bool = False
    """Whether the lines of a tile of sums run along D's rows."""


class Product(Protocol):
    def __init__(self, a: Decoder, b: Decoder, m: int, n: int) -> None: ...

    @staticmethod
    def tiling(m: int, n: int, kind: Format) -> Tiling: ...

    def multiply(self, call: bytes, box: Box, depths: range, sums: Array) -> None:
        """Overwrite `sums`, a tile with the box's shape."""


class BlasProduct:
    def __init__(self, a: Decoder, b: Decoder, m: int, n: int) -> None:
        self._a, self._b = a, b

    @staticmethod
    def tiling(m: int, n: int, kind: Format) -> Tiling:
        """Large, since the BLAS packs both panels and wakes its threads at each call."""
        edge = 2048 if kind is F32 else 1024
        return Tiling(edge, 1024, edge)

    def multiply(self, call: bytes, box: Box, depths: range, sums: Array) -> None:
        a = _panel(self._a, call, Box(box.batches, box.rows, depths), "a")
        b = _panel(self._b, call, Box(box.batches, box.columns, depths), "b")
        with np.errstate(all="ignore"):
            np.matmul(a, b.mT, out=sums)


def _panel(decoder: Decoder, call: bytes, box: Box, role: str) -> Array:
    """The operand's own memory, where the BLAS can read that."""
    layout, bits = decoder.operand.layout, decoder.kind.bits
    inner, outer, length = (
        (layout.column, layout.row, len(box.columns))
        if decoder.along_k
        else (layout.row, layout.column, len(box.rows))
    )
    is_plain = layout.format is decoder.kind and not any(decoder.operand[1:]) and not decoder.indirect
    if not is_plain or inner != bits or outer < length * bits:
        return decoder.panel(call, box, role)
    strides = [stride // 8 for stride in layout[1:]]
    address = int(np.frombuffer(call, np.uint64, 1, place_in_call(decoder.name))[0])
    first, last = (sum(span[end] * step for span, step in zip(box, strides, strict=True)) for end in (0, -1))
    memory = (ctypes.c_char * (last - first + bits // 8)).from_address(address + first)
    return np.ndarray(box.shape, decoder.kind.dtype, memoryview(memory), 0, strides)
