"""All that a GEMM kernel knows at compile time."""

from collections.abc import Callable
from typing import Any, NamedTuple

ACCESS_BYTES = 16
"""The most that a lane moves at once."""


class Shape(NamedTuple):
    m: int
    n: int
    k: int


class Tiling(NamedTuple):
    """How the threads share a tile, which is `lines` of `length` elements that are neighbours in memory."""

    dtype: Any
    fast_axis: int
    """Along which the lines run. A's axes are (m, k), B's (n, k) and C's (m, n)."""
    is_padded: bool
    """Whether the matrix's lines may end inside a tile."""
    lines: int
    length: int
    vec: int
    threads_per_line: int
    lines_per_thread: int


class Plan(NamedTuple):
    tile: Shape
    waves: Shape
    warp_tile: Shape
    threads: int
    a: Tiling
    b: Tiling
    c: Tiling
    """Of a slab, which is one warp tile from each wave."""
    accumulator: Any
    lds_bytes: int
    operand_pitch: int
    """Between the rows of A and B in LDS, where k is always the fast axis."""
    slab_pitch: int
    pipeline: Callable[..., Any]
    scheduler: Callable[..., Any]
    epilogue: Callable[..., None]
    reduction: Callable[..., Any] | None
    is_persistent: bool
    idling: tuple[str, ...] = ()
    """Instructions that do nothing, to follow each step's matrix instructions."""
