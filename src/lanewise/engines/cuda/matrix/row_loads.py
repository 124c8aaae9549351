"""A or B straight from LDS into mma's arrangement, by `ldmatrix`.

It takes the address of 16 bytes from each thread, as the chip's widest load does, and deals the four dwords
to four neighbouring threads. It is emitted beside the plain load, which LLVM drops if nothing else reads it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lanewise import ir
from lanewise.engines.cuda import warp
from lanewise.engines.cuda.matrix.fragments import COPY, Arrangement, rearrange
from lanewise.host.ptx import THREAD_BITS
from lanewise.ir import Bool, Fragment, Pointer, Variable, u32
from lanewise.isa.effects import Effects, registers_of
from lanewise.isa.instruction import Instruction
from lanewise.isa.kernel import Kernel

ROW_DWORDS = 4
_MNEMONICS = ("ds_read_b128", "ds_load_b128")
_AS_LOADED = Arrangement(tuple(("thread", bit) for bit in range(THREAD_BITS)), (("dword", 0), ("dword", 1)))

Feeds = dict[tuple[Instruction, str], list[Instruction]]
"""For a matrix instruction and `a` or `b`, the loads earlier in its block that fill all of that operand."""


def find_feeds(kernel: Kernel, effects: Mapping[Instruction, Effects]) -> Feeds:
    feeds: Feeds = {}
    for block in kernel.blocks.values():
        held: dict[int, Instruction] = {}
        for instruction in block.instructions:
            found = effects[instruction]
            for name, role in ("a", "src0"), ("b", "src1"):
                # Codes of six bits span dwords, and scales are applied in the chip's arrangement.
                if (
                    found.matrix
                    and not found.matrix.scale_run
                    and 32 % found.matrix.operands[name].format.bits == 0
                ):
                    first, dwords = instruction.operands[role].index, found.matrix.operands[name].registers
                    rows = range(first, first + dwords, ROW_DWORDS)
                    if dwords % ROW_DWORDS == 0 and all(row in held for row in rows):
                        feeds[instruction, name] = [held[row] for row in rows]
            held = {
                row: load
                for row, load in held.items()
                if found.writes.isdisjoint(registers_of(load.operands["dst"]))
            }
            if instruction.mnemonic in _MNEMONICS and not instruction.skippable:
                held[instruction.operands["dst"].index] = instruction
    return feeds


def dealt(arrangement: Arrangement, first_dword_bit: int) -> Arrangement:
    """What ldmatrix makes of it. The two register bits from this one on count a row's dwords."""
    thread, register, end = *arrangement, first_dword_bit + 2
    return Arrangement(
        (*register[first_dword_bit:end], *thread[:3]),
        (*register[:first_dword_bit], *thread[3:], *register[end:]),
    )


class RowLoad(NamedTuple):
    """One slot's part of a load."""

    place: Pointer
    is_plain: Bool
    """Whether this lane is active, and its address aligned and inside the LDS."""
    loaded: Sequence[u32]
    after: Fragment

    def deal(self, chip: Arrangement, thread: u32) -> list[u32]:
        """If the warp's upper half holds copies, only the lower half's rows are read."""
        count = ROW_DWORDS >> (chip.thread[-1][0] == COPY)
        with self.after.extend():
            words = [Variable(u32(0)) for _ in range(count)]
            with ir.when(warp.anywhere(~self.is_plain)) as unusual:
                for word, value in zip(
                    words, rearrange(self.loaded, _AS_LOADED, dealt(_AS_LOADED, 0), thread), strict=False
                ):
                    word.value = value
            with unusual.otherwise():
                name = f"llvm.nvvm.ldmatrix.sync.aligned.m8n8.x{count}.b16.p3"
                for word, value in zip(words, ir.call_many(name, u32, count, self.place), strict=True):
                    word.value = value
            return [word.value for word in words] * (ROW_DWORDS // count)
