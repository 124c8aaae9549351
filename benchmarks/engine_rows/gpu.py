"""The cuda engine's speed."""

import importlib.util
import runpy

import native
import numpy as np

import lanewise as lw
from engine_rows import problems
from engine_rows.problems import BLOCK, EXAMPLES, GEMM_TILE, element_kernel, placed
from engine_rows.table import Row, best_seconds, speed_row, time_row
from lanewise.errors import EngineUnavailableError

GEMM_SIZE = 4096
GEMMS = [("MFMA", "mfma_gemm", "gfx942"), ("WMMA", "wmma_gemm", "gfx1100"), ("WMMA", "wmma_gemm", "gfx1201")]


def rows():
    try:
        device = lw.Device("gfx942", engine="cuda")
    except EngineUnavailableError as error:
        print(f"No GPU figures. {error}")
        wide_gemm(lw.Device("gfx942", engine="cpu"))  # So that a bundle holds it.
        return
    print(device)
    times = beside_native(device, "saxpy", problems.saxpy_arguments(1 << 28))
    yield speed_row("GPU, saxpy, 2²⁸ floats", "Native CUDA", *times, 0.9)
    times = beside_native(device, "mandelbrot", problems.mandelbrot_arguments(1 << 24))
    yield time_row("GPU, divergent loop, 2²⁴ points", "Native CUDA", *times, 2.5)
    for label, name, target in GEMMS:
        own = lw.Device(target, engine="cuda")
        kernel = problems.gemm_kernel(own, EXAMPLES / f"{name}.hip", GEMM_SIZE)
        yield gemm_row(f"f16 {label} GEMM, {target}", own, kernel, 150)
    if importlib.util.find_spec("triton"):
        yield gemm_row("Triton matmul, gfx942", device, triton_kernel(device), 60)
    else:
        yield Row("GPU, Triton matmul, gfx942", "", "needs Triton", "60 TFLOP/s", None)
    yield gemm_row("GEMM with 256 sums a lane", device, wide_gemm(device), 30)


def wide_gemm(device):
    return problems.gemm_kernel(device, native.KERNELS / "wide_gemm.hip", GEMM_SIZE, 2 * GEMM_TILE)


def beside_native(device, name, arguments):
    """Our seconds and the peer's. The third argument is the result."""
    grid = arguments[-1] // BLOCK
    emulated, peer = element_kernel(device, name)[grid, BLOCK], native.cuda_kernel(name, grid, BLOCK)
    ours, theirs = placed(arguments, device.array), placed(arguments, device.array)
    emulated(*ours)
    peer(*theirs)
    assert np.array_equal(ours[2].read(), theirs[2].read())
    return best_seconds(lambda: emulated(*ours)), best_seconds(lambda: peer(*theirs))


def gemm_row(label, device, kernel, reach):
    rate = 2e-12 * GEMM_SIZE**3 / problems.gemm_seconds(device, kernel, GEMM_SIZE, "f16")
    return Row(f"GPU, {label}, {GEMM_SIZE}³", "", f"{rate:.1f} TFLOP/s", f"{reach} TFLOP/s", rate >= reach)


def triton_kernel(device):
    code, lds_bytes = runpy.run_path(str(native.KERNELS / "triton_gemm.py"))["build"]("gfx942", GEMM_TILE)
    kernel = device.load(code)["matmul"][(GEMM_SIZE // GEMM_TILE,) * 2, BLOCK, lds_bytes]
    # Triton adds two pointers to scratch space, which this kernel does not use.
    return lambda *arguments: kernel(*arguments, 0, 0)
