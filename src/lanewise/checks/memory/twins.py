"""Follow undefined values by computing everything twice.

Once a wave has loaded one, it has a twin that loaded another value, and that runs the same handlers on its
own registers. An undefined value matters when the two disagree on an address, a branch or a global store.
So few instructions need a rule, and padding that is masked or selected away leaves no trace.

A register has an origin, the load that made it undefined, for as long as the twin's differs. The twin's other
registers are stale, and are brought up to date as they are needed.
"""

from enum import IntEnum, auto

from lanewise import ir
from lanewise.checks.memory import marks
from lanewise.checks.memory.flows import FIRST_VECTOR, REGISTER_COUNT, SCC_NUMBER
from lanewise.checks.memory.marks import DELTA, LANE_BYTES, PATTERN, Mark
from lanewise.checks.memory.native import (
    copy,
    each_bit,
    fill,
    leave_if,
    low_bits,
    lowest,
    rare_routine,
    routine,
)
from lanewise.checks.memory.notes import Topic, note
from lanewise.checks.memory.state import (
    LOGGED_ACCESSES,
    MAX_WAVES,
    Entry,
    Flow,
    Kind,
    Part,
    Role,
    Trait,
    Use,
    Visit,
)
from lanewise.engines.cpu.state import Step, WaveState, vector_offset
from lanewise.ir import Bool, Field, Pointer, Struct, select, u8, u32, u64
from lanewise.isa.wave import Space

# An origin is 1 + the load's number × MAX_WAVES + its wave, with this bit after any arithmetic.
_COMPUTED = 1 << 31
_BYTE_NUMBERS = range(LANE_BYTES)


class Sink(IntEnum):
    ADDRESS = 0
    BRANCH = auto()
    GLOBAL_MEMORY = auto()


class FirstRead(Struct):
    """For each load and wave, the first lane to find undefined bytes, the last time that any did."""

    address = Field(u64)
    lane = Field(u32)
    space = Field(u32)
    size = Field(u32)
    is_outside = Field(u32)


@rare_routine
def run_with_twin(visit: Visit, step: Step, handler: Pointer) -> Pointer:
    """Returns what `handler` does, on the wave itself."""
    with ir.when(visit.flows.address == 0):
        visit.flows = visit.shared.flows.call(Pointer)
    flow, plan = Flow.element(visit.flows, visit.number), visit.plan

    def run_alone() -> Pointer:
        return handler.call(Pointer, visit.wave_at, step.pointer)

    with ir.when(visit.flows.address == 0):
        ir.leave(run_alone())
    reads_undefined = (visit.loads_undefined != 0) | _any_origin(visit, flow, u32(0), flow.read_count)
    with ir.when(~reads_undefined & ~_any_origin(visit, flow, flow.read_count, flow.use_count)):
        ir.leave(run_alone())
    is_access = plan.role == Role.ACCESS
    # Others may change such memory between the twin's look at it and the wave's.
    is_unsteady = plan.has(Trait.LISTENS | Trait.SEEDS) | plan.has(Trait.FLOAT) & is_access
    overwrites = _writes_only_scalars(flow) | is_unsteady
    with ir.when(~(is_access | (plan.role == Role.COMPUTE)) | ~reads_undefined & overwrites):
        _define_results(visit, flow)
        ir.leave(run_alone())

    twin, active = _twin(visit), visit.exec
    twin.workgroup, twin.index = visit.workgroup_at, visit.wave.index
    with ir.loop(flow.use_count) as index:
        register = _use(flow, index).register
        with ir.when(_origin(visit, register).load(u32) == 0):
            size = select(register >= FIRST_VECTOR, 4 * visit.shared.wave_size, 4)
            copy(_place(visit, twin, register), _place(visit, visit.wave, register), size)
    origin, undecided = _origin_in(visit, active), _undecided_lanes(visit, flow)
    visit.loaded_origin = 0
    twins_next = ir.Variable(Pointer(0))
    with ir.when(is_access) as accessing:
        visit.twin_trace.count = 0
        plan.tracer.call(Pointer, twin.pointer, step.pointer, visit.pointer, visit.twin_trace.pointer)
    with accessing.otherwise():
        twins_next.value = flow.handler.call(Pointer, twin.pointer, step.pointer)
    following = run_alone()
    with ir.when(~is_access & (twins_next.value.address != following.address)):
        _report(visit, origin, Sink.BRANCH)
        forget(visit)
        ir.leave(following)
    with ir.when(is_unsteady & (visit.loaded_origin == 0)):
        _define_results(visit, flow)
        ir.leave(following)
    computed = origin | select(plan.has(Trait.ARITHMETIC) & (origin != 0), u32(_COMPUTED), 0)
    _settle(visit, flow, select(visit.loaded_origin != 0, visit.loaded_origin, computed), undecided, active)
    return following


