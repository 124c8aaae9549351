"""The form of a vector instruction that gfx9's VSKIP bit may switch off."""

from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.ir import select
from lanewise.isa.instruction import File, Instruction, Unit
from lanewise.isa.wave import VSKIP, Wave


@contextmanager
def skipped_if_asked(wave: Wave, instruction: Instruction) -> Iterator[None]:
    """Under VSKIP, the meaning emitted inside has no active lane, and its scalar results are undone."""
    skips = wave.read(VSKIP) != 0
    if instruction.unit is Unit.MATRIX or instruction.mnemonic == "v_writelane_b32":
        wave.refuse_if(skips)  # These write vector registers whatever EXEC is.
        yield
        return
    results = [instruction.operands[role] for role in ("dst", "mask") if role in instruction.operands]
    registers = [wave.exec, *(result for result in results if result.file is File.SCALAR)]
    before = [wave.read_wide(register) for register in registers]
    wave.write_wide(wave.exec, select(skips, 0, before[0]))
    yield
    for register, old in zip(registers, before, strict=True):
        wave.write_wide(register, select(skips, old, wave.read_wide(register)))
