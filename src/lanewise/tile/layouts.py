"""Layouts: which elements of a tile a thread holds, and where they lie in memory."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.tile import trace, values
from lanewise.tile.values import Value, static

MAX_ELEMENTS = 4096


class Hole(NamedTuple):
    """A factor of an axis that lies within a thread."""

    axis: int
    size: Any
    step: Any


def _integers(given: Any, what: str, count: int | None = None) -> tuple[Any, ...]:
    items = tuple(given) if isinstance(given, tuple | list) else (given,)
    if count is not None and len(items) != count:
        raise UsageError(f"{what} needs {count} entries, not {len(items)}.")
    for item in items:
        values.integer_of(item, f"Each entry of {what[0].lower()}{what[1:]}")
    return tuple(item if isinstance(item, Value) else int(item) for item in items)


def packed_strides(shape: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    """The thread's elements are the points `origin` + index × step, for every index of the holes.

    Registers hold them in row-major order of the holes. A point's offset is `base` + point × `stride`.
    """

    origin: tuple[Any, ...]
    holes: tuple[Hole, ...]
    stride: tuple[Any, ...]
    base: Any = 0
    lane_axis: int | None = None
    """An axis along which each 16 neighbouring lanes count up by one, and differ in nothing else."""
    _made_at: ir.Fragment | None = None
    """The place in the kernel where it got its strides, if they or its steps are run-time values."""

    def __repr__(self) -> str:
        return f"a layout of shape {self.shape}"

    @property
    def shape(self) -> tuple[Any, ...]:
        """Of the holes."""
        return tuple(hole.size for hole in self.holes)

    def __len__(self) -> int:
        count = math.prod(static(size, "The extent of what a thread holds", 1) for size in self.shape)
        if count > MAX_ELEMENTS:
            raise UsageError(f"This layout gives a thread {count} elements, and the most is {MAX_ELEMENTS}.")
        return count

    def __call__(self, *index: Any) -> Any:
        """The offset of the element at this index of the holes."""
        point = self._point(self.origin, _integers(index, "The index", len(self.holes)))
        return sum((place * stride for place, stride in zip(point, self.stride, strict=True)), self.base)

    def __add__(self, offset: Any) -> "Layout":
        """The same points, further on in memory."""
        return replace(self, base=self.base + _integers(offset, "The offset", 1)[0])

    __radd__ = __add__

    def __sub__(self, offset: Any) -> "Layout":
        return replace(self, base=self.base - _integers(offset, "The offset", 1)[0])

    def at(self, *corner: Any) -> "Layout":
        """The tile moved to this corner of a larger array. Its points, which `where` sees, move too."""
        moves = _integers(corner, "The corner", len(self.origin))
        return replace(self, origin=tuple(a + b for a, b in zip(self.origin, moves, strict=True)))

    def with_stride(self, stride: Any) -> "Layout":
        """The same points of another array."""
        strides = _integers(stride, "The stride", len(self.origin))
        is_known = not any(isinstance(each, Value) for each in (*strides, *(h.step for h in self.holes)))
        return replace(self, stride=strides, base=0, _made_at=None if is_known else ir.Fragment().place())

    def points(self) -> list[tuple[Any, ...]]:
        """Each register's place in the tile."""
        steps, places = list(self._steps()), []
        with trace.one_trap():
            for axis, start in enumerate(self.origin):
                along = [step[axis] for step in steps]
                if any(isinstance(step, Value) for step in along):
                    places.append([start + step for step in along])
                    continue
                # If the furthest place does not overflow, none does.
                moved = {max(along): start + max(along), min(along): start + min(along)}
                with trace.wrapping():
                    moved |= {step: start + step for step in sorted(set(along) - set(moved))}
                places.append([moved[step] for step in along])
        return list(zip(*places, strict=True))

    def _point(self, start: Sequence[Any], index: Sequence[Any]) -> tuple[Any, ...]:
        point = list(start)
        for hole, count in zip(self.holes, index, strict=True):
            point[hole.axis] += count * hole.step
        return tuple(point)

    def _steps(self) -> Iterator[tuple[Any, ...]]:
        """Each register's distance from the origin."""
        len(self)
        for index in itertools.product(*map(range, self.shape)):
            yield self._point([0] * len(self.origin), index)

    def _split(self) -> tuple[object, tuple[Any, ...]]:
        def known(items: Sequence[Any]) -> list[Any]:
            return [id(item) if isinstance(item, Value) else item for item in items]

        return (known(self.stride), [known(hole) for hole in self.holes], self.lane_axis), (
            self.base,
            *self.origin,
        )

    def _rebuilt(self, parts: Sequence[Any]) -> "Layout":
        return replace(self, base=parts[0], origin=tuple(parts[1:]))