def forget(visit: Visit) -> None:
    with ir.when(visit.own.undefined_registers != 0, likely=False):
        fill(_origin(visit, u32(0)), 0, u32(4 * REGISTER_COUNT))
        visit.own.undefined_registers = 0


def examine_twin(visit: Visit, entry: Entry, number: u32) -> u32:
    """Compare the twin's access with the wave's, and give it what it loads."""
    leave_if(number >= LOGGED_ACCESSES, u32(0))
    with ir.when(number >= visit.trace.count):
        _report(visit, _origin_in(visit, u64(-1)), Sink.ADDRESS)
        ir.leave(u32(0))
    real = visit.trace.entry(number)
    with ir.when(entry.enabled != real.enabled):
        _report(visit, _origin_in(visit, entry.enabled ^ real.enabled), Sink.BRANCH)
    with ir.when((real.kind == Kind.LOAD) & ~visit.plan.has(Trait.MOVES)):
        marks.fetch(visit, real)
    with each_bit(entry.enabled & real.enabled) as lane:
        with ir.when(entry.address(lane) != real.address(lane), likely=False):
            _report(visit, _origin_in(visit, u64(1) << lane), Sink.ADDRESS)
        with ir.when(real.kind == Kind.LOAD):
            marks.set_data(entry, lane, marks.data(real, lane) ^ _loaded_delta(visit, real, lane))
        with ir.when((real.kind == Kind.STORE) & real.reached.bit(lane)):
            _store(visit, real, lane, _within(marks.data(entry, lane) ^ marks.data(real, lane), real.size))
        with ir.when((real.kind == Kind.ATOMIC) & real.reached.bit(lane)):
            _update(visit, entry, real, lane)
    return u32(0)


# Memory


def _within(bytes: u8, size: u32) -> u8:
    return select(u8(_BYTE_NUMBERS) < size.to(u8), bytes, 0)


def _loaded_delta(visit: Visit, entry: Entry, lane: u32) -> u8:
    """How the twin's bytes differ from the wave's."""
    delta, address = ir.Variable(u8([0] * LANE_BYTES)), entry.address(lane)
    origin = ir.Variable(u32(0))
    is_outside = (entry.inside_bytes != 0) & ((lane + 1) * entry.size > entry.inside_bytes)
    with ir.when(entry.reached.bit(lane) & (visit.loads_undefined != 0)):
        with ir.when(entry.is_in(Space.GLOBAL)) as in_global:
            with ir.when(marks.is_device_memory(visit, address)):
                found = Pointer.at(address + visit.shared.marks_distance).load(u8, LANE_BYTES)
                delta.value = select(found != Mark.DEFINED, marks.repeated(DELTA, address), 0)
            with ir.when(is_outside):
                beyond = u8(_BYTE_NUMBERS) >= entry.inside_bytes.saturating_sub(lane * entry.size).to(u8)
                delta.value |= select(beyond, marks.repeated(DELTA, address), 0)
        with in_global.otherwise():
            place = visit.local_place(entry, lane)
            found = _within((visit.part(Part.MARKS) + place).load(u8, LANE_BYTES), entry.size)
            stored = select(found == Mark.DIFFERS, (visit.part(Part.DELTAS) + place).load(u8, LANE_BYTES), 0)
            delta.value = select(found == Mark.UNWRITTEN, marks.repeated(DELTA, place), stored)
            with ir.when((stored != 0).any()):
                origin.value = _local_origin(visit, place + lowest((stored != 0).pack()).to(u64)).load(u32)
    delta.value = _within(delta.value, entry.size)
    with ir.when((delta.value != 0).any() & (visit.loaded_origin == 0)):
        with ir.when(origin.value == 0):
            origin.value = 1 + visit.number * MAX_WAVES + visit.wave.index
            read = _first_read(visit, origin.value)
            read.address, read.lane, read.space = address, lane, entry.space
            read.size, read.is_outside = entry.size, is_outside.to(u32)
        visit.loaded_origin = origin.value
    return delta.value


