"""Mutated input ends in a result or a lanewise error. LANEWISE_FUZZ=FIRST:LAST picks other seeds."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CASES = {"reader": 100, "debug_information": 20, "decoder": 2000, "kernels": 30, "sweeps": 300}


@pytest.mark.parametrize("subject", CASES)
def test_mutated_input_ends_in_a_result_or_a_lanewise_error(subject):
    first, _, last = os.environ.get("LANEWISE_FUZZ", f"0:{CASES[subject]}").partition(":")
    # A process of its own, so that a crash is a failure with its seed, and memory can be measured.
    command = [sys.executable, Path(__file__).with_name("fuzzer.py"), subject, first, last]
    finished = subprocess.run(command, capture_output=True, text=True, errors="replace")
    ending = finished.stdout.splitlines()[-1:]
    assert finished.returncode == 0, f"{ending}\n{finished.stderr[-5000:]}"
    outcomes = json.loads(ending[0])
    # Mutations that are all refused at the door would show nothing.
    assert int(last) - int(first) < CASES[subject] or outcomes.get("result")
