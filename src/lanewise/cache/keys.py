"""Names for cached things, made from all that determines them."""

import functools
import hashlib
from pathlib import Path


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
