"""Instructions as text that LLVM's assembler turns back into the same bytes."""

import math
import struct
from collections.abc import Iterator
from functools import cache

from lanewise.errors import UsageError
from lanewise.isa.decoding import dpp, immediates, operands, vector_alu
from lanewise.isa.decoding import encodings as formats
from lanewise.isa.decoding.decoder import SCALE_PREFIX_BITS, first_half
from lanewise.isa.decoding.draft import Draft
from lanewise.isa.decoding.tables import Form, Slot, Table, table
from lanewise.isa.instruction import (
    AGPR0_INDEX,
    BANK_VGPRS,
    CACHE_MODIFIERS,
    EXEC_INDEX,
    M0_INDEX,
    NULL_INDEX,
    TTMP0_INDEX,
    VCC_INDEX,
    Condition,
    File,
    Instruction,
    Operand,
)
from lanewise.targets import Target

_PAIRS = {VCC_INDEX: "vcc", EXEC_INDEX: "exec"}
_GFX9_PAIRS = _PAIRS | {102: "flat_scratch", 104: "xnack_mask"}
_OUTPUT_MODIFIERS = ("", "mul:2", "mul:4", "div:2")
_SDWA_SELECTS = ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD")
_SDWA_UNUSED = ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE")
_LISTS = ("op_sel", "op_sel_hi", "neg_lo", "neg_hi", "neg")
# The assembler wants modifiers in this order.
_MODIFIER_ORDER = (
    *("bitop3", "op_sel", "byte_sel", "op_sel_hi", "index_key", "cbsz", "abid", "blgp"),
    *immediates.NAMED_VALUES,
    *("matrix_a_reuse", "matrix_b_reuse", "scale_sel", "neg", "neg_lo", "neg_hi", "bound_ctrl", "fi"),
)


def text(instruction: Instruction, target: Target, wave_size: int) -> str:
    rows = table(target, wave_size)
    bits = instruction.bits
    if instruction.encoding in formats.GRAPHICS_ENCODINGS:
        dwords = (f"{bits >> shift & 0xFFFF_FFFF:#010x}" for shift in range(0, 8 * instruction.size, 32))
        return f".long {', '.join(dwords)} ; {instruction.mnemonic}"
    if instruction.pair:
        second = _line(instruction.pair, _draft(rows, bits))
        return f"{_line(instruction, first_half(rows, instruction.encoding, bits))} :: {second}"
    if "scale_a" in instruction.operands:
        return _scaled_line(instruction, _draft(rows, bits), _draft(rows, bits >> SCALE_PREFIX_BITS))
    return _line(instruction, _draft(rows, bits))


def register_name(operand: Operand, generation: int) -> str:
    index, dwords = operand.index, operand.dwords
    if operand.file is File.VECTOR:
        if index < AGPR0_INDEX:
            return _range("v", index, dwords)
        if generation == 9:
            return _range("a", index - AGPR0_INDEX, dwords)
        return f"{_range('v', index % BANK_VGPRS, dwords)} /*{_range('v', index, dwords)}*/"
    if index in (M0_INDEX, NULL_INDEX):
        return "m0" if index == M0_INDEX else "null"
    pair = (_GFX9_PAIRS if generation == 9 else _PAIRS).get(index & ~1)
    if pair and dwords <= 2:
        return pair if dwords == 2 else f"{pair}_{'hi' if index & 1 else 'lo'}"
    return _range("ttmp", index - TTMP0_INDEX, dwords) if index >= TTMP0_INDEX else _range("s", index, dwords)


def _range(prefix: str, first: int, count: int) -> str:
    return f"{prefix}{first}" if count == 1 else f"{prefix}[{first}:{first + count - 1}]"


def _draft(rows: Table, bits: int) -> Draft:
    row = rows.row_of(bits)
    if row is None:
        raise UsageError(f"The instruction was not decoded for {rows.target}.")
    return Draft(row, bits, rows.target)


def _join(name: str, shown: list[str], modifiers: list[str]) -> str:
    return " ".join(filter(None, [name, ", ".join(filter(None, shown)), *modifiers]))


def _line(instruction: Instruction, draft: Draft) -> str:
    encoding = instruction.encoding
    if encoding.startswith("vop"):
        return _vector_line(instruction, draft)
    if encoding.startswith("sop"):
        by_field = {slot.field: slot for slot in draft.row.form.slots}
        shown = [
            immediates.spell(instruction, slot, draft.generation)
            if slot.element in ("imm", "signed", "unsigned")
            else _operand(instruction.operands[slot.role], slot, draft)
            for slot in by_field.values()
        ]
        return _join(instruction.mnemonic, shown, [])
    if encoding == "tensor":
        groups = [register_name(operand, draft.generation) for operand in instruction.operands.values()]
        return _join(
            instruction.mnemonic, groups[: 2 if groups[2:] == ["null"] * 2 else 4], [*_cache(instruction)]
        )
    return _scalar_memory_line(instruction, draft) if encoding == "smem" else _memory_line(instruction, draft)


