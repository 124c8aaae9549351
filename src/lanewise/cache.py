"""One content-addressed disk cache, safe for parallel processes. Deleting it loses only time.

It holds entries, which are bytes, and folders, for programs that need files. Both are made under
partial/ and renamed into place. Its folder may be any that the user names, so only what bears a name
of this module's making is ever deleted.
"""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import stat
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import platformdirs

from lanewise.errors import UsageError

DEFAULT_LIMIT_MIB = 2048
ENTRIES = "entries"
FOLDER_KINDS = ("kernels", "rocm", "zig")
_PARTIAL = "partial"
_PARTIAL_PREFIX = "lanewise-"
_OWN_NAME = re.compile(r"(machine-)?[0-9a-f]{64}|[0-9a-f]{16}")
_DIGEST_BYTES = hashlib.sha256().digest_size
_MANIFEST = ".manifest"
_BLOCK_BYTES = 4096
# Listing the cache is slow, so it is trimmed only when this share of the limit has been written.
_TRIM_SHARE = 1 / 32
# Executables lose their libraries with a folder, so entries cannot push folders out of this share.
_FOLDER_SHARE = 1 / 4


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


def key(*parts: str | bytes) -> str:
    """A name for whatever `parts` determine."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()


def machine_key(*parts: str | bytes) -> str:
    """As `key`, for an entry that is of no use on another machine. A portable bundle leaves those out."""
    return "machine-" + key(*parts)


@functools.cache
def source_key(file: str) -> str:
    """Stands for a module's code, in the key of what that code makes. Pass its `__file__`."""
    return key(Path(file).read_bytes())


def load(name: str) -> bytes | None:
    """The entry, or None if it is absent or damaged."""
    path = directory() / ENTRIES / name
    try:
        _require_private(path.parent.parent, path.parent)
        with path.open("rb") as file:
            if not _is_private(os.fstat(file.fileno())):
                return None
            digest, data = file.read(_DIGEST_BYTES), file.read()
    except _UntrustedError as error:
        _warn_once(f"The cache is not used. {error}")
        return None
    except OSError:
        return None
    if hashlib.sha256(data).digest() != digest:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return data


def store(name: str, data: bytes) -> None:
    """Keep `data` if the disk allows. A full or read-only disk only costs a later rebuild."""
    if len(data) > limit_bytes() * (1 - _FOLDER_SHARE - _TRIM_SHARE):
        return
    with contextlib.suppress(OSError):
        with _writing(ENTRIES) as partials:
            descriptor, partial = tempfile.mkstemp(prefix=_PARTIAL_PREFIX, dir=partials)
            with os.fdopen(descriptor, "wb") as file:
                file.writelines((hashlib.sha256(data).digest(), data))
            Path(partial).replace(directory() / ENTRIES / name)
        count_written(_DIGEST_BYTES + len(data))


def cached(name: str, build: Callable[[], bytes]) -> bytes:
    data = load(name)
    if data is None:
        data = build()
        store(name, data)
    return data


def folder(kind: str, name: str, fill: Callable[[Path], object] | None = None) -> Path:
    """A folder as `fill` left it, made again if it is damaged. With no `fill`, it is the caller's to use.

    `kind` is one of FOLDER_KINDS, and `name` is a key.
    """
    path = directory().absolute() / kind / name[:16]

    def is_whole() -> bool:
        try:
            _require_private(path.parent.parent, path.parent, path)
            return fill is None or _matches_manifest(path)
        except _UntrustedError:
            raise
        except OSError:
            return False

    try:
        if not is_whole():
            with _writing(kind) as partials:
                partial = Path(tempfile.mkdtemp(prefix=_PARTIAL_PREFIX, dir=partials))
                if fill:
                    fill(partial)
                    _write_manifest(partial)
                with (partials / ".placing").open("ab") as turn:
                    lock(turn)
                    # Another process may have finished first, and be using its folder.
                    if not is_whole():
                        _remove(path)
                        partial.rename(path)
            count_written(disk_bytes(path))
    except OSError as error:
        reason = error if isinstance(error, _UntrustedError) else f"{error.strerror}."
        raise UsageError(
            f"Cannot make a folder in {path.parent}: {reason} LANEWISE_CACHE_DIR can name another cache."
        ) from None
    with contextlib.suppress(OSError):
        os.utime(path)
    return path


