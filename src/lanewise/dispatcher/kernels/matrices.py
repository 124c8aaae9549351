"""A matrix in global memory, and the threads' parts of one of its tiles."""

import math
from typing import Any, NamedTuple

from lanewise import tile
from lanewise.dispatcher.kernels.plan import ACCESS_BYTES, Tiling
from lanewise.tile import p, y


def widest(at: tile.Layout, dtype: Any) -> int:
    """The most elements that one access of this layout can move."""
    run = 1
    for hole in reversed(at.holes):
        stride = at.stride[hole.axis]
        if hole.size > 1 and (not isinstance(stride, int) or hole.step * stride != run):
            break
        run *= hole.size
    return math.gcd(run, 8 * ACCESS_BYTES // dtype.format.bits)


def strides(tiling: Tiling, pitch: Any) -> tuple[Any, Any]:
    """For the matrix's own axes, if its lines are `pitch` apart."""
    return (pitch, 1) if tiling.fast_axis else (1, pitch)


def threads_part(tiling: Tiling, pitch: Any, *, transposed: bool = False) -> tile.Layout:
    """Its points are (line, place in the line), or the reverse."""
    across, vec = tiling.threads_per_line, tiling.vec
    axes: list[Any] = [
        [p(tile.block_size() // across), y(tiling.lines_per_thread)],
        [y(tiling.length // (across * vec)), p(across), y(vec)],
    ]
    coord = [tile.thread_id() // across, tile.thread_id() % across]
    order = -1 if transposed else 1
    return tile.Adaptor(*axes[::order]).layout(stride=(pitch, 1), coord=coord[::order])


def has_part(tiling: Tiling) -> Any:
    """A small tile leaves some threads idle."""
    busy = tiling.lines // tiling.lines_per_thread * tiling.threads_per_line
    return None if busy == tile.block_size() else tile.thread_id() < busy


class Window(NamedTuple):
    """A matrix from a corner on. The chip's range check guards the last line, and `where` each line's end."""

    memory: tile.Buffer[Any]
    room: Any
    """What is left of a line. None if whole tiles fit."""

    def where(self, fast_axis: int = 1) -> Any:
        return None if self.room is None else lambda i, j: (i, j)[fast_axis] < self.room


class Matrix(NamedTuple):
    pointer: Any
    shape: tuple[Any, Any]
    tiling: Tiling

    @property
    def pitch(self) -> Any:
        return self.shape[self.tiling.fast_axis]

    def is_ragged(self, vec: int) -> Any:
        """Whether the end of a line cuts a vector."""
        return self.tiling.is_padded and vec > 1 and self.pitch % vec != 0

    def window(self, corner: tuple[Any, Any], is_wanted: Any = True) -> Window:
        """One that is not wanted is empty, so that a prefetch past the last step needs no branch."""
        line, place = corner if self.tiling.fast_axis else corner[::-1]
        start = line * self.pitch + place
        size = tile.select(is_wanted, self.shape[0] * self.shape[1] - start, 0)
        memory = tile.gmem(self.pointer.view(self.tiling.dtype) + start, size=size)
        return Window(memory, self.pitch - place if self.tiling.is_padded else None)
