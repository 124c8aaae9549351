"""
Loads that transpose a tile for a matrix instruction, in the layouts that rocjitsu gives.

Each lane loads n elements from its own address. Lane l then takes element l % n from one lane after
another. The chip requires EXEC to be all ones, or zero, so any other is refused.
"""

from collections.abc import Callable
from functools import partial

from lanewise.ir import select, u32
from lanewise.isa.forms import meaning
from lanewise.isa.forms.kinds import pack_fields
from lanewise.isa.instruction import Instruction, Operand
from lanewise.isa.meanings.memory.transfers import addressing
from lanewise.isa.wave import Lanes, Wave

SourceLane = Callable[[int, int, Lanes], u32]
"""From n and a slot of the result, the lane that loaded it."""


def _across_rows(count: int, slot: int, lanes: Lanes) -> u32:
    return lanes.id & ~15 | (16 * slot + (lanes.id & 15)) // count


def _across_eights(count: int, slot: int, lanes: Lanes) -> u32:
    """In wave64, 32 lanes load, and the wave's upper half gets the last four slots."""
    return lanes.id & 24 | slot + 4 * (lanes.id >> 5)


def _across_alternate_quads(count: int, slot: int, lanes: Lanes) -> u32:
    return lanes.id & 16 | lanes.id >> 1 & 4 | slot % 4 + slot // 4 * 8


def _across_alternate_eights(count: int, slot: int, lanes: Lanes) -> u32:
    return lanes.id >> 1 & 8 | slot % 8 + slot // 8 * 16


def _across_the_waves_quads(count: int, slot: int, lanes: Lanes) -> u32:
    return lanes.id >> 2 & 4 | slot % 4 + slot // 4 * 8


def _element(lanes: Lanes, register: Operand, start: u32) -> u32:
    """The 32 bits from bit `start` on."""
    dwords = [lanes.read(register, dword) for dword in range(register.dwords)]
    low, high = dwords[0], dwords[1]
    for dword in range(1, len(dwords)):
        reached = start >= 32 * dword
        low, high = (
            select(reached, dwords[dword], low),
            select(reached, dwords[(dword + 1) % len(dwords)], high),
        )
    return low >> start | high << 1 << ~start


def _declare(size: int, bits: int, source_lane: SourceLane, *mnemonics: str) -> None:
    count = 8 * size // bits

    @meaning(*mnemonics)
    def load(wave: Wave, instruction: Instruction) -> None:
        memory, dst = addressing(wave, instruction), instruction.operands["dst"]
        loaded, loading_lanes = wave.temporary(size // 4), wave.size * 4 * dst.dwords // size
        active = wave.read_wide(wave.exec)
        enabled = active != 0
        wave.refuse_if(enabled & (active != (1 << wave.size) - 1))
        for lanes in wave.lanes(everyone=True):
            for dword, value in enumerate(
                memory.load(lanes, size, valid=enabled & (lanes.id < loading_lanes))
            ):
                lanes.write(loaded, value, dword)
        rows = [
            wave.permute(loaded, partial(source_lane, count, slot)) for slot in range(32 * dst.dwords // bits)
        ]
        for lanes in wave.lanes():
            elements = [_element(lanes, row, lanes.id % count * bits) & (1 << bits) - 1 for row in rows]
            for dword, value in enumerate(pack_fields(elements, bits)):
                lanes.write(dst, value, dword)


_declare(8, 16, _across_rows, "ds_read_b64_tr_b16")
_declare(8, 8, _across_rows, "ds_read_b64_tr_b8")
_declare(8, 4, _across_rows, "ds_read_b64_tr_b4")
_declare(12, 6, _across_rows, "ds_read_b96_tr_b6")
_declare(16, 16, _across_eights, "global_load_tr_b128", "global_load_tr16_b128", "ds_load_tr16_b128")
_declare(8, 8, _across_eights, "global_load_tr_b64", "global_load_tr8_b64")
_declare(8, 8, _across_alternate_quads, "ds_load_tr8_b64")
_declare(8, 4, _across_alternate_eights, "ds_load_tr4_b64", "global_load_tr4_b64")
_declare(12, 6, _across_the_waves_quads, "ds_load_tr6_b96", "global_load_tr6_b96")
