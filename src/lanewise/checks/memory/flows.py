"""The registers through which each instruction can pass an undefined value.

Finding them is slow, and most kernels never load such a value. So native code asks for them when it does.
"""

import ctypes
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from lanewise.checks.memory.plans import named_traits
from lanewise.checks.memory.state import Flow, Trait, Use
from lanewise.engines.cpu.handlers import unlinked_steps
from lanewise.engines.cpu.state import LONGEST_OPERAND_DWORDS, ZERO_INDEX
from lanewise.engines.cpu.wave import Variant
from lanewise.host.arrays import address_of
from lanewise.isa.effects import SCC, Register, effects, registers_of
from lanewise.isa.forms.dpp import uses_dpp
from lanewise.isa.instruction import File, Instruction, Operand, Unit
from lanewise.isa.kernel import Kernel
from lanewise.isa.wave import VECTOR_REGISTER_COUNT

SCC_NUMBER = ZERO_INDEX
FIRST_VECTOR = SCC_NUMBER + 1
REGISTER_COUNT = FIRST_VECTOR + VECTOR_REGISTER_COUNT + LONGEST_OPERAND_DWORDS
_ALL_BITS = 0xFFFF_FFFF


class Flows:
    def __init__(self, kernel: Kernel, variant: Variant) -> None:
        self._handlers = unlinked_steps(variant, kernel)["handler"].copy()
        self._lock = threading.Lock()
        self._tables: tuple[Any, Any] | None = None

    def address(self, kernel: Kernel) -> int:
        with self._lock:
            if self._tables is None:
                self._tables = self._make(kernel)
            return address_of(self._tables[0])

    def _make(self, kernel: Kernel) -> tuple[Any, Any]:
        uses: list[tuple[int, int]] = []
        known: dict[Instruction, tuple[int, int, int]] = {}
        rows = []
        for instruction in kernel.instructions:
            original = instruction.original or instruction
            if original not in known:
                reads, writes = _uses(kernel, instruction)
                known[original] = len(uses) * Use.dtype.itemsize, len(reads), len(reads) + len(writes)
                uses += reads + writes
            rows.append((0, *known[original]))
        flows, listed = np.array(rows, Flow.dtype), np.array([(0, 0), *uses], Use.dtype)
        flows["uses"] += np.uint64(address_of(listed) + Use.dtype.itemsize)
        flows["handler"] = self._handlers
        return flows, listed


class FlowRequest:
    """For one launch: a function that native code can call. No exception can pass through that."""

    def __init__(self, flows: Flows, kernel: Kernel) -> None:
        self.errors: list[BaseException] = []
        errors = self.errors

        def answer() -> int:
            try:
                return 0 if errors else flows.address(kernel)
            except BaseException as error:
                errors.append(error)
                return 0

        self._function = ctypes.CFUNCTYPE(ctypes.c_uint64)(answer)
        self.address = ctypes.c_void_p.from_buffer(self._function).value


def _uses(kernel: Kernel, instruction: Instruction) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    found = effects(instruction, kernel.target, kernel.wave_size)
    sources, results = _decisive_bits(instruction)
    reads, writes = (
        sorted((_number(register), bits.get(register, 0)) for register in registers)
        for registers, bits in ((found.reads, sources), (found.writes, results))
    )
    return reads, writes


def _number(register: Register) -> int:
    if register.file is File.CONDITION:
        return SCC_NUMBER
    return register.number + (FIRST_VECTOR if register.file is File.VECTOR else 0)


def _decisive_bits(instruction: Instruction) -> tuple[dict[Register, int], dict[Register, int]]:
    """Of the sources and the results of a comparison, a minimum or a maximum. A lane mask has none."""
    is_plain = not (uses_dpp(instruction) or instruction.pair or instruction.encoding == "vop3p")
    operands = instruction.operands
    if not (named_traits(instruction) & (Trait.COMPARES | Trait.PICKS) and is_plain):
        return {}, {}
    sources: dict[Register, int] = {}
    for role in operands.keys() & {"src0", "src1", "src2"}:
        for register, bits in _bits_of(instruction, operands[role]):
            sources[register] = sources.get(register, 0) | bits
    results = dict(_bits_of(instruction, operands["dst"])) if "dst" in operands else {}
    if instruction.unit is Unit.SALU:
        results[SCC] = 1
    return sources, results


def _bits_of(instruction: Instruction, operand: Operand) -> Iterator[tuple[Register, int]]:
    bits = 0xFFFF if instruction.mnemonic.endswith("16") else _ALL_BITS
    if operand.part:
        bits = (bits & (1 << operand.part.bits) - 1) << operand.part.start
    return ((register, bits) for register in registers_of(operand._replace(indexed=False)))
