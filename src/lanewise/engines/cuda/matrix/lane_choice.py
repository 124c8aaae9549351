"""Choose which thread holds which lane, for the fewest cycles of shuffles and memory accesses."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from lanewise.engines.cuda import dataflow
from lanewise.engines.cuda.matrix import tensor_cores, traffic
from lanewise.engines.cuda.matrix.fragments import COPY, shuffle_count
from lanewise.engines.cuda.matrix.row_loads import Feeds
from lanewise.engines.cuda.matrix.tensor_cores import Layouts, Plan, layouts_of
from lanewise.engines.cuda.warp import LaneMap
from lanewise.isa.effects import Effects, Register, registers_of
from lanewise.isa.instruction import Instruction
from lanewise.isa.kernel import Kernel
from lanewise.matrix import MatrixOp

# With the selects around it.
_SHUFFLE_CYCLES = 2
# Accumulators move only outside loops.
_ACCUMULATOR_WEIGHT = 1 / 64


class _Use(NamedTuple):
    operand: str
    from_rows: bool = False


def choose(
    kernel: Kernel, effects: Mapping[Instruction, Effects], ops: Collection[MatrixOp], feeds: Feeds
) -> tuple[LaneMap, dict[MatrixOp, Plan]]:
    """`ops` are those that go to tensor cores."""
    in_order = LaneMap.in_order(kernel.wave_size)
    if not ops:
        return in_order, {}
    hot = [each for start in dataflow.blocks_in_loops(kernel) for each in kernel.blocks[start].instructions]
    is_looping = any(effects[each].matrix in ops for each in hot)
    uses = _count_uses(hot if is_looping else kernel.instructions, effects, ops, feeds)
    candidates = [LaneMap(bits) for bits in itertools.permutations(in_order.lane_bits)]
    cycles = np.zeros(len(candidates))
    for layouts, counts in uses.items():
        cycles += [_best_plan(layouts, each, counts)[0] for each in candidates]
    if is_looping:
        for pattern, count in traffic.patterns(kernel, effects, set(hot)).items():
            cycles += count * traffic.cycles(pattern, candidates)
    best = candidates[int(cycles.argmin())]
    return best, {op: _best_plan(layouts_of(op), best, uses[layouts_of(op)])[1] for op in ops}


def _best_plan(layouts: Layouts, lane_map: LaneMap, uses: Counter[_Use]) -> tuple[float, Plan]:
    def cycles(plan: Plan) -> float:
        total = uses[_Use("d")] * _ACCUMULATOR_WEIGHT * shuffle_count(*plan.d)
        for name, move in ("a", plan.a), ("b", plan.b):
            plain = shuffle_count(*move)
            total += uses[_Use(name)] * plain
            if count := uses[_Use(name, True)]:
                # ldmatrix does not read the rows of an upper half that holds copies.
                spared = (move.chip.thread[-1][0] == COPY) * 2 ** len(move.mma.register) / _SHUFFLE_CYCLES
                dealt = shuffle_count(plan.dealt[name], move.mma)
                total += count * (dealt - spared if dealt < plain else plain)
        return total * _SHUFFLE_CYCLES

    choices = dict.fromkeys(["", "".join(name for name in "ab" if uses[_Use(name, True)])])
    best = min((tensor_cores.plan(layouts, lane_map, from_rows) for from_rows in choices), key=cycles)
    return cycles(best), best


def _count_uses(
    instructions: Collection[Instruction],
    effects: Mapping[Instruction, Effects],
    ops: Collection[MatrixOp],
    feeds: Feeds,
) -> defaultdict[Layouts, Counter[_Use]]:
    """How often each operand holds something new."""
    counts: defaultdict[Layouts, Counter[_Use]] = defaultdict(Counter)
    ready: set[frozenset[Register]] = set()
    for instruction in instructions:
        found = effects[instruction]
        if found.matrix and found.matrix in ops:
            uses = counts[layouts_of(found.matrix)]
            uses[_Use("d")] += 1
            for name, role in ("a", "src0"), ("b", "src1"):
                registers = frozenset(registers_of(instruction.operands[role]))
                uses[_Use(name, (instruction, name) in feeds)] += registers not in ready
                ready.add(registers)
        ready = {registers for registers in ready if registers.isdisjoint(found.writes)}
    return counts
