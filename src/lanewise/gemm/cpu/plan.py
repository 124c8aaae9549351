"""Runs a problem tile by tile, so that the memory it needs does not grow with its size."""

import itertools

import numpy as np

from lanewise.formats.loops import alone, in_shares
from lanewise.gemm.cpu.arrangement import Arrangement
from lanewise.gemm.cpu.decoding import Decoder
from lanewise.gemm.cpu.epilogue import Finisher
from lanewise.gemm.cpu.lines import Array, packed_call, write_values
from lanewise.gemm.cpu.products import Product
from lanewise.gemm.cpu.spreading import one_blas_thread
from lanewise.gemm.cpu.summation import Schedule, Summation
from lanewise.gemm.cpu.tiles import Box, pieces
from lanewise.gemm.problem import BiasGradient, Call, Operand, Problem

_SUMMED_EDGE = 1024


class TiledPlan:
    def __init__(self, problem: Problem, product: type[Product], parts: int) -> None:
        self._arrangement = arrangement = Arrangement(problem)
        self._problem = problem = arrangement.problem
        self._schedule = Schedule(arrangement, product, parts)
        self._summation = Summation(arrangement, product, self._schedule)
        self._finisher = Finisher(problem, arrangement.factors, arrangement.sum_kind)
        self._alpha = self._summed = None
        if alpha := problem.epilogue.alpha:
            rows, columns = problem.m if alpha.row else 1, problem.n if alpha.column else 1
            self._alpha = Decoder(Operand(alpha), "alpha_address", rows, columns, arrangement.sum_kind)
        if problem.epilogue.bias_gradient in (BiasGradient.A, BiasGradient.B):
            side = not arrangement.bias_per_row
            operand, rows = (problem.b, problem.n) if side else (problem.a, problem.m)
            self._summed = Decoder(
                Operand(operand.layout, tile_depth=operand.tile_depth),
                *(arrangement.names[side], rows, problem.k, arrangement.product_kind),
                indirect=problem.indirect,
            )

    def __call__(self, call: Call) -> None:
        amax = (self._run_spread if self._schedule.spreads else self._run_in_turn)(call, packed_call(call))
        if layout := self._problem.epilogue.amax:
            write_values(amax, layout.format, call.amax, 0, 0)

    def _run_spread(self, call: Call, packed: bytes) -> Array:
        problem, schedule = self._problem, self._schedule
        spans = (
            pieces(range(problem.batch), schedule.batches, 1),
            pieces(range(problem.m), schedule.rows),
            pieces(range(problem.n), schedule.columns),
        )
        boxes = [Box(*parts) for parts in itertools.product(*spans)]

        def work(first: int, stop: int) -> list[float]:
            with alone():
                return [size for box in boxes[first:stop] for size in self._run_tile(call, packed, box)[1]]

        with one_blas_thread():
            shares = in_shares(work, len(boxes), schedule.rows * schedule.columns * problem.k)
        return (
            np.max([0.0, *itertools.chain(*shares)], keepdims=True) if problem.epilogue.amax else np.zeros(1)
        )

    def _run_in_turn(self, call: Call, packed: bytes) -> Array:
        problem, schedule = self._problem, self._schedule
        epilogue, per_row = problem.epilogue, self._arrangement.bias_per_row
        # A bias gradient is finished for one band before the next is begun.
        extents = (problem.m, schedule.rows), (problem.n, schedule.columns)
        (length, step), (other_length, other_step) = extents if per_row else extents[::-1]
        amax = np.zeros(1)
        for band in pieces(range(length), step or _SUMMED_EDGE):
            totals = None
            for batches in pieces(range(problem.batch), schedule.batches, 1):
                if epilogue.bias and epilogue.bias_gradient and (epilogue.bias.batch or totals is None):
                    totals = np.zeros((len(batches) if epilogue.bias.batch else 1, len(band)))
                for other in pieces(range(other_length), other_step):
                    box = Box(batches, band, other) if per_row else Box(batches, other, band)
                    if all(box.shape):
                        sums, largest = self._run_tile(call, packed, box)
                        if epilogue.amax:
                            amax = np.maximum(amax, np.max(largest))
                        if totals is not None and not self._summed:
                            _add_sums(totals, sums if per_row else sums.mT)
                if totals is not None:
                    self._add_elements(packed, totals, batches, band)
                    self._write_bias(call.bias, totals, batches, band)
        return amax

    def _run_tile(self, call: Call, packed: bytes, box: Box) -> tuple[Array, list[float]]:
        has_product = bool(self._problem.k and call.alpha)
        if has_product and self._alpha:
            strides = self._alpha.operand.layout[1:]
            distinct = Box(*(span if stride else span[:1] for span, stride in zip(box, strides, strict=True)))
            has_product = bool(self._alpha.panel(packed, distinct, "a").any())
        sums = self._summation.sums(packed, box, call.workspace, has_product)
        return sums, self._finisher.finish(packed, box, sums, has_product)

    def _add_elements(self, packed: bytes, totals: Array, batches: range, band: range) -> None:
        if self._summed and batches and band and self._problem.k:
            for rows in pieces(range(len(band)), _SUMMED_EDGE):
                cut = slice(rows.start, rows.stop)
                for depths in pieces(range(self._problem.k), _SUMMED_EDGE):
                    _add_sums(
                        totals[:, cut], self._summed.panel(packed, Box(batches, band[cut], depths), "a")
                    )

    def _write_bias(self, address: int, totals: Array, batches: range, band: range) -> None:
        bias = self._problem.epilogue.bias
        assert bias is not None
        # With nothing to compute, the caller need not have given an address.
        if address and (bias.batch or batches.stop == self._problem.batch):
            stride = bias.row if self._arrangement.bias_per_row else bias.column
            for batch, line in enumerate(totals, batches.start):
                write_values(line, bias.format, address, batch * bias.batch + band.start * stride, stride)


def _add_sums(totals: Array, values: Array) -> None:
    with np.errstate(all="ignore"):
        totals += values.sum(2 if len(totals) == len(values) else (0, 2), np.float64)
