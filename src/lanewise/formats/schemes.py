"""How a quantised tensor is built: its elements, its scales, and which elements share a scale."""

from typing import NamedTuple, TypeAlias

import numpy as np

from lanewise.errors import UsageError, suggestion
from lanewise.formats.rows import E2M1, E2M3, E3M2, E4M3, E5M2, E8M0, Format, find_format

Block: TypeAlias = str | int | tuple[int, int]
"""One of WHOLE_BLOCKS, a run along the last axis, or (rows, columns)."""

WHOLE_BLOCKS = ("tensor", "matrix", "row")


class Scheme(NamedTuple):
    format: Format
    block: str | tuple[int, int] | None = None
    scale_format: Format | None = None
    has_tensor_scale: bool = False
    """Whether one more factor brings the scales into their format's range."""


# fmt: off
SCHEMES = {
    "mxfp8":      Scheme(E4M3, (1, 32), E8M0),
    "mxfp8_e5m2": Scheme(E5M2, (1, 32), E8M0),
    "mxfp6":      Scheme(E2M3, (1, 32), E8M0),
    "mxfp6_e3m2": Scheme(E3M2, (1, 32), E8M0),
    "mxfp4":      Scheme(E2M1, (1, 32), E8M0),
    "nvfp4":      Scheme(E2M1, (1, 16), E4M3, has_tensor_scale=True),
}
# fmt: on
_ALIASES = {"mxbf8": "mxfp8_e5m2", "mxbf6": "mxfp6_e3m2"} | {
    f"{name}_{scheme.format}": name for name, scheme in SCHEMES.items() if "_" not in name
}


def find_scheme(name: object, block: Block | None = None, scale_format: object = None) -> Scheme:
    """`name` is a scheme's or an element format's. The other two fill in what it leaves open."""
    text = name.strip().lower().replace("-", "_") if isinstance(name, str) else ""
    scheme = SCHEMES.get(_ALIASES.get(text, text))
    if scheme is None and text.startswith(("mx", "nv")):
        raise UsageError(
            f"There is no scheme {name!r}.{suggestion(text, SCHEMES)} The schemes are {', '.join(SCHEMES)}."
        )
    scheme = scheme or Scheme(find_format(name))
    if scheme.format.bits > 8 or not scheme.format.signed:
        raise UsageError(f"Quantised elements are signed and have 8 bits or fewer, unlike {scheme.format}.")
    wanted = scheme._replace(
        block=scheme.block if block is None else _checked(block),
        scale_format=scheme.scale_format if scale_format is None else find_format(scale_format),
    )
    if scheme.block is not None and wanted != scheme:
        raise UsageError(
            f"{text} has blocks of {scheme.block} with {scheme.scale_format} scales. "
            f"To choose others, name the element format, '{scheme.format}'."
        )
    if wanted.scale_format is not None:
        check_scale_format(wanted.scale_format)
    return wanted


def check_scale_format(format: Format) -> None:
    if format.is_integer or format.bits < 8:
        raise UsageError(
            f"Scales are floats of 8 bits or more, unlike {format}. "
            "If these are raw codes, name their format, as in scale_format='e8m0'."
        )


def _checked(block: object) -> str | tuple[int, int]:
    if isinstance(block, str) and block.strip().lower() in WHOLE_BLOCKS:
        return block.strip().lower()
    sizes = block if isinstance(block, tuple | list) else (1, block)
    if len(sizes) != 2 or not all(isinstance(size, int | np.integer) and size > 0 for size in sizes):
        raise UsageError(
            f"A block is {', '.join(map(repr, WHOLE_BLOCKS))}, a length such as 128, or rows and columns "
            f"such as (128, 128). It cannot be {block!r}."
        )
    return int(sizes[0]), int(sizes[1])


def matrix_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    """A vector counts as one row."""
    return shape[-2] if len(shape) > 1 else 1, shape[-1]


def block_sizes(block: str | tuple[int, int], shape: tuple[int, ...]) -> tuple[int, int]:
    if not isinstance(block, str):
        return block
    rows, columns = matrix_shape(shape)
    return 1 if block == "row" else max(rows, 1), max(columns, 1)


def grid_shape(block: tuple[int, int], shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of one scale for each block, partial ones included."""
    counts = (-(-size // step) for size, step in zip(matrix_shape(shape), block, strict=True))
    return (*shape[:-2], *counts)[-len(shape) :]


def infer_block(shape: tuple[int, ...], grid: tuple[int, ...]) -> tuple[int, int] | None:
    """The block that gives `grid`, if there is one. Raises if two are plausible."""
    block = []
    for size, count in zip(matrix_shape(shape), matrix_shape(grid), strict=True):
        if count <= 1:
            block.append(max(size, 1))
            continue
        least = max(-(-size // count), 1)
        power = 1 << (least - 1).bit_length()
        fits = {step for step in (least, power) if -(-size // step) == count}
        plausible = sorted(step for step in fits if step == power or size % step == 0)
        if len(plausible) > 1:
            raise UsageError(
                f"{count} scales along {size} elements could mean blocks of {plausible[0]} or of "
                f"{plausible[1]}. Say which with block=."
            )
        if not plausible:
            return None
        block.append(plausible[0])
    return block[0], block[1]
