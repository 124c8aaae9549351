"""The kernel for few rows of A or of B. It reads the other operand as it is stored."""

from dataclasses import dataclass, replace

from lanewise.formats.rows import BF16, F16, F32, XF32, Format
from lanewise.gemm.cuda.carriers import carried
from lanewise.gemm.cuda.kernel import BYTES_PER_MICROSECOND, LAUNCH_MICROSECONDS, waves
from lanewise.gemm.cuda.product import ALIGNMENT_BITS, Product, Scaling, Side, divide_up
from lanewise.gemm.cuda.steps import Card, Choices, Recipe

_MOST_ROWS = 256
_HALVES = ((BF16, BF16), (F16, F16), (BF16, F16), (F16, BF16))


@dataclass(frozen=True)
class Skinny:
    rows: int
    warps: int
    ring_words: int
    """The registers of a thread that may hold loads."""

    @property
    def name(self) -> str:
        return f"skinny_{self.rows}"

    def microseconds(self, product: Product, card: Card) -> float | None:
        if (found := _arranged(product)) is None:
            return None
        product, columns = found[0], _columns(found[0])
        # The few rows come from L2, and decoding them costs as much.
        bits = self.rows * max(product.a.format.bits, 6) + columns * 5
        slowdown = 1 if product.a.is_aligned(product.k) else 4
        tile = 0.2 + slowdown * product.part_depth * bits / 8 / BYTES_PER_MICROSECOND
        return LAUNCH_MICROSECONDS + tile * waves(product, self.rows, columns, card.multiprocessors)

    def add_steps(self, recipe: Recipe, product: Product) -> Product:
        found = _arranged(product)
        assert found
        product, half_a, half_b = found
        run, columns = _run(product), _columns(product)
        words = sum(
            rows // 8 * (run * side.format.bits // 32 + (side.scaling is not Scaling.OUTER))
            for side, rows in ((product.a, self.rows), (product.b, columns))
        )
        choices = Choices(product)
        choices.epilogue()
        choices.types(HalfA=half_a, HalfB=half_b, Wide=XF32)
        choices.constants(
            RUN=run, DOWN=self.rows // 16, ACROSS=columns // 8, WHOLE_STEPS=product.k % (4 * run) == 0
        )
        choices.constants(STAGES=min(max(self.ring_words // words, 1), 4))
        blocks, shared_bytes = (
            product.tile_count(self.rows, columns),
            self.warps * columns * (self.rows + 4) * 4,
        )
        recipe.steps.append(choices.step("skinny", blocks, 32 * self.warps, shared_bytes))
        return product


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
    if product.accumulator is not F32 or product.n > _MOST_ROWS or product.k % run:
        return None
    if not all(map(_is_readable, sides)):
        return None
    for half_a, half_b in _HALVES:
        a, b = carried(product.a, half_a, 4 * run), carried(product.b, half_b, 4 * run)
        if a and b:
            return replace(product, a=a, b=b), half_a, half_b
    return None


def _is_readable(side: Side) -> bool:
    contiguous = side.elements.layout.column == side.format.bits
    return contiguous and not side.narrowed and side.block_depth % 8 == 0
