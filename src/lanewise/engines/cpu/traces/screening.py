"""Which instructions a trace can hold: those that neither wait, nor yield, nor choose registers by number."""

from collections.abc import Iterator
from typing import NoReturn

from lanewise import ir
from lanewise.engines.cpu.wave import Variant
from lanewise.ir import Bool, u32, u64
from lanewise.isa.effects import Effects, NotingLanes, NotingWave
from lanewise.isa.forms.registry import execute
from lanewise.isa.instruction import Flow, Instruction, Operand, Unit
from lanewise.isa.wave import Access, Lanes


class _UntraceableError(Exception):
    pass


def traceable_effects(variant: Variant, instruction: Instruction) -> Effects | None:
    if instruction.flow in (Flow.CALL, Flow.INDIRECT) or instruction.skippable:
        return None
    if variant.exact and instruction.unit is Unit.MATRIX:
        return None
    wave = _Wave(variant.target, variant.wave_size)
    try:
        with ir.discarded():
            execute(wave, instruction)
    except _UntraceableError:
        return None
    return wave.effects


def _refuse(*arguments: object, **keywords: object) -> NoReturn:
    raise _UntraceableError


def _refuse_if(condition: bool) -> None:
    if condition:
        _refuse()


class _Lanes(NotingLanes):
    def note_read(self, operand: Operand, dword: int | None = None, shift: u32 | None = None) -> u32:
        _refuse_if(shift is not None)
        return u32(0)

    def note_write(self, operand: Operand, dword: int | None = None, shift: u32 | None = None) -> None:
        _refuse_if(shift is not None)

    def load(self, access: Access) -> list[u32]:
        _refuse_if(access.coherent)
        return super().load(access)


class _Wave(NotingWave):
    def lanes(self, *, everyone: bool = False) -> Iterator[Lanes]:
        if not everyone:
            self.note_read(self.exec)
        yield _Lanes(self.effects)

    def load(
        self, address: u64, size: int, *, valid: Bool | None = None, coherent: bool = False
    ) -> list[u32]:
        _refuse_if(coherent)
        return super().load(address, size)

    read_indexed = write_indexed = repeat = jump = trap = fence = pause = nanoseconds = _refuse
    signal_barrier = wait_at_barrier = barrier_counts = set_barrier_counts = join_barrier = _refuse
    wait_at_named_barrier = signal_cluster_barrier = wait_at_cluster_barrier = _refuse