def _store(visit: Visit, entry: Entry, lane: u32, delta: u8) -> None:
    differing = (delta != 0).pack()
    with ir.when(differing != 0):
        origin = select(visit.loaded_origin != 0, visit.loaded_origin, _origin_in(visit, u64(1) << lane))
        with ir.when(entry.is_in(Space.GLOBAL)) as in_global:
            # A plain copy of something that is partly defined is taken for a structure with padding.
            address = entry.address(lane)
            is_padding = (differing != low_bits(entry.size)) & (origin & _COMPUTED == 0)
            is_padding &= (
                (delta == 0) | _is_one_of(delta, DELTA) & _is_one_of(marks.data(entry, lane), PATTERN)
            ).all()
            with ir.when(~is_padding):
                _report(visit, origin, Sink.GLOBAL_MEMORY)
            with ir.when(is_padding & marks.is_device_memory(visit, address)), each_bit(differing) as byte:
                (Pointer.at(address + visit.shared.marks_distance) + byte).store(u8(Mark.UNWRITTEN))
        with in_global.otherwise():
            _spoil(visit, visit.local_place(entry, lane), delta, origin)


def _is_one_of(bytes: u8, pattern: int) -> Bool:
    found = Bool(False)
    for byte in sorted(set(pattern.to_bytes(8, "little"))):
        found |= bytes == byte
    return found


def _update(visit: Visit, twins: Entry, entry: Entry, lane: u32) -> None:
    """An atomic's result is undefined if its data is, or unless it only swaps, the old value."""
    address, old_delta = entry.address(lane), _loaded_delta(visit, entry, lane)
    data_delta = _within(marks.data(twins, lane) ^ marks.data(entry, lane), entry.size)
    is_kept = (old_delta != 0).any() & ~visit.plan.has(Trait.SWAPS)
    origin = select(is_kept, visit.loaded_origin, _origin_in(visit, u64(1) << lane))
    is_undefined = is_kept | (data_delta != 0).any()
    old = ir.stack(LANE_BYTES)
    copy(old, marks.memory_of(visit, entry, lane), entry.size)
    marks.set_data(twins, lane, old.load(u8, LANE_BYTES) ^ old_delta)
    with ir.when(entry.is_in(Space.GLOBAL)) as in_global:
        with ir.when(is_undefined):
            _report(visit, origin, Sink.GLOBAL_MEMORY)
        with ir.when(marks.is_device_memory(visit, address)):
            fill(Pointer.at(address + visit.shared.marks_distance), Mark.DEFINED, entry.size)
    with in_global.otherwise():
        place = visit.local_place(entry, lane)
        fill(visit.part(Part.MARKS) + place, Mark.DEFINED, entry.size)
        with ir.when(is_undefined):
            _spoil(visit, place, _within(marks.repeated(DELTA, place), entry.size), origin | _COMPUTED)


def _spoil(visit: Visit, place: u64, delta: u8, origin: u32) -> None:
    with ir.when(origin & _COMPUTED - 1 != 0), each_bit((delta != 0).pack()) as byte:
        at = place + byte.to(u64)
        (visit.part(Part.MARKS) + at).store(u8(Mark.DIFFERS))
        (visit.part(Part.DELTAS) + at).store(delta[byte])
        _local_origin(visit, at).store(origin)


def _local_origin(visit: Visit, place: u64) -> Pointer:
    return visit.part(Part.ORIGINS) + (place & -4)


def _first_read(visit: Visit, origin: u32) -> FirstRead:
    return FirstRead.element(visit.part(Part.FIRST_READS), origin - 1)


def _report(visit: Visit, origin: u32, sink: Sink) -> None:
    _report_origin(visit, origin & _COMPUTED - 1, u32(sink))


@rare_routine
def _report_origin(visit: Visit, origin: u32, sink: u32) -> None:
    leave_if(origin == 0)
    read, load, wave = _first_read(visit, origin), (origin - 1) // MAX_WAVES, (origin - 1) % MAX_WAVES
    details = read.space, read.address, read.size, read.is_outside, sink, visit.number
    note(visit, Topic.UNDEFINED, load, u32(0), wave, read.lane, *details)


# Registers


def _twin(visit: Visit) -> WaveState:
    return WaveState(visit.part(Part.TWINS) + visit.wave.index * visit.launch.wave_bytes)


def _use(flow: Flow, index: ir.Int) -> Use:
    return Use.element(flow.uses, index)


def _origin(visit: Visit, register: u32) -> Pointer:
    return visit.part(Part.REGISTER_ORIGINS) + 4 * (visit.wave.index * REGISTER_COUNT + register)


