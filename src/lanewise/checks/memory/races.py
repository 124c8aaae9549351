"""Keep the last accesses to each byte, and find those that nothing orders.

Memory is in lines, each with a layer for reads and one for writes. A layer is one cell until an access
covers only part of it, and is then split as finely as that needs. So a whole line costs one cell.
"""

import contextlib
from enum import IntEnum, IntFlag, auto

from lanewise import ir
from lanewise.checks.memory import marks
from lanewise.checks.memory.native import leave_if, rare_routine, routine
from lanewise.checks.memory.notes import Topic, note
from lanewise.checks.memory.ordering import Order, order_of
from lanewise.checks.memory.state import Entry, Habit, Kind, Plan, Pool, Stamp, Trait, Visit
from lanewise.ir import Array, Bool, Field, Pointer, Struct, select, u8, u32, u64
from lanewise.ir.control import locked
from lanewise.isa.wave import Space

_LINE_BITS = 8
LINE_BYTES = 1 << _LINE_BITS
MOST_CELLS = 1 << 28
CELLS_PER_LINE = 2 * 2 * LINE_BYTES
"""If both layers are split again and again, down to bytes."""
STORING_SLOTS, STORING_SLOT_BYTES = 1024, 64
_WAVE_SHIFT, _NUMBER_SHIFT = 5, 10


class Tag(IntFlag):
    """The low bits of a stamp's tag. The wave's index and the instruction's number follow."""

    UPDATE = auto()
    ATOMIC = auto()
    """An update, or a load or a store that is known to be atomic."""
    LONE = auto()
    """All its lanes had one address."""
    READ_BEFORE = auto()
    """So a cache may hold the value from before this write."""
    SAME_VALUE = auto()
    """It wrote what another wave had written."""


class Layer(IntEnum):
    READS = 0
    WRITES = auto()


class Cell(Struct):
    """The last access, and an earlier one that is not known to precede it."""

    stamps = Array(Stamp, 2)

    def stamp(self, which: int) -> Stamp:
        return Stamp.element(self.stamps, which)


class Line(Struct):
    lock = Field(u32)
    splits = Array(u32, 2)
    """For each layer, where its cells are in the pool, times 16, plus how often it was halved."""
    padding = Field(u32)
    whole = Array(Cell, 2)
    """For a layer that is not split."""


class _Cells:
    def __init__(self, pool: Pool, line: Line, layer: Layer) -> None:
        split = (line.splits + 4 * layer).load(u32)
        self.shift = _LINE_BITS - (split & 15)
        own = Cell.element(line.whole, layer).pointer
        self.first = select(split == 0, own, Cell.element(pool.cells, split >> 4).pointer)

    def at(self, index: ir.Int) -> Cell:
        return Cell.element(self.first, index)

    def covering(self, start: u32, end: u32) -> contextlib.AbstractContextManager[ir.i64]:
        return ir.loop((end - 1 >> self.shift) + 1, start=start >> self.shift)


class _Run(Struct):
    """Adjacent lanes of an entry, and the line that they have come to."""

    visit_at = Field(Pointer)
    entry_at = Field(Pointer)
    lane = Field(u32)
    skipped = Field(u32)
    """Added to an offset in the line, it gives one in the run."""


def begin(visit: Visit, kind: u32, is_global: Bool, is_lone: Bool) -> None:
    flags = select(kind == Kind.ATOMIC, u32(Tag.UPDATE | Tag.ATOMIC), 0) | select(is_lone, u32(Tag.LONE), 0)
    flags |= select(visit.plan.has(Trait.WORKGROUP_SCOPE | Trait.POLLS | Trait.SEEDS), u32(Tag.ATOMIC), 0)
    visit.tag = visit.number << _NUMBER_SHIFT | visit.wave.index << _WAVE_SHIFT | flags
    with ir.when((kind == Kind.STORE) & is_global):
        _storing(visit, visit.id).store(_moment(visit.id, visit.time), align=8, volatile=True)
        visit.is_storing = 1


def end(visit: Visit) -> None:
    """The instruction has run."""
    with ir.when(visit.is_storing != 0):
        _storing(visit, visit.id).store(u64(0), align=8, volatile=True)
        visit.is_storing = 0


