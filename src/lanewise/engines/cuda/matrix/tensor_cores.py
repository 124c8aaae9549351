"""A matrix instruction as NVIDIA's `mma.m16n8`, planned from its lane layouts.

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
from lanewise.engines.cuda.matrix import row_loads
from lanewise.engines.cuda.matrix.fragments import COPY, Arrangement, Label
from lanewise.engines.cuda.matrix.reading import labels_of
from lanewise.engines.cuda.matrix.widening import wide_format
from lanewise.engines.cuda.warp import LaneMap
from lanewise.formats.rows import F16
from lanewise.host.ptx import THREAD_BITS
from lanewise.ir import f32, u32
from lanewise.matrix import MatrixOp, Operand
from lanewise.matrix.operand import ELEMENT, LANE, REGISTER_BITS, Bit


class Move(NamedTuple):
    chip: Arrangement
    """As the wave's registers hold the operand, once widened. They are numbered by dword, then by slot."""
    mma: Arrangement
    """The low register bits are those of one mma's operand."""


class Plan(NamedTuple):
    a: Move
    b: Move
    d: Move
    dealt: dict[str, Arrangement]
    """A and B as they come from ldmatrix, if they have enough registers for that."""


class _Layout(NamedTuple):
    """The labels of the lane number's bits, and those of the register number's."""

    lanes: tuple[Label, ...]
    registers: tuple[Label, ...]
    widening_bits: int
    """How many of the latter count within one of the chip's dwords."""


Layouts = tuple[_Layout, _Layout, _Layout]
"""Of A, B and D."""


def fits(op: MatrixOp) -> bool:
    """A sparse form does not: an infinity in B must be unseen by the rows that skip it."""
    irregular = op.index or op.a.fixed or op.b.fixed or op.a_lanes or op.b_lanes
    return op.blocks == 1 and op.a.format.bits <= 16 and not irregular


def multiply(op: MatrixOp, a: Sequence[u32], b: Sequence[u32], c: Sequence[u32]) -> list[u32]:
    """All operands are as mma arranges them."""
    a_format, b_format = wide_format(op.a.format), wide_format(op.b.format)
    register_depth = 4 * REGISTER_BITS // a_format.bits
    depth_registers = op.k // register_depth
    step = min(depth_registers, 2)
    if a_format.is_integer:
        types = ".".join(dict.fromkeys("s8" if format.signed else "u8" for format in (b_format, a_format)))
    else:
        types = "f32.f32" if a_format is F16 else "bf16"
    name = f"llvm.nvvm.mma.m16n8k{register_depth * step}.row.col.{types}"
    kind: type[ir.Value] = u32 if a_format.is_integer else f32
    d: list[u32] = []
    for column, row in itertools.product(range(op.m // 8), range(op.n // 16)):
        sums = [value.view(kind) for value in c[len(d) : len(d) + 4]]
        for depth in range(0, depth_registers, step):
            first = 2 * (row * depth_registers + depth)
            second = column * depth_registers + depth
            factors = [*b[first : first + 2 * step], *a[second : second + step]]
            typed = [factor.view(ir.Half) if a_format is F16 else factor for factor in factors]
            sums = ir.call_many(name, kind, 4, *typed, *sums)
        d += [value.view(u32) for value in sums]
    return d


def plan(layouts: Layouts, lane_map: LaneMap, from_rows: Collection[str]) -> Plan:
    """`from_rows` has `a` or `b` if that usually comes from ldmatrix."""
    on_chip = dict(zip("abd", (_arrangement(layout, lane_map) for layout in layouts), strict=True))
    dealt = {
        name: row_loads.dealt(on_chip[name], len(lane_map.lane_bits) - THREAD_BITS + layout.widening_bits)
        for name, layout in zip("ab", layouts, strict=False)
        if len(layout.registers) >= layout.widening_bits + 2
    }
    a, b, d = ((dealt if name in from_rows else on_chip)[name] for name in "abd")
    paired_column, *columns = _choose("m", a.thread[2:], a.thread + a.register)
    rows = _choose("n", b.thread[2:], b.thread + b.register)
    depths = _choose("k", b.thread[:2], b.thread + b.register)

    more_rows = _others("n", d, rows)
    more_columns = _others("m", d, (*columns, paired_column))
    more_depths = _others("k", b, depths)
    return Plan(
        Move(on_chip["a"], Arrangement((*depths, paired_column, *columns), (*more_depths, *more_columns))),
        Move(on_chip["b"], Arrangement((*depths, *rows), (more_rows[0], *more_depths, *more_rows[1:]))),
        Move(d, Arrangement((*columns, *rows), (paired_column, *more_rows, *more_columns))),
        dealt,
    )


def _arrangement(layout: _Layout, lane_map: LaneMap) -> Arrangement:
    lanes = [layout.lanes[bit] for bit in lane_map.lane_bits]
    return Arrangement(tuple(lanes[:THREAD_BITS]), (*lanes[THREAD_BITS:], *layout.registers))


@functools.cache
def layouts_of(op: MatrixOp) -> Layouts:
    factor_bits = wide_format(op.a.format).bits
    return _layout(op.a, factor_bits), _layout(op.b, factor_bits), _layout(op.d, REGISTER_BITS)


def _layout(operand: Operand, element_bits: int) -> _Layout:
    labels = {bit: label for label, bit in labels_of(operand).items()}
    lanes = [labels.get(Bit(LANE, bit), (COPY, bit)) for bit in range(operand.wave_size.bit_length() - 1)]
    elements = [labels[bit] for bit in sorted(labels) if bit.kind == ELEMENT]
    inside_a_dword = (REGISTER_BITS // element_bits).bit_length() - 1
    assert elements[:inside_a_dword] == [("k", place) for place in range(inside_a_dword)]
    return _Layout(
        tuple(lanes), tuple(elements[inside_a_dword:]), (element_bits // operand.format.bits).bit_length() - 1
    )


def _choose(axis: str, present: Sequence[Label], candidates: Sequence[Label]) -> tuple[Label, ...]:
    """A label of `axis` for each place: the one present there if it will do, or else the next candidate."""
    spare = (label for label in candidates if label[0] == axis and label not in present)
    return tuple(label if label[0] == axis else next(spare) for label in present)


def _others(axis: str, arrangement: Arrangement, taken: Collection[Label]) -> list[Label]:
    labels = arrangement.thread + arrangement.register
    return sorted(label for label in labels if label[0] == axis and label not in taken)
