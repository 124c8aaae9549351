"""A matrix instruction as register-blocked FMAs, in the order of k."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from lanewise import ir
from lanewise.formats.rows import F16, F64
from lanewise.ir import Bool, Pointer, Variable, f32, f64, i32, i64, select, u32
from lanewise.matrix.op import MatrixOp
from lanewise.matrix.staging import Staged, signed, stage, stage_halves, value_of

_UNROLLED_K = 16


class _Tile:
    """Splits the bits of D's layout among a vector, a tile of vectors held in registers, and a loop."""

    def __init__(self, op: MatrixOp, item_bytes: int) -> None:
        machine, self._d = ir.machine(), op.d
        self.width = min(machine.vector_bytes // item_bytes, op.n)
        n = op.d.axes["n"][self.width.bit_length() - 1 :]
        self._columns = n[:1]
        # The rows of a tile share their vectors of B, so they must use the same copy of it.
        m = [bit for bit in op.d.axes["m"] if bit not in op.b.copies]
        self._rows = m[: (machine.vector_registers // 2).bit_length() - 1 - len(self._columns)]
        self.outer = [*n[1:], *(bit for bit in op.d.axes["m"] if bit not in self._rows)]
        self.outer += op.d.axes.get("block", ())
        self.rows, self.columns = range(1 << len(self._rows)), range(1 << len(self._columns))
        self.cells = [(row, column) for row in self.rows for column in self.columns]

    def at(self, array: Staged, row: int, column: int) -> Staged:
        return array.moved(self._d, self._rows, row).moved(self._d, self._columns, column)


def emit_sums(
    op: MatrixOp,
    registers: dict[str, Pointer],
    open_sums: Callable[[], tuple[Staged, Staged]],
    staged: Mapping[str, Staged],
) -> None:
    """Add the products to C. `open_sums` gives C and the place for D, once the other inputs are read."""
    kind = f64 if op.d.format is F64 else f32
    inputs = _stage_inputs(op, registers, staged)
    source, result = open_sums()
    tile = _Tile(op, result.item_bytes)
    any_nan = Variable(Bool(False))
    with ir.loop(1 << len(tile.outer)) as number:
        views = {name: array.moved(op.d, tile.outer, number) for name, array in inputs.items()}
        c, d = (array.moved(op.d, tile.outer, number) for array in (source, result))
        if op.d.format.is_integer:
            # The products of an instruction sum to less than 2^24, so f32 is exact.
            sums = _accumulate(op, tile, views, [f32(0).splat(tile.width)] * len(tile.cells))
            addends = [tile.at(c, *cell).load(i32, tile.width) for cell in tile.cells]
            add = i32.saturating_add if op.clamp else i32.__add__
            sums = [add(addend, total.truncate(i32)) for addend, total in zip(addends, sums, strict=True)]
        else:
            sums = _accumulate(
                op, tile, views, [tile.at(c, *cell).load(kind, tile.width) for cell in tile.cells]
            )
            nans = Bool(False)
            for first, second in zip(sums[::2], sums[1::2] or sums, strict=True):  # One comparison tests two.
                nans |= first.is_nan() | second.is_nan()
            any_nan.value |= nans.any()
        for cell, total in zip(tile.cells, sums, strict=True):
            tile.at(d, *cell).pointer.store(total, align=result.item_bytes)

    # Which NaN an FMA gives depends on the machine. NaNs are rare, so they are replaced afterwards.
    with (
        ir.when(any_nan.value, likely=False),
        ir.loop(result.size_bytes, step=tile.width * result.item_bytes) as offset,
    ):
        value: ir.Float = (result.start + offset).load(kind, tile.width)
        (result.start + offset).store(select(value.is_nan(), math.nan, value))


def stage_factor(op: MatrixOp, name: str, registers: Pointer) -> Staged:
    """`a` or `b` as numbers."""
    operand = op.operands[name]
    negate, lanes = (op.negate_a, op.a_lanes) if name == "a" else (op.negate_b, op.b_lanes)
    if name == "a" and operand.format is F16 and not (any(negate) or lanes):
        return stage_halves(operand, registers)

    def convert(codes: u32, slot: int) -> list[ir.Value]:
        return [signed(value_of(codes, operand.format), negate, slot)]

    return stage(operand, registers, convert, lanes)[0]


def _stage_inputs(
    op: MatrixOp, registers: dict[str, Pointer], staged: Mapping[str, Staged]
) -> dict[str, Staged]:
    def scale(name: str) -> Staged:
        format = op.operands[name].format
        return stage(op.operands[name], registers[name], lambda codes, _: [value_of(codes, format).to(f64)])[
            0
        ]

    inputs = {name: staged.get(name) or stage_factor(op, name, registers[name]) for name in ("a", "b")}
    if op.scale_run:
        inputs |= {name: scale(name) for name in ("a_scale", "b_scale")}
    if op.index:
        low, high = map(inputs["b"].stride, op.b.axes["k"][:2])
        (inputs["index"],) = stage(
            op.index, registers["index"], lambda codes, _: [(codes & 1) * low + (codes >> 1 & 1) * high]
        )
    return inputs


def _accumulate(op: MatrixOp, tile: _Tile, views: dict[str, Staged], initial: list[Any]) -> list[Any]:
    totals = [Variable(value) for value in initial]
    columns = op.a.size("k")
    run = op.scale_run or min(columns, _UNROLLED_K >> bool(op.index))
    with ir.loop(columns // run) as number:
        if op.scale_run:
            sums = _add_products(op, tile, views, number, run, [f32(0).splat(tile.width)] * len(totals))
            a_scale, b_scale = views["a_scale"].along_k(number), views["b_scale"].along_k(number)
            # Two scales can be far outside f32's range where their product with the sum is not.
            for cell, total, part in zip(tile.cells, totals, sums, strict=True):
                scale = tile.at(b_scale, *cell).load(f64, tile.width) * tile.at(a_scale, *cell).load(f64)
                total.value = part.to(f64).fma(scale, total.value.to(f64)).to(f32)
        else:
            sums = _add_products(op, tile, views, number, run, [total.value for total in totals])
            for total, value in zip(totals, sums, strict=True):
                total.value = value
    return [total.value for total in totals]


def _add_products(
    op: MatrixOp, tile: _Tile, views: dict[str, Staged], number: i64, run: int, sums: list[Any]
) -> list[Any]:
    """Add the products of one run of A's columns."""
    kind, sums = type(sums[0]), list(sums)
    a, b = views["a"].along_k(number, run), views["b"].along_k(number, run << bool(op.index))
    index = views["index"].along_k(number, run) if op.index else None
    a_rows = [tile.at(a, row, 0) for row in tile.rows]

    def vectors(start: Staged) -> list[Any]:
        return [tile.at(start, 0, column).load(kind, tile.width) for column in tile.columns]

    for k in range(run):
        shared = [] if index else vectors(b.along_k(k))
        for row in tile.rows:
            if index:  # Each row reads only the rows of B that it names, so an infinity elsewhere is unseen.
                four = b.along_k(k // 2 * 4)
                shared = vectors(
                    replace(four, start=four.start + tile.at(index.along_k(k), row, 0).load(u32))
                )
            factor = a_rows[row].along_k(k).load(kind).splat(tile.width)
            for column, vector in enumerate(shared):
                cell = row * len(shared) + column
                sums[cell] = factor.fma(vector, sums[cell])
    return sums
