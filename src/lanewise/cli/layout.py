"""`lanewise layout`: a target's matrix instructions, and where one keeps its elements."""

import csv
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lanewise.errors import UsageError

if TYPE_CHECKING:
    from lanewise.matrix import MatrixOp

_LIST_HEADINGS = (
    "instruction",
    "m",
    "n",
    "k",
    "blocks",
    "a",
    "b",
    "c",
    "d",
    "a_registers",
    "b_registers",
    "d_registers",
)


def layout(
    instruction: Annotated[
        str | None, typer.Argument(help="A mnemonic. Without one, the target's instructions are listed.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(
            envvar="LANEWISE_TARGET",
            help="The chip. By default, gfx942 or the first that has the instruction.",
        ),
    ] = None,
    wave_size: Annotated[int | None, typer.Option(help="32 or 64, where the chip has both.")] = None,
    a_format: Annotated[str | None, typer.Option(help="A's format, where there is a choice.")] = None,
    b_format: Annotated[str | None, typer.Option(help="B's format, where there is a choice.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with a line for each element.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw the layout into this .png or .svg file.")] = None,
) -> None:
    """List matrix instructions, or show which lane and register hold each element of one."""
    from lanewise.matrix import catalogue, tables
    from lanewise.targets import DEFAULT_TARGET

    formats = {name: value for name, value in (("a_format", a_format), ("b_format", b_format)) if value}
    if instruction is None:
        if plot or formats:
            raise UsageError("--plot, --a-format and --b-format need an instruction.")
        listed = map(_listing, catalogue.instructions(target or DEFAULT_TARGET, wave_size))
        (_print_csv if as_csv else _print_table)([_LIST_HEADINGS, *listed])
        return

    chip = target or next(iter(catalogue.targets_with(instruction)), DEFAULT_TARGET)
    op = catalogue.instruction(instruction, chip, wave_size, **formats)
    if plot:
        from lanewise.matrix.plot import plot as draw

        try:
            draw(op, plot)
        except OSError as error:
            raise UsageError(f"Cannot write {plot}: {error.strerror}.") from None
    if as_csv:
        _print_csv([tables.ELEMENT_HEADINGS, *tables.element_rows(op)])
        return
    print(tables.title(op), end="\n\n")
    _print_table([tables.SUMMARY_HEADINGS, *tables.summary_rows(op)])
    print(f"\n{tables.BIT_LEGEND}")
    if not plot:
        for name, operand in tables.distinct_operands(op).items():
            print(f"\n{name}: the ({', '.join(operand.axes)}) that each lane holds")
            _print_table(tables.lane_rows(operand))


def _listing(op: "MatrixOp") -> tuple[object, ...]:
    formats = (operand.format for operand in (op.a, op.b, op.c, op.d))
    return op.name, op.m, op.n, op.k, op.blocks, *formats, op.a.registers, op.b.registers, op.d.registers


def _print_csv(rows: Iterable[Sequence[object]]) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerows(rows)


def _print_table(rows: Sequence[Sequence[object]]) -> None:
    """Plain columns that are never cut to the terminal's width, so that grep and less serve."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
