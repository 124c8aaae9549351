"""One launch: the text of its choices.cuh, and the bytes of its `Arguments` that no call changes."""

import math
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lanewise.formats.rows import F32, F64, I32, Format
from lanewise.gemm.cuda.product import ALIGNMENT_BITS, Product, Region, Side, round_up
from lanewise.gemm.problem import UE4M3, Call, Layout

ADDRESSES = (*Call._fields[: Call._fields.index("alpha")], "scratch")
CALL_ARGUMENTS = struct.Struct(f"{len(ADDRESSES)}Q4d")
_SIZES, _PLACE, _PLACE_COUNT = struct.Struct("6i"), struct.Struct("4q"), 28
_SUMS = {F32: "float", F64: "double", I32: "int"}
_EPILOGUE_VIEWS = (
    *("D", "C", "CScale", "Alpha", "Beta", "Bias", "AuxInput", "AuxOutput", "AuxScale", "DScale"),
    *("Largest", "Unrounded", "PartialSums"),
)
_KERNELS = Path(__file__).with_name("kernels")


class Card(NamedTuple):
    architecture: int
    multiprocessors: int
    shared_bytes: int
    """The most that a block may have."""


class Boxes(NamedTuple):
    """A tensor map, for copying boxes of 128 bytes by `box_rows`."""

    region: Region
    shape: tuple[int, int, int]
    box_rows: int


class Step(NamedTuple):
    source: Path
    choices: str
    arguments: bytes
    blocks: int
    threads: int
    shared_bytes: int = 0
    maps: tuple[Boxes | None, ...] = ()


@dataclass
class Recipe:
    """The launches that solve a problem, in order."""

    card: Card
    steps: list[Step] = field(default_factory=list)
    scratch_bytes: int = 0
    cleared: Region | None = None
    """One number that must start as zero."""
    gain: float = 1.0
    """Multiplies alpha."""

    def reserve(
        self, format: Format, batch: int, rows: int, columns: int, shared: bool = False, run: int = 0
    ) -> Region:
        """Scratch memory whose rows fill whole cache lines. Shorter ones fill whole runs, if given one."""
        line = math.lcm(8 * ALIGNMENT_BITS, format.bits)
        step = run * format.bits if run and columns * format.bits < line else line
        row = round_up(columns * format.bits, step)
        layout = Layout(format, 0 if shared else rows * row, row, format.bits)
        region = Region("scratch", layout, self.scratch_bytes)
        self.scratch_bytes += round_up((1 if shared else batch) * rows * row // 8, 256)
        return region


class Choices:
    """What a kernel is compiled for. Sizes and strides stay out of the text, so that it serves them all."""

    def __init__(self, product: Product) -> None:
        self._product = product
        self._places: list[bytes] = []
        self._lines = [
            f"constexpr int ADDRESS_COUNT = {len(ADDRESSES)}, PLACE_COUNT = {_PLACE_COUNT};",
            '#include "operand.cuh"',
        ]
        self.types(Sum=_SUMS[product.accumulator], A=self._operand(product.a), B=self._operand(product.b))

    def constants(self, **values: int) -> None:
        self._lines += [f"constexpr int {name} = {int(value)};" for name, value in values.items()]

    def macros(self, **texts: str) -> None:
        self._lines += [f'#define {name} "{text}"' for name, text in texts.items()]

    def types(self, **types: str | Format) -> None:
        for name, type in types.items():
            self._lines.append(f"using {name} = {_format(type) if isinstance(type, Format) else type};")

    def epilogue(self) -> None:
        product = self._product
        self.types(**{name: self.view(product.views.get(name)) for name in _EPILOGUE_VIEWS})
        self.constants(PARTIAL=product.partial)
        self._lines.append(f"constexpr Activation ACTIVATION = {product.activation.name};")

    def view(self, region: Region | None) -> str:
        if region is None:
            return "Absent"
        format, *strides = region.layout
        kinds = ("ZERO" if not stride else "UNIT" if stride == format.bits else "ANY" for stride in strides)
        unit = format.bits if format.bits >= 8 else 1
        self._places.append(_PLACE.pack(region.offset_bytes, *(stride // unit for stride in strides)))
        where = ADDRESSES.index(region.address), len(self._places) - 1
        return template("View", _format(format), *where, *kinds, region.indirect)

    def step(
        self,
        kernel: str,
        blocks: int,
        threads: int,
        shared_bytes: int = 0,
        maps: tuple[Boxes | None, ...] = (),
    ) -> Step:
        product = self._product
        self.constants(THREADS=threads, SHARED_BYTES=shared_bytes)
        sizes = _SIZES.pack(product.batch, product.m, product.n, product.k, product.parts, product.part_depth)
        arguments = sizes + b"".join(self._places).ljust(_PLACE_COUNT * _PLACE.size, b"\0")
        text = "\n".join(["#pragma once", *self._lines, ""])
        return Step(_KERNELS / f"{kernel}.cu", text, arguments, blocks, threads, shared_bytes, maps)

    def _operand(self, side: Side) -> str:
        elements = self.view(side.elements), side.is_aligned(self._product.k), side.tile_depth
        scales = self.view(side.scales), side.block_rows, side.block_depth, side.swizzled, side.scaling.name
        narrowed = _format(side.narrowed) if side.narrowed else "void"
        unsigned = side.scales is not None and side.scales.layout.format is UE4M3
        return template("Operand", *elements, *scales, unsigned, self.view(side.matrix_scale), narrowed)


def template(name: str, *arguments: object) -> str:
    texts = (str(argument).lower() if isinstance(argument, bool) else str(argument) for argument in arguments)
    return f"{name}<{', '.join(texts)}>"


def _format(row: Format) -> str:
    fields = row.exponent, row.mantissa, row.bias, row.specials.name, row.signed, row.padding, row.max_code
    return template("Format", *fields)
