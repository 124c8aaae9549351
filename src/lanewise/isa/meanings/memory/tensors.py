"""Tensor DMA: a tile of up to five dimensions moves between global memory and LDS, whatever EXEC is.

The descriptor's layout is that of LLVM's AMDGPU dialect and rocjitsu. The tile lies in LDS row after row.
Where it leaves the tensor, a load gives zeros and a store is dropped. As with the cluster loads, the mask
of workgroups changes no result.
"""

from typing import NamedTuple

from lanewise.ir import Bool, select, u32, u64
from lanewise.isa.forms import meaning
from lanewise.isa.forms.registry import allow_only
from lanewise.isa.instruction import CACHE_MODIFIERS, Instruction, Operand
from lanewise.isa.meanings.memory.addressing import is_coherent
from lanewise.isa.meanings.memory.asynchronous import ARRIVE
from lanewise.isa.wave import Access, Space, Wave

_WIDE_BYTES = 16
# Far more than any LDS holds. It bounds the time that a wrong descriptor can take.
_LARGEST_TILE_BYTES = 1 << 24


class _Group:
    def __init__(self, wave: Wave, registers: Operand) -> None:
        self.dwords = [wave.read(registers, dword) for dword in range(registers.dwords)]

    def wide(self, start: int, bits: int) -> u64:
        index, shift = divmod(start, 32)
        value = self.dwords[index].to(u64)
        if shift + bits > 32:
            value |= self.dwords[index + 1].to(u64) << 32
        return value >> shift & (1 << bits) - 1

    def field(self, start: int, bits: int) -> u32:
        return self.wide(start, bits).to(u32)

    def flag(self, bit: int) -> Bool:
        return self.field(bit, 1) != 0


class _Axis(NamedTuple):
    tile: u32
    """0 for an axis beyond the tile's rank."""
    tensor: u32
    stride: u64
    """In elements."""


class _Descriptor:
    def __init__(self, wave: Wave, instruction: Instruction) -> None:
        first, second, third, fourth = (_Group(wave, instruction.operands[f"group{n}"]) for n in range(4))
        self.active = first.field(0, 2) != 0
        self._gathers, self._wide_indices = first.flag(31), first.flag(30)
        self._indices = third.dwords + fourth.dwords
        self._lds_start, self._global_start = first.field(32, 32), first.wide(64, 57)
        self._element_shift = second.field(16, 2)
        self.arrives, self.barrier_address = second.flag(18), second.field(32, 16) << 3
        self.pads = second.flag(20)
        self._pad_shift, self._pad_bytes = second.field(22, 3) + 3, 4 * (second.field(25, 7) + 1)
        self.row_bytes = second.field(112, 16) << self._element_shift
        self._row_bytes_inside = second.field(112, 16).min(second.field(48, 32)) << self._element_shift
        self._rows = _Axis(second.field(128, 16), second.field(80, 32), second.wide(160, 48))
        # When it gathers, the tile has a row for each index, and the last two groups hold those.
        # With no third axis they are ignored, whatever they hold: OPUS's authors measured that on the chip.
        is_flat = self._gathers | (second.field(144, 16) == 0)
        self._outer = [
            axis._replace(tile=select(is_flat, 0, axis.tile))
            for axis in (
                _Axis(second.field(144, 16), third.field(0, 32), second.wide(208, 48)),
                _Axis(third.field(112, 16), third.field(32, 32), third.wide(64, 48)),
                _Axis(fourth.field(80, 16), fourth.field(48, 32), fourth.wide(0, 48)),
            )
        ]

        rows, lacks_an_axis, below = self._rows.tile.max(1).to(u64), Bool(False), self._rows
        for axis in self._outer:
            rows *= axis.tile.max(1).to(u64)
            lacks_an_axis |= (axis.tile != 0) & (below.tile == 0)
            below = axis
        is_empty = ~self.active | (self.row_bytes == 0) | self._gathers & (self._rows.tile == 0)
        too_large = rows.min(1 << 32) * self.row_bytes.to(u64) > _LARGEST_TILE_BYTES
        too_many_indices = self._rows.tile > select(self._wide_indices, u32(8), 16)
        iterates = second.flag(19)
        unsupported = too_large | select(self._gathers, too_many_indices, iterates | lacks_an_axis)
        # The count may be only 0 or 1. The bit after it asks to restore a saved transfer.
        wave.refuse_if(self.active & (first.field(0, 3) != 1) | ~is_empty & unsupported)
        self.row_count = select(is_empty, 0, rows.to(u32))

    def row(self, number: u32) -> tuple[u64, u32]:
        """Where a row of the tile starts in global memory, and how many of its bytes are in the tensor."""
        elements, inside, rest = u64(0), Bool(True), number
        for axis in self._rows, *self._outer:
            rest, position = rest // axis.tile.max(1), rest % axis.tile.max(1)
            if axis is self._rows:
                position = select(self._gathers, self._index(position), position)
            elements += position.to(u64) * axis.stride
            inside &= (axis.tile == 0) | (position < axis.tensor)
        return self._global_start + (elements << self._element_shift), select(
            inside, self._row_bytes_inside, 0
        )

    def in_lds(self, byte: u32, *, padded: bool) -> u32:
        padding = (byte >> self._pad_shift) * select(self.pads, self._pad_bytes, 0) if padded else 0
        return self._lds_start + byte + padding

    def moves_wide_pieces(self) -> Bool:
        """Whether no 16 bytes of a row have padding among them."""
        return ~self.pads | (self.row_bytes % _WIDE_BYTES == 0) & (1 << self._pad_shift >= _WIDE_BYTES)

    def _index(self, number: u32) -> u32:
        place, dword = select(self._wide_indices, number, number >> 1), self._indices[0]
        for candidate, value in enumerate(self._indices):
            dword = select(place == candidate, value, dword)
        return select(self._wide_indices, dword, dword >> 16 * (number & 1) & 0xFFFF)


