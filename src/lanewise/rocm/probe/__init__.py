"""Check a device's matrix instructions through the HIP module API: lanewise's, or a real ROCm's."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from lanewise.errors import UsageError
from lanewise.rocm.probe.result import Result

__all__ = ["Result", "run"]

DEFAULT_ITERATIONS = 32
_INT_MAX = (1 << 31) - 1


def run(
    target: str | None = None,
    *,
    engine: str | None = None,
    module: str | os.PathLike[str] | None = None,
    iterations: int = DEFAULT_ITERATIONS,
    device: int = 0,
    hip_root: str | os.PathLike[str] | None = None,
) -> Result:
    """Probe a device. A failure is a result, and only a senseless argument raises.

    `module` is a code object to use in place of the probe's own. `hip_root` is a ROCm whose library to use
    in place of lanewise's, and `target` is then what its device must be.
    """
    from lanewise.runtime.settings import Settings

    for name, value, least in ("iterations", iterations, 1), ("device", device, 0):
        if not (hasattr(value, "__index__") and least <= value <= _INT_MAX):
            raise UsageError(f"{name} is {value!r}, and must be a whole number from {least} to {_INT_MAX}.")
    if hip_root is None:
        settings = Settings.choose(target=target, engine=engine)
        target, twins = settings.target.name, settings.environment()
    elif engine is not None:
        raise UsageError("An engine is a part of lanewise's own library, and a HIP root replaces that.")
    else:
        target = target and target.strip().lower()
        twins = {"LANEWISE_TARGET": target} if target else {}  # The root may be lanewise's.
    request = {
        "target": target,
        "module": None if module is None else os.fspath(module),
        "iterations": int(iterations),
        "device": int(device),
        "hip_root": None if hip_root is None else os.fspath(hip_root),
    }
    # A process has one HIP library with one target, and ROCm aborts the process when a kernel faults.
    with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
        report = Path(folder, "report")
        Result.error(target, "the probe did not finish").save(report)
        command = [sys.executable, "-P", "-m", f"{__name__}.worker", report, json.dumps(request)]
        status = subprocess.run(command, env=os.environ | twins, check=False).returncode  # type: ignore[arg-type]
        result = Result.load(report)
    if status:
        ending = f"by a signal ({signal.strsignal(-status)})" if status < 0 else f"with status {status}"
        return Result.error(result.architecture, f"the process that held the HIP library ended {ending}")
    return result
