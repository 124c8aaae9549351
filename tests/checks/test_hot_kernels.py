"""A kernel that runs as traces has the findings that it has step by step."""

from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.engines.cpu.engine import CpuEngine
from lanewise.runtime.memory import DeviceArray

SOURCE = (Path(__file__).parent / "kernels/hot.hip").read_text("utf-8")
GRID, BLOCK = 4, 128
ALIASED, UNWRITTEN, ALIKE = "aliased", "unwritten", "alike"
GLOBAL_CASES = [
    (set(), {}),
    ({"out-of-bounds"}, {"to": 1}),
    ({"race"}, {"pitch": BLOCK - 1}),
    (set(), {"pitch": BLOCK - 24, "x": ALIKE}),
    ({"race"}, {"pitch": 0}),
    ({"uninitialized"}, {"x": UNWRITTEN}),
    ({"race"}, {"x": ALIASED, "grid": GRID - 1, "source": BLOCK}),
    ({"race"}, {"x": ALIASED, "grid": GRID - 1, "to": BLOCK}),
]
CASES = {
    "copy": [*GLOBAL_CASES, ({"out-of-bounds"}, {"source": 1})],
    "copy_wide": [*GLOBAL_CASES, ({"out-of-bounds"}, {"source": 1})],
    "broadcast": [*GLOBAL_CASES, ({"out-of-bounds"}, {"source": BLOCK})],
    "after_barrier": [
        *GLOBAL_CASES,
        ({"race"}, {"to": 1 << 16, "pitch": BLOCK - 1}),
        (set(), {"to": 1 << 16}),
    ],
    "through_lds": [
        (set(), {}),
        ({"uninitialized"}, {"source": BLOCK}),
        ({"out-of-bounds"}, {"source": BLOCK + 1, "to": BLOCK + 1}),
        ({"race"}, {"to": 1, "source": 0}),
    ],
}


def run(device, kernel, dwords, x=None, grid=GRID, source=0, to=0, pitch=BLOCK):
    count = GRID * BLOCK * dwords
    values = np.zeros(count, np.int32) if x == ALIKE else np.arange(count, dtype=np.int32)
    first = DeviceArray.allocate(device._engine, count, np.int32) if x == UNWRITTEN else device.array(values)
    second = first if x == ALIASED else DeviceArray.allocate(device._engine, count, np.int32)
    device.findings.clear()
    kernel[grid, BLOCK](first, second, source, to, pitch)
    return second, [(f.kind, f.line, f.instruction, f.workgroup, f.wave, f.lane) for f in device.findings]


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize("name", CASES)
def test_faults_that_begin_once_a_kernel_is_hot(target, name, monkeypatch):
    dwords, outcomes = 4 if name == "copy_wide" else 1, []
    for fuse_after in 2**32 - 1, 1:
        monkeypatch.setattr(CpuEngine, "fuse_after", fuse_after)
        device = lw.Device(target, engine="cpu", check=True, threads=1)
        kernel = device.compile(SOURCE)[name]
        run(device, kernel, dwords)
        (program,) = device._engine._programs.values()
        monkeypatch.setattr(CpuEngine, "fuse_after", 2**32 - 1)
        program.heat[:] = 0
        result, _ = run(device, kernel, dwords)
        names = [each.mnemonic for each in program._instructions]
        traced = [
            n for n, each in enumerate(names) if each.startswith(("global_store", "ds_read", "ds_load"))
        ]
        assert program.heat["executions"][traced].any() == (fuse_after > 1)

        # What a trace stored counts as written.
        kernel[GRID, BLOCK](result, device.zeros(GRID * BLOCK * dwords, np.int32), 0, 0, BLOCK)
        assert not device.findings
        outcomes.append([result.read().tolist()])
        for kinds, changes in CASES[name]:
            _, found = run(device, kernel, dwords, **changes)
            assert kinds <= {kind for kind, *_ in found} and bool(found) == bool(kinds), changes
            outcomes[-1].append(found)
    assert outcomes[0] == outcomes[1]
