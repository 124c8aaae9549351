"""Hardware registers and clocks. The shader clock counts real time at 1 GHz, and the other at 100 MHz."""

from collections.abc import Callable
from typing import NamedTuple

from lanewise.errors import UnsupportedError
from lanewise.ir import u32
from lanewise.isa.forms import meaning
from lanewise.isa.hardware_registers import MODE, followed_mode_bits, mode_bits, selected_field
from lanewise.isa.instruction import BANK_VGPRS, PRIVATE_APERTURE, SHARED_APERTURE, Instruction
from lanewise.isa.startup import CLUSTER_IDS
from lanewise.isa.wave import VSKIP, Wave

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


def _cluster_status(wave: Wave) -> u32:
    """The cluster's number on its shader engine, with 0 for no cluster, and the workgroup's number in it."""
    ids = wave.read(CLUSTER_IDS)
    x, y, z, last_x, last_y = (ids >> 4 * place & 15 for place in range(5))
    return (ids != 0).to(u32) << 6 | (z * (last_y + 1) + y) * (last_x + 1) + x << 21


_REGISTERS = {
    "HW_ID": _Register(4, (9,), _first_place, known_bits=0xFF00),
    "XCC_ID": _Register(20, (9,), _first_place),
    "HW_ID1": _Register(23, (11, 12), _first_place, known_bits=0x1F_FD00),
    "SH_MEM_BASES": _Register(15, (9, 11), lambda wave: u32(SHARED_APERTURE | PRIVATE_APERTURE >> 16)),
    "SHADER_CYCLES": _Register(29, (11,), lambda wave: wave.nanoseconds().to(u32) & 0xF_FFFF),
    "SHADER_CYCLES_LO": _Register(29, (12,), lambda wave: wave.nanoseconds().to(u32)),
    "SHADER_CYCLES_HI": _Register(30, (12,), lambda wave: (wave.nanoseconds() >> 32).to(u32)),
}
_CLUSTER_STATUS = _Register(28, (), _cluster_status, known_bits=15 << 6 | 15 << 21)


@meaning("s_getreg_b32")
def get_register(wave: Wave, instruction: Instruction) -> None:
    field = selected_field(instruction)
    present = {name: row for name, row in _REGISTERS.items() if wave.target.generation in row.generations}
    mode = u32(mode_bits(instruction.mode, wave.target) | instruction.modifier("other_mode_bits"))
    follows_all = wave.target.addressable_vgprs > BANK_VGPRS  # See register_banks.py.
    present["MODE"] = _Register(
        MODE, (), lambda _: mode, -1 if follows_all else followed_mode_bits(wave.target)
    )
    if wave.target.has_clusters:
        present["IB_STS2"] = _CLUSTER_STATUS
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


@meaning("s_setvskip")
def set_vector_skip(wave: Wave, instruction: Instruction) -> None:
    bits, position = (wave.read(instruction.operands[role]) for role in ("src0", "src1"))
    wave.write(VSKIP, bits >> (position & 31) & 1)


@meaning("s_memtime", "s_get_shader_cycles_u64")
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
