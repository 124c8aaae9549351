"""A workgroup's barrier, which opens when every live wave has signalled it."""

from lanewise import ir
from lanewise.engines.cpu.state import WaveState, WorkgroupState
from lanewise.ir import Bool, u32


def signal(workgroup: WorkgroupState, wave: WaveState) -> None:
    workgroup.signalled_waves += is_open(workgroup, wave).to(u32)
    wave.barrier_round = workgroup.barrier_round
    _open_if_complete(workgroup)


def leave(workgroup: WorkgroupState, wave: WaveState) -> None:
    workgroup.signalled_waves -= (~is_open(workgroup, wave)).to(u32)
    workgroup.live_waves -= 1
    _open_if_complete(workgroup)


def is_open(workgroup: WorkgroupState, wave: WaveState) -> Bool:
    return wave.barrier_round != workgroup.barrier_round


def _open_if_complete(workgroup: WorkgroupState) -> None:
    with ir.when(workgroup.signalled_waves == workgroup.live_waves):
        workgroup.signalled_waves = 0
        workgroup.barrier_round += 1
