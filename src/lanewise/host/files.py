"""Reading a file that the user names."""

import os
from pathlib import Path

from lanewise.errors import UsageError

MAX_FILE_BYTES = 1 << 31
_PIECE_BYTES = 1 << 20


def read_file(path: Path, most_bytes: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            size, pieces = os.fstat(file.fileno()).st_size, []
            if size <= most_bytes:
                size = len(first := file.read(size))
                pieces.append(first)
            # A pipe or a device states no size, and may never end.
            while size <= most_bytes and (piece := file.read(_PIECE_BYTES)):
                pieces.append(piece)
                size += len(piece)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if size > most_bytes:
        raise UsageError(f"{path} is too large: the limit is {most_bytes} bytes.")
    return b"".join(pieces)
