"""The main loops, which differ in what they keep in flight, and their schedulers."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from lanewise import tile
from lanewise.dispatcher.kernels.product import Product

_MEM_DEPTH = 3
# LLVM's time grows quickly with the count of scheduling groups.
_MOST_GROUPS = 8


def mem(product: Product, first: Any, stop: Any) -> Any:
    """Several steps wait in registers, to hide the latency of memory."""
    sums, buffer = product.mma.zeros(), product.buffer(0)
    ahead = [product.fetch(first + i, stop) for i in range(_MEM_DEPTH)]
    for start in range(first, stop, _MEM_DEPTH):
        # A whole turn of the queue, so that no register is moved while its load is pending.
        for i in tile.unroll(_MEM_DEPTH):
            product.stage(ahead[0], buffer)
            tile.barrier()
            ahead = [*ahead[1:], product.fetch(start + i + _MEM_DEPTH, stop)]
            if i == 0 or start + i < stop:
                sums = product.multiply(product.read(buffer), sums)
            tile.barrier()
    return sums


def compv3(product: Product, first: Any, stop: Any) -> Any:
    """While one step is multiplied from registers, the next goes to LDS and a third is fetched."""
    sums, buffer = product.mma.zeros(), product.buffer(0)
    product.stage(product.fetch(first, stop), buffer)
    ahead = product.fetch(first + 1, stop)
    for step in range(first, stop):
        tile.barrier()
        fragments = product.read(buffer)
        tile.barrier()
        product.stage(ahead, buffer)
        ahead = product.fetch(step + 2, stop)
        sums = product.multiply(fragments, sums)
    return sums


def compv4(product: Product, first: Any, stop: Any) -> Any:
    """One LDS buffer is read while the other is filled, so a step needs one barrier."""
    sums, front, back = product.mma.zeros(), product.buffer(0), product.buffer(1)
    product.stage(product.fetch(first, stop), front)
    ahead = product.fetch(first + 1, stop)
    for step in range(first, stop):
        tile.barrier()
        fragments = product.read(front)
        product.stage(ahead, back)
        ahead = product.fetch(step + 2, stop)
        sums = product.multiply(fragments, sums)
        front, back = back, front
    return sums


def intrawave(product: Product, a: Any, b: Any, sums: Any) -> Any:
    """A wave's own loads and LDS writes go between its matrix instructions."""
    mma, loads = product.mma, product.loads_per_fetch
    sums = mma(a, b, sums)
    instructions = math.prod(mma.expand) * mma.wave.k // mma.op.k
    groups = min(loads, instructions, _MOST_GROUPS)
    for _ in tile.unroll(groups):
        tile.sched_group_barrier("lds_write", loads // groups)
        tile.sched_group_barrier("vmem_read", loads // groups)
        tile.sched_group_barrier("mma", instructions // groups)
    return sums


def interwave(product: Product, a: Any, b: Any, sums: Any) -> Any:
    """Matrix instructions stay in clusters of high priority, and other waves load in between."""
    for step in tile.unroll(product.mma.expand.k):
        tile.sched_barrier()
        tile.setprio(1)
        sums = product.mma.step_k(step, a, b, sums)
        tile.setprio(0)
        tile.sched_barrier()
    return sums


class Pipeline(NamedTuple):
    loop: Callable[..., Any]
    lds_buffers: int
    schedulers: tuple[str, ...]


SCHEDULERS = {"intrawave": intrawave, "interwave": interwave}
PIPELINES = {
    "compv3": Pipeline(compv3, lds_buffers=1, schedulers=("intrawave",)),
    "compv4": Pipeline(compv4, lds_buffers=2, schedulers=("intrawave",)),
    "mem": Pipeline(mem, lds_buffers=1, schedulers=("intrawave", "interwave")),
}
