"""Vector products of up to four rows of inputs, whose weights are decoded in registers.

The kernels take shortcuts that hold for ordinary data. Where one does not, a sum comes out infinite or NaN,
and the box is multiplied again by the staged kernels.
"""

import functools
import math

import numpy as np

from lanewise import ir
from lanewise.formats.rows import F32, Format
from lanewise.gemm.cpu.arrangement import Arrangement
from lanewise.gemm.cpu.decoding import Source, expand_scales, is_dense_along_columns, read_scales
from lanewise.gemm.cpu.lines import WIDTH, Array, Native, Stream, prefetch, transposed
from lanewise.gemm.cpu.shortcuts import STEP, Watch, is_paired, load_step, shortfall
from lanewise.gemm.cpu.tiles import Box, scratch
from lanewise.gemm.cpu.vector import Job, VectorProduct, horizontal_sum, tile_height
from lanewise.ir import Pointer, Variable, f32, i64

_MOST_INPUTS = 4
# Inputs are multiplied by this, so that no product with a narrow weight underflows before it is scaled.
_LIFT = 2.0**40
_PIECE = 8192
_DOT_GROUP, _OUTER_GROUP, _OUTER_DEPTH = 4, 1024, 8


def supports(arrangement: Arrangement) -> bool:
    """The weights' lines must be dense and start on bytes, and their blocks must suit the steps."""
    problem = arrangement.problem
    weights, count = (problem.a, problem.m) if problem.n < problem.m else (problem.b, problem.n)
    along_k = is_dense_along_columns(weights.layout, count, problem.k)
    layout, scales = weights.layout if along_k else transposed(weights.layout), weights.scales
    return (
        min(problem.m, problem.n) <= _MOST_INPUTS
        and arrangement.product_kind is F32
        and not (weights.tile_depth or weights.narrowed)
        and layout.column == layout.format.bits
        and layout.row % 8 == layout.batch % 8 == 0
        and (scales is None or (scales.depth >= WIDTH and scales.depth.bit_count() == 1))
    )


class FusedProduct(VectorProduct):
    def accumulate(self, call: bytes, box: Box, depths: range, inputs: Array, sums: Array) -> None:
        """What is left over from whole steps is staged."""
        weights, depth = len(box.columns), len(depths) & -STEP
        if not self.weights.along_k:
            weights &= -STEP
        bulk, rest = box._replace(columns=box.columns[:weights]), box._replace(columns=box.columns[weights:])
        if not (weights and depth and self._multiply_bulk(call, bulk, depths[:depth], inputs, sums)):
            sums[...] = 0
            super().accumulate(call, box, depths, inputs, sums)
            return
        if depth < len(depths):
            super().accumulate(call, bulk, depths[depth:], inputs[..., depth:], sums)
        if rest.columns:
            super().accumulate(call, rest, depths, inputs, sums[..., weights:])

    @np.errstate(all="ignore")
    def _multiply_bulk(self, call: bytes, box: Box, depths: range, inputs: Array, sums: Array) -> bool:
        """Returns whether the shortcuts held."""
        layout, scales, *_ = self.weights.operand
        format, height = layout.format, tile_height(self.input_count)
        lifted = scratch("lifted", (*box.shape[:2], len(depths)), F32)
        source, target = inputs[..., : len(depths)], lifted
        if self.weights.along_k:
            native, group = (
                _dot_products(format, math.gcd(scales.depth, STEP) if scales else 0, height),
                _DOT_GROUP,
            )
            if is_paired(format):
                source = source.reshape(*box.shape[:2], -1, WIDTH, 2).mT
                target = lifted.reshape(source.shape)
        else:
            native, group = _outer_products(format, scales is not None, height), _OUTER_GROUP
        np.multiply(source, _LIFT, out=target)
        self.run(native, group, call, box, depths, lifted, sums)
        sums *= shortfall(format) / _LIFT
        return bool(np.isfinite(sums).all())


def _spoil_if_nan(watch: Watch, job: Job, batch: i64, weight: i64) -> None:
    with ir.when(watch.saw_nan(), likely=False):
        (job.sum_line(batch, i64(0)) + weight * 4).store(f32(math.nan))


