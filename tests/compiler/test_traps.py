"""LLVM 22 cannot compile its own trap in these kernels on gfx1100."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.errors import TrapError

SOURCE = """#include <hip/hip_runtime.h>
extern "C" __global__ void aborts(int* x, int n) { if (n & 1) abort(); x[threadIdx.x] += x[64]; }
extern "C" __global__ void traps(int* x, int n) { if (n & 1) __builtin_trap(); x[threadIdx.x] += x[64]; }
extern "C" __global__ void asserts(int* x, int n) { assert(threadIdx.x != n); x[threadIdx.x] += x[64]; }
"""


@pytest.mark.parametrize("name", ["aborts", "traps", "asserts"])
def test_a_kernel_stops_only_where_its_condition_says(name):
    kernel, x = lw.Device("gfx1100", engine="cpu").compile(SOURCE)[name], np.ones(65, np.int32)
    kernel[1, 64](x, 100)
    assert x.tolist() == [2] * 64 + [1]
    with pytest.raises(TrapError):
        kernel[1, 64](x, 33)
