"""The hipblaslt-bench commands in a log, among whatever else a program printed."""

import re
import sys
from pathlib import Path

from lanewise.errors import UsageError

_COMMAND = re.compile(r"""hipblaslt-bench["']?\s+(-.*)""", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# What AMD's library prints for a type that is not set.
_NO_TYPE = re.compile("non-supported type", re.IGNORECASE)


def commands(path: str) -> dict[tuple[str, ...], list[int]]:
    """The flags of each distinct command, with the numbers of its lines. The path - is standard input."""
    found: dict[tuple[str, ...], list[int]] = {}
    source = sys.stdin.fileno() if path == "-" else Path(path).expanduser()
    try:
        with open(source, encoding="utf-8-sig", errors="replace", closefd=path != "-") as stream:
            lines = enumerate(stream, 1)
            for number, line in lines:
                command = _COMMAND.search(_COLOUR.sub("", line))
                if command is None or line.lstrip().startswith("#"):
                    continue
                text = command[1].rstrip()
                while text.endswith("\\"):
                    text = f"{text[:-1]} {next(lines, (0, ''))[1].rstrip()}"
                words = _NO_TYPE.sub("invalid", text.partition(" #")[0]).split()
                found.setdefault(tuple(word.strip("\"'") for word in words), []).append(number)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if not found:
        raise UsageError(
            f"{path} has no hipblaslt-bench line in UTF-8 text. "
            "HIPBLASLT_LOG_MASK=32 makes a program log them."
        )
    return found
