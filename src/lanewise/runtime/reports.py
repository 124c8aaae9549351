"""Where findings, faults and profiles go: to stderr, to the report file, and to `lanewise run`."""

import contextlib
import functools
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from lanewise import ir
from lanewise.checks.findings import Finding, Findings
from lanewise.runtime.settings import Settings

if TYPE_CHECKING:
    from lanewise.checks.profile import KernelProfile

FAULT_STATUS = 1
"""With which `lanewise run` exits if a kernel faulted and the program returned zero."""
FINDING_STATUS = 66
_STATUS_VARIABLE = "LANEWISE_STATUS_FILE"
_STATUS_NAME = "lanewise-status"
_CRASHES = (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP)


class RunStatus:
    """Hears of faults and findings in this process and all that it starts. It leaves no file behind."""

    def __init__(self) -> None:
        self._path = Path(f"/proc/{os.getpid()}/fd/{os.memfd_create(_STATUS_NAME)}")
        os.environ[_STATUS_VARIABLE] = str(self._path)

    def final(self, own_status: int) -> int:
        heard = b""
        with contextlib.suppress(OSError):  # The program may have closed every descriptor.
            heard = self._path.read_bytes() if _is_status_file(self._path) else b""
        return FINDING_STATUS if FINDING_STATUS in heard else own_status or max(heard, default=0)


def tell_run(status: int) -> None:
    path = Path(os.environ.get(_STATUS_VARIABLE, ""))
    with contextlib.suppress(OSError):  # There may be no run, or it may be over.
        if _is_status_file(path):
            _append(path, bytes([status]))
            if status == FINDING_STATUS and path.is_relative_to(f"/proc/{os.getpid()}"):
                _exit_instead_of_crashing()


@functools.cache
def _exit_instead_of_crashing() -> ir.Library:
    """A program often aborts over the error that a finding explains, and here it has no parent to say 66.

    The handler is native code, since Python cannot run safely after a crash. The cache keeps it alive.
    """
    from lanewise.engines.cpu import interrupts

    def handler(number: ir.i32) -> None:
        ir.call_void("_exit", ir.i32(FINDING_STATUS))

    module = ir.Module(ir.host_machine())
    module.define(handler)
    library = ir.Library(module)
    for number in _CRASHES:
        interrupts.handle_unless_handled(number, library.address("handler"))
    return library


def open_findings(settings: Settings, show: Callable[[str], None] | None) -> Findings:
    """Without `show`, the findings are the program's own to judge, and do not change the exit status."""

    def announce(finding: Finding) -> None:
        if show is not None:
            show(str(finding))
            tell_run(FINDING_STATUS)
        if settings.report:
            _append(settings.report, f"{finding.to_json()}\n".encode())

    return Findings(announce)


def show_profiles(settings: Settings, profiles: "list[KernelProfile]", show: Callable[[str], None]) -> None:
    """Each is shown once."""
    while profiles:
        profile = profiles.pop(0)
        show(f"{profile}")
        if settings.profile_json:
            _append(settings.profile_json, f"{profile.to_json()}\n".encode())


def _is_status_file(path: Path) -> bool:
    return path.readlink().name.startswith(f"memfd:{_STATUS_NAME}")


def _append(path: Path, data: bytes) -> None:
    """One write, so that processes do not mix their lines."""
    with path.open("ab", buffering=0) as file:
        file.write(data)
