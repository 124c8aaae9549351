"""What an instruction reads and writes, found by running its meaning on a wave that only takes notes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from lanewise import ir
from lanewise.ir import Bool, Int, u32, u64
from lanewise.isa.forms.registry import execute
from lanewise.isa.instruction import NULL_INDEX, Condition, File, Instruction, Operand
from lanewise.isa.wave import (
    VECTOR_REGISTER_COUNT,
    Access,
    Atomic,
    BarrierCounts,
    Lanes,
    Space,
    Wave,
    require_shift,
)
from lanewise.targets import Target

if TYPE_CHECKING:
    from lanewise.matrix import MatrixOp


class Register(NamedTuple):
    file: File
    number: int


SCC = Register(File.CONDITION, Condition.SCC.value)


@dataclass
class Effects:
    """Implicit operands are included. An indexed operand counts as every register that it could be."""

    reads: set[Register] = field(default_factory=set)
    writes: set[Register] = field(default_factory=set)
    loads: set[Space] = field(default_factory=set)
    stores: set[Space] = field(default_factory=set)
    matrix: "MatrixOp | None" = None


def effects(instruction: Instruction, target: Target, wave_size: int) -> Effects:
    wave = NotingWave(target, wave_size)
    with ir.discarded():
        execute(wave, instruction)
    return wave.effects


def registers_of(operand: Operand, dword: int | None = None, shift: u32 | None = None) -> set[Register]:
    require_shift(operand, shift)
    dwords = range(operand.dwords) if dword is None else range(dword, dword + 1)
    is_null = operand.file is File.SCALAR and operand.index == NULL_INDEX
    if operand.file not in (File.VECTOR, File.SCALAR) or operand.index < 0 or is_null:
        return set()
    stop = operand.index + dwords.stop if shift is None else VECTOR_REGISTER_COUNT
    return {Register(operand.file, number) for number in range(operand.index + dwords.start, stop)}


class _Notes:
    def __init__(self, effects: Effects) -> None:
        self.effects = effects

    def note_read(self, operand: Operand, dword: int | None = None, shift: u32 | None = None) -> u32:
        self.effects.reads |= registers_of(operand, dword, shift)
        return u32(0)

    def note_write(self, operand: Operand, dword: int | None = None, shift: u32 | None = None) -> None:
        self.effects.writes |= registers_of(operand, dword, shift)

    def note_load(self, space: Space, size: int) -> list[u32]:
        self.effects.loads.add(space)
        return [u32(0)] * -(-size // 4)


class NotingLanes(_Notes, Lanes):
    id, active = u32(0), Bool(True)

    def read(self, register: Operand, dword: int = 0, *, shift: u32 | None = None) -> u32:
        return self.note_read(register, dword, shift)

    def write(self, register: Operand, value: u32, dword: int = 0, *, shift: u32 | None = None) -> None:
        self.note_write(register, dword, shift)

    def bit(self, mask: Operand) -> Bool:
        return self.note_read(mask) != 0

    def set_bit(self, mask: Operand, value: Bool) -> None:
        self.note_write(mask)

    def load(self, access: Access) -> list[u32]:
        return self.note_load(access.space, access.size)

    def store(self, access: Access, dwords: Sequence[u32]) -> None:
        self.effects.stores.add(access.space)

    def atomic(self, access: Access, operation: Atomic, *data: Int) -> Int:
        self.store(access, self.load(access))
        return data[0]


class NotingWave(_Notes, Wave):
    def __init__(self, target: Target, size: int) -> None:
        _Notes.__init__(self, Effects())
        Wave.__init__(self, target, size)

    def read_register(self, register: Operand, dword: int) -> u32:
        return self.note_read(register, dword)

    def write(self, register: Operand, value: u32, dword: int = 0) -> None:
        self.note_write(register, dword)

    def read_scc(self) -> Bool:
        self.effects.reads.add(SCC)
        return Bool(False)

    def write_scc(self, value: Bool) -> None:
        self.effects.writes.add(SCC)

    def load(
        self, address: u64, size: int, *, valid: Bool | None = None, coherent: bool = False
    ) -> list[u32]:
        return self.note_load(Space.GLOBAL, size)

    def lanes(self, *, everyone: bool = False) -> Iterator[Lanes]:
        if not everyone:
            self.note_read(self.exec)
        yield NotingLanes(self.effects)

    def read_lane(self, register: Operand, lane: u32, dword: int = 0) -> u32:
        return self.note_read(register, dword)

    def permute(self, register: Operand, source_lane: Callable[[Lanes], u32]) -> Operand:
        self.note_read(register)
        source_lane(NotingLanes(self.effects))
        return self.temporary(register.dwords)

    def matrix(
        self, op: "MatrixOp", d: Operand, a: Operand, b: Operand, c: Operand, **extra: Operand
    ) -> None:
        self.effects.matrix = op
        self.note_write(d)
        for operand in a, b, c, *extra.values():
            self.note_read(operand)

    def repeat(self, count: u32) -> Iterator[u32]:
        yield count

    def barrier_counts(self, named: u32 | None = None) -> BarrierCounts:
        return BarrierCounts(u32(0), u32(0))

    def join_barrier(self, named: u32) -> u32:
        return named

    def named_barrier_count(self) -> u32:
        return u32(0)

    def _zero(self) -> u64:
        return u64(0)

    def _nothing(self, *arguments: object, **keywords: object) -> None:
        pass

    next_address = nanoseconds = _zero
    branch = jump = end = trap = refuse_if = signal_barrier = wait_at_barrier = fence = pause = _nothing
    set_barrier_counts = wait_at_named_barrier = signal_cluster_barrier = wait_at_cluster_barrier = _nothing
