"""Exact mode against the rules in exact fractions."""

import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from support import matrix_rules

from lanewise import ir
from lanewise.errors import UnsupportedError
from lanewise.formats.rows import F16, F32
from lanewise.ir import Pointer, f32
from lanewise.matrix import instruction, rules
from lanewise.targets import GFX942, GFX950, GFX1100, GFX1201, GFX1250

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

CASES = [
    ("gfx942", "v_mfma_f32_16x16x16_f16", {}),
    ("gfx942", "v_mfma_f32_32x32x8_bf16", {}),
    ("gfx942", "v_mfma_f32_4x4x4_16b_bf16", {}),
    ("gfx942", "v_mfma_f32_16x16x8_xf32", {}),
    ("gfx942", "v_mfma_f32_16x16x32_fp8_bf8", {}),
    ("gfx950", "v_mfma_f32_16x16x32_bf16", {}),
    ("gfx950", "v_mfma_f32_32x32x16_f16", {"fp16_overflow": 1}),
    ("gfx950", "v_mfma_f32_16x16x32_bf8_fp8", {}),
    ("gfx950", "v_mfma_scale_f32_32x32x64_f8f6f4", {"a_format": "e2m1", "b_format": "e5m2"}),
    ("gfx950", "v_mfma_scale_f32_16x16x128_f8f6f4", {"a_format": "e2m3", "b_format": "e3m2"}),
    ("gfx1100", "v_wmma_f32_16x16x16_f16", {}),
    ("gfx1100", "v_wmma_f32_16x16x16_bf16", {"wave_size": 64}),
    ("gfx1100", "v_wmma_f16_16x16x16_f16", {"op_sel": 4}),
    ("gfx1100", "v_wmma_bf16_16x16x16_bf16", {}),
    ("gfx1201", "v_wmma_f32_16x16x16_f16", {"wave_size": 64}),
    ("gfx1201", "v_wmma_f32_16x16x16_bf16", {}),
    ("gfx1201", "v_wmma_f16_16x16x16_f16", {}),
    ("gfx1201", "v_wmma_bf16_16x16x16_bf16", {"wave_size": 64}),
    ("gfx1201", "v_wmma_f32_16x16x16_bf8_fp8", {}),
]
# The share of zeros, the share of arbitrary codes, and where in the format's range the rest lie.
MIXES = [
    (0, 0, 0),
    (0.3, 0, 0),
    (0.9, 0, 0),
    (0, 1, 0),
    (0.7, 0.1, 0),
    (0.5, 0, -0.5),
    (0.5, 0, 0.5),
    (0.8, 0, -1),
]


def sample(rng, operand, zeros, arbitrary, place):
    format, shape = operand.format, operand.shape
    centre = min(max(place, -1), 1) * format.max_exponent
    values = rng.standard_normal(shape) * 2.0 ** (centre + rng.integers(-6, 3, shape))
    values = np.where(rng.random(shape) < zeros, values * 0, values.clip(-format.max, format.max))
    codes = rng.integers(0, 1 << format.bits, shape).astype(format.code_dtype).view(format.dtype)
    matrix = np.where(rng.random(shape) < arbitrary, codes, values.astype(format.dtype))
    if arbitrary and format.has_nan:
        specials = np.array([np.inf, -np.inf, np.nan], np.float32).astype(format.dtype)
        matrix = np.where(rng.random(shape) < 0.01, rng.choice(specials, shape), matrix)
    return matrix


def widened(array):
    """The f32 bits, with a NaN's payload."""
    if array.dtype == np.float16:
        codes = array.view(np.uint16).astype(np.uint32)
        nans = (codes >> 15 << 31) | 0x7F800000 | (codes & 0x3FF) << 13
        return np.where(np.isnan(array), nans, array.astype(np.float32).view(np.uint32))
    return array.view(np.uint32) if array.itemsize == 4 else array.view(np.uint16).astype(np.uint32) << 16


def compare_with_the_rule(op, rng, results_per_mix):
    formats = [each.format.name for each in (op.a, op.b, op.d)]
    for zeros, arbitrary, place in MIXES:
        a, b = (sample(rng, operand, zeros, arbitrary, place) for operand in (op.a, op.b))
        c = sample(rng, op.c, zeros, arbitrary, 2 * place * (op.a.format.exponent == op.c.format.exponent))
        scales = {}
        for name in ("a_scale", "b_scale") if op.scale_run else ():
            shape = op.operands[name].shape
            low, high = (0, 256) if arbitrary else (120 + 60 * place, 134 + 60 * place)
            scales[name] = rng.integers(low, high, shape).astype(np.uint8).view(op.a_scale.format.dtype)
        d = op.multiply(a, b, c, **scales)
        for _ in range(results_per_mix):
            *block, m, n = at = tuple(rng.integers(op.d.shape))
            row, column = a[(*block, m)], b[(*block, ..., n)]
            factors = scales and scales["a_scale"][m].astype(float) * scales["b_scale"][:, n].astype(float)
            expected = matrix_rules.accumulate(
                op.target.name,
                formats,
                row.astype(float).tolist(),
                column.astype(float).tolist(),
                int(widened(c)[at]),
                list(factors),
                op.fp16_overflow,
            )
            assert hex(widened(d)[at]) == hex(expected), (row, column, c[at])


