"""The wave's state that changes what later instructions mean, and that is known before the kernel runs."""

from dataclasses import replace
from typing import NamedTuple

from lanewise.errors import UnsupportedError
from lanewise.isa.hardware_registers import MODE, followed_mode_bits, mode_bits, mode_with, selected_field
from lanewise.isa.instruction import File, Instruction, Mode
from lanewise.isa.kernel import Kernel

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
        if name.startswith("s_setreg") and selected_field(instruction).register == MODE:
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
    field, source = selected_field(instruction), instruction.operands["src0"]
    if source.file is not File.CONSTANT and field.mask & followed_mode_bits(kernel.target):
        raise UnsupportedError(
            f"{instruction.mnemonic} at {kernel.code_object.locate(instruction.address)} sets MODE's "
            "rounding or denormal fields from a register. Only constants can set them."
        )
    return _write(mode, source.value << field.start, field.mask, kernel)


def _write(mode: Mode, value: int, mask: int, kernel: Kernel) -> Mode:
    return mode_with(mode, mode_bits(mode, kernel.target) & ~mask | value & mask, kernel.target)
