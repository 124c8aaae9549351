"""Runs of elements in any format and at any stride, to and from a dense line of f32 or f64.

These are the only routines that are compiled for each format. The others reach them through a `Stream`, so a
new mix of formats, scales and epilogue costs little or no compilation.
"""

import ctypes
import functools
import operator
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise import ir
from lanewise.formats.conversion import Rounding, decode, decode_through_half, fits_half
from lanewise.formats.loops import load_values, store_values, stored_bits
from lanewise.formats.rows import F32, F64, XF32, Format
from lanewise.gemm.problem import UE4M3, Call, Layout
from lanewise.ir import Field, Pointer, f32, f64, i16, i64, select, u8, u16, u32, u64

Array = NDArray[Any]
Native = Callable[..., Any]

WIDTH = 16
"""Elements in a step. A dense line has room for this many past its end, which may hold anything."""
KINDS: dict[Format, Any] = {F32: f32, F64: f64}

_GATHERED = 256
_NUMBERS = {name: kind for name, kind in Call.__annotations__.items() if kind in (int, float)}
_CALL = struct.Struct("".join("d" if kind is float else "Q" for kind in _NUMBERS.values()))
_referenced: dict[int, Native] = {}
_numbers_of = operator.attrgetter(*_NUMBERS)


def packed_call(call: Call) -> bytes:
    return _CALL.pack(*_numbers_of(call))


def place_in_call(field: str) -> int:
    return 8 * list(_NUMBERS).index(field)


def native_address(function: Native) -> int:
    """It stays valid. A cache alone would free the code of one of two threads that compile at once."""
    address = ctypes.cast(function, ctypes.c_void_p).value or 0  # type: ignore[arg-type]
    _referenced[address] = function
    return address


class Stream(ir.Struct):
    """A batch of matrices that is read or written in lines, which run along its columns."""

    routine = Field(u64)
    """A `reader` or a `writer`, or 0 if the problem has no such matrix."""
    place = Field(i64)
    indirect = Field(i64)
    batch = Field(i64)
    row = Field(i64)
    column = Field(i64)

    @classmethod
    def of(
        cls, layout: Layout | None, field: str, kind: Format, *, written: bool = False, indirect: bool = False
    ) -> Array:
        """`field` is the one of `Call` that has the address."""
        if layout is None:
            return cls.make()
        return cls.make(
            routine=native_address((writer if written else reader)(layout.format, kind)),
            place=place_in_call(field),
            indirect=indirect,
            batch=0 if indirect else layout.batch,
            row=layout.row,
            column=layout.column,
        )

    def base(self, call: Pointer, batch: i64) -> Pointer:
        address = ir.Variable((call + self.place).load(u64))
        with ir.when(self.indirect != 0):
            address.value = (Pointer.at(address.value) + 8 * batch).load(u64)
        return Pointer.at(address.value)

    def move(self, base: Pointer, offset: i64, count: i64, line: Pointer) -> None:
        """Read or write `count` elements, from `offset` bits past `base`."""
        Pointer.at(self.routine).call(u8, base, offset, self.column, count, line)

    def move_at(self, call: Pointer, batch: i64, row: i64, column: i64, count: i64, line: Pointer) -> None:
        offset = batch * self.batch + row * self.row + column * self.column
        self.move(self.base(call, batch), offset, count, line)


def transposed(layout: Layout) -> Layout:
    return layout._replace(row=layout.column, column=layout.row)


@contextmanager
def steps(count: i64, kind: Format) -> Iterator[i64]:
    """The byte offset of each step along a dense line."""
    size = kind.bits // 8
    with ir.loop(count * size, step=WIDTH * size) as offset:
        yield offset


def prefetch(place: Pointer) -> None:
    """It cannot fault."""
    ir.call_void("llvm.prefetch.p0", place, u32(0), u32(3), u32(1))  # To read, into every cache, as data.


def multiply_lines(line: Pointer, factors: Pointer, count: i64, kind: Format) -> None:
    with steps(count, kind) as at:
        (line + at).store((line + at).load(KINDS[kind], WIDTH) * (factors + at).load(KINDS[kind], WIDTH))


def load_packed(place: Pointer, format: Format) -> Any:
    """The values of a step's elements, which lie side by side from the start of a byte."""
    if format.bits >= 8:
        return load_values(place, format, WIDTH)
    codes = load_top_aligned(place, format).view(u16) >> 16 - format.bits
    return decode_through_half(codes.to(u8), format) if fits_half(format) else decode(codes.to(u32), format)