def _operand(operand: Operand, slot: Slot, draft: Draft) -> str:
    if operand.file is File.CONDITION:
        return f"src_{Condition(operand.index).name.lower()}"
    if operand.file is not File.CONSTANT:
        return register_name(operand, draft.generation)
    # Unlike codes can give one value, so a constant is spelled from its code.
    code = draft.fields.get(slot.field, formats.LITERAL_CODE)
    if code == formats.SDWA_CODE:
        code = formats.SDWA.unpack(draft.next_dword())["src0"]
    if code in operands.INLINE_INTEGERS:
        return str(operands.INLINE_INTEGERS[code])
    if code in operands.INLINE_FLOATS:
        if slot.element == "f16twice" and draft.row.mnemonic.startswith("v_pk_"):
            return f"{operand.value:#x}"
        return immediates.spell_float(code, slot.element)
    if named := operands.APERTURES.get(code) or operands.SCRATCH_BASES.get(code):
        return named[0]
    if code == formats.WIDE_LITERAL_CODE or (slot.field == "literal" and slot.dwords == 2):
        return f"lit64({operand.value:#x})"
    value = draft.next_dword()
    shown = f"{value:#x}"
    if slot.element == "f64" and (operand.neg or operand.abs):
        # The assembler allows signs only on a double that is written as one.
        (number,) = struct.unpack("<d", operand.value.to_bytes(8, "little"))
        shown = repr(number) if math.isfinite(number) else shown
    return f"lit({shown})" if slot.field != "literal" and value in _inline_values(slot.element) else shown


@cache
def _inline_values(element: str) -> frozenset[int]:
    """The literals that the assembler might turn into an inline constant."""
    masks = (0xFFFF_FFFF, 0xFFFF) if "16" in element else (0xFFFF_FFFF,)
    values = {value & mask for value in operands.INLINE_INTEGERS.values() for mask in masks}
    floats = (operands.float_bits(code, element) for code in operands.INLINE_FLOATS)
    return frozenset(values | {bits >> 32 or bits for bits in floats})


def _vector_line(instruction: Instruction, draft: Draft) -> str:
    form, modifiers = draft.row.form, instruction.modifiers
    name = draft.row.spelling
    has_short_twin = not form.slots or name.startswith(("v_cvt_pk_f16_fp8", "v_cvt_pk_f16_bf8"))
    if "sdwa" in modifiers:
        name = f"{instruction.mnemonic}_sdwa"
    elif "dpp" in modifiers or "dpp8" in modifiers:
        name = instruction.mnemonic + ("_e64_dpp" if form.encoding in ("vop3", "vop3p") else "_dpp")
    elif form.encoding == "vop3" and has_short_twin:
        name = f"{instruction.mnemonic}_e64"
    slots = [slot for slot in form.slots if (form.encoding, slot.field) != ("vopd", "vcc")]
    tail = [*_selects(form, draft.bits, instruction.mnemonic), "clamp" * instruction.modifier("clamp")]
    if form.encoding == "vopd3" and instruction.modifier("bitop3"):
        tail.append(f"bitop3:{instruction.modifier('bitop3'):#x}")
    tail += [_OUTPUT_MODIFIERS[instruction.modifier("omod")], *_extension(instruction, draft)]
    return _join(name, [_vector_operand(instruction, slot, draft) for slot in slots], tail)


def _scaled_line(instruction: Instruction, prefix: Draft, draft: Draft) -> str:
    shown = [_vector_operand(instruction, slot, draft) for slot in draft.row.form.slots]
    for role, slot in zip(("scale_a", "scale_b"), prefix.row.form.slots, strict=True):
        shown.append(_operand(instruction.operands[role], slot, prefix))
    if "op_sel" not in prefix.row.form.modifiers:
        both = [*_selects(draft.row.form, draft.bits, ""), *_selects(prefix.row.form, prefix.bits, "")]
        order = sorted(both, key=lambda word: _MODIFIER_ORDER.index(word.partition(":")[0]))
        return _join(instruction.mnemonic, shown, list(dict.fromkeys(order)))
    selects = [(name, instruction.modifier(name)) for name in ("op_sel", "op_sel_hi")]
    tail = [f"{name}:[{value & 1},{value >> 1},0]" for name, value in selects if value or name == "op_sel_hi"]
    return _join(instruction.mnemonic, shown, [*tail, *_selects(draft.row.form, draft.bits, "")])


