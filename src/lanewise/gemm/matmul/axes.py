"""Any number of batch axes as the problem's one, and as more rows where the strides allow."""

import itertools
import math
from dataclasses import dataclass

from lanewise.formats.rows import Format
from lanewise.gemm.problem import Layout


@dataclass
class Term:
    """An array's strides in bits, with 0 on each axis that it repeats along or that has one element."""

    format: Format
    batches: list[int]
    row: int
    column: int
    rows_each: int = 1
    """How many of D's rows one step of `row` serves. 0 if it has no axis for them."""
    block: tuple[int, int] = (1, 1)

    def layout(self) -> Layout:
        return Layout(self.format, self.batches[-1], self.row, self.column)

    def matrix_layout(self, rows: int, columns: int) -> Layout:
        """Axes of one element get the strides of a dense matrix, which the fast kernels look for."""
        bits, row, column = self.format.bits, self.row, self.column
        if columns <= 1:
            column = rows * bits if row == bits else bits
        if rows <= 1:
            row = bits if column > bits else max(columns, 1) * bits
        return Layout(self.format, self.batches[-1], row, column)


def merge(sizes: list[int], terms: list[Term]) -> None:
    """Join neighbouring batch axes wherever every term steps evenly through both."""
    for axis in reversed(range(len(sizes))):
        if sizes[axis] == 1:
            _drop(axis, sizes, terms)
        elif axis + 1 < len(sizes) and all(
            term.batches[axis] == term.batches[axis + 1] * sizes[axis + 1] for term in terms
        ):
            sizes[axis + 1] *= sizes[axis]
            _drop(axis, sizes, terms)


def fold(sizes: list[int], terms: list[Term], m: int) -> int:
    """If all matrices of the last batch axis share B, they are one taller product. Gives the new M."""
    if not sizes or not all(_continues(term, m) for term in terms):
        return m
    for term in terms:
        if term.rows_each and m == 1:
            term.row, term.rows_each = term.batches[-1], 1
        elif term.rows_each >= m:
            term.rows_each = m * sizes[-1]
    m *= sizes[-1]
    _drop(-1, sizes, terms)
    return m


def _continues(term: Term, m: int) -> bool:
    if term.rows_each and m == 1:
        return True
    if not 0 < term.rows_each < m:
        return term.batches[-1] == 0
    return m % term.rows_each == 0 and term.batches[-1] == term.row * (m // term.rows_each)


def put_longest_last(sizes: list[int], terms: list[Term]) -> None:
    """The last axis is the problem's. The host loops over the others."""
    if not sizes or 0 in sizes:
        sizes[:] = [math.prod(sizes)]
        for term in terms:
            term.batches = [0]
    axis = sizes.index(max(sizes))
    for values in sizes, *(term.batches for term in terms):
        values.append(values.pop(axis))


def outer_offsets(sizes: list[int], term: Term) -> list[int]:
    """In bytes, for each turn of the host's loop."""
    steps = (
        [index * stride // 8 for index in range(size)]
        for size, stride in zip(sizes[:-1], term.batches, strict=False)
    )
    return list(map(sum, itertools.product(*steps)))


def _drop(axis: int, sizes: list[int], terms: list[Term]) -> None:
    del sizes[axis]
    for term in terms:
        del term.batches[axis]