def load_top_aligned(place: Pointer, format: Format) -> i16:
    """A step's codes of 8 bits or fewer, each in the top of its lane. The bits below may hold anything."""
    data = place.load(u8, WIDTH * format.bits // 8)
    if format.bits == 8:
        return data.to(i16) << 8
    if format.bits == 4:
        words = data.to(u32)
        return (words << 12 | words << 24).view(i16)
    starts = range(0, WIDTH * format.bits, format.bits)
    pairs = data.shuffle([(start + end) // 8 for start in starts for end in (0, format.bits - 1)]).view(i16)
    return pairs * i16([1 << 16 - format.bits - start % 8 for start in starts])


def _load_code(base: Pointer, offset: i64, format: Format) -> ir.Int:
    if format.bits >= 8:
        return (base + (offset >> 3)).load(ir.UNSIGNED[format.bits])
    low, high = ((base + (offset + end >> 3)).load(u8).to(u32) for end in (0, format.bits - 1))
    return ((high << 8 | low) >> (offset & 7)).to(u8)


@functools.cache
def reader(format: Format, kind: Format) -> Native:
    size, code_size = kind.bits // 8, stored_bits(format) // 8

    def widened(values: Any) -> Any:
        return (abs(values) if format is UE4M3 else values).to(KINDS[kind])

    def read(base: Pointer, offset: i64, stride: i64, count: i64, line: Pointer) -> u8:
        dense = select((stride == format.bits) & (offset & 7 == 0), count & -WIDTH, 0)
        with ir.loop(dense // WIDTH) as step:
            place = base + ((offset >> 3) + step * (WIDTH * format.bits // 8))
            (line + step * (WIDTH * size)).store(widened(load_packed(place, format)))
        with ir.when(dense < count):
            gathered = ir.stack(_GATHERED * code_size)
            distinct = select(stride == 0, 1, count)
            with ir.loop(distinct, start=dense, step=_GATHERED) as first:
                taken = (distinct - first).min(_GATHERED)
                (gathered + (taken - 1 & -WIDTH) * code_size).store(u8(0).splat(WIDTH * code_size))
                with ir.loop(taken) as index:
                    code = _load_code(base, offset + (first + index) * stride, format)
                    (gathered + index * code_size).store(code)
                with ir.loop(taken, step=WIDTH) as index:
                    values = load_values(gathered + index * code_size, format, WIDTH)
                    (line + (first + index) * size).store(widened(values))
            with ir.when(stride == 0):
                repeated = line.load(KINDS[kind]).splat(WIDTH)
                with steps(count, kind) as at:
                    (line + at).store(repeated)
        return u8(0)

    return ir.jit(read)


@functools.cache
def writer(format: Format, kind: Format) -> Native:
    """It rounds as the problem's outputs do, or as its narrowing to xf32 does."""
    size, code_size = kind.bits // 8, format.bits // 8

    def write(base: Pointer, offset: i64, stride: i64, count: i64, line: Pointer) -> u8:
        spare = ir.stack(WIDTH * code_size)
        with ir.loop(count, step=WIDTH) as first:
            values = (line + first * size).load(KINDS[kind], WIDTH)
            if format.bits == 8 and not format.is_integer:
                too_large = (abs(values) > format.max) & (abs(values) < float("inf"))
                values = select(too_large, KINDS[kind](format.max).with_sign_of(values), values)
            place = base + (offset + first * stride >> 3)
            dense = (stride == format.bits) & (first + WIDTH <= count)
            rounding = Rounding.TOWARD_ZERO if format is XF32 else Rounding.NEAREST_EVEN
            store_values(select(dense, place, spare), values, format, rounding)
            with ir.when(~dense), ir.loop((count - first).min(WIDTH)) as index:
                code = (spare + index * code_size).load(ir.UNSIGNED[format.bits])
                (place + (index * stride >> 3)).store(code)
        return u8(0)

    return ir.jit(write)


def write_values(values: Array, format: Format, address: int, offset: int, stride: int) -> None:
    """A few numbers from Python, each rounded once."""
    line = np.zeros(len(values) + WIDTH)
    line[: len(values)] = values
    writer(format, F64)(address, offset, stride, len(values), line.ctypes.data)
