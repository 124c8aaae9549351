"""Arrays from one format to another."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise import ir
from lanewise.errors import UnsupportedError, UsageError
from lanewise.formats import operands
from lanewise.formats.conversion import Rounding, overflows
from lanewise.formats.loops import (
    in_shares,
    load_values,
    prefetch,
    random_bits,
    store_values,
    stored_bits,
    vectors,
)
from lanewise.formats.operands import Array, Options
from lanewise.formats.rows import F32, F64, Format, find_format
from lanewise.host.arrays import address_of, on_gpu
from lanewise.ir import Pointer, Variable, f64, i64, select, u32, u64

_FOUND_NAN, _FOUND_OVERFLOW = 1, 2
# Strided input is gathered this many elements at a time, into a buffer that stays in the L1 cache.
_GATHERED = 2048


def cast(
    array: Any,
    format: object,
    *,
    rounding: str | Rounding = Rounding.NEAREST_EVEN,
    saturate: bool = False,
    seed: int | None = None,
    nan: float | None = None,
    source: object = None,
) -> Any:
    """A new array in `format`, each value rounded once. A PyTorch tensor gives a tensor on its device.

    `rounding` is "nearest_even", "toward_zero", "up", "down" or "stochastic", which takes a `seed`.
    `saturate` clamps what is too large, where it would become infinity or NaN, or be an error for an integer.
    `nan` is a number to put in place of each NaN. Without it, NaN into a format that has none is an error.
    `source` names the format of an array of raw codes, such as bf16 held as uint16.
    """
    target = find_format(format)
    options = operands.options(rounding, seed, nan)
    if on_gpu(array):
        from lanewise.formats.cuda import tensors

        tensor, found = operands.hold(array, source)
        _check_supported(found, target, options.rounding)
        if (result := tensors.cast(tensor, found, target, options, bool(saturate))) is not None:
            return result
        # A value does not fit. The CPU says which.
    values, found = operands.read(array, source)
    return operands.give(convert(values, found, target, options, saturate), target, array)


def _check_supported(source: Format, target: Format, rounding: Rounding) -> None:
    if target.is_integer and target.bits > 32:
        raise UnsupportedError(f"Casts to {target} are not supported. The widest integers are i32 and u32.")
    if target is F64 and source.mantissa > F64.mantissa and rounding is not Rounding.NEAREST_EVEN:
        raise UnsupportedError(f"{source} goes to f64 only with rounding='nearest_even'.")


def convert(
    values: Array, source: Format, target: Format, options: Options | None = None, saturate: bool = False
) -> Array:
    """`cast` for a numpy array in native byte order whose format is known."""
    rounding, key, nan = options or Options()
    _check_supported(source, target, rounding)
    # The result is laid out like the input. Random numbers go by row-major position, so they need that order.
    result = np.empty_like(values, target.dtype, order="C" if rounding is Rounding.STOCHASTIC else "K")
    if result.size == 0:
        return result
    axes = _axes(values, result)
    kernel = _kernel(source, target, rounding, bool(saturate), nan is not None, axes is not None)
    walk = (0, 0) if axes is None else (address_of(axes), len(axes))
    work = functools.partial(kernel, address_of(values), address_of(result), *walk, key, nan or 0.0)
    found = in_shares(work, result.size)
    if any(flags & _FOUND_NAN for flags in found):
        raise nan_error(values, source, target)
    if any(found):
        wide = convert(values, source, F64, Options(nan=nan))
        raise UsageError(
            f"{target} holds {target.min} to {target.max}, and these values run from {wide.min()} to "
            f"{wide.max()}. Pass saturate=True to clamp them."
        )
    return result


def nan_error(values: Array, source: Format, target: Format) -> UsageError:
    nans = np.isnan(convert(values, source, F32))
    return UsageError(
        f"{target} has no NaN, and the array holds {nans.sum()}, the first at {operands.first_index(nans)}. "
        "Pass nan=0, or another number to put in their place."
    )


def _axes(values: Array, result: Array) -> Array | None:
    """The input's (size, stride) pairs in the result's memory order, fastest first. None if it is dense."""
    if values.flags.c_contiguous:
        return None
    axes: list[list[int]] = []
    for _, size, stride in sorted(zip(result.strides, values.shape, values.strides, strict=True)):
        if axes and stride == axes[-1][0] * axes[-1][1]:
            axes[-1][0] *= size
        elif size > 1:
            axes.append([size, stride])
    return None if axes == [[values.size, values.itemsize]] else np.array(axes, np.int64)


@functools.cache
def _kernel(
    source: Format, target: Format, rounding: Rounding, saturate: bool, replace_nan: bool, strided: bool
) -> Callable[..., int]:
    source_bytes, target_bytes = stored_bits(source) // 8, stored_bits(target) // 8

    def dense(reading: Pointer, writing: Pointer, key: u64, nan: f64, first: i64, count: i64) -> u32:
        width = 64 if rounding is Rounding.NEAREST_EVEN and 1 in (source_bytes, target_bytes) else 32
        flags = Variable(u32(0))
        with vectors(width, count, reading, 8 * source_bytes, writing, 8 * target_bytes) as step:
            prefetch(step.source, width * source_bytes)
            value = load_values(step.source, source, width, rounded_again=target is not F64)
            if replace_nan:
                value = select(value.is_nan(), nan, value.to(f64))
            elif source.has_nan and not target.has_nan:
                flags.value |= value.is_nan().any().to(u32) * _FOUND_NAN
            random = random_bits(rounding, key, first + step.start, width)
            if target.is_integer and not saturate:
                flags.value |= overflows(value, target, rounding, random).any().to(u32) * _FOUND_OVERFLOW
            store_values(step.target, value, target, rounding, saturate, random)
        return flags.value

    module = ir.Module(ir.host_machine())
    run = module.define(dense, prefix="internal", attributes="noinline")

    def entry(
        values: Pointer, result: Pointer, axes: Pointer, rank: i64, key: u64, nan: f64, first: i64, stop: i64
    ) -> u32:
        flags = Variable(u32(0))

        def finish(reading: Pointer, start: i64, count: i64) -> None:
            flags.value |= run(reading, result + start * target_bytes, key, nan, start, count)

        if strided:
            _walk(values, ir.UNSIGNED[8 * source_bytes], axes, rank, first, stop, finish)
        else:
            finish(values + first * source_bytes, first, stop - first)
        return flags.value

    module.define(entry)
    return ir.Library(module)["entry"]


def _walk(
    values: Pointer,
    kind: type[ir.Int],
    axes: Pointer,
    rank: i64,
    first: i64,
    stop: i64,
    finish: Callable[[Pointer, i64, i64], None],
) -> None:
    """Hand `finish` dense runs of elements `first` to `stop`: in place if rows are long, or else gathered."""
    size = kind.bits // 8
    buffer = ir.stack(_GATHERED * size)
    columns, stride = axes.load(i64), (axes + 8).load(i64)
    rows, row_stride = Variable(i64(1)), Variable(i64(0))
    with ir.when(rank > 1):
        rows.value, row_stride.value = (axes + 16).load(i64), (axes + 24).load(i64)
    in_place = (stride == size) & (columns >= 256)
    position, held = Variable(first), Variable(i64(0))
    with ir.forever() as planes:
        planes.exit_if(position.value >= stop)
        # Division finds the place once for each plane, or each buffer. Rows within it take an addition.
        rest, offset = Variable(position.value // columns), Variable(i64(0))
        rows_left = rows.value - rest.value % rows.value
        with ir.loop(rank, start=1) as axis:
            extent = (axes + 16 * axis).load(i64)
            offset.value += rest.value % extent * (axes + 16 * axis + 8).load(i64)
            rest.value //= extent
        column = Variable(position.value % columns)
        full = ir.Label()
        with ir.loop(rows_left) as row:
            reading = values + offset.value + row * row_stride.value + column.value * stride
            count = (columns - column.value).min(stop - position.value)
            with ir.when(in_place) as branch:
                finish(reading, position.value, count)
                position.value += count
            with branch.otherwise():
                count = count.min(_GATHERED - held.value)
                _gather(buffer + held.value * size, reading, stride, count, kind)
                held.value += count
                position.value += count
            column.value = i64(0)
            ir.jump_if((held.value == _GATHERED) | (position.value == stop), full)
        ir.jump(planes.start)
        full.place()
        finish(buffer, position.value - held.value, held.value)
        held.value = i64(0)


def _gather(target: Pointer, source: Pointer, stride: i64, count: i64, kind: type[ir.Int]) -> None:
    size, width = kind.bits // 8, 8
    whole = count & -width
    with ir.loop(whole, step=width) as index:
        for place in range(width):
            (target + (index + place) * size).store((source + (index + place) * stride).load(kind))
    with ir.loop(count, start=whole) as index:
        (target + index * size).store((source + index * stride).load(kind))
