"""From the number in an operand field to a register or a constant."""

import math
import struct
from functools import cache

from lanewise.isa.decoding.encodings import VGPR0_CODE
from lanewise.isa.decoding.tables import Slot
from lanewise.isa.instruction import (
    AGPR0_INDEX,
    M0_INDEX,
    NULL_INDEX,
    PRIVATE_APERTURE,
    SCALAR_REGISTER_COUNT,
    SHARED_APERTURE,
    Condition,
    File,
    Operand,
)
from lanewise.targets import Target

INLINE_INTEGERS = {128 + n: n for n in range(65)} | {192 + n: -n for n in range(1, 17)}
INLINE_FLOATS = dict(enumerate((0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 1 / math.tau), start=240))
# As a double, the chip's 1/2π is one below the nearest.
_INVERSE_TAU_CODE, _INVERSE_TAU_F64 = 248, 0x3FC4_5F30_6DC9_C882
# Read as 32 bits they give their low halves, as LLVM's lowering of address space casts notes.
APERTURES = {
    235: ("src_shared_base", SHARED_APERTURE << 32),
    236: ("src_shared_limit", SHARED_APERTURE << 32 | 0xFFFF_FFFF),
    237: ("src_private_base", PRIVATE_APERTURE << 32),
    238: ("src_private_limit", PRIVATE_APERTURE << 32 | 0xFFFF_FFFF),
}
SCRATCH_BASES = {
    230: ("src_flat_scratch_base_lo", PRIVATE_APERTURE << 32),
    231: ("src_flat_scratch_base_hi", PRIVATE_APERTURE),
}
_CONDITION_CODES = frozenset(condition.value for condition in Condition)
_SWAPPED_FROM_GFX11 = {M0_INDEX: NULL_INDEX, NULL_INDEX: M0_INDEX}


class InvalidError(Exception):
    """Bits that are no instruction. The decoder adds where they are."""


@cache
def vector(number: int, dwords: int, target: Target, accumulator: bool = False) -> Operand:
    if number + dwords > target.addressable_vgprs:
        raise InvalidError(f"{dwords} registers from v{number} run past the last one")
    return Operand(File.VECTOR, number + AGPR0_INDEX * accumulator, dwords)


@cache
def scalar(code: int, dwords: int, generation: int) -> Operand:
    index = _SWAPPED_FROM_GFX11.get(code, code) if generation >= 11 else code
    if index == NULL_INDEX:
        is_valid = generation >= 11
    else:
        alignment = 4 if dwords > 2 else dwords
        is_valid = index % alignment == 0 and index + dwords <= SCALAR_REGISTER_COUNT
    if not is_valid or (index == M0_INDEX and dwords > 1):
        raise InvalidError(f"no {32 * dwords}-bit scalar operand has the code {code}")
    return Operand(File.SCALAR, index, dwords)


@cache
def source(code: int, slot: Slot, target: Target) -> Operand:
    """Any source but a literal. A 16-bit constant still has 32 bits, of which a part may be picked."""
    if code >= VGPR0_CODE:
        if "v" not in slot.files and "a" not in slot.files:
            raise InvalidError(f"{slot.role} cannot be a VGPR")
        return vector(code - VGPR0_CODE, slot.dwords, target, slot.files == "a")
    if "s" not in slot.files and (code < SCALAR_REGISTER_COUNT or "c" not in slot.files):
        raise InvalidError(f"{slot.role} must be a vector register")
    if code < SCALAR_REGISTER_COUNT:
        return scalar(code, slot.dwords, target.generation)
    if code in _CONDITION_CODES:
        return Operand(File.CONDITION, code, slot.dwords)
    # A matrix instruction's constant is one element, which stands for all.
    dwords = slot.dwords if "s" in slot.files else 2 if slot.element == "f64" else 1
    if code in INLINE_INTEGERS:
        value = INLINE_INTEGERS[code]
        return constant((value & 0xFFFF) * 0x1_0001 if slot.element.endswith("twice") else value, dwords)
    if code in INLINE_FLOATS and slot.element == "bf16" and target.bf16_constants_are_high:
        # Later compilers select the high half. LLVM 22 still selects the low one, and means the same.
        return constant(float_bits(code, "bf16twice"), dwords)
    if code in INLINE_FLOATS:
        return constant(float_bits(code, slot.element), dwords)
    if code in APERTURES:
        return constant(APERTURES[code][1], dwords)
    if code in SCRATCH_BASES and target.wide_addressing:
        return constant(SCRATCH_BASES[code][1], dwords)
    raise InvalidError(f"no source has the code {code}")


def literal(value: int, slot: Slot) -> Operand:
    if slot.element == "f64":
        value <<= 32
    elif slot.element == "i64":
        value = signed(value, 32)
    return constant(value, slot.dwords)


def constant(value: int, dwords: int = 1) -> Operand:
    return Operand(File.CONSTANT, 0, dwords, value & (1 << 32 * dwords) - 1)


def low_half(operand: Operand) -> Operand:
    return operand._replace(value=operand.value & 0xFFFF) if operand.value > 0xFFFF else operand


def signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


def float_bits(code: int, element: str) -> int:
    """Integer operands of 16 and 32 bits see a float, and those of 64 bits a double."""
    number = INLINE_FLOATS[code]
    if element.endswith("64"):
        return _INVERSE_TAU_F64 if code == _INVERSE_TAU_CODE else int.from_bytes(struct.pack(">d", number))
    bits = int.from_bytes(struct.pack(">e" if element.startswith("f16") else ">f", number))
    if element.startswith("bf16"):
        bits >>= 16
    return bits * 0x1_0001 if element.endswith("twice") else bits
