"""Data-parallel primitives: src0 comes from another lane."""

from lanewise.errors import UnsupportedError
from lanewise.ir import Bool, Int, select, u32, u64
from lanewise.isa.forms.kinds import join
from lanewise.isa.forms.operands import without_indexing
from lanewise.isa.instruction import Instruction
from lanewise.isa.wave import Lanes, Wave

MODIFIERS = ("dpp", "dpp_ctrl", "row_mask", "bank_mask", "bound_ctrl", "fi", "dpp8", "lane_selects")


def uses_dpp(instruction: Instruction) -> bool:
    return bool(instruction.modifier("dpp") or instruction.modifier("dpp8"))


class LaneMask:
    """A mask whose bits any lane can look up, in 32-bit arithmetic."""

    def __init__(self, bits: u64) -> None:
        self._low, self._high = bits.to(u32), (bits >> 32).to(u32)

    def __getitem__(self, lane: u32) -> Bool:
        return select(lane < 32, self._low, self._high).bit(lane)


class Dpp:
    """Make it before the loop over lanes."""

    def __init__(self, wave: Wave, instruction: Instruction) -> None:
        self._instruction = instruction
        self._wave_size = wave.size
        self._active = LaneMask(wave.read_wide(wave.exec))
        source = without_indexing(wave, instruction.operands["src0"])
        self._moved = wave.permute(source, lambda lanes: self._source(lanes.id)[0])

    def __call__(self, lanes: Lanes) -> Int:
        """src0's bits, which are zero where there is no lane to read."""
        bits = join([lanes.read(self._moved, dword) for dword in range(self._moved.dwords)])
        return select(self._readable(lanes), bits, 0)

    def enabled(self, lanes: Lanes) -> Bool:
        """Whether a lane's result is written."""
        modifier = self._instruction.modifier
        if modifier("dpp8"):
            return Bool(True)
        chosen = u32(modifier("row_mask")).bit(lanes.id >> 4) & u32(modifier("bank_mask")).bit(
            lanes.id >> 2 & 3
        )
        return chosen if modifier("bound_ctrl") else chosen & self._readable(lanes)

    def _readable(self, lanes: Lanes) -> Bool:
        lane, exists = self._source(lanes.id)
        if self._instruction.modifier("fi"):
            return exists
        return exists & self._active[lane]

    def _source(self, lane: u32) -> tuple[u32, Bool]:
        """The lane to read, and whether there is one."""
        always = Bool(True)
        if self._instruction.modifier("dpp8"):
            return lane & ~7 | u32(self._instruction.modifier("lane_selects")) >> 3 * (lane & 7) & 7, always
        control = self._instruction.modifier("dpp_ctrl")
        row, column, amount = lane & ~15, lane & 15, control & 15
        last = self._wave_size - 1
        if control < 0x100:  # quad_perm
            return lane & ~3 | u32(control) >> 2 * (lane & 3) & 3, always
        match control >> 4, amount:
            case 0x10, _:  # row_shl
                return lane + amount, column + amount < 16
            case 0x11, _:  # row_shr
                return lane - amount, column >= amount
            case 0x12, _:  # row_ror
                return row | (column - amount) & 15, always
            case 0x13, 0:  # wave_shl
                return lane + 1, lane < last
            case 0x13, 4:  # wave_rol
                return (lane + 1) & last, always
            case 0x13, 8:  # wave_shr
                return lane - 1, lane > 0
            case 0x13, 12:  # wave_ror
                return (lane - 1) & last, always
            case 0x14, 0:  # row_mirror
                return lane ^ 15, always
            case 0x14, 1:  # row_half_mirror
                return lane ^ 7, always
            case 0x14, 2:  # row_bcast:15
                return row - 1, lane >= 16
            case 0x14, 3:  # row_bcast:31
                return u32(31), lane >= 32
            case 0x15, _:  # row_share, or row_newbcast
                return row | amount, always
            case 0x16, _:  # row_xmask
                return lane ^ amount, always
        raise UnsupportedError(f"There is no DPP control {control:#x}.")
