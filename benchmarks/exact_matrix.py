"""Matrix instructions on one core, exact and fast, against sgemm. Run: python benchmarks/exact_matrix.py"""

import argparse
import functools
import time

import numpy as np
from threadpoolctl import threadpool_limits

from lanewise import ir
from lanewise.ir import Pointer
from lanewise.matrix import instruction
from lanewise.matrix.native import emit_multiply

CASES = [
    ("gfx942", "v_mfma_f32_16x16x16_f16"),
    ("gfx942", "v_mfma_f32_32x32x8_f16"),
    ("gfx942", "v_mfma_f32_16x16x16_bf16"),
    ("gfx942", "v_mfma_f32_16x16x32_fp8_fp8"),
    ("gfx950", "v_mfma_f32_16x16x32_f16"),
    ("gfx950", "v_mfma_f32_16x16x128_f8f6f4"),
    ("gfx1100", "v_wmma_f32_16x16x16_f16"),
    ("gfx1100", "v_wmma_f16_16x16x16_f16"),
    ("gfx1201", "v_wmma_f32_16x16x16_f16"),
    ("gfx1201", "v_wmma_f16_16x16x16_f16"),
]
FLOPS_PER_CALL = 1 << 23
SGEMM_SIZE = 512


def best_seconds(calls, rounds):
    """The least CPU time of each call. They take turns, so that a busy machine slows them alike."""
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for place, call in enumerate(calls):
            start = time.process_time()
            call()
            best[place] = min(best[place], time.process_time() - start)
    return best


def in_place(op, registers, count):
    """A call that repeats the fast path on one wave's registers, which stay in the cache as a kernel's do."""

    def repeat(d: Pointer, a: Pointer, b: Pointer, c: Pointer) -> None:
        with ir.loop(count):
            emit_multiply(op, d, a, b, c, exact=False)

    words = np.concatenate([registers[2][0], *(each[0] for each in registers)])
    memory = np.empty(words.size + 16, np.uint32)
    file = memory[-memory.ctypes.data % 64 // 4 :][: words.size].reshape(words.shape)
    file[:] = words
    firsts = np.cumsum([0, op.d.registers, op.a.registers, op.b.registers])
    run, addresses = ir.jit(repeat, ir.Effort.LIGHT), [file[first].ctypes.data for first in firsts]

    def call():
        run(*addresses)
        return file[: op.d.registers]

    return call


def measure(op, rng, rounds):
    """GFLOP/s of exact `execute` on a batch of random registers, of the fast path, and of sgemm."""
    count = FLOPS_PER_CALL // (2 * op.m * op.n * op.k)
    inputs = op.a, op.b, op.c
    registers = [each.pack(rng.standard_normal((count, *each.shape))) for each in inputs]
    exact, fast = functools.partial(op.execute, *registers), in_place(op, registers, count)

    a, b, c = (each.unpack(words).astype(float) for each, words in zip(inputs, registers, strict=True))
    precision = max(op.d.format.eps, 2.0**-13 if op.a.format.bits <= 8 else 0)  # gfx950 keeps 13 bits of fp8.
    expected, bound = a @ b + c, (abs(a) @ abs(b) + abs(c)) * op.k * precision
    assert (abs(op.d.unpack(exact()) - expected) <= bound).all()
    assert (abs(op.d.unpack(fast()) - expected[0]) <= bound[0]).all()

    sgemm = functools.partial(np.matmul, *rng.standard_normal((2, SGEMM_SIZE, SGEMM_SIZE), np.float32))
    seconds = best_seconds([exact, fast, sgemm], rounds)
    return np.array([FLOPS_PER_CALL, FLOPS_PER_CALL, 2 * SGEMM_SIZE**3]) / seconds / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    rounds = parser.parse_args().rounds
    print(f"{'GFLOP/s':38} {'exact':>6} {'fast':>6} {'sgemm':>6} {'exact/sgemm':>12} {'fast/sgemm':>11}")
    for target, name in CASES:
        with threadpool_limits(1):
            exact, fast, sgemm = measure(instruction(name, target), np.random.default_rng(0), rounds)
        ratios = f"{exact / sgemm:12.3f} {fast / sgemm:11.2f}"
        print(f"{target:8}{name:30} {exact:6.2f} {fast:6.1f} {sgemm:6.1f} {ratios}")


if __name__ == "__main__":
    main()
