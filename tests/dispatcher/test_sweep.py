import csv
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import bad_kernels
from support.dispatching import ATOMIC, GROUPED, PERSISTENT, built, config, device
from typer.testing import CliRunner

from lanewise import cache
from lanewise.cli.commands import app
from lanewise.dispatcher import GemmKernel, GemmRunner
from lanewise.dispatcher.sweep import running, verification
from lanewise.dispatcher.sweep.isolation import Children, Lost
from lanewise.errors import UnsupportedError, UsageError

EXAMPLE = Path(__file__).parents[2] / "examples" / "gemm_sweep.json"
UNPADDED = {"pad_m": False, "pad_n": False, "pad_k": False}


@pytest.fixture
def sweep_file(tmp_path):
    contents = config(**UNPADDED).to_codegen_json()
    contents["trait_config"]["pipeline"] = ["compv3", "compv4", "compv5"]
    (tmp_path / "sweep.json").write_text(json.dumps(contents))
    return tmp_path / "sweep.json"


@pytest.fixture(autouse=True)
def no_earlier_verdicts(monkeypatch):
    """The compiler's part of the cache stays."""
    verification.fingerprint.cache_clear()
    salt = os.urandom(16)
    monkeypatch.setattr(running, "_libraries", lambda: [salt])


def sweep(*arguments):
    return CliRunner().invoke(app, ["sweep", *map(str, arguments)], catch_exceptions=False)


def test_a_sweep_reports_each_kernel_and_a_rerun_builds_nothing(sweep_file, tmp_path, engine, monkeypatch):
    monkeypatch.setenv("LANEWISE_CHECK", str(engine == "cpu"))
    options = sweep_file, "--target", "gfx942", "--engine", engine, "-j", 1
    first = sweep(*options, "-o", tmp_path / "out.CSV", "-o", tmp_path / "out.json")
    assert first.exit_code == 0, first.output
    kernel, lines = built(config(**UNPADDED)), first.stdout.splitlines()
    figures = kernel.vgprs, kernel.sgprs, kernel.lds_bytes, 0
    result, error, *rest = lines[2].split()
    assert (result, rest) == ("pass", [*map(str, figures), kernel.name])
    assert 0 < float(error) < 2**-11
    assert "Skipped 1, such as: pipeline 'compv5'" in lines[3]
    assert lines[4] == "2 pass; 0 from the cache."

    saved = json.loads((tmp_path / "out.json").read_text())
    rows = list(csv.DictReader((tmp_path / "out.CSV").read_text().splitlines()))
    assert (saved["version"], saved["kernels"][1]["vgprs"], len(saved["skipped"])) == (1, kernel.vgprs, 1)
    assert [(row["version"], row["pipeline"], row["result"]) for row in rows] == [
        ("1", "compv3", "pass"),
        ("1", "compv4", "pass"),
    ]

    monkeypatch.setattr(running, "_guarded", lambda *_: verification.Outcome("failed"))
    assert sweep(*options).stdout.splitlines() == [*lines[:4], "2 pass; 2 from the cache."]
    for other in (["--target", "gfx950"], ["--dtype", "bf16"], ["--layout", "ccc"]):
        assert "2 failed; 0 from the cache" in sweep(*options, *other).stdout
    with monkeypatch.context() as unchecked:
        unchecked.setenv("LANEWISE_CHECK", "no")
        assert "2 failed; 0 from the cache" in sweep(*options, "--engine", "cpu").stdout
    monkeypatch.setattr(running, "fingerprint", lambda: "another version")
    assert "2 failed; 0 from the cache" in sweep(*options).stdout


@pytest.mark.parametrize(
    "chosen",
    [PERSISTENT, ATOMIC, GROUPED],
    ids=["persistent", "stream_k", "grouped"],
)
def test_each_variant_is_verified(chosen, engine):
    outcome = verification.verify(built(chosen), device("gfx942", engine))
    assert outcome.result == "pass"
    assert outcome.error <= 2**-8


def test_a_kernel_that_lacks_its_padding_is_wrong():
    lacking, claimed = built(config(**UNPADDED)), config(**UNPADDED | {"pad_k": True})
    posing = GemmKernel(lacking.name, lacking.target, lacking.code_object)
    posing.__class__ = type("Posing", (GemmKernel,), {"config": claimed})
    outcome = verification.verify(posing, device("gfx942", "cpu"))
    device("gfx942", "cpu").findings.clear()
    assert outcome.result == "wrong"
    assert outcome.error > 0.01
    assert outcome.message.startswith("For 48x192x144, C[")


def _in_halves(a, b):
    return np.float16(a[:, :32] @ b[:32]) + np.float16(a[:, 32:] @ b[32:])


