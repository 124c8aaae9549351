"""Cached folders, each with a manifest that shows whether it is whole."""

import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from lanewise.cache.keys import key
from lanewise.cache.privacy import UntrustedError, require_private
from lanewise.cache.space import PARTIAL_PREFIX, count_written, directory, disk_bytes, lock, remove, writing
from lanewise.errors import UsageError

_MANIFEST = ".manifest"


def folder(kind: str, name: str, fill: Callable[[Path], object] | None = None) -> Path:
    """A folder as `fill` left it, made again if it is damaged. With no `fill`, it is the caller's to use.

    `kind` is one of FOLDER_KINDS, and `name` is a key.
    """
    path = directory().absolute() / kind / name[:16]

    def is_whole() -> bool:
        try:
            require_private(path.parent.parent, path.parent, path)
            return fill is None or _matches_manifest(path)
        except UntrustedError:
            raise
        except OSError:
            return False

    try:
        if not is_whole():
            with writing(kind) as partials:
                partial = Path(tempfile.mkdtemp(prefix=PARTIAL_PREFIX, dir=partials))
                if fill:
                    fill(partial)
                    _write_manifest(partial)
                with (partials / ".placing").open("ab") as turn:
                    lock(turn)
                    # Another process may have finished first, and be using its folder.
                    if not is_whole():
                        remove(path)
                        partial.rename(path)
            count_written(disk_bytes(path))
    except OSError as error:
        reason = error if isinstance(error, UntrustedError) else f"{error.strerror}."
        raise UsageError(
            f"Cannot make a folder in {path.parent}: {reason} LANEWISE_CACHE_DIR can name another cache."
        ) from None
    with contextlib.suppress(OSError):
        os.utime(path)
    return path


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
