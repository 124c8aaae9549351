"""Tell from a kernel's code what each instruction means to the checkers."""

import functools
import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from lanewise import ir
from lanewise.checks.memory import idioms
from lanewise.checks.memory.state import BARRIER_IN_M0, Habit, Plan, Role, Trait
from lanewise.checks.memory.tracer import compile_tracer
from lanewise.engines.cpu.handlers import shape_of
from lanewise.engines.cpu.wave import Variant
from lanewise.isa.effects import effects
from lanewise.isa.forms.registry import is_idle, meaning_of
from lanewise.isa.instruction import File, Flow, Instruction, Unit
from lanewise.isa.kernel import Kernel
from lanewise.isa.meanings import barriers, control
from lanewise.isa.meanings.memory.addressing import is_coherent
from lanewise.isa.wave import Space

_MEMORY_UNITS = (Unit.SCALAR_MEMORY, Unit.VECTOR_MEMORY, Unit.LDS)
_FENCES = {"buffer_wbl2": Role.RELEASE, "s_wait_storecnt": Role.RELEASE, "buffer_gl1_inv": Role.ACQUIRE}
"""Each stands for all that share its meaning."""
_SIGNALS = {barriers.WORKGROUP: Role.SIGNAL, barriers.CLUSTER: Role.CLUSTER_SIGNAL}
_WAITS = {barriers.WORKGROUP: Role.WAIT, barriers.CLUSTER: Role.CLUSTER_WAIT}
_LISTENING = {Space.LDS: Habit.LISTENS_IN_LDS, Space.GLOBAL: Habit.LISTENS_GLOBALLY}
_UNUSUAL = Trait.MOVES | Trait.WORKGROUP_SCOPE | Trait.SEEDS | Trait.LISTENS
_BY_NAME = {
    Trait.FLOAT: re.compile("_b?f(16|32|64)"),
    Trait.ARITHMETIC: re.compile("_(b?f(16|32|64)|add|sub|mul|mad|min|max|dot|mfma|wmma)"),
    Trait.COMPARES: re.compile("[sv]_cmp"),
    Trait.PICKS: re.compile("[sv]_(min|max|med)"),
    Trait.EXCHANGES: re.compile("(atomic_|ds_)(cmp|swap|wrxchg|storexchg)"),
    Trait.SWAPS: re.compile("(atomic_|ds_)(swap|wrxchg|storexchg)"),
}


class _Shape(NamedTuple):
    tracer: ir.Library
    spaces: set[Space]
    traits: Trait


_shapes: dict[Hashable, _Shape | None] = {}


class Plans:
    def __init__(self, kernel: Kernel, variant: Variant) -> None:
        instructions = kernel.instructions
        shapes = [_memory_shape(variant, each) for each in instructions]
        loads = {
            number for number, shape in enumerate(shapes) if shape and idioms.is_load(instructions[number])
        }
        stores = {number for number, shape in enumerate(shapes) if shape} - loads
        polls, seeds = idioms.polls(kernel, loads, stores), idioms.seeds(kernel, loads)
        self.habits = Habit.UNMARKED_STORES if idioms.has_unmarked_stores(kernel) else Habit(0)
        rows = []
        for number, (instruction, shape) in enumerate(zip(instructions, shapes, strict=True)):
            if shape is None:
                rows.append(
                    (0, _role(instruction), named_traits(instruction), _named_barrier(instruction), 0)
                )
                continue
            traits = shape.traits | (Trait.POLLS | Trait.LISTENS if number in polls else 0)
            traits |= Trait.SEEDS if number in seeds else 0
            self.habits |= _habits(shape.spaces, traits)
            rows.append((shape.tracer.address("tracer"), Role.ACCESS, traits, 0, 0))
        self.rows = np.array(rows, Plan.dtype)
        if np.isin(self.rows["role"], (Role.NAMED_SIGNAL, Role.NAMED_WAIT)).any():
            self.habits |= Habit.NAMES_BARRIERS
        self.supervised: list[int] = np.flatnonzero(self.rows["role"] > Role.COMPUTE).tolist()
        self.vouchable = {
            number
            for number, shape in enumerate(shapes)
            if shape and not self._may_synchronise(shape.spaces, Trait(rows[number][2]), number in stores)
        }
        """The accesses that a trace may hold."""

    def _may_synchronise(self, spaces: set[Space], traits: Trait, stores: bool) -> bool:
        is_heard = any(space in spaces and self.habits & habit for space, habit in _LISTENING.items())
        return bool(traits & _UNUSUAL) or (stores and is_heard)


