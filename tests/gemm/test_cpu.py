"""What the random problems are too small or too tame to reach."""

import ctypes
import platform
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support.gemm_problems import FP8, PACKED, Case, Matrix, case, operand
from support.gemm_random import random_case
from support.gemm_running import HostMemory, place, run

from lanewise import ir
from lanewise.formats.rows import BF16, E2M1, E4M3, E8M0, F32, F64, I8, I32, find_format
from lanewise.gemm import cpu, reference
from lanewise.gemm.cpu.products import BlasProduct, Tiling
from lanewise.gemm.cpu.vector import VectorProduct
from lanewise.gemm.problem import Activation, BiasGradient, Call, Epilogue, Layout, Operand, Problem, Scales

NAMED = {algorithm.name: algorithm for algorithm in cpu.ALGORITHMS}
UNSPLIT = ("blas", "vector", "fused")


def run_all(case, **options):
    for algorithm in cpu.ranked(case.problem):
        run(case, "cpu", algorithm, **options)


def multiply(name, problem, **arrays):
    d = np.zeros((problem.m, problem.n), problem.d.format.dtype)
    NAMED[name].plan(problem)(Call(d=d.ctypes.data, **{field: x.ctypes.data for field, x in arrays.items()}))
    return d


def test_names_and_indices_are_distinct_and_only_split_algorithms_take_a_workspace():
    problem = case(2, 40, 4096, "e4m3").problem
    assert len(NAMED) == len({algorithm.index for algorithm in cpu.ALGORITHMS}) == len(cpu.ranked(problem))
    assert all(bool(x.workspace_bytes(problem)) == (x.split_k > 1) and x.index < 100 for x in cpu.ALGORITHMS)


@pytest.mark.parametrize(
    "m, n, k, best",
    [(512, 512, 512, "blas"), (1, 1024, 512, "fused"), (1024, 2, 512, "fused"), (16, 1024, 512, "vector")],
)
def test_the_shape_picks_the_algorithm(m, n, k, best):
    assert cpu.ranked(case(m, n, k, "e4m3", alpha=0).problem)[0].name == best


