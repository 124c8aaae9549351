"""A matrix instruction as NVIDIA's `mma.m16n8k16` or `mma.m16n8k8`, planned from its lane layouts.

The product is transposed: mma's rows are the chip's n and its columns the chip's m, which suits the
chip's accumulators. In mma, thread bits 0 and 1 give two bits of k (or, in the accumulator, of the
column), and thread bits 2 to 4 give three bits of the row (or, in the second factor, of the column).
Which bits those are is free, as long as the three operands agree, so the plan keeps what it can in place.
"""

import functools
import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

from lanewise import ir
from lanewise.engines.cuda.fragments import COPY, Arrangement, Label, rearrange, shuffle_count
from lanewise.engines.cuda.warp import LaneMap
from lanewise.errors import UnsupportedError
from lanewise.formats.rows import BF16, F16, F32
from lanewise.host.ptx import THREAD_BITS
from lanewise.ir import f32, select, u32
from lanewise.matrix import MatrixOp, Operand
from lanewise.matrix.operand import ELEMENT, LANE, Bit

_INTRINSIC_SUFFIXES = {F16: "f32.f32", BF16: "bf16"}
_QUIET_NAN = 0x7FC0_0000


class Move(NamedTuple):
    chip: Arrangement
    """As the wave's registers hold the operand. They are numbered by dword, then by slot."""
    mma: Arrangement
    """The low register bits are those of one mma's operand."""


class Plan(NamedTuple):
    a: Move
    b: Move
    d: Move


def check_supported(op: MatrixOp) -> None:
    plain = not (op.a_lanes or op.b_lanes or any(op.negate_a + op.negate_b) or op.abs_c or op.negate_c)
    shaped = op.blocks == 1 and op.k >= 8 and op.operands.keys() == set("abcd") and not op.fp16_overflow
    if not (plain and shaped and op.a.format in _INTRINSIC_SUFFIXES and op.d.format is F32):
        raise UnsupportedError(
            f"The cuda engine does not implement {op.name}{op.variant}. The cpu engine does."
        )


@functools.cache
def best_lane_map(ops: frozenset[MatrixOp], wave_size: int) -> LaneMap:
    """The one with the fewest shuffles. Accumulators count for little, as they move only outside loops."""

    def cost(lane_map: LaneMap) -> int:
        plans = [plan(op, lane_map) for op in ops]
        return sum(64 * (shuffle_count(*p.a) + shuffle_count(*p.b)) + shuffle_count(*p.d) for p in plans)

    in_order = LaneMap.in_order(wave_size)
    costs = {}
    for lane_map in map(LaneMap, itertools.permutations(in_order.lane_bits)):
        costs[lane_map] = cost(lane_map)
        if costs[lane_map] == 0:
            break
    return min(costs, key=costs.__getitem__)


def plan(op: MatrixOp, lane_map: LaneMap) -> Plan:
    a, b, d = (_arrangement(operand, lane_map) for operand in (op.a, op.b, op.d))
    columns = _choose("m", d.thread[:2], d.thread + d.register)
    rows = _choose("n", d.thread[2:], d.thread + d.register)
    (paired_column,) = _choose("m", a.thread[2:3], a.thread + a.register, taken=columns)
    depths = _choose("k", b.thread[:2], b.thread + b.register)

    more_rows = _others("n", op.n, rows)
    more_columns = _others("m", op.m, (*columns, paired_column))
    more_depths = _others("k", op.k, (*depths, ("k", 0)))
    return Plan(
        Move(a, Arrangement((*depths, paired_column, *columns), (*more_depths, *more_columns))),
        Move(b, Arrangement((*depths, *rows), (more_rows[0], *more_depths, *more_rows[1:]))),
        Move(d, Arrangement((*columns, *rows), (paired_column, *more_rows, *more_columns))),
    )


def multiply(
    op: MatrixOp, plan: Plan, a: Sequence[u32], b: Sequence[u32], c: Sequence[u32], thread: u32
) -> list[u32]:
    """A and B come as the chip holds them. C comes, and D goes, as mma does."""
    a, b = rearrange(a, *plan.a, thread), rearrange(b, *plan.b, thread)
    depth_registers = op.k // 8
    step = min(depth_registers, 2)
    name = f"llvm.nvvm.mma.m16n8k{8 * step}.row.col.{_INTRINSIC_SUFFIXES[op.a.format]}"
    d: list[u32] = []
    for column, row in itertools.product(range(op.m // 8), range(op.n // 16)):
        sums = [value.view(f32) for value in c[len(d) : len(d) + 4]]
        for depth in range(0, depth_registers, step):
            first = 2 * (row * depth_registers + depth)
            second = column * depth_registers + depth
            factors = [*b[first : first + 2 * step], *a[second : second + step]]
            typed = [factor.view(ir.Half) if op.a.format is F16 else factor for factor in factors]
            sums = ir.call_many(name, f32, 4, *typed, *sums)
        d += [value.view(u32) for value in sums]
    return d


def to_chip(move: Move, sums: Sequence[u32], thread: u32) -> list[u32]:
    settled = [select(value.view(f32).is_nan(), _QUIET_NAN, value) for value in sums]
    return rearrange(settled, move.mma, move.chip, thread)


def _arrangement(operand: Operand, lane_map: LaneMap) -> Arrangement:
    by_lane_bit, registers = _labels(operand)
    lanes = [by_lane_bit[bit] for bit in lane_map.lane_bits]
    return Arrangement(tuple(lanes[:THREAD_BITS]), (*lanes[THREAD_BITS:], *registers))


@functools.cache
def _labels(operand: Operand) -> tuple[list[Label], list[Label]]:
    """Those of the lane number's bits, and those of the register number's."""
    labels = {bit: (axis, place) for axis, bits in operand.axes.items() for place, bit in enumerate(bits)}
    lanes = [labels.get(Bit(LANE, bit), (COPY, bit)) for bit in range(operand.wave_size.bit_length() - 1)]
    elements = [labels[Bit(ELEMENT, bit)] for bit in range(operand.slots.bit_length() - 1)]
    inside_a_dword = (32 // operand.format.bits).bit_length() - 1
    assert elements[:inside_a_dword] in ([], [("k", 0)])
    return lanes, elements[inside_a_dword:]


def _choose(
    axis: str, present: Sequence[Label], candidates: Sequence[Label], taken: Collection[Label] = ()
) -> tuple[Label, ...]:
    """A label of `axis` for each place: the one present there if it will do, or else the next candidate."""

    def will_do(label: Label) -> bool:
        return label[0] == axis and label not in taken

    spare = (label for label in candidates if will_do(label) and label not in present)
    return tuple(label if will_do(label) else next(spare) for label in present)


def _others(axis: str, size: int, taken: Collection[Label]) -> list[Label]:
    return [(axis, bit) for bit in range(size.bit_length() - 1) if (axis, bit) not in taken]
