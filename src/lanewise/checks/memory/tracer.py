"""Run a memory instruction's meaning without touching memory, to list its accesses.

For a wave's twin, the tracer also fills the registers, with whatever `Trace.examine` says was loaded.
"""

from collections.abc import Iterator, Sequence

from lanewise import ir
from lanewise.checks.memory.state import Entry, Kind, Trace, Visit
from lanewise.engines.cpu.handlers import template_of
from lanewise.engines.cpu.lanes import LaneLoop
from lanewise.engines.cpu.state import Step
from lanewise.engines.cpu.wave import CpuWave, Variant
from lanewise.ir import Bool, Int, Pointer, select, u32, u64
from lanewise.isa.forms.kinds import join, split
from lanewise.isa.forms.registry import execute
from lanewise.isa.instruction import Instruction, Operand
from lanewise.isa.wave import Access, Atomic, Lanes, Space


def compile_tracer(variant: Variant, instruction: Instruction) -> ir.Library:
    """`tracer(wave, step, visit, trace)`, which serves all instructions of this one's shape."""
    template = template_of(instruction)

    def tracer(state: Pointer, step: Pointer, visit: Pointer, trace: Pointer) -> Pointer:
        wave = _TracingWave(variant, state, Visit(visit), Trace(trace))
        wave.begin_step(template, Step(step))
        execute(wave, template)
        return wave.finish()

    module = ir.Module(ir.host_machine())
    module.define(tracer)
    return ir.Library(module, ir.Effort.LIGHT)


class _TracingWave(CpuWave):
    """Each loop over lanes runs once to list addresses, and again if something needs the loaded data."""

    def __init__(self, variant: Variant, state: Pointer, visit: Visit, trace: Trace) -> None:
        super().__init__(variant, state)
        self._visit, self.trace = visit, trace
        self._is_twin = trace.is_twin != 0

    def lanes(self, *, everyone: bool = False) -> Iterator[Lanes]:
        yield from super().lanes(everyone=everyone)
        self.flush()

    def open_lanes(self, everyone: bool) -> list[LaneLoop]:
        self._tracing = _TracingLanes(self, None if everyone else self.read_wide(self.exec))
        return [self._tracing]

    def close_lanes(self) -> dict[Operand, u64]:
        lanes = self._tracing
        kinds = {kind for kind, _ in lanes.accesses}
        is_move = {Kind.LOAD, Kind.STORE} <= kinds
        repeats = Bool(True) if is_move else self._is_twin & Bool(kinds != {Kind.STORE})
        for further, (kind, access) in enumerate(lanes.accesses):
            self._describe(self.trace.entry(lanes.number, further), kind, access.space, access.size)

        def examine(*chosen: Kind) -> None:
            for further, (kind, _) in enumerate(lanes.accesses):
                if kind in chosen:
                    self._examine(self.trace.entry(lanes.number, further), lanes.number + further)

        with ir.when(Bool(True) if kinds else self._is_twin), ir.forever() as passes:
            lanes.close()
            passes.exit_if(lanes.is_repeat.value)
            examine(Kind.LOAD, Kind.ATOMIC)
            passes.exit_if(~repeats)
            lanes.delivers.value, lanes.is_repeat.value = self._is_twin, Bool(True)
        examine(Kind.STORE)
        self.trace.count = lanes.number + len(lanes.accesses)
        return {}

    def load(
        self, address: u64, size: int, *, valid: Bool | None = None, coherent: bool = False
    ) -> list[u32]:
        count, number = -(-size // 4), self.trace.count
        entry = self.trace.entry(number)
        is_argument = address - self.launch.dispatch_address < self._visit.shared.kernarg_bytes
        with ir.when(self._is_twin | ~is_argument):
            self._describe(entry, Kind.LOAD, Space.GLOBAL, min(size, 4))
            entry.addresses.store(address + u64(range(0, 4 * count, 4)))
            entry.enabled = select(Bool(True) if valid is None else valid, u64((1 << count) - 1), 0)
            self._examine(entry, number)
            self.trace.count = number + 1
        return [entry.dword(u32(dword), 0).load(u32) for dword in range(count)]

    def store_scalar(self, register: Operand, value: u32, dword: int) -> None:
        # Under VSKIP, EXEC is cleared and then put back.
        if register != self.exec:
            value = select(self._is_twin, value, self.load_scalar(register, dword))
        super().store_scalar(register, value, dword)

    def _describe(self, entry: Entry, kind: Kind, space: Space, size: int) -> None:
        entry.kind, entry.space, entry.size, entry.enabled = kind, space.value, size, 0

    def _examine(self, entry: Entry, number: u32) -> None:
        self.trace.examine.call(u32, self._visit.pointer, entry.pointer, number)


class _TracingLanes(LaneLoop):
    def __init__(self, wave: _TracingWave, enabled: u64 | None) -> None:
        self._trace, self.number = wave.trace, wave.trace.count
        self.is_repeat, self.delivers = ir.Variable(Bool(False)), ir.Variable(Bool(False))
        self.accesses: list[tuple[Kind, Access]] = []
        super().__init__(wave, enabled)

    def write(self, register: Operand, value: u32, dword: int = 0, *, shift: u32 | None = None) -> None:
        with ir.when(self.delivers.value):
            super().write(register, value, dword, shift=shift)
        self._stores.clear()
        self._values.clear()

    def load(self, access: Access) -> list[u32]:
        return self._list(Kind.LOAD, access, ())

    def store(self, access: Access, dwords: Sequence[u32]) -> None:
        self._list(Kind.STORE, access, dwords)

    def atomic(self, access: Access, operation: Atomic, *data: Int) -> Int:
        return join(self._list(Kind.ATOMIC, access, [dword for each in data for dword in split(each)]))

    def _list(self, kind: Kind, access: Access, dwords: Sequence[u32]) -> list[u32]:
        """Returns the entry's data, as it was before."""
        with self.wave.ahead.extend():
            entry = self._trace.entry(self.number, len(self.accesses))
        self.accesses.append((kind, access))
        enabled = self.active if access.valid is None else self.active & access.valid
        bits = enabled.pack().to(ir.UNSIGNED[self.width])
        (entry.pointer + Entry.enabled.offset + (self.first >> 3)).store(bits)
        places = [entry.dword(self.first, dword) for dword in range(4)]
        before = [select(enabled, place.load(u32, self.width), 0) for place in places[: -(-access.size // 4)]]
        with ir.when(bits != 0):
            addresses = access.offset.splat(self.width).to(u64)
            (entry.addresses + 8 * self.first).store(
                addresses if access.base is None else addresses + access.base
            )
            for place, dword in zip(places, dwords, strict=False):
                place.store(dword.splat(self.width))
        return before