@routine
def check_lds(visit: Visit, entry: Entry, lane: u32, lines: Pointer, offset: u64, length: u32) -> None:
    _check(visit, entry, lane, lines, offset, length, is_shared=False)


@routine
def check_global(visit: Visit, entry: Entry, lane: u32, lines: Pointer, offset: u64, length: u32) -> None:
    _check(visit, entry, lane, lines, offset, length, is_shared=True)


def _check(
    visit: Visit, entry: Entry, lane: u32, lines: Pointer, offset: u64, length: u32, *, is_shared: bool
) -> None:
    pool = Pool(visit.shared.pool if is_shared else visit.pool)
    run = _Run(ir.stack(_Run.dtype.itemsize))
    run.visit_at, run.entry_at, run.lane = visit.pointer, entry.pointer, lane
    stop = offset + length.to(u64)
    with ir.loop(stop, start=offset & -LINE_BYTES, step=LINE_BYTES) as counter:
        base = counter.to(u64)
        line = Line.element(lines, base >> _LINE_BITS)
        start, end = offset.saturating_sub(base).to(u32), (stop - base).min(LINE_BYTES).to(u32)
        run.skipped = (base - offset).to(u32)
        with locked(line.pointer) if is_shared else contextlib.nullcontext():
            with ir.when(entry.kind == Kind.LOAD) as reading:
                _read(visit, run, pool, line, start, end)
            with reading.otherwise():
                _write(visit, run, pool, line, start, end)


def record_uncontested(
    visit: Visit, kind: Kind, lines: Pointer, offset: u64, length: u32, *, is_shared: bool
) -> Bool:
    """As `_check`, but it stops at the first line in which there is anything to judge, and is then false."""
    pool, is_calm = Pool(visit.shared.pool if is_shared else visit.pool), ir.Variable(Bool(True))
    stop = offset + length.to(u64)
    with ir.loop(stop, start=offset & -LINE_BYTES, step=LINE_BYTES) as counter, ir.when(is_calm.value):
        base = counter.to(u64)
        line = Line.element(lines, base >> _LINE_BITS)
        start, end = offset.saturating_sub(base).to(u32), (stop - base).min(LINE_BYTES).to(u32)
        with locked(line.pointer) if is_shared else contextlib.nullcontext():
            for layer in [Layer.WRITES] if kind is Kind.LOAD else Layer:
                cells = _Cells(pool, line, layer)
                with cells.covering(start, end) as index:
                    is_calm.value &= ~_has_stranger(visit, cells.at(index))
            with ir.when(is_calm.value):
                if kind is Kind.LOAD:
                    _record_read(visit, pool, line, start, end)
                else:
                    _write(visit, None, pool, line, start, end)
    return is_calm.value


def _read(visit: Visit, run: _Run, pool: Pool, line: Line, start: u32, end: u32) -> None:
    writes = _Cells(pool, line, Layer.WRITES)
    with writes.covering(start, end) as index:
        cell = writes.at(index)
        with ir.when(_has_stranger(visit, cell) & (cell.stamp(0).tag & Tag.SAME_VALUE == 0), likely=False):
            _judge(run, cell, Bool(True), start.max(index.to(u32) << writes.shift), end)
    _record_read(visit, pool, line, start, end)


def _record_read(visit: Visit, pool: Pool, line: Line, start: u32, end: u32) -> None:
    with ir.when(_split(pool, line, Layer.READS, start | end)):
        reads = _Cells(pool, line, Layer.READS)
        with reads.covering(start, end) as index:
            _record(visit, reads.at(index), visit.tag)


