"""From a sweep file to its valid configurations."""

import itertools
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lanewise.dispatcher.choice import INPUT_DTYPES
from lanewise.dispatcher.config import FLAGS, SIZE_KEYS, GemmKernelConfig, dtype_fields, layout_fields
from lanewise.dispatcher.sweep import files
from lanewise.dispatcher.validation import first_fault, target_of
from lanewise.errors import UsageError


class Skipped(NamedTuple):
    """The configurations that break one rule."""

    configurations: int
    example: str


class Expansion(NamedTuple):
    configs: list[GemmKernelConfig]
    skipped: list[Skipped]
    warnings: list[str]


def expand_sweep(
    config_path: str | os.PathLike[str],
    arch: str | None = None,
    dtype: str | None = None,
    layout: str | None = None,
    variant: str | None = None,
) -> list[GemmKernelConfig]:
    """The file's valid, distinct configurations. `dtype` and `layout` may be lists with commas.

    What is left out comes from the file, or else is LANEWISE_TARGET, fp16, rcr and standard.
    """
    expansion = expand(Path(config_path), arch, dtype, layout, variant)
    for message in expansion.warnings:
        warnings.warn(message, stacklevel=2)
    return expansion.configs


def expand(
    path: Path, arch: str | None, dtype: str | None, layout: str | None, variant: str | None
) -> Expansion:
    contents = files.read(path)
    axes = dict(contents.axes)
    strategies = axes.pop("reduction_strategy", None)
    variant = (variant or ("stream_k" if strategies else "standard")).strip().lower()
    fixed = {"gfx_arch": target_of(GemmKernelConfig(gfx_arch=arch)).name, "variant": variant}
    ignored = contents.ignored + ["reduction_strategy"] * (bool(strategies) and variant != "stream_k")
    if strategies and variant == "stream_k":
        axes["reduction_strategy"] = strategies

    # An axis is a list of the fields that each of its values sets.
    choices = {name: [{name: value} for value in values] for name, values in axes.items()}
    if dtype is not None:
        choices = {name: each for name, each in choices.items() if not name.startswith("dtype")}
    named = axes.get("dtype_a", ["fp16"]) if dtype is None else _words(dtype)
    types = [dtype_fields(each) for each in named]
    choices = {"dtype_a": types} | {name: each for name, each in choices.items() if name != "dtype_a"}
    if layout is not None:
        choices = {name: each for name, each in choices.items() if not name.startswith("layout")}
        choices["layout"] = [layout_fields(each) for each in _words(layout)]
    files.check_count(choices.values())
    # Left among the skipped, a mistyped argument would pass for a sweep that had covered it.
    for each in _words(dtype) if dtype is not None else ():
        if each not in INPUT_DTYPES:
            raise UsageError(f"The dtype {each!r} is not supported. Use {', '.join(INPUT_DTYPES)}.")

    # No rule looks at the flags. The order does not depend on that of the file's keys.
    flags = list(_combinations(choices.pop(flag) for flag in FLAGS))
    sizes = [choices.pop(name) for name in SIZE_KEYS.values()]
    configs: dict[str, GemmKernelConfig] = {}
    counts, examples = Counter[str](), dict[str, str]()
    for fields in _combinations([[fixed], *(choices[name] for name in sorted(choices)), *sizes]):
        if fault := first_fault(GemmKernelConfig(**fields)):
            counts[fault.rule] += len(flags)
            examples.setdefault(fault.rule, fault.message)
        else:
            valid = (GemmKernelConfig(**fields, **each) for each in flags)
            configs |= {config.name: config for config in valid}
    skipped = [Skipped(count, examples[rule]) for rule, count in counts.most_common()]
    if not configs:
        reasons = "".join(f"\n  {each.configurations}, such as: {each.example}" for each in skipped)
        raise UsageError(f"None of the configurations in {path} is valid.{reasons}")
    idle = [f"{path}: the key {key!r} has no effect here." for key in ignored]
    return Expansion(list(configs.values()), skipped, idle)


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(word.strip().lower() for word in text.split(",")))


def _combinations(axes: Iterable[Sequence[Mapping[str, Any]]]) -> Iterator[dict[str, Any]]:
    for parts in itertools.product(*axes):
        yield {name: value for part in parts for name, value in part.items()}
