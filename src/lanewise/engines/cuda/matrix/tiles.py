"""Which of a kernel's matrix instructions use tensor cores, and where their sums stay as mma has them."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from lanewise.engines.cuda import dataflow
from lanewise.engines.cuda.matrix import tensor_cores
from lanewise.engines.cuda.matrix.lane_choice import choose
from lanewise.engines.cuda.matrix.row_loads import find_feeds
from lanewise.engines.cuda.matrix.tensor_cores import Move
from lanewise.engines.translation import translating
from lanewise.isa.effects import Effects, Register
from lanewise.isa.instruction import File, Instruction
from lanewise.isa.kernel import Kernel
from lanewise.matrix import MatrixOp
from lanewise.matrix.accumulation import Rule
from lanewise.matrix.rules import clamps_specials, exact_rule


class Tile(NamedTuple):
    """Accumulator registers that hold their values as mma arranges them, and not as the chip does."""

    first: int
    dwords: int
    move: Move
    holds_floats: bool

    def overlaps(self, registers: Collection[Register]) -> bool:
        return any(Register(File.VECTOR, self.first + n) in registers for n in range(self.dwords))


class Tiling:
    def __init__(self, kernel: Kernel, effects: Mapping[Instruction, Effects], exact: bool) -> None:
        self._kernel, self._effects = kernel, effects
        self.rules: dict[MatrixOp, Rule | None] = {}
        for instruction, found in effects.items():
            if found.matrix:
                with translating(kernel, instruction):
                    self.rules[found.matrix] = exact_rule(found.matrix) if exact else None
        ops = frozenset(op for op, rule in self.rules.items() if not rule and tensor_cores.fits(op))
        self.feeds = {
            key: loads for key, loads in find_feeds(kernel, effects).items() if effects[key[0]].matrix in ops
        }
        self.row_loads = {load for loads in self.feeds.values() for load in loads}
        self.lane_map, self.plans = choose(kernel, effects, ops, self.feeds)
        self.on_entry = self._tiles_on_entry()
        """By block."""

    def keeps_tiles(self, op: MatrixOp) -> bool:
        """Whether mma's sums are D as they stand, and C needs no conversion."""
        changed = op.abs_c or op.negate_c or op.clamp or clamps_specials(op)
        return op in self.plans and op.c.format.bits == op.d.format.bits == 32 and not changed

    def tile_at(self, op: MatrixOp, first: int) -> Tile:
        return Tile(first, op.d.registers, self.plans[op].d, not op.d.format.is_integer)

    def tile(self, instruction: Instruction, role: str) -> Tile | None:
        """For a matrix instruction, its `dst` or its `src2` as a tile."""
        op, operand = self._effects[instruction].matrix, instruction.operands.get(role)
        if op is None or operand is None or operand.file is not File.VECTOR or not self.keeps_tiles(op):
            return None
        return self.tile_at(op, operand.index)

    def _tiles_on_entry(self) -> dict[int, set[Tile]]:
        """A tile stays in mma's arrangement across a block's start if it will be accumulated into again.

        Going back to the chip's arrangement changes NaNs, so the registers must also be sure to hold sums:
        either they do already, or they are accumulated into before anything else uses them.
        """
        every = {tile for instruction in self._effects if (tile := self.tile(instruction, "dst"))}

        def untouched(tiles: set[Tile], instruction: Instruction) -> set[Tile]:
            touched = self._effects[instruction].reads | self._effects[instruction].writes
            return {tile for tile in tiles if not tile.overlaps(touched)}

        def made(tiles: set[Tile], instruction: Instruction) -> set[Tile]:
            result = self.tile(instruction, "dst")
            return untouched(tiles, instruction) | ({result} if result else set())

        def wanted(tiles: set[Tile], instruction: Instruction) -> set[Tile]:
            addend = self.tile(instruction, "src2")
            in_place = self.tile(instruction, "dst") == addend
            return made(tiles, instruction) if in_place else untouched(tiles, instruction)

        hold_sums = dataflow.forward(self._kernel, set(), every, made)
        perhaps_wanted = dataflow.backward(self._kernel, set[Tile](), set(), wanted, set.union)
        surely_wanted = dataflow.backward(self._kernel, every, set(), wanted, set.intersection)
        return {
            start: perhaps_wanted[start] & (hold_sums[start] | surely_wanted[start]) for start in hold_sums
        }
