"""Read Composable Kernel's sweep files."""

import difflib
import json
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lanewise.dispatcher.config import FLAGS, SIZE_KEYS, TRAITS
from lanewise.dispatcher.validation import MOST_SIZE
from lanewise.errors import UsageError, suggestion
from lanewise.host.files import read_file

MOST_CONFIGURATIONS = 1_000_000
_MOST_FILE_BYTES = 16 << 20
_DEFAULTS = {
    "pipeline": "compv3",
    "epilogue": "cshuffle",
    "scheduler": "intrawave",
    **dict.fromkeys(FLAGS, False),
}
# The field that each key sets.
_SECTIONS = {
    "tile_config": SIZE_KEYS,
    "trait_config": {key: key for key in (*TRAITS, *FLAGS, "reduction_strategy")},
    "streamk_config": {"reduction_strategy": "reduction_strategy"},
    "problem": {
        f"{key}_{x}": f"{own}_{x}"
        for key, own in (("layout", "layout"), ("datatype", "dtype"))
        for x in "abc"
    },
}
# Settings of kernels that are not built here, each with the value that asks for nothing.
_IDLE = {"k_block_per_cu": 1, "permute_n": False}


@dataclass
class SweepFile:
    axes: dict[str, Sequence[Any]] = field(default_factory=dict)
    """The distinct values of each field of GemmKernelConfig."""
    ignored: list[str] = field(default_factory=list)
    """The keys that have no effect."""


@dataclass(frozen=True)
class _Range:
    """Counted without being listed."""

    values: range
    excluded: frozenset[int]

    def __len__(self) -> int:
        return len(self.values) - sum(each in self.values for each in self.excluded)

    def __iter__(self) -> Iterator[int]:
        return (each for each in self.values if each not in self.excluded)


def read(path: Path) -> SweepFile:
    data = read_file(path, _MOST_FILE_BYTES)
    try:
        return _sweep(json.loads(data, object_pairs_hook=_folded))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON: {error}.") from None


def check_count(axes: Collection[Any]) -> int:
    if (count := math.prod(map(len, axes))) > MOST_CONFIGURATIONS:
        raise UsageError(f"The sweep has {count:,} configurations, and the most is {MOST_CONFIGURATIONS:,}.")
    return count


def _folded(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for spelled, value in pairs:
        key = spelled.strip().lower()
        if key in found:
            raise UsageError(f"The key {spelled!r} appears twice in one object.")
        if not key.startswith(("_", "comment", "description")):
            found[key] = value
    return found


def _refusal(key: str, value: Any, wanted: str) -> UsageError:
    shown = json.dumps(value)
    return UsageError(f"{key} has {shown[:60]}{'…' * (len(shown) > 60)}, and needs {wanted}.")


def _object(key: str, value: Any) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise _refusal(key, value, "an object in braces")
    return value


def _unknown(where: str, key: str, known: Collection[str]) -> UsageError:
    advice = suggestion(key, known) or f" Its keys are {', '.join(known)}."
    return UsageError(f"{where} has an unknown key {key!r}.{advice}")


def _sweep(contents: Any) -> SweepFile:
    axes: dict[str, Any] = {}
    ignored = []
    for section, entries in _object("The file", contents).items():
        if section not in _SECTIONS:
            if difflib.get_close_matches(section, _SECTIONS.keys() - contents.keys(), cutoff=0.85):
                raise _unknown("The file", section, _SECTIONS)
            if section not in _IDLE or entries != _IDLE[section]:
                ignored.append(section)
            continue
        for key, entry in _object(section, entries).items():
            name = _SECTIONS[section].get(key)
            if name is None:
                raise _unknown(section, key, _SECTIONS[section])
            if name in axes:
                raise UsageError(f"{key} is given in two sections.")
            parse = _size if section == "tile_config" else _flag if name in FLAGS else _name
            axes[name] = _values(f"{section}.{key}", entry, parse)
    if "tile_config" not in contents:
        raise UsageError("The key tile_config is missing.")
    for key, name in SIZE_KEYS.items():
        if name not in axes:
            raise UsageError(f"The key tile_config.{key} is missing.")
    check_count(axes.values())
    defaults = {name: [value] for name, value in _DEFAULTS.items()}
    return SweepFile(defaults | {name: list(values) for name, values in axes.items()}, ignored)


def _values(key: str, entry: Any, parse: Callable[[str, Any], Any]) -> Collection[Any] | _Range:
    if isinstance(entry, dict):
        known = ("values",) if "values" in entry or parse is not _size else ("min", "max", "step", "exclude")
        for other in entry.keys() - known:
            raise _unknown(key, other, dict.fromkeys(("values", *known)))
        found = _range(key, entry) if len(known) > 1 else _listed(key, entry.get("values", []), parse)
    else:
        found = _listed(key, entry, parse)
    if not len(found):
        raise UsageError(f"{key} has no values.")
    return found


def _listed(key: str, entry: Any, parse: Callable[[str, Any], Any]) -> Any:
    return dict.fromkeys(parse(key, each) for each in (entry if isinstance(entry, list) else [entry]))


def _range(key: str, entry: Mapping[str, Any]) -> _Range:
    for bound in ("min", "max"):
        if bound not in entry:
            raise UsageError(f"{key} needs either values, or min, max and step. It has no {bound}.")
    low, high, step = (_size(f"{key}.{part}", entry.get(part, 1), 1 << 31) for part in ("min", "max", "step"))
    if low > high:
        raise UsageError(f"{key}.min is {low}, which is more than its max of {high}.")
    return _Range(
        range(low, high + 1, step), frozenset(_listed(f"{key}.exclude", entry.get("exclude", []), _size))
    )


def _size(key: str, value: Any, most: int = MOST_SIZE) -> int:
    digits = re.fullmatch(r"([0-9]{1,20})(\.0)?", str(value).strip())
    if not digits or not 0 < int(digits[1]) <= most:
        raise _refusal(key, value, f"a whole number from 1 to {most}")
    return int(digits[1])


def _flag(key: str, value: Any) -> bool:
    if (word := str(value).strip().lower()) not in ("true", "false", "1", "0"):
        raise _refusal(key, value, "true or false")
    return word in ("true", "1")


def _name(key: str, value: Any) -> str:
    if not isinstance(value, str):
        raise _refusal(key, value, "a name in quotes")
    return value.strip().lower()
