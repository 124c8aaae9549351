"""
Where the lanes of a buffer instruction point, and which of their bytes are in range.

The rules are those that rocjitsu states for gfx950, gfx1100 and gfx1201. gfx942 is assumed to share
gfx950's. A resource is known only at run time, so its rules come down to the numbers in `_Layout`.
"""

from collections.abc import Callable
from typing import NamedTuple

from lanewise.ir import Bool, select, u32, u64
from lanewise.isa.instruction import CACHE_MODIFIERS, Instruction, Operand
from lanewise.isa.meanings.memory.addressing import Addressing
from lanewise.isa.wave import Access, Lanes, Piece, Space, Wave
from lanewise.targets import GFX942, GFX950, GFX1100, GFX1201, Target

_ALL = 0xFFFF_FFFF
# RDNA's OOB_SELECT says what is checked.
_INDEX_AND_OFFSET, _INDEX, _NOT_EMPTY, _BYTES = range(4)


class Resource:
    """A buffer's descriptor, in four scalar registers."""

    def __init__(self, wave: Wave, registers: Operand) -> None:
        self._dwords = [wave.read(registers, dword) for dword in range(4)]
        self.base = self._dwords[0].to(u64) | self.field(32, 16).to(u64) << 32
        self.stride = self.field(48, 14)
        self.records = self._dwords[2]
        self.adds_lane = self.field(119, 1) != 0

    def field(self, start: int, bits: int) -> u32:
        return self._dwords[start // 32] >> start % 32 & (1 << bits) - 1


class _Layout(NamedTuple):
    stride: u32
    adds_lane: Bool
    swizzled: Bool
    """Groups of records are interleaved, `element_bytes` at a time."""
    element_bytes: u32
    bound: Bool
    """If false, nothing is in range."""
    checks_index: Bool
    checks_offset: Bool
    offset_limit: u32


def _cdna_layout(resource: Resource, instruction: Instruction, soffset: u32) -> _Layout:
    indexed = Bool(bool(instruction.modifier("idxen")))
    swizzled = resource.adds_lane & (resource.field(63, 1) != 0)
    adds_lane = swizzled | resource.adds_lane & ~indexed
    data_format, stride = resource.field(111, 4), resource.stride
    if "_format_" not in instruction.mnemonic:
        stride |= select(adds_lane, data_format << 14, 0)
    checks_index = indexed & (resource.stride != 0)
    return _Layout(
        stride,
        adds_lane,
        swizzled,
        element_bytes=u32(4),
        bound=(data_format != 0) | resource.adds_lane,
        checks_index=checks_index,
        checks_offset=~checks_index & (indexed | ~resource.adds_lane),
        offset_limit=resource.records.saturating_sub(soffset),
    )


def _rdna3_layout(resource: Resource, instruction: Instruction, soffset: u32) -> _Layout:
    return _rdna_layout(resource, instruction, soffset, resource.stride)


def _rdna4_layout(resource: Resource, instruction: Instruction, soffset: u32) -> _Layout:
    scale = u32(0x20_08_04_01) >> 8 * resource.field(114, 2) & 0xFF
    return _rdna_layout(resource, instruction, soffset, resource.stride * scale)


def _rdna_layout(resource: Resource, instruction: Instruction, soffset: u32, stride: u32) -> _Layout:
    indexed = Bool(bool(instruction.modifier("idxen")))
    swizzle, checks = resource.field(62, 2), resource.field(124, 2)
    swizzled = (swizzle != 0) & (indexed | resource.adds_lane)
    has_format, is_buffer = resource.field(108, 6) != 0, resource.field(126, 2) == 0
    by_bytes = (checks == _BYTES) & ~(swizzled & (stride != 0))
    return _Layout(
        stride,
        resource.adds_lane & ~indexed,
        swizzled,
        element_bytes=select(swizzle == 3, u32(16), 4),
        bound=(resource.records != 0) & has_format & is_buffer,
        checks_index=(checks != _NOT_EMPTY) & ~by_bytes,
        checks_offset=(checks == _INDEX_AND_OFFSET) | (checks == _BYTES),
        offset_limit=select(by_bytes, resource.records.saturating_sub(soffset), stride),
    )


_LAYOUTS: dict[Target, Callable[[Resource, Instruction, u32], _Layout]] = {
    GFX942: _cdna_layout,
    GFX950: _cdna_layout,
    GFX1100: _rdna3_layout,
    GFX1201: _rdna4_layout,
}


class Buffer(Addressing):
    modifiers = (*CACHE_MODIFIERS, "offen", "idxen")

    def __init__(self, wave: Wave, instruction: Instruction) -> None:
        super().__init__(wave, instruction)
        operands = instruction.operands
        self.resource = resource = Resource(wave, operands["resource"])
        soffset = wave.read(operands["soffset"])
        self._layout = layout = _LAYOUTS[wave.target](resource, instruction, soffset)
        self._indexed, self._has_offset = instruction.modifier("idxen"), instruction.modifier("offen")
        self._base = resource.base + soffset.to(u64)
        self._offset = wave.read(operands["offset"])
        self._lane_mask = select(layout.adds_lane, u32(_ALL), 0)
        self._group_shift = select(layout.swizzled, 3 + resource.field(117, 2), 0)
        self._records = select(layout.checks_index, resource.records, _ALL)
        self._limit = select(layout.bound, layout.offset_limit, 0)
        self._unlimited = select(layout.bound & ~layout.checks_offset, u32(_ALL), 0)

    def room(self, lanes: Lanes) -> u32:
        """How many bytes are in range, from each lane's address on."""
        index = self._given_index(lanes) if self._indexed else lanes.id & self._lane_mask
        room = self._limit.saturating_sub(self._offset_in_record(lanes)) | self._unlimited
        return select(index < self._records, room, 0)

    def access(self, lanes: Lanes, size: int, skip: int, valid: Bool, *, may_swizzle: bool = True) -> Access:
        index, offset = lanes.id & self._lane_mask, self._offset_in_record(lanes) + skip
        if self._indexed:
            index += self._given_index(lanes)
        if may_swizzle:  # A group of one record is the same as no swizzling.
            element_bytes = self._layout.element_bytes
            in_group, in_element = index & (1 << self._group_shift) - 1, offset & element_bytes - 1
            offset = (offset - in_element << self._group_shift) + in_group * element_bytes + in_element
            index -= in_group
        stride = self._layout.stride
        total = index.to(u64) * stride.to(u64) + offset.to(u64) if self._indexed else index * stride + offset
        return Access(Space.GLOBAL, total, size, self._base, valid, self._coherent)

    def whole(self, lanes: Lanes, size: int) -> list[Access]:
        return [self.access(lanes, size, 0, self.room(lanes) >= size)]

    def pieces(self, lanes: Lanes, size: int, skip: int) -> list[Piece]:
        """Each dword is checked by itself, but those of a lane move as one where they all can."""
        room = self.room(lanes)
        if size <= 4:
            return [Piece(self.access(lanes, size, skip, room >= skip + size))]
        together = (room >= skip + size) & ~self._layout.swizzled
        left = select(together, 0, room)
        dwords = [
            Piece(self.access(lanes, 4, start, left >= start + 4), dword)
            for dword, start in enumerate(range(skip, skip + size, 4))
        ]
        return [*dwords, Piece(self.access(lanes, size, skip, together, may_swizzle=False))]

    def _given_index(self, lanes: Lanes) -> u32:
        assert self._vaddr
        return lanes.read(self._vaddr)

    def _offset_in_record(self, lanes: Lanes) -> u32:
        if self._vaddr and self._has_offset:
            return lanes.read(self._vaddr, self._indexed) + self._offset
        return self._offset
