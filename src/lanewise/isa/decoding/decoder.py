"""From bytes to an Instruction."""

from collections.abc import Callable
from functools import cache, lru_cache

from lanewise.errors import CodeObjectError, UsageError
from lanewise.isa.decoding import memory, scalar_alu, vector_alu
from lanewise.isa.decoding.draft import Draft
from lanewise.isa.decoding.encodings import DUAL_ENCODINGS
from lanewise.isa.decoding.operands import InvalidError, signed
from lanewise.isa.decoding.tables import Row, Table, table
from lanewise.isa.instruction import File, Flow, Instruction, Mode
from lanewise.targets import Target

_LONGEST_BYTES = 16
_DEFAULT_MODE = Mode()
_REMEMBERED_INSTRUCTIONS = 1 << 15
# A scaled matrix instruction is one of these followed by an f8f6f4 or f4 one, whose name then starts thus.
SCALE_PREFIXES = {
    "v_mfma_ld_scale_b32": "v_mfma_scale",
    "v_wmma_ld_scale_paired_b32": "v_wmma_scale",
    "v_wmma_ld_scale16_paired_b64": "v_wmma_scale16",
}
SCALE_PREFIX_BITS = 64
_READERS: dict[str, Callable[[Draft], None]] = {
    **dict.fromkeys(("sop1", "sop2", "sopc", "sopk", "sopp"), scalar_alu.read),
    **dict.fromkeys(("vop1", "vop2", "vopc"), vector_alu.read_short),
    "vop3": vector_alu.read_vop3,
    "vop3p": vector_alu.read_vop3p,
    "tensor": memory.read_tensor,
    "smem": memory.read_scalar,
    "ds": memory.read_lds,
    **dict.fromkeys(("flat", "global", "scratch"), memory.read_flat),
    **dict.fromkeys(("mubuf", "mtbuf"), memory.read_buffer),
}


def decode(
    code: bytes,
    address: int,
    target: Target,
    wave_size: int,
    *,
    mode: Mode = _DEFAULT_MODE,
    locate: Callable[[int], str] = hex,
) -> Instruction:
    """The instruction at `code[address:]`. `locate` words the address if there is none."""
    if wave_size not in target.wave_sizes:
        raise UsageError(f"{target} has no waves of {wave_size} lanes.")
    window = code[address : address + _LONGEST_BYTES] if address >= 0 else b""
    seen = _seen(target, wave_size, mode)
    if known := seen.get(window[:4]) or seen.get(window[:8]) or seen.get(window[:12]) or seen.get(window):
        return known.moved(address)
    try:
        instruction = _decode(table(target, wave_size), int.from_bytes(window, "little"), address, mode)
        if instruction.size > len(window):
            raise InvalidError("the code ends inside it")
    except InvalidError as error:
        raise CodeObjectError(
            f"The bytes at {locate(address)} ({window[:8].hex(' ')}) are no {target} instruction: {error}."
        ) from None
    if len(seen) >= _REMEMBERED_INSTRUCTIONS:
        seen.clear()
    if instruction.mnemonic not in SCALE_PREFIXES:  # Elsewhere, those bytes may start a longer one.
        seen[window[: instruction.size]] = instruction
    return instruction


@lru_cache(maxsize=4)
def _seen(target: Target, wave_size: int, mode: Mode) -> dict[bytes, Instruction]:
    """Instructions by their bytes. More than half of an unrolled kernel repeats earlier ones."""
    return {}


@cache
def mnemonics(target: Target) -> frozenset[str]:
    names = {row.mnemonic for row in table(target, target.wave_size)}
    prefixes = names & SCALE_PREFIXES.keys()
    scaled = {_scaled_name(prefix, name) for prefix in prefixes for name in names if _is_scalable(name)}
    return frozenset(names - prefixes | scaled)


