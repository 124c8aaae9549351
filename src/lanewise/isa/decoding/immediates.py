"""The names that assembly has for numbers. A number is shown plainly where a name would lose bits."""

from lanewise.isa.decoding.operands import INLINE_FLOATS
from lanewise.isa.decoding.tables import Slot
from lanewise.isa.hardware_registers import selected_field
from lanewise.isa.instruction import Instruction
from lanewise.isa.waits import WAITCNT_FIELDS, waitcnt_counts

_DEPENDENCIES = (
    *("NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2"),
    *("TRANS32_DEP_3", "FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3"),
)
_SKIPS = ("SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4")
_INDEXED_ROLES = ("SRC0", "SRC1", "SRC2", "DST")
_SCOPES = ("CU", "SE", "DEV", "SYS")
_HINTS = {
    "LOAD": {1: "NT", 2: "HT", 3: "LU", 4: "NT_RT", 5: "RT_NT", 6: "NT_HT"},
    "STORE": {1: "NT", 2: "HT", 3: "WB", 4: "NT_RT", 5: "RT_NT", 6: "NT_HT", 7: "NT_WB"},
    "ATOMIC": {1: "RETURN", 2: "NT", 3: "NT_RETURN", 4: "CASCADE_RT", 6: "CASCADE_NT"},
}
_MATRIX_FIELDS = {
    "fmt": tuple(f"MATRIX_FMT_{name}" for name in ("FP8", "BF8", "FP6", "BF6", "FP4")),
    "scale": ("MATRIX_SCALE_ROW0", "MATRIX_SCALE_ROW1"),
    "scale_fmt": tuple(f"MATRIX_SCALE_FMT_{name}" for name in ("E8", "E5M3", "E4M3")),
}
NAMED_VALUES = {f"matrix_{side}_{field}": names for field, names in _MATRIX_FIELDS.items() for side in "ab"}
"""Modifiers whose values are written as words."""


def spell(instruction: Instruction, slot: Slot, generation: int) -> str:
    """A scalar instruction's immediate field."""
    name, value = instruction.mnemonic, instruction.modifier(slot.role)
    if instruction.destination is not None:
        return str((instruction.destination - instruction.address - instruction.size) // 4)
    if slot.element != "imm":
        return f"{instruction.operands[slot.role].value & 0xFFFF:#x}"
    if name.startswith(("s_getreg", "s_setreg")):
        return str(selected_field(instruction))
    if name.startswith("s_set_gpr_idx") and value < 16:
        return f"gpr_idx({','.join(role for bit, role in enumerate(_INDEXED_ROLES) if value >> bit & 1)})"
    if name == "s_waitcnt":
        return _wait(value, generation) or f"{value:#x}"
    if name == "s_delay_alu":
        return _delay(value) or f"{value:#x}"
    if name == "s_endpgm" and value == 0:
        return ""
    return str(value) if value <= 64 else f"{value:#x}"


def spell_float(code: int, element: str) -> str:
    number = INLINE_FLOATS[code]
    if number.as_integer_ratio()[1] <= 2:
        return str(number)
    return "0.15915494309189532" if element.endswith("64") else "0.15915494"


def spell_policy(instruction: Instruction, field: str) -> str:
    """gfx12's `th` or `scope`."""
    hint, scope = instruction.modifier("th"), _SCOPES[instruction.modifier("scope")]
    if field == "scope":
        return f"scope:SCOPE_{scope}"
    kind = next((kind for kind in ("ATOMIC", "STORE") if kind.lower() in instruction.mnemonic), "LOAD")
    name = "BYPASS" if (hint, scope) == (3, "SYS") and kind != "ATOMIC" else _HINTS[kind].get(hint)
    return f"th:TH_{kind}_{name}" if name else f"th:{hint:#x}"


def _wait(value: int, generation: int) -> str:
    fields = WAITCNT_FIELDS[min(generation, 11)]
    if value & ~sum(1 << bit for bits in fields.values() for bit in bits):
        return ""
    counts = waitcnt_counts(value, generation)
    return " ".join(
        f"{name}({count})" for name, count in counts.items() if count < (1 << len(fields[name])) - 1
    )


def _delay(value: int) -> str:
    parts = (
        ("instid0", value & 15, _DEPENDENCIES),
        ("instskip", value >> 4 & 7, _SKIPS),
        ("instid1", value >> 7, _DEPENDENCIES),
    )
    if any(number >= len(names) for _, number, names in parts):
        return ""
    return " | ".join(f"{part}({names[number]})" for part, number, names in parts if number)
