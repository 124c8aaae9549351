"""The precompiled headers follow the options that bear on them, and only those."""

import pytest

from lanewise import compiler
from lanewise.compiler import zig

SOURCE = """
#include <hip/hip_runtime.h>
__global__ void k(float* out) { assert(*out > 0); out[threadIdx.x] = N; }
"""


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(tmp_path))


def test_a_sweep_over_a_macro_parses_the_headers_once(monkeypatch):
    calls, clang = [], zig.clang
    monkeypatch.setattr(zig, "clang", lambda *words: calls.append(words) or clang(*words))
    built = {compiler.compile_device(SOURCE, "gfx942", [f"-DN={n}"]) for n in range(3)}
    assert len(built) == 3
    assert sum("-emit-pch" in words for words in calls) == 1


def test_a_macro_that_the_headers_test_still_reaches_them():
    assert b"*out > 0" in compiler.compile_device(SOURCE, "gfx942", ["-DN=1"])
    assert b"*out > 0" not in compiler.compile_device(SOURCE, "gfx942", ["-DN=1", "-DNDEBUG"])


def test_the_users_macros_do_not_disturb_the_headers():
    plain = compiler.compile_device(SOURCE, "gfx942", ["-DN=1"])
    assert compiler.compile_device(SOURCE, "gfx942", ["-DN=1", "-DT=float", "-Dsize=4", "-Dy=2"]) == plain
