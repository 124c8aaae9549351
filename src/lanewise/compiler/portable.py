"""The portable compile cache: a result is found from contents alone, with no compiler at hand.

Which headers a source reads is known only after compiling it. So the key of the source and its options
leads to lists of header names, and the contents of one list's headers complete the key of the result.
Names are relative to the source's folder and the include folders, so those may move.
"""

import functools
import inspect
import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgpack

from lanewise import cache, targets
from lanewise.compiler import headers, zig
from lanewise.errors import CompileError
from lanewise.isa import bundle

_KEPT_NAME_LISTS = 16
_INCLUDED_NAME = re.compile(rb'(?:include|include_next|embed)\s*\(?\s*[<"]([^>"\n\0]+)[>"]')
_CLOCK_MACRO = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__")


@dataclass(frozen=True)
class Output:
    data: bytes
    log: str = ""
    """The compiler's warnings."""
    lowered_names: dict[str, str] = field(default_factory=dict)
    """The symbol of each name expression that was asked for."""


def key(*parts: str | bytes) -> str:
    return cache.key("compiler", _own_version(), zig.ZIGLANG_VERSION, *parts)


@functools.cache
def _own_version() -> str:
    """This code decides the flags of every build, and the format of its entries."""
    used = (cache.source_key(inspect.getfile(module)) for module in (bundle, targets))
    return cache.key(headers.tree_fingerprint(Path(__file__).parent, "*.py"), *used)


class Search:
    """The user's folders, in which a build may find its inputs."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self.folders = list(folders)
        self.prefixes = [_prefix(folder.absolute()) for folder in self.folders]

    def anonymising_flags(self, scratch: Path) -> list[str]:
        """Flags that keep this machine's paths out of `__FILE__` and debug information."""
        own = (zig.directory().parent, headers.INCLUDE_DIRECTORY, scratch)
        prefixes = sorted({*self.prefixes, *map(_prefix, own)}, key=len)
        return ["-fdebug-compilation-dir=.", *(f"-ffile-prefix-map={prefix}=" for prefix in prefixes)]

    def names_to_watch(self, files: Iterable[Path], texts: Iterable[bytes]) -> list[str]:
        """Files that were read, and those that would be read if they came to exist."""
        names = {name for text in texts for name in _included_names(text)}
        for file in files:
            included = _included_names(file.read_bytes())
            path = str(file.absolute())
            relative = [path.removeprefix(prefix) for prefix in self.prefixes if path.startswith(prefix)]
            name = min(relative, key=len, default=path)
            names |= {name, *included, *(str(Path(name).parent / other) for other in included)}
        return sorted(names)

    def state(self, names: Sequence[str]) -> str:
        return cache.key(*names, *(_digest(folder / name) for folder in self.folders for name in names))

    def neutral_log(self, log: str) -> str:
        for index, prefix in sorted(enumerate(self.prefixes), key=lambda item: -len(item[1])):
            log = re.sub(rf"(?m)(^|from |of ){re.escape(prefix)}", rf"\g<1>\0<{index}>", log)
        return log

    def local_log(self, log: str) -> str:
        return re.sub("\0<(\\d+)>", lambda found: _prefix(self.folders[int(found[1])]), log)


def cached(
    name: str, search: Search, texts: Sequence[bytes], build: Callable[[], tuple[Output, list[Path]]]
) -> Output:
    """What `build` returns first. It also lists the user's files that it read.

    `name` is a key of all else that matters, the sources in `texts` included.
    """
    name_lists = _name_lists(name)
    for names in name_lists:
        if entry := cache.load(cache.key(name, search.state(names))):
            data, log, lowered_names = msgpack.unpackb(entry)
            return Output(data, search.local_log(log), lowered_names)

    started = time.time()
    try:
        output, listed = build()
    except CompileError as error:
        raise CompileError(search.local_log(search.neutral_log(str(error)))) from None
    log = search.neutral_log(output.log)
    files = [file for file in listed if file.is_file()]
    names = search.names_to_watch(files, texts)
    state = search.state(names)
    edited_meanwhile = any(started < file.stat().st_mtime <= time.time() for file in files)
    reads_clock = any(map(_CLOCK_MACRO.search, (*texts, *(file.read_bytes() for file in files))))
    # clang garbles some names, such as those with a backslash, and such a file cannot be watched.
    if not edited_meanwhile and not reads_clock and all(file.exists() for file in listed):
        cache.store(cache.key(name, state), msgpack.packb([output.data, log, output.lowered_names]))
        others = [other for other in _name_lists(name) if other != names]
        cache.store(
            name, msgpack.packb([names, *others][:_KEPT_NAME_LISTS], unicode_errors="surrogateescape")
        )
    return Output(output.data, search.local_log(log), output.lowered_names)


def dependency_flags(file: Path) -> list[str]:
    # The driver drops -MD from a device pass, so these go straight to the front end.
    words = ("-dependency-file", str(file), "-sys-header-deps", "-MV", "-MT", "object")
    return [argument for word in words for argument in ("-Xclang", word)]


def read_dependencies(file: Path, *, ignoring: Iterable[Path] = ()) -> list[Path]:
    """The files that clang listed, without its own headers, ours, and those under `ignoring`."""
    # -MV quotes awkward names where make's format would escape them.
    words = re.findall(r'"([^"]*)"|([^ \n]+)', os.fsdecode(file.read_bytes()).replace("\\\n", " "))
    ignored = tuple(map(_prefix, (zig.directory(), headers.INCLUDE_DIRECTORY, *ignoring)))
    names = (quoted or plain for quoted, plain in words[1:])
    paths = (Path(name) for name in names if not name.startswith(ignored))
    return [path for path in paths if path.is_absolute() or path.is_file()]


def _name_lists(name: str) -> list[list[str]]:
    entry = cache.load(name)
    return msgpack.unpackb(entry, unicode_errors="surrogateescape") if entry else []


def _included_names(text: bytes) -> list[str]:
    return [os.fsdecode(name) for name in _INCLUDED_NAME.findall(text)]


def _digest(path: Path) -> str:
    try:
        return cache.key(path.read_bytes()) if path.is_file() else "absent"
    except OSError:
        return "unreadable"


def _prefix(folder: Path) -> str:
    return "" if folder == Path() else str(folder).rstrip("/") + "/"
