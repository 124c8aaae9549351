"""Each GPU kernel on the cases that it was written for, at sizes that fill several tiles."""
# ruff: noqa: C408

import numpy as np
import pytest
from support.gemm_problems import FP8, Matrix, case, operand
from support.gemm_random import random_case
from support.gemm_running import run

from lanewise.formats.rows import E8M0
from lanewise.gemm import cuda
from lanewise.gemm.cuda import recipes, running
from lanewise.gemm.cuda.steps import Card
from lanewise.host.nvrtc import compile_cuda

on_gpu = pytest.mark.parametrize("engine", ["cuda"], indirect=True)
AMPERE, HOPPER = Card(86, 82, 99 << 10), Card(90, 132, 227 << 10)

# fmt: off
TILED = {
    "bf16":        dict(a="bf16", d="bf16", bias="bf16", bias_along="column", activation="gelu"),
    "f16":         dict(a="f16", d=Matrix("f32", "row"), c="d", amax=True, batch=2, data="integers"),
    "xf32":        dict(a=operand("f32", narrowed="xf32")),
    "i8":          dict(a="i8", d="i32"),
    "ocp":         dict(a="e4m3", b="e5m2", d="e4m3", d_scale=True, data="special"),
    "fast":        dict(a="e4m3", precision="fast", data="integers"),
    "fnuz":        dict(a="e4m3fnuz", data="integers"),
    "fnuz codes":  dict(a="e4m3fnuz", b="e5m2fnuz", data="codes", batch=2),
    "fnuz edges":  dict(a=operand("e5m2fnuz", "row"), b=operand("e4m3fnuz", shared=True),
                        data="special", batch=2),
    "blocks":      dict(a=operand("e4m3fnuz", scales=("f32", 1, 128)),
                        b=operand("e4m3", scales=("f32", 128, 128))),
    "mxfp4":       dict(a="mxfp4", data="special"),
    "mxfp6":       dict(a="mxfp6", b="mxfp6_e3m2", data="codes"),
    "mxfp8":       dict(a="mxfp8"),
    "int4 groups": dict(a="bf16", b=operand("i4", scales=("f16", 1, 128))),
}
WEIGHTS = [
    "bf16", "f16", *FP8, "mxfp4", "mxfp6", "mxfp8", "nvfp4", "i8",
    operand("i4", scales=("f16", 1, 128)), operand("e4m3fnuz", scales=("f32", 128, 128)),
]
# fmt: on


def _run_family(found, engine, *families):
    chosen = [each for each in cuda.ranked(found.problem) if each.name.startswith(families)]
    assert chosen
    for algorithm in chosen:
        run(found, engine, algorithm)


@on_gpu
@pytest.mark.parametrize("name", TILED)
def test_tiled_kernels(engine, name):
    _run_family(case(392, 648, 928, **TILED[name]), engine, "hopper", "portable")


@on_gpu
def test_a_block_takes_several_tiles(engine):
    _run_family(
        case(2304, 4096, 256, "e4m3fnuz", d="bf16", data="integers"), engine, "hopper_2", "portable_128"
    )


@on_gpu
@pytest.mark.parametrize(
    "activations, rows, k", [("bf16", 16, 4096), ("f16", 3, 2248), ("e4m3fnuz", 37, 2240)]
)
@pytest.mark.parametrize("weight", range(len(WEIGHTS)))
def test_few_rows_times_any_weight(engine, activations, rows, k, weight):
    _run_family(case(rows, 150, k, activations, WEIGHTS[weight], data="special"), engine, "skinny")


def _selecting(found, rng):
    """Make each row of B pick one element of A's, so that no error can hide in a sum."""
    problem = found.problem
    (buffer,), one = found.buffers["b"], np.array(1.0).astype(problem.b.layout.format.dtype).view(np.uint8)
    codes = buffer.data[buffer.start : buffer.start + buffer.size].reshape(problem.n, problem.k)
    codes[:] = 0
    codes[np.arange(problem.n), rng.permutation(problem.k)] = one
    return found


@on_gpu
@pytest.mark.parametrize("format", FP8[2:])
def test_every_fnuz_code_survives_beside_the_largest(engine, format):
    found = _selecting(case(300, 512, 512, format, "e4m3", data="codes"), np.random.default_rng(0))
    for algorithm in cuda.ranked(found.problem):
        assert run(found, engine, algorithm) == 0


@on_gpu
@pytest.mark.parametrize("scheme", ["mxfp4", "mxfp6", "mxfp6_e3m2", "mxfp8"])
@pytest.mark.parametrize("spread", [16, 200])
def test_mx_blocks_survive_beside_far_larger_ones(engine, scheme, spread):
    rng = np.random.default_rng(spread)
    found = _selecting(case(300, 512, 512, scheme, "e4m3", data="codes"), rng)
    (scales,) = found.buffers["a_scales"]
    exponents = E8M0.bias - spread // 2 + rng.integers(spread, size=scales.size)
    scales.data[scales.start : scales.start + scales.size] = exponents
    for algorithm in cuda.ranked(found.problem):
        assert run(found, engine, algorithm) == 0


@pytest.mark.parametrize("card", [AMPERE, HOPPER], ids=["ampere", "hopper"])
def test_every_problem_has_an_algorithm_that_needs_no_workspace(card):
    for seed in range(200):
        problem = random_case(seed).problem
        assert any(not algorithm.workspace_bytes(problem) for algorithm in cuda.ranked(problem, card)), (
            problem
        )


@pytest.mark.parametrize(
    "card, name, options",
    [
        (AMPERE, "skinny_16_split8", dict(a="f16", b="mxfp4", amax=True)),
        (AMPERE, "portable_64x64", dict(a="mxfp6", b=operand("e4m3", scales=("f32", 1, 128)), d="e5m2")),
        (HOPPER, "hopper_128x128", dict(a="e4m3fnuz", b="mxfp4", d="bf16")),
    ],
)
def test_kernels_compile_without_a_gpu(card, name, options):
    (algorithm,) = (each for each in cuda.ALGORITHMS if each.name == name)
    problem = case(16, 64, 256, **options).problem
    recipe = recipes.recipe_for(problem, algorithm.kernel, algorithm.split_k, card, recipes.Circumstances())
    for step in recipe.steps:
        cubin = compile_cuda(step.source, running.architecture_name(card), step.choices)
        assert cubin.startswith(b"\x7fELF") and step.source.stem.encode() in cubin