def _with_m_for_n(a, b):
    return np.resize((a @ b)[:, : len(a)], (len(a), b.shape[1])).astype(np.float16)


@pytest.mark.parametrize(
    ("product", "result"),
    [(lambda a, b: np.float16(a @ b), "pass"), (_in_halves, "wrong"), (_with_m_for_n, "wrong")],
)
def test_a_narrow_sum_or_a_mistaken_axis_is_wrong(product, result, monkeypatch):
    kernel = built(config(tile=(32, 32, 32), **UNPADDED, layout="crc"))
    monkeypatch.setattr(GemmRunner, "run", lambda _, a, b: SimpleNamespace(output=product(a, b)))
    assert verification.verify(kernel, device("gfx942", "cpu")).result == result


def test_a_crash_or_an_exception_costs_only_its_own_kernel(monkeypatch, tmp_path):
    monkeypatch.setattr(running, "examine", bad_kernels.misbehave)
    monkeypatch.setattr(cache, "store", None)
    finished = sweep(EXAMPLE, "--target", "gfx942", "-j", 1, "-o", tmp_path / "out.csv")
    assert finished.exit_code == 1
    assert "2 failed, 4 wrong" in finished.stdout
    messages = [row["message"] for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())]
    assert sorted(set(messages)) == ["'=1+1", "Its process crashed: Killed.", "RuntimeError: no good"]


def test_a_process_that_hangs_or_raises_is_ended_and_replaced():
    children = Children()
    first = children.call(600, os.getpid)
    assert children.call(600, os.getpid) == first
    with pytest.raises(Lost, match=r"stopped after 0\.2 seconds"):
        children.call(0.2, time.sleep, 1000)
    with pytest.raises(ProcessLookupError):
        os.kill(first, 0)
    second = children.call(600, os.getpid)
    with pytest.raises(Lost, match="ValueError"):
        children.call(600, int, "no number")
    assert len({first, second, children.call(600, os.getpid)}) == 3
    children.close()


def test_a_worker_with_other_code_gives_no_verdict():
    with pytest.raises(UnsupportedError, match="same version"):
        verification.examine(verification.Job(config().name, "gfx942", "cpu", False, "another version"))


def test_ctrl_c_keeps_what_has_finished(sweep_file, tmp_path, monkeypatch):
    real = running.sweep

    def interrupted(configs, *others):
        yield from real(configs[:1], *others)
        raise KeyboardInterrupt

    monkeypatch.setattr(running, "_guarded", lambda *_: verification.Outcome("pass"))
    monkeypatch.setattr(running, "sweep", interrupted)
    assert sweep(sweep_file, "--target", "gfx942", "-o", tmp_path / "out.json").exit_code == 130
    assert len(json.loads((tmp_path / "out.json").read_text())["kernels"]) == 1
    monkeypatch.setattr(running, "sweep", real)
    assert sweep(sweep_file, "--target", "gfx942").stdout.endswith("2 pass; 1 from the cache.\n")


def test_a_dask_cluster_does_the_work(sweep_file, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(running, "_CONNECT_SECONDS", 600)
    places = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **places) as cluster:
        finished = sweep(
            sweep_file, "--target", "gfx942", "--check", "--scheduler", cluster.scheduler_address
        )
        assert finished.stdout.endswith("2 pass; 0 from the cache.\n"), finished.output
        assert cluster.scheduler.n_tasks == 2


def test_a_missing_scheduler_is_an_error(sweep_file, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(running, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(UsageError, match="Cannot reach a Dask scheduler"):
            sweep(sweep_file, "--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-o", "sweep.json"], "overwrite the sweep file"),
        (["-o", "out.txt"], "must end in .csv or .json"),
        (["-o", "missing/out.csv"], "Cannot write"),
        (["--timeout", "nan"], "--timeout"),
        (["--layout", "rc"], "such as rcr"),
        (["--dtype", "fp16,fp61"], "dtype 'fp61' is not supported"),
        (["--dtype", ""], "dtype '' is not supported"),
        (["--variant", "multi_d"], "variant 'multi_d' is not supported"),
    ],
)
def test_a_bad_option_is_refused_before_any_work(options, words, sweep_file, monkeypatch):
    monkeypatch.chdir(sweep_file.parent)
    with pytest.raises(UsageError, match=words):
        sweep(sweep_file, *options)


def test_the_command_lists_the_examples_kernels():
    listed = sweep(EXAMPLE, "--target", "gfx942", "--list")
    assert len(listed.stdout.splitlines()) == 6
    assert "Skipped 2" in listed.stderr


def test_other_commands_do_not_import_the_dispatcher():
    program = "import sys, lanewise.cli.commands, lanewise.cli.run_command; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"lanewise.dispatcher", "lanewise.tile", "distributed"} & set(loaded)
