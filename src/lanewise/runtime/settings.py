"""How kernels are run. Each setting has a LANEWISE_* twin in the environment, which is its default."""

import dataclasses
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lanewise.errors import UsageError
from lanewise.targets import DEFAULT_TARGET, Target, find_target

ENGINES = ("cpu", "cuda")
LINE_OPTIONS = ("-gline-tables-only", "-fhip-kernel-arg-name")
"""So that findings can give source lines and the names of arguments."""
MAX_DEVICES = 64
MAX_THREADS = 1024
_SWITCHES = {
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}


@dataclass(frozen=True)
class Settings:
    target: Target = DEFAULT_TARGET
    engine: str = "cpu"
    exact: bool = False
    check: bool = False
    report: Path | None = None
    """The file to which findings are added."""
    profile: bool = False
    profile_json: Path | None = None
    """The file to which profiles are added."""
    threads: int | None = None
    timeout: float | None = None
    """In seconds, for each kernel."""
    devices: int = 1
    """How many the HIP API shows."""

    @classmethod
    def choose(cls, **given: object) -> "Settings":
        """A setting that is not given, or is None, comes from the environment."""
        chosen = {}
        for name, parse in _PARSERS.items():
            value, source = given.get(name), name
            if value is None:
                source = _twin(name)
                value = os.environ.get(source, "").strip() or None
            if value is not None:
                try:
                    chosen[name] = parse(str(value) if parse is _file else str(value).strip().lower())
                except _Refused as wanted:
                    raise UsageError(f"{source} is {value!r}, and must be {wanted}.") from None
        if "profile_json" in chosen and given.get("profile") is None:
            chosen["profile"] = True
        settings = cls(**chosen)
        for name in ("check", "profile", "threads"):
            if getattr(settings, name) and settings.engine != "cpu":
                raise UsageError(
                    f"{name} is a setting of the cpu engine, and the engine is {settings.engine}."
                )
        return settings

    def environment(self) -> dict[str, str]:
        """The twins that give these settings."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {_twin(name): "" if value is None else str(value) for name, value in values.items()}


def line_options() -> list[str]:
    """For a compiler that works for a checked or profiled run. They go first, and do not change the code."""
    check, profile, json = (
        os.environ.get(_twin(n), "").strip() for n in ("check", "profile", "profile_json")
    )
    return [*LINE_OPTIONS] if json or _SWITCHES.get(check.lower()) or _SWITCHES.get(profile.lower()) else []


class _Refused(Exception):
    """Holds what the value should have been."""


def _twin(name: str) -> str:
    return f"LANEWISE_{name.upper()}"


def _engine(text: str) -> str:
    if text not in ENGINES:
        raise _Refused(" or ".join(ENGINES))
    return text


def _switch(text: str) -> bool:
    if text not in _SWITCHES:
        raise _Refused("true or false (1 or 0)")
    return _SWITCHES[text]


def _file(text: str) -> Path:
    path = Path(text).absolute()
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise _Refused("a file that can be written")
    return path


def _count(limit: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= limit):
            raise _Refused(f"a whole number from 1 to {limit}")
        return int(text)

    return parse


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise _Refused("a number of seconds above zero")
    return seconds


_PARSERS: dict[str, Callable[[str], Any]] = {
    "target": find_target,
    "engine": _engine,
    "exact": _switch,
    "check": _switch,
    "report": _file,
    "profile": _switch,
    "profile_json": _file,
    "threads": _count(MAX_THREADS),
    "timeout": _seconds,
    "devices": _count(MAX_DEVICES),
}
