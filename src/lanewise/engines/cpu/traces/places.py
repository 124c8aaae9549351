"""Accesses whose bounds are checked once for the whole wave, ahead of the loop over lanes."""

from typing import NamedTuple

from lanewise.ir import Bool, Pointer, u32, u64


class Extent(NamedTuple):
    """Of the lanes' offsets."""

    lowest: u64
    spread: u64


class Strided(NamedTuple):
    """Lane i is at `first + i * stride`."""

    first: Pointer
    stride: int
    width: int

    def are_adjacent(self, size: int) -> Bool:
        return Bool(self.stride == size)

    def each(self, spare: Pointer) -> list[Pointer]:
        return [self.first + self.stride * lane for lane in range(self.width)]


class Listed(NamedTuple):
    """Lane i is at `base + row[i]`, where the row is part of a vector register."""

    base: Pointer
    row: Pointer
    width: int

    @property
    def first(self) -> Pointer:
        return self._lane(0)

    def are_adjacent(self, size: int) -> Bool:
        first, span = self.row.load(u32), size * self.width
        steps = u32(range(0, span, size))
        return (self.row.load(u32, self.width) == first + steps).all() & (first <= u32.highest - span)

    def each(self, spare: Pointer) -> list[Pointer]:
        return [self._lane(lane) for lane in range(self.width)]

    def _lane(self, lane: int) -> Pointer:
        # Volatile, or LLVM extracts it from a vector, which is slower.
        return self.base + (self.row + 4 * lane).load(u32, align=4, volatile=True)
