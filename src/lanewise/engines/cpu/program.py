"""A kernel as threaded code, whose straight runs are fused once they are hot."""

import threading
from collections.abc import Iterator

import numpy as np

from lanewise import ir
from lanewise.engines.cpu.handlers import fused_handler, shared_handler, start_handler
from lanewise.engines.cpu.state import OPERAND_SLOTS, ZERO_INDEX, Step
from lanewise.engines.cpu.wave import Variant
from lanewise.isa.forms.registry import is_idle
from lanewise.isa.instruction import File, Flow, Instruction, Unit
from lanewise.isa.kernel import Kernel

_ALU_UNITS = (Unit.SALU, Unit.VALU, Unit.TRANSCENDENTAL)
# LLVM's time grows faster than a block's length.
_LONGEST_RUN = 128


class Program:
    def __init__(self, kernel: Kernel, variant: Variant) -> None:
        """Raises UnsupportedError if any instruction that the kernel can reach is not implemented."""
        self._variant = variant
        self._instructions = kernel.instructions
        self._index_at = {instruction.address: index for index, instruction in enumerate(self._instructions)}
        self._fused: list[ir.Library] = []
        self._fusing = threading.Lock()
        self._steps = np.zeros(len(self._instructions), Step.dtype)
        self._step_at = self._working_steps()
        self._steps[:] = [self._step(kernel, index) for index in range(len(self._steps))]

        self.entry = self._step_at[kernel.entry]
        self.start_wave = start_handler(variant._replace(observers=()), kernel.descriptor).address("handler")
        self.jump_steps = np.zeros(max(kernel.indirect_targets, default=0) // 4 + 1, np.uint64)
        for address in kernel.indirect_targets:
            self.jump_steps[address // 4] = self._step_at.get(address, 0)
        self.heat = np.zeros(len(self._steps), np.uint32)
        self._cold_runs = {run.start: run for run in self._runs(kernel)}

    def fuse(self, min_executions: int) -> None:
        """Other threads may be running the program meanwhile. They see each new handler when it is whole."""
        if not self._fusing.acquire(blocking=False):
            return
        try:
            for start in self._cold_runs.keys() & np.flatnonzero(self.heat >= min_executions).tolist():
                run = self._cold_runs.pop(start)
                self._fused.append(fused_handler(self._variant, self._instructions[run.start : run.stop]))
                self._steps["handler"][start] = self._fused[-1].address("handler")
        finally:
            self._fusing.release()

    def _step(self, kernel: Kernel, index: int) -> tuple[object, ...]:
        instruction = self._instructions[index]
        handler, operands = shared_handler(self._variant, kernel, instruction)
        unused = [0] * (OPERAND_SLOTS - len(operands))
        following = instruction.address + instruction.size
        return (
            handler.address("handler"),
            self._step_at.get(following, 0),
            self._step_at.get(instruction.destination, 0),
            following,
            index,
            [ZERO_INDEX if operand.file is File.CONSTANT else operand.index for operand in operands] + unused,
            [operand.value for operand in operands] + unused,
        )

    def _working_steps(self) -> dict[int | None, int]:
        """For each instruction's address, the first step from there on that does anything."""
        steps: dict[int | None, int] = {}
        first = self._steps.ctypes.data
        for index, instruction in reversed(list(enumerate(self._instructions))):
            own = first + index * Step.dtype.itemsize
            skip = self._is_skipped(instruction)
            steps[instruction.address] = (
                steps.get(instruction.address + instruction.size, own) if skip else own
            )
        return steps

    def _is_skipped(self, instruction: Instruction) -> bool:
        return is_idle(instruction) and not self._variant.observers

    def _runs(self, kernel: Kernel) -> Iterator[range]:
        """Stretches of a block with only ALU instructions, and perhaps the branch that ends it."""
        for block in kernel.blocks.values():
            working: list[int] = []
            for instruction in (*block.instructions, None):
                if instruction and self._is_skipped(instruction):
                    continue
                fusable = instruction is not None and _is_fusable(instruction)
                if not fusable or len(working) == _LONGEST_RUN:
                    if len(working) > 1:
                        yield range(working[0], working[-1] + 1)
                    working = []
                if instruction and fusable:
                    working.append(self._index_at[instruction.address])


def _is_fusable(instruction: Instruction) -> bool:
    if instruction.flow is Flow.NEXT:
        return instruction.unit in _ALU_UNITS or is_idle(instruction)
    return instruction.flow in (Flow.JUMP, Flow.BRANCH)
