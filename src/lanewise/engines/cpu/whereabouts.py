"""Where the waves of a running or stopped kernel are."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lanewise.engines.cpu.seats import Seat
from lanewise.engines.cpu.state import WaveStatus
from lanewise.engines.faults import workgroup_name
from lanewise.engines.translation import located
from lanewise.isa.instruction import Instruction
from lanewise.isa.launch import Launch

_SHOWN_PLACES = 8
_AT_BARRIERS = (WaveStatus.AT_BARRIER, WaveStatus.AT_NAMED_BARRIER)


class Position(NamedTuple):
    workgroup: Sequence[int]
    wave: int
    instruction: Instruction
    """The last that it executed."""
    is_at_barrier: bool


def positions(launch: Launch, seats: Iterable[Seat]) -> Iterator[Position]:
    """Of the waves that have not ended. Other threads may still be running them."""
    instructions = launch.kernel.instructions
    for seat in seats:
        waves = seat.waves(launch.waves_per_workgroup if seat.state["live_waves"] else 0)
        workgroup, last = seat.state["id"].tolist(), waves["last_executed"].tolist()
        for index, status in enumerate(waves["status"].tolist()):
            if status != WaveStatus.ENDED:
                instruction = instructions[min(last[index], len(instructions) - 1)]
                yield Position(workgroup, index, instruction, status in _AT_BARRIERS)


def describe(launch: Launch, waves: Iterable[Position]) -> str:
    """A line for each place in the source, the most crowded first."""
    kernel = launch.kernel
    own_line = functools.cache(kernel.code_object.lines.own_line)
    counts: Counter[object] = Counter()
    first: dict[object, Position] = {}
    for position in waves:
        place = own_line(position.instruction.address) or position.instruction
        counts[place, position.is_at_barrier] += 1
        first.setdefault((place, position.is_at_barrier), position)
    lines = []
    for key, count in counts.most_common(_SHOWN_PLACES):
        workgroup, wave, instruction, is_at_barrier = first[key]
        others = f" and {count - 1} more" if count > 1 else ""
        lines += [
            f"{workgroup_name(launch, workgroup)}, wave {wave}{others}, "
            f"{'waiting' if is_at_barrier else 'running'} at\n    {located(kernel, instruction)}"
        ]
    if len(counts) > _SHOWN_PLACES:
        lines.append(f"and waves at {len(counts) - _SHOWN_PLACES} other places")
    return "\n  ".join(lines) or f"kernel {kernel.plain_name}, between two workgroups"