@pytest.mark.parametrize("target, name, modifiers", CASES)
def test_sums_follow_the_chips_rule(target, name, modifiers):
    op = instruction(name, target, **modifiers)
    compare_with_the_rule(op, np.random.default_rng(1), results_per_mix=640 // op.k)


def one_result(op, a, b, c):
    left, right = np.zeros(op.a.shape), np.zeros(op.b.shape)
    left[0, : len(a)], right[: len(b), 0] = a, b
    return op.multiply(left, right, np.full(op.c.shape, c))[0, 0]


def test_gfx1100_is_off_even_for_small_integers():
    op = instruction("v_wmma_f32_16x16x16_f16", "gfx1100")
    assert one_result(op, [3, 8], [8, 4], -1) == 55 + 2.0**-18


def test_gfx942_drops_a_product_far_below_the_largest():
    op = instruction("v_mfma_f32_16x16x16_f16", "gfx942")
    assert one_result(op, [4096, -4096, 0.5], [4096, 4096, 1], 0) == 0
    assert one_result(op, [4096, -4096, 1], [4096, 4096, 1], 0) == 1


def test_an_f16_result_is_rounded_once():
    op = instruction("v_wmma_f16_16x16x16_f16", "gfx1201")
    assert one_result(op, [2.0**-11, 2.0**-12], [1, 2.0**-12], 1) == 1 + 2.0**-10


def test_a_bf16_product_past_f32s_range_is_infinite_on_gfx942_alone():
    a, b = [2.0**64, -(2.0**64)], [2.0**64, 2.0**63]
    assert one_result(instruction("v_mfma_f32_16x16x16_bf16", "gfx942"), a, b, 0) == np.inf
    assert one_result(instruction("v_wmma_f32_16x16x16_bf16", "gfx1201"), a, b, 0) == 2.0**127


def test_f32_inputs_round_after_each_product():
    op = instruction("v_mfma_f32_16x16x4_f32", "gfx942")
    rng = np.random.default_rng(2)
    a, b, c = (rng.standard_normal(each.shape, np.float32) for each in (op.a, op.b, op.c))
    d = op.multiply(a, b, c)
    for m, n in np.ndindex(d.shape):
        total = float(c[m, n])
        for x, y in zip(a[m].tolist(), b[:, n].tolist(), strict=True):
            total = matrix_rules.nearest(Fraction(x) * Fraction(y) + Fraction(total))
        assert d[m, n] == total


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
@pytest.mark.parametrize("exact", [False, True])
def test_fp16_overflow_clamps_a_finite_f16_result(target, exact):
    op = instruction("v_wmma_f16_16x16x16_f16", target, fp16_overflow=1)
    a = np.full((16, 16), -300.0)
    a[1] = np.inf
    assert op.multiply(a, np.full((16, 16), 300), exact=exact)[:2, 0].tolist() == [-65504, np.inf]


@pytest.mark.parametrize("target", [GFX1100, GFX1201])
def test_a_dot_product_is_one_step(target):
    def run(inputs: Pointer, out: Pointer) -> None:
        a0, a1, b0, b1, c = ((inputs + 4 * 64 * i).load(f32, 64) for i in range(5))
        out.store(rules.dot(target, [a0, a1], [b0, b1], c, F16, F16, F32))

    inputs = np.random.default_rng(3).standard_normal((5, 64)).astype(np.float16).astype(np.float32)
    out = np.zeros(64, np.uint32)
    ir.jit(run)(inputs.ctypes.data, out.ctypes.data)
    assert out.tolist() == [
        matrix_rules.accumulate(target.name, ["f16", "f16", "f32"], x[:2], x[2:4], matrix_rules.bits_of(x[4]))
        for x in inputs.T.tolist()
    ]


@pytest.mark.parametrize(
    "target, name, reason",
    [("gfx1250", "v_wmma_f32_16x16x32_f16", "not known"), ("gfx942", "v_smfmac_f32_16x16x32_f16", "sparse")],
)
def test_an_unknown_rule_is_refused(target, name, reason):
    op = instruction(name, target)
    with pytest.raises(UnsupportedError, match=reason):
        op.multiply(np.zeros((op.m, op.k)), np.zeros((op.k, op.n)))


def test_engines_are_refused_exact_mode_on_gfx1250():
    rules.require_exact(GFX942)
    with pytest.raises(UnsupportedError, match="gfx1250"):
        rules.require_exact(GFX1250)


def test_gfx950_warns_once_in_one_line():
    program = "from lanewise import targets; from lanewise.matrix import rules"
    program += "; rules.require_exact(targets.GFX950)" * 2
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    (line,) = run.stderr.splitlines()
    assert line.startswith(f"lanewise: exact mode on {GFX950} follows")


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
@pytest.mark.parametrize(
    "a, c, expected",
    [(0x4000_7F00, 0, 0xFFC0_0A3D), (0x7C00_FC00, 0, 0xFFC0_0000), (0x4000_4000, 0x7F80_0007, 0x7FC0_0007)],
    ids=["NaN factor", "invalid", "NaN addend"],
)
def test_a_dot_product_in_a_kernel_keeps_the_rules_nan(wave, target, a, c, expected):
    after = wave.run("v_dot2_f32_f16 v0, v1, v2, v3", target=target, v1=a, v2=0x4000_4000, v3=c)
    assert (after.v0 == expected).all()
