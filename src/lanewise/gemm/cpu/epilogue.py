"""From a tile of sums to the outputs, in one pass. A piece of a line stays in the cache for all steps."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from lanewise import ir
from lanewise.formats.loops import in_shares
from lanewise.formats.rows import Format
from lanewise.gemm.cpu.activations import activate, slope
from lanewise.gemm.cpu.lines import (
    KINDS,
    WIDTH,
    Array,
    Native,
    Stream,
    native_address,
    place_in_call,
    reader,
    steps,
    writer,
)
from lanewise.gemm.cpu.tiles import Box
from lanewise.gemm.problem import Activation, BiasGradient, Layout, Problem
from lanewise.host.arrays import address_of
from lanewise.ir import Field, Pointer, Variable, f64, i64, select, u8, u64

_PIECE = 1024
_MOST_FACTORS = 4


class _Streams(ir.Struct):
    factors = ir.Array(Stream, _MOST_FACTORS)
    alpha = ir.Array(Stream, 1)
    beta = ir.Array(Stream, 1)
    c = ir.Array(Stream, 1)
    c_scale = ir.Array(Stream, 1)
    bias = ir.Array(Stream, 1)
    aux = ir.Array(Stream, 1)
    aux_scale = ir.Array(Stream, 1)
    d_scale = ir.Array(Stream, 1)
    d = ir.Array(Stream, 1)
    read_sums = Field(u64)
    write_sums = Field(u64)
    activate = Field(u64)
    is_gradient = Field(i64)
    has_amax = Field(i64)


class Finisher:
    """`factors` are the scales that were left out of the sums, each with its field of `Call`."""

    def __init__(self, problem: Problem, factors: Sequence[tuple[Layout, str]], kind: Format) -> None:
        epilogue, indirect = problem.epilogue, problem.indirect
        scales = [Stream.of(layout, field, kind) for layout, field in factors]
        has_activation = epilogue.activation is not Activation.NONE
        keeps_values = epilogue.bias_gradient is BiasGradient.D
        self._streams = _Streams.make(
            factors=scales + [Stream.make()] * (_MOST_FACTORS - len(scales)),
            alpha=Stream.of(epilogue.alpha, "alpha_address", kind),
            beta=Stream.of(epilogue.beta, "beta_address", kind),
            c=Stream.of(epilogue.c, "c", kind, indirect=indirect),
            c_scale=Stream.of(epilogue.c_scale, "c_scale", kind),
            bias=Stream.of(None if epilogue.bias_gradient else epilogue.bias, "bias", kind),
            aux=Stream.of(epilogue.aux, "aux", kind, written=not epilogue.gradient),
            aux_scale=Stream.of(epilogue.aux_scale, "aux_scale", kind),
            d_scale=Stream.of(epilogue.d_scale, "d_scale", kind),
            d=Stream.of(problem.d, "d", kind, written=True, indirect=indirect),
            read_sums=native_address(reader(kind, kind)),
            write_sums=keeps_values and native_address(writer(kind, kind)),
            activate=has_activation
            and native_address(_activator(epilogue.activation, epilogue.gradient, kind)),
            is_gradient=epilogue.gradient,
            has_amax=epilogue.amax is not None,
        )
        self._native = _finisher(kind)

    def finish(self, call: bytes, box: Box, sums: Array, has_product: bool) -> list[float]:
        """Returns each share's amax. For a bias gradient of D, the unrounded values replace the sums."""
        batches, rows, columns = box
        work = functools.partial(
            self._native,
            *(address_of(self._streams), call, address_of(sums), *sums.strides, has_product),
            *(batches.start, rows.start, len(rows), columns.start, len(columns)),
        )
        return in_shares(work, len(batches) * len(rows), 4 * len(columns) + 128)


