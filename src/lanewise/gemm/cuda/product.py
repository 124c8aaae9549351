"""A problem as the kernels see it: each layout together with the name of its address."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from lanewise.formats.rows import F32, Format
from lanewise.gemm.problem import Activation, Layout, Operand, Precision, Problem

ALIGNMENT_BITS = 128


def divide_up(count: int, step: int) -> int:
    return -(-count // step)


def round_up(count: int, step: int) -> int:
    return divide_up(count, step) * step


class Region(NamedTuple):
    address: str
    """A field of `Call`, or "scratch"."""
    layout: Layout
    offset_bytes: int = 0
    indirect: bool = False
    aligned_start: bool = True

    @property
    def shared(self) -> bool:
        """Whether all batches have the same matrix."""
        return not (self.layout.batch or self.indirect)

    def transposed(self) -> "Region":
        return self._replace(layout=self.layout._replace(row=self.layout.column, column=self.layout.row))

    def has_aligned_rows(self, rows: int, columns: int) -> bool:
        """Whether each row is contiguous, apart from the others, and starts on a multiple of 16 bytes."""
        format, batch, row, column = self.layout
        spaced = rows == 1 or (row % ALIGNMENT_BITS == 0 and row >= columns * column)
        starts = self.aligned_start and not self.indirect and batch % ALIGNMENT_BITS == 0
        return column == format.bits and spaced and starts


class Scaling(Enum):
    """Where an operand's block scales are applied."""

    OUTER = auto()
    """To the whole sum."""
    FOLDED = auto()
    """To each element."""
    FACTORS = auto()
    """To the sum over each step of K."""


class Side(NamedTuple):
    """A or B. A block's extent is 0 on an axis along which the scales do not change."""

    rows: int
    elements: Region
    tile_depth: int = 0
    scales: Region | None = None
    block_rows: int = 0
    block_depth: int = 0
    swizzled: bool = False
    matrix_scale: Region | None = None
    narrowed: Format | None = None
    scaling: Scaling = Scaling.OUTER

    @property
    def format(self) -> Format:
        return self.elements.layout.format

    @property
    def shared(self) -> bool:
        return all(part is None or part.shared for part in (self.elements, self.scales, self.matrix_scale))

    def is_aligned(self, k: int) -> bool:
        return not self.tile_depth and self.elements.has_aligned_rows(self.rows, k)


@dataclass(frozen=True)
class Product:
    batch: int
    k: int
    a: Side
    b: Side
    views: Mapping[str, Region] = field(default_factory=dict)
    """D and the epilogue's matrices, by their names in epilogue.cuh."""
    accumulator: Format = F32
    precision: Precision = Precision.PROMOTED
    activation: Activation = Activation.NONE
    parts: int = 1
    part_depth: int = 0
    partial: bool = False
    """Whether D takes each part's bare sums."""

    @property
    def m(self) -> int:
        return self.a.rows

    @property
    def n(self) -> int:
        return self.b.rows

    def tile_count(self, rows: int, columns: int) -> int:
        return self.batch * self.parts * divide_up(self.m, rows) * divide_up(self.n, columns)

    def transposed(self) -> "Product":
        views = {name: region.transposed() for name, region in self.views.items()}
        return replace(self, a=self.b, b=self.a, views=views)

    def along_d(self) -> "Product":
        """Transposed if that makes D's rows contiguous."""
        d = self.views["D"].layout
        return self.transposed() if d.row == d.format.bits != d.column else self


def region_of(
    problem: Problem, address: str, layout: Layout, misaligned: frozenset[str] = frozenset()
) -> Region:
    indirect = problem.indirect and address in ("a", "b", "c", "d")
    if indirect or problem.batch == 1:
        layout = layout._replace(batch=0)
    return Region(address, layout, 0, indirect, address not in misaligned)


def product_of(problem: Problem, misaligned: frozenset[str] = frozenset()) -> Product:
    """Without the epilogue's reductions. `misaligned` names addresses that are no multiple of 16."""
    epilogue = problem.epilogue
    layouts = {
        "D": ("d", problem.d),
        "C": ("c", epilogue.c),
        "CScale": ("c_scale", epilogue.c_scale),
        "Alpha": ("alpha_address", epilogue.alpha),
        "Beta": ("beta_address", epilogue.beta),
        "Bias": ("bias", None if epilogue.bias_gradient else epilogue.bias),
        "AuxInput" if epilogue.gradient else "AuxOutput": ("aux", epilogue.aux),
        "AuxScale": ("aux_scale", epilogue.aux_scale),
        "DScale": ("d_scale", epilogue.d_scale),
    }
    return Product(
        problem.batch,
        problem.k,
        _side(problem, "a", problem.a, problem.m, misaligned),
        _side(problem, "b", problem.b, problem.n, misaligned),
        {
            name: region_of(problem, at, layout, misaligned)
            for name, (at, layout) in layouts.items()
            if layout
        },
        problem.accumulator,
        problem.precision,
        epilogue.activation,
        part_depth=problem.k,
    )


def _side(problem: Problem, name: str, operand: Operand, rows: int, misaligned: frozenset[str]) -> Side:
    layout, k = operand.layout, problem.k
    if operand.tile_depth:  # The kernels step over whole rows of tiles by the row stride.
        layout = layout._replace(row=round_up(k, 4 * operand.tile_depth) * layout.format.bits, column=0)
    side = Side(
        rows,
        region_of(problem, name, layout, misaligned),
        operand.tile_depth,
        matrix_scale=operand.matrix_scale
        and region_of(problem, f"{name}_matrix_scale", operand.matrix_scale),
        narrowed=operand.narrowed,
    )
    if (scales := operand.scales) is None:
        return side
    layout = scales.layout
    if scales.swizzled:
        layout = layout._replace(row=round_up(divide_up(k, scales.depth), 8) * layout.format.bits, column=0)
    return side._replace(
        scales=region_of(problem, f"{name}_scales", layout),
        block_rows=scales.rows if scales.rows < rows else 0,
        block_depth=scales.depth if scales.depth < k else 0,
        swizzled=scales.swizzled,
    )
