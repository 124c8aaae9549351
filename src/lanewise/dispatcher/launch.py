"""Which problems a kernel takes, and its grid and arguments for them."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.dispatcher.kernels.plan import Plan, Shape, Tiling
from lanewise.dispatcher.kernels.product import tile_count
from lanewise.runtime.device import Device
from lanewise.runtime.memory import DeviceArray
from lanewise.tile.buffers import MAX_BYTES

_MOST_STEPS = 1 << 30
_LEAST_SHARE = 4
"""A workgroup with fewer steps would spend longer on the reduction than on its product."""


class Launch(NamedTuple):
    workgroups: int
    arguments: list[Any]


def _matrices(plan: Plan) -> list[tuple[str, Sequence[str], Tiling]]:
    return [("A", "mk", plan.a), ("B", "nk", plan.b), ("C", "mn", plan.c)]


def exact_axes(plan: Plan) -> dict[str, str]:
    """Those that must be a multiple of the tile, each with a matrix whose lines run along it."""
    return {axes[t.fast_axis]: name for name, axes, t in reversed(_matrices(plan)) if not t.is_padded}


def refusal(plan: Plan, problem: Shape) -> str | None:
    sizes, block = problem._asdict(), plan.tile._asdict()
    for axis, matrix in exact_axes(plan).items():
        if sizes[axis] % block[axis]:
            return (
                f"{axis.upper()} is {sizes[axis]}, and must be a multiple of tile_{axis} = {block[axis]}, "
                f"since pad_{axis} is off and {matrix} is contiguous along it."
            )
    padded = {axis: -(-size // block[axis]) * block[axis] for axis, size in sizes.items()}
    for name, (rows, columns), tiling in _matrices(plan):
        if (
            size := max(padded[rows], 1) * max(padded[columns], 1) * tiling.dtype.format.bits // 8
        ) > MAX_BYTES:
            return f"In whole tiles, {name} has {size} bytes. A kernel takes matrices of under 2 GiB."
    if plan.reduction and tile_count(plan, problem.m, problem.n) * _steps(plan, problem) > _MOST_STEPS:
        return f"Stream-K takes up to {_MOST_STEPS} steps of {plan.tile.k} along K, over all tiles."
    return None


def _steps(plan: Plan, problem: Shape) -> int:
    return max(-(-problem.k // plan.tile.k), 1)


def _grid(plan: Plan, device: Device, tiles: int, workgroups: int | None) -> int:
    return min(tiles, workgroups or device.target.compute_units) if plan.is_persistent else tiles


def single(
    plan: Plan, device: Device, matrices: Sequence[DeviceArray], problem: Shape, workgroups: int | None
) -> Launch:
    tiles, arguments = tile_count(plan, problem.m, problem.n), [*matrices, *map(np.int32, problem)]
    if plan.reduction is None or not tiles:
        return Launch(_grid(plan, device, tiles, workgroups), arguments)
    most, steps = workgroups or device.target.compute_units, _steps(plan, problem)
    # Whole rounds of tiles need no sharing. The last goes with the remainder, to keep the shares large.
    shared = tiles if plan.is_persistent else min(tiles, most + tiles % most)
    share = max(-(-shared * steps // most), 1 if workgroups else _LEAST_SHARE)
    sharing = -(-shared * steps // share)
    partials = device.zeros((sharing, plan.waves.k, *plan.tile[:2]), plan.accumulator.format.dtype)
    arguments += [partials, device.zeros(sharing, np.int32), np.int32(shared), np.int32(share)]
    return Launch(sharing + tiles - shared, arguments)


def grouped(
    plan: Plan,
    device: Device,
    matrices: Sequence[Sequence[DeviceArray]],
    problems: Sequence[Shape],
    workgroups: int | None,
) -> Launch:
    starts = [0, *itertools.accumulate(tile_count(plan, each.m, each.n) for each in problems)]
    addresses = np.array([[matrix.address for matrix in group] for group in matrices], np.uint64)
    tables = addresses, np.array(problems, np.int32), np.array(starts, np.int32)
    arguments = [*map(device.array, tables), np.int32(len(problems))]
    return Launch(_grid(plan, device, starts[-1], workgroups), arguments)
