"""Compile instructions to handlers: one for all instructions of a shape, or one for a fused run."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence

from lanewise import ir
from lanewise.engines.cpu.state import Step
from lanewise.engines.cpu.wave import CpuWave, Variant
from lanewise.engines.translation import translating
from lanewise.ir import Pointer, u32
from lanewise.isa.descriptor import Descriptor
from lanewise.isa.forms.registry import execute, is_idle
from lanewise.isa.instruction import NULL_INDEX, File, Instruction, Operand, Unit
from lanewise.isa.kernel import Kernel
from lanewise.isa.startup import Start, start_wave

_shared: dict[Hashable, ir.Library] = {}


def shared_handler(
    variant: Variant, kernel: Kernel, instruction: Instruction
) -> tuple[ir.Library, list[Operand]]:
    """The handler for this instruction's shape, and the operands that its step must hold, in slot order."""
    slotted: list[Operand] = []
    shape = () if is_idle(instruction) and not variant.observers else _shape(instruction, slotted)
    key = (shape, *variant[:-1], *map(type, variant.observers))
    if key not in _shared:
        with translating(kernel, instruction):
            _shared[key] = _compile_run(variant, [_template(instruction, [])])
    return _shared[key], slotted


def fused_handler(variant: Variant, instructions: Sequence[Instruction]) -> ir.Library:
    """A handler for the first step of a straight run, which does the work of them all."""
    return _compile_run(variant, instructions)


@functools.cache
def start_handler(variant: Variant, descriptor: Descriptor) -> ir.Library:
    def start(wave: CpuWave, step: Step) -> None:
        launch, workgroup = wave.launch, wave.workgroup
        wave.begin_step(Instruction("start", "", Unit.CONTROL), step)
        (width, height, depth), (x, y, z) = (
            [(array + 4 * axis).load(u32) for axis in range(3)] for array in (launch.block, workgroup.id)
        )
        addresses = launch.kernarg_address, launch.dispatch_address
        start_wave(
            wave,
            descriptor,
            Start(*addresses, launch.scratch_bytes, (width, height, depth), (x, y, z), wave.state.index),
        )

    return _compile(variant, start)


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
    return operand._replace(file=file, index=0, value=0, slot=len(slotted) - 1)


def _shape(instruction: Instruction, slotted: list[Operand]) -> Hashable:
    """Equal for instructions with equal templates, and quicker to make."""
    return (
        instruction.mnemonic,
        instruction.encoding,
        instruction.mode,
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
