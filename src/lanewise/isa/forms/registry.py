"""Meanings by mnemonic. Every module in `isa.meanings` adds its own when it is imported."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Collection
from contextlib import nullcontext

from lanewise.errors import UnsupportedError
from lanewise.isa.decoding.traits import is_graphics
from lanewise.isa.forms.skippable import skipped_if_asked
from lanewise.isa.instruction import Instruction
from lanewise.isa.wave import Wave

Meaning = Callable[[Wave, Instruction], None]

_meanings: dict[str, Meaning] = {}


def meaning(*mnemonics: str) -> Callable[[Meaning], Meaning]:
    """Declare a meaning that handles its own operands."""

    def register(function: Meaning) -> Meaning:
        for mnemonic in mnemonics:
            assert mnemonic not in _meanings, f"{mnemonic} has two meanings."
            _meanings[mnemonic] = function
        return function

    return register


def _nothing(wave: Wave, instruction: Instruction) -> None:
    pass


def idle(*mnemonics: str) -> None:
    """Declare instructions that change no result where each instruction completes before the next."""
    meaning(*mnemonics)(_nothing)


@functools.cache
def all_meanings() -> dict[str, Meaning]:
    package = importlib.import_module("lanewise.isa.meanings")
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        importlib.import_module(module.name)
    return _meanings


def is_idle(instruction: Instruction) -> bool:
    return all_meanings().get(instruction.mnemonic) is _nothing


def meaning_of(mnemonic: str) -> Meaning:
    """A half of a dual-issue instruction means what the plain instruction does."""
    found = all_meanings().get(mnemonic) or all_meanings().get(mnemonic.replace("v_dual_", "v_"))
    if found is None:
        why = ": image, export and interpolation instructions are out of scope" * is_graphics(mnemonic)
        raise UnsupportedError(f"{mnemonic} is not implemented{why}.")
    return found


def execute(wave: Wave, instruction: Instruction) -> None:
    """Emit one instruction."""
    wave.begin(instruction)
    with skipped_if_asked(wave, instruction) if instruction.skippable else nullcontext():
        meaning_of(instruction.mnemonic)(wave, instruction)


def allow_only(instruction: Instruction, modifiers: Collection[str]) -> None:
    """Refuse a modifier that a meaning would otherwise ignore."""
    if others := [name for name in instruction.modifiers if name not in modifiers]:
        raise UnsupportedError(f"{instruction.mnemonic} is not implemented with {' and '.join(others)}.")
