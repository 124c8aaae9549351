import os
import subprocess
import sys

import pytest
from support.timing_faults import KERNELS, compiled, marked_line

TESTS = """
import numpy as np, pathlib, pytest, sys

def run(device, fixed):
    module = device.load(pathlib.Path(__file__).with_name(device.target.name))
    module["global"][1, 64](np.zeros(64, np.int32), np.int32(fixed))

def test_fixed(device): run(device, True)
def test_faulty(device): run(device, False)

def test_expected(device):
    run(device, False)
    device.findings.clear()

@pytest.fixture
def faulty_at_the_end(device):
    yield
    run(device, False)

def test_teardown(faulty_at_the_end): pass

class TestOwnFixture:
    @pytest.fixture
    def device(self): return "own"
    def test_own(self, device): assert device == "own"

@pytest.mark.parametrize("device", ["cpu"])
def test_parameter(device): assert device == "cpu"

def test_nothing_is_imported(): assert {"lanewise.runtime", "llvmlite"}.isdisjoint(sys.modules)
"""


@pytest.fixture
def run_pytest(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    for target in "gfx942", "gfx1201":
        (tmp_path / target).write_bytes(compiled(KERNELS / "waits.hip", target))
    # By name, since a checkout that was never installed has no entry point.
    plugins = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "lanewise.pytest_plugin,xdist.plugin"}
    environment = os.environ | plugins | {"LANEWISE_CHECK": "", "LANEWISE_REPORT": ""}

    def run(*options):
        command = [sys.executable, "-m", "pytest", "-rA", *options]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        rows = (
            line.split()
            for line in done.stdout.splitlines()
            if line.startswith(("PASSED", "FAILED", "ERROR"))
        )
        return done, {row[1].rpartition("::")[2]: row[0] for row in rows}

    return run


def test_each_target_is_run_and_a_finding_fails_its_test_under_xdist(run_pytest):
    done, outcomes = run_pytest(
        "--gfx", "gfx942, GFX1201", "--gfx-check", "-n", "2", "-k", "not (imported or teardown)"
    )
    assert outcomes == {"test_own": "PASSED", "test_parameter[cpu]": "PASSED"} | {
        f"test_{name}[{target}]": "FAILED" if name == "faulty" else "PASSED"
        for name in ("fixed", "faulty", "expected")
        for target in ("gfx942", "gfx1201")
    }
    assert f"waits.hip:{marked_line(KERNELS / 'waits.hip', 'global_use')}: missing-wait" in done.stdout


def test_a_finding_in_a_fixtures_teardown_is_an_error(run_pytest):
    assert run_pytest("--gfx-check", "-k", "teardown")[1] == {"test_teardown": "ERROR"}


def test_without_options_it_runs_once_unchecked(run_pytest):
    assert run_pytest("-k", "faulty")[1] == {"test_faulty": "PASSED"}


def test_a_run_that_takes_no_device_loads_nothing(run_pytest):
    assert run_pytest("-k", "imported")[1] == {"test_nothing_is_imported": "PASSED"}


@pytest.mark.parametrize(
    ("options", "reason"),
    [(["--gfx=gfx90a"], "no target 'gfx90a'"), (["--gfx-engine=cuda", "--gfx-check"], "of the cpu engine")],
)
def test_bad_options_are_refused_once(run_pytest, options, reason):
    done, _ = run_pytest(*options)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR and reason in done.stderr
