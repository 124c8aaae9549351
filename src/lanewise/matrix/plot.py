"""Layouts as pictures, coloured by lane."""

import math
from pathlib import Path
from typing import Any

from lanewise.errors import UnsupportedError, UsageError
from lanewise.matrix.op import MatrixOp
from lanewise.matrix.operand import Operand
from lanewise.matrix.tables import distinct_operands, lane_colour, run_along, title

_SUFFIXES = (".png", ".svg")
_CELL_WIDTH_INCHES, _CELL_HEIGHT_INCHES = 0.48, 0.28
# In cells.
_GAP, _ROW_OF_PANELS, _LONGEST_BOX = 2, 48, 2


def plot(op: MatrixOp, path: Path) -> None:
    """Draw every operand into a PNG or SVG file."""
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"A picture's name ends in {' or '.join(_SUFFIXES)}, and {str(path)!r} does not.")
    try:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
    except ImportError:
        raise UnsupportedError("Pictures need matplotlib: pip install 'lanewise[plot]'") from None

    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.text(_GAP - 1, 1.3, title(op), size=14, weight="bold")
    legend = "A box is consecutive elements, labelled with their lane and registers."
    if op.a.copies:
        legend += f" A and B repeat every {1 << op.a.copies[0].place} lanes."
    axes.text(_GAP - 1, 2.3, legend, size=10)
    right, left, top, bottom = 22.0, float(_GAP), 3.0 + _GAP, 0.0
    for name, operand in distinct_operands(op).items():
        panel = _Panel(operand)
        blocks = operand.size("block")
        across = math.isqrt(blocks)
        height, width = (size + _GAP for size in panel.size)
        if left > _GAP and left + across * width > _ROW_OF_PANELS:
            left, top = _GAP, bottom + 0.5
        for block in range(blocks):
            heading = f"{name}, block {block}" if blocks > 1 else f"{name}: {operand.format}"
            panel.draw(
                axes, heading, block, left + block % across * width, top + block // across * (height + 0.5)
            )
        left += across * width
        right, bottom = max(right, left), max(bottom, top + blocks // across * (height + 0.5))
    axes.set(xlim=(0, right), ylim=(bottom - _GAP, 0))
    figure.set_size_inches(right * _CELL_WIDTH_INCHES, (bottom - _GAP) * _CELL_HEIGHT_INCHES)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, dpi=120)


class _Panel:
    """One block of an operand. Pairs are (down, across), and lengths are in cells."""

    def __init__(self, operand: Operand) -> None:
        self._operand = operand
        self._axes = list(operand.axes)[-2:]
        self._run = [run_along(operand, axis) for axis in self._axes]
        self._box = [min(run, _LONGEST_BOX) for run in self._run]
        self._boxes = [operand.size(axis) // run for axis, run in zip(self._axes, self._run, strict=True)]
        self.size = [count * box for count, box in zip(self._boxes, self._box, strict=True)]

    def draw(self, axes: Any, heading: str, block: int, left: float, top: float) -> None:
        from matplotlib.colors import to_rgb

        operand = self._operand
        (height, width), (rows, columns) = self._box, map(range, self._boxes)
        index = {"size": 7, "color": "dimgray", "va": "center"}
        axes.text(left - 1, top - 1.1, heading, size=10, weight="bold")
        axes.text(left - 0.1, top - 0.4, "\\".join(self._axes), ha="right", **index)
        for column in columns:
            axes.text(
                left + (column + 0.5) * width, top - 0.4, self._indices(1, column), ha="center", **index
            )
        colours = []
        for row in rows:
            y = top + (row + 0.5) * height
            axes.text(left - 0.1, y, self._indices(0, row), ha="right", **index)
            firsts = ((block, row * self._run[0], column * self._run[1]) for column in columns)
            places = [operand.locate(*first[-len(operand.axes) :]) for first in firsts]
            colours.append([to_rgb(lane_colour(at.lane)) for at in places])
            for column, at in enumerate(places):
                field = at._replace(bits=at.bits * math.prod(self._run)).field
                label = f"{at.lane}   {field}" if width > 1 else f"{at.lane}\n{field}"
                axes.text(left + (column + 0.5) * width, y, label, size=6.5, ha="center", va="center")
        xs = [left + width * column for column in range(len(columns) + 1)]
        ys = [top + height * row for row in range(len(rows) + 1)]
        axes.pcolormesh(xs, ys, colours, edgecolors="white", linewidth=0.5)

    def _indices(self, axis: int, box: int) -> str:
        run = self._run[axis]
        return f"{box * run}..{box * run + run - 1}" if run > 1 else str(box)