def _vector_operand(instruction: Instruction, slot: Slot, draft: Draft) -> str:
    operand = instruction.operands[slot.role]
    shown = _operand(operand, slot, draft)
    if slot.half and operand.file is File.VECTOR and draft.generation >= 11:
        is_high = operand.part == vector_alu.HIGH
        if slot.role == "dst" and operand.part is None:
            is_high = bool(instruction.modifier("op_sel") & vector_alu.DESTINATION_SELECT)
        shown += ".h" if is_high else ".l"
    neg, absolute = operand.neg, operand.abs
    if "negate" in draft.row.form.modifiers and instruction.encoding == "vop3p" and slot.role != "dst":
        number = vector_alu.SOURCE_NUMBERS[slot.field]
        neg, absolute = (bool(instruction.modifier(name) >> number & 1) for name in ("neg_lo", "neg_hi"))
    if absolute:
        # The assembler forgets a lit() that is inside the bars.
        shown = f"lit(|{shown[4:-1]}|)" if shown.startswith("lit(") else f"|{shown}|"
    if neg:
        shown = f"neg({shown})" if operand.file is File.CONSTANT and shown[0] != "|" else f"-{shown}"
    return f"sext({shown})" if operand.sext else shown


def _selects(form: Form, bits: int, mnemonic: str) -> Iterator[str]:
    for name in _MODIFIER_ORDER:
        if name in form.modifiers:
            value, places = form.gather(name, bits), len(form.modifiers[name])
            if value == ((1 << places) - 1 if name == "op_sel_hi" and "_mix" not in mnemonic else 0):
                continue
            if name == "op_sel" and form.modifiers[name][2:3] == (None,):
                value |= value >> 1 & 4  # An accumulator is listed twice, as src2 and as dst.
            if name in immediates.NAMED_VALUES:
                words = immediates.NAMED_VALUES[name]
                yield f"{name}:{words[value] if value < len(words) else value}"
            elif name.endswith("_reuse"):
                yield name
            elif name in _LISTS:
                places = len(form.slots) - 1 if form.encoding == "vop3p" and name[0] == "n" else places
                yield f"{name}:[{','.join(str(value >> place & 1) for place in range(places))}]"
            else:
                yield f"{name}:{value:#x}" if name == "bitop3" and value > 10 else f"{name}:{value}"


def _extension(instruction: Instruction, draft: Draft) -> Iterator[str]:
    value = instruction.modifier
    if value("sdwa"):
        for role in ("dst",) * ("dst_sel" in draft.row.form.extensions) + ("src0", "src1"):
            if operand := instruction.operands.get(role):
                yield f"{role}_sel:{_SDWA_SELECTS[vector_alu.SDWA_PARTS.index(operand.part)]}"
            if role == "dst":
                yield f"dst_unused:{_SDWA_UNUSED[value('dst_unused')]}"
    elif value("dpp8"):
        yield f"dpp8:[{','.join(str(value('lane_selects') >> 3 * lane & 7) for lane in range(8))}]"
        yield "fi:1" * value("fi")
    elif value("dpp"):
        yield dpp.controls(draft.generation)[value("dpp_ctrl")]
        yield f"row_mask:{value('row_mask'):#x} bank_mask:{value('bank_mask'):#x}"
        yield "bound_ctrl:1" * value("bound_ctrl")
        yield "fi:1" * value("fi")


def _scalar_memory_line(instruction: Instruction, draft: Draft) -> str:
    slots, found = draft.row.form.slots, instruction.operands
    offset = f"{operands.signed(found['offset'].value, 32):#x}"
    has_own_place = any(slot.role == "offset" for slot in slots)
    absent = {"soffset": "null" if has_own_place else offset, "sdata": str(instruction.modifier("sdata"))}
    shown = [
        offset
        if slot.role == "offset"
        else register_name(found[slot.role], draft.generation)
        if slot.role in found
        else absent[slot.role]
        for slot in slots
    ]
    has_both = "soffset" in found and not has_own_place and draft.fields.get("imm", 1)
    return _join(instruction.mnemonic, shown, [f"offset:{offset}" if has_both else "", *_cache(instruction)])


def _memory_line(instruction: Instruction, draft: Draft) -> str:
    found, value = instruction.operands, instruction.modifier
    shown = [
        _operand(found[slot.role], slot, draft) if slot.role in found else "off"
        for slot in draft.row.form.slots
        if slot.role in found or (slot.role != "dst" and instruction.encoding != "flat")
    ]
    offset = operands.signed(found["offset"].value, 32) or value("pattern")
    offsets = (
        {"offset0": offset, "offset1": found["offset1"].value} if "offset1" in found else {"offset": offset}
    )
    tail = [f"format:{value('format')}"] if instruction.encoding == "mtbuf" else []
    tail += [name for name in ("idxen", "offen") if value(name)]
    tail += [f"{name}:{number}" for name, number in offsets.items() if number]
    tail += [*_cache(instruction), "gds" * value("gds"), "tfe" * value("tfe")]
    tail += ["lds" * value("lds")] if instruction.encoding == "mubuf" else []
    return _join(instruction.mnemonic, shown, tail)


def _cache(instruction: Instruction) -> Iterator[str]:
    yield "scale_offset" * instruction.modifier("scale_offset")
    for name in CACHE_MODIFIERS:
        if instruction.modifier(name):
            yield immediates.spell_policy(instruction, name) if name in ("th", "scope") else name
