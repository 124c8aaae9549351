"""Run any command with lanewise as its ROCm."""

import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from lanewise.checks.findings import Findings
from lanewise.errors import UsageError
from lanewise.rocm.pytorch import STARTUP_DIRECTORY
from lanewise.rocm.root import root
from lanewise.runtime.device import open_engine
from lanewise.runtime.reports import RunStatus
from lanewise.runtime.settings import Settings

# Found by its path, since importing the dispatcher would slow the start.
_GEMM_UTILS_DIRECTORY = Path(__file__).parents[1] / "dispatcher" / "compat"


def run_command(words: Sequence[str], settings: Settings) -> int:
    if settings.engine == "cuda":
        open_engine(settings, Findings())  # So that a missing GPU is a usage error, and not the program's.
    outcome = RunStatus()
    try:
        child = subprocess.Popen(words, env=_environment(), close_fds=False)
    except OSError as error:
        is_here = "/" not in words[0] and Path(words[0]).is_file()
        hint = " A file in this folder needs ./ before its name." * is_here
        raise UsageError(f"Cannot run {words[0]}: {error.strerror}.{hint}") from None
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT:
        signal.signal(number, lambda number, _: _pass_on(number, child))
    status = child.wait()
    return outcome.final(128 - status if status < 0 else status)


def _pass_on(number: int, child: subprocess.Popen[bytes]) -> None:
    """A terminal sends its keys' signals to the child as well, and a second Ctrl-C means more than one."""
    if number not in (signal.SIGINT, signal.SIGQUIT) or not _is_in_foreground():
        child.send_signal(number)


def _is_in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _environment() -> dict[str, str]:
    folder = root()
    environment = os.environ | dict.fromkeys(("ROCM_PATH", "ROCM_HOME", "HIP_PATH"), str(folder))
    environment["HIP_PLATFORM"] = "amd"
    environment["TRITON_LIBHIP_PATH"] = str(folder / "lib/libamdhip64.so")
    for name, first in (
        ("PATH", folder / "bin"),
        ("LD_LIBRARY_PATH", folder / "lib"),
        ("CMAKE_PREFIX_PATH", folder),
        ("PYTHONPATH", _GEMM_UTILS_DIRECTORY),
        ("PYTHONPATH", STARTUP_DIRECTORY),
    ):
        environment[name] = os.pathsep.join(filter(None, (str(first), environment.get(name))))
    return environment