def first_half(rows: Table, encoding: str, bits: int) -> Draft:
    """The X half of a dual-issue instruction, with its fields under the plain names."""
    fields = rows.layouts[encoding].unpack(bits)
    draft = Draft(_known(rows.row(encoding, fields["x_op"])), bits, rows.target)
    draft.fields = {name.removeprefix("x_"): value for name, value in fields.items() if name[0] == "x"}
    return draft


def _decode(rows: Table, bits: int, address: int, mode: Mode) -> Instruction:
    draft = Draft(_known(rows.row_of(bits)), bits, rows.target)
    encoding, mnemonic = draft.row.form.encoding, draft.row.mnemonic
    if encoding in DUAL_ENCODINGS:
        return _decode_pair(rows, draft, address, mode)
    if encoding in _READERS:
        _READERS[encoding](draft)
    else:
        draft.dwords += draft.fields.get("extra_dword", 0)
    if mnemonic in SCALE_PREFIXES:
        row = rows.row_of(bits >> SCALE_PREFIX_BITS)
        if row and _is_scalable(row.mnemonic):
            return _decode_scaled(draft, row, address, mode)
    return _finish(draft, mnemonic, address, mode)


def _decode_pair(rows: Table, second: Draft, address: int, mode: Mode) -> Instruction:
    if rows.wave_size != 32:
        raise InvalidError("dual issue needs waves of 32 lanes")
    encoding = second.row.form.encoding
    first = first_half(rows, encoding, second.bits)
    if encoding == "vopd":
        # The two results go to registers of unlike parity, so the second's lowest bit is not stored.
        second.fields["vdst"] = second.fields["vdst"] << 1 | ~first.fields["vdst"] & 1
    for half in first, second:
        (vector_alu.read_short if encoding == "vopd" else vector_alu.read_vopd3)(half)
    first.literal_dwords = second.literal_dwords = first.literal_dwords or second.literal_dwords
    return _finish(
        first, first.row.mnemonic, address, mode, _finish(second, second.row.mnemonic, address, mode)
    )


def _decode_scaled(prefix: Draft, row: Row, address: int, mode: Mode) -> Instruction:
    draft = Draft(row, prefix.bits >> SCALE_PREFIX_BITS, prefix.target)
    vector_alu.read_vop3p(draft)
    draft.operands |= {"scale_a": prefix.operands["src0"], "scale_b": prefix.operands["src1"]}
    draft.modifiers |= prefix.modifiers
    draft.bits = prefix.bits
    draft.dwords += prefix.dwords
    return _finish(draft, _scaled_name(prefix.row.mnemonic, row.mnemonic), address, mode)


def _finish(
    draft: Draft, mnemonic: str, address: int, mode: Mode, pair: Instruction | None = None
) -> Instruction:
    row = draft.row
    size = 4 * (draft.dwords + draft.literal_dwords)
    flow, destination = row.flow, None
    if "simm16" in draft.fields and row.flow not in (Flow.NEXT, Flow.END):
        destination = address + size + 4 * signed(draft.modifiers.pop("simm16", 0), 16)
    elif mnemonic == "s_add_pc_i64" and draft.operands["src0"].file is File.CONSTANT:
        flow, destination = Flow.JUMP, address + size + signed(draft.operands["src0"].value, 64)
    return Instruction(
        mnemonic,
        row.form.encoding,
        row.unit,
        draft.operands,
        draft.modifiers,
        address,
        size,
        flow,
        destination,
        row.counters["dst" in draft.operands],
        mode,
        pair,
        draft.bits & (1 << 8 * size) - 1,
    )


def _known(row: Row | None) -> Row:
    if row is None:
        raise InvalidError("the opcode is unknown")
    return row


def _is_scalable(mnemonic: str) -> bool:
    return mnemonic.startswith(("v_mfma_", "v_wmma_")) and mnemonic.endswith(("_f8f6f4", "_f4"))


def _scaled_name(prefix: str, mnemonic: str) -> str:
    return f"{SCALE_PREFIXES[prefix]}_{mnemonic.split('_', 2)[2]}"
