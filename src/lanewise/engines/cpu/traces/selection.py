"""Choose traces by the counts that the scheduler keeps for threaded code."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from lanewise.engines.cpu.traces import Link
from lanewise.engines.cpu.traces.screening import traceable_effects
from lanewise.engines.cpu.wave import Variant
from lanewise.isa.effects import Register
from lanewise.isa.forms.registry import is_idle
from lanewise.isa.instruction import EXEC_INDEX, File, Flow, Instruction, Unit

_LONGEST_TRACE = 384
_EXEC = Register(File.SCALAR, EXEC_INDEX)
# All lanes are expected where no more than this share of executions had fewer.
_RARE = 1 / 4
# A trace ends where the next instruction runs this many times more often, or less.
_HEAT_RATIO = 2
# Compiling these pays only where all lanes take part.
_SLOW_TO_COMPILE = (Unit.SCALAR_MEMORY, Unit.VECTOR_MEMORY, Unit.LDS, Unit.MATRIX)
_WAYS: dict[Flow, list[bool | None]] = {Flow.NEXT: [None], Flow.BRANCH: [False, True], Flow.JUMP: [True]}
_NEVER = 1 << 62
_RETRACE_EXECUTIONS = 1000


class Selector:
    def __init__(
        self, instructions: Sequence[Instruction], variant: Variant, steps: NDArray[np.void], entry_step: int
    ) -> None:
        self._instructions, self._variant, self._steps = instructions, variant, steps
        self._entry = self._number_of(entry_step)
        """None once a trace begins with the wave's start."""
        self._handicap = np.array([_NEVER * is_idle(each) for each in instructions], np.int64)
        """Further executions that an instruction needs to begin a trace. It is 0 if it is in none."""

    def hot_traces(self, heat: NDArray[np.void], min_executions: int) -> Iterator[tuple[list[Link], bool]]:
        """Each comes with whether it follows the wave's start.

        Counts begin again for what a trace holds, so they then tell where waves keep leaving it.
        """
        hot = np.flatnonzero(heat["executions"] >= self._handicap + min_executions).tolist()
        for first in sorted(hot, key=lambda number: number != self._entry):
            if heat["executions"][first] < self._handicap[first] + min_executions:
                continue
            links = self._follow(first, heat)
            numbers, opens = [link.number for link in links], first == self._entry and len(links) > 1
            heat[numbers] = 0
            self._handicap[numbers] = _RETRACE_EXECUTIONS
            if opens:
                self._entry = None
            else:
                self._handicap[first] = _NEVER
            if len(links) > 1:
                yield links, opens

    def _number_of(self, step_address: int) -> int | None:
        """None for a step that stands for no instruction."""
        number = (int(step_address) - self._steps.ctypes.data) // self._steps.itemsize
        return number if 0 <= number < len(self._steps) else None

    def _follow(self, first: int, heat: NDArray[np.void]) -> list[Link]:
        links: dict[int, Link] = {}
        number: int | None = first
        while number is not None and number not in links and len(links) < _LONGEST_TRACE:
            instruction = self._instructions[number]
            executions, partial = heat[number].item()
            all_lanes = partial < _RARE * executions
            if instruction.unit in _SLOW_TO_COMPILE and not all_lanes:
                break
            effects = traceable_effects(self._variant, instruction)
            if effects is None:
                break
            is_masked = _EXEC in effects.reads and instruction.unit not in (Unit.SALU, Unit.CONTROL)
            following, taken = self._successor(number, heat["executions"])
            links[number] = Link(number, instruction, effects, is_masked and all_lanes, taken)
            number = following
        path = list(links.values())
        return [*path[:-1], path[-1]._replace(taken=None)] if path else []

    def _successor(self, number: int, executions: NDArray[np.uint32]) -> tuple[int | None, bool | None]:
        flow, own = self._instructions[number].flow, int(executions[number])
        for taken in _WAYS.get(flow, []):
            following = self._number_of(self._steps["taken" if taken else "next"][number])
            if following is None or self._handicap[following] == _NEVER:
                continue
            is_alike = own <= _HEAT_RATIO * int(executions[following]) <= _HEAT_RATIO**2 * own
            if is_alike and (own or not self._handicap[following]):
                return following, taken
        return None, None
