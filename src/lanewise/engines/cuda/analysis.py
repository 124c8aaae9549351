"""What is known of a kernel before any of it is emitted."""

from enum import Enum, auto

from lanewise.engines.cuda import dataflow
from lanewise.engines.cuda.matrix.tiles import Tiling
from lanewise.engines.cuda.unseen import unseen_results
from lanewise.engines.translation import translating
from lanewise.isa.effects import Effects, Register, effects
from lanewise.isa.instruction import EXEC_INDEX, NULL_INDEX, File, Instruction
from lanewise.isa.kernel import Kernel
from lanewise.isa.meanings.memory.addressing import is_coherent
from lanewise.isa.wave import Space

_EXEC = {Register(File.SCALAR, EXEC_INDEX), Register(File.SCALAR, EXEC_INDEX + 1)}


class Fact(Enum):
    """Each has held, on every path, since the wave started."""

    EXEC_UNTOUCHED = auto()
    KERNARG_POINTER_UNTOUCHED = auto()
    NO_GLOBAL_STORE = auto()


class Analysis:
    def __init__(self, kernel: Kernel, exact: bool) -> None:
        self.effects: dict[Instruction, Effects] = {}
        for instruction in kernel.instructions:
            with translating(kernel, instruction):
                self.effects[instruction] = effects(instruction, kernel.target, kernel.wave_size)
        names = [name for name, dwords in kernel.descriptor.user_sgprs for _ in range(dwords)]
        self._kernarg = {
            Register(File.SCALAR, n) for n, name in enumerate(names) if name == "kernarg_segment_ptr"
        }
        self.tiling = Tiling(kernel, self.effects, exact)
        self.facts = dataflow.forward(kernel, set(Fact), set(Fact), self.facts_after)
        """At the start of each block."""
        self.unseen_results = unseen_results(kernel, self.effects)
        self.closing_edges = dataflow.closing_edges(kernel)
        self.signals_through_memory = any(
            Space.GLOBAL in found.loads | found.stores and (is_coherent(each) or "_atomic_" in each.mnemonic)
            for each, found in self.effects.items()
        )

    def facts_after(self, facts: set[Fact], instruction: Instruction) -> set[Fact]:
        found = self.effects[instruction]
        if not _EXEC.isdisjoint(found.writes):
            facts = facts - {Fact.EXEC_UNTOUCHED}
        if not self._kernarg.isdisjoint(found.writes):
            facts = facts - {Fact.KERNARG_POINTER_UNTOUCHED}
        return facts - {Fact.NO_GLOBAL_STORE} if Space.GLOBAL in found.stores else facts

    def argument_offset(self, instruction: Instruction, facts: set[Fact]) -> int | None:
        """Where among the kernel's arguments a scalar load starts, if that is certain."""
        is_load = instruction.mnemonic.startswith("s_load_") and Fact.KERNARG_POINTER_UNTOUCHED in facts
        if is_load and self.effects[instruction].reads == self._kernarg:
            offset, more = instruction.operands["offset"], instruction.operands.get("soffset")
            return offset.value if more is None or more.index == NULL_INDEX else None
        return None
