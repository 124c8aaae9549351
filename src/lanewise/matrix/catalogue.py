"""Find an instruction by name."""

import re
from dataclasses import replace

from lanewise.errors import UsageError, suggestion
from lanewise.matrix import mfma, wmma
from lanewise.matrix.modifiers import Modifiers
from lanewise.matrix.op import MatrixOp
from lanewise.matrix.row import Row
from lanewise.targets import DEFAULT_TARGET, TARGETS, Target, find_target

_ROWS = (*mfma.ROWS, *wmma.ROWS)
_BY_NAME = {
    (name, target): row for row in _ROWS for name in (row.name, *row.aliases) for target in row.targets
}
_BUILTIN_SUFFIX = re.compile(r"_w(32|64)(_gfx12)?$")


def instruction(
    name: str, target: str | Target = DEFAULT_TARGET, wave_size: int | None = None, **modifiers: object
) -> MatrixOp:
    """The matrix instruction with this mnemonic or builtin's name, in any letter case.

    `a_format`, `b_format`, `a_scale_format` and `b_scale_format` choose among the formats that it takes.
    Other `modifiers` are its fields as numbers, by LLVM's names: `cbsz=1`, or `neg_lo=0b100` for
    `neg_lo:[0,0,1]`. `fp16_overflow` is the bit of MODE.
    """
    target = find_target(target)
    row = _BY_NAME.get((_mnemonic(name), target))
    if row is None:
        raise UsageError(_absence(name, target))
    if suffix := _BUILTIN_SUFFIX.search(name.strip().lower()):
        if wave_size not in (None, int(suffix[1])):
            raise UsageError(f"{name} is for {suffix[1]} lanes, not {wave_size!r}.")
        wave_size = int(suffix[1])
    wave_size = target.wave_size if wave_size is None else wave_size
    if wave_size not in target.wave_sizes:
        sizes = " or ".join(map(str, target.wave_sizes))
        raise UsageError(f"A wave on {target} has {sizes} lanes, not {wave_size!r}.")
    asked = Modifiers(row.name, target, modifiers)
    op = replace(row.build(target, wave_size, asked), fp16_overflow=asked.flag("fp16_overflow"))
    asked.refuse_the_rest()
    return replace(op, variant=str(asked))


def instructions(target: str | Target = DEFAULT_TARGET, wave_size: int | None = None) -> list[MatrixOp]:
    """Every matrix instruction of a target, without modifiers."""
    return [instruction(name, target, wave_size) for name in names(find_target(target))]


def names(target: Target) -> list[str]:
    return [row.name for row in _ROWS if target in row.targets]


def targets_with(name: str) -> list[Target]:
    return [target for target in TARGETS if (_mnemonic(name), target) in _BY_NAME]


def _mnemonic(name: str) -> str:
    bare = name.strip().lower().removeprefix("__builtin_amdgcn_").removeprefix("v_")
    return "v_" + _BUILTIN_SUFFIX.sub("", bare).removesuffix("_e64")


def _absence(name: str, target: Target) -> str:
    mnemonic, others = _mnemonic(name), targets_with(name)
    if not others:
        hint = suggestion(mnemonic, names(target)) or suggestion(mnemonic, {row.name for row in _ROWS})
        return (
            f"There is no matrix instruction {name!r}.{hint} `lanewise layout --target {target}` lists them."
        )
    wanted = _BY_NAME[mnemonic, others[0]]
    owners = " and ".join(map(str, others))
    message = f"{target} has no {wanted.name}; {owners} {'does' if len(others) == 1 else 'do'}."
    inputs = {"f8f6f4": "fp8_fp8", "f4": "fp8_fp8", "xf32": "f32"}.get(wanted.inputs, wanted.inputs)
    alike = [row for row in _ROWS if target in row.targets and _signless(row.inputs) == _signless(inputs)]
    if not alike:
        return message

    def distance(row: Row) -> tuple[int, ...]:
        sparse = [each.kind.startswith("s") for each in (row, wanted)]
        shape = abs(row.blocks - wanted.blocks), abs(row.m - wanted.m)
        return sparse[0] != sparse[1], *shape, row.result != wanted.result, abs(row.k - wanted.k)

    best = min(alike, key=distance)
    types = " × ".join(dict.fromkeys(best.inputs.split("_")))
    return f"{message}\nFor {best.m}x{best.n} {types} on {target}, use {best.name}."


def _signless(inputs: str) -> str:
    return inputs.replace("iu", "i")
