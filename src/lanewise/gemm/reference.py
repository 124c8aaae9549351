"""What a GEMM should give, in plain float64, with a bound on each element's error.

    expected = evaluate(problem, call)      # before the run, since D may be C
    plan(call)
    verdict = check(problem, call, expected)

It works on host addresses and writes nothing. It shares no addressing, conversion or epilogue with the
kernels, so that it cannot share their mistakes.
"""

import ctypes
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise.formats.rows import F32, F64, I32, UE5M3, XF32, Format
from lanewise.gemm.problem import (
    UE4M3,
    Activation,
    BiasGradient,
    Call,
    Layout,
    Operand,
    Precision,
    Problem,
    Scales,
)

Array = NDArray[Any]
Shape = tuple[int, int, int]

_GELU_FACTOR, _GELU_CUBIC = 0.7978845608028654, 0.044715
_STEEPEST_ACTIVATION = 1.13
# Allowances, in roundings: for multiplying by scales in any order, and for a function built on exp.
_SCALING_ROUNDINGS, _FUNCTION_ROUNDINGS = 6, 16


class Bounded(NamedTuple):
    """A right result lies within `bound` of `value` before it is rounded to its format.

    The bound is infinite where a step may overflow, and then any result is right.
    """

    value: Array
    bound: Array


class Expected(NamedTuple):
    """Each is batch × M × N, with an extent of 1 on an axis that was reduced."""

    d: Bounded
    aux: Bounded | None
    amax: Bounded | None
    bias: Bounded | None


class NarrowSum(NamedTuple):
    """An accumulator that adds up to `depth` products, each with this relative error."""

    unit_error: float
    depth: int


class Verdict(NamedTuple):
    failure: str | None
    """Names the worst element, if any is out of bounds."""
    error: float
    """The norm of D's error over the norm of D, where both are finite."""


def tensor_core_sum(problem: Problem) -> NarrowSum | None:
    """How Hopper's fp8 tensor cores may sum this problem. They keep about 13 bits."""
    widest = max(operand.layout.format.bits for operand in (problem.a, problem.b))
    narrowed = any(operand.narrowed and operand.narrowed.bits <= 8 for operand in (problem.a, problem.b))
    if problem.precision is Precision.STRICT or problem.accumulator is not F32:
        return None
    if widest > 8 and not narrowed:
        return None
    return NarrowSum(2.0**-13, problem.k if problem.precision is Precision.FAST else min(problem.k, 128))


# Where things lie, in bits from their address.


def layout_offsets(layout: Layout, shape: Shape) -> Array:
    batch, row, column = np.indices(shape, np.int64, sparse=True)
    offsets: Array = batch * layout.batch + row * layout.row + column * layout.column
    return offsets


