"""The wave's state that changes what later instructions mean, and that is known before the kernel runs."""

from dataclasses import replace
from typing import NamedTuple

from lanewise.errors import UnsupportedError
from lanewise.isa.instruction import File, Instruction, Mode
from lanewise.isa.kernel import Kernel

_MODE_REGISTER = 1
# The first bit and the width of each field of Mode in that register.
_MODE_FIELDS = {
    "round_f32": (0, 2),
    "round_f16_f64": (2, 2),
    "denormals_f32": (4, 2),
    "denormals_f16_f64": (6, 2),
    "fp16_overflow": (23, 1),
}
_MODE_FIELDS_BEFORE_GFX12 = _MODE_FIELDS | {"dx10_clamp": (8, 1), "ieee": (9, 1)}
_FOUR_BIT_WRITES = {"s_round_mode": 0, "s_denorm_mode": 4}
_INDEXED_ROLES = ("src0", "src1", "src2", "dst")


class State(NamedTuple):
    mode: Mode
    indexed: int | None = None
    """While register indexing is on, a bit for each of src0, src1, src2 and dst."""


def state_after(instruction: Instruction, state: State, kernel: Kernel) -> State:
    name = instruction.mnemonic
    if name.startswith("s_set"):
        if name == "s_set_gpr_idx_on":
            return state._replace(indexed=instruction.modifier("gpr_idx") & 15)
        if name == "s_set_gpr_idx_mode" and state.indexed is not None:
            return state._replace(indexed=instruction.modifier("simm16") & 15)
        if name == "s_set_gpr_idx_off":
            return state._replace(indexed=None)
        if name.startswith("s_setreg") and instruction.modifier("simm16") & 63 == _MODE_REGISTER:
            return state._replace(mode=_set_register(instruction, state.mode, kernel))
    elif name in _FOUR_BIT_WRITES:
        start = _FOUR_BIT_WRITES[name]
        return state._replace(
            mode=_write(state.mode, instruction.modifier("simm16") << start, 15 << start, kernel)
        )
    return state


def with_indexing(instruction: Instruction, indexed: int) -> Instruction:
    if not instruction.encoding.startswith("vop"):
        return instruction
    roles = {role for bit, role in enumerate(_INDEXED_ROLES) if indexed >> bit & 1}
    operands = {
        role: operand._replace(indexed=role in roles and operand.file is File.VECTOR)
        for role, operand in instruction.operands.items()
    }
    return replace(instruction, operands=operands)


def _set_register(instruction: Instruction, mode: Mode, kernel: Kernel) -> Mode:
    selector, source = instruction.modifier("simm16"), instruction.operands["src0"]
    start = selector >> 6 & 31
    mask = (2 << (selector >> 11)) - 1 << start
    if source.file is not File.CONSTANT and _write(mode, 0, mask, kernel) != _write(mode, -1, mask, kernel):
        raise UnsupportedError(
            f"{instruction.mnemonic} at {kernel.code_object.locate(instruction.address)} sets MODE's "
            "rounding or denormal fields from a register. Only constants can set them."
        )
    return _write(mode, source.value << start, mask, kernel)


def _write(mode: Mode, value: int, mask: int, kernel: Kernel) -> Mode:
    fields = mode._asdict()
    for name, (start, bits) in (
        _MODE_FIELDS if kernel.target.generation >= 12 else _MODE_FIELDS_BEFORE_GFX12
    ).items():
        written = (fields[name] << start & ~mask | value & mask) >> start & (1 << bits) - 1
        fields[name] = bool(written) if bits == 1 else written
    return Mode(**fields)
