"""lw.matmul against numpy, on all cores. Run: python benchmarks/gemm_cpu.py"""

import argparse
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import lanewise as lw
from lanewise.host.threads import core_count

SQUARE = ("bf16", "f16", "e4m3", "e4m3fnuz", "e5m2fnuz", "i8", "mxfp8", "mxfp6", "mxfp4")
WEIGHTS = ("e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz", "mxfp4")
CHECKED = 64
# The BLAS's threads spin for about this long after a call, and would take cores from whatever follows.
SPIN_SECONDS = 0.1


class Matrix:
    """Random rows × K values in a format or an MX scheme."""

    def __init__(self, name, values, by_columns=False):
        self.scales = None
        if name.startswith("mx"):
            self.operand = lw.quantize(values, name)
            format, codes, self.scales = self.operand.format, self.operand.codes, self.operand.scales
            self.elements = (lw.unpack(codes, format) if format.bits < 8 else codes).view(format.dtype)
        else:
            format = lw.finfo(name)
            spread = format.max / abs(values).max() if format.bits == 8 else 1
            self.elements = lw.cast(values * spread, format)
            self.operand = self.elements = np.asfortranarray(self.elements) if by_columns else self.elements

    def decoded(self, rows=slice(None)):
        """By ml_dtypes. Its fp4 has a byte for each element, so it has nothing to unpack."""
        values = self.elements[rows].astype(np.float32)
        if self.scales is not None:
            values.reshape(len(values), -1, 32)[...] *= self.scales[rows].astype(np.float32)[..., None]
        return values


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


def compare(label, a, b, peer, rounds, repeats=2):
    """The two take turns, so that a busy machine slows them alike."""
    d = np.zeros((len(a.elements), len(b.elements)), np.int32 if a.elements.dtype == np.int8 else np.float32)

    def ours():
        lw.matmul(a.operand, b.operand.T, out=d)

    ours()
    our_time = peer_time = float("inf")
    for _ in range(rounds):
        peer_time = min(peer_time, seconds(peer), seconds(peer))
        time.sleep(SPIN_SECONDS)
        our_time = min(our_time, *(seconds(ours) for _ in range(repeats)))
    rows, columns = (slice(None, None, -(-size // CHECKED)) for size in d.shape)
    exact = a.decoded(rows).astype(np.float64) @ b.decoded(columns).astype(np.float64).T
    error = np.linalg.norm(d[rows, columns] - exact) / np.linalg.norm(exact)
    assert error < 1e-5, (label, error)
    print(
        f"{label:32} {our_time * 1e3:8.2f} {peer_time * 1e3:8.1f} {peer_time / our_time:7.2f}x "
        f"{error:9.1e} {extra_mebibytes(ours):9.1f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    rng = np.random.default_rng(0)
    columns = f"{'':32} {'ms':>8} {'peer ms':>8} {'ratio':>8} {'error':>9} {'extra MiB':>9}"

    print(f"2048³ on {core_count()} cores, against numpy's sgemm\n{columns}")
    x, y, out = rng.standard_normal((3, 2048, 2048), np.float32)
    for name in SQUARE:
        compare(name, Matrix(name, x), Matrix(name, y), lambda: np.matmul(x, y.T, out=out), rounds)

    print(f"\nN = K = 4096 with bf16 inputs, against decoding with ml_dtypes and then sgemm\n{columns}")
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
