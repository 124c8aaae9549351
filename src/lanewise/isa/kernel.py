"""One kernel of a code object: how it starts, what it takes, and its instructions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from lanewise.isa.descriptor import Descriptor
from lanewise.isa.instruction import Instruction
from lanewise.targets import Target

if TYPE_CHECKING:
    from lanewise.isa.code_object import CodeObject


class Argument(NamedTuple):
    name: str
    """Empty where the compiler left it out."""
    offset: int
    size: int
    kind: str
    """The metadata's `value_kind`, such as `by_value`, `global_buffer` or `hidden_block_count_x`."""

    @property
    def is_pointer(self) -> bool:
        return self.kind == "global_buffer"


class Block(NamedTuple):
    """Instructions that are entered only at the first and left only after the last."""

    instructions: tuple[Instruction, ...]
    successors: tuple[int, ...]
    """Where execution can go next. A call has its callees, and the block that they return to."""


class Program(NamedTuple):
    instructions: tuple[Instruction, ...]
    blocks: Mapping[int, Block]
    indirect_targets: frozenset[int]


@dataclass(frozen=True, eq=False, repr=False)
class Kernel:
    name: str
    """Its symbol."""
    plain_name: str
    """As its source has it, for messages."""
    code_object: "CodeObject"
    descriptor: Descriptor
    entry: int
    """The address of the first instruction to run, once any preloaded arguments are in their SGPRs."""
    arguments: tuple[Argument, ...]
    hidden_arguments: tuple[Argument, ...]
    kernarg_bytes: int
    max_workgroup_threads: int
    required_block: tuple[int, ...] | None = None

    @property
    def target(self) -> Target:
        return self.code_object.target

    @property
    def wave_size(self) -> int:
        return self.descriptor.wave_size

    @cached_property
    def explicit_bytes(self) -> int:
        return max((argument.offset + argument.size for argument in self.arguments), default=0)

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        """Those that can be reached from the entry, callees included, in address order."""
        return self._program.instructions

    @property
    def blocks(self) -> Mapping[int, Block]:
        """By their first address, in that order."""
        return self._program.blocks

    @property
    def indirect_targets(self) -> frozenset[int]:
        """The addresses that an s_setpc or s_swappc may reach."""
        return self._program.indirect_targets

    @cached_property
    def _program(self) -> Program:
        from lanewise.isa.control_flow import trace

        return trace(self)

    def __repr__(self) -> str:
        return f"<kernel {self.name} for {self.target}>"
