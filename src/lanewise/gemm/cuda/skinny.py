"""The kernel for few rows of A or of B. It reads the other operand as it is stored."""

from dataclasses import dataclass, replace

from lanewise.formats.rows import BF16, F16, F32, XF32, Format
from lanewise.gemm.cuda.carriers import carried
from lanewise.gemm.cuda.kernel import BYTES_PER_MICROSECOND, LAUNCH_MICROSECONDS, waves
from lanewise.gemm.cuda.product import ALIGNMENT_BITS, Product, Side, divide_up
from lanewise.gemm.cuda.rewriting import aligned, aligning_microseconds
from lanewise.gemm.cuda.steps import Card, Choices, Recipe

_MOST_ROWS = 256
_HALVES = ((BF16, BF16), (F16, F16), (BF16, F16), (F16, BF16))


@dataclass(frozen=True)
class Skinny:
    rows: int
    """Of the larger operand, in a block."""
    slices: int
    """How many warps share out K."""
    most_stages: int

    @property
    def name(self) -> str:
        return f"skinny_{self.rows}"

    def microseconds(self, product: Product, card: Card) -> float | None:
        if (found := _arranged(product)) is None or self._stages(found[0], card) < 2:
            return None
        product, columns = found[0], _columns(found[0])
        # Decoding takes as long as reading five bits would. The few rows come from L2.
        bits = max(self.rows * product.a.format.bits + columns, self.rows * 5 + columns * 4)
        tile = 0.3 + product.part_depth * bits / 8 / BYTES_PER_MICROSECOND
        aligning = sum(aligning_microseconds(product, side, card) for side in (product.a, product.b))
        return (
            LAUNCH_MICROSECONDS + aligning + tile * waves(product, self.rows, columns, card.multiprocessors)
        )

    def add_steps(self, recipe: Recipe, product: Product) -> Product:
        found = _arranged(product)
        assert found
        product, half_a, half_b = found
        product = replace(
            product, a=aligned(recipe, product, product.a), b=aligned(recipe, product, product.b)
        )
        columns, stages = _columns(product), self._stages(product, recipe.card)
        choices = Choices(product)
        choices.epilogue()
        choices.types(HalfA=half_a, HalfB=half_b, Wide=XF32)
        choices.constants(RUN=_run(product), SLICES=self.slices, STAGES=stages)
        depth = 4 * _run(product) * self.slices
        choices.constants(WHOLE_STAGES=product.k % depth == product.part_depth % depth == 0)
        choices.constants(DOWN=self.rows // 16, ACROSS=columns // 8)
        threads = 32 * self.slices
        shared_bytes = max(stages * self._stage_bytes(product), self.slices * columns * (self.rows + 4) * 4)
        recipe.steps.append(
            choices.step("skinny", product.tile_count(self.rows, columns), threads, shared_bytes)
        )
        return product

    def _stage_bytes(self, product: Product) -> int:
        bits = self.rows * product.a.format.bits + _columns(product) * product.b.format.bits
        return self.slices * 4 * _run(product) * bits // 8

    def _stages(self, product: Product, card: Card) -> int:
        return min(card.shared_bytes // self._stage_bytes(product), self.most_stages)


def _run(product: Product) -> int:
    """The codes that a thread takes from a row at once: a vector of the narrower format."""
    bits = min(product.a.format.bits, product.b.format.bits)
    return 1 << (divide_up(ALIGNMENT_BITS, bits) - 1).bit_length()


def _columns(product: Product) -> int:
    return 8 if product.n <= 8 else 16 if product.n <= 16 else 32


def _arranged(product: Product) -> tuple[Product, Format, Format] | None:
    """With the few rows in B, and the 16-bit format that each side is decoded to."""
    product = product.transposed() if product.m < product.n else product
    run, sides = _run(product), (product.a, product.b)
    if product.accumulator is not F32 or product.n > _MOST_ROWS or product.k % 8:
        return None
    if not all(map(_is_readable, sides)):
        return None
    for half_a, half_b in _HALVES:
        a, b = carried(product.a, half_a, 4 * run), carried(product.b, half_b, 4 * run)
        if a and b:
            return replace(product, a=a, b=b), half_a, half_b
    return None


def _is_readable(side: Side) -> bool:
    return not side.narrowed and side.block_depth % 8 == 0