def element_offsets(operand: Operand, shape: Shape) -> Array:
    depth = operand.tile_depth
    if not depth:
        return layout_offsets(operand.layout, shape)
    batch, row, k = np.indices(shape, np.int64, sparse=True)
    padded = -(-shape[2] // (4 * depth)) * 4 * depth
    place = row // 16 * 16 * padded + k // depth * 16 * depth + row % 16 * depth + k % depth
    offsets: Array = batch * operand.layout.batch + place * operand.layout.format.bits
    return offsets


def scale_offsets(scales: Scales, shape: Shape) -> Array:
    """One for each block of an operand of this shape."""
    grid = shape[0], -(-shape[1] // scales.rows), -(-shape[2] // scales.depth)
    if not scales.swizzled:
        return layout_offsets(scales.layout, grid)
    batch, row, block = np.indices(grid, np.int64, sparse=True)
    padded = -(-grid[2] // 8) * 8
    place = row // 32 * 32 * padded + block // 8 * 256 + block % 4 * 64 + row % 16 * 4
    offsets: Array = batch * scales.layout.batch + (place + block % 8 // 4 * 2 + row % 32 // 16) * 8
    return offsets


def read(address: int, format: Format, offsets: Array) -> Array:
    """The values that lie this many bits past an address."""
    if offsets.size == 0:
        return np.zeros(offsets.shape)
    size = (int(offsets.max()) + format.bits + 7) // 8
    data = np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), np.uint8)
    if format.bits >= 8:
        codes = data.view(format.code_dtype)[offsets // format.bits]
    else:
        low, high = data[offsets // 8], data[(offsets + format.bits - 1) // 8]
        pair = high.astype(np.uint16) << 8 | low
        codes = (pair >> (offsets % 8).astype(np.uint16)).astype(np.uint8) & (1 << format.bits) - 1
    return values_of(codes, format)


@np.errstate(invalid="ignore")
def values_of(codes: Array, format: Format) -> Array:
    if format is UE5M3:  # ml_dtypes lacks it.
        field, fraction = codes.astype(int) >> 3, codes & 7
        return np.where(codes == 255, np.nan, (fraction / 8 + (field > 0)) * 2.0 ** (field.clip(1) - 15))
    if format is UE4M3:
        codes = codes & 0x7F
    if format.padding:
        codes = codes >> format.padding << format.padding
    if format.bits <= 8:
        every = np.arange(1 << format.bits, dtype=np.uint8).view(format.dtype)
        return every.astype(np.float64)[codes]
    return codes.view(format.dtype).astype(np.float64)


@np.errstate(all="ignore")
def rounded(values: Array, format: Format) -> Array:
    """As an output is: to nearest even, with integers and finite fp8 saturating. xf32 is truncated."""
    if format.is_integer:
        return np.rint(np.where(np.isnan(values), 0, values)).clip(format.min, format.max)
    step = np.ldexp(format.eps, (np.frexp(values)[1] - 1).clip(format.min_exponent))
    result: Array = (np.trunc if format is XF32 else np.rint)(values / step) * step
    if format.bits > 8:
        return np.where(abs(result) > format.max, result * np.inf, result)
    infinite = values if format.has_infinity else np.nan
    return np.where(np.isinf(values), infinite, result.clip(-format.max, format.max))


def _size(values: Array) -> Array:
    """Magnitudes. An infinity or a NaN has none, since it comes out exactly."""
    return np.where(np.isfinite(values), abs(values), 0)


def _exact(values: Array | float) -> Bounded:
    return Bounded(np.asarray(values, np.float64), np.zeros(()))


@dataclass(frozen=True)
class _Arithmetic:
    """Operations in one format. Each may be off by a whole last place, since tensor cores truncate."""

    format: Format

    def _result(self, value: Array, bound: Array, size: Array) -> Bounded:
        bound = bound + size * self.format.eps + self.format.smallest_subnormal
        return Bounded(value, np.where(size + bound <= self.format.max, bound, np.inf))

    def add(self, x: Bounded, y: Bounded) -> Bounded:
        return self._result(x.value + y.value, x.bound + y.bound, _size(x.value) + _size(y.value))

    def multiply(self, x: Bounded, y: Bounded) -> Bounded:
        bound = x.bound * _size(y.value) + y.bound * _size(x.value) + x.bound * y.bound
        for one, other in (x, y), (y, x):  # Infinity times what may be zero, or of either sign.
            bound = np.where(np.isinf(one.value) & (abs(other.value) < other.bound), np.inf, bound)
        return self._result(x.value * y.value, bound, _size(x.value) * _size(y.value))

    def total(self, x: Bounded, axes: tuple[int, ...]) -> Bounded:
        count = int(np.prod([x.value.shape[axis] for axis in axes]))
        value, bound, size = (
            np.broadcast_to(part, x.value.shape).sum(axes, keepdims=True) for part in (*x, _size(x.value))
        )
        return self._result(value, bound + size * count * self.format.eps, size)

    def function(self, value: Array, bound: Array, size: Array) -> Bounded:
        return self._result(value, bound + size * _FUNCTION_ROUNDINGS * self.format.eps, size)


class _Evaluation:
    def __init__(self, problem: Problem, call: Call, narrow_sum: NarrowSum | None) -> None:
        self.problem, self.call, self.narrow_sum = problem, call, narrow_sum
        self.shape = problem.batch, problem.m, problem.n
        self.math = _Arithmetic(F32 if problem.accumulator is F32 else F64)

    def number(self, host_value: float) -> Array:
        return np.asarray(host_value, self.math.format.dtype).astype(np.float64)

    def input(self, layout: Layout, address: int) -> Bounded:
        values = read(address, layout.format, layout_offsets(layout, self.shape))
        return Bounded(values, abs(_size(values) - _size(rounded(values, self.math.format))))

    def scaled(self, x: Bounded, layout: Layout | None, address: int) -> Bounded:
        return x if layout is None else self.math.multiply(x, self.input(layout, address))

    def elements(self, operand: Operand, address: int, rows: int) -> Array:
        offsets = element_offsets(operand, (self.problem.batch, rows, self.problem.k))
        return _read_matrices(self.problem, address, operand.layout.format, offsets)

    def factors(self, operand: Operand, rows: int, scales_address: int, matrix_address: int) -> Array:
        batch, k = self.problem.batch, self.problem.k
        factors = np.ones((1, 1, 1))
        if scales := operand.scales:
            grid = read(scales_address, scales.layout.format, scale_offsets(scales, (batch, rows, k)))
            factors = grid[:, np.arange(rows) // scales.rows][:, :, np.arange(k) // scales.depth]
        if (layout := operand.matrix_scale) and rows and k:
            factors = factors * read(matrix_address, layout.format, layout_offsets(layout, (batch, 1, 1)))
        return factors

    def narrowed(self, operand: Operand, values: Array) -> Bounded:
        if operand.narrowed is None:
            return _exact(values)
        # A scaled value is itself rounded, which may carry it across a boundary of the narrow format.
        slack = np.where(rounded(values, self.math.format) == values, 0, 2 * self.math.format.eps)
        low, high = (rounded(values * (1 + sign * slack), operand.narrowed) for sign in (-1, 1))
        return Bounded(rounded(values, operand.narrowed), _size(high - low))

    def product(self) -> Bounded:
        problem, call, format = self.problem, self.call, self.math.format
        a_elements = self.elements(problem.a, call.a, problem.m)
        b_elements = self.elements(problem.b, call.b, problem.n)
        a_factors = self.factors(problem.a, problem.m, call.a_scales, call.a_matrix_scale)
        b_factors = self.factors(problem.b, problem.n, call.b_scales, call.b_matrix_scale)
        a, a_bound = self.narrowed(problem.a, a_elements * a_factors)
        b, b_bound = self.narrowed(problem.b, b_elements * b_factors)
        value, a_size, b_size = a @ b.mT, _size(a), _size(b)
        size = a_size @ b_size.mT
        if problem.accumulator is I32 and problem.k:
            sums = a_elements @ b_elements.mT
            wrapped = sums.astype(np.int64).astype(np.int32)
            value = np.where(sums == wrapped, value, value * wrapped / sums)

        whole = all((part == np.rint(part)).all() for part in (a_size, b_size))
        bound = size * (_SCALING_ROUNDINGS * format.eps)
        for unit_error, depth in filter(None, (NarrowSum(format.eps, problem.k), self.narrow_sum)):
            # Whole numbers are summed exactly for as long as the accumulator holds them.
            bound += np.where(whole & (size * unit_error < 1), 0, size * (depth * unit_error))
        if a_bound.any():
            bound += a_bound @ b_size.mT
        if b_bound.any():
            bound += (a_size + a_bound) @ b_bound.mT
        sizes = a_size.sum(2, keepdims=True) + b_size.sum(2, keepdims=True).mT
        bound += problem.k * format.smallest_normal + sizes * format.smallest_subnormal
        return Bounded(value, np.where(size + bound <= format.max, bound, np.inf))

    def before_activation(self) -> Bounded:
        problem, call, epilogue, math = self.problem, self.call, self.problem.epilogue, self.math
        x = _exact(np.zeros(self.shape))
        alpha = self.scaled(_exact(self.number(call.alpha)), epilogue.alpha, call.alpha_address)
        if x.value.size and alpha.value.any():
            x = _unless_zero(alpha, math.multiply(alpha, self.product()))
        beta = self.scaled(_exact(self.number(call.beta)), epilogue.beta, call.beta_address)
        if epilogue.c and beta.value.any():
            c = _read_matrices(problem, call.c, epilogue.c.format, layout_offsets(epilogue.c, self.shape))
            term = math.multiply(self.scaled(beta, epilogue.c_scale, call.c_scale), _exact(c))
            x = math.add(x, _unless_zero(beta, term))
        if epilogue.bias and not epilogue.bias_gradient:
            x = math.add(x, self.input(epilogue.bias, call.bias))
        return x

    def activated(self, argument: Bounded) -> Bounded:
        x, bound = argument
        activation, steep = self.problem.epilogue.activation, bound * _STEEPEST_ACTIVATION
        if activation is Activation.RELU:
            return Bounded(np.maximum(x, 0), bound)
        if activation is Activation.CLAMP:
            low, high = self.number(self.call.clamp_low), self.number(self.call.clamp_high)
            return Bounded(np.maximum(low, np.minimum(x, high)), bound)
        if activation is Activation.SIGMOID:
            return self.math.function(1 / (1 + np.exp(-x)), bound, np.ones(()))
        if activation is Activation.SWISH:
            return self.math.function(x / (1 + np.exp(-x)), steep, _size(x))
        if activation is Activation.GELU:
            tanh = np.tanh(_GELU_FACTOR * (x + _GELU_CUBIC * x**3))
            return self.math.function(0.5 * x * (1 + tanh), steep, _size(x))
        return argument

    def slope(self, aux: Bounded) -> Bounded:
        x = aux.value
        if self.problem.epilogue.activation is Activation.RELU:
            return _exact(np.where(np.isnan(x), x, x > 0))
        tanh = np.tanh(_GELU_FACTOR * (x + _GELU_CUBIC * x**3))
        inner = _GELU_FACTOR * (1 + 3 * _GELU_CUBIC * x**2)
        slope = 0.5 * (1 + tanh) + 0.5 * x * inner * (1 - tanh**2)
        # 1 − tanh² cancels, and its error is multiplied until tanh reaches 1.
        return self.math.function(slope, aux.bound, 1 + _size(x * inner).clip(max=32))

    def bias_gradient(self, d: Bounded) -> Bounded | None:
        problem, bias, kind = self.problem, self.problem.epilogue.bias, self.problem.epilogue.bias_gradient
        if kind is None or bias is None:
            return None
        batches = () if bias.batch or problem.batch == 1 else (0,)
        if kind is BiasGradient.A:
            return self.math.total(_exact(self.elements(problem.a, self.call.a, problem.m)), (*batches, 2))
        if kind is BiasGradient.B:
            return self.math.total(_exact(self.elements(problem.b, self.call.b, problem.n).mT), (*batches, 1))
        return self.math.total(d, (*batches, 1 if bias.column else 2))

    def outputs(self) -> Expected:
        call, epilogue = self.call, self.problem.epilogue
        x, aux, amax = self.before_activation(), None, None
        if epilogue.aux and epilogue.gradient:
            y = self.math.multiply(x, self.slope(self.input(epilogue.aux, call.aux)))
        else:
            y = self.activated(x)
            aux = self.scaled(x, epilogue.aux_scale, call.aux_scale) if epilogue.aux else None
        if epilogue.amax:
            amax = Bounded(*(abs(part).max(initial=0).reshape(1, 1, 1) for part in y))
        d = self.scaled(y, epilogue.d_scale, call.d_scale)
        return Expected(d, aux, amax, self.bias_gradient(d))


def _unless_zero(factor: Bounded, term: Bounded) -> Bounded:
    return Bounded(*(np.where(factor.value == 0, 0, part) for part in term))


def _read_matrices(problem: Problem, address: int, format: Format, offsets: Array) -> Array:
    if not problem.indirect or offsets.size == 0:
        return read(address, format, offsets)
    pointers = (ctypes.c_uint64 * problem.batch).from_address(address)
    return np.stack([read(pointer, format, offsets[0]) for pointer in pointers])


@np.errstate(all="ignore")
def evaluate(problem: Problem, call: Call, narrow_sum: NarrowSum | None = None) -> Expected:
    """The outputs, unrounded. For a GPU's results, pass `tensor_core_sum(problem)`."""
    return _Evaluation(problem, call, narrow_sum).outputs()


@np.errstate(all="ignore")
def check(problem: Problem, call: Call, expected: Expected) -> Verdict:
    """Compare what lies at the call's output addresses with `expected`."""
    epilogue = problem.epilogue
    offsets = layout_offsets(problem.d, (problem.batch, problem.m, problem.n))
    d = _read_matrices(problem, call.d, problem.d.format, offsets)
    failures = [_failure("D", d, expected.d, problem.d.format)]
    for name, layout, address, wanted in (
        ("aux", epilogue.aux, call.aux, expected.aux),
        ("amax", epilogue.amax, call.amax, expected.amax),
        ("bias", epilogue.bias, call.bias, expected.bias),
    ):
        if layout and wanted:
            actual = read(address, layout.format, layout_offsets(layout, wanted.value.shape))
            failures.append(_failure(name, actual, wanted, layout.format))
    finite = np.isfinite(d) & np.isfinite(expected.d.value)
    error, size = (np.linalg.norm(part[finite]) for part in (d - expected.d.value, expected.d.value))
    return Verdict("\n".join(filter(None, failures)) or None, float(error / size if size else error))


def _failure(name: str, actual: Array, expected: Bounded, format: Format) -> str | None:
    value, bound = np.broadcast_arrays(*expected)
    low, high = rounded(value - bound, format), rounded(value + bound, format)
    right = (low <= actual) & (actual <= high) | np.isnan(low) & np.isnan(actual) | np.isinf(bound)
    if right.all():
        return None
    excess = np.nan_to_num(np.maximum(low - actual, actual - high), nan=np.inf)
    worst = np.unravel_index(np.where(right, -1, excess).argmax(), right.shape)
    return (
        f"{name}[batch {worst[0]}, row {worst[1]}, column {worst[2]}] is {actual[worst]:.9g}, and should be "
        f"{value[worst]:.9g} ± {bound[worst]:.3g} rounded to {format}. "
        f"{right.size - right.sum()} of {right.size} elements are out of bounds."
    )
