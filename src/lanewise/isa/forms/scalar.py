"""The form of a scalar ALU instruction."""

from collections.abc import Callable
from typing import Any, TypeVar

from lanewise.isa.forms.generic import signature_for
from lanewise.isa.forms.kinds import (
    Clamp,
    Scc,
    join,
    result_bits,
    size_in_bits,
    source_value,
    split,
)
from lanewise.isa.forms.registry import meaning
from lanewise.isa.instruction import Instruction, Mode
from lanewise.isa.wave import Wave

Function = TypeVar("Function", bound=Callable[..., Any])


def salu(
    *mnemonics: str, scc_if_nonzero: bool = False, flush: bool = False
) -> Callable[[Function], Function]:
    """Declare a function of src0, src1 and src2 that returns dst, `Scc`, or both.

    A parameter past the instruction's sources receives dst's old value. One annotated `Scc`, `Mode`
    or `Clamp` receives that instead. `flush` is as for `valu`.
    """

    def register(function: Function) -> Function:
        @meaning(*mnemonics)
        def emit(wave: Wave, instruction: Instruction) -> None:
            parameters, kinds = signature_for(function, instruction.mnemonic)
            operands = instruction.operands
            clamp = bool(instruction.modifier("clamp"))
            sources = (operands.get(f"src{n}") or operands["dst"] for n in range(len(parameters)))
            arguments: list[Any] = []
            for kind in parameters:
                if kind in (Scc, Mode, Clamp):
                    arguments.append(
                        wave.read_scc() if kind == Scc else instruction.mode if kind is Mode else clamp
                    )
                else:
                    source = next(sources)
                    bits = join([wave.read(source, n) for n in range(1 + (size_in_bits(kind) > 32))])
                    arguments.append(source_value(bits, kind, source, instruction.mode, flush=flush))

            results = function(*arguments)
            for kind, value in zip(kinds, results if len(kinds) > 1 else [results], strict=True):
                if kind == Scc:
                    wave.write_scc(value)
                    continue
                bits = result_bits(wave, value, kind, clamp=clamp and Clamp not in parameters, flush=flush)
                for dword, part in enumerate(split(bits)):
                    wave.write(operands["dst"], part, dword)
                if scc_if_nonzero:
                    wave.write_scc(bits != 0)

        return function

    return register
