"""Find the float results whose bits nothing sees, so that a NaN among them may take any form.

The pass over the IR does this too, but cannot tell that a register which held a float in the active lanes is
later overwritten in those very lanes. So this follows EXEC backwards, through the masks that restore it.
"""

import re
from collections.abc import Mapping

from lanewise.engines.cuda import dataflow
from lanewise.isa.effects import Effects
from lanewise.isa.forms.dpp import uses_dpp
from lanewise.isa.instruction import EXEC_INDEX, File, Instruction, Unit
from lanewise.isa.kernel import Kernel

_Unseen = dict[int, int]
"""For a mask's first register, a bit for each vector register that is unseen in all of that mask's lanes."""

_ALL_LANES = -1
_ARITHMETIC = re.compile(r"v_(pk_)?(add|sub|subrev|mul|fma|fmac|fmaak|fmamk)_f32")
_COMPARISON = re.compile(r"v_cmpx?_(?!class)\w+_f32")
_KEEPS_ITS_SOURCES_LANES = re.compile(r"s_(or|mov)(_saveexec)?_b\d+")


def unseen_results(kernel: Kernel, effects: Mapping[Instruction, Effects]) -> set[Instruction]:
    dwords, found = kernel.wave_size // 32, set[Instruction]()

    def step(after: _Unseen, instruction: Instruction) -> _Unseen:
        reads, writes = (
            sum(1 << each.number for each in registers if each.file is File.VECTOR)
            for registers in (effects[instruction].reads, effects[instruction].writes)
        )
        changed = {
            each.number // dwords * dwords for each in effects[instruction].writes if each.file is File.SCALAR
        }
        before = {mask: registers for mask, registers in after.items() if mask not in changed}
        for source, result in _subsets(instruction, kernel.wave_size):
            before[source] = before.get(source, 0) | after.get(result, 0)
        if _is_plain(instruction):
            is_unseen = not writes & ~(after.get(EXEC_INDEX, 0) | after[_ALL_LANES])
            before[EXEC_INDEX] = before.get(EXEC_INDEX, 0) | writes
            if _ARITHMETIC.fullmatch(instruction.mnemonic):
                (found.add if is_unseen else found.discard)(instruction)
                return before
            if _COMPARISON.fullmatch(instruction.mnemonic) or (
                instruction.mnemonic == "v_mov_b32" and is_unseen
            ):
                return before
        return {mask: registers & ~reads for mask, registers in before.items()}

    def merge(*paths: _Unseen) -> _Unseen:
        merged = dict.fromkeys((mask for path in paths for mask in path), -1)
        for path in paths:
            merged = {
                mask: registers & (path.get(mask, 0) | path[_ALL_LANES]) for mask, registers in merged.items()
            }
        return {
            mask: each for mask, each in merged.items() if mask == _ALL_LANES or each != merged[_ALL_LANES]
        }

    # A block's last visit is with its final facts.
    dataflow.backward(kernel, {_ALL_LANES: -1}, {_ALL_LANES: -1}, step, merge)
    return found


def _is_plain(instruction: Instruction) -> bool:
    """Whether each active lane reads its own registers, and is sure to write its results."""
    operands = instruction.operands.values()
    unusual = (
        instruction.skippable or instruction.pair or instruction.modifier("sdwa") or uses_dpp(instruction)
    )
    indirect = (
        "movrel" in instruction.mnemonic
        or "swaprel" in instruction.mnemonic
        or any(each.indexed for each in operands)
    )
    return instruction.unit is Unit.VALU and not (unusual or indirect)


def _subsets(instruction: Instruction, wave_size: int) -> list[tuple[int, int]]:
    """Pairs of a mask before the instruction, and a mask after it that has all its lanes."""
    name, operands = instruction.mnemonic, instruction.operands
    if not name.endswith(f"_b{wave_size}") or any(each.indexed for each in operands.values()):
        return []
    sources = [each.index for role, each in operands.items() if role != "dst" and each.file is File.SCALAR]
    if "saveexec" in name:
        joined = [EXEC_INDEX, *sources] if _KEEPS_ITS_SOURCES_LANES.fullmatch(name) else []
        saved = [(EXEC_INDEX, operands["dst"].index)] * (operands["dst"].index != EXEC_INDEX)
        return saved + [(source, EXEC_INDEX) for source in joined]
    return [(source, operands["dst"].index) for source in sources if _KEEPS_ITS_SOURCES_LANES.fullmatch(name)]
