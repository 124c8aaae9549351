"""The libraries as C programs use them. The cases are in programs/."""

import functools
import re
from pathlib import Path

import pytest
from support.command import lanewise

PROGRAMS = Path(__file__).with_name("programs")
CASES = [
    (program, case)
    for program in ("runtime.hip", "rtc.hip")
    for case in re.findall(r"CASE\((\w+)\)", (PROGRAMS / program).read_text())
]


def run(program, engine, cases):
    return lanewise("run", "--target=gfx942", "--devices=2", "--engine", engine, PROGRAMS / program, *cases)


@functools.cache
def run_together(program, engine):
    cases = [case for file, case in CASES if file == program and (engine == "cpu" or "_on_cpu" not in case)]
    return run(program, engine, cases)


@pytest.mark.parametrize("program, case", CASES)
def test_case(engine, program, case):
    if engine != "cpu" and case.endswith("_on_cpu"):
        pytest.skip("needs the cpu engine")
    # A failure ends the shared run, so a case that did not pass there runs alone.
    finished = run_together(program, engine)
    if f"ok {case}\n" not in finished.stdout:
        finished = run(program, engine, [case])
    assert f"ok {case}\n" in finished.stdout, finished.stdout + finished.stderr


def test_a_failed_call_says_why():
    messages = run_together("runtime.hip", "cpu").stderr
    assert (
        "hipMemcpy: hipErrorInvalidValue: The destination, 1001 bytes at offset 0, runs past the end"
        in messages
    )
    assert "It was freed already" in messages
    assert "hipIpcGetMemHandle: hipErrorNotSupported: lanewise does not support IPC." in messages
    assert "hipErrorUnknown" not in messages
    assert "Traceback" not in messages
