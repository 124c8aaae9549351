"""Registers to arrays of numbers and back, as IR for the host CPU.

Elements stay in their lanes and slots. A layout only permutes the bits of an index, so each bit has a
stride in the array, and the loops that multiply need no transposition.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from lanewise import ir
from lanewise.formats.conversion import decode
from lanewise.formats.rows import F16, F64, Format
from lanewise.ir import Pointer, f32, f64, i64, u16, u32, u64
from lanewise.matrix.operand import ELEMENT, LANE, REGISTER_BITS, Bit, Operand

_WORD_BYTES = REGISTER_BITS // 8
_VECTORS_PER_ITERATION = 8


@dataclass(frozen=True)
class Staged:
    """An operand's elements in memory, as [slot][lane]."""

    operand: Operand
    start: Pointer
    item_bytes: int = _WORD_BYTES
    paired: bool = False
    """The order is [slot // 2][lane][slot % 2] instead."""

    @classmethod
    def reserve(cls, operand: Operand, item_bytes: int = _WORD_BYTES) -> "Staged":
        return cls(operand, ir.stack(operand.slots * operand.wave_size * item_bytes), item_bytes)

    @property
    def size_bytes(self) -> int:
        return self.operand.slots * self.operand.wave_size * self.item_bytes

    def stride(self, bit: Bit) -> int:
        if bit.kind == LANE:
            return self.item_bytes << bit.place + self.paired
        if self.paired and bit.place == 0:
            return self.item_bytes
        return self.item_bytes * self.operand.wave_size << bit.place

    def following(self, result: Operand, bits: Sequence[Bit]) -> list[int]:
        """How far the needed element moves with each of these bits of the result.

        Where an operand has copies, a lane is assumed to compute from the copy in its own group of lanes.
        """
        strides = dict.fromkeys(bits, 0) | {bit: self.stride(bit) for bit in self.operand.copies}
        for axis, own_bits in self.operand.axes.items():
            for theirs, own in zip(result.axes.get(axis, ()), own_bits, strict=False):
                strides[theirs] = strides.get(theirs, 0) + self.stride(own)
        return [strides[bit] for bit in bits]

    def moved(self, result: Operand, bits: Sequence[Bit], index: i64 | int) -> "Staged":
        """The view from the result element whose `bits` spell `index`."""
        return replace(self, start=self.start + scatter(index, self.following(result, bits)))

    def along_k(self, index: i64 | int, step: int = 1) -> "Staged":
        """The view from k = index × step."""
        strides = [self.stride(bit) for bit in self.operand.axes["k"][step.bit_length() - 1 :]]
        return replace(self, start=self.start + scatter(index, strides))

    @property
    def pointer(self) -> Pointer:
        """The address of the view's first element."""
        return self.start + sum(self.stride(bit) * value for bit, value in self.operand.fixed.items())

    def load(self, kind: type[ir.Value], width: int = 1) -> Any:
        # Volatile, or LLVM hoists the loads out of the loop over tiles only to spill them.
        return self.pointer.load(kind, width, align=self.item_bytes, volatile=True)


def scatter(index: i64 | int, strides: Sequence[int]) -> i64 | int:
    """The sum of the strides of the bits that are set in `index`."""
    if isinstance(index, int):
        return sum(stride for place, stride in enumerate(strides) if index >> place & 1)
    total, place = i64(0), 0
    while place < len(strides):
        run = 1
        while place + run < len(strides) and strides[place + run] == strides[place] << run:
            run += 1
        total += (index >> place & (1 << run) - 1) * strides[place]
        place += run
    return total


def value_of(codes: Any, format: Format) -> Any:
    """f64 for f64, and f32 for every other format. Which NaN a NaN of f16 becomes is the machine's choice."""
    if format is F64:
        return codes.view(f64)
    if format is F16 and ir.machine().native_half:
        return codes.to(u16).view(ir.Half).widen()
    return decode(codes, format)


