"""Moves, selects and swaps."""

from lanewise.ir import select, u32, u64
from lanewise.isa.forms import LaneBit, Scc, meaning, salu, valu
from lanewise.isa.forms.generic import AnyInt
from lanewise.isa.forms.kinds import source_value
from lanewise.isa.forms.operands import Destination, Source
from lanewise.isa.instruction import Instruction
from lanewise.isa.wave import Wave


@valu("v_mov_b16", "v_mov_b32", "v_mov_b64")
@valu("v_accvgpr_mov_b32", "v_accvgpr_read_b32", "v_accvgpr_write_b32")
@salu("s_mov_b32", "s_mov_b64", "s_movk_i32")
def move(value: AnyInt) -> AnyInt:
    return value


@valu("v_pk_mov_b32", modifiers=("op_sel_hi",))
def move_pair(a: u64, b: u64, instruction: Instruction) -> u64:
    # Each source gives one dword, which op_sel picks. op_sel_hi has no part in it.
    picks = instruction.modifier("op_sel")
    low, high = (a >> 32 * (picks & 1)).to(u32), (b >> 32 * (picks >> 1 & 1)).to(u32)
    return low.to(u64) | high.to(u64) << 32


@valu("v_cndmask_b16", "v_cndmask_b32")
def select_by_lane(if_clear: AnyInt, if_set: AnyInt, condition: LaneBit) -> AnyInt:
    return select(condition, if_set, if_clear)


@salu("s_cselect_b32", "s_cselect_b64", "s_cmov_b32", "s_cmov_b64", "s_cmovk_i32")
def select_by_scc(if_set: AnyInt, if_clear: AnyInt, condition: Scc) -> AnyInt:
    return select(condition, if_set, if_clear)


@meaning("v_swap_b16", "v_swap_b32")
def swap(wave: Wave, instruction: Instruction) -> None:
    # A source's low half has no part of its own, since only a write must spare the other half.
    first, second = instruction.operands["dst"], instruction.operands["src0"]
    if first.part and not second.part:
        second = second._replace(part=first.part._replace(start=0))
    reads = [(operand, Source(wave, operand)) for operand in (first, second)]
    writes = [Destination(wave, operand, instruction) for operand in (second, first)]
    for lanes in wave.lanes():
        values = [source_value(read(lanes), u32, operand, instruction.mode) for operand, read in reads]
        for write, value in zip(writes, values, strict=True):
            write(lanes, value)
