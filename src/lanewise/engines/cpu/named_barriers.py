"""gfx1250's named barriers, and the barrier of a cluster of workgroups."""

from lanewise import ir
from lanewise.engines.cpu.state import LaunchState, WaveState, WorkgroupState
from lanewise.ir import Bool, Pointer, u32, u64
from lanewise.isa.instruction import NAMED_BARRIERS
from lanewise.isa.wave import BarrierCounts

_ENDED = 0xFFFF_FFFF


def reset(workgroup: WorkgroupState) -> None:
    workgroup.named_barriers.store(u32([0] * 2 * (NAMED_BARRIERS + 1)), align=4)


def counts(workgroup: WorkgroupState, number: u32) -> BarrierCounts:
    place = workgroup.named_barriers + 8 * number
    return BarrierCounts(place.load(u32), (place + 4).load(u32))


def set_counts(workgroup: WorkgroupState, launch: LaunchState, number: u32, new: BarrierCounts) -> None:
    place = workgroup.named_barriers + 8 * number
    place.store(new.members)
    (place + 4).store(new.signals)
    with ir.when((new.signals != 0) & (new.signals >= new.members)):
        (place + 4).store(u32(0))
        with ir.loop(launch.wave_count) as index:
            wave = WaveState(workgroup.waves + index.to(u32) * launch.wave_bytes)
            wave.named_barrier_opened |= (wave.joined_barrier == number).to(u32)


# Each workgroup of a clustered launch counts its own signals, and a wave waits until all in its cluster
# have caught up with its count of waits. Outside a cluster, the barrier does nothing.


def signal_cluster(workgroup: WorkgroupState, launch: LaunchState) -> None:
    with ir.when(launch.cluster_signals.address != 0):
        ir.fence()
        _signals(launch, _axes(workgroup.id)).atomic("add", u32(1))


def leave_cluster(workgroup: WorkgroupState, launch: LaunchState) -> None:
    with ir.when((workgroup.live_waves == 0) & (launch.cluster_signals.address != 0), likely=False):
        ir.fence()
        _signals(launch, _axes(workgroup.id)).atomic("xchg", u32(_ENDED))


def cluster_is_open(workgroup: WorkgroupState, launch: LaunchState, wave: WaveState) -> Bool:
    fewest = ir.Variable(u32(_ENDED))
    with ir.when(launch.cluster_signals.address != 0):
        sizes = _axes(launch.cluster)
        first = [id - id % size for id, size in zip(_axes(workgroup.id), sizes, strict=True)]
        with ir.loop(sizes[2]) as z, ir.loop(sizes[1]) as y, ir.loop(sizes[0]) as x:
            peer = [start + step.to(u32) for start, step in zip(first, (x, y, z), strict=True)]
            fewest.value = fewest.value.min(_signals(launch, peer).load(u32, align=4, volatile=True))
        ir.fence()
    return fewest.value > wave.cluster_waits


def _axes(array: Pointer) -> list[u32]:
    return [(array + 4 * axis).load(u32) for axis in range(3)]


def _signals(launch: LaunchState, id: list[u32]) -> Pointer:
    (width, height, _), (x, y, z) = ([value.to(u64) for value in each] for each in (_axes(launch.grid), id))
    return launch.cluster_signals + 4 * ((z * height + y) * width + x)
