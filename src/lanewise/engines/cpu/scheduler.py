"""The native loop that takes workgroups from a launch and gives their waves turns."""

import functools
from collections.abc import Callable
from enum import IntEnum, auto

from lanewise import ir
from lanewise.engines.cpu import barrier, named_barriers
from lanewise.engines.cpu.reach import define_admit
from lanewise.engines.cpu.state import (
    Claim,
    Heat,
    LaunchState,
    Observed,
    Step,
    WaveState,
    WaveStatus,
    WorkgroupState,
)
from lanewise.ir import Pointer, i32, select, u32, u64
from lanewise.isa.instruction import EXEC_INDEX

# Steps in a wave's turn. It is bounded so that a wave may spin on another of its workgroup.
_TURN_STEPS = 2048
# A workgroup that uses up its patience may be waiting for another. Each step costs 1, and a pause far more.
_PATIENCE = 1 << 24
_PAUSE_COST = _PATIENCE // 128
_FENV_BYTES, _DEFAULT_FENV = 64, -1


class Outcome(IntEnum):
    FINISHED = 0
    """The launch has no more workgroups to start."""
    OUT_OF_STEPS = auto()
    STALLED = auto()
    DEADLOCKED = auto()
    FAULTED = auto()


@functools.cache
def library() -> ir.Library:
    """`run(workgroup, steps) -> Outcome`, which can be called again to go on, and `admit`."""
    module = ir.Module(ir.host_machine())
    define_admit(module)
    schedule = module.define(_schedule, prefix="internal", attributes="noinline")

    def run(workgroup: Pointer, steps: u64) -> u32:
        # The program may have set another rounding, or told the CPU to flush subnormals.
        environment = ir.stack(_FENV_BYTES)
        ir.call("fegetenv", i32, environment)
        ir.call("fesetenv", i32, Pointer(_DEFAULT_FENV))
        outcome: u32 = schedule(workgroup, steps)
        ir.call("fesetenv", i32, environment)
        return outcome

    module.define(run)
    return ir.Library(module)


@functools.cache
def entry() -> Callable[[int, int], int]:
    return library()["run"]


def _schedule(place: Pointer, steps: u64) -> u32:  # type: ignore[return]
    workgroup = WorkgroupState(place)
    launch = LaunchState(workgroup.launch)
    limit = workgroup.steps_run + steps
    idle_turns = ir.Variable(u32(0))

    def stop_if(condition: ir.Bool, outcome: Outcome) -> None:
        with ir.when(condition, likely=False):
            ir.leave(u32(outcome))

    with ir.forever():
        with ir.when(workgroup.live_waves == 0):
            number = _next_workgroup(Claim(workgroup.claim), launch)
            stop_if(number >= launch.workgroup_count, Outcome.FINISHED)
            _start_workgroup(workgroup, launch, number)

        wave = _wave(workgroup, launch, workgroup.turn)
        status = wave.status
        released = (status == WaveStatus.AT_BARRIER) & barrier.is_open(workgroup, wave)
        released |= (status == WaveStatus.AT_NAMED_BARRIER) & (wave.named_barrier_opened != 0)
        stop_if(status == WaveStatus.FAULTED, Outcome.FAULTED)
        idle_turns.value += 1
        with ir.when((status <= WaveStatus.PAUSED) | released):
            idle_turns.value = 0
            taken = _take_turn(wave, workgroup.heat, launch.lane_mask)
            stop_if(wave.status == WaveStatus.FAULTED, Outcome.FAULTED)
            workgroup.steps_run += taken
            cost = select(wave.status == WaveStatus.PAUSED, _PAUSE_COST, taken)
            workgroup.patience = workgroup.patience.saturating_sub(cost)
            workgroup.finished_workgroups += (workgroup.live_waves == 0).to(u64)
        workgroup.turn = select(workgroup.turn + 1 == launch.wave_count, 0, workgroup.turn + 1)

        stop_if(idle_turns.value > launch.wave_count, Outcome.DEADLOCKED)
        with ir.when((workgroup.patience == 0) & (workgroup.live_waves != 0), likely=False):
            workgroup.patience = _PATIENCE
            ir.leave(u32(Outcome.STALLED))
        stop_if(workgroup.steps_run >= limit, Outcome.OUT_OF_STEPS)


def _next_workgroup(claim: Claim, launch: LaunchState) -> u64:
    with ir.when(claim.next == claim.end):
        claim.next = (launch.pointer + LaunchState.next_workgroup.offset).atomic("add", launch.claim_size)
        claim.end = claim.next + launch.claim_size
    number = claim.next
    claim.next = number + 1
    return number


def _wave(workgroup: WorkgroupState, launch: LaunchState, index: u32) -> WaveState:
    return WaveState(workgroup.waves + index * launch.wave_bytes)


def _start_workgroup(workgroup: WorkgroupState, launch: LaunchState, number: u64) -> None:
    rest = ir.Variable(number)
    for axis in range(3):
        count, id = (launch.grid + 4 * axis).load(u32).to(u64), workgroup.id + 4 * axis
        with ir.when(rest.value < count) as is_last:  # Division is slow, and most grids have few axes.
            id.store(rest.value.to(u32))
            rest.value = 0
        with is_last.otherwise():
            id.store((rest.value % count).to(u32))
            rest.value //= count
    workgroup.live_waves = launch.wave_count
    workgroup.turn = workgroup.signalled_waves = 0
    workgroup.barrier_round = 1
    named_barriers.reset(workgroup)
    with ir.when(workgroup.observed_bytes != 0):
        ir.call("memset", Pointer, Observed(workgroup.observed).workgroup, i32(0), workgroup.observed_bytes)
    workgroup.patience = _PATIENCE
    with ir.loop(launch.wave_count) as index:
        wave = _wave(workgroup, launch, index.to(u32))
        wave.workgroup, wave.index, wave.resume = workgroup.pointer, index.to(u32), launch.start
        wave.scratch = workgroup.scratch + index * launch.wave_scratch_bytes.to(ir.i64)
        wave.status, wave.barrier_round = WaveStatus.READY, 0
        wave.joined_barrier = wave.cluster_waits = wave.last_executed = 0


def _take_turn(wave: WaveState, heats: Pointer, lane_mask: u64) -> u64:
    """Returns the number of steps taken."""
    wave.status = WaveStatus.READY
    current, taken = ir.Variable(wave.resume), ir.Variable(u64(0))
    with ir.forever() as turn:
        step = Step(current.value)
        heat = Heat.element(heats, step.heat_index)
        # Read as it is written, in halves, or the load would wait for both stores to reach the cache.
        low, high = ((wave.scalars + 4 * (EXEC_INDEX + half)).load(u32, volatile=True) for half in range(2))
        heat.executions += 1
        heat.partial += (low & (high | ~(lane_mask >> 32).to(u32)) != -1).to(u32)
        current.value = step.handler.call(Pointer, wave.pointer, step.pointer)
        taken.value += 1
        with ir.when((current.value.address == 0) | (taken.value == _TURN_STEPS), likely=False):
            wave.last_executed = step.index
            wave.resume = select(current.value.address == 0, wave.resume, current.value)
            ir.jump(turn.end)
    return taken.value
