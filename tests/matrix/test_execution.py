"""The fast path, against numpy on integers that every format holds."""

import functools
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.ir import Pointer
from lanewise.matrix import instruction, instructions
from lanewise.matrix.native import emit_multiply
from lanewise.targets import TARGETS

F16_MFMA = instruction("v_mfma_f32_16x16x16_f16", "gfx942")


def one_of_each_layout():
    found = {}
    for target in TARGETS:
        for op in (op for size in target.wave_sizes for op in instructions(target, size)):
            found.setdefault(str([(each.axes, each.wave_size) for each in op.operands.values()]), op)
    return list(found.values())


def matrices(op, seed=0):
    rng = np.random.default_rng(seed)
    shapes = (*op.a.shape[:-1], op.k), op.b.shape, op.c.shape
    a, b, c = (
        rng.integers(-2 * operand.format.signed, 3, shape)
        for operand, shape in zip((op.a, op.b, op.c), shapes, strict=True)
    )
    if op.index:
        a *= rng.permuted(np.tile([0, 0, 1, 1], (op.m, op.k // 4, 1)), axis=-1).reshape(a.shape)
    return a, b, c


def check_product(op):
    a, b, c = matrices(op)
    scales, left, right = {}, a, b
    if op.scale_run:
        rng = np.random.default_rng(1)
        scales = {
            name: 2.0 ** rng.integers(-2, 3, op.operands[name].shape) for name in ("a_scale", "b_scale")
        }
        left, right = (
            a * scales["a_scale"].repeat(op.scale_run, 1),
            b * scales["b_scale"].repeat(op.scale_run, 0),
        )
    d = op.multiply(a, b, c, exact=False, **scales)
    assert d.dtype == op.d.format.dtype
    assert np.array_equal(d.astype(float), left @ right + c)


@pytest.mark.parametrize("op", one_of_each_layout(), ids=repr)
def test_each_layout_multiplies(op):
    check_product(op)


@pytest.mark.parametrize(
    "target, name, modifiers",
    [
        ("gfx942", "v_mfma_f32_16x16x8_xf32", {}),
        ("gfx942", "v_mfma_f32_16x16x32_fp8_bf8", {}),
        ("gfx942", "v_smfmac_i32_16x16x64_i8", {"abid": 1}),
        ("gfx950", "v_mfma_scale_f32_16x16x128_f8f6f4", {"cbsz": 2, "blgp": 4, "op_sel": 2, "op_sel_hi": 3}),
        ("gfx1201", "v_wmma_i32_16x16x32_iu4", {"neg_lo": 1}),
        ("gfx1201", "v_swmmac_bf16_16x16x32_bf16", {"wave_size": 64, "index_key": 3}),
        ("gfx1250", "v_wmma_bf16f32_16x16x32_bf16", {}),
        (
            "gfx1250",
            "v_wmma_scale16_f32_32x16x128_f4",
            {"matrix_a_scale_fmt": 1, "b_scale_format": "e4m3", "matrix_b_scale": 1},
        ),
    ],
)
def test_variants_multiply(target, name, modifiers):
    check_product(instruction(name, target, **modifiers))


@pytest.mark.parametrize("exact", [False, True])
def test_cbsz_shares_a_and_blgp_rotates_b(exact):
    op = instruction("v_mfma_f32_16x16x4_4b_f16", "gfx942", cbsz=1, abid=1, blgp=3)
    a, b, c = matrices(op)
    assert np.array_equal(op.multiply(a, b, c, exact=exact), a[[1, 1, 3, 3]] @ b[[1, 2, 3, 0]] + c)


def test_blgp_negates_f64_operands():
    op = instruction("v_mfma_f64_16x16x4_f64", "gfx942", blgp=0b101)
    a, b, c = matrices(op)
    assert np.array_equal(op.multiply(a, b, c + 2.0**-40), -a @ b - (c + 2.0**-40))


@pytest.mark.parametrize("exact", [False, True])
def test_neg_lo_and_neg_hi_act_on_halves_and_on_c(exact):
    op = instruction("v_wmma_f32_16x16x16_f16", "gfx1201", neg_lo=0b111, neg_hi=0b110)
    a, b, c = matrices(op)
    assert np.array_equal(op.multiply(a, b, c, exact=exact), (a * np.tile([-1, 1], 8)) @ -b - abs(c))


@pytest.mark.parametrize("clamp, expected", [(0, 2**31 - 1 + 16 * 255 * 127 - 2**32), (1, 2**31 - 1)])
def test_an_integer_sum_wraps_or_clamps(clamp, expected):
    op = instruction("v_wmma_i32_16x16x16_iu8", "gfx1100", b_format="i8", clamp=clamp)
    d = op.multiply(*(np.full((16, 16), value) for value in (255, 127, 2**31 - 1)))
    assert (d == expected).all()


def test_a_sparse_form_does_not_touch_what_it_skips():
    op = instruction("v_smfmac_f32_16x16x32_f16", "gfx942")
    a, b = np.tile([0.0, 1, 0, 1], (16, 8)), np.tile([[np.inf], [1], [np.nan], [2]], (8, 16))
    assert (op.multiply(a, b, exact=False) == 24).all()


def test_scales_outside_f32s_range_cancel():
    op = instruction("v_mfma_scale_f32_16x16x128_f8f6f4", "gfx950")
    a, b = np.full((16, 128), 448), np.full((128, 16), 2.0**-9)
    big, small = np.full((16, 4), 2.0**127), np.full((4, 16), 2.0**-127)
    assert (op.multiply(a, b, a_scale=big, b_scale=small, exact=False) == 112).all()
    assert (op.multiply(0 * a, b, a_scale=big, b_scale=big.T, exact=False) == 0).all()


def test_every_nan_is_the_positive_quiet_one():
    a, b, c = (each.astype(np.float32) for each in matrices(F16_MFMA))
    a[3, 0], b[0], c[15, 15] = np.inf, 0, -np.nan
    expected = np.zeros((16, 16), bool)
    expected[3] = expected[15, 15] = True
    assert np.array_equal(F16_MFMA.multiply(a, b, c, exact=False).view(np.uint32) == 0x7FC00000, expected)


def test_fp16_overflow_clamps_specials_on_gfx950():
    op = instruction("v_mfma_f32_16x16x16_f16", "gfx950", fp16_overflow=1)
    c = np.tile([np.nan, -np.inf, 1, 2], (16, 4))
    d = op.multiply(np.zeros((16, 16)), np.zeros((16, 16)), c, exact=False)
    assert d[0, :4].tolist() == [0, np.finfo(np.float32).min, 1, 2]


def test_gfx1100_keeps_the_other_half_of_d():
    op = instruction("v_wmma_f16_16x16x16_f16", "gfx1100", op_sel=4)
    a, b, c = matrices(op)
    d = op.execute(op.a.pack(a), op.b.pack(b), op.c.pack(c) | 0x1234, exact=False)
    assert np.array_equal(d, op.d.pack(a @ b + c) | 0x1234)


def test_gfx1100_lanes_use_their_own_copies():
    op = instruction("v_wmma_f32_16x16x16_f16", "gfx1100")
    a, b, c = matrices(op)
    registers = op.b.pack(b)
    registers[:, 16:] = 0
    d = op.d.unpack(op.execute(op.a.pack(a), registers, op.c.pack(c), exact=False))
    assert np.array_equal(d[::2], (a @ b + c)[::2]) and np.array_equal(d[1::2], c[1::2])


@functools.cache
def compiled(op, exact, **machine):
    def run(d: Pointer, a: Pointer, b: Pointer, c: Pointer) -> None:
        emit_multiply(op, d, a, b, c, exact=exact)

    module = ir.Module(replace(ir.host_machine(), **machine))
    module.define(run)
    return ir.Library(module)["run"]


def run_in_one_file(op, function, d):
    """A is in v0 and up, B in v4, and C in v24."""
    a, b, c = matrices(op)
    file = np.zeros((64, op.wave_size), np.uint32)
    for first, operand, matrix in (0, op.a, a), (4, op.b, b), (24, op.c, c):
        file[first : first + operand.registers] = operand.pack(matrix)
    function(*(file[first].ctypes.data for first in (d, 0, 4, 24)))
    assert np.array_equal(op.d.unpack(file[d : d + op.d.registers]), a @ b + c)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("d", [0, 3, 9, 23, 24, 25, 39])
def test_d_may_overlap_any_input(d, exact):
    op = instruction("v_mfma_f32_32x32x8_f16", "gfx942")
    run_in_one_file(op, compiled(op, exact), d)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    "vector_bytes, registers, half", [(16, 16, False), (64, 32, ir.host_machine().native_half)]
)
def test_other_cpus_tilings_give_the_same(vector_bytes, registers, half, exact):
    op = instruction("v_wmma_f32_16x16x16_f16", "gfx1201", 64)
    run_in_one_file(
        op, compiled(op, exact, vector_bytes=vector_bytes, vector_registers=registers, native_half=half), 24
    )


def test_leading_axes_broadcast():
    rng = np.random.default_rng(0)
    a, b = rng.integers(-3, 4, (3, 1, 16, 16)), rng.integers(-3, 4, (2, 16, 16))
    assert np.array_equal(F16_MFMA.multiply(a, b.transpose(0, 2, 1)), a @ b.transpose(0, 2, 1))
    assert F16_MFMA.multiply(a[:0], b).shape == (0, 2, 16, 16)


def test_other_floats_are_rounded_to_the_operands_format():
    a = np.random.default_rng(0).standard_normal((16, 16))
    assert np.array_equal(F16_MFMA.multiply(a, np.eye(16)), a.astype(np.float16))


def test_a_64_bit_integer_is_rounded_once():
    operand = instruction("v_mfma_f32_16x16x4_f32").a
    just_past_a_tie = np.full(operand.shape, 2**60 + 2**36 + 1)
    assert (operand.unpack(operand.pack(just_past_a_tie)) == 2.0**60 + 2.0**37).all()


ONES = np.ones((16, 16))


@pytest.mark.parametrize(
    "target, name, a, message",
    [
        ("gfx942", "mfma_f32_16x16x16_f16", np.ones((16, 8)), r"`a` of .* \(16, 16\), but got \(16, 8\)"),
        ("gfx942", "mfma_f32_16x16x16_f16", ONES * 1e5, "f16 cannot hold 100000"),
        ("gfx942", "mfma_f32_16x16x16_bf16", ONES.astype(np.uint16), "values or codes of bf16"),
        (
            "gfx942",
            "mfma_f32_16x16x32_fp8_fp8",
            np.full((16, 32), 448, ml_dtypes.float8_e4m3fn),
            "e4m3fnuz cannot hold 448",
        ),
        ("gfx942", "mfma_i32_16x16x32_i8", np.full((16, 32), 0.5), "i8 cannot hold 0.5"),
        ("gfx942", "smfmac_f32_16x16x32_f16", np.ones((16, 32)), r"a\[0, 0:4\]"),
        ("gfx950", "mfma_scale_f32_16x16x128_f8f6f4", np.ones((16, 128)), "needs `a_scale`"),
        ("gfx1100", "wmma_i32_16x16x16_iu8", -ONES, "u8 cannot hold -1.*a_format"),
        ("gfx1250", "wmma_f32_32x16x128_f4", np.full((32, 128), 7), "e2m1 cannot hold 7"),
        ("gfx1250", "wmma_f32_32x16x128_f4", np.full((32, 128), np.nan), "e2m1 cannot hold nan"),
    ],
)
def test_bad_matrices_are_refused(target, name, a, message):
    op = instruction(name, target)
    with pytest.raises(UsageError, match=message):
        op.multiply(a, np.ones(op.b.shape), exact=False)


def test_bad_registers_are_refused():
    a, c = np.zeros((2, 64), np.uint32), np.zeros((4, 64), np.float32)
    with pytest.raises(UsageError, match=r"`b` of .* \(2, 64\), but got \(64, 2\)"):
        F16_MFMA.execute(a, a.T, c)
    with pytest.raises(UsageError, match="32-bit words, not float16"):
        F16_MFMA.execute(a, a.astype(np.float16), c)
    with pytest.raises(UsageError, match="takes no `index`"):
        F16_MFMA.execute(a, a, c, index=a)
