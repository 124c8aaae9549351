"""A thread's values as runs of LLVM vectors.

Slicing and joining only rearrange the runs. So an accumulator stays the vectors that the matrix instruction
takes, which LLVM keeps in place, where one long vector would be taken apart in every round of a loop.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lanewise import ir
from lanewise.formats.rows import F32, F64, Format

WORD_BITS = 32


class _u4(ir.Int, bits=4, signed=False):
    __slots__ = ()


class _u6(ir.Int, bits=6, signed=False):
    __slots__ = ()


def storage(format: Format) -> type[ir.Number]:
    """What holds one element. A format with no arithmetic of its own is held as its codes."""
    if format.bits < 8:
        return {4: _u4, 6: _u6}[format.bits]
    if format.is_integer and format.signed:
        return ir.SIGNED[format.bits]
    native: dict[Format, type[ir.Number]] = {F32: ir.f32, F64: ir.f64}
    return native.get(format) or ir.UNSIGNED[format.bits]


class Element(NamedTuple):
    vector: Any
    slot: int


def elements_of(vector: ir.Value) -> tuple[Element, ...]:
    return tuple(Element(vector, slot) for slot in range(vector.width))


def runs(elements: Sequence[Element]) -> Iterator[slice]:
    """The stretches that lie in order in one vector."""
    breaks = [
        place
        for place, (before, after) in enumerate(itertools.pairwise(elements), 1)
        if after.vector is not before.vector or after.slot != before.slot + 1
    ]
    return itertools.starmap(slice, itertools.pairwise([0, *breaks, len(elements)]))


def gather(elements: Sequence[Element]) -> Any:
    """One vector of these elements."""
    if len(elements) == 1:
        return elements[0].vector[elements[0].slot]
    parts = [(*elements[run.start], run.stop - run.start) for run in runs(elements)]
    kind, bits = type(parts[0][0]), parts[0][0].bits
    if len(parts) == 1 and parts[0][2] == parts[0][0].width:
        return parts[0][0]
    # LLVM would unpack each narrow element, so whole words move as words.
    sizes = (size for vector, first, count in parts for size in (vector.width, first, count))
    if 1 < bits < WORD_BITS and not any(size * bits % WORD_BITS for size in sizes):
        words = [(v.view(ir.u32), i * bits // WORD_BITS, n * bits // WORD_BITS) for v, i, n in parts]
        return _join(words).view(kind)
    return _join(parts)


def _join(parts: Sequence[tuple[Any, int, int]]) -> Any:
    pieces = [v if count == v.width else v.shuffle(range(first, first + count)) for v, first, count in parts]
    if len({piece.width for piece in pieces}) > 1:
        pieces = [piece[slot] for piece in pieces for slot in range(piece.width)]
    return ir.concatenate(pieces)


def packed(vector: ir.Value) -> ir.Value:
    """The same bits in the widest integers that fit, which is how they travel and cross branches."""
    if vector.bits == 1 or vector.bits >= WORD_BITS:
        return vector
    total = vector.bits * vector.width
    return next((vector.view(ir.UNSIGNED[bits]) for bits in (32, 16, 8) if total % bits == 0), vector)
