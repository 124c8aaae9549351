"""LDS bank conflicts. The lanes of a group are served together, and each bank gives one dword a pass."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise import ir
from lanewise.engines.cpu.observer import Site
from lanewise.ir import Array, Bool, Field, Pointer, Struct, select, u32, u64
from lanewise.isa.instruction import Instruction, Unit
from lanewise.isa.wave import Access, Lanes
from lanewise.targets import GFX942, GFX950, GFX1100, GFX1201, GFX1250, Target

_MOST_LANES = _MOST_BANKS = 64
_WIDEST_GROUP = 32
_PLACES = 2
"""That one instruction can name for a lane."""


class _Service(NamedTuple):
    banks: int
    lane_masks: tuple[int, ...]
    """Two lanes are in one group if their numbers differ by an XOR of some of these."""


_BANKS = {GFX942: 32, GFX950: 32, GFX1100: 32, GFX1201: 32, GFX1250: 64}
# Otherwise a group is as many consecutive lanes as fill the banks once. These were measured by others:
# gfx950's by the HipKittens authors, and gfx942's by pyhip's.
_MEASURED_READS = {
    (GFX942, "ds_read_b128"): _Service(32, (1, 2, 20)),
    (GFX942, "ds_read_b96"): _Service(32, (1, 2, 20)),  # Assumed to be as on gfx950.
    (GFX950, "ds_read_b128"): _Service(64, (1, 2, 12, 20)),
    (GFX950, "ds_read_b96"): _Service(32, (1, 2, 20)),
    (GFX950, "ds_read_b64"): _Service(64, (1, 2, 4, 8, 16)),
}


class _Request(Struct):
    """A wave's memory: what its latest LDS instruction asked for."""

    size = Field(u32)
    places = Array(u32, _PLACES * _MOST_LANES)
    """Each lane's dword, plus one. Zero is none."""


class _Plan(Struct):
    instruction = Field(u32)
    banks = Field(u32)
    group_lanes = Field(u32)
    """Zero if it follows from the size of the access."""
    lane_order = Array(u32, _MOST_LANES)


class Passes(Struct):
    least = Field(u64)
    extra = Field(u64)


def is_banked(instruction: Instruction) -> bool:
    """Copies between memory and LDS are left out, as nothing says how they are served."""
    return instruction.unit is Unit.LDS or instruction.mnemonic.startswith("flat_")


def plan(index: int, instruction: Instruction, target: Target) -> NDArray[np.void]:
    service = _MEASURED_READS.get((target, instruction.mnemonic.partition("_tr_")[0]))
    if service is None:
        return _Plan.make(instruction=index, banks=_BANKS[target], lane_order=range(_MOST_LANES))
    group = [0]
    for mask in service.lane_masks:
        group += [lane ^ mask for lane in group]
    order = sorted(range(_MOST_LANES), key=lambda lane: min(lane ^ other for other in group))
    return _Plan.make(instruction=index, banks=service.banks, group_lanes=len(group), lane_order=order)


REQUEST_BYTES = _Request.dtype.itemsize


def note(site: Site, lanes: Lanes, access: Access, enabled: Bool) -> None:
    request = _Request(site.wave_memory)
    request.size = access.size
    wanted = select(enabled, (access.offset.to(u32).splat(enabled.width) >> 2) + 1, 0)
    first = request.places + 4 * lanes.id[0]
    is_second = (first.load(u32, enabled.width) != 0).any()
    (first + select(is_second, u32(4 * _MOST_LANES), 0)).store(wanted)


def count(site: Site, data: Pointer, totals: Callable[[u32], Passes]) -> None:
    """After the instruction, whose index `totals` takes."""
    request, planned, lane_count = _Request(site.wave_memory), _Plan(data), site.wave.size
    with ir.when(request.size != 0):
        dwords, banks = (request.size + 3) >> 2, planned.banks
        filling = (banks // (dwords + (dwords == 3).to(u32))).min(_WIDEST_GROUP)
        group_lanes = select(planned.group_lanes == 0, filling, planned.group_lanes)
        passes = totals(planned.instruction)
        with ir.loop(_PLACES) as place, ir.loop(u32(lane_count) // group_lanes) as group:
            members = planned.lane_order + 4 * group.to(u32) * group_lanes
            worst = _busiest_bank(
                request.places + 4 * _MOST_LANES * place, members, group_lanes, dwords, banks
            )
            passes.least += worst.min(1).to(u64)
            passes.extra += worst.saturating_sub(1).to(u64)
        request.size = 0
        request.places.store(u32(0).splat(_PLACES * _MOST_LANES))


def _busiest_bank(places: Pointer, members: Pointer, lane_count: u32, dwords: u32, banks: u32) -> u32:
    """Lanes that ask for the same dword share it."""
    depths, asked = ir.stack(4 * _MOST_BANKS), ir.stack(4 * _MOST_BANKS * _WIDEST_GROUP)
    depths.store(u32(0).splat(_MOST_BANKS))
    with ir.loop(lane_count) as member:
        first = (places + 4 * (members + 4 * member).load(u32)).load(u32)
        with ir.when(first != 0), ir.loop(dwords) as offset:
            dword = first + offset.to(u32)
            bank = dword & banks - 1
            depth, row = (depths + 4 * bank).load(u32), asked + 4 * _WIDEST_GROUP * bank
            is_new = ir.Variable(Bool(True))
            with ir.loop(depth) as earlier:
                is_new.value &= (row + 4 * earlier).load(u32) != dword
            with ir.when(is_new.value):
                (row + 4 * depth).store(dword)
                (depths + 4 * bank).store(depth + 1)
    return depths.load(u32, _MOST_BANKS).reduce("max")
