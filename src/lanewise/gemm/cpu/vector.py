"""Products in which one side, the inputs, has few rows. The other, the weights, is read once.

Each thread decodes a few lines of weights at a time, and multiplies them while they are in its cache.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from lanewise import ir
from lanewise.formats.loops import in_shares
from lanewise.formats.rows import Format
from lanewise.gemm.cpu.decoding import Decoder
from lanewise.gemm.cpu.lines import KINDS, WIDTH, Array, Native, native_address
from lanewise.gemm.cpu.products import Tiling
from lanewise.gemm.cpu.tiles import Box, pitch_of, scratch
from lanewise.host.arrays import address_of
from lanewise.ir import Field, Pointer, Variable, i64, u8, u64

_MOST_INPUTS = 64
# In elements decoded.
_ITEM_COST, _CLAIM_COST = 512, 1 << 18
# The lines and their length, for weights whose lines run along K and across it.
_STAGED = {True: (12, 1024), False: (32, 512)}


class Job(ir.Struct):
    """One box. Steps are in bytes. The inputs are decoded, and the sums have a line for each."""

    source = Field(u64)
    decode = Field(u64)
    first_batch = Field(i64)
    batches = Field(i64)
    first_weight = Field(i64)
    weights = Field(i64)
    first_k = Field(i64)
    depth = Field(i64)
    inputs = Field(i64)
    input_address = Field(u64)
    input_batch_step = Field(i64)
    input_step = Field(i64)
    sum_address = Field(u64)
    sum_batch_step = Field(i64)
    sum_step = Field(i64)
    items_claimed = Field(i64)
    items_per_claim = Field(i64)

    @contextmanager
    def items(self, group: int) -> Iterator[tuple[i64, i64]]:
        """The batch and first weight of each group that falls to this thread.

        Threads claim a few at a time. Equal shares would wait for one that starts late, or that shares its
        core with the BLAS's threads, which spin for a while after each of its calls.
        """
        groups = (self.weights + (group - 1)) // group
        with ir.forever() as claims:
            first = (self.pointer + Job.items_claimed.offset).atomic("add", self.items_per_claim)
            claims.exit_if(first >= self.batches * groups)
            with ir.loop((first + self.items_per_claim).min(self.batches * groups), start=first) as item:
                yield item // groups, item % groups * group

    def input_line(self, batch: i64, row: i64) -> Pointer:
        return Pointer.at(self.input_address) + (batch * self.input_batch_step + row * self.input_step)

    def sum_line(self, batch: i64, row: i64) -> Pointer:
        return Pointer.at(self.sum_address) + (batch * self.sum_batch_step + row * self.sum_step)


class VectorProduct:
    def __init__(self, a: Decoder, b: Decoder, m: int, n: int) -> None:
        self._swapped = n < m
        self.inputs, self.weights = (b, a) if self._swapped else (a, b)
        self.input_count = min(m, n)
        self._decode = native_address(self.weights.native)

    @staticmethod
    def tiling(m: int, n: int, kind: Format) -> Tiling:
        inputs = max(min(m, n, _MOST_INPUTS), 1)
        weights, depth = (1 << 19) // inputs & -1024, min((1 << 18) // inputs & -1024, 1 << 15)
        return Tiling(weights, inputs, depth, True) if n < m else Tiling(inputs, weights, depth)

    def multiply(self, call: bytes, box: Box, depths: range, sums: Array) -> None:
        if self._swapped:
            box, sums = box.transposed(), sums.mT
        inputs = self.inputs.panel(call, Box(box.batches, box.rows, depths), "a")
        if not self.inputs.along_k:
            lines = scratch("b", (*box.shape[:2], len(depths) + WIDTH), self.inputs.kind)
            lines[..., : len(depths)], lines[..., len(depths) :] = inputs, 0
            inputs = lines
        sums[...] = 0
        self.accumulate(call, box, depths, inputs, sums)

    def accumulate(self, call: bytes, box: Box, depths: range, inputs: Array, sums: Array) -> None:
        along_k = self.weights.along_k
        native = _staged(self.weights.kind, along_k, tile_height(self.input_count))
        self.run(native, _STAGED[along_k][not along_k], call, box, depths, inputs, sums)

    def run(
        self, native: Native, group: int, call: bytes, box: Box, depths: range, inputs: Array, sums: Array
    ) -> None:
        """An item of `native`'s is `group` weights of one batch."""
        batches, rows, weights = box
        cost = min(group, len(weights)) * len(depths) * (3 + len(rows)) // 4 + _ITEM_COST
        job = Job.make(
            items_per_claim=_CLAIM_COST // cost + 1,
            batches=len(batches),
            source=self.weights.source,
            decode=self._decode,
            first_batch=batches.start,
            first_weight=weights.start,
            weights=len(weights),
            first_k=depths.start,
            depth=len(depths),
            inputs=len(rows),
            input_address=address_of(inputs),
            input_batch_step=inputs.strides[0],
            input_step=inputs.strides[1],
            sum_address=address_of(sums),
            sum_batch_step=sums.strides[0],
            sum_step=sums.strides[1],
        )
        in_shares(lambda *_: native(address_of(job), call), len(batches) * -(-len(weights) // group), cost)


def tile_height(inputs: int) -> int:
    return inputs if inputs <= 2 else 4


def horizontal_sum(vector: Any) -> Any:
    while (half := vector.width // 2) > 0:
        vector = vector.shuffle(range(half)) + vector.shuffle(range(half, 2 * half))
    return vector


@functools.cache
def _staged(kind: Format, along_k: bool, height: int) -> Native:
    size, (lines, length) = kind.bits // 8, _STAGED[along_k]
    group, depth = (lines, length) if along_k else (length, lines)
    pitch = pitch_of(length) * size

    def multiply(description: Pointer, call: Pointer) -> None:
        job, stage = Job(description), ir.stack(lines * pitch)
        with job.items(group) as (batch, weight), ir.loop(job.depth, step=depth) as k:
            weights, count = (job.weights - weight).min(group), (job.depth - k).min(depth)
            spans = [(job.first_weight + weight, weights), (job.first_k + k, count)]
            rows, columns = spans if along_k else spans[::-1]
            where = job.first_batch + batch, *rows, *columns, i64(0), rows[1]
            Pointer.at(job.decode).call(u8, Pointer.at(job.source), call, stage, i64(pitch), *where)
            with ir.loop(job.inputs, step=height) as top:
                # A tile that hangs over the edge repeats the last row.
                taken = [(top + row).min(job.inputs - 1) for row in range(height)]
                inputs = [job.input_line(batch, row) + k * size for row in taken]
                sums = [job.sum_line(batch, row) + weight * size for row in taken]
                tiles = _dot_products if along_k else _outer_products
                tiles(KINDS[kind], inputs, lambda line: stage + line * pitch, sums, weights, count)

    return ir.jit(multiply)


Lines = Callable[[i64], Pointer]


def _dot_products(
    number: Any, inputs: list[Pointer], stage: Lines, sums: list[Pointer], weights: i64, depth: i64
) -> None:
    size, machine = number.bits // 8, ir.machine()
    lanes = machine.vector_bytes // size
    across = 3 if len(inputs) * 4 >= machine.vector_registers else 6 if len(inputs) < 4 else 4
    with ir.loop(weights, step=across) as first:
        lines = [stage((first + line).min(weights - 1)) for line in range(across)]
        totals = [[Variable(number(0).splat(lanes)) for _ in lines] for _ in inputs]
        with ir.loop(depth * size, step=lanes * size) as at:
            values = [(line + at).load(number, lanes) for line in lines]
            for line, row in zip(inputs, totals, strict=True):
                x = (line + at).load(number, lanes)
                for total, value in zip(row, values, strict=True):
                    total.value = x.fma(value, total.value)
        # A group is a whole number of tiles, so what hangs over lands past the end of the line.
        places = [line + first * size for line in sums]
        results = [
            place.load(number, across) + ir.concatenate([horizontal_sum(total.value) for total in row])
            for place, row in zip(places, totals, strict=True)
        ]
        for place, result in zip(places, results, strict=True):
            place.store(result)


def _outer_products(
    number: Any, inputs: list[Pointer], stage: Lines, sums: list[Pointer], weights: i64, depth: i64
) -> None:
    size = number.bits // 8
    lanes = 2 * ir.machine().vector_bytes // size
    with ir.loop(weights * size, step=lanes * size) as at:
        totals = [Variable((line + at).load(number, lanes)) for line in sums]
        with ir.loop(depth) as k:
            values = (stage(k) + at).load(number, lanes)
            for line, total in zip(inputs, totals, strict=True):
                total.value = values.fma((line + k * size).load(number), total.value)
        for line, total in zip(sums, totals, strict=True):
            (line + at).store(total.value)
