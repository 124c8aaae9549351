"""The device exists only under `lanewise run`, so the cases in programs/ run in a pytest of their own."""

import importlib.util
import os
import re
import sys
from pathlib import Path

import pytest
from support.command import lanewise

from lanewise.targets import TARGETS

PROGRAMS = Path(__file__).with_name("programs")


def needs(*packages):
    missing = [name for name in packages if importlib.util.find_spec(name) is None]
    if not missing:
        import torch

        if torch.version.cuda or torch.version.hip or torch.__version__ < (2, 13):
            missing = ["a CPU build of PyTorch 2.13"]
    return pytest.mark.skipif(bool(missing), reason=f"{' and '.join(missing)} not installed")


def run_cases(name, *options):
    plain = ("-q", "--tb=short", "--noconftest", "--import-mode=prepend", "-p", "no:cacheprovider")
    finished = lanewise("run", *options, sys.executable, "-m", "pytest", *plain, PROGRAMS / name)
    summary = finished.stdout.strip().rpartition("\n")[2]
    assert re.match(r"\d+ passed(, \d+ warnings?)? in", summary), finished.stdout + finished.stderr
    return finished


def python(program, *options, **keywords):
    return lanewise("run", *options, sys.executable, "-c", program, **keywords)


def first_on_path(folder):
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


@needs("torch")
def test_pytorch_has_the_device():
    finished = run_cases("device_cases.py", "--target", "gfx942", "--devices", 2)
    assert finished.returncode == 1, "One case makes a kernel fault, which the exit status must show."


@needs("torch", "triton")
@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_triton_kernels_match_pytorch(target):
    assert run_cases("triton_cases.py", "--target", target).returncode == 0


@needs("torch")
def test_the_cuda_engine_is_refused_at_first_use():
    # The engine is chosen within the program, since `lanewise run` would first look for a GPU.
    program = """import os, torch
os.environ["LANEWISE_ENGINE"] = "cuda"
print(torch.ones(1))
torch.ones(1).cuda()"""
    finished = python(program)
    assert finished.stdout == "tensor([1.])\n"
    assert re.search("UnsupportedError: .* needs the cpu engine", finished.stderr)


def test_a_program_without_pytorch_loads_nothing_and_keeps_its_own_sitecustomize(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("owner = 'user'")
    # Only gemm_utils's folder comes before the user's.
    program = """import sys, sitecustomize
print(sitecustomize.owner, sys.path[2], sorted({"lanewise", "torch"} & sys.modules.keys()))"""
    assert python(program, env=first_on_path(tmp_path)).stdout == f"user {tmp_path} []\n"


def test_a_broken_sitecustomize_is_still_reported(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import no_such_module")
    finished = python("print('ran')", env=first_on_path(tmp_path))
    assert finished.stdout == "ran\n" and "no_such_module" in finished.stderr


@pytest.mark.parametrize("release, cuda", [((2, 13), "13.0"), ((2, 8), None)])
def test_another_build_of_pytorch_is_left_alone(tmp_path, release, cuda):
    build = f"__version__ = {release}\nclass version: cuda, hip = {cuda!r}, None"
    (tmp_path / "torch.py").write_text(build)
    finished = python("import torch; print(torch.version.hip)", cwd=tmp_path)
    assert finished.stdout == "None\n" and "needs a CPU build" in finished.stderr
