"""The queues in which a wave's memory operations wait, as LLVM's SIInsertWaitcnts has them.

The operations of one queue complete in order, except for scalar ones. So a wait for a count of n completes
all but the n youngest, whatever other queue shares the counter. A full counter does the same, since it
stalls the wave.
"""

from enum import IntEnum

from lanewise.isa.instruction import Instruction, Unit
from lanewise.isa.waits import awaited, capacities


class Queue(IntEnum):
    MEMORY = 0
    """Vector loads, and on gfx9 stores too."""
    LDS = 1
    ASYNC = 2
    TENSOR = 3
    SCALAR = 4


_LEGACY_COUNTERS = {Queue.MEMORY: "vmcnt", Queue.LDS: "lgkmcnt", Queue.SCALAR: "lgkmcnt"}
_COUNTERS = dict(zip(Queue, ("loadcnt", "dscnt", "asynccnt", "tensorcnt", "kmcnt"), strict=True))
_QUEUES = {name: queue for names in (_LEGACY_COUNTERS, _COUNTERS) for queue, name in reversed(names.items())}
UNBOUNDED = 1 << 31


def counters(generation: int) -> dict[Queue, str]:
    return _COUNTERS if generation >= 12 else _LEGACY_COUNTERS


def capacity(queue: Queue, generation: int) -> int:
    """So many younger operations prove one complete."""
    return UNBOUNDED if queue is Queue.SCALAR else capacities(generation)[counters(generation)[queue]]


def entered(instruction: Instruction) -> list[Queue]:
    if instruction.counters and instruction.unit not in (Unit.VECTOR_MEMORY, Unit.LDS):
        return [Queue.SCALAR]
    return [_QUEUES[name] for name in instruction.counters if name in _QUEUES]


def drained(instruction: Instruction, generation: int) -> dict[Queue, int]:
    """For each queue that a wait shortens, how many operations may be left."""
    if not (counts := awaited(instruction, generation)):
        return {}
    return {
        queue: counts[name]
        for queue, name in counters(generation).items()
        if name in counts and counts[name] < (1 if queue is Queue.SCALAR else capacity(queue, generation))
    }


def is_flat(instruction: Instruction) -> bool:
    """Its addresses decide whether it goes to memory or to LDS."""
    return len(instruction.counters) == 2


def flat_keeps_order(generation: int) -> bool:
    """If not, it may leave early the queue that it turns out not to need."""
    return generation > 9


def copies_lds(instruction: Instruction) -> bool:
    """Whether it moves data between memory and LDS, past the registers."""
    return instruction.unit is Unit.VECTOR_MEMORY and (
        "lds" in instruction.modifiers
        or instruction.mnemonic.endswith("_lds")
        or "_lds_" in instruction.mnemonic
    )


def stores(instruction: Instruction) -> bool:
    return "write" in instruction.mnemonic or "store" in instruction.mnemonic


def signals_workgroup(instruction: Instruction) -> bool:
    return instruction.mnemonic == "s_barrier" or (
        instruction.mnemonic.startswith("s_barrier_signal") and instruction.modifier("simm16") == 0xFFFF
    )


def awaits_workgroup(instruction: Instruction) -> bool:
    return instruction.mnemonic == "s_barrier" or (
        instruction.mnemonic == "s_barrier_wait" and instruction.modifier("simm16") == 0xFFFF
    )
