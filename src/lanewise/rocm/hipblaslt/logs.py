"""The log, as HIPBLASLT_LOG_LEVEL, HIPBLASLT_LOG_MASK and HIPBLASLT_LOG_FILE set it."""

import ctypes
import functools
import os
from collections.abc import Iterable
from enum import Enum
from pathlib import Path

from lanewise.rocm.hipblaslt import names
from lanewise.rocm.hipblaslt.enums import LogLayer
from lanewise.runtime import printf
from lanewise.runtime.system import complain, write_to_c

_HIGHEST_LEVEL = 5
_getenv = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.c_char_p)(("getenv", ctypes.pythonapi))


def variable(name: str) -> str:
    """HIPBLASLT_`name`, trimmed. os.environ would miss what a C program has set since it started."""
    return os.fsdecode(_getenv(f"HIPBLASLT_{name}".encode()) or b"").strip()


def layers() -> LogLayer:
    return _layers(_getenv(b"HIPBLASLT_LOG_LEVEL"), _getenv(b"HIPBLASLT_LOG_MASK"))


@functools.cache
def _layers(level: bytes | None, mask: bytes | None) -> LogLayer:
    below_level = (1 << min(_number("LEVEL", level), _HIGHEST_LEVEL)) - 1
    return LogLayer((below_level | _number("MASK", mask)) & sum(LogLayer))


def _number(name: str, value: bytes | None) -> int:
    text = os.fsdecode(value or b"").strip().lower() or "0"
    try:
        if (number := int(text, 16 if text.startswith("0x") else 10)) >= 0:
            return number
    except ValueError:
        pass
    complain(f"HIPBLASLT_LOG_{name} is {text!r}, which is no number from 0 up, so it is ignored.")
    return 0


def write(layer: LogLayer, caller: str, text: str) -> None:
    if layer in layers():
        write_line(f"{names.prefix(names.rocblaslt_layer_mode2string(layer), caller)} {text}")


def write_call(function: str, arguments: Iterable[tuple[str, object]]) -> None:
    if LogLayer.API in layers():
        write(LogLayer.API, function, " ".join(f"{name}={_shown(value)}" for name, value in arguments))


def _shown(value: object) -> object:
    if isinstance(value, Enum):
        return value.name
    return hex(value) if isinstance(value, int) and value >> 32 > 0 else value


def write_line(line: str, stream: int = printf.STDOUT) -> None:
    """To the log's file, or else to `stream`."""
    data = f"{line}\n".encode(errors="backslashreplace")
    if name := variable("LOG_FILE").replace("%i", str(os.getpid())):
        try:
            with Path(name).expanduser().open("ab") as file:
                file.write(data)
            return
        except OSError as error:
            _complain_once(f"The log file {name} cannot be written: {error.strerror}.")
    write_to_c(stream, data)


_complain_once = functools.cache(complain)
