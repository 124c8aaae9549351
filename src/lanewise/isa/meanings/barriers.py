"""The workgroup's barrier, gfx1250's named barriers and the cluster's. The rules are rocjitsu's.

A wave signals any barrier, but waits only at the named one that it has joined. Named barrier 0 is none.
"""

from lanewise.errors import UnsupportedError
from lanewise.ir import select, u32
from lanewise.isa.forms import idle, meaning
from lanewise.isa.instruction import NAMED_BARRIERS, Instruction
from lanewise.isa.wave import BarrierCounts, Wave

WORKGROUP, CLUSTER = 0xFFFF, 0xFFFD

idle("s_wakeup_barrier")


def _special(wave: Wave, instruction: Instruction) -> int | None:
    """WORKGROUP, CLUSTER, or None for a named barrier."""
    number = instruction.modifier("simm16")
    if number < 0x8000:
        return None
    if number != WORKGROUP and (number != CLUSTER or not wave.target.has_clusters):
        raise UnsupportedError(f"Barrier {number - 0x1_0000} is not implemented on {wave.target}.")
    return number


def _named(wave: Wave, instruction: Instruction) -> tuple[u32, u32]:
    """The barrier, and the count of members that M0 may also give, or else 0."""
    bits = wave.read(instruction.operands["src0"])
    wave.refuse_if(bits & 0xFFFF > NAMED_BARRIERS)
    return bits & 0xFFFF, bits >> 16 & 0x7F


@meaning("s_barrier")
def barrier(wave: Wave, instruction: Instruction) -> None:
    wave.signal_barrier()
    wave.wait_at_barrier()


@meaning("s_barrier_signal", "s_barrier_signal_isfirst")
def signal(wave: Wave, instruction: Instruction) -> None:
    special, tells_first = _special(wave, instruction), instruction.mnemonic.endswith("isfirst")
    if tells_first and special != WORKGROUP:
        raise UnsupportedError(f"{instruction.mnemonic} is implemented only for the workgroup's barrier, -1.")
    if tells_first:
        wave.write_scc(wave.barrier_counts().signals == 0)
    if special == WORKGROUP:
        wave.signal_barrier()
    elif special == CLUSTER:
        wave.signal_cluster_barrier()
    else:
        number, given = _named(wave, instruction)
        members, signals = wave.barrier_counts(number)
        members = select(given == 0, members, given)
        wave.set_barrier_counts(number, BarrierCounts(members, signals + (members != 0).to(u32)))


@meaning("s_barrier_wait")
def wait(wave: Wave, instruction: Instruction) -> None:
    special = _special(wave, instruction)
    if special == WORKGROUP:
        wave.wait_at_barrier()
    elif special == CLUSTER:
        wave.wait_at_cluster_barrier()
    else:
        wave.wait_at_named_barrier()


@meaning("s_barrier_init")
def initialise(wave: Wave, instruction: Instruction) -> None:
    number, given = _named(wave, instruction)
    members = select(given == 0, wave.barrier_counts(number).members, given)
    wave.set_barrier_counts(number, BarrierCounts(members, u32(0)))


@meaning("s_barrier_join")
def join(wave: Wave, instruction: Instruction) -> None:
    wave.join_barrier(_named(wave, instruction)[0])


@meaning("s_barrier_leave")
def leave(wave: Wave, instruction: Instruction) -> None:
    """SCC says whether no member is left."""
    number = wave.join_barrier(u32(0))
    members, signals = wave.barrier_counts(number)
    wave.set_barrier_counts(number, BarrierCounts(members.saturating_sub(1), signals))
    wave.write_scc((members <= 1) | (number == 0))


@meaning("s_get_barrier_state")
def get_state(wave: Wave, instruction: Instruction) -> None:
    special = _special(wave, instruction)
    if special == CLUSTER:
        raise UnsupportedError(f"{instruction.mnemonic} is not implemented for the cluster's barrier.")
    number = None if special else _named(wave, instruction)[0]
    members, signals = wave.barrier_counts(number)
    state = wave.named_barrier_count() // 4 << 24 | signals << 16 | members << 4 | 1
    wave.write(instruction.operands["dst"], state if number is None else select(number == 0, 0, state))
