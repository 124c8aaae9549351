"""Findings and profiles as `lanewise run` and its environment give them."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from support.command import COMMAND, lanewise
from support.timing_faults import ALL, KERNELS, compiled, listing, marked_line

import lanewise as lw
from lanewise.compiler import compile_device
from lanewise.errors import UsageError

PROGRAM, WAITS = KERNELS / "program.hip", KERNELS / "waits.hip"
FIELDS = ["version", "kind", "kernel", "file", "line", "instruction", "workgroup", "wave", "lane", "message"]


def rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def test_a_finding_is_shown_once_written_to_the_report_and_gives_66(tmp_path):
    report, profiles, line = tmp_path / "Report.jsonl", tmp_path / "profiles", marked_line(PROGRAM, "use")
    report.write_text("stale\n")
    finished = lanewise("run", "--check", "--report", report, "--profile-json", profiles, PROGRAM)
    assert finished.returncode == 66
    assert finished.stderr.count(f"lanewise: program.hip:{line}: missing-wait: ") == 1
    (row,) = rows(report)
    assert list(row) == FIELDS
    assert [row[name] for name in FIELDS[:5]] == [1, "missing-wait", "hasty", "program.hip", line]
    (profile,) = rows(profiles)
    assert (profile["version"], profile["launches"], profile["instructions"]["s_endpgm"]) == (1, 3, 24)


def test_without_check_a_missing_wait_goes_unnoticed():
    finished = lanewise("run", PROGRAM, env={"LANEWISE_CHECK": ""})
    assert (finished.returncode, finished.stderr) == (0, "")


def test_a_deadlock_is_reported_without_check(tmp_path):
    finished = lanewise("run", "--report", tmp_path / "report", PROGRAM, "never")
    assert finished.returncode == 66 and finished.stderr.count("Every wave spins") == 1
    (row,) = rows(tmp_path / "report")
    assert (row["kind"], row["line"]) == ("deadlock", marked_line(PROGRAM, "poll"))


@pytest.mark.parametrize("releaser", ["late", "thread"])
def test_a_kernel_may_wait_for_a_host_that_is_busy(releaser):
    assert lanewise("run", PROGRAM, releaser).returncode == 0


@pytest.mark.parametrize(
    ("fault", "mark", "words"),
    [
        ("null", "assertion", "assert: Device-side assertion"),
        (
            "freed",
            "store",
            "use-after-free: Store of 4 bytes starts 0 bytes into argument `target` (4 bytes)",
        ),
    ],
)
def test_a_program_that_aborts_over_a_finding_gives_66_and_one_message(fault, mark, words):
    finished = lanewise("run", "--check", PROGRAM, fault)
    assert finished.returncode == 66 and finished.stderr.count("lanewise: ") == 1
    assert f"lanewise: program.hip:{marked_line(PROGRAM, mark)}: {words}" in finished.stderr


def test_a_program_that_only_loads_the_libraries_reports_and_keeps_its_status(tmp_path):
    program, report = tmp_path / "program", tmp_path / "report"
    assert lanewise("hipcc", "--offload-arch=gfx942", "-g", PROGRAM, "-o", program).returncode == 0
    settings = {"LANEWISE_CHECK": "1", "LANEWISE_REPORT": str(report), "LANEWISE_TARGET": "gfx942"}
    finished = subprocess.run([program], env=os.environ | settings, capture_output=True, check=False)
    assert finished.returncode == 0 and b"missing-wait" in finished.stderr
    assert [row["line"] for row in rows(report)] == [marked_line(PROGRAM, "use")]


def test_a_finding_in_a_grandchild_reaches_the_run(tmp_path):
    code = tmp_path / "waits.hsaco"
    code.write_bytes(compiled(WAITS, "gfx942"))
    script = (
        f"import lanewise as lw; d = lw.Device(); d.load({str(code)!r})['global'][1, 1](d.zeros(1, 'i4'), 0)"
    )
    shell = ["sh", "-c", 'cd /; "$0" -c "$1"; exit 0', sys.executable, script]
    finished = lanewise("run", "--check", "--profile", "--report", "report", *shell, cwd=tmp_path)
    assert finished.returncode == 66
    assert "missing-wait" in finished.stderr and "wave instructions" in finished.stderr
    assert [row["kernel"] for row in rows(tmp_path / "report")] == ["global"]


def test_a_report_that_cannot_be_written_is_refused_at_once(tmp_path):
    finished = lanewise("run", "--report", tmp_path / "absent/report", *COMMAND)
    assert finished.returncode == 2 and "a file that can be written" in finished.stderr


def test_findings_are_objects_and_repeats_are_folded(capfd):
    device = lw.Device("gfx942", engine="cpu", check=True)
    launch = device.load(compiled(WAITS, "gfx942"))["global"][8, 128]
    for _ in range(2):
        launch(np.zeros(128, np.int32), 0)
    (finding,) = device.findings
    assert (finding.workgroup, finding.wave, capfd.readouterr().err) == ((0, 0, 0), 0, "")
    device.findings.clear()
    launch(np.zeros(128, np.int32), 0)
    assert device.findings == [finding]


def test_the_cuda_engine_has_no_checkers():
    with pytest.raises(UsageError, match="check is a setting of the cpu engine"):
        lw.Device(engine="cuda", check=True)


@pytest.mark.parametrize("target", ALL[::2])
def test_line_information_does_not_change_the_code(target):
    source = KERNELS / "stops.hip"
    plain = compile_device(source.read_text("utf-8"), target, name=str(source))
    for name in "meets", "spins_on_lds":
        assert [*listing(plain, name).values()] == [*listing(compiled(source, target), name).values()]


@pytest.mark.parametrize("option", ["-gline-tables-only", "-gdwarf-4", "-g"])
def test_a_line_in_an_inlined_header_is_given_as_the_line_that_uses_it(option):
    header = "__device__ inline void fail() {\n  __builtin_trap();\n}"
    source = '#include "fail.h"\nnamespace n {\n__global__ void k(int x) {\n  if (x) fail();\n}}'
    device = lw.Device("gfx942", engine="cpu", check=False)
    with pytest.raises(lw.errors.TrapError, match=r"fail.h:2, inlined at kernel.hip:4\)"):
        device.load(compile_device(source, "gfx942", [option], headers={"fail.h": header}))["k"][1, 1](
            np.int32(1)
        )
    assert [(each.file, each.line) for each in device.findings] == [("kernel.hip", 4)]
