"""What the memory checkers keep, from the whole launch down to one access."""

from enum import IntEnum, IntFlag, auto

from lanewise.engines.cpu.state import LaunchState, Step, WaveState, WorkgroupState
from lanewise.ir import Array, Bool, Field, Int, Pointer, Struct, u32, u64
from lanewise.isa.instruction import EXEC_INDEX
from lanewise.isa.wave import Space

MAX_WAVES = 32
MAX_LANES = 64
LOGGED_ACCESSES = 1024
"""Of one instruction. Only a tensor copy makes more, and undefined values are not followed through those."""
LOG_ROOM = LOGGED_ACCESSES + 64
KNOWN_FLAGS = 8


class Role(IntEnum):
    OTHER = 0
    COMPUTE = auto()
    """It depends on registers alone. The roles that follow are supervised."""
    ACCESS = auto()
    RELEASE = auto()
    ACQUIRE = auto()
    BARRIER = auto()
    SIGNAL = auto()
    WAIT = auto()
    NAMED_SIGNAL = auto()
    NAMED_WAIT = auto()
    CLUSTER_SIGNAL = auto()
    CLUSTER_WAIT = auto()
    END = auto()


class Trait(IntFlag):
    SCALAR = auto()
    MOVES = auto()
    """It stores what it loads."""
    WORKGROUP_SCOPE = auto()
    DEVICE_SCOPE = auto()
    NARROW = auto()
    """A load or a store that is small enough to be an atomic one."""
    POLLS = auto()
    SEEDS = auto()
    """It loads the first guess of a compare-and-swap loop."""
    EXCHANGES = auto()
    """A swap or a compare-and-swap."""
    SWAPS = auto()
    LISTENS = auto()
    """What it reads may be a flag."""
    FLOAT = auto()
    ARITHMETIC = auto()
    COMPARES = auto()
    PICKS = auto()
    """A minimum, a maximum or a median."""


class Plan(Struct):
    """What is known of an instruction."""

    tracer = Field(Pointer)
    role = Field(u32)
    traits = Field(u32)
    barrier = Field(u32)
    """The number of a named barrier, unless that is in M0."""
    has_scattered = Field(u32)
    """Set once it has run with all lanes, and they were not adjacent. It is then left out of traces."""

    def has(self, traits: Trait) -> Bool:
        return self.traits & int(traits) != 0


BARRIER_IN_M0 = 0xFFFF_FFFF


class Flow(Struct):
    """What a twin needs to know of an instruction. Its `Use`s are those read, then those written."""

    handler = Field(Pointer)
    uses = Field(Pointer)
    read_count = Field(u32)
    use_count = Field(u32)


class Use(Struct):
    register = Field(u32)
    decisive_bits = Field(u32)
    """Those that are compared."""


class Kind(IntEnum):
    LOAD = 0
    STORE = auto()
    ATOMIC = auto()


class Entry(Struct):
    """One access by a wave. The dwords of a scalar load count as lanes."""

    addresses = Array(u64, MAX_LANES)
    data = Array(u32, 4 * MAX_LANES)
    """The first dword of every lane, then the second, and so on."""
    enabled = Field(u64)
    reached = Field(u64)
    """The enabled lanes whose memory exists."""
    space = Field(u32)
    kind = Field(u32)
    size = Field(u32)
    inside_bytes = Field(u32)
    """For a scalar load that runs on past its array, those before the end. Otherwise zero."""
    padding = Array(u64, 4)

    def address(self, lane: Int) -> u64:
        return (self.addresses + 8 * lane).load(u64)

    def dword(self, lane: Int, dword: Int | int) -> Pointer:
        return self.data + 4 * lane + dword * (4 * MAX_LANES)

    def is_in(self, space: Space) -> Bool:
        return self.space == space.value


class Trace(Struct):
    """Where a tracer puts an instruction's accesses, and whom it tells."""

    entries = Field(Pointer)
    examine = Field(Pointer)
    """Given the Visit, an Entry and that entry's number."""
    count = Field(u32)
    is_twin = Field(u32)

    def entry(self, number: u32, further: int = 0) -> Entry:
        return Entry.element(self.entries, number.min(LOGGED_ACCESSES) + further)


class Region(Struct):
    """Memory that no access may run out of."""

    start = Field(u64)
    end = Field(u64)
    lines = Field(Pointer)
    """Its history of accesses. Null if it has none."""


class Knowledge(Struct):
    """What has been heard from other workgroups: for a few flags, the time of the last release seen.

    When there are too many flags, the oldest makes way, and every release up to its time counts as seen.
    """

    flags = Array(u32, KNOWN_FLAGS)
    times = Array(u32, KNOWN_FLAGS)
    horizon = Field(u32)
    latest = Field(u32)
    acquired = Field(u32)
    """`latest`, as it was at the last acquire fence."""


class Clock(Struct):
    """What is known to have happened. Times are those of `Visit.time`."""

    seen = Array(u32, MAX_WAVES)
    """For each wave of the workgroup, up to when."""
    fenced = Array(u32, MAX_WAVES)
    """Up to when a release fence has also made its stores visible to other workgroups."""
    knowledge = Array(Knowledge, 1)
    padding = Array(u32, 13)


class Stamp(Struct):
    """Who made an access, and when. A time of zero means none."""

    workgroup = Field(u32)
    time = Field(u32)
    tag = Field(u32)


