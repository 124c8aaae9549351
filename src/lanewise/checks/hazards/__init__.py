"""`hazard`: an instruction comes too soon after a matrix instruction, or a matrix instruction after it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lanewise import ir
from lanewise.checks import registers
from lanewise.checks.findings import Findings, Kind, Sighting
from lanewise.checks.hazards import suspects
from lanewise.checks.hazards.rules import RULES
from lanewise.checks.hazards.suspects import FAR, Suspect
from lanewise.engines.cpu.observer import Observer, Probe, Site, Watch
from lanewise.engines.protocol import HostArray
from lanewise.ir import Field, Pointer, Struct, u32, u64
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch


class _Event(Struct):
    distance = Field(u64)
    slot = Field(u32)
    """A wave's memory has its clock, and from slot 1 on the time at which each suspect last ran."""
    row = Field(u32)


def _advance(site: Site, data: Pointer) -> None:
    event, clock = _Event(data), site.wave_memory
    now = clock.load(u64) + event.distance
    clock.store(now)
    (clock + 8 * event.slot).store(now)


def _measure(site: Site, data: Pointer) -> None:
    event, clock = _Event(data), site.wave_memory
    now, then = clock.load(u64), (clock + 8 * event.slot).load(u64)
    with ir.when((then != 0) & (now - then < event.distance), likely=False):
        Sighting.note(site, site.thread_memory, event.row, 0, now - then)
        clock.store(now + FAR)  # As if it had waited, so that one fault is one finding.


class HazardChecker(Observer):
    """`for_kernel` gives it its suspects, and it reports those whose short path a wave really takes."""

    def __init__(
        self, findings: Findings, suspected: Sequence[Suspect] = (), lengths: Mapping[int, int] = {}
    ) -> None:
        self._findings, self._suspects, self._lengths = findings, suspected, lengths
        self._slots = {first: slot for slot, first in enumerate({each.first for each in suspected}, 1)}

    def for_kernel(self, kernel: Kernel) -> Observer | None:
        suspected, lengths = suspects.find(kernel)
        return HazardChecker(self._findings, suspected, lengths) if suspected else None

    def probes(self, kernel: Kernel) -> Iterator[Probe]:
        for row, (first, second, need) in enumerate(self._suspects):
            yield Probe(
                second, _measure, _Event.make(distance=need.distance, slot=self._slots[first], row=row)
            )
        for index, length in self._lengths.items():
            yield Probe(index, _advance, _Event.make(distance=length, slot=self._slots.get(index, 0)))

    def watch(self, launch: Launch, arrays: Sequence[HostArray]) -> Watch:
        return Watch(
            partial(self._finish, launch.kernel),
            thread_bytes=len(self._suspects) * Sighting.dtype.itemsize,
            wave_bytes=8 * (len(self._slots) + 1),
        )

    def _finish(self, kernel: Kernel, memories: Sequence[NDArray[np.uint8]]) -> None:
        rules = RULES[kernel.target]
        for row, who, (distance, *_) in Sighting.gather(memories):
            first, second, need = self._suspects[row]
            what = need.what.format(need.registers and registers.first_name(need.registers, kernel))
            message = (
                f"This instruction {what}. It needs {need.distance} {rules.unit}{'s' * (need.distance > 1)} "
                f"in between, and has {distance}. Add the rest with {rules.filler}."
            )
            earlier, later = kernel.instructions[first], kernel.instructions[second]
            if rules.is_missed_by_llvm(later):
                message += "\n  LLVM 22 and earlier do not pad a dual or a transcendental instruction."
            self._findings.add(
                Kind.HAZARD, kernel, later, who._replace(lane=None), message, [("after", earlier)]
            )
