"""A trace's loop over lanes, which leaves out whatever one scalar can stand for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lanewise.engines.cpu import accesses
from lanewise.engines.cpu.lanes import LaneLoop
from lanewise.engines.cpu.traces.affine import Affine, Analysis
from lanewise.engines.cpu.traces.expressions import BINARY, definition
from lanewise.engines.cpu.traces.places import Extent, Listed, Strided
from lanewise.engines.cpu.traces.shortcuts import halves
from lanewise.ir import Fragment, Int, Pointer, Value, select, u32, u64
from lanewise.isa.instruction import File, Operand
from lanewise.isa.wave import Access, Atomic, Space

if TYPE_CHECKING:
    from lanewise.engines.cpu.traces.wave import TraceWave


class TraceLanes(LaneLoop):
    wave: "TraceWave"

    def __init__(self, wave: "TraceWave", enabled: u64 | None) -> None:
        super().__init__(wave, enabled)
        self._analysis = Analysis(wave.size, self._code, self.body)
        self._analysis.assume(self.id, Affine(u32(0), 1))
        self._accesses_memory = False
        self._rows: dict[str, int] = {}
        """The registers that values were loaded from, while their rows are as they were before the loop."""
        self._known_extremes: dict[str, tuple[u32, u32]] = {}

    def close(self) -> dict[Operand, u64]:
        order, uniform = list(self.masks), {}
        for mask in order:
            if form := self._proven(self.masks[mask]):
                uniform[mask] = select(form.first, u64((1 << self.wave.size) - 1), 0)
                del self.masks[mask]
        totals = uniform | (super().close() if self._stores or self.masks or self._accesses_memory else {})
        return {mask: totals[mask] for mask in order}

    def computes(self, index: int) -> bool:
        return index in self._stores

    def drop_results(self) -> None:
        self.masks.clear()
        while self._stores:
            self._stores.popitem()[1].lines.clear()

    def read(self, register: Operand, dword: int = 0, *, shift: u32 | None = None) -> u32:
        index = register.index + dword
        if index not in self._values and (form := self.wave.form_in(index)):
            start = form.first + self.first.to(u32) * form.stride if form.stride else form.first
            steps = u32([form.stride * lane % 2**32 for lane in range(self.width)])
            self._values[index] = start + steps
            self._analysis.assume(self._values[index], form)
        if index not in self._values:
            self._rows[super().read(register, dword).ref] = index
        return self._values[index]

    def write(self, register: Operand, value: u32, dword: int = 0, *, shift: u32 | None = None) -> None:
        index = register.index + dword
        with self.wave.ahead.extend():
            form = self._proven(value)
        self.wave.overwrite(index, form)
        self._rows = {ref: row for ref, row in self._rows.items() if row != index}
        if form:
            self._stores.pop(index, Fragment()).lines.clear()
            self._values.pop(index, None)
        else:
            super().write(register, value, dword)

    def load(self, access: Access) -> list[u32]:
        if places := self._checked_ahead(access, writes=False):
            return accesses.load_from(places, access.size, self.width)
        return super().load(access)

    def store(self, access: Access, dwords: Sequence[u32]) -> None:
        if places := self._checked_ahead(access, writes=True):
            accesses.store_to(places, access.size, self.width, dwords)
        else:
            super().store(access, dwords)

    def atomic(self, access: Access, operation: Atomic, *data: Int) -> Int:
        self._accesses_memory = True
        return super().atomic(access, operation, *data)

    def _form_of(self, value: Value) -> Affine | None:
        return self._analysis.form_of(value) if self._everyone and self.wave.can_exit else None

    def _proven(self, value: Value) -> Affine | None:
        """Its form, past an exit for when that does not hold."""
        form = self._form_of(value)
        if form is None:
            return None
        self.wave.exit_unless(*form.conditions)
        return form._replace(conditions=())

    def _checked_ahead(self, access: Access, *, writes: bool) -> accesses.Places | None:
        self._accesses_memory, wave = True, self.wave
        if (
            access.valid is not None
            or access.space is Space.SCRATCH
            or not (self._everyone and wave.can_exit)
        ):
            return None
        with wave.ahead.extend():
            base = self._proven(u64(0) if access.base is None else access.base)
            form = self._analysis.form_of(access.offset)
            form = form and self._analysis.unwrapped(form)
            if base is None:
                return None

            def checked(extent: Extent) -> Pointer:
                span = extent.spread + access.size
                if access.space is Space.GLOBAL:
                    return wave.reachable(base.first + extent.lowest, span, writes=writes)
                wave.exit_unless(extent.lowest + span <= wave.launch.lds_bytes.to(u64))
                return wave.workgroup.lds + extent.lowest

            if form and form.stride >= 0:
                wave.exit_unless(*form.conditions)
                start = checked(Extent(form.first.to(u64), u64(form.stride * (wave.size - 1))))
            elif listed := self._listed(access.offset):
                form, (row, least, extent) = None, listed
                start = checked(extent) + -least.to(u64)
            else:
                return None
        if form:
            return Strided(start + self.first * form.stride, form.stride, self.width)
        return Listed(start, row + 4 * self.first, self.width)

    def _listed(self, offset: Int) -> tuple[Pointer, u32, Extent] | None:
        """For a register that is in memory: its row, the least of that, and the extent of the offsets."""
        wave, low, added = self.wave, offset.ref, None
        if offset.bits == 64:
            with Fragment().extend():  # Only halves that exist already are of use.
                low, high = (half.ref for half in halves(low, self.width) or (offset, offset))
            if high not in self._rows:
                return None
        elif (match := BINARY.fullmatch(definition(low))) and match[1] == "add":
            low, added = match[3], self._proven(u32.named(match[4], self.width))
            if added is None or added.stride:
                return None
        if low not in self._rows:
            return None
        least, most = self._extremes(low)
        lowest, spread = (least + added.first if added else least).to(u64), (most - least).to(u64)
        wave.exit_unless(lowest + spread <= u32.highest)
        if offset.bits == 64:
            upper, other = self._extremes(high)
            wave.exit_unless(upper == other)
            lowest |= upper.to(u64) << 32
        return wave.register_row(Operand(File.VECTOR, self._rows[low])), least, Extent(lowest, spread)

    def _extremes(self, ref: str) -> tuple[u32, u32]:
        if ref not in self._known_extremes:
            row = self.wave.register_row(Operand(File.VECTOR, self._rows[ref]))
            values = row.load(u32, self.wave.size, align=4 * self.width)
            self._known_extremes[ref] = values.reduce("min"), values.reduce("max")
        return self._known_extremes[ref]
