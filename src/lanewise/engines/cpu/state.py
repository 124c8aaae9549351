"""What a running launch keeps in memory, shared by Python, the scheduler and the handlers."""

from enum import IntEnum, auto

from lanewise.engines.faults import FaultRecord
from lanewise.ir import Array, Field, Pointer, Struct, u32, u64
from lanewise.isa.instruction import NAMED_BARRIERS, SCALAR_REGISTER_COUNT
from lanewise.isa.wave import TEMPORARY_COUNT, VECTOR_REGISTER_COUNT

OPERAND_SLOTS = 10
CACHED_RANGES = 64
CACHED_PAGES = 2048
# The longest operand. With this much room after each register file, no operand reaches past it.
LONGEST_OPERAND_DWORDS = 32
# A scalar register that nothing writes. A constant operand reads it and ORs its own value in.
ZERO_INDEX = SCALAR_REGISTER_COUNT + LONGEST_OPERAND_DWORDS


class Step(Struct):
    """An instruction as threaded code. `handler(wave, step)` returns the next step, or null to stop."""

    handler = Field(Pointer, volatile=True)
    next = Field(Pointer)
    taken = Field(Pointer)
    next_address = Field(u64)
    index = Field(u32)
    registers = Array(u32, OPERAND_SLOTS)
    heat_index = Field(u32)
    constants = Array(u64, OPERAND_SLOTS)


class Heat(Struct):
    """What one thread has seen of a step."""

    executions = Field(u32)
    partial = Field(u32)
    """Those in which EXEC left lanes out."""


class WaveStatus(IntEnum):
    READY = 0
    PAUSED = auto()
    AT_BARRIER = auto()
    AT_NAMED_BARRIER = auto()
    ENDED = auto()
    FAULTED = auto()


class WaveState(Struct):
    """The vector registers follow it in memory."""

    workgroup = Field(Pointer)
    resume = Field(Pointer)
    scratch = Field(Pointer)
    status = Field(u32)
    index = Field(u32)
    scc = Field(u32)
    barrier_round = Field(u32)
    """The round in which it last signalled."""
    joined_barrier = Field(u32)
    named_barrier_opened = Field(u32)
    cluster_waits = Field(u32)
    scalars = Array(u32, ZERO_INDEX + LONGEST_OPERAND_DWORDS)
    last_executed = Field(u32)
    """The instruction with which its last turn ended."""


def aligned(size: int) -> int:
    return size + -size % 64


def vector_offset(wave_size: int) -> int:
    """From a WaveState to v0."""
    return aligned(WaveState.dtype.itemsize) + TEMPORARY_COUNT * 4 * wave_size


def wave_bytes(wave_size: int) -> int:
    return vector_offset(wave_size) + (VECTOR_REGISTER_COUNT + LONGEST_OPERAND_DWORDS) * 4 * wave_size


class Range(Struct):
    start = Field(u64)
    end = Field(u64)


class Observed(Struct):
    """Where one observer's memories are."""

    shared = Field(Pointer)
    thread = Field(Pointer)
    workgroup = Field(Pointer)
    waves = Field(Pointer)
    spare = Field(Pointer)
    wave_bytes = Field(u32)


class LaunchState(Struct):
    """Shared by all threads."""

    start = Field(Pointer)
    """The step that sets a wave's first registers."""
    steps = Field(Pointer)
    own_handlers = Field(Pointer)
    """For each instruction, its step, and the handler that does its work and no other's."""
    start_wave = Field(Pointer)
    admit = Field(Pointer)
    image_base = Field(u64)
    jump_steps = Field(Pointer)
    """For each dword of the image, the step that an indirect jump there means, or null."""
    jump_limit = Field(u64)
    kernarg_address = Field(u64)
    dispatch_address = Field(u64)
    device_rows = Field(Pointer)
    device_row_count = Field(u64)
    host_rows = Field(Pointer)
    host_row_count = Field(u64)
    arena_start = Field(u64)
    arena_bytes = Field(u64)
    known_pages = Field(Pointer)
    """Host pages that were found accessible. Null if the kernel may touch no others than its arguments'."""
    workgroup_count = Field(u64)
    claim_size = Field(u64)
    grid = Array(u32, 3)
    block = Array(u32, 3)
    cluster = Array(u32, 3)
    named_barrier_count = Field(u32)
    cluster_signals = Field(Pointer)
    """A count for each workgroup, or null if the launch has no clusters."""
    lane_mask = Field(u64)
    wave_count = Field(u32)
    wave_bytes = Field(u32)
    lds_bytes = Field(u32)
    scratch_bytes = Field(u32)
    wave_scratch_bytes = Field(u32)
    padding = Array(u64, 8)  # Keeps the counter, which all threads write, on a cache line of its own.
    next_workgroup = Field(u64)


class Claim(Struct):
    """Workgroups that one thread has taken and not started. All its seats draw on them."""

    next = Field(u64)
    end = Field(u64)
    padding = Array(u64, 8)  # Keeps other threads' off its cache line.


class WorkgroupState(Struct):
    """A place in which one thread runs one workgroup after another."""

    launch = Field(Pointer)
    claim = Field(Pointer)
    waves = Field(Pointer)
    lds = Field(Pointer)
    scratch = Field(Pointer)
    heat = Field(Pointer)
    """A Heat for each instruction, and a last one that all other steps share."""
    observed = Field(Pointer)
    """An Observed for each observer."""
    observed_bytes = Field(u64)
    """Of all their memories for the workgroup and its waves, which lie together."""
    id = Array(u32, 3)
    live_waves = Field(u32)
    turn = Field(u32)
    signalled_waves = Field(u32)
    barrier_round = Field(u32)
    named_barriers = Array(u32, 2 * (NAMED_BARRIERS + 1))
    """The members and the signals of each."""
    patience = Field(u64)
    finished_workgroups = Field(u64)
    steps_run = Field(u64)
    fault = Array(FaultRecord, 1)
    readable = Array(Range, CACHED_RANGES)
    """For each instruction, hashed, the memory in which it was last found to be within bounds."""
    writable = Array(Range, CACHED_RANGES)
