"""Layouts as pictures, coloured by lane."""

import math
from pathlib import Path
from typing import Any

from lanewise.errors import UnsupportedError, UsageError
from lanewise.matrix.op import MatrixOp
from lanewise.matrix.operand import Location, Operand
from lanewise.matrix.tables import distinct_operands, grids, lane_colour, title

_SUFFIXES = (".png", ".svg")
_CELL_INCHES = 0.3
# In cells.
_GAP, _ROW_OF_PANELS = 3, 104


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
    axes.text(_GAP, 1.2, title(op), size=14, weight="bold")
    axes.text(_GAP, 2.2, "A cell shows its lane, and below that its register and its first bit.", size=10)
    right, left, top, bottom = 28, _GAP, 2 + _GAP, 0
    for name, operand in distinct_operands(op).items():
        panels = grids(operand)
        across = math.isqrt(len(panels))
        height, width = (size + _GAP for size in operand.shape[-2:])
        if left > _GAP and left + across * width > _ROW_OF_PANELS:
            left, top = _GAP, bottom
        for block, grid in enumerate(panels):
            heading = f"{name}, block {block}" if len(panels) > 1 else f"{name}: {operand.format}"
            _draw(axes, heading, operand, grid, left + block % across * width, top + block // across * height)
        left += across * width
        right, bottom = max(right, left), max(bottom, top + math.ceil(len(panels) / across) * height)
    axes.set(xlim=(0, right), ylim=(bottom - _GAP + 1, 0))
    figure.set_size_inches(right * _CELL_INCHES, (bottom - _GAP + 1) * _CELL_INCHES)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, dpi=110)


def _draw(axes: Any, heading: str, operand: Operand, grid: list[list[Location]], left: int, top: int) -> None:
    from matplotlib.colors import to_rgb

    rows, columns = len(grid), len(grid[0])
    colours = [[to_rgb(lane_colour(at.lane)) for at in row] for row in grid]
    xs, ys = range(left, left + columns + 1), range(top, top + rows + 1)
    axes.pcolormesh(xs, ys, colours, edgecolors="white", linewidth=0.4)
    *_, down, across = operand.axes
    copies = f" (copied every {1 << operand.copies[0].place} lanes)" if operand.copies else ""
    axes.text(left - 1, top - 1.1, heading + copies, size=10, weight="bold")
    centred = {"ha": "center", "va": "center"}
    axes.text(left - 0.7, top - 0.4, f"{down}\\{across}", size=6, color="dimgray", **centred)
    for column in range(columns):
        axes.text(left + column + 0.5, top - 0.4, column, size=6, color="dimgray", **centred)
    for number, row in enumerate(grid):
        axes.text(left - 0.5, top + number + 0.5, number, size=6, color="dimgray", **centred)
        for column, at in enumerate(row):
            place = f"v{at.register}" + (f":{at.first_bit}" if at.bits < 32 else "")
            axes.text(left + column + 0.5, top + number + 0.52, f"{at.lane}\n{place}", size=5.5, **centred)
