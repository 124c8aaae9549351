"""The kernels, which differ in how workgroups find their tiles. The saved format fixes their parameters."""

from collections.abc import Callable
from typing import Any

from lanewise import tile
from lanewise.dispatcher.kernels.plan import Plan
from lanewise.dispatcher.kernels.product import Product, tile_count
from lanewise.dispatcher.kernels.reductions import Team
from lanewise.tile import Const, Ptr, i32, u8, u64


def _for_own_tiles(plan: Plan, count: Any, compute: Callable[[Any], None]) -> None:
    if plan.is_persistent:
        for number in range(tile.block_id(), count, tile.grid_size()):
            compute(number)
    else:
        compute(tile.block_id())


def _whole_tile(plan: Plan, lds: Any, pointers: tuple[Any, ...], sizes: tuple[Any, ...], number: Any) -> None:
    product = Product(plan, lds, pointers, sizes, number)
    product.store(product.sum(i32(0), -(-sizes[2] // plan.tile.k)))


def standard(a: Ptr[u8], b: Ptr[u8], c: Ptr[u8], m: i32, n: i32, k: i32, plan: Const[Plan]) -> None:
    lds = tile.smem(u8, plan.lds_bytes)
    _for_own_tiles(
        plan, tile_count(plan, m, n), lambda number: _whole_tile(plan, lds, (a, b, c), (m, n, k), number)
    )


def grouped(addresses: Ptr[u64], sizes: Ptr[i32], starts: Ptr[i32], groups: i32, plan: Const[Plan]) -> None:
    """A group has A, B and C in `addresses`, and M, N and K in `sizes`.

    `starts` has the number of each group's first tile, and then the count of all tiles.
    """
    lds = tile.smem(u8, plan.lds_bytes)

    def compute(number: Any) -> None:
        group, beyond = i32(0), groups
        while beyond - group > 1:
            middle = (group + beyond) // 2
            if tile.uniform(starts[middle]) <= number:
                group = middle
            else:
                beyond = middle
        pointer: Any = Ptr[u8]
        pointers = tuple([pointer(tile.uniform(addresses[3 * group + i])) for i in range(3)])
        own = tuple([tile.uniform(sizes[3 * group + i]) for i in range(3)])
        _whole_tile(plan, lds, pointers, own, number - tile.uniform(starts[group]))

    _for_own_tiles(plan, tile.uniform(starts[groups]), compute)


def stream_k(
    a: Ptr[u8], b: Ptr[u8], c: Ptr[u8], m: i32, n: i32, k: i32,
    partials: Ptr[u8], counters: Ptr[i32], shared_tiles: i32, share: i32, plan: Const[Plan],
) -> None:  # fmt: skip
    """The steps of the first `shared_tiles` are dealt out, `share` to a workgroup, wherever the tiles end.

    Unless the kernel is persistent, further workgroups take one whole tile each.
    """
    assert plan.reduction is not None
    lds, me = tile.smem(u8, plan.lds_bytes), tile.block_id()
    steps: Any = tile.maximum(-(-k // plan.tile.k), 1)
    start, shared_steps = me * share, shared_tiles * steps
    stop = min(start + share, shared_steps)
    if not plan.is_persistent:
        further = me + -shared_steps // share
        if further >= 0:
            start = shared_steps + further * steps
            stop = start + steps

    # Backwards, so that the partial sum which others need comes first.
    while stop > start:
        number = (stop - 1) // steps
        origin = number * steps
        first = max(start, origin)
        product = Product(plan, lds, (a, b, c), (m, n, k), number)
        sums, has_total = product.sum(first - origin, stop - origin), True
        if stop - first < steps:
            team = Team(origin // share, (origin + steps - 1) // share, partials, counters, lds)
            sums, has_total = plan.reduction(team, sums)
        if has_total:
            product.store(sums)
        stop = first


VARIANTS: dict[str, Callable[..., None]] = {"standard": standard, "stream_k": stream_k, "grouped": grouped}
