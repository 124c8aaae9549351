"""Loads, stores and atomics, each checked against the memory that the kernel may touch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from lanewise import ir
from lanewise.engines.atomics import apply_atomic
from lanewise.engines.cpu.state import CACHED_RANGES, Range
from lanewise.engines.faults import Fault
from lanewise.ir import Bool, Int, Pointer, i64, select, u32, u64
from lanewise.isa.wave import Access, Atomic, Space

if TYPE_CHECKING:
    from lanewise.engines.cpu.lanes import LaneLoop
    from lanewise.engines.cpu.wave import CpuWave

IntT = TypeVar("IntT", bound=Int)


class Places(Protocol):
    """Where some lanes read or write, once that is checked."""

    @property
    def first(self) -> Pointer: ...

    def are_adjacent(self, size: int) -> Bool: ...

    def each(self, spare: Pointer) -> list[Pointer]: ...


class _Places(NamedTuple):
    """Lane i is at `base + offsets[i]`, and may be touched if `enabled[i]`."""

    base: Pointer
    offsets: Int
    enabled: Bool

    @property
    def first(self) -> Pointer:
        return self.base + self.offsets[0]

    def are_adjacent(self, size: int) -> Bool:
        steps = type(self.offsets)([size * lane for lane in range(self.offsets.width)])
        first = self.offsets[0]
        wraps = first > type(first).highest - size * self.offsets.width
        return ((self.offsets == first + steps) & self.enabled).all() & ~wraps

    def each(self, spare: Pointer) -> list[Pointer]:
        """A pointer for every lane. Those that are not enabled get `spare`, which saves a branch."""
        offsets = select(self.enabled, self.offsets.to(u64), spare.address - self.base.address)
        return [self.base + offset for offset in elements(offsets)]


def elements(vector: IntT) -> list[IntT]:
    """A trip through memory is faster than extracting every element of a register."""
    size, buffer = vector.bits // 8, _spilled(vector)
    return [
        (buffer + size * lane).load(type(vector), align=size, volatile=True) for lane in range(vector.width)
    ]


def _spilled(vector: Int) -> Pointer:
    buffer = ir.stack(vector.bits // 8 * vector.width)
    buffer.store(vector, align=32, volatile=True)
    return buffer


def load(lanes: "LaneLoop", access: Access) -> list[u32]:
    if access.valid is None:
        return _load(lanes, access)
    dwords = [ir.Variable(u32(0).splat(lanes.width)) for _ in range(_shape(access.size)[1])]
    with ir.when((lanes.active & access.valid).any()):
        for dword, value in zip(dwords, _load(lanes, access), strict=True):
            dword.value = value
    return [dword.value for dword in dwords]


def store(lanes: "LaneLoop", access: Access, dwords: Sequence[u32]) -> None:
    with ir.when(Bool(True) if access.valid is None else (lanes.active & access.valid).any()):
        store_to(_checked(lanes, access, writes=True), access.size, lanes.width, dwords)


def _load(lanes: "LaneLoop", access: Access) -> list[u32]:
    places = _checked(lanes, access, writes=False)
    if access.coherent:
        lanes.wave.pause()
    return load_from(places, access.size, lanes.width)


def load_from(places: Places, size: int, width: int) -> list[u32]:
    kind, count = _shape(size)
    zeros = ir.table(u32, [0] * 4)
    if count > 1:
        return _transposed([place.load(u32, count) for place in places.each(zeros)])
    values = ir.Variable(kind(0).splat(width))
    with ir.when(places.are_adjacent(size)) as adjacent:
        values.value = places.first.load(kind, width)
    with adjacent.otherwise():
        values.value = ir.concatenate([place.load(kind) for place in places.each(zeros)])
    return [values.value.to(u32)]


def store_to(places: Places, size: int, width: int, dwords: Sequence[u32]) -> None:
    kind, count = _shape(size)
    values = ir.concatenate([dword.to(kind).splat(width) for dword in dwords])

    def scatter() -> None:
        for lane, place in enumerate(places.each(ir.stack(16))):
            place.store(values.shuffle(range(lane, count * width, width)))

    if count > 1:
        scatter()
        return
    with ir.when(places.are_adjacent(size)) as adjacent:
        places.first.store(values)
    with adjacent.otherwise():
        scatter()


def atomic(lanes: "LaneLoop", access: Access, operation: Atomic, data: Sequence[Int]) -> Int:
    base, offsets, enabled = _checked(lanes, access, writes=True)
    if access.coherent:
        lanes.wave.pause()
    kind = type(data[0])
    # Picking an element of a vector by a variable would store the whole vector each time.
    listed_offsets, old, *listed_data = map(
        _spilled, (offsets, kind(0).splat(lanes.width), *(values.splat(lanes.width) for values in data))
    )
    enabled_bits = enabled.pack()
    with ir.loop(lanes.width) as counter, ir.when(enabled_bits.bit(counter)):
        lane = counter.to(u32)
        place = base + (listed_offsets + lane * (offsets.bits // 8)).load(type(offsets))
        own_data = [(listed + lane * (kind.bits // 8)).load(kind) for listed in listed_data]
        if access.space is Space.GLOBAL:
            misaligned = place.address % access.size != 0
            lanes.wave.fail_if(
                misaligned, Fault.MISALIGNED_ATOMIC, place.address, access.size, lanes.id[lane]
            )
            before = apply_atomic(place, operation, own_data)
        else:  # One thread runs all of a workgroup.
            before = place.load(kind)
            place.store(operation.update(before, *own_data))
        (old + lane * (kind.bits // 8)).store(before)
    return old.load(kind, lanes.width)


def scalar_load(wave: "CpuWave", address: u64, size: int, valid: Bool | None) -> list[u32]:
    enabled = Bool(True) if valid is None else valid
    _check_global(wave, address, size, enabled, u32(0), writes=False)
    place = select(enabled, Pointer.at(address), ir.table(u32, [0] * 16))
    kind, count = _shape(size)
    return [(place + 4 * dword).load(kind).to(u32) for dword in range(count)]


def _shape(size: int) -> tuple[type[Int], int]:
    return (u32, size // 4) if size >= 4 else (ir.UNSIGNED[8 * size], 1)


def _transposed(rows: Sequence[u32]) -> list[u32]:
    """From each lane's dwords to each dword's lanes, by shuffles that stay inside 16 bytes where they can."""
    count, width = rows[0].width, len(rows)
    if count == 2:
        pairs = [row.view(u64) for row in rows]
        low, high = (
            ir.concatenate([pairs[n] for n in range(width) if n & 2 == half]).view(u32) for half in (0, 2)
        )
        return [_within_quads(low, high, (dword, dword + 2, dword + 4, dword + 6)) for dword in range(2)]
    quads = [row.shuffle([0, 1, 2, count - 1]) for row in rows]
    a, b, c, d = (ir.concatenate(quads[start::4]) for start in range(4))
    columns = []
    for picks in (0, 4, 1, 5), (2, 6, 3, 7):
        upper, lower = _within_quads(a, b, picks), _within_quads(c, d, picks)
        columns += [_within_quads(upper, lower, (0, 1, 4, 5)), _within_quads(upper, lower, (2, 3, 6, 7))]
    return columns[:count]


def _within_quads(first: u32, second: u32, picks: Sequence[int]) -> u32:
    """Picks 0 to 3 are from each four elements of `first`, and 4 to 7 from those of `second`."""
    width = first.width
    return first.shuffle(
        [quad + pick % 4 + pick // 4 * width for quad in range(0, width, 4) for pick in picks], second
    )


def _checked(lanes: "LaneLoop", access: Access, *, writes: bool) -> _Places:
    wave = lanes.wave
    offsets: Int = access.offset.splat(lanes.width)
    enabled = lanes.active if access.valid is None else lanes.active & access.valid
    for observer, site in wave.sites():
        observer.before_access(site, lanes, access, enabled, writes)

    if access.space is Space.GLOBAL:
        base = u64(0) if access.base is None else access.base
        _check_global(wave, base + offsets.to(u64), access.size, enabled, lanes.id[0], writes=writes)
        return _Places(Pointer.at(base), offsets, enabled)

    assert isinstance(offsets, u32)
    with wave.ahead.extend():
        limit = wave.launch.lds_bytes if access.space is Space.LDS else wave.launch.scratch_bytes
        memory = wave.workgroup.lds if access.space is Space.LDS else wave.state.scratch
        starts = limit.saturating_sub(access.size - 1)
    inside = offsets < starts
    if access.space is Space.LDS:
        return _Places(memory, offsets, enabled & inside)
    outside = (enabled & ~inside).pack()
    culprit = outside.trailing_zeros().to(u32)
    wave.fail_if(outside != 0, Fault.SCRATCH, offsets[culprit].to(u64), access.size, lanes.id[culprit])
    return _Places(memory, offsets + lanes.id * limit, enabled)


def _check_global(
    wave: "CpuWave", addresses: u64, size: int, enabled: Bool, first_lane: u32, *, writes: bool
) -> None:
    known = known_range(wave, writes=writes)
    unknown = enabled & is_outside(known, addresses, size)
    with ir.when(unknown.any(), likely=False):
        culprit = first_refused(wave, known, addresses, unknown.pack(), size, writes=writes)
        lane = culprit.to(u32)
        wave.fail_if(
            culprit >= 0, Fault.STORE if writes else Fault.LOAD, addresses[lane], size, first_lane + lane
        )


def known_range(wave: "CpuWave", *, writes: bool) -> Range:
    """Where the current instruction was last found to be within bounds."""
    ranges = wave.workgroup.writable if writes else wave.workgroup.readable
    return Range.element(ranges, wave.number % CACHED_RANGES)


def is_outside(known: Range, addresses: u64, size: u64 | int) -> Bool:
    start = known.start
    return addresses - start >= (known.end - start).saturating_sub(size - 1)


def first_refused(
    wave: "CpuWave", known: Range, addresses: u64, lanes: u64, size: u64 | int, *, writes: bool
) -> i64:
    """Of these lanes, the first that is out of bounds, or -1. It updates `known`."""
    listed = ir.stack(8 * addresses.width)
    listed.store(addresses)
    arguments = (wave.launch.pointer, known.pointer, listed, lanes, u64.of(size), u64(writes))
    return wave.launch.admit.call(i64, *arguments)