class Pool(Struct):
    cells = Field(Pointer)
    capacity = Field(u64)
    used = Field(u64)


class Part(IntEnum):
    """Of a workgroup's spare memory."""

    REGIONS = 0
    MARKS = auto()
    LOG = auto()
    CELLS = auto()
    TWIN_LOG = auto()
    DELTAS = auto()
    ORIGINS = auto()
    REGISTER_ORIGINS = auto()
    FIRST_READS = auto()
    TWINS = auto()


class Habit(IntFlag):
    """What a kernel, or its target, does anywhere."""

    LISTENS_IN_LDS = auto()
    LISTENS_GLOBALLY = auto()
    POLLS_IN_LDS = auto()
    POLLS_GLOBALLY = auto()
    NAMES_BARRIERS = auto()
    UNMARKED_STORES = auto()
    """An atomic store to global memory may look like any other."""


class Shared(Struct):
    """For all threads of a launch."""

    plans = Field(Pointer)
    flows = Field(Pointer)
    """Returns a Flow for each instruction, or null. The first call is slow."""
    supervisor = Field(Pointer)
    vouchers = Array(u64, 4)
    """For traces: a function for each of `vouching.SORTS`."""
    regions = Field(Pointer)
    region_count = Field(u64)
    kernarg_bytes = Field(u64)
    marks_distance = Field(u64)
    """From a byte of device memory to its mark."""
    flags = Field(Pointer)
    releases = Field(Pointer)
    storing = Field(Pointer)
    parts = Array(u64, len(Part))
    local_bytes = Field(u64)
    """LDS, then each lane's scratch."""
    local_cells = Field(u64)
    lines_offset = Field(u32)
    flags_offset = Field(u32)
    barriers_offset = Field(u32)
    """These three count from a Visit."""
    habits = Field(u32)
    wave_size = Field(u32)
    threads = Field(u32)
    padding = Array(u64, 8)  # All threads write what follows.
    pool = Array(Pool, 1)
    release_time = Field(u64)

    def has(self, habits: Habit) -> Bool:
        return self.habits & int(habits) != 0


class Own(Struct):
    """One wave's."""

    clock = Array(Clock, 1)
    detour = Array(Step, 1)
    absent_lanes = Field(u64)
    absent_at = Field(u32)
    """The barrier that those lanes skipped."""
    last_access = Field(u32)
    awaited_round = Field(u32)
    """Of the barrier that it has waited at since its last supervised instruction, or zero."""
    undefined_registers = Field(u32)


class Visit(Struct):
    """One workgroup's, with the instruction that it is at."""

    rounds = Array(Clock, 2)
    """Of the barrier: the even ones, and the odd."""
    shared_at = Field(Pointer)
    workgroup_at = Field(Pointer)
    launch_at = Field(Pointer)
    spare = Field(Pointer)
    notes = Field(Pointer)
    owns = Field(Pointer)
    flows = Field(Pointer)
    pool = Array(Pool, 1)
    traces = Array(Trace, 2)
    """The wave's, and its twin's."""
    id = Field(u32)
    time = Field(u32)
    """Counts supervised instructions."""

    met_round = Field(u32)
    met_at = Field(u32)
    met_wave = Field(u32)
    """Where the first wave to reach the barrier did so."""
    ended_waves = Field(u32)
    """Those that ended since."""

    wave_at = Field(Pointer)
    own_at = Field(Pointer)
    plan_at = Field(Pointer)
    number = Field(u32)
    tag = Field(u32)
    loads_undefined = Field(u32)
    loaded_origin = Field(u32)
    is_storing = Field(u32)

    @property
    def shared(self) -> Shared:
        return Shared(self.shared_at)

    @property
    def workgroup(self) -> WorkgroupState:
        return WorkgroupState(self.workgroup_at)

    @property
    def launch(self) -> LaunchState:
        return LaunchState(self.launch_at)

    @property
    def wave(self) -> WaveState:
        return WaveState(self.wave_at)

    @property
    def own(self) -> Own:
        return Own(self.own_at)

    @property
    def clock(self) -> Clock:
        return Clock(self.own.clock)

    @property
    def plan(self) -> Plan:
        return Plan(self.plan_at)

    @property
    def trace(self) -> Trace:
        return Trace(self.traces)

    @property
    def twin_trace(self) -> Trace:
        return Trace.element(self.traces, 1)

    @property
    def exec(self) -> u64:
        bits = (self.wave.scalars + 4 * EXEC_INDEX).load(u64)
        return bits & u64(-1) >> 64 - self.shared.wave_size

    def part(self, part: Part) -> Pointer:
        return self.spare + (self.shared.parts + 8 * part).load(u64)

    def own_of(self, wave: Int) -> Own:
        return Own(self.owns + wave * OWN_BYTES)

    def local_place(self, entry: Entry, lane: u32) -> u64:
        """For LDS or scratch, counted through `Shared.local_bytes`."""
        thread = self.wave.index * self.shared.wave_size + lane
        own_scratch = self.launch.lds_bytes.to(u64) + thread.to(u64) * self.launch.scratch_bytes.to(u64)
        return entry.address(lane) + own_scratch * entry.is_in(Space.SCRATCH).to(u64)


OWN_BYTES = Own.dtype.itemsize + -Own.dtype.itemsize % 64