def stage(
    operand: Operand,
    registers: Pointer,
    convert: Callable[[Any, int], Sequence[ir.Value]],
    lanes: Sequence[int] | None = None,
) -> list[Staged]:
    """One array for each value that `convert(codes, slot)` gives. Codes have stray bits above them.

    `slot` is right modulo the slots of one register. `lanes` gives the lane that each lane reads.
    """
    if lanes is not None:
        registers = _routed(operand, registers, lanes)
    bits = operand.format.bits
    arrays: list[Staged] = []
    with _each_group(operand, registers) as (words_at, position, width, slots):
        words = [place.load(u32, width, align=_WORD_BYTES) for place in words_at]
        for slot in slots:
            register, shift = divmod(slot * bits, REGISTER_BITS)
            codes: ir.Int = words[register] >> shift
            if operand.format is F16:
                codes = words[0].view(u16).shuffle(range(slot, 2 * width, 2)).to(u32)
            elif bits > REGISTER_BITS:
                codes = codes.to(u64) | words[register + 1].to(u64) << REGISTER_BITS
            elif shift + bits > REGISTER_BITS:
                codes |= words[register + 1] << REGISTER_BITS - shift
            values = convert(codes, slot)
            arrays = arrays or [Staged.reserve(operand, value.bits // 8) for value in values]
            for array, value in zip(arrays, values, strict=True):
                place = array.start + (position + slot * operand.wave_size) * array.item_bytes
                place.store(value, align=array.item_bytes)
    return arrays


def stage_halves(operand: Operand, registers: Pointer) -> Staged:
    """f16 widened in the order in which it lies. That needs no shuffles, and serves for scalar reads."""
    array = replace(Staged.reserve(operand), paired=True)
    count, width = operand.slots * operand.wave_size, ir.machine().vector_bytes // _WORD_BYTES
    with ir.loop(count, step=width * _VECTORS_PER_ITERATION) as first:
        for position in (first + width * vector for vector in range(_VECTORS_PER_ITERATION)):
            codes = (registers + 2 * position).load(u16, width).to(u32)
            (array.start + _WORD_BYTES * position).store(value_of(codes, F16), align=_WORD_BYTES)
    return array


def unstage(array: Staged, operand: Operand, registers: Pointer, convert: Callable[[Any], Any]) -> None:
    """Write the codes that `convert` gives for the array's bits. Bits that hold no element are kept."""
    bits = operand.format.bits
    with _each_group(operand, registers) as (words_at, position, width, slots):
        codes = {}
        for slot in slots:
            place = array.start + (position + slot * operand.wave_size) * array.item_bytes
            codes[slot] = convert(
                place.load(ir.UNSIGNED[8 * array.item_bytes], width, align=array.item_bytes)
            )
        if bits > REGISTER_BITS:
            words = [codes[0].to(u32), (codes[0] >> REGISTER_BITS).to(u32)]
        else:
            kept = (1 << REGISTER_BITS) - 1 - sum((1 << bits) - 1 << slot * bits for slot in slots)
            word = words_at[0].load(u32, width, align=_WORD_BYTES) & kept if kept else u32(0)
            for slot, code in codes.items():
                word |= code << slot * bits
            words = [word]
        for place, word in zip(words_at, words, strict=True):
            place.store(word, align=_WORD_BYTES)


def copy(source: Pointer, destination: Pointer, size_bytes: int) -> None:
    step = ir.machine().vector_bytes
    with ir.loop(size_bytes, step=step) as offset:
        (destination + offset).store((source + offset).load(u32, step // _WORD_BYTES))


@contextmanager
def _each_group(operand: Operand, registers: Pointer) -> Iterator[tuple[list[Pointer], i64, int, list[int]]]:
    """Loop over some lanes of the fewest registers that hold whole elements.

    It gives their addresses, the array position of their first element, the lanes' count, and the used slots.
    """
    bits, wave_size = operand.format.bits, operand.wave_size
    group_registers = math.lcm(bits, REGISTER_BITS) // REGISTER_BITS
    group_slots = min(group_registers * REGISTER_BITS // bits, operand.slots)
    fixed = {bit.place: value for bit, value in operand.fixed.items() if bit.kind == ELEMENT}
    slots = [slot for slot in range(group_slots) if all(slot >> at & 1 == bit for at, bit in fixed.items())]
    vectors = 1 if operand.format is F16 else max(_VECTORS_PER_ITERATION // len(slots), 1)
    width = min(ir.machine().vector_bytes // _WORD_BYTES * vectors, wave_size)
    with ir.loop(operand.registers // group_registers) as group, ir.loop(wave_size, step=width) as lane:
        first = registers + (group * (group_registers * wave_size) + lane) * _WORD_BYTES
        words_at = [first + register * wave_size * _WORD_BYTES for register in range(group_registers)]
        yield words_at, group * (group_slots * wave_size) + lane, width, slots


def _routed(operand: Operand, registers: Pointer, lanes: Sequence[int]) -> Pointer:
    register_bytes = operand.wave_size * _WORD_BYTES
    routed = ir.stack(operand.registers * register_bytes)
    for offset in range(0, operand.registers * register_bytes, register_bytes):
        (routed + offset).store((registers + offset).load(u32, operand.wave_size).shuffle(lanes))
    return routed


def signed(value: f32 | f64, negate: Sequence[bool], slot: int) -> Any:
    return -value if negate[slot % 2] else value
