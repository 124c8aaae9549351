"""What has happened before what.

Within a workgroup, each wave has a vector clock, which barriers and flags pass on. A launch has too many
waves for that, so a release to other workgroups gets a time from one counter, and the releasing workgroup
records what it released then. A wave knows, for each flag that it has read, the time of its last release.

Every table here is bounded. Where one overflows, more is taken to be ordered, never less.
"""

from enum import IntEnum, auto

from lanewise import ir
from lanewise.checks.memory.native import each_bit, hashed, leave_if, lowest, rare_routine, routine
from lanewise.checks.memory.state import (
    BARRIER_IN_M0,
    KNOWN_FLAGS,
    LOGGED_ACCESSES,
    MAX_WAVES,
    Clock,
    Entry,
    Habit,
    Kind,
    Knowledge,
    Trait,
    Visit,
)
from lanewise.engines.cpu import named_barriers
from lanewise.engines.cpu.state import WaveState
from lanewise.ir import Array, Bool, Field, Pointer, Struct, select, u32, u64
from lanewise.ir.control import locked
from lanewise.isa.instruction import M0_INDEX, NAMED_BARRIERS
from lanewise.isa.wave import Space

LOCAL_FLAGS = 128
GLOBAL_FLAGS = 1 << 16
RELEASING_WORKGROUPS = 1 << 22
_KEPT_RELEASES = 8
_ANY_FLAG = 0


class Flag(Struct):
    """What the releases through one address have passed on."""

    lock = Field(u32)
    knowledge = Array(Knowledge, 1)
    padding = Array(u32, 12)


class _Releases(Struct):
    """A workgroup's, oldest first. They follow it."""

    lock = Field(u32)
    count = Field(u32)


class _Release(Struct):
    """It is followed by a Clock's `seen` and `fenced`, as pairs, for as many waves as there are."""

    flag = Field(u32)
    time = Field(u32)

    def pair(self, wave: ir.Int) -> Pointer:
        return self.pointer + (8 + 8 * wave)


class Order(IntEnum):
    """How an access by another workgroup stands to this one, from the weakest."""

    NONE = 0
    UNFENCED = auto()
    UNACQUIRED = auto()
    FULL = auto()


def releases_bytes(wave_count: int) -> int:
    return _Releases.dtype.itemsize + _KEPT_RELEASES * (8 + 8 * wave_count)


def tick(visit: Visit) -> None:
    visit.time = visit.time.saturating_add(1)
    (visit.clock.seen + 4 * visit.wave.index).store(visit.time)
    with ir.when(visit.own.awaited_round != 0):
        _join(visit.clock, _round(visit, visit.own.awaited_round))
        visit.own.awaited_round = 0


# Fences and barriers


def fence_stores(visit: Visit) -> None:
    visit.clock.fenced.store(visit.clock.seen.load(u32, MAX_WAVES))


def fence_loads(visit: Visit) -> None:
    knowledge = Knowledge(visit.clock.knowledge)
    knowledge.acquired = knowledge.latest


def signal(visit: Visit) -> None:
    """A wave that ends has signalled too."""
    _join(_round(visit, visit.workgroup.barrier_round), visit.clock)


def wait(visit: Visit) -> None:
    visit.own.awaited_round = visit.wave.barrier_round


def _round(visit: Visit, number: u32) -> Clock:
    return Clock.element(visit.rounds, number & 1)


def named_barrier_clocks(wave_count: int) -> int:
    """One for each barrier, then one for each wave, with what its barrier had when it last opened."""
    return NAMED_BARRIERS + 1 + wave_count


def _named(visit: Visit, index: u32) -> Clock:
    return Clock.element(visit.pointer + visit.shared.barriers_offset, index)


@rare_routine
def signalled_named(visit: Visit) -> None:
    in_m0 = (visit.wave.scalars + 4 * M0_INDEX).load(u32) & 0xFFFF
    number = select(visit.plan.barrier == BARRIER_IN_M0, in_m0, visit.plan.barrier)
    leave_if((number == 0) | (number > NAMED_BARRIERS))
    _join(_named(visit, number), visit.clock)
    leave_if(named_barriers.counts(visit.workgroup, number).signals != 0)
    with ir.loop(visit.launch.wave_count) as index:
        wave = WaveState(visit.workgroup.waves + index.to(u32) * visit.launch.wave_bytes)
        with ir.when(wave.joined_barrier == number):
            _join(_named(visit, NAMED_BARRIERS + 1 + index.to(u32)), _named(visit, number))


def passed_named(visit: Visit) -> None:
    _join(visit.clock, _named(visit, NAMED_BARRIERS + 1 + visit.wave.index))


