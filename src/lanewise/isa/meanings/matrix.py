"""MFMA and WMMA. The catalogue gives their layouts and arithmetic, and the engines compute them."""

from lanewise.errors import UnsupportedError, UsageError
from lanewise.isa.forms import meaning
from lanewise.isa.instruction import File, Instruction, Operand
from lanewise.isa.wave import Wave
from lanewise.matrix import MatrixOp, catalogue
from lanewise.targets import TARGETS, Target


def matrix_op(instruction: Instruction, wave_size: int, target: Target) -> MatrixOp:
    modifiers = {**instruction.modifiers, "fp16_overflow": instruction.mode.fp16_overflow}
    try:
        return catalogue.instruction(instruction.mnemonic, target, wave_size, **modifiers)
    except UsageError as error:
        raise UnsupportedError(str(error)) from None


@meaning(*{name for target in TARGETS for name in catalogue.names(target)})
def multiply(wave: Wave, instruction: Instruction) -> None:
    op, operands = matrix_op(instruction, wave.size, wave.target), instruction.operands
    if op.a_scale or op.index:
        raise UnsupportedError("Scaled and sparse matrix instructions are not implemented in kernels.")
    a, b, c = operands["src0"], operands["src1"], operands["src2"]
    if a.file is not File.VECTOR or b.file is not File.VECTOR:
        raise UnsupportedError("A and B of a matrix instruction are implemented only in vector registers.")
    wave.matrix(op, operands["dst"], a, b, c if c.file is File.VECTOR else _broadcast(wave, op, c))


def _broadcast(wave: Wave, op: MatrixOp, constant: Operand) -> Operand:
    """Registers in which every element of C is the constant."""
    dwords = [wave.read(constant, dword) for dword in range(-(-op.c.format.bits // 32))]
    if op.c.format.bits == 16:
        dwords = [(dwords[0] & 0xFFFF) * 0x1_0001]
    registers = wave.temporary(op.c.registers)
    for lanes in wave.lanes(everyone=True):
        for dword in range(registers.dwords):
            lanes.write(registers, dwords[dword % len(dwords)], dword)
    return registers