def count_written(size: int) -> None:
    """Note that the cache has grown by `size` bytes, and trim it if that is due."""
    limit, tally = limit_bytes(), directory() / _PARTIAL / ".blocks"
    with contextlib.suppress(OSError):
        # One byte for each block, as appending is the way of counting that needs no lock.
        with tally.open("ab") as file:
            file.write(bytes(_in_blocks(size) // _BLOCK_BYTES))
            is_due = file.tell() * _BLOCK_BYTES > limit * _TRIM_SHARE
        if is_due:
            tally.unlink()
            _trim(int(limit * (1 - _TRIM_SHARE)))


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
        _remove(Path(item.path))
    with contextlib.suppress(OSError):
        _sweep(directory() / _PARTIAL)


def distrust() -> str | None:
    """Why the cache is not used, if it is not."""
    try:
        _require_private(directory(), directory() / ENTRIES)
    except _UntrustedError as error:
        return str(error)
    except OSError:
        pass
    return None


def lock(file: IO[bytes] | IO[str], *, shared: bool = False, wait: bool = True) -> None:
    """Hold an advisory lock until the file is closed. Windows has none, but deletes no open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))


class _UntrustedError(OSError):
    pass


def _require_private(*folders: Path) -> None:
    for each in folders:
        if not _is_private(each.stat()):
            raise _UntrustedError(
                f"Other users can write to {each}, and the cache holds code that is run. "
                "It must belong to you and be closed to them, as by `chmod go-w`."
            )


def _is_private(status: os.stat_result) -> bool:
    if sys.platform == "win32":  # Rights are not in the mode there.
        return True
    if status.st_uid not in (0, os.geteuid()) or status.st_mode & stat.S_IWOTH:
        return False
    return not status.st_mode & stat.S_IWGRP or _is_own_group(status.st_uid, status.st_gid)


@functools.cache
def _is_own_group(user_id: int, group_id: int) -> bool:
    """Many systems give each user a group, and let it write to every new folder."""
    import grp
    import pwd

    try:
        user, group = pwd.getpwuid(user_id), grp.getgrgid(group_id)
    except KeyError:
        return False
    return user_id != 0 and {group.gr_name, *group.gr_mem} == {user.pw_name}


@functools.cache
def _warn_once(message: str) -> None:
    warnings.warn(message, stacklevel=1)


@contextlib.contextmanager
def _writing(kind: str) -> Iterator[Path]:
    """The folder for partial work. What is left there, even by a killed process, goes when none writes."""
    partials = directory() / _PARTIAL
    for each in directory(), directory() / kind, partials:
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
        _require_private(each)
    try:
        with (partials / ".writing").open("a+b") as writers:
            lock(writers, shared=True)
            yield partials
    finally:
        with contextlib.suppress(OSError):
            _sweep(partials)


def _sweep(partials: Path) -> None:
    with (partials / ".writing").open("a+b") as writers:
        lock(writers, wait=False)
        for path in partials.glob(f"{_PARTIAL_PREFIX}*"):
            _remove(path)


def _trim(limit: int) -> None:
    """Delete the least recently used until the rest fit. The newest folder of a kind may be in use."""
    kept_bytes, kinds_kept = 0, set()
    for item in sorted(items(), key=lambda item: (item.kind == ENTRIES, -item.last_used)):
        is_entry = item.kind == ENTRIES
        fits = kept_bytes + item.disk_bytes <= (limit if is_entry else limit * _FOLDER_SHARE)
        if fits or not (is_entry or item.kind in kinds_kept):
            kept_bytes += item.disk_bytes
            kinds_kept.add(item.kind)
        else:
            with contextlib.suppress(OSError):
                _remove(Path(item.path))


def _remove(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        if stat.S_ISDIR(path.lstat().st_mode):
            shutil.rmtree(path)
        else:
            path.unlink()


def _write_manifest(top: Path) -> None:
    names = sorted(str(path.relative_to(top)) for path in top.rglob("*"))
    (top / _MANIFEST).write_bytes(os.fsencode("\0".join([_files_key(top, names), *names])))


def _matches_manifest(top: Path) -> bool:
    """Files that the user has added, as by installing into ROCM_PATH, are no damage."""
    stated, *names = os.fsdecode((top / _MANIFEST).read_bytes()).split("\0")
    return stated == _files_key(top, names)


def _files_key(top: Path, names: list[str]) -> str:
    def contents(path: Path) -> str | bytes:
        return str(path.readlink()) if path.is_symlink() else "" if path.is_dir() else path.read_bytes()

    return key(*names, *(contents(top / name) for name in names))


def _children(path: Path | os.DirEntry[str]) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(path))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _in_blocks(size: int) -> int:
    return size + -size % _BLOCK_BYTES
