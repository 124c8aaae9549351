"""The process that holds the HIP library. Its end frees all that it took."""

import json
import os
import signal
import sys
from pathlib import Path

from lanewise.errors import LanewiseError, UnsupportedError
from lanewise.rocm.probe.checks import Probe
from lanewise.rocm.probe.library import Library
from lanewise.rocm.probe.result import Result

KERNELS = Path(__file__).with_name("kernels.hip")


def probe(
    report: Path, target: str | None, module: str | None, iterations: int, device: int, hip_root: str | None
) -> Result:
    architecture = target
    try:
        hip = Library(hip_root)
        architecture, lanes = hip.select(device)
        if target and architecture != target:
            return Result.error(architecture, f"device {device} is {architecture}, not {target}")
        Result.error(architecture, "the probe did not finish").save(report)
        if module is None:
            loaded = hip.make("hipModuleLoadData", KERNELS.name, _own_module(architecture))
        else:
            loaded = hip.make("hipModuleLoad", module, os.fsencode(module))
        return Probe(hip, loaded, architecture, lanes).check(iterations)
    except LanewiseError as error:
        return Result.error(architecture, str(error))


def _own_module(architecture: str) -> bytes:
    from lanewise.compiler import compile_device
    from lanewise.targets import TARGETS

    if architecture not in (target.name for target in TARGETS):
        raise UnsupportedError(
            f"lanewise cannot compile for {architecture}; build {KERNELS} with ROCm's hipcc --genco, "
            "and pass it as the module"
        )
    # Every ROCm 6 loads version 5.
    options = ["-mcode-object-version=5"]
    return compile_device(KERNELS.read_text("utf-8"), architecture, options, name=KERNELS.name)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The parent reports Ctrl-C.
    report = Path(sys.argv[1])
    probe(report, **json.loads(sys.argv[2])).save(report)
