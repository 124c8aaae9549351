"""Scalar registers that serve as lane masks are kept twice: as numbers, and as the bits of a thread's lanes.

Logic on masks is done on both. LLVM then drops whichever form nothing uses, which is usually the number,
so that a comparison costs no vote. In the second form, bit 0 is slot 0's and bit 1 is slot 1's.
"""

import re
from collections.abc import Callable, Sequence

from lanewise.engines.cuda import warp
from lanewise.engines.cuda.registers import Registers
from lanewise.ir import Bool, Variable, select, u32, u64
from lanewise.isa.effects import NotingWave
from lanewise.isa.forms.registry import execute
from lanewise.isa.instruction import EXEC_INDEX, NULL_INDEX, VCC_INDEX, File, Instruction, Operand
from lanewise.isa.kernel import Kernel

_BITWISE = re.compile(r"s_(mov|not|cselect|(n?and|n?or|xn?or)(n[12]|_not[01])?)(_saveexec|_wrexec)?_b(\d+)")


class Masks:
    def __init__(self, kernel: Kernel, registers: Registers, lanes: Sequence[u32]) -> None:
        self._kernel, self._registers, self._lanes = kernel, registers, lanes
        self._dwords = len(lanes)
        self._logic = {each: found for each in kernel.instructions if (found := self._bitwise_operands(each))}
        kept = {EXEC_INDEX, VCC_INDEX}
        kept |= {each.operands["mask"].index for each in kernel.instructions if "mask" in each.operands}
        groups = set(self._logic.values())
        while joining := {group for group in groups if not kept.isdisjoint(group)}:
            kept, groups = kept.union(*joining), groups - joining
        self._own = {
            index: Variable(u32(0)) for index in sorted(kept - {NULL_INDEX}) if index % self._dwords == 0
        }

    def keeps(self, mask: Operand) -> bool:
        return mask.file is File.SCALAR and mask.index in self._own

    def bit(self, mask: Operand, slot: int) -> Bool:
        return self._own[mask.index].value & 1 << slot != 0

    def any(self, mask: Operand) -> Bool:
        return self._any(self._own[mask.index].value)

    def set(self, index: int, bits: Sequence[Bool]) -> None:
        if index in self._own:
            self._own[index].value = sum((bit.to(u32) << slot for slot, bit in enumerate(bits)), u32(0))

    def follow(self, written: int) -> None:
        """Call it when a scalar register has been written as a number."""
        first = written - written % self._dwords
        if first in self._own:
            halves = [self._registers.scalar(first + dword).value for dword in range(self._dwords)]
            self.set(first, [own_bit(halves[0], halves[-1], lane) for lane in self._lanes])

    def is_logic(self, instruction: Instruction) -> bool:
        return instruction in self._logic and self._logic[instruction] <= self._own.keys()

    def apply(self, instruction: Instruction, scc: Bool, on_numbers: Callable[[], None]) -> Bool | None:
        """Emit logic in both forms. Returns SCC, if the threads' own bits are the better way to it."""
        own = _OwnBits(
            self._kernel, {index: self._own[index].value for index in sorted(self._logic[instruction])}, scc
        )
        execute(own, instruction)
        on_numbers()
        for index, bits in own.written:
            self._own[index].value = bits
        # Without EXEC or VCC, the operands may well be ordinary numbers.
        if own.sets_scc and not self._logic[instruction].isdisjoint((EXEC_INDEX, VCC_INDEX)):
            return self._any(own.written[-1][1])
        return None

    def _any(self, own: u32) -> Bool:
        return warp.anywhere(own & (1 << self._dwords) - 1 != 0)

    def _bitwise_operands(self, instruction: Instruction) -> frozenset[int] | None:
        """Its registers, if it treats each lane's bit alike."""
        found, size = _BITWISE.fullmatch(instruction.mnemonic), self._kernel.wave_size
        if not found or int(found[5]) != size:
            return None
        indices = {EXEC_INDEX} if found[4] else set()
        for operand in instruction.operands.values():
            if operand.file is File.SCALAR and not operand.indexed:
                indices.add(operand.index)
            elif operand.file is not File.CONSTANT or operand.value not in (0, (1 << size) - 1):
                return None
        return frozenset(indices)


def own_bit(low: u32, high: u32, lane: u32) -> Bool:
    # LLVM sees at once that a full mask has every lane's bit.
    return ~select(lane < 32, low, high) >> lane & 1 == 0


def halves_of(bits: u64) -> tuple[u32, u32]:
    return bits.to(u32), (bits >> 32).to(u32)


class _OwnBits(NotingWave):
    """A wave whose masks hold one thread's bits. SCC would say whether the last result has any set."""

    def __init__(self, kernel: Kernel, masks: dict[int, u32], scc: Bool) -> None:
        super().__init__(kernel.target, kernel.wave_size)
        self._masks, self._scc = masks, scc
        self.written: list[tuple[int, u32]] = []
        self.sets_scc = False

    def read_register(self, register: Operand, dword: int) -> u32:
        return u32(0) if dword else self._masks[register.index]

    def write(self, register: Operand, value: u32, dword: int = 0) -> None:
        if dword == 0:
            self.written.append((register.index, value))

    def read_scc(self) -> Bool:
        return self._scc

    def write_scc(self, value: Bool) -> None:
        self.sets_scc = True
