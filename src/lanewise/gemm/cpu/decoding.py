"""A box of an operand as dense lines of its values. The lines run the way that its elements do."""

import functools

from lanewise import ir
from lanewise.formats.loops import in_shares
from lanewise.formats.rows import Format
from lanewise.gemm.cpu.lines import (
    KINDS,
    WIDTH,
    Array,
    Native,
    Stream,
    multiply_lines,
    prefetch,
    steps,
    transposed,
)
from lanewise.gemm.cpu.tiles import Box, scratch
from lanewise.gemm.problem import Layout, Operand
from lanewise.host.arrays import address_of
from lanewise.ir import Field, Pointer, Variable, i64, select, u8

_PIECE = 1024
_PREFETCHED_LINES = 4


class Source(ir.Struct):
    """Here a row is a line, which is one of the operand's columns if `is_transposed`."""

    elements = ir.Array(Stream, 1)
    scales = ir.Array(Stream, 1)
    matrix_scale = ir.Array(Stream, 1)
    narrow = ir.Array(Stream, 1)
    widen = ir.Array(Stream, 1)
    block_rows = Field(i64)
    block_columns = Field(i64)
    tile_depth = Field(i64)
    swizzled_blocks = Field(i64)
    """The padded count of blocks along K, or 0."""
    is_transposed = Field(i64)


