"""How far apart a matrix instruction and one that depends on it must be, by LLVM's GCNHazardRecognizer."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from lanewise.checks import registers
from lanewise.isa.instruction import Instruction, Unit
from lanewise.targets import GFX942, GFX950, GFX1100, GFX1201, GFX1250, Target

_ALU = (Unit.VALU, Unit.TRANSCENDENTAL)
_MEMORY = (Unit.VECTOR_MEMORY, Unit.LDS)
_SHAPE = re.compile(r"_(\d+)x\d+x(\d+)(_\d+b)?_(\w+)")
_FP8_CODES, _FP4_CODE = (0, 1), 4


class Need(NamedTuple):
    distance: int
    registers: int
    """Those that both instructions touch. There may be none."""
    what: str
    """What the second does, with a place for the register's name."""
    operand: int = 0
    """The need lapses if another matrix instruction in between has its result there."""


class Rules(Protocol):
    unit: str
    """In which distances are counted."""
    filler: str

    def length(self, instruction: Instruction) -> int: ...

    def reach(self, first: Instruction) -> int:
        """No need that starts here is longer."""

    def needs(self, first: Instruction, second: Instruction) -> Iterator[Need]: ...

    def is_missed_by_llvm(self, second: Instruction) -> bool:
        """So the fault may be the compiler's."""


class _Mfma(NamedTuple):
    passes: int
    is_xdl: bool
    """It runs on the dot-product units, as all do but those with f32 and f64 inputs."""
    is_f64: bool


