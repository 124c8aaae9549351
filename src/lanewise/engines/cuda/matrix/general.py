"""Any matrix instruction, one element of D at a time. The bits are those that the cpu engine gives."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from lanewise import ir
from lanewise.engines.cuda.matrix.fragments import Label
from lanewise.engines.cuda.matrix.reading import Position, Reader, Words, labels_of
from lanewise.engines.cuda.warp import LaneMap
from lanewise.ir import Int, Pointer, Variable, f32, f64, i32, select, u32, u64
from lanewise.matrix import MatrixOp
from lanewise.matrix.accumulation import Rule
from lanewise.matrix.native import addend_value, result_code
from lanewise.matrix.operand import ELEMENT, REGISTER_BITS, Bit
from lanewise.matrix.staging import signed, value_of
from lanewise.matrix.stepwise import scale_term

# A Position holds the slot of D's element, and above it the column of A.
_COLUMN_SHIFT = 8
# Sixteen codes of any format fill whole dwords.
_PRODUCTS_IN_A_TURN = 16
_MOST_UNROLLED_PRODUCTS = 128


class Frame:
    """A thread's copy of the operands' registers, which a loop can index."""

    def __init__(self, op: MatrixOp, start: Pointer) -> None:
        self._slots = range(op.wave_size // 32)
        self._starts = {}
        for name, operand in op.operands.items():
            self._starts[name] = start
            start += 4 * operand.registers * len(self._slots)

    @staticmethod
    def size_bytes(op: MatrixOp) -> int:
        return sum(operand.registers for operand in op.operands.values()) * op.wave_size // 8

    def place(self, name: str, dword: u32 | int, slot: int) -> Pointer:
        return self._starts[name] + 4 * (dword * len(self._slots) + slot)

    def words(self, name: str) -> Words:
        return lambda dword: [self.place(name, dword, slot).load(u32, align=4) for slot in self._slots]

    def fill(self, name: str, values: Sequence[u32]) -> None:
        for number, value in enumerate(values):
            (self._starts[name] + 4 * number).store(value, align=4)


def is_small(op: MatrixOp, rule: Rule | None) -> bool:
    """Whether its code has no loop, and so needs no frame in memory."""
    return not rule and op.a.size("k") <= 8 and op.d.slots * op.k <= _MOST_UNROLLED_PRODUCTS


def multiply(op: MatrixOp, rule: Rule | None, frame: Frame, lane_map: LaneMap, thread: u32) -> None:
    """The frame's D must hold what its registers did, since a result may fill only half of each."""
    lanes = [lane_map.lane(thread, slot) for slot in lane_map.slots]
    for name, routes in ("a", op.a_lanes), ("b", op.b_lanes):
        if routes:
            sources = [_look_up(routes, lane) for lane in lanes]
            rows = [frame.words(name)(dword) for dword in range(op.operands[name].registers)]
            frame.fill(name, [lane_map.fetch(row, source) for row in rows for source in sources])

    columns = op.a.size("k")
    count = min(rule.step_products if rule else op.scale_run or _PRODUCTS_IN_A_TURN, columns)
    small = is_small(op, rule)
    for slot, lane in enumerate(lanes):

        def new_products(slot: int = slot, lane: u32 = lane) -> _Products:
            return _Products(
                op,
                lambda name, sources: Reader(
                    op.operands[name], frame.words(name), lane_map, slot, lane, sources
                ),
            )

        shared = new_products()
        for element in _elements(op, unrolled=small):
            c = new_products().addend(element)
            total = Variable(f32(0) if op.d.format.is_integer else addend_value(op, c))
            for column in _turns(columns // count, _COLUMN_SHIFT + count.bit_length() - 1):
                products = shared if small else new_products()
                total.value = products.add(element.plus(column), count, total.value, rule)
            _write(op, frame, slot, element, _finished(op, total.value, c, rule))


class _Products:
    def __init__(self, op: MatrixOp, reader: Callable[[str, Mapping[Label, Bit]], Reader]) -> None:
        self._op = op

        def sources(skipped: int) -> dict[Label, Bit]:
            """With k counted from this bit of A's column. A sparse form's B has its two lowest bits apart."""
            k = {
                ("k", place): Bit(ELEMENT, _COLUMN_SHIFT + place + skipped)
                for place in range(op.k.bit_length())
            }
            return labels_of(op.d) | k

        run_bits = (op.scale_run or 1).bit_length() - 1
        self._readers = {
            name: reader(name, sources(run_bits if name.endswith("scale") else 0)) for name in op.operands
        }
        if op.index:
            within_four = {("k", place): Bit(ELEMENT, 2 * _COLUMN_SHIFT + place) for place in (0, 1)}
            self._readers["b"] = reader("b", sources(-1) | within_four)

    def addend(self, element: Position) -> Int:
        return self._readers["c"].code(element)

    def add(self, first: Position, count: int, total: Any, rule: Rule | None) -> Any:
        op = self._op
        a, b = zip(*(self._factors(first.plus(k << _COLUMN_SHIFT), k) for k in range(count)), strict=True)
        scales = [
            (self._readers[name].code(first).view(u32), op.operands[name].format)
            for name in ("a_scale", "b_scale")
            if op.scale_run
        ]
        if rule:
            scale = scale_term(*scales[0]).times(scale_term(*scales[1])) if scales else None
            return rule.step(
                [rule.factor(x, rule.a) for x in a], [rule.factor(x, rule.b) for x in b], total, scale
            )
        part = f32(0) if scales else total
        for x, y in zip(a, b, strict=True):
            part = x.fma(y, part)
        if not scales:
            return part
        return (
            part.to(f64)
            .fma(value_of(*scales[0]).to(f64) * value_of(*scales[1]).to(f64), total.to(f64))
            .to(f32)
        )

    def _factors(self, position: Position, column: int) -> tuple[Any, Any]:
        op, read_b = self._op, self._readers["b"].code
        if op.index:
            index = self._readers["index"].code(position)
            four = [read_b(position.plus(place << 2 * _COLUMN_SHIFT)) for place in range(4)]
            b = select(
                index.bit(1), select(index.bit(0), four[3], four[2]), select(index.bit(0), four[1], four[0])
            )
            a = signed(value_of(self._readers["a"].code(position), op.a.format), op.negate_a, column)
            value = value_of(b, op.b.format)
            return a, select(index.bit(0), signed(value, op.negate_b, 1), signed(value, op.negate_b, 0))
        a, b = (
            value_of(self._readers["a"].code(position), op.a.format),
            value_of(read_b(position), op.b.format),
        )
        return signed(a, op.negate_a, column), signed(b, op.negate_b, column)


def _elements(op: MatrixOp, *, unrolled: bool) -> Iterator[Position]:
    """The slots of D's elements in a lane."""
    half = op.d.fixed.get(Bit(ELEMENT, 0))
    if unrolled:
        yield from map(Position, range(op.d.slots))
    else:
        for turn in _turns(op.d.slots >> (half is not None), half is not None):
            yield turn.plus(half or 0)


def _turns(count: int, shift: int) -> Iterator[Position]:
    if count == 1:
        yield Position(0)
        return
    with ir.loop(count, unroll=False) as turn:
        yield Position(0, turn.to(u32) << shift, count - 1 << shift)


def _finished(op: MatrixOp, total: Any, c: Int, rule: Rule | None) -> Any:
    if op.d.format.is_integer:  # The products of an instruction sum to less than 2^24, so f32 was exact.
        add = i32.saturating_add if op.clamp else i32.__add__
        return add(c.view(i32), total.truncate(i32)).view(u32)
    total = total if rule else total.settled()
    return total.view(u64) if isinstance(total, f64) else result_code(op, total.view(u32))


def _write(op: MatrixOp, frame: Frame, slot: int, element: Position, code: Any) -> None:
    bits = op.d.format.bits
    start = (element.known if element.counted is None else element.counted | element.known) * bits
    place = frame.place("d", start >> 5, slot)
    if bits < REGISTER_BITS:
        code = place.load(u32, align=4) & ~(u32((1 << bits) - 1) << start) | code << start
    place.store(code.to(u32), align=4)
    if bits > REGISTER_BITS:
        frame.place("d", (start >> 5) + 1, slot).store((code >> REGISTER_BITS).to(u32), align=4)


def _look_up(table: Sequence[int], lane: u32) -> u32:
    result = u32(0)
    for place in range(int(math.log2(len(table)))):
        plane = sum((entry >> place & 1) << number for number, entry in enumerate(table))
        result |= u64(plane).bit(lane).to(u32) << place
    return result
