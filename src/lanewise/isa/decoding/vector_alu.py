"""The operands of VOP1, VOP2, VOPC, VOPD, VOPD3, VOP3 and VOP3P, with DPP and SDWA."""

from lanewise.isa.decoding import dpp, operands
from lanewise.isa.decoding import encodings as formats
from lanewise.isa.decoding.draft import Draft
from lanewise.isa.decoding.encodings import LITERAL_CODE, VGPR0_CODE, WIDE_LITERAL_CODE
from lanewise.isa.decoding.operands import InvalidError
from lanewise.isa.decoding.tables import Slot
from lanewise.isa.instruction import VCC_INDEX, File, Operand, Part

LOW, HIGH = Part(0, 16), Part(16, 16)
SDWA_PARTS = (Part(0, 8), Part(8, 8), Part(16, 8), Part(24, 8), LOW, HIGH, None)
SOURCE_NUMBERS = {"src0": 0, "src1": 1, "vsrc1": 1, "src2": 2, "vsrc2": 2}
DESTINATION_SELECT = 8
_HIGH_HALF_BIT = 128
_EXTENSIONS = {
    formats.DPP_CODE: "dpp",
    formats.DPP8_CODE: "dpp8",
    formats.DPP8_FI_CODE: "dpp8",
    formats.SDWA_CODE: "sdwa",
}
# Their op_sel picks where two bytes go, which is part of what they mean.
_OWN_DESTINATION_SELECT = ("v_cvt_pk_fp8_f32", "v_cvt_pk_bf8_f32")
# gfx9's other 16-bit results with no op_sel clear the high half. LLVM and Mesa agree that these keep it.
_KEEP_HIGH_HALF = ("v_mac_f16", "v_madak_f16", "v_madmk_f16")
_PACKED_NAMES = {"negate": "neg_lo", "absolute": "neg_hi", "neg": "blgp"}
# The dwords of an f8f6f4 operand in a wave64, by its format: fp8, bf8, fp6, bf6, fp4.
_F8F6F4_DWORDS = (8, 8, 6, 6, 4)
_FORMAT_MODIFIERS = {"src0": ("cbsz", "matrix_a_fmt"), "src1": ("blgp", "matrix_b_fmt")}
_NEGATABLE_HALVES = ("f32", "f64", "cndmask_b32")


def read_short(draft: Draft) -> None:
    """The 32-bit formats, and either half of a dual-issue instruction."""
    extension = _read_extension(draft)
    if "sdwa" in draft.modifiers:
        _read_sdwa(draft, extension)
        return
    for slot in draft.row.form.slots:
        code = _code(draft, slot)
        high = slot.half and draft.generation >= 11 and code >= VGPR0_CODE + _HIGH_HALF_BIT
        operand = draft.source(code - _HIGH_HALF_BIT * high, slot)
        if slot.half:
            keeps = draft.generation >= 11 or draft.row.mnemonic in _KEEP_HIGH_HALF
            operand = _half(operand, high, keeps_other_half=keeps and slot.role == "dst")
        if extension and slot.field in SOURCE_NUMBERS:
            operand = _with_signs(operand, extension, SOURCE_NUMBERS[slot.field])
        draft.operands[slot.role] = operand


def read_vopd3(draft: Draft) -> None:
    """Either half."""
    for slot in draft.row.form.slots:
        operand = draft.source(_code(draft, slot), slot)
        if slot.field in SOURCE_NUMBERS and draft.fields["neg"] >> SOURCE_NUMBERS[slot.field] & 1:
            if slot.files == "s" or not draft.row.mnemonic.endswith(_NEGATABLE_HALVES):
                raise InvalidError(f"{slot.role} of {draft.row.mnemonic} cannot be negated")
            operand = operand._replace(neg=True)
        draft.operands[slot.role] = operand
    if "bitop2" in draft.row.mnemonic:
        draft.keep("bitop3", draft.fields["vsrc2"])


