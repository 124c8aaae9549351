"""Hardware registers and clocks. The shader clock counts real time at 1 GHz, and the other at 100 MHz."""

from collections.abc import Callable
from typing import NamedTuple

from lanewise.errors import UnsupportedError
from lanewise.ir import u32
from lanewise.isa.forms import meaning
from lanewise.isa.hardware_registers import MODE, followed_mode_bits, mode_bits, selected_field
from lanewise.isa.instruction import PRIVATE_APERTURE, SHARED_APERTURE, Instruction
from lanewise.isa.wave import Wave

_NANOSECONDS_PER_REAL_TIME_TICK = 10
_GET_REAL_TIME = 131
_SCHEDULING_MODE = 26
_INDEXING_AND_SKIPPING = 3 << 27


class _Register(NamedTuple):
    number: int
    generations: tuple[int, ...]
    read: Callable[[Wave], u32]
    known_bits: int = 0xFFFF_FFFF


def _first_place(wave: Wave) -> u32:
    # Every wave is on compute unit 0 of die 0. Its slot there would have to be unique, so that is refused.
    return u32(0)


_REGISTERS = {
    "HW_ID": _Register(4, (9,), _first_place, known_bits=0xFF00),
    "XCC_ID": _Register(20, (9,), _first_place),
    "HW_ID1": _Register(23, (11, 12), _first_place, known_bits=0x1F_FD00),
    "SH_MEM_BASES": _Register(15, (9, 11), lambda wave: u32(SHARED_APERTURE | PRIVATE_APERTURE >> 16)),
    "SHADER_CYCLES": _Register(29, (11,), lambda wave: wave.nanoseconds().to(u32) & 0xF_FFFF),
    "SHADER_CYCLES_LO": _Register(29, (12,), lambda wave: wave.nanoseconds().to(u32)),
    "SHADER_CYCLES_HI": _Register(30, (12,), lambda wave: (wave.nanoseconds() >> 32).to(u32)),
}


@meaning("s_getreg_b32")
def get_register(wave: Wave, instruction: Instruction) -> None:
    field = selected_field(instruction)
    present = {name: row for name, row in _REGISTERS.items() if wave.target.generation in row.generations}
    mode = u32(mode_bits(instruction.mode, wave.target))
    present["MODE"] = _Register(MODE, (), lambda _: mode, followed_mode_bits(wave.target))
    row = next((row for row in present.values() if row.number == field.register), None)
    if row is None:
        raise UnsupportedError(f"s_getreg_b32 is not implemented for {field}. It reads {', '.join(present)}.")
    if field.mask & ~row.known_bits:
        raise UnsupportedError(
            f"s_getreg_b32 is not implemented for {field}. There it reads only bits {row.known_bits:#x}."
        )
    wave.write(instruction.operands["dst"], (row.read(wave) & field.mask) >> field.start)


@meaning("s_setreg_b32", "s_setreg_imm32_b32")
def set_register(wave: Wave, instruction: Instruction) -> None:
    # The decoder follows MODE through the kernel. gfx12's scheduling mode changes only when things happen.
    field = selected_field(instruction)
    if field.register != MODE and (wave.target.generation, field.register) != (12, _SCHEDULING_MODE):
        raise UnsupportedError(f"{instruction.mnemonic} is not implemented for {field}. It sets MODE.")
    if wave.target.generation == 9 and field.mask & _INDEXING_AND_SKIPPING:
        raise UnsupportedError(f"{instruction.mnemonic} is not implemented for MODE's GPR_IDX_EN and VSKIP.")


@meaning("s_memtime")
def shader_clock(wave: Wave, instruction: Instruction) -> None:
    wave.write_wide(instruction.operands["dst"], wave.nanoseconds())


@meaning("s_memrealtime")
def real_time_clock(wave: Wave, instruction: Instruction) -> None:
    wave.write_wide(instruction.operands["dst"], wave.nanoseconds() // _NANOSECONDS_PER_REAL_TIME_TICK)


@meaning("s_sendmsg_rtn_b32", "s_sendmsg_rtn_b64")
def send_message_for_reply(wave: Wave, instruction: Instruction) -> None:
    if instruction.modifier("simm16") != _GET_REAL_TIME:
        raise UnsupportedError(
            f"Of {instruction.mnemonic}'s messages, only MSG_RTN_GET_REALTIME is implemented."
        )
    real_time_clock(wave, instruction)