def _write(visit: Visit, run: _Run | None, pool: Pool, line: Line, start: u32, end: u32) -> None:
    """Without a run, the cells are known to hold no stranger."""
    with ir.when(_split(pool, line, Layer.WRITES, start | end)):
        writes, reads = _Cells(pool, line, Layer.WRITES), _Cells(pool, line, Layer.READS)
        with writes.covering(start, end) as index:
            cell, tag = writes.at(index), ir.Variable(visit.tag)
            first, last = index.to(u32) << writes.shift, index.to(u32) + 1 << writes.shift
            if run:
                with ir.when(_has_stranger(visit, cell), likely=False):
                    tag.value |= _judge(run, cell, Bool(True), first, last)
            with ir.when(tag.value & Tag.SAME_VALUE == 0), reads.covering(first, last) as other:
                read = reads.at(other)
                tag.value |= select(read.stamp(0).time != 0, u32(Tag.READ_BEFORE), 0)
                if run:
                    with ir.when(_has_stranger(visit, read), likely=False):
                        _judge(run, read, Bool(False), first.max(other.to(u32) << reads.shift), last)
            _record(visit, cell, tag.value)


def _wave_of(tag: u32) -> u32:
    return tag >> _WAVE_SHIFT & (1 << _NUMBER_SHIFT - _WAVE_SHIFT) - 1


def _is_stranger(visit: Visit, stamp: Stamp) -> Bool:
    """Whether the workgroup's own clocks fail to put it before this access."""
    known = (visit.clock.seen + 4 * _wave_of(stamp.tag)).load(u32)
    return stamp.time > select(stamp.workgroup == visit.id, known, 0)


def _has_stranger(visit: Visit, cell: Cell) -> Bool:
    return _is_stranger(visit, cell.stamp(0)) | _is_stranger(visit, cell.stamp(1))


def _record(visit: Visit, cell: Cell, tag: u32) -> None:
    """Of the two before it, the one from another workgroup is kept, since no barrier will order that."""
    last, earlier = cell.stamp(0), cell.stamp(1)
    hides_plain_access = (tag & ~last.tag & Tag.ATOMIC != 0) & (last.time != 0)
    with ir.when(_is_stranger(visit, last) | hides_plain_access):
        is_dispensable = (earlier.time == 0) | (earlier.workgroup == visit.id)
        with ir.when((last.workgroup != visit.id) | is_dispensable):
            earlier.workgroup, earlier.time, earlier.tag = last.workgroup, last.time, last.tag
    last.workgroup, last.time, last.tag = visit.id, visit.time, tag


def _split(pool: Pool, line: Line, layer: Layer, bounds: u32) -> Bool:
    """Make cells that these bounds do not cut. It is false if there is no room for them."""
    halvings = _LINE_BITS - (bounds | LINE_BYTES).trailing_zeros()
    split, is_done = line.splits + 4 * layer, ir.Variable(Bool(True))
    with ir.when(split.load(u32) & 15 < halvings, likely=False):
        cells = _Cells(pool, line, layer)
        is_done.value = _divide(pool, split, cells.first, halvings)
    return is_done.value