def _registers(vector: f32) -> list[f32]:
    lanes = min(ir.machine().vector_bytes // 4, vector.width)
    return [vector.shuffle(range(start, start + lanes)) for start in range(0, vector.width, lanes)]


def _add_step(total: f32, weights: list[f32], inputs: list[f32], scales: list[f32], paired: bool) -> f32:
    """`scales` has one for each equal part of the step, or none."""
    pairs = [
        pair
        for w, x in zip(weights, inputs, strict=True)
        for pair in zip(_registers(w), _registers(x), strict=True)
    ]
    if not scales:
        return functools.reduce(lambda sum, pair: pair[0].fma(pair[1], sum), pairs, total)
    # Registers whose lanes have the same scales are summed before they are scaled.
    places = [*range(0, STEP, 2), *range(1, STEP, 2)] if paired else range(STEP)
    blocks = [place * len(scales) // STEP for place in places]
    sums: dict[tuple[int, ...], f32] = {}
    for number, (w, x) in enumerate(pairs):
        lanes = tuple(blocks[number * w.width :][: w.width])
        sums[lanes] = w.fma(x, sums[lanes]) if lanes in sums else w * x
    for lanes, sum in sums.items():
        total = sum.fma(ir.concatenate(scales).shuffle(lanes), total)
    return total


@functools.cache
def _dot_products(format: Format, scaled_run: int, height: int) -> Native:
    """For weights whose lines run along K. Runs of `scaled_run` share a scale, unless that is 0."""

    def multiply(description: Pointer, call: Pointer) -> None:
        job = Job(description)
        source, first_k, paired = Source(Pointer.at(job.source)), job.first_k, is_paired(format)
        elements = Stream(source.elements)
        across = min(_DOT_GROUP, ir.machine().vector_registers // 2 // height)
        factors = [ir.stack((_PIECE // WIDTH + 2 * WIDTH) * 4) for _ in range(across)]
        block_shift = source.block_columns.trailing_zeros()
        with job.items(_DOT_GROUP) as (batch, group), ir.loop(_DOT_GROUP, step=across) as within:
            weight = group + within
            own_batch, watch = job.first_batch + batch, Watch(format)
            # A tile that hangs over the edge repeats the last row.
            rows = [job.first_weight + (weight + line).min(job.weights - 1) for line in range(across)]
            taken = [i64(row).min(job.inputs - 1) for row in range(height)]
            base = elements.base(call, own_batch) + (own_batch * elements.batch + first_k * format.bits >> 3)
            lines, ahead = [base + (row * elements.row >> 3) for row in rows], across * elements.row >> 3
            inputs = [job.input_line(batch, row) for row in taken]
            totals = [[Variable(_registers(f32(0).splat(WIDTH))[0]) for _ in inputs] for _ in lines]
            with ir.loop(job.depth, step=_PIECE) as start:
                end, first_block = (start + _PIECE).min(job.depth), first_k + start >> block_shift
                blocks = (first_k + end - 1 >> block_shift) - first_block + 1
                for row, place in zip(rows, factors, strict=True) if scaled_run else ():
                    read_scales(
                        source, call, own_batch, row // source.block_rows, first_block, blocks, place, F32
                    )
                with ir.loop(end, start=start, step=STEP) as k:
                    block = (first_k + k >> block_shift) - first_block
                    for line, line_factors, sums in zip(lines, factors, totals, strict=True):
                        place = line + (k >> 3) * format.bits
                        prefetch(place + ahead)
                        watch.see(place)
                        weights = load_step(place, format, paired=paired)
                        runs = range(scaled_run and STEP // scaled_run)
                        scales = [(line_factors + (block + run) * 4).load(f32) for run in runs]
                        for x, total in zip(inputs, sums, strict=True):
                            xs = [(x + (k + part) * 4).load(f32, WIDTH) for part in (0, WIDTH)]
                            total.value = _add_step(total.value, weights, xs, scales, paired)
            for number, row in enumerate(taken):
                place = job.sum_line(batch, row) + weight * 4
                place.store(ir.concatenate([horizontal_sum(sums[number].value) for sums in totals]))
            _spoil_if_nan(watch, job, batch, weight)

    return ir.jit(multiply)


@functools.cache
def _outer_products(format: Format, is_scaled: bool, height: int) -> Native:
    """For weights whose lines run across K. A few lines at a time are added into the sums."""

    def multiply(description: Pointer, call: Pointer) -> None:
        job = Job(description)
        source = Source(Pointer.at(job.source))
        elements = Stream(source.elements)
        factors, spare = (ir.stack((_OUTER_GROUP + 2 * WIDTH) * 4) for _ in range(2))
        with job.items(_OUTER_GROUP) as (batch, weight):
            own_batch, column, watch = job.first_batch + batch, job.first_weight + weight, Watch(format)
            count, pitch = (job.weights - weight).min(_OUTER_GROUP), elements.row >> 3
            base = elements.base(call, own_batch) + (own_batch * elements.batch + column * format.bits >> 3)
            taken = [i64(row).min(job.inputs - 1) for row in range(height)]
            sums = [job.sum_line(batch, row) + weight * 4 for row in taken]
            with ir.loop(job.depth, step=_OUTER_DEPTH) as k:
                own_k = job.first_k + k
                if is_scaled:
                    with ir.when((k == 0) | (own_k & source.block_rows - 1 == 0)):
                        block = own_k // source.block_rows
                        expand_scales(source, call, own_batch, block, column, count, factors, spare, F32)
                inputs = [job.input_line(batch, row) + k * 4 for row in taken]
                with ir.loop(count, step=STEP) as at:
                    totals = [f32(0).splat(STEP) for _ in inputs]
                    for line in range(_OUTER_DEPTH):
                        place = base + ((own_k + line) * pitch + (at >> 3) * format.bits)
                        prefetch(place + _OUTER_DEPTH * pitch)
                        watch.see(place)
                        weights = ir.concatenate(load_step(place, format))
                        for number, x in enumerate(inputs):
                            totals[number] = weights.fma((x + line * 4).load(f32), totals[number])
                    scales = (factors + at * 4).load(f32, STEP) if is_scaled else 1
                    places = [line + at * 4 for line in sums]
                    totals = [
                        total.fma(scales, place.load(f32, STEP))
                        for total, place in zip(totals, places, strict=True)
                    ]
                    for place, total in zip(places, totals, strict=True):
                        place.store(total)
            _spoil_if_nan(watch, job, batch, weight)

    return ir.jit(multiply)
