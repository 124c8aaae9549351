"""Put the memory checkers' notes into words."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property

from lanewise.checks import findings
from lanewise.checks.findings import Findings, Who
from lanewise.checks.memory import idioms
from lanewise.checks.memory.notes import Note, Topic
from lanewise.checks.memory.ordering import Order
from lanewise.checks.memory.regions import ImageMap
from lanewise.checks.memory.state import Kind
from lanewise.checks.memory.twins import Sink
from lanewise.engines.allocations import Allocation
from lanewise.engines.cpu.arena import arena
from lanewise.engines.faults import whereabouts
from lanewise.engines.protocol import HostArray
from lanewise.isa.code_object import plain_name
from lanewise.isa.instruction import Unit
from lanewise.isa.launch import Launch
from lanewise.isa.wave import Space

_SINKS = {
    Sink.ADDRESS: "goes into an address",
    Sink.BRANCH: "decides a branch",
    Sink.GLOBAL_MEMORY: "reaches global memory",
}
_LACKS = {
    Order.NONE: "No barrier or flag orders them.",
    Order.UNFENCED: "A flag orders them, but no release fence comes between the store and the flag.",
    Order.UNACQUIRED: "A flag orders them, but no acquire fence follows it, so a cache may be stale.",
}
_NEAR = 256
"""A lane that is so few bytes from an allocation has strayed from it, wherever the other lanes went."""
_SYNCTHREADS_HEADER = "hip/detail/sync.h"


class Reporter:
    def __init__(
        self, found: Findings, launch: Launch, arrays: Sequence[HostArray], image: ImageMap,
        freed: deque[Allocation],
    ) -> None:  # fmt: skip
        self._found, self._launch, self._arrays = found, launch, arrays
        self._image, self._freed = image, freed
        self._kernel, self._instructions = launch.kernel, launch.kernel.instructions

    def report(self, notes: Sequence[Note]) -> None:
        by_topic = {topic: [note for note in notes if note.topic is topic] for topic in Topic}
        by_topic[Topic.RACE] = [note for note in by_topic[Topic.RACE] if not self._are_atomic(note)]
        # A thread that misses one barrier is out of step at all that follow.
        divergent = (
            by_topic[Topic.LANES_ABSENT]
            or list(filter(self._are_different_barriers, by_topic[Topic.BARRIERS_APART]))
            or list(filter(self._went_past_barrier, by_topic[Topic.BARRIER_SKIPPED]))
        )
        for note in divergent[:1]:
            self._divergence(note)
        wordings = {Topic.OUTSIDE: self._outside, Topic.RACE: self._race, Topic.UNDEFINED: self._undefined}
        # A read that races with its write may come before it. That is the race's doing.
        racing = {number for note in by_topic[Topic.RACE] for number in (note.number, note.other)}
        for topic, word in wordings.items():
            for note in by_topic[topic]:
                if topic is not Topic.UNDEFINED or note.number not in racing:
                    word(note)

    def _add(self, kind: findings.Kind, note: Note, message: str, *related: tuple[str, int]) -> None:
        instruction = self._instructions[note.number]
        who = note.who._replace(lane=None) if instruction.unit is Unit.SCALAR_MEMORY else note.who
        others = [(label, self._instructions[number]) for label, number in related]
        self._found.add(kind, self._kernel, instruction, who, message, others)

    # Memory

    def _outside(self, note: Note) -> None:
        space, kind, address, size, meant, *_ = note.details
        access = f"{Kind(kind).name.capitalize()} of {_bytes(size)}"
        if Space(space) is not Space.GLOBAL:
            self._add(
                findings.Kind.OUT_OF_BOUNDS, note, f"{access} {self._outside_local(space, address, size)}."
            )
            return
        freed = (each for each in reversed(self._freed.copy()) if each.address <= address < each.end)
        if not arena().table.find(address) and (stale := next(freed, None)):
            place = f"{address - stale.address} bytes into {self._named(stale).label} ({stale.size} bytes)"
            self._add(findings.Kind.USE_AFTER_FREE, note, f"{access} starts {place}, which was freed.")
            return
        left = [each for each in self._allocations if each.address <= meant < each.end]
        near = [each for each in self._allocations if each.address - _NEAR <= address < each.end + _NEAR]
        is_gather = near and not any(each in near for each in left)
        place = whereabouts(address, size, near if is_gather else left or self._allocations)
        self._add(findings.Kind.OUT_OF_BOUNDS, note, f"{access} {place}.")

    def _outside_local(self, space: int, offset: int, size: int) -> str:
        is_lds = Space(space) is Space.LDS
        limit = self._launch.lds_bytes if is_lds else self._launch.scratch_bytes
        memory = Allocation(0, limit, "the workgroup's LDS" if is_lds else "the lane's scratch")
        return whereabouts(offset - (offset >> 31 << 32), size, [memory])

    def _undefined(self, note: Note) -> None:
        space, address, size, is_outside, sink, use, _ = note.details
        related = [("the use", use)] if use != note.number else []
        if is_outside:
            last = max(
                (each for each in self._allocations if each.address < address), key=lambda a: a.address
            )
            message = f"Load of {_bytes(size)} {whereabouts(address, size, [last])}"
            self._add(
                findings.Kind.OUT_OF_BOUNDS, note, f"{message}, and the value {_SINKS[Sink(sink)]}.", *related
            )
            return
        message = f"Read of {_bytes(size)} at {self._place(space, address)} before any write"
        self._add(findings.Kind.UNINITIALIZED, note, f"{message}. The value {_SINKS[Sink(sink)]}.", *related)

    def _race(self, note: Note) -> None:
        space, kind, address, other_kind, workgroup, wave, order = note.details
        id = self._workgroup_id(workgroup)
        where = "this workgroup" if id == tuple(note.who.workgroup) else f"workgroup {id}"
        other = Kind(other_kind).name.lower()
        message = (
            f"{Kind(kind).name.capitalize()} at {self._place(space, address)} races with "
            f"{'an' if other_kind == Kind.ATOMIC else 'a'} {other} by wave {wave} of {where}. "
            f"{_LACKS[Order(order)]}"
        )
        self._add(findings.Kind.RACE, note, message, (f"the other {other}", note.other))

    def _are_atomic(self, note: Note) -> bool:
        """Line information can tell what the encoding does not."""
        _, kind, _, other_kind, workgroup, *_ = note.details
        kernel, own, other = self._kernel, self._instructions[note.number], self._instructions[note.other]
        if idioms.seeds_in_source(kernel, own, other) or idioms.seeds_in_source(kernel, other, own):
            return True
        are_together = self._workgroup_id(workgroup) == tuple(note.who.workgroup)
        # Between workgroups, a load or a store that has no scope bits has too small a scope.
        unmarked = [Kind.STORE] * idioms.has_unmarked_stores(kernel) + [Kind.LOAD, Kind.STORE] * are_together
        return all(
            each == Kind.ATOMIC or (each in unmarked and idioms.is_atomic_in_source(kernel, access))
            for each, access in ((kind, own), (other_kind, other))
        )

    def _workgroup_id(self, number: int) -> tuple[int, ...]:
        width, height, _ = self._launch.grid
        return number % width, number // width % height, number // width // height

    def _place(self, space: int, address: int) -> str:
        if Space(space) is not Space.GLOBAL:
            return f"byte {address} of {'LDS' if Space(space) is Space.LDS else 'scratch'}"
        around = (each for each in self._allocations if each.address <= address < each.end)
        found = next(around, None)
        return (
            f"byte {address - found.address} of {found.label} ({found.size} bytes)" if found else hex(address)
        )

    @cached_property
    def _allocations(self) -> list[Allocation]:
        base = self._launch.image_base
        return [
            *(Allocation(each.address, each.size, each.label) for each in self._arrays),
            *(
                Allocation(base + each.address, each.size, f"variable `{plain_name(each.name)}`")
                for each in self._image.variables
            ),
            *(self._named(each) for each in arena().table if each.address != base),
        ]

    def _named(self, allocation: Allocation) -> Allocation:
        """With the argument that points into it."""
        for place, argument in enumerate(self._kernel.arguments, 1):
            value = self._launch.arguments[argument.offset : argument.offset + argument.size]
            offset = int.from_bytes(value, "little") - allocation.address
            if argument.is_pointer and 0 <= offset < allocation.size:
                name = f"argument `{argument.name}`" if argument.name else f"argument {place}"
                label = f"the allocation that {name} points into" if offset else name
                return Allocation(allocation.address, allocation.size, label)
        return allocation

    # Barriers

    def _divergence(self, note: Note) -> None:
        kind, other_wave = findings.Kind.BARRIER_DIVERGENCE, note.details[0]
        if note.topic is Topic.BARRIERS_APART:
            if note.other < note.number:  # The earlier one is the likelier to be conditional.
                who, other_wave = Who(note.who.workgroup, other_wave), note.who.wave
                note = note._replace(number=note.other, other=note.number, who=who)
            message = f"This wave waits here while wave {other_wave} waits at another __syncthreads."
            self._add(kind, note, message, ("the other barrier", note.other))
        elif note.topic is Topic.LANES_ABSENT:
            message = "This lane skips a barrier that its wave waits at, and then goes on."
            self._add(kind, note, message, ("it goes on to", note.other))
        else:
            message = f"This wave skips a barrier that wave {other_wave} waits at, and then goes on."
            self._add(kind, note, message, ("it goes on to", note.other))

    def _are_different_barriers(self, note: Note) -> bool:
        """Tuned kernels stagger their waves with bare barriers, and the compiler may copy a barrier."""
        lines = self._kernel.code_object.lines
        first, second = (lines.frames(self._instructions[each].address) for each in (note.number, note.other))
        are_syncthreads = all(
            frames and frames[0].file.endswith(_SYNCTHREADS_HEADER) for frames in (first, second)
        )
        return are_syncthreads and first != second

    def _went_past_barrier(self, note: Note) -> bool:
        return self._instructions[note.other].address in set(self._addresses_after(note.number))

    def _addresses_after(self, number: int) -> Iterator[int]:
        address, blocks = self._instructions[number].address, self._kernel.blocks
        own = blocks[max(start for start in blocks if start <= address)]
        yield from (each.address for each in own.instructions if each.address > address)
        pending, reached = list(own.successors), set(own.successors)
        while pending:
            block = blocks[pending.pop()]
            yield from (each.address for each in block.instructions)
            pending += set(block.successors) - reached
            reached.update(block.successors)


def _bytes(count: int) -> str:
    return f"{count} byte{'s' * (count != 1)}"
