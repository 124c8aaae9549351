"""Compile instructions to handlers: one for all instructions of a shape, or one for a fused run."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from lanewise import ir
from lanewise.engines.cpu.observer import Site, has_hooks, sees_every_instruction
from lanewise.engines.cpu.state import OPERAND_SLOTS, ZERO_INDEX, Step, WaveState
from lanewise.engines.cpu.wave import CpuWave, Variant
from lanewise.engines.translation import translating
from lanewise.ir import Pointer, u32
from lanewise.isa.descriptor import Descriptor
from lanewise.isa.forms.registry import execute, is_idle
from lanewise.isa.instruction import NULL_INDEX, File, Instruction, Operand, Unit
from lanewise.isa.kernel import Kernel
from lanewise.isa.startup import Start, start_wave


class _Shared:
    """The handlers that all kernels of a variant have in common."""

    def __init__(self) -> None:
        self._by_shape: dict[Hashable, ir.Library] = {}
        self._steps: WeakKeyDictionary[Instruction, bytes] = WeakKeyDictionary()

    def step(self, variant: Variant, kernel: Kernel, instruction: Instruction) -> bytes:
        original = instruction.original or instruction
        if known := self._steps.get(original):
            return known
        slotted: list[Operand] = []
        is_unseen = is_idle(instruction) and not sees_every_instruction(variant.observers)
        shape = () if is_unseen else _shape(instruction, slotted)
        if shape not in self._by_shape:
            with translating(kernel, instruction):
                self._by_shape[shape] = _compile_run(variant, [template_of(instruction)])
        unused = [0] * (OPERAND_SLOTS - len(slotted))
        registers = [ZERO_INDEX if operand.file is File.CONSTANT else operand.index for operand in slotted]
        constants = [operand.value for operand in slotted]
        row = (
            self._by_shape[shape].address("handler"),
            0,
            0,
            0,
            0,
            registers + unused,
            0,
            constants + unused,
        )
        step = self._steps[original] = np.array(row, Step.dtype).tobytes()
        return step


_shared: defaultdict[Hashable, _Shared] = defaultdict(_Shared)


def unlinked_steps(variant: Variant, kernel: Kernel) -> NDArray[np.void]:
    """A Step for each instruction, with only the handler for its shape and its operands filled in."""
    hooks = [(number, type(each)) for number, each in enumerate(variant.observers) if has_hooks(each)]
    shared = _shared[*variant[:-1], *hooks]
    steps = (shared.step(variant, kernel, instruction) for instruction in kernel.instructions)
    return np.frombuffer(bytearray().join(steps), Step.dtype)


def shape_of(instruction: Instruction) -> Hashable:
    """Equal for instructions that one handler can serve."""
    return _shape(instruction, [])


def template_of(instruction: Instruction) -> Instruction:
    """From which to emit that handler. Its operands come from the step."""
    return _template(instruction, [])


def fused_handler(variant: Variant, instructions: Sequence[Instruction]) -> ir.Library:
    """A handler for the first step of a straight run, which does the work of them all."""
    return _compile_run(variant, instructions)


@functools.cache
def start_handler(variant: Variant, descriptor: Descriptor) -> ir.Library:
    return _compile(variant, lambda wave, step: emit_start(wave, step, descriptor, _axes(wave.launch.block)))


def emit_start(wave: CpuWave, step: Step, descriptor: Descriptor, block: Sequence[u32]) -> None:
    launch, (width, height, depth), (x, y, z) = wave.launch, block, _axes(wave.workgroup.id)
    wave.begin_step(Instruction("start", "", Unit.CONTROL), step)
    addresses = launch.kernarg_address, launch.dispatch_address
    start = Start(*addresses, launch.scratch_bytes, (width, height, depth), (x, y, z), wave.state.index)
    start_wave(wave, descriptor, start)


def _axes(array: Pointer) -> list[u32]:
    return [(array + 4 * axis).load(u32) for axis in range(3)]


@functools.cache
def end_turn() -> ir.Library:
    """A handler for a step that stands for no instruction: it lets the workgroup's other waves run."""

    def handler(state: Pointer, step: Pointer) -> Pointer:
        WaveState(state).resume = Step(step).next
        return Pointer(0)

    module = ir.Module(ir.host_machine())
    module.define(handler)
    return ir.Library(module, ir.Effort.LIGHT)


@functools.cache
def probe_handler(
    variant: Variant, emit: Callable[[Site, Pointer], None], observer_number: int
) -> ir.Library:
    """The step's `taken` holds the probe's data."""

    def probe(wave: CpuWave, step: Step) -> None:
        wave.begin_step(Instruction("probe", "", Unit.CONTROL), step)
        emit(Site(wave, observer_number), step.taken)

    return _compile(variant, probe)


def _compile_run(variant: Variant, instructions: Sequence[Instruction]) -> ir.Library:
    def run(wave: CpuWave, first: Step) -> None:
        for offset, instruction in enumerate(instructions):
            wave.begin_step(instruction, Step.element(first.pointer, offset))
            execute(wave, instruction)

    return _compile(variant, run)


def _compile(variant: Variant, emit: Callable[[CpuWave, Step], None]) -> ir.Library:
    def handler(state: Pointer, step: Pointer) -> Pointer:
        wave = CpuWave(variant, state)
        emit(wave, Step(step))
        return wave.finish()

    module = ir.Module(ir.host_machine())
    module.define(handler)
    return ir.Library(module, ir.Effort.LIGHT)


def _slotted(instruction: Instruction, operand: Operand, slotted: list[Operand]) -> Operand:
    """The operand without its register number or value. A constant then looks like a scalar register."""
    if operand.file is File.CONDITION or (operand.file is File.SCALAR and operand.index == NULL_INDEX):
        return operand
    if operand.file is File.CONSTANT and instruction.unit is Unit.MATRIX:
        return operand  # A constant scale differs from a register with the same bits.
    slotted.append(operand)
    file = File.VECTOR if operand.file is File.VECTOR else File.SCALAR
    _, _, dwords, _, neg, absolute, sext, part, indexed, _ = operand  # Three times as quick as `_replace`.
    return Operand(file, 0, dwords, 0, neg, absolute, sext, part, indexed, len(slotted) - 1)


def _shape(instruction: Instruction, slotted: list[Operand]) -> Hashable:
    """Equal for instructions with equal templates, and quicker to make."""
    return (
        instruction.mnemonic,
        instruction.encoding,
        instruction.flow,
        instruction.mode,
        instruction.skippable,
        *[(role, _slotted(instruction, operand, slotted)) for role, operand in instruction.operands.items()],
        *instruction.modifiers.items(),
        instruction.pair and _shape(instruction.pair, slotted),
    )


def _template(instruction: Instruction, slotted: list[Operand]) -> Instruction:
    operands = {
        role: _slotted(instruction, operand, slotted) for role, operand in instruction.operands.items()
    }
    pair = instruction.pair and _template(instruction.pair, slotted)
    return dataclasses.replace(instruction, operands=operands, pair=pair, address=0, destination=None)
