"""gfx1250's copies between global memory and LDS, which here are complete before the next instruction.

The `cluster` loads let workgroups share one fetch. Each still asks for its own data, so M0's mask of
workgroups changes no result.
"""

from lanewise.ir import select, u32, u64
from lanewise.isa.forms import meaning
from lanewise.isa.forms.kinds import split
from lanewise.isa.instruction import Instruction
from lanewise.isa.meanings.memory.transfers import Delivery, addressing
from lanewise.isa.wave import Access, Atomic, Space, Wave

_SIZES = {"b8": 1, "b32": 4, "b64": 8, "b128": 16}
_COPIES = ("global_load_async_to_lds", "cluster_load_async_to_lds", "global_store_async_from_lds")
_PENDING_BITS = 29


@meaning(*(f"{copy}_{size}" for copy in _COPIES for size in _SIZES))
def copy(wave: Wave, instruction: Instruction) -> None:
    """The offset moves both ends."""
    operands, size = instruction.operands, _SIZES[instruction.mnemonic.rpartition("_")[2]]
    memory, offset = addressing(wave, instruction), wave.read(operands["offset"])
    for lanes in wave.lanes():
        in_lds = Access(Space.LDS, lanes.read(operands.get("lds_dst") or operands["lds_src"]) + offset, size)
        if "lds_dst" in operands:
            # The chip fetches nothing for a place beyond LDS, which is how Triton masks these loads.
            lanes.store(in_lds, memory.load(lanes, size, valid=in_lds.offset < wave.target.lds_bytes))
        else:
            memory.store(lanes, size, lanes.load(in_lds))


def _arrived(barrier: u64, arrivals: u64) -> u64:
    """The low dword counts down, and a borrow steps the phase in its top bits and reloads the count."""
    state = (barrier - arrivals).to(u32)
    reloaded = state & -(1 << _PENDING_BITS) | (barrier >> 32).to(u32) & 0xFFFF
    return barrier & -(1 << 32) | select(state.bit(_PENDING_BITS - 1), reloaded, state).to(u64)


ARRIVE = Atomic(_arrived)
"""At a barrier that is kept in eight bytes of LDS, laid out as rocjitsu has it."""


@meaning("ds_atomic_barrier_arrive_rtn_b64", "ds_atomic_async_barrier_arrive_b64")
def arrive(wave: Wave, instruction: Instruction) -> None:
    memory, data = addressing(wave, instruction), instruction.operands.get("data")
    for lanes in wave.lanes():
        old = memory.atomic(lanes, lambda space: ARRIVE, [lanes.read(data).to(u64) if data else u64(1)])
        if data:
            Delivery(wave, instruction)(lanes, split(old))
