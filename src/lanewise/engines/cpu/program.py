"""A kernel as threaded code, whose hot paths become traces.

Hooks count on seeing single steps, so with any of them only straight runs of ALU instructions are fused.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lanewise import ir
from lanewise.engines.cpu.handlers import (
    end_turn,
    fused_handler,
    probe_handler,
    start_handler,
    unlinked_steps,
)
from lanewise.engines.cpu.observer import Probe, Supervision, has_hooks, sees_every_instruction
from lanewise.engines.cpu.state import Heat, Step
from lanewise.engines.cpu.turns import turn_ends
from lanewise.engines.cpu.wave import Variant
from lanewise.isa.forms.registry import is_idle
from lanewise.isa.instruction import Flow, Instruction, Unit
from lanewise.isa.kernel import Kernel

if TYPE_CHECKING:
    from lanewise.engines.cpu.traces.selection import Selector

_ALU_UNITS = (Unit.SALU, Unit.VALU, Unit.TRANSCENDENTAL)
# LLVM's time grows faster than a block's length.
_LONGEST_RUN = 128


class Program:
    def __init__(self, kernel: Kernel, variant: Variant) -> None:
        """Raises UnsupportedError if any instruction that the kernel can reach is not implemented."""
        self._variant, self._descriptor = variant, kernel.descriptor
        self._instructions = kernel.instructions
        self._blocks = kernel.blocks
        self._fused: list[ir.Library] = []
        self._fusing = threading.Lock()
        self.observers = variant.observers
        self._skips_idle = not sees_every_instruction(variant.observers)
        self._probes: dict[int, list[tuple[int, Probe]]] = {}
        for number, observer in enumerate(variant.observers):
            for probe in observer.probes(kernel):
                handler = probe_handler(variant._replace(observers=()), probe.emit, number)
                self._probes.setdefault(probe.before, []).append((handler.address("handler"), probe))
        self._added_steps: list[NDArray[np.void]] = []
        self.steps = unlinked_steps(variant, kernel)
        self.own_handlers = self.steps["handler"].copy()
        self._supervised: set[int] = set()
        self._supervision: Supervision | None = None
        for number, observer in enumerate(variant.observers):
            if supervision := observer.supervision(kernel, variant._replace(observers=()), number):
                self._supervision, self._supervised = supervision, set(supervision.instructions)
                self.steps["handler"][list(self._supervised)] = supervision.handler
        step_at = self._link(set(turn_ends(kernel)))

        self.start_wave = start_handler(variant._replace(observers=()), kernel.descriptor).address("handler")
        entry = next(n for n, each in enumerate(self._instructions) if each.address == kernel.entry)
        self.start = self._add_step(self.start_wave, step_at[kernel.entry], entry)
        self._start_step = self._added_steps[-1]
        self.jump_steps = np.zeros(max(kernel.indirect_targets, default=0) // 4 + 1, np.uint64)
        for address in kernel.indirect_targets:
            self.jump_steps[address // 4] = step_at.get(address, 0)
        self.workgroup_seconds = 0.0
        """Roughly what one took in the last launch."""
        self.heat = np.zeros(len(self.steps) + 1, Heat.dtype)

    def fuse(
        self, min_executions: int, block: Sequence[int], between: Callable[[], None] = lambda: None
    ) -> None:
        """Other threads may be running the program meanwhile. They see each new handler when it is whole."""
        if not self._fusing.acquire(blocking=False):
            return
        try:
            is_hot = self.heat["executions"][:-1] >= min_executions
            if not is_hot.any():
                return
            if any(map(has_hooks, self.observers)):
                self._fuse_runs(np.flatnonzero(is_hot).tolist(), between)
            else:
                self._make_traces(min_executions, block, between)
        finally:
            self._fusing.release()

    def _fuse_runs(self, hot: list[int], between: Callable[[], None]) -> None:
        for start in self._cold_runs.keys() & hot:
            between()
            run = self._cold_runs.pop(start)
            self._fused.append(fused_handler(self._variant, self._instructions[run.start : run.stop]))
            self.steps["handler"][start] = self._fused[-1].address("handler")

    def _make_traces(self, min_executions: int, block: Sequence[int], between: Callable[[], None]) -> None:
        from lanewise.engines.cpu.traces import Opening, trace_handler

        for links, opens in self._selector.hot_traces(self.heat[:-1], min_executions):
            between()
            opening = Opening(self._descriptor, block) if opens else None
            if self._supervision:
                traces = self._supervision.traces(links, opening)
            else:
                traces = [(None if opens else links[0], trace_handler(self._variant, links, opening))]
            for first, trace in traces:
                self._fused.append(trace)
                step = self.steps[first.number] if first else self._start_step
                step["handler"] = trace.address("handler")

    @cached_property
    def _selector(self) -> "Selector":
        from lanewise.engines.cpu.traces.selection import Selector

        return Selector(self._instructions, self._variant, self.steps, int(self._start_step["next"]))

    @cached_property
    def _cold_runs(self) -> dict[int, range]:
        """Most kernels never get hot, so they are not searched."""
        return {run.start: run for run in self._runs()}

    def _link(self, ends_turn: set[int]) -> dict[int | None, int]:
        """Point each step at its successors. Returns, by address, the first step that does anything."""
        instructions, steps = self._instructions, self.steps
        following = [instruction.address + instruction.size for instruction in instructions]
        first, step_bytes = steps.ctypes.data, steps.itemsize
        step_at: dict[int | None, int] = {}
        for index in reversed(range(len(steps))):
            instruction, own = instructions[index], first + index * step_bytes
            if self._is_skipped(instruction):
                own = step_at.get(following[index], own)
            for handler, probe in reversed(self._probes.get(index, ())):
                own = self._add_step(handler, own, index, probe.data.ctypes.data)
            if instruction.address in ends_turn:
                own = self._add_step(end_turn().address("handler"), own, index)
            step_at[instruction.address] = own
        steps["index"] = steps["heat_index"] = np.arange(len(steps))
        steps["next_address"] = following
        steps["next"] = [step_at.get(address, 0) for address in following]
        steps["taken"] = [step_at.get(instruction.destination, 0) for instruction in instructions]
        return step_at

    def _add_step(self, handler: int, following: int, index: int, data: int = 0) -> int:
        """One that stands for no instruction."""
        step = Step.make(handler=handler, next=following, taken=data, index=index, heat_index=len(self.steps))
        self._added_steps.append(step)
        return step.ctypes.data

    def _is_skipped(self, instruction: Instruction) -> bool:
        return is_idle(instruction) and self._skips_idle

    def _runs(self) -> Iterator[range]:
        """Stretches of a block with only ALU instructions, and perhaps the branch that ends it."""
        index_at = {instruction.address: index for index, instruction in enumerate(self._instructions)}
        for block in self._blocks.values():
            working: list[int] = []
            for instruction in (*block.instructions, None):
                is_probed = instruction is not None and index_at[instruction.address] in self._probes
                is_skipped = instruction is not None and self._is_skipped(instruction)
                if is_skipped and not is_probed:
                    continue
                fusable = instruction is not None and _is_fusable(instruction) and not is_skipped
                if instruction and index_at[instruction.address] in self._supervised:
                    fusable = False
                if not fusable or is_probed or len(working) == _LONGEST_RUN:
                    if len(working) > 1:
                        yield range(working[0], working[-1] + 1)
                    working = []
                if instruction and fusable:
                    working.append(index_at[instruction.address])


def _is_fusable(instruction: Instruction) -> bool:
    if instruction.flow is Flow.NEXT:
        return instruction.unit in _ALU_UNITS or is_idle(instruction)
    return instruction.flow in (Flow.JUMP, Flow.BRANCH)
