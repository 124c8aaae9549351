"""The cpu engine's speed, once its code is compiled."""

import time

import native
import numpy as np
from threadpoolctl import threadpool_limits

import lanewise as lw
from engine_rows import problems
from engine_rows.problems import BLOCK, EXAMPLES, element_kernel, placed
from engine_rows.table import Row, best_seconds, speed_row, time_row
from lanewise.host.threads import core_count

GEMM_SIZE = 2048
GEMMS = [
    ("f16 MFMA", EXAMPLES / "mfma_gemm.hip", "gfx942", "f16"),
    ("fp8 MFMA", native.KERNELS / "fp8_gemm.hip", "gfx942", "e4m3fnuz"),
    ("f16 WMMA", EXAMPLES / "wmma_gemm.hip", "gfx1100", "f16"),
    ("f16 WMMA", EXAMPLES / "wmma_gemm.hip", "gfx1201", "f16"),
    ("fp8 WMMA", native.KERNELS / "fp8_gemm.hip", "gfx1201", "e4m3"),
]
SPEED_UPS = {2: 1.8, 16: 12}
WARM_UP_LAUNCHES = 2


def rows():
    points = problems.mandelbrot_arguments(1 << 20)
    one_thread, native_seconds = beside_native("mandelbrot", points)
    yield speed_row(
        "CPU, divergent loop, 2²⁰ points, 1 thread", "Scalar code", one_thread, native_seconds, 1.5
    )
    times = beside_native("saxpy", problems.saxpy_arguments(1 << 24))
    yield time_row("CPU, saxpy, 2²⁴ floats, 1 thread", "Vector code", *times, 3)
    yield from gemms()
    yield from speed_ups()
    yield ten_times_the_grid()


def on_threads(threads, target="gfx942"):
    return lw.Device(target, engine="cpu", threads=threads)


def beside_native(name, arguments):
    """Our seconds and the peer's. The third argument is the result."""
    device, peer = on_threads(1), native.cpu_kernel(name)
    emulated = element_kernel(device, name)[arguments[-1] // BLOCK, BLOCK]
    ours, theirs = placed(arguments, device.array), placed(arguments, np.copy)
    for _ in range(WARM_UP_LAUNCHES):
        emulated(*ours)
        peer(*theirs)
    assert np.array_equal(ours[2].read(), theirs[2])
    return best_seconds(lambda: emulated(*ours)), best_seconds(lambda: peer(*theirs))


def gemm_seconds(threads, path, target, format):
    device = on_threads(threads, target)
    return problems.gemm_seconds(device, problems.gemm_kernel(device, path, GEMM_SIZE), GEMM_SIZE, format)


def gemms():
    threads = core_count()
    for *_, format in GEMMS:
        problems.gemm_problem(GEMM_SIZE, format)
    a, b, c = problems.random.standard_normal((3, GEMM_SIZE, GEMM_SIZE), np.float32)
    peers, times = [], []
    for _, *gemm in GEMMS:  # They take turns, and the peer's best counts, since a shared host's speed drifts.
        with threadpool_limits(threads):
            peers.append(best_seconds(lambda: np.matmul(a, b, out=c), at_least=0.5))
        time.sleep(0.3)  # BLAS's threads spin for a while after their work.
        times.append(gemm_seconds(threads, *gemm))
    peer, work = min(peers), 2e-9 * GEMM_SIZE**3
    for (label, _, target, _), seconds in zip(GEMMS, times, strict=True):
        row = speed_row(
            f"CPU, {label} GEMM, {target}, {GEMM_SIZE}³, {threads} threads", "", seconds, peer, 0.55
        )
        yield row._replace(
            peer=f"numpy's sgemm, {work / peer:.1f} GFLOP/s",
            measured=f"{work / seconds:.1f} GFLOP/s, {peer / seconds:.2f}×",
        )


def speed_ups():
    label, *gemm = GEMMS[0]
    alone = gemm_seconds(1, *gemm)
    for threads, reach in SPEED_UPS.items():
        case = f"CPU, {label} GEMM, {threads} threads"
        if threads <= core_count():
            yield speed_row(case, "1 thread", gemm_seconds(threads, *gemm), alone, reach)
        else:
            yield Row(case, "1 thread", f"needs {threads} cores", f"{reach}×", None)


def ten_times_the_grid():
    """Both sizes are beyond most caches."""
    device, count = on_threads(1), 1 << 22
    arguments = placed(problems.saxpy_arguments(10 * count), device.array)[:-1]
    saxpy = element_kernel(device, "saxpy")
    large, small = (
        best_seconds(lambda n=n: saxpy[n // BLOCK, BLOCK](*arguments, n)) for n in (10 * count, count)
    )
    return time_row("CPU, saxpy on ten times the grid", "2²² floats", large, small, 12)
