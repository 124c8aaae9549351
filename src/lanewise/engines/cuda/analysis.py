"""What holds on entry to each block of a kernel, whatever path led there."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, TypeVar

from lanewise.engines.cuda.tensor_cores import Move, best_lane_map, check_supported, plan
from lanewise.engines.translation import translating
from lanewise.isa.effects import Effects, Register, effects
from lanewise.isa.instruction import EXEC_INDEX, File, Instruction
from lanewise.isa.kernel import Kernel

Fact = TypeVar("Fact")
_EXEC = {Register(File.SCALAR, EXEC_INDEX), Register(File.SCALAR, EXEC_INDEX + 1)}


class Tile(NamedTuple):
    """Accumulator registers that hold their values as mma arranges them, and not as the chip does."""

    first: int
    dwords: int
    move: Move

    def overlaps(self, registers: Collection[Register]) -> bool:
        return any(Register(File.VECTOR, self.first + n) in registers for n in range(self.dwords))


class Analysis:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.effects: dict[Instruction, Effects] = {}
        for instruction in kernel.instructions:
            with translating(kernel, instruction):
                found = self.effects[instruction] = effects(instruction, kernel.target, kernel.wave_size)
                if found.matrix:
                    check_supported(found.matrix)
        ops = frozenset(found.matrix for found in self.effects.values() if found.matrix)
        self.lane_map = best_lane_map(ops, kernel.wave_size)
        self.plans = {op: plan(op, self.lane_map) for op in ops}

        self._successors = {start: block.successors for start, block in kernel.blocks.items()}
        self._predecessors: dict[int, list[int]] = {start: [] for start in kernel.blocks}
        for start, successors in self._successors.items():
            for successor in successors:
                self._predecessors[successor].append(start)

        self.exec_untouched = self._forward(
            {True}, {True}, lambda facts, i: set() if self.writes_exec(i) else facts
        )
        """Empty for a block if EXEC may have changed since the wave started."""
        self.tiles = self._tiles_on_entry()

    def writes_exec(self, instruction: Instruction) -> bool:
        return not _EXEC.isdisjoint(self.effects[instruction].writes)

    def tile(self, instruction: Instruction, role: str) -> Tile | None:
        """For a matrix instruction, its `dst` or its `src2` as a tile."""
        op, operand = self.effects[instruction].matrix, instruction.operands.get(role)
        if op is None or operand is None or operand.file is not File.VECTOR:
            return None
        return Tile(operand.index, operand.dwords, self.plans[op].d)

    def _tiles_on_entry(self) -> dict[int, set[Tile]]:
        """A tile stays in mma's arrangement across a block's start if it will be accumulated into again.

        Going back to the chip's arrangement changes NaNs, so the registers must also be sure to hold sums:
        either they do already, or they are accumulated into before anything else uses them.
        """
        every = {tile for instruction in self.effects if (tile := self.tile(instruction, "dst"))}

        def untouched(tiles: set[Tile], instruction: Instruction) -> set[Tile]:
            touched = self.effects[instruction].reads | self.effects[instruction].writes
            return {tile for tile in tiles if not tile.overlaps(touched)}

        def made(tiles: set[Tile], instruction: Instruction) -> set[Tile]:
            result = self.tile(instruction, "dst")
            return untouched(tiles, instruction) | ({result} if result else set())

        def wanted(tiles: set[Tile], instruction: Instruction) -> set[Tile]:
            in_place = self.tile(instruction, "dst") == self.tile(instruction, "src2")
            return made(tiles, instruction) if in_place else untouched(tiles, instruction)

        hold_sums = self._forward(set(), every, made)
        perhaps_wanted = self._backward(set(), wanted, set.union)
        surely_wanted = self._backward(every, wanted, set.intersection)
        return {
            start: perhaps_wanted[start] & (hold_sums[start] | surely_wanted[start]) for start in hold_sums
        }

    def _forward(
        self, at_entry: set[Fact], every: set[Fact], step: Callable[[set[Fact], Instruction], set[Fact]]
    ) -> dict[int, set[Fact]]:
        """The facts that hold at each block's start on all paths."""
        blocks = self._kernel.blocks
        facts = {start: at_entry if start == self._kernel.entry else every for start in blocks}
        pending = dict.fromkeys(reversed(list(blocks)))
        while pending:
            start, _ = pending.popitem()
            after = _through(facts[start], blocks[start].instructions, step)
            for successor in self._successors[start]:
                if not facts[successor] <= after:
                    facts[successor] = facts[successor] & after
                    pending[successor] = None
        return facts

    def _backward(
        self,
        initial: set[Fact],
        step: Callable[[set[Fact], Instruction], set[Fact]],
        merge: Callable[..., set[Fact]],
    ) -> Mapping[int, set[Fact]]:
        blocks = self._kernel.blocks
        facts = dict.fromkeys(blocks, initial)
        pending = dict.fromkeys(blocks)
        while pending:
            start, _ = pending.popitem()
            following = [facts[successor] for successor in self._successors[start]]
            before = _through(
                merge(*following) if following else set(), blocks[start].instructions[::-1], step
            )
            if before != facts[start]:
                facts[start] = before
                pending.update(dict.fromkeys(self._predecessors[start]))
        return facts


def _through(
    facts: set[Fact], instructions: Sequence[Instruction], step: Callable[[set[Fact], Instruction], set[Fact]]
) -> set[Fact]:
    for instruction in instructions:
        facts = step(facts, instruction)
    return facts
