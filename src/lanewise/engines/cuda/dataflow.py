"""What follows from the paths through a kernel's blocks."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from lanewise.isa.instruction import Instruction
from lanewise.isa.kernel import Kernel

Fact = TypeVar("Fact")
State = TypeVar("State")
Step = Callable[[set[Fact], Instruction], set[Fact]]


def forward(kernel: Kernel, at_entry: set[Fact], every: set[Fact], step: Step[Fact]) -> dict[int, set[Fact]]:
    """The facts that hold on all paths from the entry."""
    blocks = kernel.blocks
    facts = {start: at_entry if start == kernel.entry else every for start in blocks}
    pending = dict.fromkeys(reversed(list(blocks)))
    while pending:
        start, _ = pending.popitem()
        after = _through(facts[start], blocks[start].instructions, step)
        for successor in blocks[start].successors:
            if not facts[successor] <= after:
                facts[successor] = facts[successor] & after
                pending[successor] = None
    return facts


def backward(
    kernel: Kernel,
    initial: State,
    at_end: State,
    step: Callable[[State, Instruction], State],
    merge: Callable[..., State],
) -> dict[int, State]:
    blocks = kernel.blocks
    predecessors: dict[int, list[int]] = {start: [] for start in blocks}
    for start, block in blocks.items():
        for successor in block.successors:
            predecessors[successor].append(start)
    facts = dict.fromkeys(blocks, initial)
    pending = dict.fromkeys(blocks)
    while pending:
        start, _ = pending.popitem()
        following = [facts[successor] for successor in blocks[start].successors]
        before = _through(merge(*following) if following else at_end, blocks[start].instructions[::-1], step)
        if before != facts[start]:
            facts[start] = before
            pending.update(dict.fromkeys(predecessors[start]))
    return facts


def closing_edges(kernel: Kernel) -> set[tuple[int, int]]:
    """Pairs of blocks, such that every cycle goes from the first to the second of one."""
    edges, reached = set(), {kernel.entry}
    path = {kernel.entry: iter(kernel.blocks[kernel.entry].successors)}
    while path:
        start = next(reversed(path))
        successor = next(path[start], None)
        if successor is None:
            del path[start]
        elif successor in path:
            edges.add((start, successor))
        elif successor not in reached:
            reached.add(successor)
            path[successor] = iter(kernel.blocks[successor].successors)
    return edges


def blocks_in_loops(kernel: Kernel) -> list[int]:
    """And any that lie between two loops."""
    remaining = set(kernel.blocks)
    while True:
        entered = {successor for start in remaining for successor in kernel.blocks[start].successors}
        kept = {
            start
            for start in remaining & entered
            if not remaining.isdisjoint(kernel.blocks[start].successors)
        }
        if kept == remaining:
            return sorted(kept)
        remaining = kept


def _through(
    facts: State, instructions: Sequence[Instruction], step: Callable[[State, Instruction], State]
) -> State:
    for instruction in instructions:
        facts = step(facts, instruction)
    return facts
