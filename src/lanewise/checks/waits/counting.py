"""Probes that follow each wave's queues as it runs, and catch a suspect in the act."""

from lanewise import ir
from lanewise.checks.findings import Sighting
from lanewise.checks.waits.queues import Queue
from lanewise.engines.cpu.observer import Site
from lanewise.ir import Array, Bool, Field, Pointer, Struct, select, u32, u64
from lanewise.isa.instruction import SHARED_APERTURE, File, Operand

NO_REGISTER = 0xFFFF_FFFF


class Progress(Struct):
    """Of one queue. Its operations are numbered from 1."""

    issued = Field(u64)
    completed = Field(u64)
    vouched = Field(u64)
    """Those that other waves may have learnt of in some other way than by the workgroup's barrier."""


class WaveWaits(Struct):
    """After it comes the number of the latest execution of each suspect load."""

    queues = Array(Progress, len(Queue))
    signalled_round = Field(u64)
    passed_round = Field(u64)

    def progress(self, queue: u32 | u64 | int) -> Progress:
        return Progress.element(self.queues, queue)

    def latest(self, slot: u32) -> Pointer:
        return self.pointer + self.dtype.itemsize + 8 * slot


class Event(Struct):
    """What a probe is told. Slot 0 is for loads that nobody asks about."""

    queue = Field(u32)
    count = Field(u32)
    slot = Field(u32)
    row = Field(u32)
    vector_address = Field(u32)
    scalar_address = Field(u32)
    """The registers with the high half of a flat address."""
    always_counts = Field(u32)


def issue(site: Site, data: Pointer) -> None:
    event = Event(data)
    has_lanes = (site.wave.read_wide(site.wave.exec) != 0) | (event.queue == Queue.SCALAR)
    _enter(site, event, Bool(True), has_lanes)


def issue_flat(site: Site, data: Pointer) -> None:
    event, wave = Event(data), site.wave
    high = ir.Variable(u32(0).splat(wave.size))
    with ir.when(event.scalar_address == NO_REGISTER) as branch:
        row = wave.register_row(Operand(File.VECTOR), shift=event.vector_address)
        high.value = row.load(u32, wave.size)
    with branch.otherwise():
        high.value = (wave.state.scalars + 4 * event.scalar_address).load(u32)
    in_lds, active = (high.value == SHARED_APERTURE).pack(), wave.read_wide(wave.exec)
    is_needed = active & select(event.queue == Queue.LDS, in_lds, ~in_lds) != 0
    counts = is_needed | (event.always_counts != 0) | (active == 0) & (event.queue == Queue.MEMORY)
    _enter(site, event, counts, is_needed)


def _enter(site: Site, event: Event, counts: Bool, fills: Bool) -> None:
    """`event.count` is the queue's capacity."""
    state = WaveWaits(site.wave_memory)
    progress = state.progress(event.queue)
    progress.issued += counts.to(u64)
    _complete(progress, event.count)
    with ir.when(fills):
        state.latest(event.slot).store(progress.issued)


def wait(site: Site, data: Pointer) -> None:
    event = Event(data)
    _complete(WaveWaits(site.wave_memory).progress(event.queue), event.count)


def _complete(progress: Progress, left: u32) -> None:
    progress.completed = progress.completed.max(progress.issued.saturating_sub(left.to(u64)))


def use(site: Site, data: Pointer) -> None:
    event, state = Event(data), WaveWaits(site.wave_memory)
    progress, number = state.progress(event.queue), state.latest(event.slot).load(u64)
    with ir.when(number > progress.completed, likely=False):
        Sighting.note(site, site.thread_memory, event.row, 0, progress.issued - number)
        progress.completed = progress.issued  # As if it had waited, so that one fault is one finding.
