"""Kernels over an array whose blocks each have a factor. Arrays of factors have `grid_shape`."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from lanewise import ir
from lanewise.formats.conversion import Rounding, decode, encode
from lanewise.formats.loops import (
    exact_format,
    in_shares,
    load_values,
    random_bits,
    store_values,
    stored_bits,
    vectors,
    working_type,
)
from lanewise.formats.operands import Array, Options
from lanewise.formats.rows import F32, Format
from lanewise.formats.scaling import symmetric
from lanewise.formats.schemes import grid_shape, matrix_shape
from lanewise.host.arrays import address_of
from lanewise.ir import Pointer, Variable, f32, f64, i64, select, u8, u32, u64

_WIDTH = 16


def largest_magnitudes(
    values: Array, format: Format, block: tuple[int, int], *, nan: float, infinity: float = math.inf
) -> Array:
    """Each block's, with the given numbers standing in for NaN and infinity."""
    largest = np.empty(grid_shape((1, block[1]), values.shape), exact_format(format).dtype)
    _run(_largest_kernel(format), values, largest, largest, block[1], abs(nan), infinity)
    if block[0] == 1 or values.ndim == 1 or values.shape[-2] == 0:
        return largest
    return np.maximum.reduceat(largest, range(0, values.shape[-2], block[0]), axis=-2)


def divide(
    values: Array, source: Format, divisors: Array, block: tuple[int, int], target: Format, options: Options
) -> Array:
    """The codes of the quotients, one a byte, saturated."""
    codes = np.empty(values.shape, np.uint8)
    kernel = _divide_kernel(source, target, options.rounding, options.nan is not None)
    factors = _for_each_row(divisors, values.shape, block, exact_format(source))
    _run(kernel, values, codes, factors, block[1], options.key, options.nan or 0.0)
    return codes


def recode(
    codes: Array, source: Format, factors: Array, block: tuple[int, int], target: Format
) -> tuple[Array, int]:
    """The codes of the products, and how many of those are not exact."""
    result = np.empty(codes.shape, np.uint8)
    factors = _for_each_row(factors, codes.shape, block, F32)
    return result, sum(_run(_recode_kernel(source, target), codes, result, factors, block[1]))


def multiply(codes: Array, source: Format, factors: Array, block: tuple[int, int], target: Format) -> Array:
    """The products, formed in f32 unless `target` is f64."""
    result = np.empty(codes.shape, target.dtype)
    factors = _for_each_row(factors, codes.shape, block, exact_format(target))
    _run(_multiply_kernel(source, target), codes, result, factors, block[1])
    return result


def _for_each_row(factors: Array, shape: tuple[int, ...], block: tuple[int, int], format: Format) -> Array:
    with np.errstate(over="ignore"):
        factors = np.broadcast_to(factors.astype(format.dtype, copy=False), grid_shape(block, shape))
    if block[0] > 1 and len(shape) > 1:
        factors = factors.take(np.arange(shape[-2]) // block[0], axis=-2)
    return np.ascontiguousarray(factors)


def _run(
    kernel: Callable[..., Any], source: Array, target: Array, factors: Array, run: int, *extra: float
) -> list[Any]:
    source = np.ascontiguousarray(source)
    columns = matrix_shape(source.shape)[1]
    addresses = map(address_of, (source, target, factors))
    work = functools.partial(kernel, *addresses, columns, max(min(run, columns), 1), *extra)
    return in_shares(work, math.prod(source.shape[:-1]), columns)


@contextmanager
def _runs(columns: i64, run: i64, first: i64, stop: i64) -> Iterator[tuple[i64, i64, i64]]:
    """Each row's part of each block: its number, its first element and its length."""
    per_row = (columns + run - 1) // run
    with ir.loop(stop, start=first) as row, ir.loop(per_row) as place:
        yield row * per_row + place, row * columns + place * run, (columns - place * run).min(run)


def _over(
    start: i64, count: i64, reading: Pointer, source: Format, writing: Pointer, target_bits: int
) -> Any:
    bits = stored_bits(source)
    return vectors(
        _WIDTH, count, reading + start * (bits // 8), bits, writing + start * (target_bits // 8), target_bits
    )


def _factor(factors: Pointer, number: i64, kind: Any) -> Any:
    return (factors + number * (kind.bits // 8)).load(kind)


@functools.cache
def _largest_kernel(format: Format) -> Callable[..., None]:
    kind = working_type(format)
    bits = ir.SIGNED[kind.bits]  # Magnitudes order as their bits do.

    def largest(
        values: Pointer, result: Pointer, _: Pointer, columns: i64, run: i64, nan: f64, infinity: f64,
        first: i64, stop: i64,
    ) -> None:  # fmt: skip
        with _runs(columns, run, first, stop) as (number, start, count):
            found = Variable(bits(0).splat(_WIDTH))
            with _over(start, count, values, format, result, 0) as step:
                size = abs(load_values(step.source, format, _WIDTH))
                size = select(size.is_nan(), nan.to(kind), select(size == math.inf, infinity.to(kind), size))
                found.value = found.value.max(size.view(bits))
            (result + number * (kind.bits // 8)).store(found.value.reduce("max"))

    return ir.jit(largest)


@functools.cache
def _divide_kernel(
    source: Format, target: Format, rounding: Rounding, replace_nan: bool
) -> Callable[..., None]:
    kind = working_type(source)

    def quantize(
        values: Pointer, codes: Pointer, divisors: Pointer, columns: i64, run: i64, key: u64, nan: f64,
        first: i64, stop: i64,
    ) -> None:  # fmt: skip
        with _runs(columns, run, first, stop) as (number, start, count):
            divisor = _factor(divisors, number, kind)
            with _over(start, count, values, source, codes, 8) as step:
                value = load_values(step.source, source, _WIDTH)
                quotient = (select(value.is_nan(), nan.to(kind), value) if replace_nan else value) / divisor
                random = random_bits(rounding, key, start + step.start, _WIDTH)
                store_values(step.target, symmetric(quotient, target), target, rounding, True, random)

    return ir.jit(quantize)


@functools.cache
def _recode_kernel(source: Format, target: Format) -> Callable[..., int]:
    def recode(
        codes: Pointer, result: Pointer, factors: Pointer, columns: i64, run: i64, first: i64, stop: i64
    ) -> u64:
        changed: Variable[u64] = Variable(u64(0))
        with _runs(columns, run, first, stop) as (number, start, count):
            factor = _factor(factors, number, f32)
            with _over(start, count, codes, source, result, 8) as step:
                value = load_values(step.source, source, _WIDTH)
                product = select(value.is_nan(), value, value * factor)
                code: u32 = encode(product, target)
                step.target.store(code.to(u8))
                inexact: ir.Bool = (decode(code, target) != product) & ~value.is_nan()
                changed.value += inexact.pack().count_ones()
        return changed.value

    return ir.jit(recode)


@functools.cache
def _multiply_kernel(source: Format, target: Format) -> Callable[..., None]:
    kind = working_type(target)

    def dequantize(
        codes: Pointer, result: Pointer, factors: Pointer, columns: i64, run: i64, first: i64, stop: i64
    ) -> None:
        with _runs(columns, run, first, stop) as (number, start, count):
            factor = _factor(factors, number, kind)
            with _over(start, count, codes, source, result, stored_bits(target)) as step:
                store_values(step.target, load_values(step.source, source, _WIDTH).to(kind) * factor, target)

    return ir.jit(dequantize)
