"""Pairs of instructions that some path brings too close together. A compiler leaves none."""

from collections.abc import Iterator
from typing import NamedTuple

from lanewise.checks import registers
from lanewise.checks.hazards.rules import RULES, Need
from lanewise.isa.instruction import Flow, Instruction, Unit
from lanewise.isa.kernel import Kernel

FAR = 1 << 8
"""Longer than any need."""


class Suspect(NamedTuple):
    first: int
    second: int
    need: Need


def find(kernel: Kernel) -> tuple[list[Suspect], dict[int, int]]:
    """The longest needs come first. The lengths are those of all instructions within a suspect's reach."""
    instructions, rules = kernel.instructions, RULES[kernel.target]
    if not any(instruction.unit is Unit.MATRIX for instruction in instructions):
        return [], {}
    index_at = {instruction.address: index for index, instruction in enumerate(instructions)}
    following = [[index_at[address] for address in _successors(each)] for each in instructions]
    lengths = [rules.length(each) if following[at] else FAR for at, each in enumerate(instructions)]
    matrix_results = [registers.results(each) if each.unit is Unit.MATRIX else 0 for each in instructions]

    def within_reach(start: int, reach: int) -> set[tuple[int, int, int]]:
        """An instruction, its distance, and the results of the matrix instructions on the way."""
        reached = {(index, 0, 0) for index in following[start]}
        pending = list(reached)
        while pending:
            index, distance, covered = pending.pop()
            if distance + lengths[index] < reach:
                for successor in following[index]:
                    step = (successor, distance + lengths[index], covered | matrix_results[index])
                    if step not in reached:
                        reached.add(step)
                        pending.append(step)
        return reached

    suspects: set[Suspect] = set()
    watched: set[int] = set()
    for start, first in enumerate(instructions):
        if not (reach := rules.reach(first)):
            continue
        reached = within_reach(start, reach)
        if found := {
            Suspect(start, index, need)
            for index, distance, covered in reached
            if matrix_results[start] or matrix_results[index]
            for need in rules.needs(first, instructions[index])
            if distance < need.distance and not need.operand & covered
        }:
            suspects |= found
            watched |= {start, *(index for index, _, _ in reached)}
    ordered = sorted(suspects, key=lambda each: (-each.need.distance, -each.first, each))
    return ordered, {index: lengths[index] for index in watched}


def _successors(instruction: Instruction) -> Iterator[int]:
    """Like LLVM, it does not look across calls and returns."""
    if instruction.flow in (Flow.NEXT, Flow.BRANCH):
        yield instruction.address + instruction.size
    if instruction.flow in (Flow.JUMP, Flow.BRANCH) and instruction.destination is not None:
        yield instruction.destination
