"""Instructions that move values between lanes, or between a lane and a scalar register."""

from collections.abc import Callable

from lanewise.ir import Bool, select, u32
from lanewise.isa.forms import meaning, valu
from lanewise.isa.forms.dpp import LaneMask
from lanewise.isa.forms.operands import Destination, without_indexing
from lanewise.isa.forms.registry import allow_only
from lanewise.isa.instruction import Instruction, Operand
from lanewise.isa.wave import Lanes, Wave


@meaning("v_readlane_b32")
def read_lane(wave: Wave, instruction: Instruction) -> None:
    allow_only(instruction, ())
    operands = instruction.operands
    source = without_indexing(wave, operands["src0"])
    wave.write(operands["dst"], wave.read_lane(source, wave.read(operands["src1"])))


@meaning("v_readfirstlane_b32")
def read_first_lane(wave: Wave, instruction: Instruction) -> None:
    """With no lane active, the count of zeros wraps to lane 0."""
    allow_only(instruction, ())
    first = wave.read_wide(wave.exec).trailing_zeros().to(u32)
    source = without_indexing(wave, instruction.operands["src0"])
    wave.write(instruction.operands["dst"], wave.read_lane(source, first))


@meaning("v_writelane_b32")
def write_lane(wave: Wave, instruction: Instruction) -> None:
    allow_only(instruction, ())
    operands = instruction.operands
    value, lane = wave.read(operands["src0"]), wave.read(operands["src1"]) & wave.size - 1
    write = Destination(wave, operands["dst"], instruction)
    for lanes in wave.lanes(everyone=True):
        write(lanes, value, enabled=lanes.id == lane)


@valu("v_mbcnt_lo_u32_b32")
def count_lower_lanes_in_low_half(mask: u32, addend: u32, lanes: Lanes) -> u32:
    return select(lanes.id < 32, mask & (1 << lanes.id) - 1, mask).count_ones() + addend


@valu("v_mbcnt_hi_u32_b32")
def count_lower_lanes_in_high_half(mask: u32, addend: u32, lanes: Lanes) -> u32:
    return select(lanes.id < 32, 0, mask & (1 << lanes.id) - 1).count_ones() + addend


class _Fetch:
    """A register as another lane has it. Make it before the loop over lanes, and call it inside."""

    def __init__(
        self,
        wave: Wave,
        register: Operand,
        source_lane: Callable[[Lanes], u32],
        *,
        from_inactive: bool = False,
    ) -> None:
        self._source_lane = source_lane
        self._active = None if from_inactive else LaneMask(wave.read_wide(wave.exec))
        self._moved = wave.permute(register, source_lane)

    def __call__(self, lanes: Lanes, otherwise: u32 | int = 0) -> u32:
        """`otherwise` stands in for an inactive lane's value."""
        value = lanes.read(self._moved)
        return select(self._active[self._source_lane(lanes)], value, otherwise) if self._active else value


def _addressed_lane(wave: Wave, instruction: Instruction) -> Callable[[Lanes], u32]:
    """The lane that an LDS permute's byte address names. On gfx11, it is in the same half of the wave."""
    allow_only(instruction, ())
    reach = 32 if wave.target.generation == 11 else wave.size
    address, offset = instruction.operands["vaddr"], wave.read(instruction.operands["offset"])
    return lambda lanes: lanes.id & -reach | lanes.read(address) + offset >> 2 & reach - 1


@meaning("ds_bpermute_b32", "ds_bpermute_fi_b32")
def pull(wave: Wave, instruction: Instruction) -> None:
    operands, source_lane = instruction.operands, _addressed_lane(wave, instruction)
    fetch = _Fetch(wave, operands["data"], source_lane, from_inactive="_fi_" in instruction.mnemonic)
    for lanes in wave.lanes():
        lanes.write(operands["dst"], fetch(lanes))


@meaning("ds_permute_b32")
def push(wave: Wave, instruction: Instruction) -> None:
    """Of several lanes that send to one, the highest wins. A lane that none sends to gets zero."""
    receiver_of, active = _addressed_lane(wave, instruction), LaneMask(wave.read_wide(wave.exec))
    receivers, senders, nobody = wave.temporary(), wave.temporary(), wave.size
    for lanes in wave.lanes(everyone=True):
        lanes.write(receivers, select(active[lanes.id], receiver_of(lanes), nobody))
    listed = [wave.read_lane(receivers, u32(lane)) for lane in range(wave.size)]
    for lanes in wave.lanes(everyone=True):
        sender = u32(nobody)
        for lane, receiver in enumerate(listed):
            sender = select(lanes.id == receiver, lane, sender)
        lanes.write(senders, sender)
    moved = wave.permute(instruction.operands["data"], lambda lanes: lanes.read(senders) % wave.size)
    for lanes in wave.lanes():
        lanes.write(instruction.operands["dst"], select(lanes.read(senders) == nobody, 0, lanes.read(moved)))


