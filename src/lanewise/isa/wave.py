"""The abstract wave: all that a meaning may use, and all that an engine must provide.

Each method emits IR. A meaning passes operands through as they are and never looks at their `index`
or `value`, because an engine may share one piece of code among instructions that differ in those.
It also opens no `ir.when` or `ir.loop` around a call to the wave: it uses `ir.select`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple

from lanewise.errors import UnsupportedError
from lanewise.ir import Bool, Int, select, u32, u64
from lanewise.isa.instruction import (
    EXEC_INDEX,
    M0_INDEX,
    VCC_INDEX,
    VSKIP_INDEX,
    Condition,
    File,
    Instruction,
    Operand,
)
from lanewise.targets import Target

if TYPE_CHECKING:
    from lanewise.matrix import MatrixOp

VECTOR_REGISTER_COUNT = 1024
TEMPORARY_COUNT = 52
"""Vector registers that a meaning may borrow. Their indices are negative."""

M0 = Operand(File.SCALAR, M0_INDEX)
VSKIP = Operand(File.SCALAR, VSKIP_INDEX)


def require_shift(register: Operand, shift: u32 | None) -> None:
    """Engines call it, so that a meaning that knows nothing of indexing cannot use the wrong register."""
    if register.indexed and shift is None:
        raise UnsupportedError("This instruction is not implemented while register indexing is on.")


class Space(Enum):
    GLOBAL = auto()
    LDS = auto()
    """Past the workgroup's LDS, a load gives zero and a store is dropped, as on the chip."""
    SCRATCH = auto()
    """Each lane's private memory."""


class Access(NamedTuple):
    """Where each lane reads or writes `size` bytes: 1, 2, 4, 8, 12 or 16, at any alignment."""

    space: Space
    offset: u32 | u64
    size: int
    base: u64 | None = None
    """The same for all lanes, and added to a global offset."""
    valid: Bool | None = None
    """Where false, a load gives zero and a store is dropped."""
    coherent: bool = False
    """It must see, or be seen by, other workgroups."""


