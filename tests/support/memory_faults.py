"""Run the kernels of tests/checks/kernels/memory under the checkers."""

import contextlib
import functools
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.errors import IllegalAddressError
from lanewise.targets import TARGETS

KERNELS = Path(__file__).parents[1] / "checks/kernels/memory"
COUNT = 1024
on_every_target = pytest.mark.parametrize("target", [target.name for target in TARGETS])


@functools.cache
def loaded(target):
    device = lw.Device(target, engine="cpu", check=True, timeout=20)
    source = "".join(f'#include "{path.name}"\n' for path in sorted(KERNELS.glob("*.hip")))
    return device, device.compile(source, [f"-I{KERNELS}"])


def findings_of(target, name, *arrays, fixed=None, workgroups=1):
    """`fixed` picks one of twins. Without arrays, the kernel gets two of zeros on the device."""
    device, module = loaded(target)
    if fixed is not None:
        name = f"_Z{len(name)}{name}ILb{int(fixed)}EEvPiS0_"
    device.findings.clear()
    # The engine still stops a kernel that strays far.
    with contextlib.suppress(IllegalAddressError) if fixed is False else contextlib.nullcontext():
        module[name][workgroups, 128](*arrays or (device.zeros(COUNT, np.int32) for _ in range(2)))
    return list(device.findings)


def marked_lines(name):
    """The file names and numbers of the lines that end with this comment."""
    return {
        (path.name, number)
        for path in KERNELS.glob("*.hip")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if line.endswith(f"// {name}")
    }


def assert_found(findings, kind, name):
    assert findings, "Nothing was found."
    for finding in findings:
        assert finding.kind == kind, str(finding)
        assert (Path(finding.file).name, finding.line) in marked_lines(name), str(finding)
