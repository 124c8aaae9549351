"""The matrix instructions behind the warp tiles."""

import functools
from dataclasses import replace

from lanewise import matrix, tile
from lanewise.dispatcher.kernels.plan import Plan, Shape
from lanewise.formats.rows import Format
from lanewise.matrix import MatrixOp, Operand
from lanewise.matrix.catalogue import names
from lanewise.targets import Target
from lanewise.tile.tiled import candidates

_SKINNY = Shape(4, 64, 16), Shape(64, 4, 16)


def _skinny_op(target: Target, format: Format) -> MatrixOp | None:
    """Sixteen 4 × 4 blocks that are given the same A are one 4 × 64 product."""
    name = f"v_mfma_f32_4x4x4_16b_{format.name}"
    if name not in names(target):
        return None
    op = matrix.instruction(name, target)

    def joined(operand: Operand) -> Operand:
        axes = {axis: bits + operand.axes["block"] * (axis == "n") for axis, bits in operand.axes.items()}
        spelled = {axis: " ".join(map(str, bits[::-1])) for axis, bits in axes.items() if axis != "block"}
        return Operand(operand.format, operand.wave_size, None, **spelled)

    return replace(op, a=joined(op.a), b=joined(op.b), c=joined(op.c), d=joined(op.d))


@functools.cache
def warp_tiles(target: Target, operand: Format, accumulator: Format) -> list[Shape]:
    """Each instruction's shape, two of the narrowest in a row, and the skinny ones."""
    ops = candidates(target, target.wave_size, operand, operand, accumulator, None, None)
    doubled = {Shape(op.m, op.n, 2 * min(each.k for each in ops if each.m == op.m)) for op in ops}
    square = sorted({Shape(op.m, op.n, op.k) for op in ops} | doubled)
    return [*square, *_SKINNY] if _skinny_op(target, operand) else square


class _skinny_mma(tile.tiled_mma):
    def _offered(self, target: Target, wave_size: int) -> list[MatrixOp]:
        op = _skinny_op(target, self.a.format)
        return [op] if op else []


def tiled_mma(plan: Plan, expand: tuple[int, int, int]) -> tile.tiled_mma:
    """Where there is a choice, a lane's results lie along C's lines."""
    is_skinny = plan.warp_tile in _SKINNY
    return (_skinny_mma if is_skinny else tile.tiled_mma)(
        plan.a.dtype,
        plan.b.dtype,
        plan.accumulator,
        expand=expand,
        tile=plan.waves,
        wave=plan.warp_tile,
        swap_ab=plan.warp_tile.m > plan.warp_tile.n if is_skinny else plan.c.fast_axis == 1,
    )