def signal_cluster(visit: Visit) -> None:
    flag = _cluster_flag(visit)
    _raise_flag(visit, flag, _record_release(visit, flag))


def passed_cluster(visit: Visit) -> None:
    _hear_flag(visit, _cluster_flag(visit))
    fence_loads(visit)


def _cluster_flag(visit: Visit) -> u32:
    cluster = visit.workgroup.id.load(u32, 3) // visit.launch.cluster.load(u32, 3)
    return _global_flag(((cluster[2].to(u64) << 16 | cluster[1].to(u64)) << 32 | cluster[0].to(u64)) << 2)


# Flags


def release(visit: Visit, entry: Entry, lanes: u64, is_lone: Bool) -> None:
    """For a store or an atomic that is about to be made."""
    is_heard = visit.shared.has(Habit.LISTENS_IN_LDS) & entry.is_in(Space.LDS)
    is_heard |= visit.shared.has(Habit.LISTENS_GLOBALLY) & entry.is_in(Space.GLOBAL)
    with ir.when(is_heard, likely=False):
        _release(visit, entry, lanes, is_lone)


@rare_routine
def _release(visit: Visit, entry: Entry, lanes: u64, is_lone: Bool) -> None:
    plan, shared, is_lds = visit.plan, visit.shared, entry.is_in(Space.LDS)
    is_atomic = (entry.kind == Kind.ATOMIC) & ~plan.has(Trait.FLOAT)
    is_polled = select(is_lds, shared.has(Habit.POLLS_IN_LDS), shared.has(Habit.POLLS_GLOBALLY))
    may_be_atomic = (is_lds | shared.has(Habit.UNMARKED_STORES)) & (is_lone | is_polled)
    is_narrow = (entry.kind == Kind.STORE) & plan.has(Trait.NARROW)
    leave_if(~(is_atomic | is_narrow & (may_be_atomic | plan.has(Trait.WORKGROUP_SCOPE))))
    first = entry.address(lowest(lanes))
    _join(_local_flag(visit, select(is_lone, _local_number(first), _ANY_FLAG)), visit.clock)
    leave_if(is_lds | ~(is_atomic | may_be_atomic | plan.has(Trait.DEVICE_SCOPE)))
    time = _record_release(visit, select(is_lone, _global_flag(first), _ANY_FLAG))
    with each_bit(lanes) as lane:
        _raise_flag(visit, _global_flag(entry.address(lane)), time)


@rare_routine
def acquire(visit: Visit) -> None:
    """For an instruction that listens, once it has run."""
    with ir.loop(visit.trace.count.min(LOGGED_ACCESSES)) as number:
        entry, previous = visit.trace.entry(number.to(u32)), ir.Variable(u64(-1))
        reaches_device = (entry.kind == Kind.ATOMIC) | visit.plan.has(Trait.DEVICE_SCOPE)
        with ir.when((entry.enabled != 0) & ~entry.is_in(Space.SCRATCH)):
            _join(visit.clock, _local_flag(visit, u32(_ANY_FLAG)))
            with each_bit(entry.enabled) as lane, ir.when(entry.address(lane) != previous.value):
                previous.value = address = entry.address(lane)
                _join(visit.clock, _local_flag(visit, _local_number(address)))
                with ir.when(entry.is_in(Space.GLOBAL) & reaches_device):
                    _hear_flag(visit, _global_flag(address))


def _local_number(address: u64) -> u32:
    """Neighbouring flags never share one."""
    return ((address >> 2) % (LOCAL_FLAGS - 1)).to(u32) + 1


def _local_flag(visit: Visit, number: u32) -> Clock:
    return Clock.element(visit.pointer + visit.shared.flags_offset, number)


def _global_flag(address: u64) -> u32:
    return hashed(address >> 2, GLOBAL_FLAGS).max(1)


@routine
def _raise_flag(visit: Visit, number: u32, time: u32) -> None:
    flag = Flag.element(visit.shared.flags, number)
    with locked(flag.pointer):
        _share(Knowledge(flag.knowledge), Knowledge(visit.clock.knowledge))
        _learn(Knowledge(flag.knowledge), number, time)


@routine
def _hear_flag(visit: Visit, number: u32) -> None:
    flag = Flag.element(visit.shared.flags, number)
    with locked(flag.pointer):
        _share(Knowledge(visit.clock.knowledge), Knowledge(flag.knowledge))


# Releases to other workgroups


def _releases_of(visit: Visit, workgroup: u32) -> _Releases:
    size = _Releases.dtype.itemsize + _KEPT_RELEASES * _release_bytes(visit)
    return _Releases(visit.shared.releases + (workgroup % RELEASING_WORKGROUPS).to(u64) * size.to(u64))


