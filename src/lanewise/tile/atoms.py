"""One matrix instruction of the catalogue, as a wave issues it."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from lanewise import ir, matrix
from lanewise.errors import UsageError
from lanewise.formats.rows import Format
from lanewise.matrix import MatrixOp, Operand
from lanewise.matrix.operand import ELEMENT, LANE, Bit
from lanewise.tile import intrinsics, trace, values, waves
from lanewise.tile.dtypes import i32, u8
from lanewise.tile.layouts import Hole, Layout, packed_strides
from lanewise.tile.values import Value

Bits = Sequence[Bit]


def lane_part(bits: Bits) -> Any:
    """What the lane adds to an index that is made of these bits, lowest first."""
    masks: dict[int, int] = {}
    for place, bit in enumerate(bits):
        if bit.kind == LANE:
            masks[place - bit.place] = masks.get(place - bit.place, 0) | 1 << bit.place
    lane, total = values.vector_of(waves.lane_id()), ir.i32(0)
    for shift, mask in masks.items():
        total |= (lane & mask) << shift if shift >= 0 else (lane & mask) >> -shift
    return values.join(i32, [total]) if masks else 0


def fragment(axes: Sequence[Bits]) -> Layout:
    """A lane's part of an operand whose axes are made of these bits. It has no stride yet."""
    slots = [
        (bit.place, Hole(axis, 2, 1 << place))
        for axis, bits in enumerate(axes)
        for place, bit in enumerate(bits)
        if bit.kind == ELEMENT
    ]
    holes = tuple(hole for _, hole in sorted(slots, reverse=True))
    sixteen = [Bit(LANE, place) for place in range(4)]
    lane_axis = next((axis for axis, bits in enumerate(axes) if list(bits[:4]) == sixteen), None)
    return Layout(tuple(map(lane_part, axes)), holes, (), lane_axis=lane_axis)


def length(operand: Operand) -> int:
    """How many of its elements a lane holds."""
    return operand.slots >> sum(bit.kind == ELEMENT for bit in operand.fixed)


def dtype_of(operand: Operand) -> type[Value]:
    return values.BY_FORMAT.get(operand.format, u8)  # A sparse form's indices take a byte each.


def checked(value: Any, dtype: type[Value], count: int, what: str) -> Value:
    if isinstance(value, Value) and (type(value) is not dtype or len(value) not in (1, count)):
        raise UsageError(f"{what} must be {dtype.__name__}[{count}], and this is {value!r}.")
    return values.broadcast(values.coerce(value, dtype), count)


def _used_slots(operand: Operand) -> list[int]:
    unused = sum(1 << bit.place for bit in operand.fixed if bit.kind == ELEMENT)
    return [slot for slot in range(operand.slots) if not slot & unused]


def _in_registers(value: Value, operand: Operand) -> ir.Value:
    vector = values.vector_of(value)
    if operand.format not in values.BY_FORMAT:
        words = [ir.u32(0)] * operand.registers
        for place, slot in enumerate(_used_slots(operand)):
            words[slot // 16] |= (vector[place].to(ir.u32) & 3) << 2 * (slot % 16)
        return ir.concatenate(words)
    if len(value) == operand.slots:
        return vector  # type: ignore[no-any-return]
    places = {slot: place for place, slot in enumerate(_used_slots(operand))}
    unused = vector.named("poison" if operand.format.bits == 16 else "zeroinitializer", len(value))
    return vector.shuffle([places.get(slot, len(value)) for slot in range(operand.slots)], unused)  # type: ignore[no-any-return]


def require_whole_wave() -> None:
    """An inactive lane has not made its operands, and the instruction reads them all the same."""
    with trace.only_if_lanes_part():
        waves.require_whole_wave("a matrix instruction")


def issue(op: MatrixOp, given: Mapping[str, Value]) -> Value:
    made = intrinsics.issue(
        op, {name: _in_registers(value, op.operands[name]) for name, value in given.items()}
    )
    return values.join(
        dtype_of(op.d), [made if made.width == length(op.d) else made.shuffle(_used_slots(op.d))]
    )


@functools.cache
def find(name: str, target: Any, wave_size: int, **formats: Format) -> MatrixOp:
    return matrix.instruction(name, target, wave_size, **formats)


class instruction:
    """Any instruction of the catalogue by its mnemonic, multi-block and sparse forms included.

    The keywords choose among its formats, as those of `lw.matrix.instruction` do. `op` is its row.
    """

    def __init__(
        self,
        name: str,
        *,
        a_format: Any = None,
        b_format: Any = None,
        a_scale_format: Any = None,
        b_scale_format: Any = None,
    ) -> None:
        asked = {"a": a_format, "b": b_format, "a_scale": a_scale_format, "b_scale": b_scale_format}
        formats = {
            f"{key}_format": values.find_dtype(each).format for key, each in asked.items() if each is not None
        }
        self.op = find(name, trace.target(), trace.current().wave_size, **formats)
        if self.op.index and self.op.c.format is not self.op.d.format:
            raise UsageError(
                f"Where {self.op.name} leaves its result in C's registers is not established. "
                f"Use {self.op.name.replace('bf16f32', 'f32')}, and cast."
            )

    def partition(self, operand: str, stride: Any = None) -> Layout:
        """The lane's part of "a", "b", "c", "d", "a_scale", "b_scale" or "index", by the row's axes."""
        if operand not in self.op.operands:
            raise UsageError(
                f"{self.op.name} has no operand {operand!r}. It has {', '.join(self.op.operands)}."
            )
        found = self.op.operands[operand]
        return fragment(list(found.axes.values())).with_stride(
            packed_strides(found.shape) if stride is None else stride
        )

    def __call__(self, a: Any, b: Any, c: Any = 0, **others: Any) -> Any:
        """D. `others` are `a_scale` and `b_scale`, or `index`, where the instruction has them."""
        op, given = self.op, {"a": a, "b": b, "c": c, **others}
        if set(given) != (wanted := set(op.operands) - {"d"}):
            raise UsageError(
                f"{op.name} takes {', '.join(sorted(wanted))}, and was given {', '.join(given)}."
            )
        require_whole_wave()
        return issue(
            op,
            {
                name: checked(value, dtype_of(op.operands[name]), length(op.operands[name]), f"`{name}`")
                for name, value in given.items()
            },
        )
