"""Sets of registers as the bits of one integer, two for each register since loads can fill a half."""

import functools
import re
from collections.abc import Iterable

from lanewise.isa.effects import Register, effects
from lanewise.isa.instruction import (
    AGPR0_INDEX,
    EXEC_INDEX,
    NULL_INDEX,
    SCALAR_REGISTER_COUNT,
    VCC_INDEX,
    File,
    Instruction,
    Operand,
    Part,
)
from lanewise.isa.kernel import Kernel
from lanewise.isa.wave import VECTOR_REGISTER_COUNT

_FIRST = {File.SCALAR: 0, File.VECTOR: SCALAR_REGISTER_COUNT}
_RESULT_ROLES = ("dst", "mask")
_LOW = Part(0, 16)
_READS_VCC = ("s_cbranch_vcc", "v_div_fmas")
END = 1 << 2 * (SCALAR_REGISTER_COUNT + VECTOR_REGISTER_COUNT)
"""The first bit that stands for no register."""


def of(operand: Operand | None) -> int:
    if operand is None or operand.file not in _FIRST:
        return 0
    if operand.file is File.SCALAR and operand.index == NULL_INDEX:
        return 0
    halves = (1 << 2 * operand.dwords) - 1
    if operand.part and operand.part.bits <= 16:
        halves = 1 << operand.part.start // 16
    return halves << 2 * (_FIRST[operand.file] + operand.index)


VCC, EXEC = (of(Operand(File.SCALAR, index, 2)) for index in (VCC_INDEX, EXEC_INDEX))


def results(instruction: Instruction) -> int:
    operands, name = instruction.operands, instruction.mnemonic
    written = of(operands.get("dst")) | of(operands.get("mask"))
    if "_d16" in name and "dst" in operands and operands["dst"].dwords == 1 and "_xy" not in name:
        written &= of(operands["dst"]._replace(part=None)) // 3 << ("_hi" in name)
    return written | (results(instruction.pair) if instruction.pair else 0)


def sources(instruction: Instruction) -> int:
    """A result that it also reads, such as an accumulator, is not among them."""
    read = sources(instruction.pair) if instruction.pair else 0
    narrow = _narrow_roles(instruction.mnemonic)
    for role, operand in instruction.operands.items():
        if role not in _RESULT_ROLES:
            read |= of(operand._replace(part=_LOW) if role in narrow and operand.part is None else operand)
    return read | VCC if instruction.mnemonic.startswith(_READS_VCC) else read


@functools.cache
def _narrow_roles(mnemonic: str) -> tuple[str, ...]:
    """The sources that are a low half unless they say otherwise."""
    if re.fullmatch(r"v_(?!pk|dot|s?wmma|s?mfma|cvt_pk|cvt_s|.*mix|.*sad|.*32).*[fiub]16", mnemonic):
        return ("src0", "src1", "src2")
    return ("data",) if re.fullmatch(r".*_(store|write)_(b8|b16|byte|short)", mnemonic) else ()


def really_used(kernel: Kernel, instruction: Instruction) -> tuple[int, int]:
    """What its meaning reads and writes, which may be less than its operands name. It is slow."""
    found = effects(instruction, kernel.target, kernel.wave_size)
    return _of_all(found.reads), _of_all(found.writes)


def first_name(registers: int, kernel: Kernel) -> str:
    number = ((registers & -registers).bit_length() - 1) // 2
    if number < SCALAR_REGISTER_COUNT:
        return "vcc" if registers & VCC else "exec" if number >= EXEC_INDEX else f"s{number}"
    number -= SCALAR_REGISTER_COUNT
    is_accumulator = kernel.target.generation == 9 and number >= AGPR0_INDEX
    return f"a{number - AGPR0_INDEX}" if is_accumulator else f"v{number}"


def _of_all(registers: Iterable[Register]) -> int:
    return sum(of(Operand(file, number)) for file, number in registers)
