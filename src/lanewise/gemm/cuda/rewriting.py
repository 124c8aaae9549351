"""Bringing an operand into a form that a tiled kernel reads: aligned rows of its carrier."""

import math

from lanewise.formats.rows import Format
from lanewise.gemm.cuda.kernel import streaming_microseconds
from lanewise.gemm.cuda.product import ALIGNMENT_BITS, Product, Scaling, Side, divide_up
from lanewise.gemm.cuda.steps import Card, Choices, Recipe

_TILE = 32


def rewritten(recipe: Recipe, product: Product, side: Side, carrier: Format) -> Side:
    """`side` itself if it is ready."""
    k = product.k
    if _is_ready(side, carrier, k):
        return side
    batch = 1 if side.shared else product.batch
    # The shortest run that fills whole words of the source, and whole vectors of the carrier.
    run = max(
        size // math.gcd(size, row.bits) for size, row in ((32, side.format), (ALIGNMENT_BITS, carrier))
    )
    elements = recipe.reserve(carrier, batch, side.rows, k, side.shared, run)
    choices = Choices(Product(batch, k, side, side))
    choices.types(D=choices.view(elements))
    choices.constants(RUN=run, WHOLE_RUNS=k % run == 0)
    blocks = batch * divide_up(side.rows, _TILE) * divide_up(k, _TILE * run)
    recipe.steps.append(choices.step("rewrite", blocks, 256))
    if side.scaling is Scaling.FOLDED:
        return Side(side.rows, elements, matrix_scale=None if side.narrowed else side.matrix_scale)
    return side._replace(elements=elements, tile_depth=0)


def aligned(recipe: Recipe, product: Product, side: Side) -> Side:
    """With the same codes and scales."""
    return side._replace(
        elements=rewritten(recipe, product, _codes_alone(side), side.format).elements, tile_depth=0
    )


def rewriting_microseconds(product: Product, side: Side, carrier: Format, card: Card) -> float:
    if _is_ready(side, carrier, product.k):
        return 0
    count = (1 if side.shared else product.batch) * side.rows * product.k
    return streaming_microseconds(count * (side.format.bits + carrier.bits) / 8, card)


def aligning_microseconds(product: Product, side: Side, card: Card) -> float:
    return rewriting_microseconds(product, _codes_alone(side), side.format, card)


def _is_ready(side: Side, carrier: Format, k: int) -> bool:
    return side.format is carrier and side.scaling is not Scaling.FOLDED and side.is_aligned(k)


def _codes_alone(side: Side) -> Side:
    return Side(side.rows, side.elements, side.tile_depth)
