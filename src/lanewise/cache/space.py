"""Where the cache is, how it is written to in parallel, and how it stays within its limit."""

import contextlib
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import platformdirs

from lanewise.cache.privacy import require_private
from lanewise.errors import UsageError

DEFAULT_LIMIT_MIB = 2048
ENTRIES = "entries"
FOLDER_KINDS = ("kernels", "rocm", "zig")
_PARTIAL = "partial"
PARTIAL_PREFIX = "lanewise-"
_OWN_NAME = re.compile(r"(machine-)?[0-9a-f]{64}|[0-9a-f]{16}")
_BLOCK_BYTES = 4096
# Listing the cache is slow, so it is trimmed only when this share of the limit has been written.
TRIM_SHARE = 1 / 32
# Executables lose their libraries with a folder, so entries cannot push folders out of this share.
FOLDER_SHARE = 1 / 4


class Item(NamedTuple):
    last_used: float
    disk_bytes: int
    kind: str
    path: str


def directory() -> Path:
    named = os.environ.get("LANEWISE_CACHE_DIR", "").strip()
    return Path(named).expanduser() if named else platformdirs.user_cache_path("lanewise")


def limit_bytes() -> int:
    stated = os.environ.get("LANEWISE_CACHE_MIB", "").strip() or str(DEFAULT_LIMIT_MIB)
    if not re.fullmatch(r"0*[1-9][0-9]{0,11}", stated):
        raise UsageError(f"LANEWISE_CACHE_MIB is {stated!r}, and needs a whole number of at least 1.")
    return int(stated) << 20


def count_written(size: int) -> None:
    """Note that the cache has grown by `size` bytes, and trim it if that is due."""
    limit, tally = limit_bytes(), directory() / _PARTIAL / ".blocks"
    with contextlib.suppress(OSError):
        # One byte for each block, as appending is the way of counting that needs no lock.
        with tally.open("ab") as file:
            file.write(bytes(_in_blocks(size) // _BLOCK_BYTES))
            is_due = file.tell() * _BLOCK_BYTES > limit * TRIM_SHARE
        if is_due:
            tally.unlink()
            _trim(int(limit * (1 - TRIM_SHARE)))


def items() -> Iterator[Item]:
    for kind in ENTRIES, *FOLDER_KINDS:
        for path in _children(directory() / kind):
            if _OWN_NAME.fullmatch(path.name):
                with contextlib.suppress(FileNotFoundError):
                    yield Item(path.stat(follow_symlinks=False).st_mtime, disk_bytes(path), kind, path.path)


def disk_bytes(path: Path | os.DirEntry[str]) -> int:
    """Of a file or a whole folder, in whole blocks."""
    try:
        status = path.lstat() if isinstance(path, Path) else path.stat(follow_symlinks=False)
    except FileNotFoundError:
        return 0
    inside = _children(path) if stat.S_ISDIR(status.st_mode) else ()
    return _in_blocks(status.st_size) + sum(map(disk_bytes, inside))


def clear() -> None:
    for item in items():
        remove(Path(item.path))
    with contextlib.suppress(OSError):
        _sweep(directory() / _PARTIAL)


def lock(file: IO[bytes] | IO[str], *, shared: bool = False, wait: bool = True) -> None:
    """Hold an advisory lock until the file is closed. Windows has none, but deletes no open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))


@contextlib.contextmanager
def writing(kind: str) -> Iterator[Path]:
    """The folder for partial work. What is left there, even by a killed process, goes when none writes."""
    partials = directory() / _PARTIAL
    for each in directory(), directory() / kind, partials:
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
        require_private(each)
    try:
        with (partials / ".writing").open("a+b") as writers:
            lock(writers, shared=True)
            yield partials
    finally:
        with contextlib.suppress(OSError):
            _sweep(partials)


def remove(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        if stat.S_ISDIR(path.lstat().st_mode):
            shutil.rmtree(path)
        else:
            path.unlink()


def _sweep(partials: Path) -> None:
    with (partials / ".writing").open("a+b") as writers:
        lock(writers, wait=False)
        for path in partials.glob(f"{PARTIAL_PREFIX}*"):
            remove(path)


def _trim(limit: int) -> None:
    """Delete the least recently used until the rest fit. The newest folder of a kind may be in use."""
    kept_bytes, kinds_kept = 0, set()
    for item in sorted(items(), key=lambda item: (item.kind == ENTRIES, -item.last_used)):
        is_entry = item.kind == ENTRIES
        fits = kept_bytes + item.disk_bytes <= (limit if is_entry else limit * FOLDER_SHARE)
        if fits or not (is_entry or item.kind in kinds_kept):
            kept_bytes += item.disk_bytes
            kinds_kept.add(item.kind)
        else:
            with contextlib.suppress(OSError):
                remove(Path(item.path))


def _children(path: Path | os.DirEntry[str]) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(path))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _in_blocks(size: int) -> int:
    return size + -size % _BLOCK_BYTES
