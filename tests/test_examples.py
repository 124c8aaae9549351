import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(*arguments):
    command = [sys.executable, "-m", "lanewise", "run", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("mfma_gemm", "gfx942"),
        ("mfma_gemm", "gfx950"),
        *(("wmma_gemm", target) for target in ("gfx1100", "gfx1201", "gfx1250")),
    ],
)
def test_a_gemm_verifies_its_product(name, target, engine):
    finished = run("--target", target, "--engine", engine, EXAMPLES / f"{name}.hip", "256")
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.startswith(f"{name} 256 x 256 x 256 on {target}")
    assert "PASS" in finished.stdout


def test_one_wrong_element_fails_the_check(tmp_path):
    source = shutil.copytree(EXAMPLES, tmp_path / "examples") / "mfma_gemm.hip"
    store = "= sums[i][j][element]"
    source.write_text(
        source.read_text("utf-8").replace(store, f"{store} + (threadIdx.x + i + j + element == 0)"), "utf-8"
    )
    finished = run("--target", "gfx942", source, "128")
    assert (finished.returncode, finished.stdout.split()[-1]) == (1, "FAIL")


@pytest.mark.parametrize("size", ["100", "128k"])
def test_a_bad_size_gets_a_message(size):
    finished = run("--target", "gfx942", EXAMPLES / "mfma_gemm.hip", size)
    assert finished.returncode == 2
    assert "a multiple of 128" in finished.stderr
