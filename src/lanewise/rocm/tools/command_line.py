"""A compiler command line, sorted into what the driver acts on and what clang is left to interpret."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from lanewise.compiler import options as option_syntax
from lanewise.compiler.options import Option
from lanewise.compiler.passes import TargetId
from lanewise.errors import UsageError
from lanewise.rocm.tools import machine

_CXX_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".cp", ".C", ".h", ".hpp", ".cuh")
_LANGUAGES = {
    ".hip": "hip",
    ".cu": "hip",
    ".c": "c",
    ".s": "assembler",
    ".S": "assembler-with-cpp",
    ".ll": "ir",
    ".bc": "ir",
}
_LANGUAGE_NAMES = {"cu": "hip", "cuda": "hip", "none": None}
_SEARCH_VARIABLES = {"CPATH": "-I", "CPLUS_INCLUDE_PATH": "-isystem"}
_DEPENDENCY_FLAGS = ("-M", "-MM", "-MD", "-MMD", "-MF", "-MT", "-MQ", "-MP", "-MG")


class Stage(Enum):
    """Where a build stops. Of several on a command line, the first here wins."""

    DEPENDENCIES = ("-M", "-MM")
    PREPROCESS = ("-E",)
    CHECK = ("-fsyntax-only",)
    ASSEMBLY = ("-S",)
    OBJECT = ("-c",)
    LINK = frozenset[str]()  # Python 3.11.2 would turn an empty tuple into a bare object.


@dataclass(frozen=True)
class Input:
    path: Path
    language: str | None
    """clang's name for it. None for an object or a library."""


@dataclass
class Command:
    items: list[Option | Input] = field(default_factory=list)
    """Inputs and clang's options, in their order, which matters to a link."""
    dependency_options: list[Option] = field(default_factory=list)
    targets: list[TargetId] = field(default_factory=list)
    stage: Stage = Stage.LINK
    output: str | None = None
    device: bool = True
    host: bool = True
    bundled: bool = True
    compressed: bool = False
    save_temps: bool = False
    hip_link: bool = False
    static_library: bool = False
    device_triple: bool = False
    """--target=amdgcn-amd-amdhsa: every input is device code, as it stands."""

    @property
    def inputs(self) -> list[Input]:
        return [item for item in self.items if isinstance(item, Input)]

    @property
    def options(self) -> list[Option]:
        return [item for item in self.items if not isinstance(item, Input)]

    @property
    def arguments(self) -> list[str]:
        return [word for option in self.options for word in option]

    def has(self, flag: str) -> bool:
        return any(option[0] == flag for option in (*self.options, *self.dependency_options))


_SWITCHES = {
    "--genco": {"device": True, "host": False},
    "--offload-device-only": {"device": True, "host": False},
    "--cuda-device-only": {"device": True, "host": False},
    "--offload-host-only": {"device": False, "host": True},
    "--cuda-host-only": {"device": False, "host": True},
    "--offload-host-device": {"device": True, "host": True},
    "--cuda-compile-host-device": {"device": True, "host": True},
    "--gpu-bundle-output": {"bundled": True},
    "--no-gpu-bundle-output": {"bundled": False},
    "--offload-compress": {"compressed": True},
    "--no-offload-compress": {"compressed": False},
    "-save-temps": {"save_temps": True},
    "--save-temps": {"save_temps": True},
    "--emit-static-lib": {"static_library": True},
    "--hip-link": {"hip_link": True},
}


def parse(argv: Sequence[str], cxx_language: str) -> Command:
    """`cxx_language` is what a .cpp file is taken to be."""
    command = Command()
    by_suffix = _LANGUAGES | dict.fromkeys(_CXX_SUFFIXES, cxx_language)
    language = None
    flags = set()
    for option in option_syntax.split(list(_expanded(argv))):
        flag, value = option[0], option[-1].rpartition("=")[2]
        flags.add(flag)
        if flag == "-" or not flag.startswith("-"):
            # Only .C and .S mean something else in capitals.
            suffix = Path(flag).suffix
            known = by_suffix.get(suffix) or by_suffix.get(suffix.lower())
            command.items.append(Input(Path(flag), language or known))
        elif flag == "-x":
            language = _LANGUAGE_NAMES.get(value, value)
        elif flag == "-o":
            command.output = option[1]
        elif flag in _SWITCHES:
            vars(command).update(_SWITCHES[flag])
        elif flag.startswith(option_syntax.TARGET_FLAGS) or flag.lower().startswith("-mcpu=gfx"):
            command.targets += map(_target, value.split(","))
        elif flag.partition("=")[0] in ("-target", "--target") and value.startswith("amdgcn"):
            command.device_triple = True
        elif flag in _DEPENDENCY_FLAGS:
            command.dependency_options.append(option)
        elif not any(flag in stage.value for stage in Stage):
            command.items.append(option)

    command.stage = next((stage for stage in Stage if flags.intersection(stage.value)), Stage.LINK)
    command.targets = list(dict.fromkeys(command.targets)) or [_target("native")]
    for variable, flag in _SEARCH_VARIABLES.items():
        command.items += [(flag, folder) for folder in os.environ.get(variable, "").split(":") if folder]
    return command


def _target(name: str) -> TargetId:
    return TargetId(machine.target()) if name.lower() == "native" else TargetId.parse(name)


def _expanded(argv: Sequence[str], open_files: tuple[str, ...] = ()) -> Iterator[str]:
    """Replace each `@file` by the words in it."""
    for word in argv:
        if not word.startswith("@"):
            yield word
        elif word in open_files:
            raise UsageError(f"The response file {word[1:]} includes itself.")
        else:
            text = Path(word[1:]).read_text(encoding="utf-8-sig", errors="surrogateescape")
            yield from _expanded(words_of(text, f"The response file {word[1:]}"), (*open_files, word))


def words_of(text: str, origin: str) -> list[str]:
    """Split as a shell would. `origin` starts the message of an error."""
    if "\0" in text:
        raise UsageError(f"{origin} has null characters, as UTF-16 does. Save it as UTF-8.")
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{origin} is malformed: {error}.") from None