@functools.cache
def _mfma(mnemonic: str, has_fp8: bool, is_gfx950: bool) -> _Mfma:
    found = _SHAPE.search(mnemonic)
    assert found is not None
    m, _, blocks, inputs = found.groups()
    if inputs == "f64":
        return _Mfma(4 if m == "4" else 16 if is_gfx950 else 8, False, True)
    is_slow = bool(blocks) or inputs == "f32" or (inputs == "f8f6f4" and has_fp8)
    return _Mfma(2 if m == "4" else int(m) // 4 << is_slow, inputs != "f32", False)


def _addend_role(instruction: Instruction) -> str:
    """A sparse instruction adds to its destination, and has its indices in src2."""
    return "dst" if instruction.mnemonic.startswith(("v_smfmac", "v_swmmac")) else "src2"


class _MfmaRules:
    unit, filler = "wait state", "s_nop"

    def __init__(self, is_gfx950: bool) -> None:
        self._is_gfx950 = is_gfx950

    def length(self, instruction: Instruction) -> int:
        return 1 + (instruction.modifier("simm16") & 15 if instruction.mnemonic == "s_nop" else 0)

    def reach(self, first: Instruction) -> int:
        if first.unit is Unit.MATRIX:
            return max(self._latency(self._kind(first)), self._latency_for_memory(self._kind(first)))
        return 4 if first.unit in _ALU else 0

    def needs(self, first: Instruction, second: Instruction) -> Iterator[Need]:
        if first.unit is Unit.MATRIX and second.unit is Unit.MATRIX:
            yield from self._between_mfmas(first, second)
        elif first.unit is Unit.MATRIX and (second.unit in _ALU or second.unit in _MEMORY):
            yield from self._after_mfma(first, second)
        elif second.unit is Unit.MATRIX:
            written = registers.results(first)
            if written & registers.EXEC or first.mnemonic.startswith("v_cmpx"):
                yield Need(4, registers.EXEC, "runs under {}, which a vector instruction has just set")
            read = registers.sources(second) | registers.of(second.operands[_addend_role(second)])
            if written & read and not first.mnemonic.startswith("v_dot"):
                yield Need(2, written & read, "reads {}, which a vector instruction has just written")

    def is_missed_by_llvm(self, second: Instruction) -> bool:
        return False

    def _between_mfmas(self, first: Instruction, second: Instruction) -> Iterator[Need]:
        kind, result, addend = self._kind(first), registers.results(first), _addend_role(second)
        for role, operand in second.operands.items():
            read = registers.of(operand)
            if not read & result or (role == "dst" and role != addend):
                continue
            distance = self._latency(kind)
            if role == addend:
                distance = self._latency_for_addend(kind, self._kind(second), is_same=read == result)
            yield Need(distance, read & result, "reads {}, which an MFMA is still computing", read)

    def _after_mfma(self, first: Instruction, second: Instruction) -> Iterator[Need]:
        kind, result = self._kind(first), registers.results(first)
        reading = self._latency_for_memory(kind) if second.unit in _MEMORY else self._latency(kind)
        for role, operand in second.operands.items():
            used = registers.of(operand._replace(part=None))
            if role != "dst":
                if used & result:
                    yield Need(reading, used & result, "reads {}, which an MFMA is still computing", used)
            elif used & result:
                distance = min(self._latency(kind), 11) if kind.is_f64 else self._latency(kind)
                yield Need(distance, used & result, "writes {}, which an MFMA is still computing", used)
            elif kind.is_xdl and (clash := used & registers.of(first.operands[_addend_role(first)])):
                yield Need(kind.passes - 1, clash, "overwrites {}, which an MFMA is still reading as C")
        if kind.is_f64 and second.mnemonic in ("v_fma_f64", "v_fmac_f64"):
            yield Need(2, 0, "needs the unit that an f64 MFMA is using")

    def _kind(self, instruction: Instruction) -> _Mfma:
        has_fp8 = instruction.modifier("cbsz") in _FP8_CODES or instruction.modifier("blgp") in _FP8_CODES
        return _mfma(instruction.mnemonic, has_fp8, self._is_gfx950)

    def _latency(self, kind: _Mfma) -> int:
        if kind.is_f64:
            return kind.passes + (2 if kind.passes == 4 else 3)
        return kind.passes + (3 + (self._is_gfx950 and kind.passes > 2) if kind.is_xdl else 2)

    def _latency_for_memory(self, kind: _Mfma) -> int:
        return (9 if kind.passes == 4 else 18) if kind.is_f64 else self._latency(kind)

    def _latency_for_addend(self, first: _Mfma, second: _Mfma, *, is_same: bool) -> int:
        if is_same:
            are_small_f64 = all(kind.is_f64 and kind.passes == 4 for kind in (first, second))
            return 4 if are_small_f64 else 2 if first.passes == 2 else 0
        if first.is_xdl:
            return first.passes + 1 + (self._is_gfx950 and (second.is_xdl or first.passes > 2))
        return 0 if second.is_xdl else first.passes + (first.is_f64 and first.passes > 4)


class _WmmaRules:
    unit, filler = "vector instruction", "v_nop"

    def __init__(self, overlaps_with_alu: bool) -> None:
        self._overlaps_with_alu = overlaps_with_alu

    def length(self, instruction: Instruction) -> int:
        return instruction.unit in _ALU or instruction.unit is Unit.MATRIX

    def reach(self, first: Instruction) -> int:
        return self._overlap(first) + 1 if first.unit is Unit.MATRIX else 0

    def needs(self, first: Instruction, second: Instruction) -> Iterator[Need]:
        result, overlap = registers.results(first), self._overlap(first)
        if second.unit is Unit.MATRIX:
            if clash := result & self._factors(second):
                distance = 1 + overlap * bool(self._overlap(second))
                yield Need(distance, clash, "reads {}, which a WMMA is still computing", clash)
        elif second.unit in _ALU:
            written = registers.results(second)
            for clash, what in (
                (registers.sources(second) & result, "reads {}, which a WMMA is still computing"),
                (written & result, "writes {}, which a WMMA is still computing"),
                (written & self._factors(first), "overwrites {}, which a WMMA is still reading"),
            ):
                if clash:
                    yield Need(overlap, clash, what, clash)

    def is_missed_by_llvm(self, second: Instruction) -> bool:
        """Its pull requests 183573 and 186269 added these after version 22."""
        return second.pair is not None or second.unit is Unit.TRANSCENDENTAL

    def _factors(self, instruction: Instruction) -> int:
        """A, B and any sparse indices. The chip itself waits for C."""
        operands = instruction.operands
        indices = registers.of(operands["src2"]) if _addend_role(instruction) == "dst" else 0
        return registers.of(operands["src0"]) | registers.of(operands["src1"]) | indices

    def _overlap(self, instruction: Instruction) -> int:
        """How many vector instructions can run beside it."""
        found = _SHAPE.search(instruction.mnemonic)
        assert found is not None
        _, k, _, inputs = found.groups()
        if not self._overlaps_with_alu or inputs == "f32":
            return 0
        formats = {instruction.modifier(f"matrix_{side}_fmt") for side in "ab"}
        if _addend_role(instruction) == "dst":
            return 4 if inputs == "iu8" else 2
        return 8 if inputs == "iu8" else 1 if k == "64" or formats == {_FP4_CODE} else 4


RULES: dict[Target, Rules] = {
    GFX942: _MfmaRules(is_gfx950=False),
    GFX950: _MfmaRules(is_gfx950=True),
    GFX1100: _WmmaRules(overlaps_with_alu=False),
    GFX1201: _WmmaRules(overlaps_with_alu=False),
    GFX1250: _WmmaRules(overlaps_with_alu=True),
}
