"""Operands that Hopper's fp8 tensor cores take only as a sum of layers, with factors. See layers.cu."""

import math
from enum import Enum, auto
from typing import NamedTuple

from lanewise.formats.rows import E4M3, E8M0, F32, FNUZ_FAMILY, OCP_FAMILY, U8, Format
from lanewise.gemm.cuda.carriers import carried
from lanewise.gemm.cuda.product import Product, Region, Scaling, Side, divide_up
from lanewise.gemm.cuda.steps import Choices, Recipe, template

TILE_ROWS, ROW_BYTES = 128, 128
_RUN = 32
_OCP_TWINS = dict(zip(FNUZ_FAMILY, OCP_FAMILY, strict=True))


class Method(Enum):
    UNTOUCHED = auto()
    FACTORS_ONLY = auto()
    HALVE = auto()
    MERGE = auto()


_MOST_LAYERS = {Method.FACTORS_ONLY: 1, Method.HALVE: 2, Method.MERGE: ROW_BYTES // _RUN}


class Layered(NamedTuple):
    side: Side
    stored: Format
    """What the side must hold before it is layered."""
    carrier: Format
    method: Method
    notes: Region | None = None
    factors: Region | None = None
    layers: Region | None = None

    @property
    def gain(self) -> float:
        """The true value, over that of the same code in the carrier."""
        return 2.0 ** (self.carrier.bias - self.stored.bias) if self.method is Method.HALVE else 1.0

    def matrix_count(self, batch: int) -> int:
        return _MOST_LAYERS[self.method] * (1 if self.side.shared else batch)


def plain(side: Side, carrier: Format) -> Layered:
    method = Method.FACTORS_ONLY if side.scaling is Scaling.FACTORS else Method.UNTOUCHED
    return Layered(side, carrier, carrier, method)


def as_fp8(side: Side) -> Layered | None:
    format = side.narrowed or side.format
    if format.is_integer or format.bits > 8:
        return None
    is_mx = side.scales and (side.scales.layout.format, side.block_depth) == (E8M0, _RUN)
    if is_mx and format.bits < 8:
        return Layered(side._replace(scaling=Scaling.FOLDED), format, E4M3, Method.MERGE)
    stored = format if format.bits == 8 else E4M3
    if (found := carried(side, stored, ROW_BYTES)) is None:
        return None
    return (
        Layered(found, stored, _OCP_TWINS[stored], Method.HALVE)
        if stored in _OCP_TWINS
        else plain(found, stored)
    )


def can_meet(a: Layered, b: Layered) -> bool:
    """A layer's zeros, times an infinity, would give a NaN that the whole product does not have."""
    return not any(
        x.stored.has_infinity and y.method in (Method.HALVE, Method.MERGE) for x, y in ((a, b), (b, a))
    )


def add_layering(recipe: Recipe, product: Product, a: Layered, b: Layered) -> tuple[Layered, Layered]:
    """Returns the two with the places of their layers."""
    steps, blocks, placed = divide_up(product.k, stage_depth(a.carrier)), 0, []
    for operand in a, b:
        if operand.method is not Method.UNTOUCHED:
            side, matrices = operand.side, operand.matrix_count(product.batch)
            batch, tiles = 1 if side.shared else product.batch, divide_up(side.rows, TILE_ROWS)
            blocks += batch * tiles * steps
            moves = operand.method is not Method.FACTORS_ONLY
            operand = operand._replace(
                notes=recipe.reserve(U8, batch, tiles, steps),
                factors=recipe.reserve(F32, matrices, steps, tiles * TILE_ROWS),
                layers=recipe.reserve(operand.carrier, matrices, side.rows, product.k) if moves else None,
            )
        placed.append(operand)
    a, b = placed
    recipe.gain = a.gain * b.gain
    if blocks:
        choices = Choices(Product(product.batch, product.k, a.side, b.side))
        describe(choices, a, b)
        choices.types(E4M3=E4M3)
        choices.constants(RUN=_RUN, WHOLE_RUNS=product.k % _RUN == 0)
        recipe.steps.append(choices.step("layers", blocks, TILE_ROWS * ROW_BYTES // _RUN))
    return a, b


def stage_depth(carrier: Format) -> int:
    return ROW_BYTES * 8 // carrier.bits


def describe(choices: Choices, a: Layered, b: Layered) -> None:
    choices.constants(TILE_ROWS=TILE_ROWS, STAGE_DEPTH=stage_depth(a.carrier))
    for name, operand in ("A", a), ("B", b):
        # How many binades the elements can move up in the carrier, and from there down.
        headroom = math.floor(math.log2(operand.carrier.max / operand.stored.max))
        span = headroom + int(
            math.log2(operand.stored.smallest_subnormal / operand.carrier.smallest_subnormal)
        )
        views = map(choices.view, (operand.notes, operand.factors, operand.layers))
        text = template("Layered", name, operand.method.name, operand.side.shared, *views, headroom, span)
        choices.types(**{f"Side{name}": text})