@rare_routine
def _divide(pool: Pool, split: Pointer, old: Pointer, halvings: u32) -> Bool:
    count, further = u64(1) << halvings, halvings - (split.load(u32) & 15)
    first = (pool.pointer + Pool.used.offset).atomic("add", count)
    leave_if(first + count > pool.capacity, Bool(False))
    with ir.loop(count) as index:
        cell = Cell.element(old, index >> further).pointer.load(u64, Cell.dtype.itemsize // 8)
        Cell.element(pool.cells, first + index.to(u64)).pointer.store(cell)
    split.store(first.to(u32) << 4 | halvings)
    return Bool(True)


class _Party:
    """One of two accesses to the same bytes."""

    def __init__(self, visit: Visit, tag: u32, writes: Bool, in_lds: Bool, together: Bool) -> None:
        self.plan = plan = Plan.element(visit.shared.plans, tag >> _NUMBER_SHIFT)
        self.writes, self.is_lone = writes, tag & Tag.LONE != 0
        self.is_update = tag & Tag.UPDATE != 0
        # A volatile access to LDS may carry scope bits, which mean nothing there.
        has_scope = ~in_lds & select(together, plan.has(Trait.WORKGROUP_SCOPE), plan.has(Trait.DEVICE_SCOPE))
        self.is_atomic = self.is_update | has_scope | plan.has(Trait.SEEDS) | together & plan.has(Trait.POLLS)
        is_unmarked = in_lds | visit.shared.has(Habit.UNMARKED_STORES)
        self.may_be_atomic = writes & plan.has(Trait.NARROW) & is_unmarked

    def may_signal(self, other: "_Party") -> Bool:
        """Whether it looks like the store that a spinning load, or a lock's swap, waits for."""
        waits = ~other.writes & other.is_atomic | self.is_lone & other.plan.has(Trait.EXCHANGES)
        return self.may_be_atomic & waits


@rare_routine
def _judge(run: _Run, cell: Cell, holds_writes: Bool, start: u32, end: u32) -> u32:
    """Report each of the cell's accesses that races with this one. Returns Tag.SAME_VALUE, or zero."""
    visit, entry, same_value = Visit(run.visit_at), Entry(run.entry_at), ir.Variable(u32(0))
    in_lds = entry.is_in(Space.LDS)
    with ir.loop(2) as which:
        stamp = Stamp.element(cell.stamps, which)
        with ir.when(_is_stranger(visit, stamp)):
            together = stamp.workgroup == visit.id
            own = _Party(visit, visit.tag, entry.kind != Kind.LOAD, in_lds, together)
            other = _Party(visit, stamp.tag, holds_writes, in_lds, together)
            are_atomic = own.is_atomic & other.is_atomic | own.may_signal(other) | other.may_signal(own)
            order = ir.Variable(select(are_atomic, u32(Order.FULL), Order.NONE))
            with ir.when(~are_atomic & ~together):
                needs_fence = holds_writes & ~other.is_atomic & ~(own.may_be_atomic & other.may_be_atomic)
                order.value = order_of(visit, stamp.workgroup, _wave_of(stamp.tag), stamp.time, needs_fence)
            may_be_stale = ~own.writes & ~own.is_atomic & (stamp.tag & Tag.READ_BEFORE != 0)
            with ir.when(order.value < select(may_be_stale, u32(Order.FULL), Order.UNACQUIRED)):
                byte = ir.Variable(start)
                with ir.when(holds_writes & (entry.kind == Kind.STORE) & ~other.is_update):
                    byte.value = _first_change(run, stamp, start, end)
                with ir.when(byte.value == end) as unchanged:
                    same_value.value = Tag.SAME_VALUE
                with unchanged.otherwise():
                    _report(run, stamp, holds_writes, byte.value, order.value)
    return same_value.value


@routine
def _first_change(run: _Run, stamp: Stamp, start: u32, end: u32) -> u32:
    """The first byte that a store changes, or else `end`."""
    visit, entry = Visit(run.visit_at), Entry(run.entry_at)
    with ir.when(stamp.workgroup != visit.id):
        # Another thread has stamped its store and is about to make it, so its value cannot be known.
        moment = _storing(visit, stamp.workgroup).load(u64, align=8, volatile=True)
        leave_if(moment == _moment(stamp.workgroup, stamp.time), end)
        ir.fence()
    memory = marks.memory_of(visit, entry, run.lane)
    with ir.loop(end, start=start) as counter:
        byte = counter.to(u32) + run.skipped
        lane, within = run.lane + byte // entry.size, byte % entry.size
        new = (entry.dword(lane, within >> 2) + (within & 3)).load(u8)
        leave_if(new != (memory + byte).load(u8), counter.to(u32))
    return end


def _storing(visit: Visit, workgroup: u32) -> Pointer:
    return visit.shared.storing + workgroup % STORING_SLOTS * STORING_SLOT_BYTES


def _moment(workgroup: u32, time: u32) -> u64:
    return workgroup.to(u64) << 32 | time.to(u64)


def _report(run: _Run, stamp: Stamp, holds_writes: Bool, byte_in_line: u32, order: u32) -> None:
    visit, entry, byte = Visit(run.visit_at), Entry(run.entry_at), byte_in_line + run.skipped
    other_kind = select(stamp.tag & Tag.UPDATE != 0, Kind.ATOMIC, holds_writes.to(u32))
    address = entry.address(run.lane) + byte.to(u64)
    details = entry.space, entry.kind, address, other_kind, stamp.workgroup, _wave_of(stamp.tag), order
    lane = run.lane + byte // entry.size
    note(visit, Topic.RACE, visit.number, stamp.tag >> _NUMBER_SHIFT, visit.wave.index, lane, *details)
