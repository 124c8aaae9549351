"""Layouts as rows of text, for terminals, CSV files and notebooks."""

import colorsys
import html
from collections.abc import Iterator, Sequence

import numpy as np

from lanewise.matrix.op import MatrixOp
from lanewise.matrix.operand import ELEMENT, REGISTER_BITS, Location, Operand

SUMMARY_HEADINGS = ("operand", "format", "shape", "registers", "index bits, high to low")
BIT_LEGEND = "l is a bit of the lane number, and e a bit of the element's place in that lane."
ELEMENT_HEADINGS = ("operand", "block", "row", "column", "lane", "register", "first_bit", "bits")


def title(op: MatrixOp) -> str:
    return repr(op).strip("<>")


def distinct_operands(op: MatrixOp) -> dict[str, Operand]:
    """By the name to show. C is left out where it is laid out as D."""
    names = {"a": "A", "b": "B", "c": "C", "d": "C, D" if op.c == op.d else "D"}
    return {names.get(name, name): each for name, each in op.operands.items() if name != "c" or op.c != op.d}


def summary_rows(op: MatrixOp) -> Iterator[tuple[str, ...]]:
    for name, operand in distinct_operands(op).items():
        bits = [f"{axis} = {' '.join(map(str, bits[::-1])) or 0}" for axis, bits in operand.axes.items()]
        bits += [f"{bit} = {value}" for bit, value in operand.fixed.items()]
        bits += [f"copied over {' '.join(map(str, operand.copies[::-1]))}"] if operand.copies else []
        shape = "×".join(map(str, operand.shape))
        yield name, operand.format.name, shape, str(operand.registers), ";  ".join(bits)


def run_along(operand: Operand, axis: str) -> int:
    """How many consecutive elements along the axis lie in consecutive slots."""
    bits = operand.axes[axis]
    return 1 << next((i for i, bit in enumerate(bits) if bit != (ELEMENT, i)), len(bits))


def lane_rows(operand: Operand) -> list[list[str]]:
    """A heading and a row for each lane. A column is a run of slots along which one index counts up."""
    bits, run = operand.format.bits, max(run_along(operand, axis) for axis in operand.axes)
    starts = [slot * bits for slot in range(0, operand.slots, run)]

    def held(lane: int, start: int) -> list[tuple[int, ...]]:
        indices = (operand.element(lane, *divmod(start + i * bits, REGISTER_BITS)) for i in range(run))
        return [index for index in indices if index is not None]

    cells = {start: [held(lane, start) for lane in range(operand.wave_size)] for start in starts}
    used = {start: column for start, column in cells.items() if any(column)}
    return [
        ["lane", *(Location(0, *divmod(start, REGISTER_BITS), run * bits).field for start in used)],
        *([str(lane), *(_ranges(each[lane]) for each in used.values())] for lane in range(operand.wave_size)),
    ]


def element_rows(op: MatrixOp) -> Iterator[tuple[str | int, ...]]:
    """One for each copy of each element."""
    for name, operand in op.operands.items():
        for index in np.ndindex(operand.shape):
            for location in operand.locations(*index):
                yield name, *(0, *index)[-3:], *location


def _grids(operand: Operand) -> list[list[list[Location]]]:
    """Each element's location, by block, row and column."""
    *blocks, rows, columns = operand.shape
    return [
        [[operand.locate(*block, row, column) for column in range(columns)] for row in range(rows)]
        for block in np.ndindex(*blocks)
    ]


def lane_colour(lane: int) -> str:
    """Pale, so that text shows on it. Each 16 lanes share a hue, and neighbours differ in lightness."""
    group, place = divmod(lane, 16)
    hue = (0.56, 0.06, 0.30, 0.78)[group] + (place - 8) / 160
    parts = colorsys.hls_to_rgb(hue % 1, 0.86 - 0.07 * (place % 2) - place / 120, 0.75)
    return "#" + bytes(round(255 * part) for part in parts).hex()


def operand_html(operand: Operand) -> str:
    *_, down, across = operand.axes
    parts = [
        f"<p>{down} runs down and {across} across. A cell shows its lane, and its register on hover.</p>"
    ]
    for block, grid in enumerate(_grids(operand)):
        lines = [f"<caption>block {block}</caption>"] if "block" in operand.axes else []
        lines.append(_html_row("th", ["", *map(str, range(len(grid[0])))]))
        for number, row in enumerate(grid):
            cells = (
                f'<td title="{at}" style="background:{lane_colour(at.lane)};color:#000">{at.lane}</td>'
                for at in row
            )
            lines.append(f"<tr><th>{number}</th>{''.join(cells)}</tr>")
        parts.append(f'<table style="font-size:75%">{"".join(lines)}</table>')
    return "".join(parts)


def instruction_html(op: MatrixOp) -> str:
    rows = _html_row("th", SUMMARY_HEADINGS) + "".join(_html_row("td", row) for row in summary_rows(op))
    layouts = (
        f"<details><summary>{name}</summary>{operand_html(operand)}</details>"
        for name, operand in distinct_operands(op).items()
    )
    return f"<p><b>{html.escape(title(op))}</b></p><table>{rows}</table><p>{BIT_LEGEND}</p>{''.join(layouts)}"


def _html_row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _ranges(indices: list[tuple[int, ...]]) -> str:
    """Such as `3, 4..7`."""
    if not indices:
        return "unused"
    ends = zip(indices[0], indices[-1], strict=True)
    return ", ".join(str(first) if first == last else f"{first}..{last}" for first, last in ends)
