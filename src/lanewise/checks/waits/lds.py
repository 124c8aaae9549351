"""Emitted code that knows, for each dword of LDS, its last write and read and if they are complete.

A wave answers for its own operations. Other waves know only what was complete when it signalled the barrier
that they last passed. With no barrier in between, an access is a race, which another checker reports.

LDS keeps the order of one wave's operations only. By LLVM's AMDGPUUsage it has several request queues, so
those of two waves can pass each other, and a barrier does not drain them.
"""

from lanewise import ir
from lanewise.checks.findings import Sighting
from lanewise.checks.waits import queues
from lanewise.checks.waits.counting import WaveWaits
from lanewise.checks.waits.queues import Queue
from lanewise.engines.cpu.observer import Site
from lanewise.ir import Array, Bool, Pointer, Struct, select, u32, u64
from lanewise.isa.wave import Access, Lanes
from lanewise.targets import MAX_WORKGROUP_THREADS

# A ticket names an operation. From the top: its wave and queue, its number there, whether it only reads
# LDS, whether it is an atomic, and its instruction.
_QUEUES = Queue.SCALAR.value
_SOURCE_SHIFT, _NUMBER_SHIFT, _READS_BIT, _ATOMIC_BIT = 57, 24, 23, 22
_SOURCES = MAX_WORKGROUP_THREADS // 32 * _QUEUES
# With split barriers, one wave can signal two rounds ahead of the one that another has passed.
_ROUNDS = 4
_LONGEST_ACCESS_DWORDS = 4


class _Round(Struct):
    """For each wave's queues, as they were when it signalled."""

    last_complete = Array(u64, _SOURCES)
    """The highest ticket that a complete operation could have."""
    issued = Array(u64, _SOURCES)
    number = Array(u64, _SOURCES)


class _Shadow(Struct):
    """After it come two tickets for each dword: of its last write or copy, and of its last plain read."""

    rounds = Array(_Round, _ROUNDS)

    def round(self, number: u64) -> _Round:
        return _Round.element(self.rounds, number % _ROUNDS)

    def tickets(self, dword: u32) -> Pointer:
        return self.pointer + self.dtype.itemsize + 16 * dword


