"""The operands of scalar memory, LDS, flat, global, scratch, buffer and tensor instructions."""

from lanewise.isa.decoding import operands
from lanewise.isa.decoding.draft import Draft
from lanewise.isa.decoding.encodings import FIELD_SCALES
from lanewise.isa.decoding.tables import Slot
from lanewise.isa.instruction import CACHE_MODIFIERS, M0_INDEX, SCALAR_REGISTER_COUNT

# gfx11 and later write `null` there, whose code was gfx9's m0.
_NO_SCALAR_CODES = {9: (127,), 11: (M0_INDEX, 127), 12: (M0_INDEX, 127)}


def read_scalar(draft: Draft) -> None:
    fields = draft.fields
    slots = draft.row.form.slots
    offset = _signed_offset(draft)
    has_soffset = fields["soffset"] != M0_INDEX
    if "imm" in fields:
        has_soffset = bool(fields["soe"] or not fields["imm"])
        if not fields["imm"]:
            fields["soffset"], offset = fields["soffset"] if fields["soe"] else offset & 127, 0
    for slot in slots:
        if slot.role == "sdata":
            draft.keep("sdata", fields["sdata"])
        elif slot.role != "offset" and (slot.role != "soffset" or has_soffset):
            _read_register(draft, slot)
    _finish(draft, offset)


def read_lds(draft: Draft) -> None:
    fields = draft.fields
    for slot in draft.row.form.slots:
        _read_register(draft, slot)
    draft.keep("gds", fields["gds"])
    offset = fields["offset1"] << 8 | fields["offset"]
    if "offset1" in draft.row.form.modifiers:
        offset = fields["offset"]
        draft.operands["offset1"] = operands.constant(fields["offset1"])
    elif draft.row.mnemonic == "ds_swizzle_b32":
        draft.keep("pattern", offset)
        offset = 0
    _finish(draft, offset)


def read_flat(draft: Draft) -> None:
    fields, row = draft.fields, draft.row
    encoding = row.form.encoding
    has_saddr = fields["saddr"] not in _NO_SCALAR_CODES[draft.generation]
    for slot in row.form.slots:
        if slot.role == "vaddr" and encoding != "scratch" and not has_saddr:
            _read_register(draft, slot._replace(dwords=2))
        elif not (
            (slot.role == "saddr" and not has_saddr)
            or (slot.role == "vaddr" and encoding == "scratch" and not fields["sve"])
            or (slot.role == "dst" and row.is_atomic and not _returns(draft))
        ):
            _read_register(draft, slot)
    draft.keep("lds", int("_load_lds_" in row.mnemonic))
    is_unsigned = encoding == "flat" and draft.generation < 12
    _finish(draft, fields["offset"] & 0xFFF if is_unsigned else _signed_offset(draft))


def read_buffer(draft: Draft) -> None:
    fields, form = draft.fields, draft.row.form
    for name in ("offen", "idxen", "format") if form.encoding == "mtbuf" else ("offen", "idxen"):
        draft.keep(name, fields[name] if form.slots else 0)
    draft.keep("lds", form.gather("lds", draft.bits))
    if fields.get("lds") and "lds" not in form.modifiers and form.slots:
        raise operands.InvalidError(f"{draft.row.mnemonic} cannot move data to LDS")
    for slot in form.slots:
        if slot.role == "vaddr":
            slot = slot._replace(dwords=fields["offen"] + fields["idxen"])
        elif slot.role == "dst" and fields.get("tfe"):
            draft.keep("tfe", 1)
            slot = slot._replace(dwords=slot.dwords + 1)
        if slot.dwords and not (slot.role == "dst" and "lds" in draft.modifiers):
            _read_register(draft, slot)
    _finish(draft, _signed_offset(draft) if draft.generation >= 12 else fields["offset"])


def read_tensor(draft: Draft) -> None:
    for slot in draft.row.form.slots:
        code = draft.fields[slot.field]
        if code >= SCALAR_REGISTER_COUNT:
            raise operands.InvalidError(f"{slot.role} must be scalar registers")
        _read_register(draft, slot)
    _keep_cache_fields(draft)


def _read_register(draft: Draft, slot: Slot) -> None:
    code = draft.fields[slot.field] * FIELD_SCALES.get(slot.field, 1)
    if slot.files == "v":
        accumulator = slot.role != "vaddr" and bool(draft.fields.get("acc"))
        operand = operands.vector(code, slot.dwords, draft.target, accumulator)
    else:
        operand = draft.source(code, slot)
    draft.operands[slot.role] = operand


def _signed_offset(draft: Draft) -> int:
    return operands.signed(draft.fields["offset"], draft.row.form.layout.fields["offset"][1].bit_length())


def _returns(draft: Draft) -> bool:
    fields = draft.fields
    return bool(fields.get("glc") or fields.get("sc0") or fields.get("th", 0) & 1)


def _keep_cache_fields(draft: Draft) -> None:
    for name in CACHE_MODIFIERS:
        draft.keep(name, draft.fields.get(name, 0))


def _finish(draft: Draft, offset: int) -> None:
    found = draft.operands
    found["offset"] = operands.constant(offset)
    draft.keep("scale_offset", draft.fields.get("scale_offset", 0))
    _keep_cache_fields(draft)
    if draft.row.is_atomic and "dst" not in found and _returns(draft):
        data = found["data"]
        found["dst"] = data._replace(dwords=data.dwords // 2) if "cmpswap" in draft.row.mnemonic else data
