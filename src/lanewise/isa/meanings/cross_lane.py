"""Instructions that move values between lanes, or between a lane and a scalar register."""

from lanewise.ir import select, u32
from lanewise.isa.forms import meaning, valu
from lanewise.isa.forms.registry import allow_only
from lanewise.isa.instruction import Instruction
from lanewise.isa.wave import Lanes, Wave


@meaning("v_readlane_b32")
def read_lane(wave: Wave, instruction: Instruction) -> None:
    allow_only(instruction, ())
    operands = instruction.operands
    wave.write(operands["dst"], wave.read_lane(operands["src0"], wave.read(operands["src1"])))


@meaning("v_readfirstlane_b32")
def read_first_lane(wave: Wave, instruction: Instruction) -> None:
    """With no lane active, the count of zeros wraps to lane 0."""
    allow_only(instruction, ())
    first = wave.read_wide(wave.exec).trailing_zeros().to(u32)
    wave.write(instruction.operands["dst"], wave.read_lane(instruction.operands["src0"], first))


@meaning("v_writelane_b32")
def write_lane(wave: Wave, instruction: Instruction) -> None:
    allow_only(instruction, ())
    operands = instruction.operands
    value, lane = wave.read(operands["src0"]), wave.read(operands["src1"]) & wave.size - 1
    for lanes in wave.lanes(everyone=True):
        lanes.write(operands["dst"], select(lanes.id == lane, value, lanes.read(operands["dst"])))


@valu("v_mbcnt_lo_u32_b32")
def count_lower_lanes_in_low_half(mask: u32, addend: u32, lanes: Lanes) -> u32:
    return select(lanes.id < 32, mask & (1 << lanes.id) - 1, mask).count_ones() + addend


@valu("v_mbcnt_hi_u32_b32")
def count_lower_lanes_in_high_half(mask: u32, addend: u32, lanes: Lanes) -> u32:
    return select(lanes.id < 32, 0, mask & (1 << lanes.id) - 1).count_ones() + addend