def shadow_bytes(lds_bytes: int) -> int:
    return _Shadow.dtype.itemsize + 16 * (lds_bytes // 4 + _LONGEST_ACCESS_DWORDS)


def signal(site: Site, data: Pointer) -> None:
    state, number = WaveWaits(site.wave_memory), site.wave.workgroup.barrier_round.to(u64)
    round = _Shadow(site.workgroup_memory).round(number)
    for queue in range(_QUEUES):
        source, progress = _source(site, queue), state.progress(queue)
        last = _ticket(source, progress.completed) | (1 << _NUMBER_SHIFT) - 1
        (round.last_complete + 8 * source).store(last)
        (round.issued + 8 * source).store(progress.issued)
        (round.number + 8 * source).store(number)
    state.signalled_round = number


def pass_barrier(site: Site, data: Pointer) -> None:
    state = WaveWaits(site.wave_memory)
    state.passed_round = state.signalled_round


def vouch(site: Site, data: Pointer | None = None) -> None:
    """The wave signals a named barrier, or updates what may be a flag."""
    state = WaveWaits(site.wave_memory)
    for queue in range(_QUEUES):
        progress = state.progress(queue)
        progress.vouched = progress.completed


def observe(site: Site, lanes: Lanes, access: Access, enabled: Bool, writes: bool) -> None:
    instruction, state = site.wave.instruction, WaveWaits(site.wave_memory)
    queue = queues.entered(instruction)[-1]
    progress, shadow = state.progress(queue), _Shadow(site.workgroup_memory)
    is_copy = queues.copies_lds(instruction)
    if queue in (Queue.ASYNC, Queue.TENSOR) and (not is_copy or (queue is Queue.TENSOR and access.size == 8)):
        # The copies so far announce their own end, at a barrier in LDS which the waves poll.
        with ir.when(enabled.any()):
            progress.completed = progress.vouched = progress.issued
        return
    is_atomic = writes and not is_copy and not queues.stores(instruction)
    if is_atomic:
        vouch(site)

    own = _ticket(_source(site, queue), progress.issued) | site.number.to(u64)
    own |= (not writes) << _READS_BIT | is_atomic << _ATOMIC_BIT
    known = shadow.round(state.passed_round).last_complete
    offsets = access.offset.to(u32).splat(enabled.width)
    listed, dwords = ir.stack(4 * enabled.width), -(-access.size // 4)
    listed.store(offsets)
    inside = (enabled & (offsets < site.wave.launch.lds_bytes)).pack()
    stride = 1 if writes else 2  # A read need not look at other reads.
    with ir.loop(enabled.width) as lane, ir.when(inside.bit(lane)):
        offset = (listed + 4 * lane).load(u32)
        place = shadow.tickets(offset >> 2)
        is_doubtful = Bool(False)
        for index in range(0, 2 * dwords, stride):
            ticket = (place + 8 * index).load(u64)
            is_doubtful |= ticket > (known + 8 * (ticket >> _SOURCE_SHIFT)).load(u64)
        with ir.when(is_doubtful, likely=False), ir.loop(2 * dwords, step=stride) as at:
            where = (lanes.id[lane.to(u32)], offset + 4 * (at.to(u32) >> 1))
            _judge(site, (place + 8 * at).load(u64), queue, writes, is_atomic, *where)
        for dword in range(dwords):
            (place + 16 * dword + (0 if writes or is_copy else 8)).store(own)


def _judge(
    site: Site, ticket: u64, own_queue: Queue, writes: bool, is_atomic: bool, lane: u32, offset: u32
) -> None:
    source, number = ticket >> _SOURCE_SHIFT, (ticket & (1 << _SOURCE_SHIFT) - 1) >> _NUMBER_SHIFT
    owner, queue = (source // _QUEUES).to(u32), source % _QUEUES
    progress = WaveWaits(site.memory_of_wave(owner)).progress(queue)
    passed = WaveWaits(site.wave_memory).passed_round
    round = _Shadow(site.workgroup_memory).round(passed)
    issued, is_own = (round.issued + 8 * source).load(u64), owner == site.wave.state.index

    is_outstanding = (number > progress.completed) & (queue != Queue.LDS)
    is_behind_barrier = ~is_own & ((round.number + 8 * source).load(u64) == passed) & (number <= issued)
    was_outstanding = (ticket > (round.last_complete + 8 * source).load(u64)) & (number > progress.vouched)
    may_be_ordered = is_own | (site.wave.launch.named_barrier_count != 0)
    is_early = select(is_behind_barrier, was_outstanding, is_outstanding & may_be_ordered)
    commutes = ticket.bit(_ATOMIC_BIT) & Bool(is_atomic)
    may_pass = (queue != own_queue) | is_behind_barrier & ~commutes
    conflicts = may_pass if writes else ~ticket.bit(_READS_BIT)
    with ir.when(is_early & conflicts):
        younger = select(is_behind_barrier, issued, progress.issued) - number
        earlier = ticket & (1 << _ATOMIC_BIT) - 1
        Sighting.note(
            site, site.thread_memory, site.number, lane, younger, earlier, owner, offset, u32(writes)
        )
        # As if it had waited, so that one fault is one finding.
        progress.vouched = select(is_behind_barrier, issued, progress.issued)
        progress.completed = progress.completed.max(progress.vouched)


def _source(site: Site, queue: int) -> u64:
    return site.wave.state.index.to(u64) * _QUEUES + queue


def _ticket(source: u64, number: u64) -> u64:
    return source << _SOURCE_SHIFT | number << _NUMBER_SHIFT
