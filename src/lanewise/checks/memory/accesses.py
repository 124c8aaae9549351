"""Cut an access into runs of adjacent lanes, check the bounds of each, and pass it to the other checkers."""

import mmap

from lanewise import ir
from lanewise.checks.memory import divergence, marks, ordering, races
from lanewise.checks.memory.native import each_bit, leave_if, low_bits, lowest, rare_routine, routine
from lanewise.checks.memory.notes import Topic, note
from lanewise.checks.memory.state import Entry, Kind, Part, Region, Trait, Visit
from lanewise.engines.cpu.state import Range
from lanewise.ir import Bool, Pointer, i64, select, u32, u64
from lanewise.isa.wave import Space

CACHED_REGIONS = 64
_GROUP = 8
# Host memory that no argument names may be in use, but the C library leaves this much after a block.
_HOST_GAP_BYTES = 8
# Triton turns a lane off by giving it the largest int as its LDS address, to which an offset may be added.
_MASKED_LDS = range(2**31 - 1, 2**31 + 2**20)


def examine(visit: Visit, entry: Entry, number: u32) -> u32:
    enabled, size = entry.enabled, entry.size
    entry.reached, entry.inside_bytes = enabled, 0
    leave_if(enabled == 0, u32(0))
    divergence.check_lanes(visit, entry)
    follows, repeats = _neighbours(entry)
    is_scattered = (enabled == low_bits(visit.shared.wave_size)) & (follows != enabled - 1)
    with ir.when(is_scattered & (visit.plan.has_scattered == 0), likely=False):
        visit.plan.has_scattered = 1
    distinct = enabled & ~repeats
    is_lone = distinct.count_ones() == 1
    races.begin(visit, entry.kind, entry.is_in(Space.GLOBAL), is_lone)
    left = ir.Variable(distinct)
    with ir.forever() as runs:
        runs.exit_if(left.value == 0)
        lane = lowest(left.value)
        count = lowest(~(follows >> lane >> 1)) + 1
        done = ir.Variable(count)
        with ir.when(entry.is_in(Space.GLOBAL)) as in_global:
            done.value = _global_run(visit, entry, lane, count)
        with in_global.otherwise():
            _local_run(visit, entry, lane, count)
        left.value &= ~low_bits(lane + done.value)
    with ir.when(entry.reached != enabled, likely=False), each_bit(repeats) as lane:
        entry.reached &= ~((~entry.reached).bit(lane - 1).to(u64) << lane)
    with ir.when(entry.kind != Kind.LOAD):
        ordering.release(visit, entry, distinct, is_lone)
    with ir.when(visit.plan.has(Trait.MOVES) & (entry.kind == Kind.LOAD), likely=False):
        marks.fetch(visit, entry)
    return size


def _neighbours(entry: Entry) -> tuple[u64, u64]:
    """The lanes that start where the lane before ends, and those that start where it starts."""
    enabled, size = entry.enabled, entry.size.to(u64)
    follows, repeats = ir.Variable(u64(0)), ir.Variable(u64(0))
    previous = ir.Variable(u64([0] * _GROUP))
    with ir.loop(64 - enabled.leading_zeros(), step=_GROUP) as first:
        addresses = (entry.addresses + 8 * first).load(u64, _GROUP)
        steps = addresses - previous.value.shuffle(range(_GROUP - 1, 2 * _GROUP - 1), addresses)
        previous.value = addresses
        follows.value |= (steps == size).pack() << first
        repeats.value |= (steps == 0).pack() << first
    both = select(entry.is_in(Space.SCRATCH), 0, enabled & enabled << 1)
    return follows.value & both, repeats.value & both


@routine
def _local_run(visit: Visit, entry: Entry, lane: u32, count: u32) -> None:
    is_lds, size, address = entry.is_in(Space.LDS), entry.size, entry.address(lane)
    limit = select(is_lds, visit.launch.lds_bytes, visit.launch.scratch_bytes).to(u64)
    length = ir.Variable(count * size)
    with ir.when(address + length.value.to(u64) > limit, likely=False):
        inside = limit.saturating_sub(address).to(u32) // size
        length.value = inside * size
        entry.reached &= ~(low_bits(count - inside) << lane + inside)
        with ir.when(~is_lds | (address - _MASKED_LDS.start >= len(_MASKED_LDS))):
            _report(visit, entry, lane + inside, u64(0))
        leave_if(inside == 0)
    marks.touch_local(visit, entry, visit.local_place(entry, lane), length.value)
    with ir.when(is_lds):
        lines = visit.pointer + visit.shared.lines_offset
        races.check_lds(visit, entry, lane, lines, address, length.value)


