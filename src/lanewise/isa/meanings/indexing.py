"""Registers chosen at run time through M0, which is how a compiler indexes an array that it keeps in them."""

from lanewise.ir import u32
from lanewise.isa.forms import idle, meaning
from lanewise.isa.forms.operands import Source
from lanewise.isa.forms.registry import allow_only
from lanewise.isa.instruction import Instruction
from lanewise.isa.wave import M0, Wave


def _shifts(wave: Wave, instruction: Instruction) -> tuple[u32 | None, u32 | None]:
    """What is added to the source's number and to the destination's. The mnemonic's s and d say which."""
    m0, name = wave.read(M0), instruction.mnemonic
    if "_2_" in name or "swaprel" in name:
        return m0 & 0x3FF, m0 >> 16 & 0x3FF
    return None if "movreld" in name else m0, None if "movrels_" in name else m0


@meaning("s_movrels_b32", "s_movrels_b64", "s_movreld_b32", "s_movreld_b64", "s_movrelsd_2_b32")
def move_scalar(wave: Wave, instruction: Instruction) -> None:
    source, destination = instruction.operands["src0"], instruction.operands["dst"]
    source_shift, destination_shift = _shifts(wave, instruction)
    values = [
        wave.read(source, dword) if source_shift is None else wave.read_indexed(source, source_shift, dword)
        for dword in range(destination.dwords)
    ]
    for dword, value in enumerate(values):
        if destination_shift is None:
            wave.write(destination, value, dword)
        else:
            wave.write_indexed(destination, destination_shift, value, dword)


@meaning("v_movrels_b32", "v_movreld_b32", "v_movrelsd_b32", "v_movrelsd_2_b32", "v_swaprel_b32")
def move_vector(wave: Wave, instruction: Instruction) -> None:
    allow_only(instruction, ())
    source, destination = instruction.operands["src0"], instruction.operands["dst"]
    source_shift, destination_shift = _shifts(wave, instruction)
    plain = Source(wave, source)
    for lanes in wave.lanes():
        value = plain(lanes).to(u32) if source_shift is None else lanes.read(source, shift=source_shift)
        if instruction.mnemonic == "v_swaprel_b32":
            lanes.write(source, lanes.read(destination, shift=destination_shift), shift=source_shift)
        lanes.write(destination, value, shift=destination_shift)


# gfx9 indexes any vector instruction. The decoder marks the operands, so these need only keep M0:
# the index in its low byte, and from bit 12 which operands it applies to.

idle("s_set_gpr_idx_off")


@meaning("s_set_gpr_idx_idx")
def set_index(wave: Wave, instruction: Instruction) -> None:
    wave.write(M0, wave.read(M0) & ~0xFF | wave.read(instruction.operands["src0"]) & 0xFF)


@meaning("s_set_gpr_idx_mode")
def set_indexed_operands(wave: Wave, instruction: Instruction) -> None:
    _keep_roles(wave, instruction.modifier("simm16"))


@meaning("s_set_gpr_idx_on")
def start_indexing(wave: Wave, instruction: Instruction) -> None:
    set_index(wave, instruction)
    _keep_roles(wave, instruction.modifier("gpr_idx"))


def _keep_roles(wave: Wave, roles: int) -> None:
    wave.write(M0, wave.read(M0) & ~0xF000 | (roles & 15) << 12)
