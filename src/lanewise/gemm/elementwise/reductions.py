"""Softmax, layer norm and amax, on dense row-major data. The input may be the output too."""

import functools
import math
import operator

from lanewise import ir
from lanewise.formats.rows import F32, Format
from lanewise.gemm.cpu.activations import exp_of_negative
from lanewise.gemm.elementwise.sums import transform
from lanewise.gemm.elementwise.teams import Kernel, Team, codes_of
from lanewise.gemm.problem import Layout
from lanewise.ir import f32, f64, i64, select, u32

_AMAX_PIECE = 4096


def softmax(engine: str, rows: int, columns: int, output: int, input: int, *, stream: int = 0) -> None:
    """Of each row of f32. A row with a NaN or +∞, or with nothing but −∞, gives NaNs."""
    _softmax(engine, stream, rows, columns, columns, output, input)


@Kernel
def _softmax(team: Team, row: i64, columns: i64, output: i64, input: i64) -> None:
    source, target = (team.array(address + row * columns * 4, F32) for address in (input, output))
    largest = team.reduce(columns, source.load, lambda a, b: select(a > b, a, b), f32(-math.inf))

    def raise_and_keep(index: i64, width: int) -> f64:
        power: f32 = exp_of_negative(source.load(index, width) - largest)
        target.store(index, power)
        return power.to(f64)

    total = team.reduce(columns, raise_and_keep, operator.add, f64(0)).to(f32)
    team.each(columns, lambda index, width: target.store(index, target.load(index, width) / total))


def layer_norm(
    engine: str,
    rows: int,
    columns: int,
    output: int,
    input: int,
    *,
    epsilon: float,
    gamma: int = 0,
    beta: int = 0,
    mean: int = 0,
    inverse_deviation: int = 0,
    stream: int = 0,
) -> None:
    """Of each row of f32, with the population's variance. An address of 0 leaves its array out."""
    arguments = columns, output, input, epsilon, gamma, beta, mean, inverse_deviation
    _layer_norm(engine, stream, rows, columns, *arguments)


@Kernel
def _layer_norm(
    team: Team, row: i64, columns: i64, output: i64, input: i64,
    epsilon: f64, gamma: i64, beta: i64, means: i64, inverse_deviations: i64,
) -> None:  # fmt: skip
    source, target = (team.array(address + row * columns * 4, F32) for address in (input, output))
    load = functools.partial(source.load, kind=f64)
    mean = team.reduce(columns, load, operator.add, f64(0)) / columns.to(f64)

    def square(index: i64, width: int) -> f64:
        distance: f64 = load(index, width) - mean
        return distance * distance

    inverse = 1 / (team.reduce(columns, square, operator.add, f64(0)) / columns.to(f64) + epsilon).sqrt()

    def visit(index: i64, width: int) -> None:
        value = ir.Variable((load(index, width) - mean) * inverse)
        for address, apply in (gamma, operator.mul), (beta, operator.add):
            with ir.when(address != 0):
                value.value = apply(value.value, team.array(address, F32).load(index, width, f64))
        target.store(index, value.value.to(f32))

    team.each(columns, visit)
    for address, statistic in (means, mean), (inverse_deviations, inverse):
        with ir.when(team.is_leader() & (address != 0)):
            team.array(address, F32).store(row, statistic.to(f32))


def amax(
    engine: str,
    count: int,
    format: Format,
    input: int,
    output_format: Format,
    output: int,
    *,
    scaled_format: Format | None = None,
    scaled: int = 0,
    scale: int = 0,
    stream: int = 0,
) -> None:
    """The largest magnitude, or NaN if there is one. `output` lies apart from the input.

    With a `scaled_format`, the same pass writes the input, times the f32 at `scale`, to `scaled`.
    """
    transform(engine, (1, 1, 1), Layout(output_format), output, None, stream=stream)
    kernel = _amax(format, output_format, scaled_format)
    kernel(engine, stream, -(-count // _AMAX_PIECE), _AMAX_PIECE, count, input, output, scaled, scale)


@functools.cache
def _amax(format: Format, output_format: Format, scaled_format: Format | None) -> Kernel:
    def body(team: Team, piece: i64, count: i64, input: i64, output: i64, scaled: i64, scale: i64) -> None:
        first = piece * _AMAX_PIECE
        factor = team.array(scale, F32).load(i64(0), 1) if scaled_format else None

        def visit(index: i64, width: int) -> u32:
            value: f32 = team.array(input, format).load(first + index, width)
            if scaled_format and factor is not None:
                team.array(scaled, scaled_format).store(first + index, value * factor)
            return abs(value).view(u32)

        # Magnitudes are in the order of their codes, with NaN on top, and rounding keeps that order.
        largest = team.reduce((count - first).min(_AMAX_PIECE), visit, u32.max, u32(0))
        with ir.when(team.is_leader()):
            team.pointer.at(output).atomic("umax", codes_of(largest.view(f32), output_format))

    return Kernel(body)
