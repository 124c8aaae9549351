"""gfx9's VSKIP bit, under which a wave issues no vector instruction.

Hand-written kernels set it from a mask of valid rows, to drop a store without a branch. It is known only
at run time, so the instructions that it may reach are marked, and the others pay nothing for it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from lanewise.isa.instruction import File, Instruction, Unit
from lanewise.isa.kernel import Block

_NEVER_SKIPPED = (Unit.SALU, Unit.SCALAR_MEMORY, Unit.CONTROL)


def with_skipping(blocks: Mapping[int, Block]) -> dict[int, Block]:
    """The blocks, with `skippable` set wherever some path may leave VSKIP on."""
    at_end = {start: _state_at_end(block) for start, block in blocks.items()}
    pending = [start for start in blocks if at_end[start]]
    entered_on: set[int] = set()
    while pending:
        fresh = set(blocks[pending.pop()].successors) - entered_on
        entered_on |= fresh
        pending += [start for start in fresh if at_end[start] is None]
    return {
        start: block._replace(instructions=tuple(_marked(block, start in entered_on)))
        for start, block in blocks.items()
    }


def _may_switch_on(switch: Instruction) -> bool:
    bits = switch.operands["src0"]
    return bits.file is not File.CONSTANT or bits.value != 0


def _state_at_end(block: Block) -> bool | None:
    """Whether VSKIP may be on, or None if the block leaves it as it was."""
    switches = (each for each in reversed(block.instructions) if each.mnemonic == "s_setvskip")
    return next(map(_may_switch_on, switches), None)


def _marked(block: Block, may_be_on: bool) -> Iterator[Instruction]:
    for instruction in block.instructions:
        if instruction.mnemonic == "s_setvskip":
            may_be_on = _may_switch_on(instruction)
        is_reached = may_be_on and instruction.unit not in _NEVER_SKIPPED
        yield replace(instruction, skippable=True) if is_reached else instruction
