"""Atomics, printf, assert, the memory functions and the grid's barrier."""

import re

import numpy as np
import pytest
from ml_dtypes import bfloat16
from support.expressions import KERNELS, TARGETS, module

from lanewise.compiler import compile_device
from lanewise.errors import CompileError, TrapError
from lanewise.rocm import hip
from lanewise.runtime.settings import Settings


@pytest.mark.parametrize("target", TARGETS)
def test_atomics(engine, target):
    kernels = module("atomics.hip", target, engine)
    for name in ("int32", "uint64", "float32", "float64"):
        values = np.random.default_rng(4).integers(-1000, 1000, 128).astype(name)
        cells, total = np.full(10, 63, name), values.sum()
        kernels[name][2, 64](cells, values)
        start = cells.dtype.type(63)
        if name.startswith("float"):
            last = [start + 2 * total, values.min(), values.max()]
        else:
            operands = {np.bitwise_and: values | 0x55, np.bitwise_or: values & 0x55, np.bitwise_xor: values}
            last = [function.reduce(operand, initial=start) for function, operand in operands.items()]
        with np.errstate(over="ignore"):
            sums = [start + total, start - total, 2 * start + total, start + total]
            assert [cells[0], cells[1], cells[4] + cells[5], cells[6]] == sums, name
        assert [*cells[2:4], *cells[7:]] == [min(values.min(), start), values.max(), *last], name

    counters, halves, bfloats = np.zeros(2, np.uint32), np.zeros(4, np.float16), np.zeros(4, bfloat16)
    kernels["wrapping"][1, 33](counters)
    kernels["sixteen_bits"][2, 50](halves, bfloats)
    assert counters.tolist() == [3, 7]
    assert (halves.tolist(), bfloats.tolist()) == ([100, 200, 0, 300], [100, 200, 0, 400])


@pytest.mark.parametrize(
    "target, options",
    [
        ("gfx942", []),
        ("gfx942", ["-mcode-object-version=4"]),
        ("gfx1100", []),
        ("gfx1201", ["-O0"]),
        ("gfx1250", []),
    ],
)
def test_printf_and_assert(engine, target, options, capsys):
    kernels = module("library.hip", target, engine, options)
    kernels["print"][1, 3](np.frombuffer(b"%lld\n\0", np.int8).copy())
    assert sorted(capsys.readouterr().out.splitlines()) == ["-7", "0 of 0.00", "1 of 0.25", "2 of 0.50"]

    kernels["insist"][1, 8](np.int32(8))
    with pytest.raises(TrapError):
        kernels["insist"][1, 8](np.int32(5))
    message = r".*kernel.hip:8: void insist\(int\): Device-side assertion `threadIdx.x < limit' failed.\n"
    printed, _, finding = capsys.readouterr().err.partition("lanewise: ")
    assert re.fullmatch(message, printed)
    assert re.match(r".*kernel.hip:8: assert: Device-side assertion", finding)


def test_memcpy_memset_and_placement_new(engine):
    to, source = np.zeros(41, np.uint8), np.arange(37, dtype=np.uint8)
    module("library.hip", "gfx942", engine)["move_bytes"][1, 1](to, source, 37)
    assert to.tolist() == [9, *source, 9, 4, 0]


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1250"])
def test_the_clock_advances(engine, target):
    ticks = np.zeros(4, np.int64)
    module("library.hip", target, engine)["clocks"][1, 1](ticks)
    assert ticks[1] > ticks[0]
    assert ticks[3] == 1


def test_a_cooperative_launch_can_synchronise_its_grid():
    code = compile_device((KERNELS / "library.hip").read_text(), Settings.choose().target)
    rotate = hip.hipModuleGetFunction(hip.hipModuleLoadData(code), "rotate")
    values = np.arange(20 * 96, dtype=np.int32)
    hip.hipModuleLaunchCooperativeKernel(rotate, 20, 1, 1, 96, 1, 1, 0, None, [values, 3])
    hip.hipDeviceSynchronize()
    assert (values == np.roll(np.arange(20 * 96), -3 * 96)).all()


def test_any_other_launch_is_told_that_it_cannot(engine, capsys):
    with pytest.raises(TrapError):
        module("library.hip", "gfx942", engine)["rotate"][2, 64](np.zeros(128, np.int32), 1)
    assert "cooperative launch" in capsys.readouterr().err


@pytest.mark.parametrize("allocation", ["malloc(4)", "new int", "new int[3]"])
def test_a_device_heap_is_refused(allocation):
    pytest.importorskip("ziglang")
    with pytest.raises(CompileError, match="no malloc or new in device code"):
        compile_device(f"__global__ void k(void** p) {{ *p = {allocation}; }}", "gfx942")