def read_vop3(draft: Draft) -> None:
    form, bits = draft.row.form, draft.bits
    if bits & form.refused_bits:
        raise InvalidError(f"{draft.row.mnemonic} has a modifier that it does not take")
    _read_extension(draft)
    has_selects = "op_sel" in form.modifiers or draft.generation >= 11
    selects = draft.fields["op_sel"] if has_selects else 0
    negated, absolute = form.gather("negate", bits), form.gather("absolute", bits)
    for slot in form.slots:
        operand = draft.source(_code(draft, slot), slot)
        if slot.field in SOURCE_NUMBERS:
            bit = 1 << SOURCE_NUMBERS[slot.field]
            if slot.half:
                operand = _half(operand, bool(selects & bit), keeps_other_half=False)
            if (negated | absolute) & bit:
                operand = operand._replace(neg=bool(negated & bit), abs=bool(absolute & bit))
        elif slot.half and slot.files == "v" and draft.row.mnemonic not in _OWN_DESTINATION_SELECT:
            keeps = has_selects or draft.row.mnemonic in _KEEP_HIGH_HALF
            operand = _half(operand, bool(selects & DESTINATION_SELECT), keeps_other_half=keeps)
        draft.operands[slot.role] = operand
    for name, mask in form.masks.items():
        if bits & mask and name not in ("negate", "absolute"):
            draft.modifiers[name] = selects if name == "op_sel" else form.gather(name, bits)
    if draft.row.mnemonic == "v_lshl_add_u64":
        # No source defines the result, so no meaning accepts this.
        draft.keep("a shift above 4", int(draft.operands["src1"].value > 4))


def read_vop3p(draft: Draft) -> None:
    form, name = draft.row.form, draft.row.mnemonic
    _read_extension(draft)
    for modifier in form.modifiers:
        draft.keep(_PACKED_NAMES.get(modifier, modifier), form.gather(modifier, draft.bits))
    if "cbsz" in form.modifiers:
        _read_mfma(draft)
        return
    for slot in form.slots:
        # A mixed-precision source is a float unless op_sel_hi makes it a half.
        is_mixed = "_mix" in name and slot.field in SOURCE_NUMBERS
        if is_mixed and not draft.modifiers.get("op_sel_hi", 0) >> SOURCE_NUMBERS[slot.field] & 1:
            slot = slot._replace(element="b32")
        operand = draft.source(_code(draft, slot), _sized_by_format(draft, slot))
        if operand.file is File.SCALAR and slot.dwords == 2 and draft.generation >= 12 and "_pk_" in name:
            # As LLVM notes, both halves of a packed f32 instruction then get the first SGPR.
            for select in "op_sel", "op_sel_hi":
                draft.keep(select, draft.modifiers.pop(select, 0) & ~(1 << SOURCE_NUMBERS[slot.field]))
        if slot.element == "bf16" and "_pk_" in name and _code(draft, slot) in operands.INLINE_FLOATS:
            # Compilers disagree on which half of it is zero, so no meaning accepts this.
            unlike = draft.modifiers.get("op_sel", 0) ^ draft.modifiers.get("op_sel_hi", 0)
            draft.keep("both halves of an inline constant", unlike >> SOURCE_NUMBERS[slot.field] & 1)
        draft.operands[slot.role] = operand


