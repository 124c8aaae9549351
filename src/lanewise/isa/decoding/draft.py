"""An instruction while its operands are being read."""

from lanewise.isa.decoding import operands
from lanewise.isa.decoding.encodings import LITERAL_CODE
from lanewise.isa.decoding.tables import Row, Slot
from lanewise.isa.instruction import Operand


class Draft:
    __slots__ = ("bits", "dwords", "fields", "generation", "has_literal", "modifiers", "operands", "row")

    def __init__(self, row: Row, bits: int, generation: int) -> None:
        """`bits` start with the instruction, and may run past its end."""
        self.row, self.bits, self.generation = row, bits, generation
        self.fields = row.form.layout.unpack(bits)
        self.dwords = row.form.layout.dwords
        self.has_literal = False
        self.operands: dict[str, Operand] = {}
        self.modifiers: dict[str, int] = {}

    def next_dword(self) -> int:
        return self.bits >> 32 * self.dwords & 0xFFFF_FFFF

    def source(self, code: int, slot: Slot) -> Operand:
        if code != LITERAL_CODE:
            return operands.source(code, slot, self.generation)
        fixed_size = self.dwords > self.row.form.layout.dwords or (self.dwords > 1 and self.generation < 11)
        if fixed_size or (slot.field != "literal" and not slot.files.endswith("sc")):
            raise operands.InvalidError(f"{slot.role} cannot be a literal")
        self.has_literal = True
        return operands.literal(self.next_dword(), slot)

    def keep(self, name: str, value: int) -> None:
        if value:
            self.modifiers[name] = value
