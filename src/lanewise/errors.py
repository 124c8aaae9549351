"""Every exception that lanewise raises on purpose."""

import difflib
from collections.abc import Iterable

__all__ = [
    "CaptureError",
    "CodeObjectError",
    "CompileError",
    "DeadlockError",
    "EngineUnavailableError",
    "IllegalAddressError",
    "KernelError",
    "KernelTimeoutError",
    "LanewiseError",
    "LaunchError",
    "OutOfMemoryError",
    "StatusError",
    "TargetMismatchError",
    "TileError",
    "TrapError",
    "UnknownSymbolError",
    "UnsupportedError",
    "UsageError",
]


class LanewiseError(Exception):
    """The base of the family."""


class UsageError(LanewiseError, ValueError):
    """An argument, option or name that makes no sense."""


class LaunchError(UsageError):
    """A grid, block or LDS size that the kernel or the chip cannot have."""


class TileError(UsageError):
    """A mistake in a Python kernel. The message starts with its place, which `file` and `line` also give."""

    file: str
    line: int


class UnknownSymbolError(UsageError):
    """A kernel or variable that the code object does not hold."""


class UnsupportedError(LanewiseError):
    """Valid input that lanewise, or the chosen engine, does not implement."""


class CompileError(LanewiseError):
    """The compiler or the linker refused the source. The message is theirs."""


class CodeObjectError(LanewiseError):
    """Bytes that are not a whole, valid AMDGPU code object."""


class TargetMismatchError(CodeObjectError):
    """A valid code object, built for another chip."""


class EngineUnavailableError(LanewiseError):
    """This machine lacks what the engine runs on."""


class OutOfMemoryError(LanewiseError, MemoryError):
    """An allocation that the engine cannot make."""


class KernelError(LanewiseError):
    """A running kernel was stopped."""

    place: object = None
    """Where, for the runtime's own use."""
    finding: object = None
    """The finding that tells of it, if there is one."""


class DeadlockError(KernelError):
    """A kernel's waves wait for what can never happen."""


class IllegalAddressError(KernelError):
    """A kernel touched memory that it may not."""


class TrapError(KernelError):
    """A kernel executed a trap, as `abort` and a failed `assert` do."""


class KernelTimeoutError(KernelError):
    """A kernel ran past its time limit."""


class CaptureError(UsageError):
    """A call that breaks the rules of stream capture."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(message)
        self.rule = rule
        """HIP's name for it, without `hipError`."""


class StatusError(LanewiseError):
    """A failed call to one of ROCm's APIs, with the status that C would get."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about a mistyped name. Empty if nothing is close."""
    close = difflib.get_close_matches(name, list(known))
    return f" Did you mean {' or '.join(close)}?" if close else ""
