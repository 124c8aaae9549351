"""C++ overloads, std:: names and builtins, with both C++ libraries, and how the library is linked."""

import math
import struct

import numpy as np
import pytest
from mathlib import harness

import lanewise as lw
from lanewise import compiler
from lanewise.compiler import device_math, host
from lanewise.rocm.tools import driver

X, N = 0.75, 3
BOOL, INT, FLOAT, LONG, DOUBLE = 1, 4, 4, 8, 8


def each_type(function):
    return [(function(X), FLOAT), (function(X), DOUBLE), (function(N), DOUBLE)]


EXPECTED = [
    *(
        pair
        for function in (math.tan, math.tan, math.exp, math.erf, math.sqrt)
        for pair in each_type(function)
    ),
    *[(math.tan(X), FLOAT), (math.tan(X), FLOAT), (math.exp(X), DOUBLE), (math.sin(X * 1e6), FLOAT)],
    *[(X**X, FLOAT), (X**N, FLOAT), (X**2, DOUBLE), (27, DOUBLE), (math.atan2(X, N), DOUBLE)],
    *[(3.25, DOUBLE), (24, DOUBLE), (1.25, FLOAT), (math.tanh(X) + math.exp(X) + 1, FLOAT)],
    *[(X, FLOAT), (X, FLOAT), (N, INT), (15e9, LONG)],
    *[(X, FLOAT), (2**40, LONG), (-N, INT), (X, FLOAT)],
    *[(False, BOOL), (True, BOOL), (True, BOOL), (True, BOOL), (True, BOOL), (True, BOOL), (1, LONG)],
    *[(math.log(X), FLOAT), (2, INT), (2, LONG), (N, DOUBLE), (False, BOOL)],
]


def assert_spellings_work(module):
    out = np.zeros((len(EXPECTED), 2))
    module["spellings"][1, 1](out, X, N)
    values, sizes = np.transpose(EXPECTED)
    assert out[:, 1].tolist() == sizes.tolist()
    assert np.all(abs(out[:, 0] - values) <= abs(values) * np.where(sizes == DOUBLE, 5e-16, 2e-7))


def test_every_spelling_works_with_libcxx(engine):
    assert_spellings_work(harness.built("overloads.hip", engine))


@pytest.mark.parametrize("options", [["-DHEADER_FIRST=<cmath>"], ["-DHEADER_FIRST=<math.h>", "-std=c++20"]])
def test_every_spelling_works_with_libstdcxx_included_first(engine, options, tmp_path):
    pytest.importorskip("ziglang")
    if not host.gcc_installation():
        pytest.skip("libstdc++'s headers are not installed")
    source, output = harness.KERNELS / "overloads.hip", tmp_path / "module"
    arguments = [
        "--genco",
        "--offload-arch=gfx942",
        "-Wall",
        "-Werror",
        *options,
        str(source),
        "-o",
        str(output),
    ]
    assert driver.run("hipcc", arguments, cxx_language="hip") == 0
    assert_spellings_work(lw.Device("gfx942", engine=engine).load(output))


def test_bits_are_reinterpreted_and_a_nan_takes_its_tag(engine):
    tags = {b"": 0, b"12": 12, b"017": 15, b"0xaF": 175, b"09": 0, b"quiet": 0}
    out = np.zeros(7 + 2 * len(tags), np.int64)
    text = np.array([*tags, b"."], "S8").view(np.int8)
    harness.built("overloads.hip", engine)["bits"][1, 1](out, -1.5, -0.1, text)
    low, high = struct.unpack("<ii", struct.pack("<d", -0.1))
    assert out[:7].tolist() == [0xBFC0_0000 - 2**32, 0xBFC0_0000, high << 32 | low % 2**32, high, low, 1, 1]
    assert out[7:].tolist() == [quiet | tag for tag in tags.values() for quiet in (0x7FC << 20, 0x7FF8 << 48)]


def test_relocatable_files_each_get_the_functions_that_they_call(engine):
    pytest.importorskip("ziglang")
    sources = [
        "__device__ double twice(double x) { return 2 * tan(x); }",
        "__device__ double twice(double);"
        'extern "C" __global__ void k(double* x) { *x = twice(*x) + tan(*x); }',
    ]
    parts = [compiler.compile_device(source, "gfx942", ["-fgpu-rdc"]) for source in sources]
    x = np.ones(1)
    lw.Device("gfx942", engine=engine).load(compiler.link_bitcode(parts, "gfx942"))["k"][1, 1](x)
    assert x[0] == pytest.approx(3 * math.tan(1), rel=1e-15)


def test_the_library_is_built_only_for_a_source_that_calls_it(tmp_path, monkeypatch):
    pytest.importorskip("ziglang")
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(tmp_path))
    compiler.compile_device("__global__ void k(float* x) { *x = expf(sqrtf(*x)); }", "gfx942")
    assert lw.cache.load(device_math._key()) is None
    compiler.compile_device("__global__ void k(float* x) { *x = tanf(*x); }", "gfx942")
    assert lw.cache.load(device_math._key())
