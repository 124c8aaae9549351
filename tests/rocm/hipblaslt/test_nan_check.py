"""HIPBLASLT_CHECK_NUMERICS and its companions."""

import re

import numpy as np
import pytest
from support.hipblaslt_faces import Matrix

from lanewise.rocm import hip
from lanewise.rocm import hipblaslt as lt

TAG = "[hipBLASLt CHECK_NUMERICS]"


@pytest.fixture
def checking(open_handle, monkeypatch):
    def open_with(mode="1", **others):
        monkeypatch.setenv("HIPBLASLT_CHECK_NUMERICS", mode)
        for name, value in others.items():
            monkeypatch.setenv(f"HIPBLASLT_CHECK_NUMERICS_{name.upper()}", str(value))
        return open_handle()

    return open_with


def run(handle, *corners, kind="f32"):
    """A matmul for each value, which lands in the last element of D alone."""
    for corner in corners:
        a, c = Matrix(np.ones((2, 3, 3)), "f64" if kind == "f64" else "f32"), np.zeros((2, 3, 3))
        c[-1, -1, -1] = corner
        d = Matrix(c, kind, padding=1)
        d.data[..., -1] = np.nan
        handle.matmul(lt.MatmulDesc("64F" if kind == "f64" else "32F"), 1, *a, *a, 1, *d, *d)


@pytest.mark.parametrize(
    "value, mode",
    [
        *((value, None) for value in ("0", "none", "off", "OFF", "", " ", "garbage", "4", "8")),
        *((value, "info") for value in ("1", "info", "INFO")),
        *((value, "warn") for value in ("2", "Warn", " warn ")),
    ],
)
def test_modes(checking, capfd, value, mode):
    handle = checking(value)
    run(handle, 1, np.inf)
    assert handle.check_numerics_drain() == 0
    assert (TAG in capfd.readouterr().err) == (mode == "info")
    run(handle, np.nan, np.nan)
    assert [handle.check_numerics_drain() for _ in range(2)] == [3 if mode else 0, 0]
    report = rf"\[[\d-]{{10}} [\d:]{{8}}\.\d{{3}}\]{re.escape(TAG)} first NaN in D at call_id=3 .*mode={mode}"
    assert bool(re.match(report, capfd.readouterr().err)) == bool(mode)


def test_it_is_off_by_default(handle):
    run(handle, np.nan)
    assert handle.check_numerics_drain() == 0


@pytest.mark.parametrize("kind", ["f64", "f16", "bf16", "e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz"])
def test_each_float_type_is_scanned(checking, kind):
    handle = checking()
    run(handle, 2, np.nan, kind=kind)
    assert handle.check_numerics_drain() == 2


def test_integers_are_not(checking):
    handle, a, d = checking(), Matrix([[1]], "i8"), Matrix([[0]], "i8")
    handle.matmul(lt.MatmulDesc("32I"), -1, *a, *a, 0, *d, *d)
    assert (d.values, handle.check_numerics_drain()) == (-1, 0)


@pytest.mark.parametrize(
    "variables, found",
    [
        ({"scan_every": 3}, [3, 6]),
        ({"scan_every": 5}, [5, 10]),
        *(({"scan_every": junk}, [1, 6]) for junk in ("0", "-3", "abc")),
        ({"scan_from": 3, "scan_until": 4}, [3, 0]),
        ({"scan_from": 10, "scan_until": 20}, [0, 10]),
        ({"scan_from": 600, "scan_until": 2}, [1, 6]),
        ({"stop_on_first": 1, "scan_from": 2}, [2, 2]),
        ({"stop_on_first": 0}, [1, 6]),
    ],
)
def test_which_of_two_rounds_of_five_calls_is_found(checking, variables, found):
    handle = checking(**variables)
    for first in found:
        run(handle, *[np.nan] * 5)
        assert handle.check_numerics_drain() == first


def test_closing_reports_to_the_log_and_says_how_to_narrow_a_sample(checking, monkeypatch, tmp_path):
    monkeypatch.setenv("HIPBLASLT_LOG_FILE", str(tmp_path / "log"))
    handle = checking("warn", scan_every=2)
    run(handle, 0, 0, np.nan, np.nan)
    handle.close()
    assert re.search("call_id=4 .*_SCAN_FROM=3 .*_SCAN_UNTIL=4\n", (tmp_path / "log").read_text())


def test_a_group_is_one_call_and_a_captured_call_is_none(on_engine, monkeypatch):
    monkeypatch.setenv("HIPBLASLT_CHECK_NUMERICS", "2")
    handle, stream, desc = lt.Handle(), hip.hipStreamCreate(), lt.MatmulDesc()
    members = [
        (desc, x, *Matrix([[1]]), *Matrix([[1]]), 0, *Matrix([[0]]), *Matrix([[0]])) for x in (1, np.nan)
    ]
    hip.hipStreamBeginCapture(stream, hip.hipStreamCaptureModeGlobal)
    handle.matmul(*members[1], stream=stream)
    hip.hipGraphLaunch(hip.hipGraphInstantiateWithFlags(hip.hipStreamEndCapture(stream), 0), stream)
    assert handle.check_numerics_drain() == 0
    group = lt.GroupedGemm(handle)
    group.set_problem(members)
    group.initialize(group.heuristic()[0])
    group.run()
    assert handle.check_numerics_drain() == 1
