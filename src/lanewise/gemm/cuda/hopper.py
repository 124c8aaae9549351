"""The tiled kernel for Hopper, with its tensor copies and warpgroup products."""

from dataclasses import dataclass, replace

from lanewise.formats.rows import BF16, E4M3, E5M2, F16, F32, I8, XF32
from lanewise.gemm.cuda import layers
from lanewise.gemm.cuda.carriers import CARRIERS, common_carrier
from lanewise.gemm.cuda.kernel import LAUNCH_MICROSECONDS, reading_microseconds, waves
from lanewise.gemm.cuda.layers import ROW_BYTES, TILE_ROWS, Layered, Method
from lanewise.gemm.cuda.product import ALIGNMENT_BITS, Product
from lanewise.gemm.cuda.rewriting import rewriting_microseconds, rewritten
from lanewise.gemm.cuda.steps import Boxes, Card, Choices, Recipe
from lanewise.gemm.problem import Precision

ARCHITECTURE = 90
_SHARED_BYTES = 227 << 10
_RESULT_ROWS, _MULTIPLYING_WARPS = 16, 8
# Each carrier's name in PTX, and the signs and transpositions that its instruction wants.
_FORMS = {
    E4M3: ("e4m3", ", 1, 1"),
    E5M2: ("e5m2", ", 1, 1"),
    BF16: ("bf16", ", 1, 1, 0, 0"),
    F16: ("f16", ", 1, 1, 0, 0"),
    XF32: ("tf32", ", 1, 1"),
    I8: ("s8", ""),
}
_BULKY_VIEWS = {"C", "AuxInput", "AuxOutput", "Unrounded"}


@dataclass(frozen=True)
class Hopper:
    halves: int
    """A block's tile is 128 × (128 × halves)."""
    cluster: int
    stages: int

    @property
    def name(self) -> str:
        return f"hopper_{TILE_ROWS * self.cluster}x{TILE_ROWS * self.halves}"

    def microseconds(self, product: Product, card: Card) -> float | None:
        product = product.along_d()
        if card.architecture != ARCHITECTURE or (operands := _operands(product)) is None:
            return None
        rows, columns = TILE_ROWS * self.cluster, TILE_ROWS * self.halves
        # The tensor cores' time, and that of the loads from L2 which they do not hide.
        stage = 0.29 * self.halves + 0.04 * (1 + self.halves / self.cluster)
        if min(product.m, product.n) < TILE_ROWS:  # A box that hangs over an edge loads slowly.
            stage *= 1.3
        tile = self.halves + stage * product.part_depth / layers.stage_depth(operands[0].carrier)
        rewriting = sum(rewriting_microseconds(product, x.side, x.carrier, card) for x in operands)
        count = waves(product, rows, columns, card.multiprocessors // self.cluster)
        return rewriting + max(
            LAUNCH_MICROSECONDS + tile * count, reading_microseconds(product, operands[0].carrier, card)
        )

    def add_steps(self, recipe: Recipe, product: Product) -> Product:
        product = product.along_d()
        operands = _operands(product)
        assert operands
        a, b = (
            x if x.method is Method.MERGE else x._replace(side=rewritten(recipe, product, x.side, x.stored))
            for x in operands
        )
        a, b = layers.add_layering(recipe, product, a, b)
        product = replace(product, a=a.side, b=b.side)
        maps = *_operand_maps(product, a), *_operand_maps(product, b), _result_map(product)

        choices = Choices(product)
        choices.epilogue()
        layers.describe(choices, a, b)
        self._describe(choices, product, a, b, stores_boxes=maps[-1] is not None)
        tiles = product.tile_count(TILE_ROWS * self.cluster, TILE_ROWS * self.halves)
        blocks = self.cluster * min(tiles, recipe.card.multiprocessors // self.cluster)
        recipe.steps.append(
            choices.step("hopper", blocks, 32 * (_MULTIPLYING_WARPS + 4), _SHARED_BYTES, maps)
        )
        return product

    def _describe(
        self, choices: Choices, product: Product, a: Layered, b: Layered, stores_boxes: bool
    ) -> None:
        floats = product.accumulator is F32
        (a_name, flags), (b_name, _) = _FORMS[a.carrier], _FORMS[b.carrier]
        form = f"k{layers.stage_depth(a.carrier) // 4}.{'f32' if floats else 's32'}.{a_name}.{b_name}"
        choices.macros(WGMMA_FORM=form, WGMMA_FLAGS=flags, SUM_CONSTRAINT="+f" if floats else "+r")

        layered = any(x.method is not Method.UNTOUCHED for x in (a, b))
        promotes = floats and a.carrier.bits == 8 and product.precision is Precision.PROMOTED
        stage_bytes = (1 + self.halves) * TILE_ROWS * (ROW_BYTES + 4 * layered)
        spare_bytes = _SHARED_BYTES - 2048 - self.stages * stage_bytes
        light = (
            floats and product.views["D"].layout.format.bits >= 16 and not _BULKY_VIEWS & product.views.keys()
        )
        choices.constants(
            HALVES=self.halves,
            CLUSTER=self.cluster,
            STAGES=self.stages,
            BY_STAGES=layered or promotes,
            STORES_BOXES=stores_boxes,
            RESULT_BUFFERS=spare_bytes // (_MULTIPLYING_WARPS * _RESULT_ROWS * ROW_BYTES),
            EPILOGUE_UNROLLING=8 if light else 1,
        )


def _operands(product: Product) -> tuple[Layered, Layered] | None:
    if product.accumulator is F32 and product.precision is not Precision.STRICT:
        a, b = layers.as_fp8(product.a), layers.as_fp8(product.b)
        if a and b and layers.can_meet(a, b):
            return a, b
    carriers = [carrier for carrier in CARRIERS[product.accumulator] if carrier in _FORMS]
    if (found := common_carrier(product, carriers, layers.stage_depth)) is None:
        return None
    carrier, product = found
    return layers.plain(product.a, carrier), layers.plain(product.b, carrier)


def _operand_maps(product: Product, operand: Layered) -> tuple[Boxes | None, Boxes | None]:
    side, in_place, moved = operand.side, None, None
    if operand.method is not Method.MERGE:
        batch = 1 if side.elements.shared else product.batch
        in_place = Boxes(side.elements, (batch, side.rows, product.k), TILE_ROWS)
    if operand.layers:
        moved = Boxes(operand.layers, (operand.matrix_count(product.batch), side.rows, product.k), TILE_ROWS)
    return in_place, moved


def _result_map(product: Product) -> Boxes | None:
    d = product.views["D"]
    bits = d.layout.format.bits
    if bits > 32 or product.n * bits % ALIGNMENT_BITS or not d.has_aligned_rows(product.m, product.n):
        return None
    return Boxes(d, (product.parts * product.batch, product.m, product.n), _RESULT_ROWS)
