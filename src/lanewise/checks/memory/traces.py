"""The engine's traces, with each access vouched for once, ahead of the loop over lanes.

A trace is cut at whatever needs the supervisor. A wave that holds undefined values never enters one, as its
detour passes over them.
"""

import functools
from collections.abc import Callable, Iterator, Sequence

from lanewise import ir
from lanewise.checks.memory import races
from lanewise.checks.memory.plans import Plans
from lanewise.checks.memory.state import Kind, Shared, Visit
from lanewise.checks.memory.vouching import SORTS
from lanewise.engines.cpu import accesses
from lanewise.engines.cpu.observer import Site
from lanewise.engines.cpu.state import Step
from lanewise.engines.cpu.traces import Link, Opening, trace_handler
from lanewise.engines.cpu.traces.lanes import TraceLanes
from lanewise.engines.cpu.traces.places import Strided
from lanewise.engines.cpu.traces.wave import TraceWave
from lanewise.engines.cpu.wave import Variant
from lanewise.ir import Bool, Int, Pointer, u32, u64
from lanewise.isa.effects import Effects
from lanewise.isa.instruction import Instruction
from lanewise.isa.wave import Access, Atomic, Space


class _UnvouchedError(Exception):
    def __init__(self, number: int) -> None:
        self.number = number


def compile_traces(
    variant: Variant, plans: Plans, observer_number: int, links: Sequence[Link], opening: Opening | None
) -> Iterator[tuple[Link | None, ir.Library]]:
    """Each piece of a path, with its first link, or None if it begins with the wave's start."""
    barred = set(plans.supervised) - plans.vouchable
    barred.update(plans.rows["has_scattered"].nonzero()[0].tolist())
    while links:
        end = next((place for place, link in enumerate(links) if link.number in barred), len(links))
        if end > (0 if opening else 1):
            piece = [*links[: end - 1], links[end - 1]._replace(taken=None)]
            is_supervised = not opening and piece[0].number in plans.vouchable
            wave = functools.partial(_Wave, observer_number, piece[0].number if is_supervised else None)
            try:
                library = trace_handler(variant, piece, opening, wave)
            except _UnvouchedError as error:
                barred.add(error.number)
                continue
            yield None if opening else piece[0], library
        links, opening = links[end + 1 :], None


class _Wave(TraceWave):
    def __init__(
        self, observer_number: int, supervised_first: int | None, variant: Variant, state: Pointer,
        module: ir.Module, *, starts: bool,
    ) -> None:  # fmt: skip
        """`supervised_first` is the instruction whose place the trace takes, if that is an access."""
        super().__init__(variant, state, module, starts=starts)
        site = Site(self, observer_number)
        self._shared, self._visit = Shared(site.shared_memory), Visit(site.workgroup_memory)
        self._supervised_first = supervised_first
        self._is_storing = False
        self._unvouched: int | None = None

    def prepare(self, instruction: Instruction, number: int, effects: Effects, *, is_first: bool) -> None:
        """A store that is on record must be made, so no other instruction shares its exit."""
        self._raise_if_unvouched()
        super().prepare(instruction, number, effects, is_first=is_first)
        if self._is_storing or effects.stores:
            self._commit()

    def conclude(self, first_step: Callable[[], Pointer]) -> None:
        self._raise_if_unvouched()
        first = self._supervised_first
        super().conclude(first_step if first is None else lambda: self._supervise(u32(first)))

    def load(
        self, address: u64, size: int, *, valid: Bool | None = None, coherent: bool = False
    ) -> list[u32]:
        if valid is not None or size < 4 or not self.can_exit:
            self.give_up()
        else:
            is_sound = ir.Variable(Bool(True))
            with ir.when(address - self.launch.dispatch_address >= self._shared.kernarg_bytes):
                is_sound.value = self._vouch(Space.GLOBAL, Kind.LOAD, address, size)
            self.exit_unless(is_sound.value)
        return super().load(address, size, valid=valid, coherent=coherent)

    def new_lanes(self, enabled: u64 | None) -> TraceLanes:
        return _Lanes(self, enabled)

    def vouch_for_load(self, space: Space, address: u64, length: int) -> None:
        self.exit_unless(self._vouch(space, Kind.LOAD, address, length))

    def vouch_for_store(self, space: Space, address: u64, length: int) -> None:
        """Part of one that is declined may be on record, so it is made before another wave has a turn."""
        assert self._exit
        self._is_storing = True
        with ir.when(~self._vouch(space, Kind.STORE, address, length), likely=False):
            self._fill_rows(self._exit.affine)
            ir.leave(self._supervise(self.number))

    def _supervise(self, number: u32) -> Pointer:
        step = Step.element(self._steps, number)
        return self._shared.supervisor.call(Pointer, self.state.pointer, step.pointer)

    def _vouch(self, space: Space, kind: Kind, address: u64, length: int) -> Bool:
        voucher = (self._shared.vouchers + 8 * SORTS.index((space, kind))).load(Pointer)
        return voucher.call(u32, self.state.pointer, self.number, address, u32(length)) != 0

    def give_up(self) -> None:
        """On the current instruction, once it is over: an exception would leave its loop half emitted."""
        self._unvouched = self._known_number

    def _raise_if_unvouched(self) -> None:
        if self._unvouched is not None:
            raise _UnvouchedError(self._unvouched)

    def _commit(self, in_memory: Sequence[int] = ()) -> None:
        super()._commit(in_memory)
        if self._is_storing:
            races.end(self._visit)
            self._is_storing = False


class _Lanes(TraceLanes):
    wave: _Wave

    def atomic(self, access: Access, operation: Atomic, *data: Int) -> Int:
        self.wave.give_up()
        return super().atomic(access, operation, *data)

    def _checked_ahead(self, access: Access, *, writes: bool) -> accesses.Places | None:
        places, wave = super()._checked_ahead(access, writes=writes), self.wave
        if places is None or (isinstance(places, Strided) and places.stride != access.size):
            wave.give_up()
            return places
        with wave.ahead.extend():
            base = self._proven(u64(0) if access.base is None else access.base)
            assert base
            start = base.first + self._first_of_adjacent(access, places)
            vouch = wave.vouch_for_store if writes else wave.vouch_for_load
            vouch(access.space, start, access.size * wave.size)
        return places

    def _first_of_adjacent(self, access: Access, places: accesses.Places) -> u64:
        """Lane 0's offset, past an exit for when the others do not follow it."""
        if isinstance(places, Strided):
            form = self._proven(access.offset)
            assert form
            return u64.of(form.first.to(u64))
        listed, lanes = self._listed(access.offset), self.wave.size
        assert listed
        row, least, extent = listed
        adjacent = least + u32(range(0, access.size * lanes, access.size))
        self.wave.exit_unless((row.load(u32, lanes) == adjacent).all())
        return extent.lowest