class Piece(NamedTuple):
    """An access that moves an instruction's data from dword `first` on, for the lanes where it is valid."""

    access: Access
    first: int = 0

    def part_of(self, dwords: Sequence[u32]) -> Sequence[u32]:
        return dwords[self.first : self.first + max(self.access.size // 4, 1)]


class Atomic(NamedTuple):
    update: Callable[..., Any]
    """The new value, from the old value and the data: unsigned scalars of the access's size."""
    native: str | None = None
    """LLVM's name for the same operation on integers, if it has one."""


class BarrierCounts(NamedTuple):
    members: u32
    signals: u32


class Lanes(ABC):
    """Some lanes of a wave, side by side. A per-lane value may also be a scalar, shared by them all."""

    id: u32
    active: Bool

    @abstractmethod
    def read(self, register: Operand, dword: int = 0, *, shift: u32 | None = None) -> u32:
        """A vector register. `shift`, the same for all lanes, is added to its number."""

    @abstractmethod
    def write(self, register: Operand, value: u32, dword: int = 0, *, shift: u32 | None = None) -> None:
        """Inactive lanes keep what they had."""

    @abstractmethod
    def bit(self, mask: Operand) -> Bool:
        """Each lane's own bit of a scalar operand."""

    @abstractmethod
    def set_bit(self, mask: Operand, value: Bool) -> None:
        """Inactive lanes get 0."""

    @abstractmethod
    def load(self, access: Access) -> list[u32]:
        """The dwords, or one zero-extended value if the size is less than four."""

    @abstractmethod
    def store(self, access: Access, dwords: Sequence[u32]) -> None: ...

    def load_pieces(self, pieces: Sequence[Piece]) -> list[u32]:
        """At most one piece is valid for each of a lane's dwords."""
        dwords: dict[int, u32] = {}
        for access, first in pieces:
            for dword, value in enumerate(self.load(access), first):
                dwords[dword] = dwords[dword] | value if dword in dwords else value
        return [dwords[dword] for dword in range(len(dwords))]

    def store_pieces(self, pieces: Sequence[Piece], dwords: Sequence[u32]) -> None:
        for piece in pieces:
            self.store(piece.access, piece.part_of(dwords))

    @abstractmethod
    def atomic(self, access: Access, operation: Atomic, *data: Int) -> Int:
        """Apply `operation` for one lane after another, and return the old values."""


class Wave(ABC):
    instruction: Instruction
    """The one being emitted."""

    def __init__(self, target: Target, size: int) -> None:
        self.target = target
        self.size = size
        self.exec = Operand(File.SCALAR, EXEC_INDEX, size // 32)
        self.vcc = Operand(File.SCALAR, VCC_INDEX, size // 32)
        self._borrowed = 0

    def begin(self, instruction: Instruction) -> None:
        self.instruction = instruction
        self._borrowed = 0

    # Scalar registers. Use them before a loop over `lanes`, or after it, but not inside.

    def read(self, operand: Operand, dword: int = 0) -> u32:
        if operand.file is File.CONSTANT:
            return u32(operand.value >> 32 * dword & 0xFFFF_FFFF)
        if operand.file is File.CONDITION:
            return u32(0) if dword else self.condition(Condition(operand.index)).to(u32)
        return self.read_register(operand, dword)

    def read_wide(self, operand: Operand) -> u64:
        """An operand of one or two dwords."""
        low = self.read(operand).to(u64)
        return low if operand.dwords == 1 else low | self.read(operand, 1).to(u64) << 32

    def write_wide(self, register: Operand, value: u64) -> None:
        for dword in range(register.dwords):
            self.write(register, (value >> 32 * dword).to(u32), dword)

    def condition(self, which: Condition) -> Bool:
        if which is Condition.SCC:
            return self.read_scc()
        return self.read_wide(self.vcc if which is Condition.VCCZ else self.exec) == 0

    def read_indexed(self, register: Operand, shift: u32, dword: int = 0) -> u32:
        """The scalar register `shift` places after this one, or s0 if that is past the last SGPR."""
        value = self.read(Operand(File.SCALAR, 0))
        for index in range(register.index + dword, VCC_INDEX):
            value = select(
                shift == index - register.index - dword, self.read(Operand(File.SCALAR, index)), value
            )
        return value

    def write_indexed(self, register: Operand, shift: u32, value: u32, dword: int = 0) -> None:
        """As `read_indexed`. Past the last SGPR, nothing is written."""
        for index in range(register.index + dword, VCC_INDEX):
            candidate = Operand(File.SCALAR, index)
            self.write(
                candidate, select(shift == index - register.index - dword, value, self.read(candidate))
            )

    @abstractmethod
    def read_register(self, register: Operand, dword: int) -> u32: ...

    @abstractmethod
    def write(self, register: Operand, value: u32, dword: int = 0) -> None: ...

    @abstractmethod
    def read_scc(self) -> Bool: ...

    @abstractmethod
    def write_scc(self, value: Bool) -> None: ...

    @abstractmethod
    def load(
        self, address: u64, size: int, *, valid: Bool | None = None, coherent: bool = False
    ) -> list[u32]:
        """A scalar load from global memory, aligned to its size or to four. See `Lanes.load`."""

    # Vector registers

    @abstractmethod
    def lanes(self, *, everyone: bool = False) -> Iterator[Lanes]:
        """`for lanes in wave.lanes():` emits its body for the lanes in EXEC, or for everyone."""

    def temporary(self, dwords: int = 1) -> Operand:
        """Vector registers that last until the end of this instruction."""
        self._borrowed += dwords
        assert self._borrowed <= TEMPORARY_COUNT
        return Operand(File.VECTOR, -self._borrowed, dwords)

    @abstractmethod
    def read_lane(self, register: Operand, lane: u32, dword: int = 0) -> u32:
        """One lane's value, active or not. Lane numbers wrap at the wave's size."""

    @abstractmethod
    def permute(self, register: Operand, source_lane: Callable[[Lanes], u32]) -> Operand:
        """A temporary in which every lane holds the register as `source_lane` has it, active or not."""

    @abstractmethod
    def matrix(
        self, op: "MatrixOp", d: Operand, a: Operand, b: Operand, c: Operand, **extra: Operand
    ) -> None:
        """D = A × B + C on vector registers, whatever EXEC is. `extra` names scales or sparse indices."""

    # Control. Whatever changes the flow comes last in a meaning.

    @abstractmethod
    def next_address(self) -> u64:
        """Where the following instruction lies in device memory."""

    @abstractmethod
    def branch(self, taken: Bool) -> None:
        """Go to the instruction's destination if `taken`."""

    @abstractmethod
    def jump(self, address: u64) -> None: ...

    @abstractmethod
    def end(self) -> None: ...

    @abstractmethod
    def trap(self) -> None: ...

    @abstractmethod
    def refuse_if(self, unsupported: Bool) -> None:
        """Stop the kernel if a value known only at run time asks for what is not implemented."""

    @abstractmethod
    def signal_barrier(self) -> None: ...

    @abstractmethod
    def wait_at_barrier(self) -> None:
        """Wait until every wave of the workgroup has signalled or ended."""

    @abstractmethod
    def repeat(self, count: u32) -> Iterator[u32]:
        """`for turn in wave.repeat(count):` emits a loop, which may use `lanes` but no scalar register."""

    @abstractmethod
    def barrier_counts(self, named: u32 | None = None) -> BarrierCounts:
        """Those of a named barrier, or else of the workgroup's."""

    @abstractmethod
    def set_barrier_counts(self, named: u32, counts: BarrierCounts) -> None:
        """If there are signals, and as many as members, the barrier opens for its waves and starts again."""

    @abstractmethod
    def join_barrier(self, named: u32) -> u32:
        """Returns the named barrier that the wave had joined before, or 0."""

    @abstractmethod
    def named_barrier_count(self) -> u32: ...

    @abstractmethod
    def wait_at_named_barrier(self) -> None:
        """Wait until the joined barrier has opened since the wave joined it or last waited."""

    @abstractmethod
    def signal_cluster_barrier(self) -> None: ...

    @abstractmethod
    def wait_at_cluster_barrier(self) -> None:
        """Wait until every workgroup of the cluster has signalled or ended."""

    @abstractmethod
    def fence(self) -> None:
        """Order this wave's global accesses before and after, as other workgroups see them."""

    def wait_for_stores(self) -> None:
        """On RDNA, this is all that a release does."""
        self.fence()

    @abstractmethod
    def pause(self) -> None:
        """The wave may be waiting for another, so let others run."""

    @abstractmethod
    def nanoseconds(self) -> u64:
        """A clock that never goes back."""