@routine
def _global_run(visit: Visit, entry: Entry, lane: u32, count: u32) -> u32:
    """Returns how many lanes it dealt with."""
    address, size = entry.address(lane), entry.size
    region = region_at_or_below(visit, address)
    room = select(address >= region.start, region.end.saturating_sub(address), 0)
    length, done = ir.Variable(count * size), ir.Variable(count)
    with ir.when(room < length.value.to(u64), likely=False):
        with ir.when(room == 0):
            ir.leave(_stray(visit, entry, lane, region))
        # The compiler may widen a scalar load, so what lies beyond matters only if it is used.
        last = address + length.value.to(u64) - 1
        in_one_page = last // mmap.PAGESIZE == (region.end - 1) // mmap.PAGESIZE
        with ir.when(visit.plan.has(Trait.SCALAR) & (lane == 0) & in_one_page) as widened:
            entry.inside_bytes = length.value = room.to(u32)
            visit.loads_undefined = 1
        with widened.otherwise():
            inside = room.to(u32) // size
            length.value, done.value = inside * size, inside + 1
            entry.reached &= ~(u64(1) << lane + inside)
            _report(visit, entry, lane + inside, region.start)
            leave_if(inside == 0, done.value)
    marks.touch_global(visit, entry, address, length.value)
    with ir.when(region.lines.address != 0):
        races.check_global(visit, entry, lane, region.lines, address - region.start, length.value)
    return done.value


def region_at_or_below(visit: Visit, address: u64) -> Region:
    """Or else the first."""
    regions = visit.shared.regions
    cached = visit.part(Part.REGIONS) + 4 * (visit.number % CACHED_REGIONS)
    known = Region.element(regions, cached.load(u32))
    with ir.when(address - known.start >= known.end - known.start, likely=False):
        cached.store(_search(regions, visit.shared.region_count.to(u32), address))
    return Region.element(regions, cached.load(u32))


@rare_routine
def _search(regions: Pointer, count: u32, address: u64) -> u32:
    low, high = ir.Variable(u32(0)), ir.Variable(count)
    with ir.forever() as search:
        search.exit_if(high.value - low.value <= 1)
        middle = (low.value + high.value) >> 1
        below = Region.element(regions, middle).start <= address
        low.value, high.value = select(below, middle, low.value), select(below, high.value, middle)
    return low.value


@rare_routine
def _stray(visit: Visit, entry: Entry, lane: u32, below: Region) -> u32:
    """A lane that starts in no region."""
    launch, address = visit.launch, entry.address(lane)
    is_device = address - launch.arena_start < launch.arena_bytes
    with ir.when(~is_device & (launch.known_pages.address != 0) & (address - below.end >= _HOST_GAP_BYTES)):
        known = Range(ir.stack(Range.dtype.itemsize))
        known.start = known.end = 0
        arguments = known.pointer, entry.addresses + 8 * lane, u64(1), entry.size.to(u64), u64(0)
        leave_if(launch.admit.call(i64, launch.pointer, *arguments) < 0, u32(1))
    entry.reached &= ~(u64(1) << lane)
    _report(visit, entry, lane, select(entry.reached != 0, entry.address(lowest(entry.reached) & 63), 0))
    return u32(1)


def _report(visit: Visit, entry: Entry, lane: u32, meant: u64) -> None:
    """`meant` is an address in the memory that the lane was probably meant to stay in, or zero."""
    is_scalar: Bool = visit.plan.has(Trait.SCALAR)
    size = select(is_scalar, entry.size * (entry.enabled >> lane).count_ones().to(u32), entry.size)
    details = entry.space, entry.kind, entry.address(lane), size, meant
    note(visit, Topic.OUTSIDE, visit.number, u32(0), visit.wave.index, lane, *details)
