"""An instruction while its operands are being read."""

from lanewise.isa.decoding import operands
from lanewise.isa.decoding.encodings import LITERAL_CODE, WIDE_LITERAL_CODE
from lanewise.isa.decoding.tables import Row, Slot
from lanewise.isa.instruction import Operand
from lanewise.targets import Target


class Draft:
    __slots__ = (
        "bits",
        "dwords",
        "fields",
        "generation",
        "literal_dwords",
        "modifiers",
        "operands",
        "row",
        "target",
    )

    def __init__(self, row: Row, bits: int, target: Target) -> None:
        """`bits` start with the instruction, and may run past its end."""
        self.row, self.bits, self.target, self.generation = row, bits, target, target.generation
        self.fields = row.form.layout.unpack(bits)
        self.dwords = row.form.layout.dwords
        self.literal_dwords = 0
        self.operands: dict[str, Operand] = {}
        self.modifiers: dict[str, int] = {}

    def next_dword(self) -> int:
        return self.bits >> 32 * self.dwords & 0xFFFF_FFFF

    def literal(self) -> int:
        return self.bits >> 32 * self.dwords & (1 << 32 * self.literal_dwords) - 1

    def source(self, code: int, slot: Slot) -> Operand:
        is_wide = code == WIDE_LITERAL_CODE and self.target.has_64_bit_literals
        if code != LITERAL_CODE and not is_wide:
            return operands.source(code, slot, self.target)
        fixed_size = self.dwords > self.row.form.layout.dwords or self.dwords > (
            1 if self.generation < 11 else 2
        )
        if fixed_size or (slot.field != "literal" and not slot.files.endswith("sc")):
            raise operands.InvalidError(f"{slot.role} cannot be a literal")
        if (is_wide and (self.dwords > 1 or slot.dwords != 2)) or self.literal_dwords == 2 - is_wide:
            raise operands.InvalidError(f"{slot.role} cannot be a literal of that size")
        self.literal_dwords = 1 + is_wide
        return operands.constant(self.literal(), 2) if is_wide else operands.literal(self.literal(), slot)

    def keep(self, name: str, value: int) -> None:
        if value:
            self.modifiers[name] = value
