"""A tile's sums over all of K, from the products of its pieces."""

import ctypes
import functools

import numpy as np

from lanewise import ir
from lanewise.formats.loops import in_shares
from lanewise.formats.rows import E8M0, F64, Format
from lanewise.gemm.cpu import spreading
from lanewise.gemm.cpu.arrangement import Arrangement
from lanewise.gemm.cpu.decoding import Decoder
from lanewise.gemm.cpu.lines import KINDS, WIDTH, Array, Native
from lanewise.gemm.cpu.products import BlasProduct, Product
from lanewise.gemm.cpu.tiles import ALIGNMENT, Box, pieces, pitch_of, scratch, tile_bytes, tile_in
from lanewise.host import threads
from lanewise.host.arrays import address_of
from lanewise.ir import Pointer, i32, i64, select

# f32 holds every sum of this many products of i8.
_EXACT_DEPTH = 1 << 24 - 14
_BATCHED_ELEMENTS = 1 << 20
_WIDE_EDGE = 512


class Schedule:
    """The size of the tiles, and how K is cut."""

    def __init__(self, arrangement: Arrangement, product: type[Product], parts: int) -> None:
        problem = arrangement.problem
        rows, columns, depth, self.transposed = product.tiling(problem.m, problem.n, arrangement.product_kind)
        self.spreads = False
        """Whether each core takes whole tiles."""
        may_spread = product is BlasProduct and parts == 1 and not problem.epilogue.bias_gradient
        if may_spread and (tile := spreading.tile_for(problem.batch, problem.m, problem.n, problem.k)):
            self.spreads, (rows, columns) = True, tile
        self.depth = min(depth, _EXACT_DEPTH) if arrangement.in_integers else depth
        self.rows, self.columns = min(rows, problem.m), min(columns, problem.n)
        extents = [pitch_of(extent) for extent in (self.rows, self.columns, min(self.depth, problem.k))]
        largest = max(extents[axis] * extents[axis - 1] for axis in range(3))
        self.batches = min(max(_BATCHED_ELEMENTS // largest, 1), problem.batch)
        if self.spreads:
            self.batches = min(self.batches, max(problem.batch // threads.core_count(), 1))
        self.parts = list(pieces(range(problem.k), max(-(-problem.k // (parts * 32)) * 32, 1), 32))
        self.part_bytes = tile_bytes(
            self.stored((self.batches, self.rows, self.columns)), arrangement.sum_kind
        )
        self.workspace_bytes = len(self.parts) * self.part_bytes + ALIGNMENT if parts > 1 else 0

    def stored(self, shape: tuple[int, int, int]) -> tuple[int, int, int]:
        return (shape[0], shape[2], shape[1]) if self.transposed else shape


class Summation:
    def __init__(self, arrangement: Arrangement, product: type[Product], schedule: Schedule) -> None:
        self._arrangement, self._schedule = arrangement, schedule
        problem = arrangement.problem
        self._product = product(*self._decoders(arrangement.product_kind), problem.m, problem.n)
        scales = (operand.scales for operand in (problem.a, problem.b))
        self._may_overflow = arrangement.sum_kind is not F64 and any(
            x and x.layout.format is E8M0 for x in scales
        )

    def _decoders(self, kind: Format) -> tuple[Decoder, Decoder]:
        problem, (a, b) = self._arrangement.problem, self._arrangement.names
        return (
            Decoder(problem.a, a, problem.m, problem.k, kind, indirect=problem.indirect),
            Decoder(problem.b, b, problem.n, problem.k, kind, indirect=problem.indirect),
        )

    def sums(self, call: bytes, box: Box, workspace: int, has_product: bool) -> Array:
        """With the box's shape, in scratch memory."""
        schedule, kind = self._schedule, self._arrangement.sum_kind
        shape = schedule.stored(box.shape)
        total = scratch("sums", shape, kind)
        if not has_product:
            total[...] = 0
            return self._oriented(total)
        if schedule.workspace_bytes:
            self._sum_in_parts(call, box, workspace, total)
        else:
            self._sum(call, box, schedule.parts[0], total)
        if self._may_overflow and not _finite_check()(
            address_of(total), shape[0] * shape[1], shape[2], total.strides[1]
        ):
            self._sum_in_f64(call, box, self._oriented(total))
        return self._oriented(total)

    def _oriented(self, tile: Array) -> Array:
        return tile.mT if self._schedule.transposed else tile

    def _sum(self, call: bytes, box: Box, span: range, total: Array) -> None:
        for depths in pieces(span, self._schedule.depth):
            is_first = depths.start == span.start
            if is_first and not self._arrangement.in_integers:
                self._product.multiply(call, box, depths, self._oriented(total))
            else:
                part = scratch("part", self._schedule.stored(box.shape), self._arrangement.product_kind)
                self._product.multiply(call, box, depths, self._oriented(part))
                self._add(total, part, self._arrangement.product_kind, is_first)

    def _sum_in_parts(self, call: bytes, box: Box, workspace: int, total: Array) -> None:
        schedule, kind = self._schedule, self._arrangement.sum_kind
        memory = np.frombuffer(
            memoryview((ctypes.c_char * schedule.workspace_bytes).from_address(workspace)), np.uint8
        )
        starts = range(-workspace % ALIGNMENT, len(memory), schedule.part_bytes)
        parts = [
            tile_in(memory[start:], schedule.stored(box.shape), kind)
            for start in starts[: len(schedule.parts)]
        ]

        def work(first: int, stop: int) -> None:
            for number in range(first, stop):
                self._sum(call, box, schedule.parts[number], parts[number])

        batches, rows, columns = box.shape
        in_shares(work, len(parts), batches * (rows + columns) * len(schedule.parts[0]))
        for number, part in enumerate(parts):
            self._add(total, part, kind, number == 0)

    def _add(self, total: Array, part: Array, part_kind: Format, is_first: bool) -> None:
        native = _adder(self._arrangement.sum_kind, part_kind, self._arrangement.in_integers)
        batches, rows, columns = total.shape
        work = functools.partial(native, address_of(total), address_of(part), pitch_of(columns), is_first)
        in_shares(work, batches * rows, 2 * columns)

    @functools.cached_property
    def _wide_product(self) -> BlasProduct:
        problem = self._arrangement.problem
        return BlasProduct(*self._decoders(F64), problem.m, problem.n)

    def _sum_in_f64(self, call: bytes, box: Box, sums: Array) -> None:
        """An element times its E8M0 scale can overflow f32 even though its products do not."""
        for batch, rows, columns in (
            (batch, rows, columns)
            for batch in range(len(box.batches))
            for rows in pieces(range(len(box.rows)), _WIDE_EDGE)
            for columns in pieces(range(len(box.columns)), _WIDE_EDGE)
        ):
            place = np.s_[batch : batch + 1, rows.start : rows.stop, columns.start : columns.stop]
            if np.isfinite(sums[place]).all():
                continue
            piece = Box(*(span[cut] for span, cut in zip(box, place, strict=True)))
            total, part = np.zeros(piece.shape), scratch("part", piece.shape, F64)
            with np.errstate(all="ignore"):
                for depths in pieces(range(self._arrangement.problem.k), _WIDE_EDGE):
                    self._wide_product.multiply(call, piece, depths, part)
                    total += part
                sums[place] = total


@functools.cache
def _adder(kind: Format, part_kind: Format, in_integers: bool) -> Native:
    def add(totals: Pointer, parts: Pointer, pitch: i64, is_first: i64, first: i64, stop: i64) -> None:
        with ir.loop(stop * pitch, start=first * pitch, step=WIDTH) as index:
            place = totals + index * (kind.bits // 8)
            total = select(is_first != 0, 0, place.load(KINDS[kind], WIDTH))
            part = (parts + index * (part_kind.bits // 8)).load(KINDS[part_kind], WIDTH)
            place.store(
                (total.truncate(i32) + part.truncate(i32)).to(KINDS[kind]) if in_integers else total + part
            )

    return ir.jit(add)


@functools.cache
def _finite_check() -> Native:
    def all_finite(tile: Pointer, lines: i64, columns: i64, pitch: i64) -> i32:
        largest = ir.Variable(i32(0).splat(WIDTH))
        with ir.loop(lines) as line, ir.loop(columns, step=WIDTH) as column:
            sizes = (tile + (line * pitch + column * 4)).load(i32, WIDTH) & i32.highest
            largest.value = largest.value.max(
                select(i32(range(WIDTH)) < (columns - column).to(i32), sizes, 0)
            )
        return (largest.value.reduce("max") < ir.f32(float("inf")).view(i32)).to(i32)

    return ir.jit(all_finite)