def _sized_by_format(draft: Draft, slot: Slot) -> Slot:
    if not draft.row.mnemonic.endswith("f8f6f4") or slot.role not in _FORMAT_MODIFIERS:
        return slot
    kind = sum(draft.modifiers.get(name, 0) for name in _FORMAT_MODIFIERS[slot.role])
    if kind >= len(_F8F6F4_DWORDS):
        raise InvalidError(f"no number format has the code {kind}")
    return slot._replace(dwords=_F8F6F4_DWORDS[kind] * 64 // draft.target.wave_size)


def _read_mfma(draft: Draft) -> None:
    moved = formats.MFMA.unpack(draft.bits)
    accumulates = {"dst": moved["acc_cd"], "src0": moved["acc_a"], "src1": moved["acc_b"]}
    for slot in draft.row.form.slots:
        operand = draft.source(_code(draft, slot), _sized_by_format(draft, slot))
        # A sparse instruction's src2 holds indices, and is always a VGPR.
        if operand.file is File.VECTOR and accumulates.get(slot.role, "c" in slot.files and moved["acc_cd"]):
            operand = operands.vector(operand.index, operand.dwords, draft.target, True)
        draft.operands[slot.role] = operand


def _code(draft: Draft, slot: Slot) -> int:
    """The operand as a 9-bit source code."""
    if slot.field == "vcc":
        return VCC_INDEX
    if slot.field == "literal":
        return WIDE_LITERAL_CODE if slot.dwords == 2 else LITERAL_CODE
    code = draft.fields[slot.field]
    return code + VGPR0_CODE if slot.field[0] == "v" and slot.files != "s" else code


def _half(operand: Operand, high: bool, keeps_other_half: bool) -> Operand:
    if high or keeps_other_half:
        return operand._replace(part=HIGH if high else LOW)
    return operands.low_half(operand)


def _with_signs(operand: Operand, extension: dict[str, int], number: int) -> Operand:
    neg, absolute, sext = (bool(extension.get(f"{name}{number}")) for name in ("neg", "abs", "sext"))
    return operand._replace(neg=neg, abs=absolute, sext=sext) if neg or absolute or sext else operand


def _read_extension(draft: Draft) -> dict[str, int]:
    """Take the DPP or SDWA dword, if there is one, and put the real src0 in place."""
    code = draft.fields["src0"]
    kind = _EXTENSIONS.get(code)
    if kind is None or kind not in draft.row.form.extensions:
        return {}
    layout = {"dpp": formats.DPP, "dpp8": formats.DPP8, "sdwa": formats.SDWA}[kind]
    fields = layout.unpack(draft.next_dword())
    draft.dwords += 1
    draft.fields["src0"] = fields["src0"] + (0 if fields.get("scalar0") else VGPR0_CODE)
    draft.modifiers[kind] = 1
    if kind == "dpp8":
        draft.keep("lane_selects", fields["lane_selects"])
        draft.keep("fi", int(code == formats.DPP8_FI_CODE))
    elif kind == "dpp":
        if fields["dpp_ctrl"] not in dpp.controls(draft.generation):
            raise InvalidError(f"no DPP pattern has the code {fields['dpp_ctrl']:#x}")
        for name in "dpp_ctrl", "row_mask", "bank_mask", "bound_ctrl":
            draft.keep(name, fields[name])
        draft.keep("fi", fields["fi"] if draft.generation >= 11 else 0)
    return fields


def _read_sdwa(draft: Draft, sdwa: dict[str, int]) -> None:
    form = draft.row.form
    is_comparison = form.encoding == "vopc"
    for slot in form.slots:
        code, select = _code(draft, slot), len(SDWA_PARTS) - 1
        number = SOURCE_NUMBERS.get(slot.field)
        if number is not None:
            select = sdwa[f"sel{number}"]
        if number == 1 and sdwa["scalar1"]:
            code, slot = code - VGPR0_CODE, form.slots[form.slots.index(slot) - 1]._replace(role=slot.role)
        elif slot.role == "mask" and is_comparison and sdwa["has_sdst"]:
            code = sdwa["sdst"]
        elif slot.role == "dst" and "dst_sel" in form.extensions:
            select = sdwa["dst_sel"]
            draft.keep("dst_unused", sdwa["dst_unused"])
        if select >= len(SDWA_PARTS) or draft.modifiers.get("dst_unused") == 3:
            raise InvalidError("an SDWA field has a reserved value")
        operand = draft.source(code, slot)._replace(part=SDWA_PARTS[select])
        if slot.half and operand.part is None:
            operand = operands.low_half(operand)
        draft.operands[slot.role] = operand if number is None else _with_signs(operand, sdwa, number)
    if not is_comparison:
        draft.keep("clamp", sdwa["clamp"])
        draft.keep("omod", sdwa["omod"])
