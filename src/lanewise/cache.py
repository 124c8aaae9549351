"""One content-addressed disk cache, safe for parallel processes. Deleting it loses only time."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs

LIMIT_BYTES = 2 << 30
_DIGEST_BYTES = hashlib.sha256().digest_size
# Listing the cache is slow, so on average it is trimmed once for this many bytes written.
_TRIM_INTERVAL_BYTES = LIMIT_BYTES // 32


def directory() -> Path:
    return Path(os.environ.get("LANEWISE_CACHE_DIR") or platformdirs.user_cache_dir("lanewise"))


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


def load(name: str) -> bytes | None:
    """The entry, or None if it is absent or damaged."""
    path = _entries() / name
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, data = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    if hashlib.sha256(data).digest() != digest:
        return None
    with contextlib.suppress(OSError):
        path.touch()
    return data


def store(name: str, data: bytes) -> None:
    """Keep `data` if the disk allows. A full or read-only disk only costs a later rebuild."""
    digest = hashlib.sha256(data).digest()
    with contextlib.suppress(OSError):
        directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        _entries().mkdir(mode=0o700, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(dir=_entries())
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(digest + data)
            Path(partial).replace(_entries() / name)
        finally:
            Path(partial).unlink(missing_ok=True)
        if int.from_bytes(digest) % _TRIM_INTERVAL_BYTES < len(data):
            trim(LIMIT_BYTES)


def cached(name: str, build: Callable[[], bytes]) -> bytes:
    data = load(name)
    if data is None:
        data = build()
        store(name, data)
    return data


def trim(limit_bytes: int) -> None:
    """Delete the least recently used entries until the rest fit."""
    entries = []
    for path in _entries().iterdir():
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    kept_bytes = 0
    for _, size, path in sorted(entries, reverse=True):
        kept_bytes += size
        if kept_bytes > limit_bytes:
            path.unlink(missing_ok=True)


def _entries() -> Path:
    return directory() / "entries"