def _swizzled(lane: u32, pattern: int) -> u32:
    """Only the low five bits of the result count."""
    kept, middle, top = (pattern >> start & 31 for start in (0, 5, 10))
    if pattern >= 0xE000:  # FFT
        return lane.reverse_bits() >> 27 >> kept.bit_count() | lane & kept
    if pattern >= 0xC000:  # Rotate
        return lane & kept | (lane - middle if top & 1 else lane + middle) & ~kept
    if pattern >= 0x8000:  # Within quads
        return lane & ~3 | u32(pattern) >> 2 * (lane & 3) & 3
    return (lane & kept | middle) ^ top


@meaning("ds_swizzle_b32")
def swizzle(wave: Wave, instruction: Instruction) -> None:
    allow_only(instruction, ("pattern",))
    operands, pattern = instruction.operands, instruction.modifier("pattern")
    fetch = _Fetch(wave, operands["vaddr"], lambda lanes: lanes.id & 32 | _swizzled(lanes.id, pattern) & 31)
    for lanes in wave.lanes():
        lanes.write(operands["dst"], fetch(lanes))


@meaning("v_permlane16_b32", "v_permlanex16_b32", "v_permlane16_var_b32", "v_permlanex16_var_b32")
def permute_within_rows(wave: Wave, instruction: Instruction) -> None:
    """Each lane picks from its own row of 16 or, with `x`, the neighbouring one."""
    allow_only(instruction, ("op_sel",))
    operands, other_row = instruction.operands, 16 * ("x16" in instruction.mnemonic)
    from_inactive, zero_if_inactive = (bool(instruction.modifier("op_sel") & bit) for bit in (1, 2))
    nibbles = [wave.read(operands[name]) for name in ("src1", "src2")] if "src2" in operands else None

    def source_lane(lanes: Lanes) -> u32:
        if nibbles:
            column = select(lanes.id.bit(3), nibbles[1], nibbles[0]) >> 4 * lanes.id
        else:
            column = lanes.read(operands["src1"])
        return (lanes.id & ~15 ^ other_row) | column & 15

    fetch = _Fetch(wave, operands["src0"], source_lane, from_inactive=from_inactive)
    for lanes in wave.lanes():
        lanes.write(operands["dst"], fetch(lanes, 0 if zero_if_inactive else lanes.read(operands["dst"])))


_PLACES_IN_GROUP: dict[str, Callable[[u32, u32, u32], u32]] = {
    "v_permlane_bcast_b32": lambda place, amount, width: amount % width,
    "v_permlane_xor_b32": lambda place, amount, width: place ^ amount,
    "v_permlane_up_b32": lambda place, amount, width: place - amount.min(width),
    "v_permlane_down_b32": lambda place, amount, width: place + amount.min(width),
}


@meaning(*_PLACES_IN_GROUP)
def permute_within_groups(wave: Wave, instruction: Instruction) -> None:
    """As HIP's shuffles, which they implement, a lane whose source is outside its group keeps its own."""
    allow_only(instruction, ())
    operands = instruction.operands
    amount, width = wave.read(operands["src1"]), wave.read(operands["src2"])
    wave.refuse_if((width.count_ones() != 1) | (width > wave.size))
    if "xor" in instruction.mnemonic:
        wave.refuse_if(amount >= width)

    def source_lane(lanes: Lanes) -> u32:
        place = _PLACES_IN_GROUP[instruction.mnemonic](lanes.id & width - 1, amount, width)
        return select(place < width, lanes.id & -width | place, lanes.id)

    fetch = _Fetch(wave, operands["src0"], source_lane, from_inactive=True)
    for lanes in wave.lanes():
        lanes.write(operands["dst"], fetch(lanes))


@meaning("v_permlane64_b32")
def swap_wave_halves(wave: Wave, instruction: Instruction) -> None:
    """It does nothing in wave32."""
    allow_only(instruction, ())
    if wave.size == 64:
        fetch = _Fetch(wave, instruction.operands["src0"], lambda lanes: lanes.id ^ 32, from_inactive=True)
        for lanes in wave.lanes():
            lanes.write(instruction.operands["dst"], fetch(lanes))


@meaning("v_permlane16_swap_b32", "v_permlane32_swap_b32")
def swap_rows(wave: Wave, instruction: Instruction) -> None:
    """dst's odd runs of 16 or 32 lanes change places with src0's even ones.

    An inactive partner counts as LLVM's AMDGPU dialect says. rocjitsu reads it as if fi were set.
    """
    allow_only(instruction, ("fi", "bound_ctrl"))
    run = 16 if "16" in instruction.mnemonic else 32
    dst, src = instruction.operands["dst"], instruction.operands["src0"]
    leaving = wave.temporary()

    def is_odd(lanes: Lanes) -> Bool:
        return lanes.id & run != 0

    for lanes in wave.lanes(everyone=True):
        lanes.write(leaving, select(is_odd(lanes), lanes.read(dst), lanes.read(src)))
    fetch = _Fetch(
        wave, leaving, lambda lanes: lanes.id ^ run, from_inactive=bool(instruction.modifier("fi"))
    )
    for lanes in wave.lanes():
        arriving = fetch(lanes, 0 if instruction.modifier("bound_ctrl") else lanes.read(leaving))
        lanes.write(dst, select(is_odd(lanes), arriving, lanes.read(dst)))
        lanes.write(src, select(is_odd(lanes), lanes.read(src), arriving))
