"""How emitted code tells Python of a fault: a list for each thread, in which repeats are left out."""

from collections.abc import Iterable
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise import ir
from lanewise.checks.findings import Who
from lanewise.checks.memory.native import leave_if, rare_routine
from lanewise.checks.memory.state import Visit
from lanewise.ir import Array, Field, Struct, u16, u32, u64

_CAPACITY = 1024
# An unrolled loop can have more races than anyone will read. They must not crowd out the other kinds.
_MOST_RACES = 768
NO_LANE = 0xFFFF_FFFF


class Topic(IntEnum):
    OUTSIDE = 0
    UNDEFINED = auto()
    RACE = auto()
    BARRIERS_APART = auto()
    BARRIER_SKIPPED = auto()
    LANES_ABSENT = auto()


class Record(Struct):
    topic = Field(u32)
    number = Field(u32)
    other = Field(u32)
    """These two are places in `Kernel.instructions`."""
    workgroup = Array(u32, 3)
    wave = Field(u32)
    lane = Field(u32)
    details = Array(u64, 7)


class _Notes(Struct):
    """It is followed by a u16 for each instruction and topic: a bit for each `other`, hashed."""

    count = Field(u64)
    discarded = Array(Record, 1)
    records = Array(Record, _CAPACITY)


class Note(NamedTuple):
    topic: Topic
    number: int
    other: int
    who: Who
    details: list[int]


def notes_bytes(instruction_count: int) -> int:
    return _Notes.dtype.itemsize + 2 * len(Topic) * instruction_count


def note(visit: Visit, topic: Topic, number: u32, other: u32, wave: u32, lane: u32, *details: ir.Int) -> None:
    record = _add(visit, u32(topic), number, other)
    record.wave, record.lane = wave, lane
    for place, detail in enumerate(details):
        (record.details + 8 * place).store(detail.to(u64))


@rare_routine
def _add(visit: Visit, topic: u32, number: u32, other: u32) -> Record:
    notes = _Notes(visit.notes)
    seen = notes.pointer + _Notes.dtype.itemsize + 2 * (number * len(Topic) + topic)
    is_full = notes.count >= ir.select(topic == Topic.RACE, u64(_MOST_RACES), _CAPACITY)
    leave_if(seen.load(u16).bit(other) | is_full, notes.discarded)
    seen.store(seen.load(u16) | u16(1) << other)
    record = Record.element(notes.records, notes.count)
    notes.count += 1
    record.topic, record.number, record.other = topic, number, other
    record.workgroup.store(visit.workgroup.id.load(u32, 3))
    return record


def gather(memories: Iterable[NDArray[np.uint8]]) -> list[Note]:
    """By workgroup, so that the first of each is the same however threads shared the work."""
    found = []
    for memory in memories:
        notes: Any = memory[: _Notes.dtype.itemsize].view(_Notes.dtype)[0]
        for topic, number, other, workgroup, wave, lane, details in notes["records"][
            : notes["count"]
        ].tolist():
            who = Who(workgroup.tolist(), wave, None if lane == NO_LANE else lane)
            found.append(Note(Topic(topic), number, other, who, details.tolist()))
    return sorted(found, key=lambda each: list(each.who.workgroup)[::-1])