def _set_origin(visit: Visit, register: u32, origin: u32) -> None:
    place = _origin(visit, register)
    visit.own.undefined_registers += (origin != 0).to(u32) - (place.load(u32) != 0).to(u32)
    place.store(origin)


@routine
def _define_results(visit: Visit, flow: Flow) -> None:
    with ir.loop(flow.use_count, start=flow.read_count) as index:
        _set_origin(visit, _use(flow, index).register, u32(0))


def _place(visit: Visit, wave: WaveState, register: u32) -> Pointer:
    size = visit.shared.wave_size
    first = select(size == 64, u32(vector_offset(64)), vector_offset(32))
    scalar = select(register == SCC_NUMBER, wave.pointer + WaveState.scc.offset, wave.scalars + 4 * register)
    return select(
        register >= FIRST_VECTOR, wave.pointer + (first + 4 * size * (register - FIRST_VECTOR)), scalar
    )


@routine
def _any_origin(visit: Visit, flow: Flow, start: u32, stop: u32) -> Bool:
    with ir.loop(stop, start=start) as index:
        leave_if(_origin(visit, _use(flow, index).register).load(u32) != 0, Bool(True))
    return Bool(False)


def _writes_only_scalars(flow: Flow) -> Bool:
    return _use(flow, flow.use_count - 1).register < FIRST_VECTOR


@rare_routine
def _differing_lanes(visit: Visit, register: u32, bits: u32) -> u64:
    own, twins = (_place(visit, wave, register) for wave in (visit.wave, _twin(visit)))
    with ir.when(register < FIRST_VECTOR):
        ir.leave(select((own.load(u32) ^ twins.load(u32)) & bits != 0, u64(-1), 0))
    lanes = ir.Variable(u64(0))
    with ir.loop(visit.shared.wave_size, step=32) as first:
        delta = (own + 4 * first).load(u32, 32) ^ (twins + 4 * first).load(u32, 32)
        lanes.value |= (delta & bits != 0).pack() << first
    return lanes.value


@rare_routine
def _origin_in(visit: Visit, lanes: u64) -> u32:
    """That of a register which the instruction reads, and which is undefined in these lanes if any is."""
    flow, fallback = Flow.element(visit.flows, visit.number), ir.Variable(u32(0))
    with ir.loop(flow.read_count) as countdown:  # Vector registers first, since they tell lanes apart.
        register = _use(flow, flow.read_count - 1 - countdown.to(u32)).register
        origin = _origin(visit, register).load(u32)
        with ir.when(origin != 0):
            leave_if(_differing_lanes(visit, register, u32(-1)) & lanes != 0, origin)
            fallback.value = origin
    return fallback.value


def _undecided_lanes(visit: Visit, flow: Flow) -> u64:
    """Two values may well compare alike, or both lose to a third. The outcome is undefined all the same."""
    lanes = ir.Variable(u64(0))
    with ir.loop(flow.read_count) as index:
        use = _use(flow, index)
        with ir.when((use.decisive_bits != 0) & (_origin(visit, use.register).load(u32) != 0)):
            lanes.value |= _differing_lanes(visit, use.register, use.decisive_bits)
    return lanes.value


def _settle(visit: Visit, flow: Flow, origin: u32, undecided: u64, active: u64) -> None:
    """Give each register that was written its origin, if the twin's differs."""
    with ir.loop(flow.use_count, start=flow.read_count) as index:
        use = _use(flow, index)
        with ir.when(undecided != 0):
            _force_apart(visit, use, undecided & active)
        differs = _differing_lanes(visit, use.register, u32(-1)) != 0
        kept = select(origin != 0, origin, _origin(visit, use.register).load(u32))
        _set_origin(visit, use.register, select(differs, kept, 0))


def _force_apart(visit: Visit, use: Use, lanes: u64) -> None:
    own, twins = (_place(visit, wave, use.register) for wave in (visit.wave, _twin(visit)))
    with ir.when(use.register >= FIRST_VECTOR) as in_vector:
        alike = lanes & ~_differing_lanes(visit, use.register, use.decisive_bits)
        with each_bit(alike) as lane:
            (twins + 4 * lane).store((twins + 4 * lane).load(u32) ^ use.decisive_bits & DELTA % 2**32)
    with in_vector.otherwise():
        own_lanes = select(visit.shared.wave_size == 64, lanes >> 32 * (use.register & 1), lanes).to(u32)
        bits = select(use.decisive_bits != 0, use.decisive_bits, own_lanes)
        twins.store(twins.load(u32) & ~bits | ~own.load(u32) & bits)
