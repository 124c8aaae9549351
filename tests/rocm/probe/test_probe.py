import re
from pathlib import Path

import numpy as np
import pytest
from support.command import lanewise

import lanewise as lw
from lanewise.compiler import compile_device
from lanewise.compiler.library import build_library
from lanewise.errors import UsageError
from lanewise.rocm import probe
from lanewise.rocm.probe import worker
from lanewise.rocm.root import root

HERE = Path(__file__).parent
MODES = "modes=raw,legacy_adapter,upstream_layout"


@pytest.fixture
def scalar_module(tmp_path):
    def build(fault):
        file = tmp_path / "größtes Modul.hsaco"
        file.write_bytes(compile_device((HERE / "scalar.hip").read_text(), "gfx942", [f"-DFAULT={fault}"]))
        return file

    return build


@pytest.fixture
def probe_here(tmp_path):
    """Spares a process, where the default target will do and no kernel faults."""
    defaults = {"target": None, "module": None, "iterations": 2, "device": 0, "hip_root": None}
    return lambda **request: worker.probe(tmp_path / "report", **defaults | request)


@pytest.mark.parametrize(
    "target, label",
    [
        ("gfx942", "GFX9_MFMA"),
        ("gfx1100", "GFX11_WMMA"),
        ("gfx1201", "GFX12_WMMA"),
        ("gfx1250", "GFX12_WMMA"),
    ],
)
def test_each_generation_passes(engine, target, label):
    finished = lanewise("probe", "--target", target, "--engine", engine, "--iterations", 7)
    line = f"PASS {label} architecture={target} {MODES} iterations=7 max_abs=0 max_rel=0\n"
    assert (finished.returncode, finished.stdout, finished.stderr) == (0, line, "")


def test_a_module_of_plain_loops_passes_on_a_chosen_root_and_device(scalar_module, monkeypatch):
    monkeypatch.setenv("LANEWISE_DEVICES", "2")
    result = probe.run(module=scalar_module("NONE"), hip_root=root(), device=1, iterations=2)
    assert result.passed and (result.architecture, result.max_abs, result.max_rel) == ("gfx942", 0, 0)


def test_a_wrong_value_exits_with_5(scalar_module, engine):
    finished = lanewise("probe", "--module", scalar_module("NO_SWAP"), "--engine", engine)
    assert (finished.returncode, finished.stdout) == (5, "")
    assert finished.stderr == "FAIL MFMA swap lane=0 expected=32 actual=0\n"


@pytest.mark.parametrize(
    "fault, line",
    [
        ("LANE_IDS_WRAP", "lane-id lane=16 mbcnt=0"),
        # The mode before has left the right value there, so only the poison shows this.
        ("ELEMENT_SKIPPED", r"mode=legacy_adapter iteration=0 row=3 col=5 steps=1 \S+ actual=nan abs=nan"),
        # Rows 0 of A and B repeat -2 3 1 -1 -3 2 0 and 0 2 -3 -1 1 3 -2, so the product is 7 + 7 + 6.
        ("ONE_STEP_ONLY", "mode=raw iteration=1 row=0 col=0 steps=2 expected=39.125 actual=19.125 abs=20"),
        # The first iteration's error of 2⁻¹⁴ is allowed.
        ("SLIGHTLY_OFF", r"mode=upstream_layout iteration=1 row=0 col=0 .* abs=0.000244140625"),
    ],
)
def test_the_first_wrong_value_is_named(scalar_module, probe_here, fault, line):
    result = probe_here(module=str(scalar_module(fault)))
    assert result.status == 5 and not result
    assert re.fullmatch(f"FAIL MFMA {line}", result.line)


def test_a_kernel_fault_exits_with_4(scalar_module):
    finished = lanewise("probe", "--module", scalar_module("WILD_STORE"))
    assert (finished.returncode, finished.stdout) == (4, "")
    assert finished.stderr.splitlines()[-1].startswith(
        "FAIL GFX9_MFMA hipDeviceSynchronize(swap): hipErrorIll"
    )


@pytest.mark.parametrize(
    "request_, cause",
    [
        ({"module": str(HERE / "scalar.hip")}, "hipErrorInvalidImage"),
        ({"module": str(HERE / "absent")}, "hipModuleLoad("),
        ({"device": 64}, "hipSetDevice(64): hipErrorInvalidDevice"),
        ({"target": "gfx1200"}, "device 0 is gfx942, not gfx1200"),
        ({"hip_root": str(HERE)}, "has no lib/libamdhip64.so"),
    ],
)
def test_a_probe_that_cannot_run_says_why(probe_here, request_, cause):
    result = probe_here(**request_)
    assert result.status == 4 and result.line.startswith("FAIL GFX") and cause in result.line


def test_a_library_that_ends_its_process_is_a_failure(tmp_path):
    library = build_library({"aborting.c": (HERE / "aborting.c").read_text()}, soname="libamdhip64.so.6")
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libamdhip64.so.6").write_bytes(library)
    result = probe.run(hip_root=tmp_path)
    assert result.status == 4 and re.fullmatch(r"FAIL GFX12_WMMA .* by a signal \(Killed\)", result.line)


def test_a_missing_kernel_is_named(probe_here, tmp_path):
    (tmp_path / "other").write_bytes(compile_device((HERE / "adapter.hip").read_text(), "gfx942"))
    result = probe_here(module=str(tmp_path / "other"))
    assert result.status == 4 and "hipModuleGetFunction(d4r_wmma_gfx1201): hipErrorNotFound" in result.line


@pytest.mark.parametrize(
    "options",
    [
        {"iterations": 0},
        {"iterations": 1.5},
        {"device": -1},
        {"target": "gfx1"},
        {"engine": "cpu", "hip_root": "."},
    ],
)
def test_a_senseless_argument_raises(options):
    with pytest.raises(UsageError):
        probe.run(**options)


@pytest.mark.parametrize("target, lanes", [("gfx942", 64), ("gfx1100", 64), ("gfx1201", 32), ("gfx1201", 64)])
def test_the_adapter_takes_gfx11s_fragments(engine, target, lanes):
    """The probe's own matrices repeat every seven rows, and its waves have the default size."""
    a, b, c = np.random.default_rng(lanes).integers(-8, 9, (3, 16, 16))
    groups, lane = lanes // 16, np.arange(lanes)[:, None]
    places = groups * np.arange(16 // groups) + lane // 16, lane % 16
    options = ["-mwavefrontsize64"] * (lanes == 64 and target != "gfx942")
    module = lw.Device(target, engine=engine).compile((HERE / "adapter.hip").read_text(), options=options)
    sums = c[places].astype(np.float32)
    rows, columns = (np.ascontiguousarray(np.tile(x, (groups, 1)), np.float16) for x in (a, b.T))
    module["adapt"][1, lanes](rows, columns, sums)
    np.testing.assert_array_equal(sums, (a @ b + c)[places])
