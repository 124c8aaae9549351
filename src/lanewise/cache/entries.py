"""Cached bytes, each stored after its digest."""

import contextlib
import functools
import hashlib
import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

from lanewise.cache.privacy import UntrustedError, is_private, require_private
from lanewise.cache.space import (
    ENTRIES,
    FOLDER_SHARE,
    PARTIAL_PREFIX,
    TRIM_SHARE,
    count_written,
    directory,
    limit_bytes,
    writing,
)

_DIGEST_BYTES = hashlib.sha256().digest_size


def load(name: str) -> bytes | None:
    """The entry, or None if it is absent or damaged."""
    path = directory() / ENTRIES / name
    try:
        require_private(path.parent.parent, path.parent)
        with path.open("rb") as file:
            if not is_private(os.fstat(file.fileno())):
                return None
            digest, data = file.read(_DIGEST_BYTES), file.read()
    except UntrustedError as error:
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
    if len(data) > limit_bytes() * (1 - FOLDER_SHARE - TRIM_SHARE):
        return
    with contextlib.suppress(OSError):
        with writing(ENTRIES) as partials:
            descriptor, partial = tempfile.mkstemp(prefix=PARTIAL_PREFIX, dir=partials)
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


def distrust() -> str | None:
    """Why the cache is not used, if it is not."""
    try:
        require_private(directory(), directory() / ENTRIES)
    except UntrustedError as error:
        return str(error)
    except OSError:
        pass
    return None


@functools.cache
def _warn_once(message: str) -> None:
    warnings.warn(message, stacklevel=1)