def named_traits(instruction: Instruction) -> Trait:
    return _traits_of(instruction.mnemonic)


@functools.cache
def _traits_of(mnemonic: str) -> Trait:
    return Trait(sum(trait for trait, name in _BY_NAME.items() if name.search(mnemonic)))


def _memory_shape(variant: Variant, instruction: Instruction) -> _Shape | None:
    if instruction.unit not in _MEMORY_UNITS:
        return None
    key = variant, shape_of(instruction)
    if key not in _shapes:
        found = effects(instruction, variant.target, variant.wave_size)
        _shapes[key] = None
        if spaces := found.loads | found.stores:
            traits = _access_traits(instruction, bool(found.loads), bool(found.stores))
            _shapes[key] = _Shape(compile_tracer(variant, instruction), spaces, traits)
    return _shapes[key]


def _access_traits(instruction: Instruction, loads: bool, stores: bool) -> Trait:
    traits, operands = named_traits(instruction), instruction.operands
    if instruction.unit is Unit.SCALAR_MEMORY and not stores:
        traits |= Trait.SCALAR
    if loads and stores and "load" not in instruction.mnemonic and "_from_" not in instruction.mnemonic:
        return traits | (Trait.LISTENS if "dst" in operands and Trait.FLOAT not in traits else 0)
    if loads and stores:
        traits |= Trait.MOVES
    elif (operands.get("dst") or operands["data"]).dwords <= 2:
        traits |= Trait.NARROW
    # gfx11 marks a volatile store with dlc alone.
    if is_coherent(instruction) or (stores and not loads and instruction.modifier("dlc")):
        traits |= Trait.DEVICE_SCOPE | Trait.WORKGROUP_SCOPE
    elif instruction.modifier("sc0") or instruction.modifier("scope"):
        traits |= Trait.WORKGROUP_SCOPE
    return traits | (Trait.LISTENS if Trait.WORKGROUP_SCOPE in traits and not stores else 0)


def _habits(spaces: set[Space], traits: Trait) -> Habit:
    habits = Habit(0)
    if Space.LDS in spaces and Trait.LISTENS in traits:
        habits |= Habit.LISTENS_IN_LDS | (Habit.POLLS_IN_LDS if Trait.POLLS in traits else 0)
    if Space.GLOBAL in spaces and Trait.LISTENS in traits:
        habits |= Habit.LISTENS_GLOBALLY | (Habit.POLLS_GLOBALLY if Trait.POLLS in traits else 0)
        if Trait.POLLS in traits and Trait.WORKGROUP_SCOPE not in traits:
            habits |= Habit.UNMARKED_STORES
    return habits


def _role(instruction: Instruction) -> Role:
    if is_idle(instruction):
        return Role.OTHER
    meaning, number = meaning_of(instruction.mnemonic), instruction.modifier("simm16")
    if meaning is control.scoped_fence:
        if instruction.mnemonic.startswith("global_wb"):
            return Role.RELEASE
        return Role.ACQUIRE if is_coherent(instruction) else Role.OTHER
    for fence, role in _FENCES.items():
        if meaning is meaning_of(fence):
            return role
    if meaning is barriers.barrier:
        return Role.BARRIER
    if meaning is barriers.signal:
        return _SIGNALS.get(number, Role.NAMED_SIGNAL)
    if meaning is barriers.wait:
        return _WAITS.get(number, Role.NAMED_WAIT)
    if meaning is control.end:
        return Role.END
    is_inert = instruction.unit is Unit.CONTROL and instruction.flow in (Flow.NEXT, Flow.END)
    return Role.OTHER if is_inert else Role.COMPUTE


def _named_barrier(instruction: Instruction) -> int:
    if instruction.mnemonic != "s_barrier_signal":
        return 0
    source = instruction.operands["src0"]
    return source.value & 0xFFFF if source.file is File.CONSTANT else BARRIER_IN_M0
