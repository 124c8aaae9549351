"""A user's compiler options. clang's driver interprets them; only their paths matter here."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lanewise import cache
from lanewise.compiler.passes import TargetId
from lanewise.errors import UsageError
from lanewise.targets import Target

FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")
FILE_FLAGS = ("-include", "-imacros")
JOINABLE_FLAGS = (*FOLDER_FLAGS, "-D", "-U", "-L", "-l", "-x", "-o", "-MF", "-MT", "-MQ")
"""Flags whose value may be attached or follow as the next word."""
SEPARATE_FLAGS = (
    *FILE_FLAGS,
    *("-Xclang", "-Xpreprocessor", "-Xassembler", "-Xlinker", "-Xoffload-linker", "-mllvm", "--param"),
    *("-target", "--sysroot", "-isysroot", "-ivfsoverlay", "-rpath", "-B", "-T", "-e", "-u", "-z"),
)
"""Flags whose value is the next word. So is that of each -Xarch_ flag."""
_SPELLINGS = {"--include-path": "-I", "--include-directory": "-I", "--include": "-include"}
TARGET_FLAGS = ("--offload-arch=", "--gpu-architecture=", "--cuda-gpu-arch=", "--amdgpu-target=")

_OUTPUT_FLAGS = frozenset(
    (
        "-o",
        "-x",
        "-S",
        "-E",
        "-M",
        "-MM",
        "-MD",
        "-MMD",
        "-MF",
        "-MT",
        "-MQ",
        "-emit-llvm",
        "-fsyntax-only",
        "-save-temps",
        "--save-temps",
    )
)

Option = tuple[str, ...]
"""A flag alone, or a flag and its value."""


def split(arguments: Sequence[str]) -> Iterator[Option]:
    """Group each flag with its value."""
    if isinstance(arguments, str):
        raise UsageError(f"Options are a list of strings, such as {arguments.split()!r}, not one string.")
    words = map(os.fspath, arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if equals and name in _SPELLINGS:
            yield _SPELLINGS[name], value
        elif word in (*JOINABLE_FLAGS, *SEPARATE_FLAGS, *_SPELLINGS) or word.startswith("-Xarch_"):
            following = next(words, None)
            if following is None:
                raise UsageError(f"The option {word} needs a value.")
            yield _SPELLINGS.get(word, word), following
        elif flag := next((flag for flag in JOINABLE_FLAGS if word.startswith(flag)), None):
            yield flag, word.removeprefix(flag)
        elif word:
            yield (word,)


@dataclass(frozen=True)
class Options:
    """Options of a cached build, with the paths in them set apart."""

    target: TargetId
    arguments: tuple[str, ...]
    """For clang, with absolute paths."""
    portable: tuple[str, ...]
    """For the cache key, with the target and no paths."""
    folders: tuple[Path, ...]
    """The folders that they name, as the user wrote them."""

    @classmethod
    def parse(cls, words: Sequence[str], target: str | Target) -> "Options":
        arguments: list[str] = []
        portable: list[str] = []
        folders = []
        target_id = TargetId.parse(target)
        for option in split(words):
            flag, path = option[0], Path(option[-1])
            if flag in _OUTPUT_FLAGS or flag.startswith("@"):
                raise UsageError(f"The option {flag} has no meaning here. `lanewise hipcc` takes it.")
            if flag.startswith(TARGET_FLAGS):
                target_id = _refined(target_id, flag)
            elif flag in FOLDER_FLAGS:
                folders.append(path)
                arguments += [flag, str(path.absolute())]
                portable += [flag]
            elif flag in FILE_FLAGS and path.is_file():
                folders.append(path.parent)
                arguments += [flag, str(path.absolute())]
                portable += [flag, "./" + path.name]
            elif flag == "-Xclang" and path.is_file():
                # clang lists headers among its dependencies, but not bitcode and the like.
                arguments += [flag, str(path.absolute())]
                portable += [flag, cache.key(path.read_bytes())]
            else:
                arguments += option
                portable += [*option, *_unspoken_inputs(option)]
        return cls(target_id, tuple(arguments), (str(target_id), *portable), tuple(folders))


def _unspoken_inputs(option: Option) -> Iterator[str]:
    """What an option's effect depends on besides its spelling: this CPU, or a file that it names."""
    _, equals, value = option[-1].rpartition("=")
    if option[0] in ("-D", "-U") or not (equals or len(option) > 1):
        return
    if value == "native":
        from lanewise.ir import host_machine

        yield repr(host_machine())
    with contextlib.suppress(OSError):
        if Path(value).is_file():
            yield cache.key(Path(value).read_bytes())


def _refined(target: TargetId, flag: str) -> TargetId:
    """An option may add features to the target, but not name another."""
    named = TargetId.parse(flag.partition("=")[2])
    if named.target is not target.target:
        raise UsageError(f"The option {flag} contradicts the target, which is {target}.")
    return named
