"""What a kernel's memory accesses would cost the GPU under each way of dealing lanes to threads.

Code that is tuned for the chip's banks may conflict on the GPU's, or scatter a warp over many cache lines.
The addresses are guessed, by running the first wave straight through. They decide speed only.
"""

import functools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise import ir
from lanewise.engines.cuda.warp import LaneMap
from lanewise.ir import Pointer, u32
from lanewise.isa.effects import Effects, NotingLanes, NotingWave, Register
from lanewise.isa.forms.registry import execute
from lanewise.isa.instruction import File, Instruction, Operand
from lanewise.isa.kernel import Kernel
from lanewise.isa.wave import Access, Lanes, Piece, Space

_LINE_BYTES = 128
# What each argument and each other unknown scalar is taken to be: a stride that puts rows in separate lines.
_UNKNOWN = 1 << 12


class Pattern(NamedTuple):
    space: Space
    size: int
    addresses: tuple[int, ...]
    """By lane."""


def patterns(
    kernel: Kernel, effects: Mapping[Instruction, Effects], hot: Collection[Instruction]
) -> Counter[Pattern]:
    """Those of the hot instructions, and how many have each."""
    needed: list[Instruction] = []
    wanted: set[Register] = set()
    for instruction in reversed(kernel.instructions):
        found = effects[instruction]
        if instruction in hot and (found.loads | found.stores) and "vaddr" in instruction.operands:
            needed.append(instruction)
            wanted |= found.reads
        elif not (found.matrix or found.loads or wanted.isdisjoint(found.writes)):
            needed.append(instruction)
            wanted = wanted - found.writes | found.reads
    wave = _Guessing(kernel)

    def guess(table: Pointer) -> None:
        for instruction in reversed(needed):
            execute(wave, instruction)
        for number, access in enumerate(wave.accesses):
            (table + 4 * wave.size * number).store(access.offset.to(u32).splat(wave.size))

    run = ir.jit(guess)
    rows = np.zeros((len(wave.accesses), wave.size), np.uint32)
    run(rows.ctypes.data)
    return Counter(
        Pattern(access.space, access.size, tuple((row - (row.min() & ~np.uint32(_LINE_BYTES - 1))).tolist()))
        for access, row in zip(wave.accesses, rows, strict=True)
    )


def cycles(pattern: Pattern, lane_maps: Sequence[LaneMap]) -> NDArray[Any]:
    """A cycle moves a line of global memory, or a word of each bank, for some neighbouring threads."""
    size = max(1 << (pattern.size - 1).bit_length(), 4)
    units = np.array(pattern.addresses)[_lanes(tuple(lane_maps))] // (
        size if pattern.space is Space.LDS else _LINE_BYTES
    )

    groups = np.sort(units.reshape(len(lane_maps), -1, _LINE_BYTES // size))
    distinct = np.diff(groups, prepend=-1) != 0
    if pattern.space is not Space.LDS:
        return np.asarray(distinct.sum((1, 2)))
    banks = np.arange(_LINE_BYTES // size)
    in_each_bank = (distinct[..., None] & (groups[..., None] % len(banks) == banks)).sum(2)
    return np.asarray(in_each_bank.max(2).sum(1))


@functools.lru_cache(maxsize=4)
def _lanes(lane_maps: tuple[LaneMap, ...]) -> NDArray[Any]:
    """For each map, the lane of each slot's threads in turn."""
    bits = np.array([each.lane_bits for each in lane_maps])
    places = np.arange(1 << bits.shape[1])[:, None] >> np.arange(bits.shape[1]) & 1
    return np.asarray((1 << bits) @ places.T)


class _Guessing(NotingWave):
    """It computes with all lanes at once, whatever EXEC is. v0 starts as the lanes' numbers."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel.target, kernel.wave_size)
        self.accesses: list[Access] = []
        self.values = {(File.VECTOR, 0): u32(range(self.size))}

    def read_register(self, register: Operand, dword: int) -> u32:
        return self.values.get((register.file, register.index + dword), u32(_UNKNOWN))

    def write(self, register: Operand, value: u32, dword: int = 0) -> None:
        self.values[register.file, register.index + dword] = value

    def lanes(self, *, everyone: bool = False) -> Iterator[Lanes]:
        yield _AllLanes(self)


class _AllLanes(NotingLanes):
    def __init__(self, wave: _Guessing) -> None:
        super().__init__(Effects())
        self._wave, self.id = wave, u32(range(wave.size))

    def read(self, register: Operand, dword: int = 0, *, shift: u32 | None = None) -> u32:
        return self._wave.read_register(register, dword).splat(self._wave.size)

    def write(self, register: Operand, value: u32, dword: int = 0, *, shift: u32 | None = None) -> None:
        self._wave.write(register, value, dword)

    def bit(self, mask: Operand) -> ir.Bool:
        """A select takes its second choice, which for a masked address is usually the real one."""
        return ir.Bool("cndmask" in self._wave.instruction.mnemonic)

    def load(self, access: Access) -> list[u32]:
        return self.load_pieces([Piece(access)])

    def store(self, access: Access, dwords: Sequence[u32]) -> None:
        self.load(access)

    def load_pieces(self, pieces: Sequence[Piece]) -> list[u32]:
        usual = max(pieces, key=lambda piece: piece.access.size).access
        if usual.space is not Space.SCRATCH:
            self._wave.accesses.append(usual)
        return [u32(0)] * max(first - (-access.size // 4) for access, first in pieces)

    def store_pieces(self, pieces: Sequence[Piece], dwords: Sequence[u32]) -> None:
        self.load_pieces(pieces)
