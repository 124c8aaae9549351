"""gfx1250's 1024 vector registers. An operand field numbers 256, and MODE holds two more bits for each.

Hand-written code lets paths meet with unlike banks, and sets them before they matter. So each bit of MODE
that `Mode` leaves out is followed by itself, and it is an error only to use one that is not known.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from lanewise.errors import CodeObjectError, UnsupportedError
from lanewise.isa.hardware_registers import MODE, followed_mode_bits, selected_field
from lanewise.isa.instruction import BANK_VGPRS, VCC_INDEX, File, Instruction, Operand
from lanewise.isa.kernel import Block, Kernel

_DST, _SRC0, _SRC1, _SRC2 = 12, 14, 16, 18
# Where in MODE each operand finds its bank, as LLVM assigns them. A matrix instruction's scales have none.
_BANK_BITS = {
    **dict.fromkeys(("dst", "lds_dst"), _DST),
    **dict.fromkeys(("src0", "vaddr"), _SRC0),
    **dict.fromkeys(("src1", "data", "lds_src"), _SRC1),
    **dict.fromkeys(("src2", "data1"), _SRC2),
}
_KEEPS_PART_OF_DST = re.compile("s_(cmov|bitset|fmac)")


class _Bits(NamedTuple):
    value: int = 0
    unknown: int = 0

    def written(self, value: int | None, mask: int) -> "_Bits":
        if value is None:
            return _Bits(self.value & ~mask, self.unknown | mask)
        return _Bits(self.value & ~mask | value & mask, self.unknown & ~mask)

    def met(self, other: "_Bits") -> "_Bits":
        return self.written(None, other.unknown | self.value ^ other.value)


def with_banks(blocks: Mapping[int, Block], kernel: Kernel) -> dict[int, Block]:
    """The blocks with whole register numbers. An s_getreg_b32 of MODE gains `other_mode_bits`."""
    entering, pending = {kernel.entry: _Bits()}, [kernel.entry]
    while pending:
        block, bits = blocks[pending[-1]], entering[pending.pop()]
        for instruction in block.instructions:
            bits = _after(instruction, bits)
        for successor in block.successors:
            met = entering.get(successor, bits).met(bits)
            if entering.get(successor) != met:
                entering[successor] = met
                pending.append(successor)

    resolved = {}
    for start, block in blocks.items():
        # Only a return site whose callee never returns is not reached.
        bits, instructions = entering.get(start, _Bits()), []
        for instruction in block.instructions:
            ignores_mode = instruction.mnemonic == "s_getreg_b32" and _is_unused(instruction, block, blocks)
            seen = bits._replace(unknown=0) if ignores_mode else bits
            instructions.append(_resolved(instruction, seen, kernel) if any(seen) else instruction)
            bits = _after(instruction, bits)
        resolved[start] = block._replace(instructions=tuple(instructions))
    return resolved


def _after(instruction: Instruction, bits: _Bits) -> _Bits:
    if instruction.mnemonic == "s_set_vgpr_msb":
        # Its order is src0, src1, src2, dst. Its high byte only records the banks that it replaces.
        banks = instruction.modifier("simm16")
        return bits.written((banks & 63) << _SRC0 | (banks >> 6 & 3) << _DST, 0xFF << _DST)
    if (
        instruction.mnemonic.startswith("s_setreg")
        and (field := selected_field(instruction)).register == MODE
    ):
        source = instruction.operands["src0"]
        if instruction.mnemonic == "s_setreg_imm32_b32":
            # Whichever field it names, it also takes the banks from their place in the constant.
            # LLVM's AMDGPULowerVGPREncoding relies on that.
            bits = bits.written(source.value, 0xFF << _DST)
        return bits.written(source.value << field.start if source.file is File.CONSTANT else None, field.mask)
    return bits


def _is_unused(read: Instruction, block: Block, blocks: Mapping[int, Block]) -> bool:
    """Whether no path uses the result. Hand-written code reads MODE only to wait for a write to it."""
    number = read.operands["dst"].index
    pending, seen = (
        [block._replace(instructions=block.instructions[block.instructions.index(read) + 1 :])],
        set[int](),
    )
    while pending:
        block = pending.pop()
        for instruction in block.instructions:
            halves = (instruction, instruction.pair) if instruction.pair else (instruction,)
            roles = {
                role
                for half in halves
                for role, operand in half.operands.items()
                if operand.file is File.SCALAR and 0 <= number - operand.index < operand.dwords
            }
            reads_unseen = "movrel" in instruction.mnemonic or number >= VCC_INDEX
            if reads_unseen or roles - {"dst", "mask"}:
                return False
            if roles:
                if _KEEPS_PART_OF_DST.match(instruction.mnemonic):
                    return False
                break
        else:
            pending += [blocks[start] for start in block.successors if start not in seen]
            seen.update(block.successors)
    return True


def _resolved(instruction: Instruction, bits: _Bits, kernel: Kernel) -> Instruction:
    def known(mask: int) -> int:
        if bits.unknown & mask:
            raise UnsupportedError(
                f"{instruction.mnemonic} at {kernel.code_object.locate(instruction.address)} depends on VGPR "
                "banks or other bits of MODE that vary. Only code in which they are fixed there can run."
            )
        return bits.value & mask

    def banked(role: str, operand: Operand) -> Operand:
        if operand.file is not File.VECTOR or role not in _BANK_BITS:
            return operand
        start = _DST if instruction.encoding == "mubuf" and role == "data" else _BANK_BITS[role]
        index = operand.index + BANK_VGPRS * (known(3 << start) >> start)
        if index + operand.dwords > kernel.target.addressable_vgprs:
            place = kernel.code_object.locate(instruction.address)
            raise CodeObjectError(f"At {place}, {operand.dwords} registers from v{index} run past the last.")
        return operand._replace(index=index)

    if instruction.mnemonic == "s_getreg_b32" and (field := selected_field(instruction)).register == MODE:
        others = known(field.mask & ~followed_mode_bits(kernel.target))
        return replace(instruction, modifiers={**instruction.modifiers, "other_mode_bits": others})
    if instruction.encoding[0] == "s" and instruction.encoding != "scratch":
        return instruction
    operands = {role: banked(role, operand) for role, operand in instruction.operands.items()}
    return replace(
        instruction, operands=operands, pair=instruction.pair and _resolved(instruction.pair, bits, kernel)
    )