@meaning("tensor_load_to_lds", "tensor_store_from_lds")
def move_tile(wave: Wave, instruction: Instruction) -> None:
    """Only a load pads LDS."""
    allow_only(instruction, CACHE_MODIFIERS)
    tile, loads = _Descriptor(wave, instruction), "load" in instruction.mnemonic

    def move(row: u32, address: u64, inside: u32, start: u32, stop: u32, size: int) -> None:
        """Bytes `start` to `stop` of a row, `size` of them to a lane."""
        span = size * wave.size
        for turn in wave.repeat((stop - start + (span - 1)) // span):
            for lanes in wave.lanes(everyone=True):
                byte = start + turn * span + lanes.id * size
                wanted = byte < stop
                far = Access(
                    Space.GLOBAL,
                    byte,
                    size,
                    address,
                    wanted & (byte + size <= inside),
                    is_coherent(instruction),
                )
                near = Access(
                    Space.LDS, tile.in_lds(row * tile.row_bytes + byte, padded=loads), size, valid=wanted
                )
                source, destination = (far, near) if loads else (near, far)
                lanes.store(destination, lanes.load(source))

    for row in wave.repeat(tile.row_count):
        address, inside = tile.row(row)
        # A wide piece that is partly outside the tensor is left out, and its bytes then move one by one.
        wide = select(tile.moves_wide_pieces(), tile.row_bytes & -_WIDE_BYTES, 0)
        move(row, address, inside, u32(0), wide, _WIDE_BYTES)
        move(
            row,
            address,
            inside,
            wide.min(inside & -_WIDE_BYTES),
            select(wide == tile.row_bytes, inside, tile.row_bytes),
            1,
        )

    for lanes in wave.lanes(everyone=True):
        arrival = Access(
            Space.LDS, tile.barrier_address, 8, valid=tile.active & tile.arrives & (lanes.id == 0)
        )
        lanes.atomic(arrival, ARRIVE, u64(1))