class _Piece:
    """Emits the steps for part of one line."""

    def __init__(
        self, streams: _Streams, call: Pointer, kind: Format, place: tuple[i64, i64, i64], count: i64
    ):
        self.streams, self.call, self.kind, self.place, self.count = streams, call, kind, place, count
        self.number = KINDS[kind]
        self.x, self.other, self.spare = (ir.stack((_PIECE + WIDTH) * kind.bits // 8) for _ in range(3))

    def move(self, stream: Pointer, line: Pointer, count: i64 | None = None) -> None:
        Stream(stream).move_at(self.call, *self.place, self.count if count is None else count, line)

    def when_present(self, stream: Pointer) -> Any:
        return ir.when(Stream(stream).routine != 0)

    def host_number(self, field: str) -> Any:
        return (self.call + place_in_call(field)).load(f64).to(self.number)

    def assign(self, target: Pointer, function: Callable[..., Any], *lines: Pointer) -> None:
        with steps(self.count, self.kind) as at:
            (target + at).store(function(*((line + at).load(self.number, WIDTH) for line in lines)))

    def scale(self, line: Pointer, stream: Pointer) -> None:
        with self.when_present(stream):
            self.move(stream, self.spare)
            self.assign(line, lambda x, factor: x * factor, line, self.spare)

    def apply_alpha(self) -> None:
        alpha = self.host_number("alpha")
        with self.when_present(self.streams.alpha) as in_memory:
            self.move(self.streams.alpha, self.spare)
            self.assign(self.x, lambda x, y: select(y * alpha == 0, 0, y * alpha * x), self.x, self.spare)
        with in_memory.otherwise(), ir.when(alpha != 1):
            self.assign(self.x, lambda x: x * alpha, self.x)

    def add_c(self) -> None:
        beta = Variable(self.host_number("beta"))
        with ir.when(beta.value != 0), self.when_present(self.streams.beta):
            self.move(self.streams.beta, self.spare, i64(1))
            beta.value *= self.spare.load(self.number)
        with ir.when(beta.value != 0), self.when_present(self.streams.c):
            self.move(self.streams.c, self.other)
            self.scale(self.other, self.streams.c_scale)
            self.assign(self.x, lambda x, c: c.fma(beta.value, x), self.x, self.other)

    def add_bias(self) -> None:
        with self.when_present(self.streams.bias):
            self.move(self.streams.bias, self.other)
            self.assign(self.x, lambda x, bias: x + bias, self.x, self.other)

    def activate(self) -> None:
        streams = self.streams
        with self.when_present(streams.aux):
            with ir.when(streams.is_gradient == 0):
                self.assign(self.other, lambda x: x, self.x)
                self.scale(self.other, streams.aux_scale)
            self.move(streams.aux, self.other)
        with ir.when(streams.activate != 0):
            Pointer.at(streams.activate).call(u8, self.call, self.x, self.other, self.count)

    def raise_amax(self, largest: Variable[Any]) -> None:
        """As integers, magnitudes keep their order and NaNs lie above them."""
        bits = ir.SIGNED[self.kind.bits]
        (self.x + self.count * (self.kind.bits // 8)).store(bits(0).splat(WIDTH))
        with steps(self.count, self.kind) as at:
            largest.value = largest.value.max((self.x + at).load(bits, WIDTH) & bits.highest)


@functools.cache
def _finisher(kind: Format) -> Native:
    def finish(
        description: Pointer,
        call: Pointer,
        sums: Pointer,
        batch_step: i64,
        row_step: i64,
        column_step: i64,
        has_product: i64,
        first_batch: i64,
        first_row: i64,
        rows: i64,
        first_column: i64,
        columns: i64,
        first: i64,
        stop: i64,
    ) -> f64:
        streams, largest = _Streams(description), Variable(ir.SIGNED[kind.bits](0).splat(WIDTH))
        with ir.loop(stop, start=first) as number, ir.loop(columns, step=_PIECE) as column:
            batch, row, count = number // rows, number % rows, (columns - column).min(_PIECE)
            piece = _Piece(
                streams, call, kind, (first_batch + batch, first_row + row, first_column + column), count
            )
            start = sums + (batch * batch_step + row * row_step + column * column_step)
            own_sums = start, i64(0), column_step * 8, count, piece.x
            Pointer.at(streams.read_sums).call(u8, *own_sums)
            with ir.loop(has_product * _MOST_FACTORS) as index:
                piece.scale(piece.x, Stream.element(streams.factors, index).pointer)
            piece.apply_alpha()
            piece.add_c()
            piece.add_bias()
            piece.activate()
            with ir.when(streams.has_amax != 0):
                piece.raise_amax(largest)
            piece.scale(piece.x, streams.d_scale)
            piece.move(streams.d, piece.x)
            with ir.when(streams.write_sums != 0):
                Pointer.at(streams.write_sums).call(u8, *own_sums)
        amax: f64 = largest.value.reduce("max").view(KINDS[kind]).to(f64)
        return amax

    return ir.jit(finish)


@functools.cache
def _activator(activation: Activation, gradient: bool, kind: Format) -> Native:
    number = KINDS[kind]

    def apply(call: Pointer, line: Pointer, aux: Pointer, count: i64) -> u8:
        low, high = (
            (call + place_in_call(field)).load(f64).to(number) for field in ("clamp_low", "clamp_high")
        )
        with steps(count, kind) as at:
            x = (line + at).load(number, WIDTH)
            if gradient:
                (line + at).store(x * slope((aux + at).load(number, WIDTH), activation))
            else:
                (line + at).store(activate(x, activation, low, high))
        return u8(0)

    return ir.jit(apply)