class Decoder:
    """`name` is "a" or "b", or for a plain matrix any address of `Call`."""

    def __init__(
        self, operand: Operand, name: str, rows: int, k: int, kind: Format, *, indirect: bool = False
    ) -> None:
        layout, scales, depth = operand.layout, operand.scales, operand.tile_depth
        self.operand, self.name, self.kind, self.indirect = operand, name, kind, indirect
        self.along_k = bool(depth) or is_dense_along_columns(layout, rows, k)
        if depth:  # The row stride is that of a row of tiles.
            bits = layout.format.bits
            layout = layout._replace(row=16 * -(-k // (4 * depth)) * 4 * depth * bits, column=bits)
        grid, block = (scales.layout, (scales.rows, scales.depth)) if scales else (None, (1, 1))
        if not self.along_k:
            layout, grid, block = transposed(layout), grid and transposed(grid), block[::-1]
        matrix_scale = operand.matrix_scale._replace(row=0, column=0) if operand.matrix_scale else None
        narrowed = Layout(operand.narrowed, column=operand.narrowed.bits) if operand.narrowed else None
        scale_field, matrix_field = (f"{name}_scales", f"{name}_matrix_scale")
        self._source = Source.make(
            elements=Stream.of(layout, name, kind, indirect=indirect),
            scales=Stream.of(grid, scale_field, kind),
            matrix_scale=Stream.of(matrix_scale, matrix_field, kind),
            narrow=Stream.of(narrowed, name, kind, written=True),
            widen=Stream.of(narrowed, name, kind),
            block_rows=block[0],
            block_columns=block[1],
            tile_depth=depth,
            swizzled_blocks=-(-k // (8 * scales.depth)) * 8 if scales and scales.swizzled else 0,
            is_transposed=not self.along_k,
        )
        self.source = address_of(self._source)
        self.native = decoder(kind)

    def panel(self, call: bytes, box: Box, role: str) -> Array:
        """batch × rows × K, in scratch memory."""
        lines = box if self.along_k else box.transposed()
        batches, rows, columns = lines
        panel = scratch(role, lines.shape, self.kind)
        work = functools.partial(
            self.native,
            *(self.source, call, address_of(panel), panel.strides[1]),
            *(batches.start, rows.start, len(rows), columns.start, len(columns)),
        )
        in_shares(work, len(batches) * len(rows), 2 * len(columns) + 64)
        return panel if self.along_k else panel.mT


def is_dense_along_columns(layout: Layout, rows: int, columns: int) -> bool:
    """Whether lines should run along columns. Each line has a cost, so a very short axis is passed over."""
    if min(rows, columns) < WIDTH // 2 and max(rows, columns) >= WIDTH:
        return columns > rows
    return layout.column <= layout.row if layout.row and layout.column else not layout.row


@functools.cache
def decoder(kind: Format) -> Native:
    size = kind.bits // 8

    def decode(
        description: Pointer,
        call: Pointer,
        panel: Pointer,
        pitch: i64,
        first_batch: i64,
        first_row: i64,
        rows: i64,
        first_column: i64,
        columns: i64,
        first: i64,
        stop: i64,
    ) -> u8:
        """Lines `first` to `stop`, counted through the batches. Each is followed by a step of zeros."""
        source = Source(description)
        factors, spare = (ir.stack((_PIECE + 2 * WIDTH) * size) for _ in range(2))
        scales, matrix_scale, narrow = map(Stream, (source.scales, source.matrix_scale, source.narrow))
        # Scales are expanded for a piece of a line, and serve the lines below it.
        piece = select((scales.routine | matrix_scale.routine | narrow.routine) == 0, columns, _PIECE)
        done = Variable(i64(0))
        with ir.forever() as pieces:
            column, count = first_column + done.value, (columns - done.value).min(piece)
            pieces.exit_if(count <= 0)
            batch, row = Variable(first_batch + first // rows), Variable(first_row + first % rows)
            scaled_until = Variable(i64(0))
            with ir.loop(stop, start=first) as number:
                line = panel + (number * pitch + done.value * size)
                _read_elements(source, call, batch.value, row.value, column, count, line, size)
                with ir.when(scales.routine != 0):
                    with ir.when(row.value >= scaled_until.value):
                        block_row = row.value // source.block_rows
                        scaled_until.value = (block_row + 1) * source.block_rows
                        expand_scales(
                            source, call, batch.value, block_row, column, count, factors, spare, kind
                        )
                    multiply_lines(line, factors, count, kind)
                with ir.when(matrix_scale.routine != 0):
                    matrix_scale.move_at(call, batch.value, i64(0), i64(0), count, spare)
                    multiply_lines(line, spare, count, kind)
                with ir.when(narrow.routine != 0):
                    narrow.move(spare, i64(0), count, line)
                    Stream(source.widen).move(spare, i64(0), count, line)
                (line + count * size).store(KINDS[kind](0).splat(WIDTH))
                row.value += 1
                with ir.when(row.value == first_row + rows):
                    batch.value, row.value, scaled_until.value = batch.value + 1, first_row, 0
            done.value += count
        return u8(0)

    return ir.jit(decode)


def _read_elements(
    source: Source, call: Pointer, batch: i64, row: i64, column: i64, count: i64, line: Pointer, size: int
) -> None:
    elements, depth = Stream(source.elements), source.tile_depth
    base, start = elements.base(call, batch), batch * elements.batch
    with ir.when(depth == 0) as plain:
        offset = start + row * elements.row + column * elements.column
        # The machine's own prefetching does not follow short runs a page apart.
        ahead = base + (offset + _PREFETCHED_LINES * elements.row >> 3)
        with ir.loop((count * elements.column >> 3).min(_PIECE), step=64) as at:
            prefetch(ahead + at)
        elements.move(base, offset, count, line)
    with plain.otherwise():
        start += (row >> 4) * elements.row
        tile, within, done = Variable(column // depth), Variable(column % depth), Variable(i64(0))
        with ir.forever() as runs:
            runs.exit_if(done.value >= count)
            run = (depth - within.value).min(count - done.value)
            place = (tile.value * 16 + (row & 15)) * depth + within.value
            elements.move(base, start + place * elements.column, run, line + done.value * size)
            tile.value, within.value, done.value = tile.value + 1, 0, done.value + run


def read_scales(
    source: Source, call: Pointer, batch: i64, row: i64, first: i64, count: i64, line: Pointer, kind: Format
) -> None:
    """One for each block, where `row` and `first` count blocks."""
    scales = Stream(source.scales)
    with ir.when(source.swizzled_blocks == 0) as plain:
        scales.move_at(call, batch, row, first, count, line)
    with plain.otherwise():
        codes, base = ir.stack(_PIECE), scales.base(call, batch) + (batch * scales.batch >> 3)
        with ir.loop(count) as index:
            is_transposed = source.is_transposed != 0
            free, block = select(is_transposed, first + index, row), select(is_transposed, row, first + index)
            group = (free & -32) * source.swizzled_blocks + (block >> 3 << 8)
            within = (block & 3) << 6 | (free & 15) << 2 | (block & 4) >> 1 | free >> 4 & 1
            (codes + index).store((base + (group + within)).load(u8))
        Pointer.at(scales.routine).call(u8, codes, i64(0), i64(8), count, line)


def expand_scales(
    source: Source,
    call: Pointer,
    batch: i64,
    row: i64,
    column: i64,
    count: i64,
    factors: Pointer,
    spare: Pointer,
    kind: Format,
) -> None:
    """One for each element."""
    extent, size = source.block_columns, kind.bits // 8
    first = column // extent
    blocks = (column + count - 1) // extent - first + 1
    read_scales(source, call, batch, row, first, blocks, select(extent == 1, factors, spare), kind)
    with ir.when(extent > 1), ir.loop(blocks) as block:
        start = (first + block) * extent - column
        factor = (spare + block * size).load(KINDS[kind]).splat(WIDTH)
        # What runs past the block's end is overwritten by the next block's.
        with steps((start + extent).min(count) - start.max(0), kind) as at:
            (factors + start.max(0) * size + at).store(factor)
