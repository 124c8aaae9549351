"""The CPU's GEMM against numpy's, on all cores. Run: python benchmarks/gemm_cpu.py"""

import argparse
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import lanewise as lw
from lanewise.formats.rows import F32, I8, I32, find_format
from lanewise.formats.schemes import SCHEMES
from lanewise.gemm import cpu
from lanewise.gemm.problem import Call, Layout, Operand, Problem, Scales
from lanewise.host.threads import core_count

SQUARE = ("bf16", "f16", "e4m3", "e4m3fnuz", "e5m2fnuz", "i8", "mxfp8", "mxfp6", "mxfp4")
WEIGHTS = ("e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz", "mxfp4")
CHECKED_ROWS = 64
# The BLAS's threads spin for about this long after a call, and would take cores from whatever follows.
SPIN_SECONDS = 0.1


class Matrix:
    """Random rows × K values in a format or an MX scheme."""

    def __init__(self, name, values, by_columns=False):
        rows, k = values.shape
        self.scales, scales = None, None
        if name in SCHEMES:
            quantized = lw.quantize(values, name)
            format, self.stored, self.scales = quantized.format, quantized.codes, quantized.scales
            self.elements = lw.unpack(self.stored, format) if format.bits < 8 else self.stored
            self.elements = self.elements.view(format.dtype)
            scales = Scales(Layout(SCHEMES[name].scale_format, 0, k // 32 * 8, 8), 1, 32)
        else:
            format = find_format(name)
            spread = format.max / abs(values).max() if format.bits == 8 else 1
            self.elements = lw.cast(values * spread, format)
            self.stored = self.elements = np.asfortranarray(self.elements) if by_columns else self.elements
        strides = (format.bits, rows * format.bits) if by_columns else (k * format.bits, format.bits)
        self.operand = Operand(Layout(format, 0, *strides), scales)

    def decoded(self):
        """By ml_dtypes. Its fp4 has a byte for each element, so it has nothing to unpack."""
        values = self.elements.astype(np.float32)
        if self.scales is not None:
            values.reshape(len(values), -1, 32)[...] *= self.scales.astype(np.float32)[..., None]
        return values


def prepare(a, b):
    """A function that multiplies, its result, and the algorithm's name."""
    (m, k), n = a.elements.shape, len(b.elements)
    sums = I32 if a.operand.layout.format is I8 else F32
    d = np.zeros((m, n), sums.dtype)
    problem = Problem(1, m, n, k, a.operand, b.operand, Layout(sums, 0, n * 32, 32), accumulator=sums)
    arrays = {"a": a.stored, "b": b.stored, "d": d, "a_scales": a.scales, "b_scales": b.scales}
    call = Call(**{name: array.ctypes.data for name, array in arrays.items() if array is not None})
    algorithm = cpu.ranked(problem)[0]
    plan = algorithm.plan(problem)
    return lambda: plan(call), d, algorithm.name


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def extra_mebibytes(call):
    """On a new thread, which has no scratch memory yet. The BLAS's own buffers are not counted."""
    tracemalloc.start()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(call).result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def compare(label, a, b, peer, rounds, repeats=1):
    """The two take turns, so that a busy machine slows them alike."""
    ours, d, name = prepare(a, b)
    ours()
    our_time = peer_time = float("inf")
    for _ in range(rounds):
        peer_time = min(peer_time, seconds(peer))
        time.sleep(SPIN_SECONDS if repeats > 1 else 0)
        our_time = min(our_time, *(seconds(ours) for _ in range(repeats)))
    exact = a.decoded()[:CHECKED_ROWS].astype(np.float64) @ b.decoded().astype(np.float64).T
    error = np.linalg.norm(d[:CHECKED_ROWS] - exact) / np.linalg.norm(exact)
    assert error < 1e-5, (label, error)
    print(
        f"{label:28} {name:7} {our_time * 1e3:8.2f} {peer_time * 1e3:8.1f} {peer_time / our_time:7.2f}x "
        f"{error:9.1e} {extra_mebibytes(ours):8.1f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    rounds = parser.parse_args().rounds
    rng = np.random.default_rng(0)
    columns = f"{'':7} {'ms':>8} {'peer ms':>8} {'ratio':>8} {'error':>9} {'extra MiB':>9}"

    print(f"2048³ on {core_count()} cores, against numpy's sgemm\n{'':28} {columns}")
    x, y, out = rng.standard_normal((3, 2048, 2048), np.float32)
    for name in SQUARE:
        compare(name, Matrix(name, x), Matrix(name, y), lambda: np.matmul(x, y.T, out=out), rounds)

    print("\nN = K = 4096 with bf16 inputs, against decoding with ml_dtypes and then sgemm")
    values = rng.standard_normal((4096, 4096), np.float32)
    for m, name, by_columns in [
        *((1, name, False) for name in WEIGHTS),
        (1, "e4m3fnuz", True),
        (16, "mxfp4", False),
    ]:
        a, b = Matrix("bf16", x.reshape(-1, 4096)[:m]), Matrix(name, values, by_columns)
        label = f"M = {m}, {name}" + ", dense along N" * by_columns
        compare(label, a, b, lambda a=a, b=b: a.decoded() @ b.decoded().T, rounds, repeats=10)


if __name__ == "__main__":
    main()
