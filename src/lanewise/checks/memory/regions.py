"""The stretches of global memory that a launch may use, each to the byte."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise.checks.memory.races import LINE_BYTES, Line
from lanewise.checks.memory.state import Region
from lanewise.engines.cpu.arena import arena, reserve
from lanewise.engines.protocol import HostArray
from lanewise.host.arrays import address_of
from lanewise.isa import elf
from lanewise.isa.code_object import CodeObject
from lanewise.isa.launch import Launch

# With this many threads, a launch is taken to touch most of its arrays.
_LARGE_LAUNCH = 1 << 18
_COMPILERS_OWN = re.compile(r"\.kd$|^__hip_cuid_")

Span = tuple[int, int]


class ImageMap(NamedTuple):
    """Addresses count from the start of the image."""

    variables: list[elf.SymbolEntry]
    spans: NDArray[np.uint64]


def map_image(code_object: CodeObject) -> ImageMap:
    """Its variables, and whatever lies between them and may be data that has no symbol."""
    read = elf.reader(code_object.data, "code object")
    header = elf.header(read)
    segments, sections = elf.segments(read, header), elf.sections(read, header)
    tables = [each for each in sections if each.kind in (elf.SECTION_SYMBOLS, elf.SECTION_DYNAMIC_SYMBOLS)]
    symbols = {symbol for table in tables for symbol in elf.symbols(read, table, sections)}
    objects = sorted(
        each for each in symbols if each.kind == elf.SYMBOL_OBJECT and each.defined and each.size
    )
    variables = [each for each in objects if not _COMPILERS_OWN.search(each.name)]
    named = _merged((each.address, each.address + each.size) for each in objects)
    is_stripped = all(table.kind != elf.SECTION_SYMBOLS for table in tables)
    relocated = {relocation.address for relocation in code_object.relocations}

    def holds_data(start: int, end: int) -> bool:
        """Padding is zeros, and the compiler folds a constant that is."""
        is_relocated = any(start <= address < end for address in relocated)
        return is_stripped or is_relocated or bool(code_object.code[start:end].strip(b"\0"))

    spans = [(each.address, each.address + each.size) for each in variables]
    for segment in (each for each in segments if each.kind == elf.SEGMENT_LOAD):
        start, end = segment.address, segment.address + segment.memory_bytes
        edges = [start, *itertools.chain(*(span for span in named if start <= span[0] < end)), end]
        spans += [gap for gap in zip(edges[::2], edges[1::2], strict=True) if holds_data(*gap)]
    return ImageMap(variables, np.array(_merged(spans), np.uint64).reshape(-1, 2))


class Regions:
    def __init__(self, launch: Launch, arrays: Sequence[HostArray], image: ImageMap) -> None:
        device, reserved = arena().table.rows(), range(arena().start, arena().start + arena().size)
        device = device[device["start"] != launch.image_base]
        host = _merged(
            (each.address, each.address + each.size) for each in arrays if each.address not in reserved
        )
        spans = np.concatenate(
            [
                np.stack([device["start"], device["end"]], 1),
                image.spans + np.uint64(launch.image_base),
                np.array(host, np.uint64).reshape(-1, 2),
            ]
        )
        starts, ends = spans[spans[:, 0].argsort()].T
        sizes = ((ends - starts) // LINE_BYTES + 1) * Line.dtype.itemsize
        self.line_count = int(sizes.sum()) // Line.dtype.itemsize
        self.are_dense = launch.workgroup_count * launch.threads_per_workgroup >= _LARGE_LAUNCH
        self._lines = reserve(int(sizes.sum()), dense=self.are_dense)
        self.rows = np.empty(len(spans), Region.dtype)
        self.rows["start"], self.rows["end"] = starts, ends
        self.rows["lines"] = sizes.cumsum() - sizes + np.uint64(address_of(self._lines))
        self.rows["lines"][starts == arrays[0].address] = 0  # Nothing writes the kernel's arguments.


def _merged(spans: Iterable[Span]) -> list[Span]:
    """Those that overlap become one. Those that only touch stay apart."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        elif start < end:
            merged.append((start, end))
    return merged
