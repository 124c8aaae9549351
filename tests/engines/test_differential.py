"""Random kernels must give, bit for bit, what the same functions give when clang compiles them for the host.

For a longer run: LANEWISE_TEST_SEEDS=200 pytest tests/engines/test_differential.py
"""

import ctypes
import functools
import os
import platform
import tempfile
from pathlib import Path

import numpy as np
import pytest
from support.random_kernels import INPUTS, OUTPUTS, function

import lanewise as lw
from lanewise.compiler.library import build_library
from lanewise.engines.cpu import CpuEngine
from lanewise.targets import TARGETS

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="The host's flags are x86's.")

SEEDS = range(int(os.environ.get("LANEWISE_TEST_SEEDS", "3")))
# The code itself is wrong. For 63, clang 22 loads four dwords over a register that is still in use. For 86,
# it takes half of a 64-bit constant from an SGPR that holds the arguments' address.
MISCOMPILED = {(63, "gfx942"), (63, "gfx950"), (86, "gfx1250")}
BLOCK, THREADS = 64, 1024
HEADER = (Path(__file__).parent / "kernels/differential.h").read_text()
OPTIONS = ["-ffp-contract=off", "-w", f"-DINPUTS={INPUTS}", f"-DOUTPUTS={OUTPUTS}", f"-DBLOCK={BLOCK}"]


def source(seed):
    return HEADER + function("run", seed)


def words(random, count):
    """All sizes of number, with runs of zeros and of ones."""
    values = random.integers(0, 2**64, (count, INPUTS), np.uint64) >> random.choice(
        np.array([0, 0, 0, 0, 33, 50, 60], np.uint64), (count, INPUTS)
    )
    return np.where(random.random(values.shape) < 0.15, ~values, values)


@functools.cache
def on_the_host(seed):
    options = [
        *OPTIONS,
        "-xc++",
        "-std=c++17",
        "-march=x86-64-v3",
        "-Xclang",
        "-ffloat16-excess-precision=none",
    ]
    code = build_library({"random.c": source(seed)}, soname=f"random{seed}.so", options=options)
    random = np.random.default_rng(seed)
    arrays = words(random, THREADS), words(random, THREADS // BLOCK), np.zeros((THREADS, OUTPUTS), np.uint64)
    with tempfile.NamedTemporaryFile(prefix=f"random{seed}-") as file:
        file.write(code)
        file.flush()
        ctypes.CDLL(file.name).run(*(ctypes.c_void_p(array.ctypes.data) for array in arrays), THREADS)
    return arrays


@pytest.mark.parametrize("target", TARGETS, ids=str)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_kernel_matches_the_host(seed, target, engine):
    compare(seed, target, engine, launches=1)


@pytest.mark.parametrize("seed", SEEDS)
def test_it_still_does_as_traces(seed, monkeypatch):
    monkeypatch.setattr(CpuEngine, "fuse_after", THREADS // BLOCK // 2)
    compare(seed, TARGETS[2 * seed % len(TARGETS)], "cpu", launches=2)


def compare(seed, target, engine, launches):
    if (seed, target.name) in MISCOMPILED:
        pytest.skip("The compiler gets this kernel wrong.")
    inputs, shared, expected = on_the_host(seed)
    wave_size = target.wave_sizes[seed % len(target.wave_sizes)]
    options = [*OPTIONS, ("-O3", "-O3", "-O1")[seed % 3], *["-mwavefrontsize64"] * (wave_size == 64)]
    kernel = lw.Device(target, engine=engine).compile(source(seed), options)["run"]
    for _ in range(launches):
        out = np.zeros_like(expected)
        kernel[THREADS // BLOCK, BLOCK](inputs, shared, out, THREADS)
        np.testing.assert_array_equal(out, expected)
