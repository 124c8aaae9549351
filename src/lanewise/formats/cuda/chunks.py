"""A thread's part of a dense matrix: a few neighbours in one row."""

import math
from typing import NamedTuple

from lanewise import ir
from lanewise.formats.cuda.launch import thread_number
from lanewise.formats.cuda.shortcuts import divided
from lanewise.ir import GlobalPointer, select, u32, u64

_WIDEST_ACCESS_BYTES = 16


class Walk(NamedTuple):
    """How a kernel cuts up its matrix. Each has its own code."""

    width: int
    """The elements of a chunk, which fill whole bytes."""
    whole: bool
    """Whether each chunk is full, aligned, and inside one block."""
    flat: bool
    """Whether there is one row."""

    def threads(self, rows: int, columns: int) -> int:
        return rows * -(-columns // self.width)


class Chunk:
    def __init__(self, walk: Walk, row: u64, column: u64, columns: u64) -> None:
        self.walk, self.row, self.column, self.columns = walk, row, column, columns

    def position(self, place: int) -> u64:
        """Of an element, in row-major order."""
        return self.row * self.columns + self.column + place

    def load(self, matrix: GlobalPointer, bits: int) -> list[ir.Int]:
        """Each code as a u32, or as a u64 if it needs one. Those past a row's end are from the row too."""
        start, room = self._bytes(matrix, bits)
        kind, count, accesses = self._accesses(bits)
        size = kind.bits // 8 * count
        words = []
        for access in range(accesses):
            offset = u64(access * size) if self.walk.whole else (room - size).min(access * size)
            loaded = (start + offset).load(kind, count, align=size)
            words += [loaded[place] for place in range(count)]
        return _regroup(words, kind.bits, bits)

    def store(self, matrix: GlobalPointer, bits: int, codes: list[ir.Int]) -> None:
        """Each code has zeros above it."""
        start, room = self._bytes(matrix, bits)
        kind, count, accesses = self._accesses(bits)
        size = kind.bits // 8 * count
        if not self.walk.whole and bits < 8:
            codes = [select(self.column + place < self.columns, code, 0) for place, code in enumerate(codes)]
        words = [word.to(kind) for word in _regroup(codes, bits, kind.bits)]
        for access in range(accesses):
            with ir.when(ir.Bool(True) if self.walk.whole else room > access * size):
                vector = ir.concatenate(words[access * count : (access + 1) * count])
                (start + access * size).store(vector, align=size)

    def _bytes(self, matrix: GlobalPointer, bits: int) -> tuple[GlobalPointer, u64]:
        """Where the chunk starts, and how far from there its row ends."""
        row_bytes, offset = self.columns * bits + 7 >> 3, self.column * bits >> 3
        return matrix + (self.row * row_bytes + offset), row_bytes - offset

    def _accesses(self, bits: int) -> tuple[type[ir.Int], int, int]:
        """The type of a word, the words of an access, and the accesses of a chunk."""
        total = self.walk.width * bits // 8
        size = math.gcd(total, _WIDEST_ACCESS_BYTES) if self.walk.whole else max(bits // 8, 1)
        kind = ir.UNSIGNED[max(min(8 * size, 32), bits)]
        return kind, 8 * size // kind.bits, total // size


def _regroup(fields: list[ir.Int], bits: int, new_bits: int) -> list[ir.Int]:
    """The same run of bits, lowest first, cut into fields of another size."""
    kind = u64 if new_bits > 32 else u32
    result: list[ir.Int] = []
    for start in range(0, len(fields) * bits, new_bits):
        field: ir.Int = kind(0)
        for place in range(start // bits, (start + new_bits - 1) // bits + 1):
            part, distance = fields[place].to(kind), place * bits - start
            field |= part << distance if distance >= 0 else part >> -distance
        result.append(field & (1 << new_bits) - 1)
    return result


class Grid(NamedTuple):
    """A matrix, and which factor goes with each element. Strides count factors, and `by_` is a reciprocal."""

    chunks: u64
    columns: u64
    by_row_chunks: u64
    matrix_rows: u64
    by_matrix_rows: u64
    by_block_rows: u64
    by_block_columns: u64
    matrix_stride: u64
    row_stride: u64
    column_stride: u64

    def has_chunk(self) -> ir.Bool:
        return thread_number() < self.chunks

    def chunk(self, walk: Walk, number: u64) -> Chunk:
        row = u64(0) if walk.flat else divided(number, self.by_row_chunks)
        row_chunks = (self.columns + (walk.width - 1)) // walk.width
        return Chunk(walk, row, (number - row * row_chunks) * walk.width, self.columns)

    def matrix(self, chunk: Chunk) -> u64:
        return u64(0) if chunk.walk.flat else divided(chunk.row, self.by_matrix_rows)

    def factors(self, chunk: Chunk) -> list[u64]:
        """The number of one for a whole chunk, and otherwise of one for each element."""
        first = u64(0)
        if not chunk.walk.flat:
            matrix = self.matrix(chunk)
            row = divided(chunk.row - matrix * self.matrix_rows, self.by_block_rows)
            first = matrix * self.matrix_stride + row * self.row_stride
        columns = [chunk.column]
        if not chunk.walk.whole:
            columns = [(chunk.column + place).min(chunk.columns - 1) for place in range(chunk.walk.width)]
        return [first + divided(column, self.by_block_columns) * self.column_stride for column in columns]
