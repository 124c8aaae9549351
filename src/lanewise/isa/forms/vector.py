"""The forms of vector ALU instructions. Encodings, EXEC, modifiers, DPP and SDWA are handled here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from lanewise.errors import UnsupportedError
from lanewise.ir import Bool, Int, u32
from lanewise.isa.forms import dpp
from lanewise.isa.forms.generic import signature_for
from lanewise.isa.forms.kinds import (
    Clamp,
    LaneBit,
    Vcc,
    is_float,
    join,
    result_bits,
    size_in_bits,
    source_value,
)
from lanewise.isa.forms.operands import Destination, Source
from lanewise.isa.forms.registry import allow_only, meaning, meaning_of
from lanewise.isa.instruction import Instruction, Mode, Operand, Part
from lanewise.isa.wave import Lanes, Wave
from lanewise.targets import Target

Function = TypeVar("Function", bound=Callable[..., Any])

_COMMON_MODIFIERS = ("clamp", "omod", "op_sel", "sdwa", "dst_unused", *dpp.MODIFIERS)
_PACKED_MODIFIERS = ("op_sel_hi", "neg_lo", "neg_hi")
_SELECT_BITS = {"src0": 1, "src1": 2, "src2": 4, "dst": 8}


def valu(
    *mnemonics: str, flush: bool = False, modifiers: tuple[str, ...] = (), own_selects: int = 0
) -> Callable[[Function], Function]:
    """Declare what one lane computes from src0, src1 and src2: dst, a `LaneBit`, or both.

    A parameter past the instruction's sources receives dst's old value, so `v_fmac` shares `v_fma`'s
    function. One annotated `Vcc`, `Clamp`, `Mode`, `Target`, `Instruction` or `Lanes` receives that.
    `flush` is for an instruction that treats subnormals as zero whatever MODE says. `modifiers` names
    further ones that the function reads from the instruction; any other is refused. Likewise,
    `own_selects` has the bits of VOP3's op_sel that it reads, by that name or as byte_sel.
    """
    return _declare(mnemonics, flush, _COMMON_MODIFIERS + modifiers, own_selects, is_packed=False)


def packed(*mnemonics: str) -> Callable[[Function], Function]:
    """As `valu`, for a function that is applied to two halves, chosen by op_sel and op_sel_hi."""
    return _declare(mnemonics, False, _COMMON_MODIFIERS + _PACKED_MODIFIERS, 0, is_packed=True)


def _declare(
    mnemonics: tuple[str, ...], flush: bool, modifiers: tuple[str, ...], own_selects: int, *, is_packed: bool
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        meaning(*mnemonics)(_LaneMeaning(function, flush, modifiers, own_selects, is_packed))
        return function

    return register


@dataclass(frozen=True)
class _LaneMeaning:
    function: Callable[..., Any]
    flush: bool
    modifiers: tuple[str, ...]
    own_selects: int
    is_packed: bool

    def __call__(self, wave: Wave, instruction: Instruction) -> None:
        issued = [_Application(self, wave, instruction)]
        if instruction.pair:
            second = meaning_of(instruction.pair.mnemonic)
            if not isinstance(second, _LaneMeaning):
                raise UnsupportedError(f"{instruction.pair.mnemonic} is not implemented as half of a pair.")
            issued.append(_Application(second, wave, instruction.pair))
        for lanes in wave.lanes():
            results = [application.compute(lanes) for application in issued]
            for application, result in zip(issued, results, strict=True):
                application.commit(lanes, result)


def allow_selects(instruction: Instruction, own: int) -> None:
    """Refuse op_sel on an operand that is no half, unless the meaning has its `own` use for that bit."""
    for role, bit in _SELECT_BITS.items():
        operand = instruction.operands.get(role)
        if instruction.modifier("op_sel") & bit & ~own and operand and not operand.part:
            raise UnsupportedError(f"{instruction.mnemonic} is not implemented with op_sel on {role}.")


class _Application:
    """A lane meaning, bound to the operands of one instruction."""

    def __init__(self, form: _LaneMeaning, wave: Wave, instruction: Instruction) -> None:
        allow_only(instruction, form.modifiers)
        if instruction.encoding == "vop3":
            allow_selects(instruction, form.own_selects)
        self._form, self._wave, self._instruction = form, wave, instruction
        self._parameters, self._results = signature_for(form.function, instruction.mnemonic)
        if form.is_packed and not is_float(self._results[0]):
            allow_only(instruction, set(form.modifiers) - {"neg_lo", "neg_hi"})
        operands = instruction.operands
        self._dpp = dpp.Dpp(wave, instruction) if dpp.uses_dpp(instruction) else None
        self._destination = Destination(wave, operands["dst"], instruction) if "dst" in operands else None

        self._sources: list[tuple[Operand, Callable[[Lanes], Int] | None]] = []
        for kind in self._parameters:
            if kind in (Vcc, Clamp, Mode, Target, Instruction, Lanes):
                continue
            number = len(self._sources)
            operand = operands.get(f"src{number}") or operands["dst"]
            if kind == LaneBit:
                self._sources.append((operand, None))
            elif self._dpp and number == 0:
                self._sources.append((operand, self._dpp))
            else:
                dwords = -(-size_in_bits(kind) * (1 + form.is_packed) // 32)
                self._sources.append((operand, Source(wave, operand, dwords)))

    def compute(self, lanes: Lanes) -> list[Any]:
        """The result's bits, its lane bit, or both."""
        raw = [read(lanes) if read else None for _, read in self._sources]
        if not self._form.is_packed:
            return self._apply(
                lanes, [(operand, bits) for (operand, _), bits in zip(self._sources, raw, strict=True)]
            )
        (low,), (high,) = (self._apply(lanes, self._halves(raw, *names)) for names in _HALF_MODIFIERS)
        return [low | high << 16 if size_in_bits(self._results[0]) == 16 else join([low, high])]

    def commit(self, lanes: Lanes, results: list[Any]) -> None:
        enabled = self._dpp.enabled(lanes) if self._dpp else None
        for result in results:
            if isinstance(result, Bool):
                bit = result if enabled is None else result & enabled
                if mask := self._instruction.operands.get("mask"):
                    lanes.set_bit(mask, bit)
                if self._instruction.mnemonic.startswith("v_cmpx_"):
                    lanes.set_bit(self._wave.exec, bit)
            else:
                assert self._destination
                self._destination(lanes, result, enabled)

    def _halves(self, raw: list[Any], select_name: str, neg_name: str) -> list[tuple[Operand, Any]]:
        halves = []
        for number, ((operand, _), bits) in enumerate(zip(self._sources, raw, strict=True)):
            if operand.neg or operand.abs or operand.part:
                raise UnsupportedError(
                    f"{self._instruction.mnemonic} is not implemented with neg, abs or SDWA on a pair."
                )
            high = self._instruction.modifier(select_name) >> number & 1
            if f"src{number}" not in self._instruction.operands or self._instruction.encoding != "vop3p":
                high = select_name == "op_sel_hi"
            operand = operand._replace(neg=bool(self._instruction.modifier(neg_name) >> number & 1))
            if bits.bits == 32:
                halves.append((operand._replace(part=Part(16 * high, 16)), bits))
            else:
                halves.append((operand, (bits >> 32 * high).to(u32)))
        return halves

    def _apply(self, lanes: Lanes, sources: list[tuple[Operand, Any]]) -> list[Any]:
        instruction, flush = self._instruction, self._form.flush
        clamp = bool(instruction.modifier("clamp"))
        context = {
            Clamp: clamp,
            Mode: self._wave.instruction.mode,
            Target: self._wave.target,
            Instruction: instruction,
            Lanes: lanes,
        }
        remaining = iter(sources)
        arguments = []
        for kind in self._parameters:
            if kind in context:
                arguments.append(context[kind])
            elif kind == Vcc:
                arguments.append(lanes.bit(self._wave.vcc))
            else:
                arguments.append(self._argument(lanes, kind, *next(remaining)))

        returned = self._form.function(*arguments)
        results = []
        for kind, value in zip(
            self._results, returned if len(self._results) > 1 else [returned], strict=True
        ):
            if kind != LaneBit:
                automatic_clamp = clamp and Clamp not in self._parameters
                value = result_bits(self._wave, value, kind, clamp=automatic_clamp, flush=flush)
            results.append(value)
        return results

    def _argument(self, lanes: Lanes, kind: Any, operand: Operand, bits: Any) -> Any:
        if kind == LaneBit:
            return lanes.bit(operand)
        return source_value(bits, kind, operand, self._wave.instruction.mode, flush=self._form.flush)


_HALF_MODIFIERS = (("op_sel", "neg_lo"), ("op_sel_hi", "neg_hi"))