@pytest.mark.parametrize("name", ["blas-split4", "vector-split16"])
def test_the_parts_of_a_split_sum_meet_in_the_workspace(name):
    example, memory, algorithm = case(1, 48, 512, data="integers"), HostMemory(), NAMED[name]
    call, _ = place(example, memory)
    workspace = np.zeros(algorithm.workspace_bytes(example.problem) // 4, np.float32)
    algorithm.plan(example.problem)(call._replace(workspace=workspace.ctypes.data))
    total = reference.evaluate(example.problem, call).d.value.sum()
    assert workspace.sum() == total and np.count_nonzero(workspace) > 40 * algorithm.split_k


@pytest.mark.parametrize("seed", range(60, 90))
def test_small_tiles_give_the_same_results_and_read_nothing_past_the_end(seed, monkeypatch):
    monkeypatch.setattr(BlasProduct, "tiling", staticmethod(lambda m, n, kind: Tiling(32, 64, 96)))
    monkeypatch.setattr(VectorProduct, "tiling", staticmethod(lambda m, n, kind: Tiling(32, 32, 96, n < m)))
    monkeypatch.setattr("lanewise.gemm.cpu.summation._BATCHED_ELEMENTS", 1 << 13)
    run_all(random_case(seed), fenced=True)


@pytest.mark.parametrize(
    "m, n, k, a, b, options",
    [
        (2100, 1100, 3, "e4m3", "e4m3", {"bias": "f32", "bias_gradient": "d", "amax": True}),
        (1, 37, 33000, "bf16", "mxfp4", {}),
        (2, 2100, 530, "bf16", operand("mxfp4", "row", scale_order="swizzled"), {"c": "d", "batch": 2}),
        (1100, 3, 2100, operand("e4m3fnuz", scales=("f32", 128, 128)), "e4m3", {"d": Matrix("bf16", "row")}),
        (9, 20, 2500, operand("i4", scales=("f16", 3, 5)), operand("bf16", tiled=True), {}),
        (7, 5, 2500, "i8", "i8", {"d": "i32", "bias": "i32", "bias_gradient": "b"}),
        (3, 4, 5, "bf16", "bf16", {"batch": 3000, "bias": "f32", "bias_gradient": "a"}),
        (5, 4, 64, operand("i8", scales=("e8m0", 2, None)), "i8", {"d": "i32"}),
        (3, 40, 64, "bf16", "u4", {"alpha": 0, "bias": "f32", "bias_gradient": "b"}),
    ],
)
def test_problems_of_several_tiles_pieces_and_threads(m, n, k, a, b, options):
    run_all(case(m, n, k, a, b, data="integers", **options), fenced=True)


@pytest.mark.parametrize("order", ["column", "row"])
@pytest.mark.parametrize("weights", [*FP8, *PACKED, "i4", "u4", "i8"])
def test_every_code_comes_out_exactly(weights, order):
    """Each code is alone in its row of weights, at a place of its own, and a NaN is alone in its problem."""
    format = find_format(weights)
    codes = np.arange(1 << format.bits, dtype=np.uint8)
    values = codes.view(format.dtype).astype(np.float32)
    ones, finite = np.ones(32, np.float32), np.isfinite(values)
    for chosen in [np.resize(codes[finite], 256), *(np.full(32, code) for code in codes[~finite])]:
        n = len(chosen)
        matrix = np.zeros((n, 32), np.uint8)
        matrix[np.arange(n), np.arange(n) * 7 % 32] = chosen
        bits = np.unpackbits((matrix if order == "column" else matrix.T)[..., None], -1, bitorder="little")
        packed = np.packbits(bits[..., : format.bits], bitorder="little")
        b = Operand(Matrix(weights, order).layout(n, 32))
        problem = Problem(1, 1, n, 32, Operand(Layout(F32, column=32)), b, Layout(F32, column=32))
        for name in UNSPLIT:
            np.testing.assert_array_equal(multiply(name, problem, a=ones, b=packed)[0], values[chosen], name)


@pytest.mark.parametrize("name", UNSPLIT)
@pytest.mark.parametrize(
    "x, code, scale, result",
    [
        (2.0**-126, 0x7E, 254, 896),
        (2.0**-149, 0x01, 254, 2.0**-31),
        (2.0**127, 0x01, 0, 2.0**-9),
        (2.0**100, 0x38, 127, 2.0**100),
        (0, 0x7E, 254, 0),
        (1, 0x00, 255, np.nan),
        (0, 0x7F, 127, np.nan),
    ],
)
def test_extreme_inputs_and_scales_give_the_exact_product(name, x, code, scale, result):
    a, b = np.zeros(32, np.float32), np.full((1, 32), code, np.uint8)
    a[5] = x
    weights = Operand(Layout(E4M3, 0, 256, 8), Scales(Layout(E8M0, 0, 8, 8), 1, 32))
    problem = Problem(1, 1, 1, 32, Operand(Layout(F32, column=32)), weights, Layout(F32))
    np.testing.assert_equal(
        multiply(name, problem, a=a, b=b, b_scales=np.array([scale], np.uint8)), [[result]]
    )


@pytest.mark.parametrize("m", [1, 70])
@pytest.mark.parametrize("a, b", [("mxfp4", "mxfp8"), ("mxfp8_e5m2", operand("mxfp4", "row"))])
def test_opposite_extreme_scales_cancel(m, a, b):
    assert run(case(m, 600, 96, a, b, data="extreme")) < 1e-6
    run_all(case(m, 64, 96, a, b, data="extreme"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="It sets x86's control register.")
@pytest.mark.parametrize("name", UNSPLIT)
def test_subnormal_codes_survive_a_program_that_flushes_subnormals(name):
    libm, saved = ctypes.CDLL("libm.so.6"), np.zeros(8, np.uint32)
    problem = Problem(1, 1, 1, 32, *[Operand(Layout(E4M3, column=8))] * 2, Layout(F32))
    codes = np.ones(32, np.uint8)
    libm.fegetenv(saved.ctypes)
    flushing = saved.copy()
    flushing[7] |= 0x8040
    libm.fesetenv(flushing.ctypes)
    try:
        d = multiply(name, problem, a=codes, b=codes)
    finally:
        libm.fesetenv(saved.ctypes)
    assert d.item() == 32 * 2.0**-18


@pytest.mark.parametrize("name", UNSPLIT)
@pytest.mark.parametrize("k, total", [(100_001, 100_001 * 127**2), (140_000, 140_000 * 127**2 - 2**32)])
def test_long_integer_sums_are_exact_and_wrap(name, k, total):
    codes, elements = np.full(k, 127, np.int8), Operand(Layout(I8, column=8))
    problem = Problem(1, 1, 1, k, elements, elements, Layout(I32), accumulator=I32)
    assert multiply(name, problem, a=codes, b=codes).item() == total


@pytest.mark.parametrize("kind", [F32, F64], ids=str)
@pytest.mark.parametrize("activation", ["sigmoid", "swish", "gelu"])
def test_activations_keep_their_relative_accuracy_in_the_tails(kind, activation):
    x = np.linspace(-9, 9, 1001).astype(kind.dtype)
    line, number = Layout(kind, column=kind.bits), Layout(kind)
    epilogue = Epilogue(activation=Activation(activation))
    problem = Problem(
        1, 1, len(x), 1, Operand(number), Operand(Layout(kind, row=kind.bits)), line, epilogue, kind
    )
    wide = x.astype(np.longdouble)
    inner = np.sqrt(8 / np.longdouble(np.pi)) * (wide + 0.044715 * wide**3) if activation == "gelu" else wide
    exact = (1 if activation == "sigmoid" else wide) / (1 + np.exp(-inner))
    d = multiply("blas", problem, a=np.ones(1, kind.dtype), b=x)[0]
    assert (abs(d - exact) <= abs(exact) * (4 + 3 * abs(inner)) * kind.eps).all()


def test_threads_share_a_plan():
    problem = case(3, 300, 1024, "bf16", "mxfp4", amax=True).problem
    plan = cpu.ranked(problem)[0].plan(problem)

    def work(seed):
        memory = HostMemory()
        call, _ = place(Case(problem, seed=seed), memory)
        expected = reference.evaluate(problem, call)
        for _ in range(20):
            plan(call)
        return reference.check(problem, call, expected).failure

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [None] * 4


def test_one_thread_needs_under_64_mib_whatever_it_runs(monkeypatch):
    """The operands are zeros, far larger than that once decoded. The BLAS is left out, for its time."""
    monkeypatch.setattr(np, "matmul", lambda a, b, out: out.fill(0))
    monkeypatch.setattr("lanewise.host.threads.core_count", lambda: 1)
    zeros, d = np.zeros(1 << 28, np.uint8), np.zeros(1 << 28, np.uint8)
    call = Call(d=d.ctypes.data, bias=d.ctypes.data + (1 << 27))
    call = call._replace(**dict.fromkeys(("a", "b", "a_scales", "b_scales"), zeros.ctypes.data))

    def problem(batch, m, n, k, format, accumulator=F32, gradient=None):
        scales = Scales(Layout(E8M0, 0, k // 4, 8), 1, 32) if format is E2M1 else None
        elements = Operand(Layout(format, 0, k * format.bits, format.bits), scales)
        epilogue = Epilogue(bias=gradient and Layout(F32, column=32), bias_gradient=gradient)
        return Problem(
            batch, m, n, k, elements, elements, Layout(E4M3, m * n * 8, n * 8, 8), epilogue, accumulator
        )

    problems = [
        problem(1, 4096, 4096, 4096, E2M1),
        problem(1, 4096, 2048, 2048, I8, I32),
        problem(1, 1, 8192, 8192, E2M1),
        problem(1, 1, 1 << 21, 16, E4M3, gradient=BiasGradient.B),
        problem(1, 2, 2, 1 << 24, BF16),
        problem(1 << 18, 2, 2, 2, BF16),
    ]

    def peak():
        tracemalloc.start()
        for each in problems:
            cpu.ranked(each)[0].plan(each)(call)
        return tracemalloc.get_traced_memory()[1]

    with ThreadPoolExecutor(1) as pool:  # A new thread has no scratch memory yet.
        try:
            assert 1 << 24 < pool.submit(peak).result() < 1 << 26
        finally:
            tracemalloc.stop()


_ON_ANOTHER_MACHINE = """
import sys
from lanewise import ir
from lanewise.gemm import cpu
from support.gemm_problems import case, operand
from support.gemm_running import run

size = int(sys.argv[1])
vars(ir.host_machine()).update(vector_bytes=size, vector_registers=32, native_half=size == 64)
for m, weights in (1, "nvfp4"), (3, "e4m3fnuz"), (3, operand("mxfp4", "row")):
    for algorithm in cpu.ALGORITHMS[1:3]:
        run(case(m, 78, 104, "f32", weights, data="codes"), "cpu", algorithm, fenced=True)
"""


@pytest.mark.skipif(not ir.host_machine().native_half, reason="It converts f16.")
@pytest.mark.parametrize("vector_bytes", ["16", "64"])
def test_kernels_shaped_for_other_vector_sizes(vector_bytes):
    command = [sys.executable, "-c", _ON_ANOTHER_MACHINE, vector_bytes]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
