"""Scalar memory."""

from lanewise.ir import u64
from lanewise.isa.forms import meaning
from lanewise.isa.forms.registry import allow_only
from lanewise.isa.instruction import Instruction
from lanewise.isa.meanings.memory.addressing import CACHE_MODIFIERS, is_coherent, signed_offset
from lanewise.isa.meanings.memory.transfers import DWORDS, NARROW_LOADS, Shape
from lanewise.isa.wave import Wave

_LOADS = DWORDS | {("b256", "dwordx8"): Shape(32), ("b512", "dwordx16"): Shape(64)} | NARROW_LOADS


def _declare_load(shape: Shape, *mnemonics: str) -> None:
    @meaning(*mnemonics)
    def load(wave: Wave, instruction: Instruction) -> None:
        allow_only(instruction, CACHE_MODIFIERS)
        operands = instruction.operands
        address = wave.read_wide(operands["base"]) + signed_offset(wave, instruction)
        if "soffset" in operands:
            address += wave.read(operands["soffset"]).to(u64)
        values = wave.load(address & -min(shape.size, 4), shape.size, coherent=is_coherent(instruction))
        for dword, value in enumerate(values):
            wave.write(operands["dst"], shape.extended(value), dword)


for _names, _shape in _LOADS.items():
    _declare_load(_shape, *(f"s_load_{name}" for name in _names))
