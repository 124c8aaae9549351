"""gfx1250's buffers, whose size counts bytes whatever their stride. The rules are rocjitsu's."""

from lanewise.ir import Bool, i64, select, u32, u64
from lanewise.isa.instruction import CACHE_MODIFIERS, Instruction, Operand
from lanewise.isa.meanings.memory.addressing import Addressing, signed_offset
from lanewise.isa.wave import Access, Lanes, Piece, Space, Wave

_SWIZZLE_AND_TYPE = 0b1101 << 28


class WideResource:
    def __init__(self, wave: Wave, registers: Operand) -> None:
        dwords = [wave.read(registers, dword) for dword in range(4)]
        low, high = (dwords[n].to(u64) | dwords[n + 1].to(u64) << 32 for n in (0, 2))
        self.base = low & (1 << 57) - 1
        self.records = low >> 57 | (high & (1 << 38) - 1) << 7
        self.stride = dwords[3] >> 12 & 0x3FFF
        self.stride_scale = u32(0x20_08_04_01) >> 8 * (dwords[3] >> 26 & 3) & 0xFF
        self.checks_record = dwords[3].bit(29)
        wave.refuse_if(dwords[3] & _SWIZZLE_AND_TYPE != 0)


class WideBuffer(Addressing):
    modifiers = (*CACHE_MODIFIERS, "offen", "idxen")

    def __init__(self, wave: Wave, instruction: Instruction) -> None:
        super().__init__(wave, instruction)
        self._resource = resource = WideResource(wave, instruction.operands["resource"])
        self._stride = (resource.stride * resource.stride_scale).to(u64)
        self._indexed, self._has_offset = instruction.modifier("idxen"), instruction.modifier("offen")
        offset = signed_offset(wave, instruction)
        wave.refuse_if(offset.view(i64) < 0)
        self._offset = offset + wave.read(instruction.operands["soffset"]).to(u64)

    def whole(self, lanes: Lanes, size: int) -> list[Access]:
        offset, room = self._place(lanes)
        return [self._access(offset, size, room >= size)]

    def pieces(self, lanes: Lanes, size: int, skip: int) -> list[Piece]:
        """Each dword is checked by itself, but those of a lane move as one where they all can."""
        assert not skip
        offset, room = self._place(lanes)
        together = Piece(self._access(offset, size, room >= size))
        if size <= 4:
            return [together]
        # Loads on the chip showed that a raw access which crosses the end loses one dword more.
        left = select(room >= size, 0, room if self._indexed else room.saturating_sub(4))
        starts = range(0, size, 4)
        return [*(Piece(self._access(offset + at, 4, left >= at + 4), at // 4) for at in starts), together]

    def _place(self, lanes: Lanes) -> tuple[u64, u32]:
        """Each lane's offset from the base, and how many bytes are in range from there on."""
        offset = in_record = self._offset
        if self._vaddr and self._has_offset:
            offset = in_record = lanes.read(self._vaddr, self._indexed).to(u64) + offset
        if self._vaddr and self._indexed:
            offset += lanes.read(self._vaddr).to(u64) * self._stride
        room = self._resource.records.saturating_sub(offset)
        record_bytes = select(self._resource.checks_record, self._stride, u64.highest)
        return offset, room.min(record_bytes.saturating_sub(in_record)).min(u32.highest).to(u32)

    def _access(self, offset: u64, size: int, valid: Bool) -> Access:
        return Access(Space.GLOBAL, offset, size, self._resource.base, valid, self._coherent)
