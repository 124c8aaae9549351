"""MFMA and WMMA. The catalogue gives their layouts and arithmetic, and the engines compute them."""

from lanewise.errors import UnsupportedError, UsageError
from lanewise.formats.rows import F32
from lanewise.ir import u32
from lanewise.isa.forms import meaning
from lanewise.isa.instruction import File, Instruction, Operand
from lanewise.isa.wave import Wave
from lanewise.matrix import MatrixOp, catalogue
from lanewise.matrix import Operand as Layout
from lanewise.targets import TARGETS, Target

# The catalogue has it write four registers of bf16, and LLVM types its result as eight of f32.
UNSETTLED = {"v_swmmac_bf16f32_16x16x64_bf16"}


def matrix_op(instruction: Instruction, wave_size: int, target: Target) -> MatrixOp:
    modifiers = {**instruction.modifiers, "fp16_overflow": instruction.mode.fp16_overflow}
    try:
        return catalogue.instruction(instruction.mnemonic, target, wave_size, **modifiers)
    except UsageError as error:
        raise UnsupportedError(str(error)) from None


@meaning(*{name for target in TARGETS for name in catalogue.names(target)} - UNSETTLED)
def multiply(wave: Wave, instruction: Instruction) -> None:
    op, operands = matrix_op(instruction, wave.size, wave.target), instruction.operands
    a, b, c = operands["src0"], operands["src1"], operands["src2"]
    if a.file is not File.VECTOR or b.file is not File.VECTOR:
        raise UnsupportedError("A and B of a matrix instruction are implemented only in vector registers.")
    extra = {}
    if op.index:
        extra["index"], c = _in_vectors(wave, c, op.index), operands["dst"]
    if op.a_scale and op.b_scale:
        extra["a_scale"] = _scales(wave, op, operands["scale_a"], op.a_scale)
        extra["b_scale"] = _scales(wave, op, operands["scale_b"], op.b_scale)
    wave.matrix(op, operands["dst"], a, b, _addend(wave, c, op.c), **extra)


def _addend(wave: Wave, c: Operand, layout: Layout) -> Operand:
    if c.file is File.VECTOR:
        return c
    dwords = [wave.read(c, dword) for dword in range(-(-layout.format.bits // 32))]
    return _filled(wave, layout, [(dwords[0] & 0xFFFF) * 0x1_0001] if layout.format.bits == 16 else dwords)


def _scales(wave: Wave, op: MatrixOp, scale: Operand, layout: Layout) -> Operand:
    """What a constant means rests on rocjitsu alone. An SGPR is assumed to act as if every lane held it."""
    if scale.file is not File.CONSTANT:
        return _in_vectors(wave, scale, layout)
    if op.name.startswith("v_mfma"):
        code = scale.value >> F32.mantissa & 0xFF
    elif scale.value == 0:
        code = layout.format.bias << layout.format.mantissa  # 1.0
    else:
        raise UnsupportedError(f"What a constant scale other than 0 does to {op.name} is not established.")
    return _filled(wave, layout, [u32(code * 0x0101_0101)])


def _in_vectors(wave: Wave, operand: Operand, layout: Layout) -> Operand:
    if operand.file is File.VECTOR:
        return operand
    return _filled(wave, layout, [wave.read(operand, dword) for dword in range(layout.registers)])


def _filled(wave: Wave, layout: Layout, dwords: list[u32]) -> Operand:
    """Registers that repeat `dwords` in every lane."""
    registers = wave.temporary(layout.registers)
    for lanes in wave.lanes(everyone=True):
        for dword in range(registers.dwords):
            lanes.write(registers, dwords[dword % len(dwords)], dword)
    return registers
