"""A kernel as threaded code, whose straight runs are fused once they are hot."""

import threading
from collections.abc import Callable, Iterator
from functools import cached_property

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
from lanewise.engines.cpu.observer import Probe, sees_every_instruction
from lanewise.engines.cpu.state import Step
from lanewise.engines.cpu.turns import turn_ends
from lanewise.engines.cpu.wave import Variant
from lanewise.isa.forms.registry import is_idle
from lanewise.isa.instruction import Flow, Instruction, Unit
from lanewise.isa.kernel import Kernel

_ALU_UNITS = (Unit.SALU, Unit.VALU, Unit.TRANSCENDENTAL)
# LLVM's time grows faster than a block's length.
_LONGEST_RUN = 128


class Program:
    def __init__(self, kernel: Kernel, variant: Variant) -> None:
        """Raises UnsupportedError if any instruction that the kernel can reach is not implemented."""
        self._variant = variant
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
        for number, observer in enumerate(variant.observers):
            if supervision := observer.supervision(kernel, variant._replace(observers=()), number):
                self._supervised = set(supervision.instructions)
                self.steps["handler"][list(self._supervised)] = supervision.handler
        step_at = self._link(set(turn_ends(kernel)))

        self.entry = step_at[kernel.entry]
        self.start_wave = start_handler(variant._replace(observers=()), kernel.descriptor).address("handler")
        self.jump_steps = np.zeros(max(kernel.indirect_targets, default=0) // 4 + 1, np.uint64)
        for address in kernel.indirect_targets:
            self.jump_steps[address // 4] = step_at.get(address, 0)
        self.workgroup_seconds = 0.0
        """Roughly what one took in the last launch."""
        self.heat = np.zeros(len(self.steps), np.uint32)

    def fuse(self, min_executions: int, between: Callable[[], None] = lambda: None) -> None:
        """Other threads may be running the program meanwhile. They see each new handler when it is whole."""
        if not self._fusing.acquire(blocking=False):
            return
        try:
            hot = np.flatnonzero(self.heat >= min_executions).tolist()
            for start in self._cold_runs.keys() & hot if hot else ():
                between()
                run = self._cold_runs.pop(start)
                self._fused.append(fused_handler(self._variant, self._instructions[run.start : run.stop]))
                self.steps["handler"][start] = self._fused[-1].address("handler")
        finally:
            self._fusing.release()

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
        steps["index"], steps["next_address"] = np.arange(len(steps)), following
        steps["next"] = [step_at.get(address, 0) for address in following]
        steps["taken"] = [step_at.get(instruction.destination, 0) for instruction in instructions]
        return step_at

    def _add_step(self, handler: int, following: int, index: int, data: int = 0) -> int:
        """One that stands for no instruction."""
        self._added_steps.append(Step.make(handler=handler, next=following, taken=data, index=index))
        return self._added_steps[-1].ctypes.data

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
