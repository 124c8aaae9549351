"""One of the lanes that a thread holds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lanewise import ir
from lanewise.engines.cuda import accesses, masks
from lanewise.engines.grouping import GroupedLanes
from lanewise.ir import Bool, Fragment, Int, select, u32, u64
from lanewise.isa.instruction import Operand
from lanewise.isa.wave import Access, Atomic, Piece

if TYPE_CHECKING:
    from lanewise.engines.cuda.wave import CudaWave


class Slot(GroupedLanes):
    """Its code lies under one branch on the lane's bit of EXEC, so writes need no select."""

    def __init__(self, wave: "CudaWave", number: int, enabled: Bool | None) -> None:
        """`enabled` is None if the lane is sure to be."""
        super().__init__(wave)
        self.wave, self.number = wave, number
        self.id = wave.lane_ids[number]
        self.active = Bool(True)
        self._condition = enabled
        self.body = Fragment()

    def close(self) -> dict[Operand, Bool]:
        """Place the code. Returns this lane's bit of each mask that it wrote."""
        if self._condition is None:
            self.body.place()
            return self.masks
        bits = {mask: ir.Variable(Bool(False)) for mask in self.masks}
        with ir.when(self._condition):
            self.body.place()
            for mask, bit in bits.items():
                bit.value = self.masks[mask]
        return {mask: bit.value for mask, bit in bits.items()}

    def own_bit(self, bits: u64) -> Bool:
        return masks.own_bit(*masks.halves_of(bits), self.id)

    def bit(self, mask: Operand) -> Bool:
        if not self.wave.masks.keeps(mask) or any(mask.index == written.index for written in self.masks):
            return super().bit(mask)
        with self.wave.ahead.extend():
            return self.wave.masks.bit(mask, self.number)

    def read(self, register: Operand, dword: int = 0, *, shift: u32 | None = None) -> u32:
        first = register.index + dword
        value = self.wave.registers.vector(first, self.number).value
        if shift is not None:
            for index in self.wave.registers_above(first):
                value = select(
                    shift == index - first, self.wave.registers.vector(index, self.number).value, value
                )
        return value

    def write(self, register: Operand, value: u32, dword: int = 0, *, shift: u32 | None = None) -> None:
        first = register.index + dword
        if shift is None:
            self.wave.registers.vector(first, self.number).value = self.wave.result(value)
            return
        for index in first, *self.wave.registers_above(first):
            variable = self.wave.registers.vector(index, self.number)
            variable.value = select(shift == index - first, value, variable.value)

    def load(self, access: Access) -> list[u32]:
        return self.load_pieces([Piece(access)])

    def load_pieces(self, pieces: Sequence[Piece]) -> list[u32]:
        return accesses.load(self, pieces)

    def store(self, access: Access, dwords: Sequence[u32]) -> None:
        self.store_pieces([Piece(access)], dwords)

    def store_pieces(self, pieces: Sequence[Piece], dwords: Sequence[u32]) -> None:
        accesses.store(self, pieces, dwords)

    def atomic(self, access: Access, operation: Atomic, *data: Int) -> Int:
        return accesses.atomic(self, access, operation, data)
