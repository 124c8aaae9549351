"""The tiled kernel for any card, and for every problem."""

import math
from dataclasses import dataclass, replace

from lanewise.formats.rows import F32, F64, Format
from lanewise.gemm.cuda.carriers import CARRIERS, common_carrier
from lanewise.gemm.cuda.kernel import LAUNCH_MICROSECONDS, reading_microseconds, waves
from lanewise.gemm.cuda.product import Product
from lanewise.gemm.cuda.rewriting import rewriting_microseconds, rewritten
from lanewise.gemm.cuda.steps import Card, Choices, Recipe

_STAGE_BYTES, _STAGES = 64, 4
_WITHOUT_TENSOR_CORES = (F32, F64)


@dataclass(frozen=True)
class Portable:
    tile: int

    @property
    def name(self) -> str:
        return f"portable_{self.tile}x{self.tile}"

    def microseconds(self, product: Product, card: Card) -> float:
        carrier, product = _carried(product)
        area = self.tile**2
        # Small tiles load more for each product.
        bits_per_microsecond = (5e6 if carrier in _WITHOUT_TENSOR_CORES else 20e6) * math.sqrt(
            self.tile / 128
        )
        tile = area / 3000 + area * product.part_depth * carrier.bits / bits_per_microsecond
        # A block alone on its multiprocessor waits for each load.
        count = max(waves(product, self.tile, self.tile, card.multiprocessors), 128 / self.tile)
        rewriting = sum(
            rewriting_microseconds(product, side, carrier, card) for side in (product.a, product.b)
        )
        return rewriting + max(
            LAUNCH_MICROSECONDS + tile * count, reading_microseconds(product, carrier, card)
        )

    def add_steps(self, recipe: Recipe, product: Product) -> Product:
        carrier, product = _carried(product.along_d())
        a, b = (rewritten(recipe, product, side, carrier) for side in (product.a, product.b))
        product = replace(product, a=a, b=b)
        choices = Choices(product)
        choices.epilogue()
        choices.constants(TILE=self.tile, STAGE_BYTES=_STAGE_BYTES, STAGES=_STAGES)
        choices.constants(TENSOR_CORES=carrier not in _WITHOUT_TENSOR_CORES)
        blocks, shared_bytes = (
            product.tile_count(self.tile, self.tile),
            _STAGES * 2 * self.tile * _STAGE_BYTES,
        )
        recipe.steps.append(choices.step("portable", blocks, 2 * self.tile, shared_bytes))
        return product


def _carried(product: Product) -> tuple[Format, Product]:
    found = common_carrier(product, CARRIERS[product.accumulator], lambda row: _STAGE_BYTES * 8 // row.bits)
    assert found, "The accumulator's own format carries anything."
    return found
