"""Where a wave lets the others of its workgroup catch up.

On the chip they run roughly abreast, and tuned kernels count on it: a wave overwrites a tile in LDS with no
barrier after the others' reads, as hundreds of cycles lie between. Here a wave would run on alone to its
next barrier, so it ends its turn before it starts to write.
"""

from collections.abc import Iterator

from lanewise.isa.instruction import Instruction, Unit
from lanewise.isa.kernel import Kernel


def turn_ends(kernel: Kernel) -> Iterator[int]:
    """The address of the first of each series of writes to LDS. A read or a barrier ends a series."""
    for block in kernel.blocks.values():
        is_writing = False
        for instruction in block.instructions:
            if _writes_lds(instruction):
                if not is_writing:
                    yield instruction.address
                is_writing = True
            elif is_writing and (instruction.unit is Unit.LDS or "barrier" in instruction.mnemonic):
                is_writing = False


def _writes_lds(instruction: Instruction) -> bool:
    if instruction.unit is Unit.LDS:
        return "data" in instruction.operands and "permute" not in instruction.mnemonic
    return "lds" in instruction.modifiers or "_to_lds" in instruction.mnemonic