def layout(shape: Any, stride: Any = None, coord: Sequence[Any] | None = None) -> Layout:
    """A plain array, row-major by default. `coord` fixes some axes, and leaves a hole where it has None."""
    extents = _integers(shape, "The shape")
    strides = packed_strides(extents) if stride is None else _integers(stride, "The stride", len(extents))
    coord = [None] * len(extents) if coord is None else coord
    origin = _integers([0 if place is None else place for place in coord], "The coord", len(extents))
    holes = [Hole(axis, size, 1) for axis, size in enumerate(extents) if coord[axis] is None]
    return Layout(origin, tuple(holes), ()).with_stride(strides)


@dataclass(frozen=True)
class p:
    """A factor of an axis that is spread over threads."""

    size: Any


@dataclass(frozen=True)
class y:
    """A factor of an axis that lies within a thread."""

    size: int


class Adaptor:
    """A tile's axes, each as its factors from slowest to fastest: `Adaptor([y(2), p(64)], [p(4), y(8)])`."""

    def __init__(self, *axes: Sequence[p | y]) -> None:
        if not all(
            isinstance(axis, list | tuple) and all(isinstance(f, p | y) for f in axis) for axis in axes
        ):
            raise UsageError(f"Each axis of an Adaptor is a list of tile.p and tile.y factors, not {axes}.")
        self.axes = tuple(map(tuple, axes))

    @property
    def shape(self) -> tuple[Any, ...]:
        """Of the whole tile."""
        return tuple(math.prod(factor.size for factor in axis) for axis in self.axes)

    def _factors(self) -> list[tuple[int, p | y, Any]]:
        """Each with its axis and its step."""
        return [
            (number, factor, step)
            for number, axis in enumerate(self.axes)
            for factor, step in zip(axis, packed_strides([each.size for each in axis]), strict=True)
        ]

    def unfold_x_stride(self, stride: Any) -> tuple[Any, ...]:
        """Each factor's stride, from each axis's."""
        strides = _integers(stride, "The stride", len(self.axes))
        return tuple(strides[axis] * step for axis, _, step in self._factors())

    def unfold_p_coord(self, coord: Sequence[Any]) -> tuple[Any, ...]:
        """An entry for each factor: the next of `coord` for a p, and None for a y."""
        spread = [isinstance(factor, p) for _, factor, _ in self._factors()]
        given = iter(_integers(coord, "The coord", sum(spread)))
        return tuple(next(given) if is_spread else None for is_spread in spread)

    def layout(self, stride: Any = None, coord: Sequence[Any] | None = None) -> Layout:
        """By default the tile is dense, and the thread's id counts through the p factors, last fastest."""
        factors, lane_axis = self._factors(), None
        if coord is None:
            from lanewise.tile.waves import block_size, thread_id

            spread = [(axis, f.size, step) for axis, f, step in factors if isinstance(f, p)]
            sizes = [static(size, "Without a coord, each p factor", 1) for _, size, _ in spread]
            if math.prod(sizes) != block_size():
                raise UsageError(
                    f"The p factors {sizes} cover {math.prod(sizes)} threads, and the workgroup has "
                    f"{block_size()}. Change one of the two, or give each thread's place as coord=."
                )
            coord = [thread_id() // n % size for size, n in zip(sizes, packed_strides(sizes), strict=True)]
            if sizes[-1] % 16 == 0 and not isinstance(spread[-1][2], Value) and spread[-1][2] == 1:
                lane_axis = spread[-1][0]
        origin: list[Any] = [0] * len(self.axes)
        for (axis, _, step), place in zip(factors, self.unfold_p_coord(coord), strict=True):
            if place is not None:
                origin[axis] += place * step
        holes = [Hole(axis, factor.size, step) for axis, factor, step in factors if isinstance(factor, y)]
        strides = packed_strides(self.shape) if stride is None else stride
        return Layout(tuple(origin), tuple(holes), (), lane_axis=lane_axis).with_stride(strides)
