"""The headers under each compiler and setting that programs bring."""

import shutil
import subprocess

import ml_dtypes
import numpy as np
import pytest
from support.command import lanewise
from support.expressions import KERNELS

from lanewise.compiler import compile_device
from lanewise.compiler.headers import INCLUDE_DIRECTORY
from lanewise.errors import CompileError

VALUES = np.random.default_rng(6).normal(size=200).astype(np.float32) * np.float32(2) ** np.arange(
    -30, 20, 0.25
)
VALUES = VALUES.astype(np.float32)
WORDS = [float(value).hex() for value in VALUES]


def assert_host_codes(printed):
    with np.errstate(over="ignore"):
        expected = [
            VALUES.astype(np.float16).view(np.uint16),
            VALUES.astype(ml_dtypes.bfloat16).view(np.uint16),
            VALUES.clip(-240, 240).astype(ml_dtypes.float8_e4m3fnuz).view(np.uint8),
            VALUES.clip(-28, 28).astype(ml_dtypes.float6_e3m2fn).view(np.uint8),
            np.arange(1, len(VALUES) + 1) % 16,
        ]
    np.testing.assert_array_equal(np.loadtxt(printed.splitlines()).T, expected)


def test_host_code_converts_as_device_code_does():
    finished = lanewise("run", KERNELS / "host.cpp", *WORDS)
    assert finished.returncode == 0, finished.stderr
    assert_host_codes(finished.stdout)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_so_does_code_from_a_plain_compiler(tmp_path):
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{INCLUDE_DIRECTORY}"]
    subprocess.run(["g++", *flags, KERNELS / "host.cpp", "-o", tmp_path / "host"], check=True)
    assert_host_codes(subprocess.check_output([tmp_path / "host", *WORDS], text=True))


@pytest.mark.parametrize("name", ["atomics.hip", "library.hip"])
def test_gfx1250_compiles(name):
    assert compile_device((KERNELS / name).read_text(), "gfx1250").startswith(b"\x7fELF")


def test_half_conversions_and_operators_can_be_withheld():
    source = "#include <hip/hip_fp8.h>\nstatic_assert(!__is_constructible(__half, float));"
    options = ["-D__HIP_NO_HALF_CONVERSIONS__", "-D__HIP_NO_HALF_OPERATORS__"]
    assert compile_device(source, "gfx1250", options).startswith(b"\x7fELF")


def test_a_source_may_have_its_own_half():
    pytest.importorskip("ziglang")
    source = "using half = _Float16; __global__ void k(half* x) { *x = VALUE; }"
    assert compile_device(source, "gfx942", ["-DVALUE=1"]).startswith(b"\x7fELF")
    with pytest.raises(CompileError, match="undeclared identifier 'VALUE'") as failure:
        compile_device(source, "gfx942")
    assert str(failure.value).count("error:") == 1
