"""From a tile's results in registers to C."""

from typing import Any

from lanewise import tile
from lanewise.dispatcher.kernels.instructions import tiled_mma
from lanewise.dispatcher.kernels.matrices import strides, threads_part, widest
from lanewise.dispatcher.kernels.product import Product


def _leads_k(product: Product) -> Any:
    """Waves that shared k all hold the total, and one of them stores it."""
    return product.mma.wave_coord[2] == 0


def _store(product: Product, data: Any, part: tile.Layout, vec: int, fast_axis: int) -> None:
    window = product.c.window(product.corner)
    if product.c.is_ragged(vec):
        window.memory.store(data, part, where=window.where(fast_axis))
    else:
        window.memory.store(data, part, vec, where=window.where(fast_axis))


def direct(product: Product, results: Any) -> None:
    """Each lane stores what the matrix instruction left it."""
    tiling = product.plan.c
    part = product.mma.partition_c(strides(tiling, product.c.pitch))
    if _leads_k(product):
        _store(product, results, part, widest(part, tiling.dtype), tiling.fast_axis)


def cshuffle(product: Product, results: Any) -> None:
    """Slab by slab through LDS, so that neighbouring lanes store neighbouring vectors."""
    plan, tiling, repeats = product.plan, product.plan.c, product.mma.expand
    slab, lds = tiled_mma(plan, (1, 1, 1)), product.lds.view(tiling.dtype)
    held, part = slab.partition_c(strides(tiling, plan.slab_pitch)), threads_part(tiling, plan.slab_pitch)
    for number in tile.unroll(repeats.m * repeats.n):
        tile.barrier()
        if _leads_k(product):
            piece = results[number * len(held) : (number + 1) * len(held)]
            lds.store(piece, held, widest(held, tiling.dtype))
        tile.barrier()
        corner = number // repeats.n * slab.m, number % repeats.n * slab.n
        to = part.with_stride((product.c.pitch, 1)).at(*(corner if tiling.fast_axis else corner[::-1]))
        _store(product, lds.load(part, tiling.vec), to, tiling.vec, fast_axis=1)


EPILOGUES = {"cshuffle": cshuffle, "default": direct}
