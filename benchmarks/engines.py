"""Emulated kernels beside native code. Each result is checked, and each time is the best of several.

python benchmarks/engines.py
"""

import functools
import importlib.util
import runpy
import time
from pathlib import Path

import native
import numpy as np
from threadpoolctl import threadpool_limits

import lanewise as lw
from lanewise.errors import EngineUnavailableError
from lanewise.host.threads import core_count

EXAMPLES = Path(__file__).parents[1] / "examples"
BLOCK = 256
GEMM_TILE = 128
GEMMS = [("mfma_gemm", "gfx942"), ("wmma_gemm", "gfx1100"), ("wmma_gemm", "gfx1201")]
random = np.random.default_rng(0)


def best_seconds(run):
    """Enough runs that the engine has finished compiling what is hot."""
    times = []
    while len(times) < 7 or sum(times[1:]) < 1:
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return min(times)


def saxpy_arguments(count):
    return [0.5, *random.standard_normal((2, count), np.float32), count]


def mandelbrot_arguments(count):
    """An image of the set, with each point moved at random inside its pixel."""
    side = round(count**0.5)
    points = (np.indices((side, side)) + random.random((2, side, side))).reshape(2, count) / side
    imaginary, real = (points * 2.5 - [[1.25], [2.0]]).astype(np.float32)
    return [real, imaginary, np.zeros(count, np.int32), count]


def beside_native(device, name, arguments):
    """The third argument is the result."""
    count = arguments[-1]
    source, options = (native.KERNELS / "gpu.cu").read_text(), ["-ffp-contract=off", f"-I{native.KERNELS}"]
    emulated = device.compile(source, options)[name][count // BLOCK, BLOCK]
    on_cpu = device.engine == "cpu"
    peer = native.cpu_kernel(name) if on_cpu else native.cuda_kernel(name, count // BLOCK, BLOCK)

    def placed(place):
        return [place(argument) if isinstance(argument, np.ndarray) else argument for argument in arguments]

    ours, theirs = placed(device.array), placed(np.copy if on_cpu else device.array)
    emulated(*ours)
    peer(*theirs)
    assert np.array_equal(ours[2].read(), theirs[2] if on_cpu else theirs[2].read())
    seconds, peer_seconds = best_seconds(lambda: emulated(*ours)), best_seconds(lambda: peer(*theirs))
    label = f"{name}, 2^{count.bit_length() - 1} elements"
    times = f"{seconds * 1e3:9.2f} ms       native{peer_seconds * 1e3:9.2f} ms"
    print(f"  {label:<34}{times}       {peer_seconds / seconds:.2f}×")


@functools.cache
def gemm_problem(size):
    a, b = random.standard_normal((2, size, size), np.float32).astype(np.float16)
    wide_a, wide_b = a.astype(np.float32), b.astype(np.float32)
    # Each of `size` additions may be off by an ulp of a sum that is at most the sum of magnitudes.
    return a, b, wide_a @ wide_b.T, size * 2.0**-23 * (abs(wide_a) @ abs(wide_b.T))


def gemm_flops(device, name, size, folder=EXAMPLES, tile=GEMM_TILE):
    module = device.compile((folder / f"{name}.hip").read_text(), [f"-I{EXAMPLES}"])
    return launch_flops(device, module[name][(size // tile,) * 2, BLOCK], size)


def launch_flops(device, kernel, size):
    a, b, expected, bound = gemm_problem(size)
    operands = device.array(a), device.array(b), device.zeros((size, size))
    seconds = best_seconds(lambda: kernel(*operands, size, size, size))
    assert (abs(operands[2].read() - expected) <= bound).all()
    return 2 * size**3 / seconds


def sgemm_flops(size, threads):
    a, b, c = random.standard_normal((3, size, size), np.float32)
    with threadpool_limits(threads):
        flops = 2 * size**3 / best_seconds(lambda: np.matmul(a, b, out=c))
    time.sleep(0.5)  # BLAS's threads spin for a while after their work.
    return flops


def on_the_cpu():
    device = lw.Device("gfx942", engine="cpu", threads=1)
    print(device)
    beside_native(device, "saxpy", saxpy_arguments(1 << 24))
    beside_native(device, "mandelbrot", mandelbrot_arguments(1 << 20))
    size = 1024
    gemm_problem(size)
    for threads in sorted({1, core_count()}):
        peer = sgemm_flops(size, threads)
        for name, target in GEMMS:
            ours = gemm_flops(lw.Device(target, engine="cpu", threads=threads), name, size)
            label = f"{name} {size}³ {target}, {threads} thr."
            print(
                f"  {label:<34}{ours / 1e9:9.1f} GFLOP/s  sgemm {peer / 1e9:9.1f} GFLOP/s  {ours / peer:.2f}×"
            )


def triton_flops(device, size):
    code, lds_bytes = runpy.run_path(str(native.KERNELS / "triton_gemm.py"))["build"]("gfx942", GEMM_TILE)
    kernel = device.load(code)["matmul"][(size // GEMM_TILE,) * 2, BLOCK, lds_bytes]
    # Triton adds two pointers to scratch space, which this kernel does not use.
    return launch_flops(device, lambda *arguments: kernel(*arguments, 0, 0), size)


def on_the_gpu():
    def report(label, flops):
        print(f"  {label:<34}{flops / 1e12:9.1f} TFLOP/s")

    try:
        device = lw.Device("gfx942", engine="cuda")
    except EngineUnavailableError as error:
        print(f"No GPU figures. {error}")
        return
    print(device)
    beside_native(device, "saxpy", saxpy_arguments(1 << 28))
    beside_native(device, "mandelbrot", mandelbrot_arguments(1 << 24))
    size = 4096
    for name, target in GEMMS:
        report(f"{name} {size}³ {target}", gemm_flops(lw.Device(target, engine="cuda"), name, size))
    report(
        f"wide_gemm {size}³, 256 sums a lane",
        gemm_flops(device, "wide_gemm", size, native.KERNELS, 2 * GEMM_TILE),
    )
    if importlib.util.find_spec("triton"):
        report(f"Triton matmul {size}³ gfx942", triton_flops(device, size))
    else:
        print("  No Triton figure, as it is not installed.")


if __name__ == "__main__":
    on_the_cpu()
    on_the_gpu()
