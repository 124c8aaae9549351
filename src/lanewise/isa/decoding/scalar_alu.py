"""The operands of SOP1, SOP2, SOPC, SOPK and SOPP."""

from lanewise.isa.decoding import operands
from lanewise.isa.decoding.draft import Draft
from lanewise.isa.decoding.encodings import LITERAL_CODE


def read(draft: Draft) -> None:
    for slot in draft.row.form.slots:
        code = draft.fields.get(slot.field, LITERAL_CODE)
        if slot.element == "imm":
            draft.keep(slot.role, code)
            continue
        if slot.field == "simm16":
            operand = operands.constant(operands.signed(code, 16) if slot.element == "signed" else code)
        else:
            operand = draft.source(code, slot)
        if "barrier" in draft.row.mnemonic and slot.role == "src0":
            # Which kind of barrier it is must be known before it runs, as it is for s_barrier_wait.
            draft.keep("simm16", operand.value & 0xFFFF)
        draft.operands[slot.role] = operands.low_half(operand) if slot.half else operand
