"""What each family of product kernels offers."""

from typing import Protocol

from lanewise.formats.rows import Format
from lanewise.gemm.cuda.product import Product, divide_up
from lanewise.gemm.cuda.steps import Card, Recipe

# Rough figures of an H100's multiprocessor. They only rank the kernels.
BYTES_PER_MICROSECOND = 22_000
LAUNCH_MICROSECONDS = 3


class Kernel(Protocol):
    @property
    def name(self) -> str: ...

    def microseconds(self, product: Product, card: Card) -> float | None:
        """A rough time, or None if it cannot compute the product. Alignment decides only the time."""

    def add_steps(self, recipe: Recipe, product: Product) -> Product:
        """Returns the product with the scales that are left for the epilogue, perhaps transposed."""


def streaming_microseconds(byte_count: float, card: Card) -> float:
    return LAUNCH_MICROSECONDS + byte_count / (BYTES_PER_MICROSECOND * card.multiprocessors)


def reading_microseconds(product: Product, carrier: Format, card: Card) -> float:
    rows = sum(side.rows * (1 if side.shared else product.batch) for side in (product.a, product.b))
    return streaming_microseconds(rows * product.k * carrier.bits / 8, card)


def waves(product: Product, rows: int, columns: int, at_once: int) -> int:
    return divide_up(product.tile_count(rows, columns), at_once)