def _release_bytes(visit: Visit) -> u32:
    return 8 + 8 * visit.launch.wave_count


def _release_at(visit: Visit, releases: _Releases, index: ir.Int) -> _Release:
    return _Release(releases.pointer + (_Releases.dtype.itemsize + index.to(u32) * _release_bytes(visit)))


@rare_routine
def _record_release(visit: Visit, flag: u32) -> u32:
    """Returns its time."""
    counter = visit.shared.pointer + type(visit.shared).release_time.offset
    time = (counter.atomic("add", u64(1)) + 1).min(u32.highest).to(u32)
    releases, wave_count, clock = _releases_of(visit, visit.id), visit.launch.wave_count, visit.clock
    with locked(releases.pointer):
        with ir.when(releases.count == _KEPT_RELEASES):
            oldest, second = (_release_at(visit, releases, u32(index)) for index in range(2))
            second.flag, second.time = select(oldest.flag == second.flag, oldest.flag, _ANY_FLAG), oldest.time
            with ir.loop(wave_count) as wave:
                second.pair(wave).store(second.pair(wave).load(u32, 2).max(oldest.pair(wave).load(u32, 2)))
            size = (_KEPT_RELEASES - 1) * _release_bytes(visit).to(u64)
            ir.call("memmove", Pointer, oldest.pointer, second.pointer, size)
            releases.count -= 1
        new = _release_at(visit, releases, releases.count)
        releases.count += 1
        new.flag, new.time = flag, time
        with ir.loop(wave_count) as wave:
            new.pair(wave).store(
                ir.concatenate([(at + 4 * wave).load(u32) for at in (clock.seen, clock.fenced)])
            )
    return time


@rare_routine
def order_of(visit: Visit, workgroup: u32, wave: u32, time: u32, needs_fence: Bool) -> u32:
    """The Order of an access that another workgroup made."""
    knowledge, releases = Knowledge(visit.clock.knowledge), _releases_of(visit, workgroup)
    best = ir.Variable(u32(Order.NONE))
    leave_if(knowledge.latest == 0, best.value)
    flags, times = knowledge.flags.load(u32, KNOWN_FLAGS), knowledge.times.load(u32, KNOWN_FLAGS)
    with locked(releases.pointer), ir.loop(releases.count) as index:
        each = _release_at(visit, releases, index)
        heard = select(
            each.flag == _ANY_FLAG, knowledge.latest, select(flags == each.flag, times, 0).reduce("max")
        )
        pair = each.pair(wave).load(u32, 2)
        with ir.when((each.time <= heard.max(knowledge.horizon)) & (time <= pair[0])):
            order = select(each.time <= knowledge.acquired, u32(Order.FULL), Order.UNACQUIRED)
            best.value = best.value.max(select(needs_fence & (time > pair[1]), Order.UNFENCED, order))
    return best.value


# Clocks


@routine
def _join(into: Clock, other: Clock) -> None:
    for own, theirs in (into.seen, other.seen), (into.fenced, other.fenced):
        own.store(own.load(u32, MAX_WAVES).max(theirs.load(u32, MAX_WAVES)))
    own_knowledge, their_knowledge = Knowledge(into.knowledge), Knowledge(other.knowledge)
    with ir.when(their_knowledge.latest != 0, likely=False):
        _share(own_knowledge, their_knowledge)
        own_knowledge.acquired = own_knowledge.acquired.max(their_knowledge.acquired)


@rare_routine
def _share(into: Knowledge, other: Knowledge) -> None:
    into.horizon = into.horizon.max(other.horizon)
    into.latest = into.latest.max(other.latest)
    with each_bit((other.times.load(u32, KNOWN_FLAGS) > into.horizon).pack()) as slot:
        _learn(into, (other.flags + 4 * slot).load(u32), (other.times + 4 * slot).load(u32))


@routine
def _learn(knowledge: Knowledge, flag: u32, time: u32) -> None:
    knowledge.latest = knowledge.latest.max(time)
    times = knowledge.times.load(u32, KNOWN_FLAGS)
    same = (knowledge.flags.load(u32, KNOWN_FLAGS) == flag).pack()
    slot = lowest(select(same != 0, same, (times == times.reduce("min")).pack()))
    with ir.when(same == 0):
        knowledge.horizon = knowledge.horizon.max(times[slot].min(time))
        leave_if(time <= times[slot])
    (knowledge.flags + 4 * slot).store(flag)
    (knowledge.times + 4 * slot).store(times[slot].max(time))
