"""How stream-K adds the partial sums of the workgroups that share a tile.

Each gives the sums, and whether this workgroup now has the total. The sums keep the accumulator's type
throughout, so C is rounded once. A workgroup waits only for those with lower numbers, which start earlier.
"""

from typing import Any, NamedTuple

from lanewise import tile


class Team(NamedTuple):
    """The workgroups from `first` to `last`. Each has a zeroed slot in `partials`, and a zeroed counter."""

    first: Any
    last: Any
    partials: Any
    counters: Any
    lds: Any

    def slot(self, workgroup: Any, sums: Any) -> tuple[Any, tile.Layout]:
        threads, vec = tile.block_size(), 4
        part = tile.layout((len(sums) // vec, threads, vec), coord=(None, tile.thread_id(), None))
        return self.partials.view(sums.dtype) + tile.i64(workgroup) * (len(sums) * threads), part

    def publish(self, sums: Any) -> None:
        memory, part = self.slot(tile.block_id(), sums)
        memory.store(sums, part, 4)
        tile.workgroup_barrier(self.counters).inc(tile.block_id())

    def collect(self, workgroup: Any, sums: Any) -> Any:
        tile.workgroup_barrier(self.counters).wait_eq(1, workgroup)
        memory, part = self.slot(workgroup, sums)
        return sums + memory.load(part, 4)


def atomic(team: Team, sums: Any) -> tuple[Any, Any]:
    """All add to one slot, in any order, and the last to arrive reads it. Nobody waits."""
    memory, part = team.slot(team.first, sums)
    memory.atomic_add(sums, part)
    tile.fence("device", "release")
    tile.barrier()
    earlier = team.lds.view(tile.i32)
    if tile.thread_id() == 0:
        earlier[0] = team.counters.atomic_add(1, team.first, order="acq_rel")
    tile.barrier()
    is_last = tile.uniform(earlier[0]) == team.last - team.first
    if is_last:
        tile.fence("device", "acquire")
        sums = memory.load(part, 4)
    return sums, is_last


def linear(team: Team, sums: Any) -> tuple[Any, Any]:
    """The last adds the others in order."""
    is_last = tile.block_id() == team.last
    if is_last:
        for other in range(team.first, team.last):
            sums = team.collect(other, sums)
    else:
        team.publish(sums)
    return sums, is_last


def tree(team: Team, sums: Any) -> tuple[Any, Any]:
    """Neighbours add in pairs, then pairs of pairs, toward the last."""
    me, distance = tile.block_id(), 1
    rank = team.last - me
    while rank & distance == 0 and me - distance >= team.first:
        sums = team.collect(me - distance, sums)
        distance *= 2
    if rank != 0:
        team.publish(sums)
    return sums, rank == 0


REDUCTIONS = {"atomic": atomic, "linear": linear, "tree": tree}
