"""Notice the threads that are missing when a workgroup meets at its barrier.

Threads that simply end first are no fault: the chip stops counting them.
"""

from lanewise import ir
from lanewise.checks.memory.native import each_bit, low_bits, lowest, routine
from lanewise.checks.memory.notes import NO_LANE, Topic, note
from lanewise.checks.memory.state import Entry, Trait, Visit
from lanewise.engines.cpu import barrier
from lanewise.ir import u32, u64
from lanewise.isa.wave import Space


@routine
def arrive(visit: Visit) -> None:
    wave, own, shared = visit.wave.index, visit.own, visit.shared
    with ir.when(visit.met_round != visit.workgroup.barrier_round):
        visit.met_round, visit.met_at, visit.met_wave = visit.workgroup.barrier_round, visit.number, wave
        with each_bit(visit.ended_waves.to(u64)) as ended:
            _note_skip(visit, ended)
        visit.ended_waves = 0
    with ir.when(visit.met_at != visit.number, likely=False):
        note(visit, Topic.BARRIERS_APART, visit.number, visit.met_at, wave, u32(NO_LANE), visit.met_wave)
    _check_return(visit, visit.exec)
    absent = low_bits((shared.threads - wave * shared.wave_size).min(shared.wave_size)) & ~visit.exec
    with ir.when(absent & ~own.absent_lanes != 0, likely=False):
        own.absent_lanes, own.absent_at = absent, visit.number


def leave(visit: Visit) -> None:
    is_awaited = (visit.workgroup.signalled_waves != 0) & barrier.is_open(visit.workgroup, visit.wave)
    with ir.when(is_awaited, likely=False) as awaited:
        _note_skip(visit, visit.wave.index)
    with awaited.otherwise():
        visit.ended_waves |= u32(1) << visit.wave.index


def check_lanes(visit: Visit, entry: Entry) -> None:
    """The compiler saves registers to scratch, and reads arguments, on behalf of lanes that have ended."""
    with ir.when(~entry.is_in(Space.SCRATCH) & ~visit.plan.has(Trait.SCALAR)):
        visit.own.last_access = visit.number + 1
        with ir.when(visit.own.absent_lanes != 0, likely=False):
            _check_return(visit, entry.enabled & visit.exec)


def _check_return(visit: Visit, lanes: u64) -> None:
    own = visit.own
    with ir.when(lanes & own.absent_lanes != 0, likely=False):
        lane = lowest(lanes & own.absent_lanes)
        note(visit, Topic.LANES_ABSENT, own.absent_at, visit.number, visit.wave.index, lane)
        own.absent_lanes = 0


def _note_skip(visit: Visit, wave: u32) -> None:
    last_access = visit.own_of(wave).last_access
    with ir.when(last_access != 0):
        note(visit, Topic.BARRIER_SKIPPED, visit.met_at, last_access - 1, wave, u32(NO_LANE), visit.met_wave)
