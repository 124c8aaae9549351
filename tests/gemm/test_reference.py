"""The reference against values worked out by hand, and against ml_dtypes."""

import math

import ml_dtypes
import numpy as np
import pytest

from lanewise.formats.rows import BF16, E2M1, E2M3, E4M3, E4M3FNUZ, E5M2, E8M0, F16, F32, I8, I32, UE5M3, XF32
from lanewise.gemm import reference
from lanewise.gemm.problem import (
    Activation,
    BiasGradient,
    Call,
    Epilogue,
    Layout,
    Operand,
    Precision,
    Problem,
    Scales,
)

NUMBER = Layout(F32)


def dense(columns, format=F32, rows=0):
    return Layout(format, rows * columns * format.bits, columns * format.bits, format.bits)


class Example:
    """A × Bᵀ in f32. Lists and arrays among the keywords are given to the call by address."""

    def __init__(self, a, b, epilogue=None, **given):
        (m, k), n = np.shape(a), len(b)
        self.problem = Problem(
            1, m, n, k, Operand(dense(k)), Operand(dense(k)), dense(n), epilogue or Epilogue()
        )
        given = {"a": a, "b": b, "d": np.zeros((m, n)), **given}
        self.arrays = {name: np.array(x, np.float32) for name, x in given.items() if np.ndim(x)}
        self.call = Call(**given | {name: x.ctypes.data for name, x in self.arrays.items()})
        self.expected = reference.evaluate(self.problem, self.call)

    def failure(self, d):
        self.arrays["d"][...] = d
        return reference.check(self.problem, self.call, self.expected).failure


def test_the_epilogue_follows_the_stated_order():
    epilogue = Epilogue(
        alpha=Layout(F32, row=32),
        c=dense(2),
        c_scale=NUMBER,
        bias=Layout(F32, column=32),
        activation=Activation.RELU,
        aux=dense(2),
        aux_scale=NUMBER,
        amax=NUMBER,
        d_scale=NUMBER,
    )
    expected = Example(
        [[1, 2], [3, 4]],
        [[5, 6], [-7, 1]],
        epilogue,
        alpha=2,
        alpha_address=[1, 10],
        beta=3,
        c=[[1, 0], [0, 1]],
        c_scale=[2],
        bias=[100, 11],
        aux_scale=[0.5],
        d_scale=[4],
    ).expected
    assert expected.aux.value.tolist() == [[[70, 0.5], [440, -161.5]]]
    assert expected.d.value.tolist() == [[[560, 4], [3520, 0]]]
    assert expected.amax.value.item() == 880


@pytest.mark.parametrize(
    "activation, gradient, value",
    [
        ("gelu", False, -0.15880800939),
        ("sigmoid", False, 1 / (1 + math.e)),
        ("swish", False, -1 / (1 + math.e)),
        ("clamp", False, -0.25),
        ("relu", True, -1),
        ("gelu", True, -1.08296408385),
    ],
)
def test_activations_at_minus_one_and_slopes_at_one(activation, gradient, value):
    epilogue = Epilogue(
        activation=Activation(activation), gradient=gradient, aux=dense(1) if gradient else None
    )
    example = Example([[-1]], [[1]], epilogue, aux=[1], clamp_low=-0.25, clamp_high=3)
    assert example.expected.d.value.item() == pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize(
    "gradient, bias, sums",
    [
        (BiasGradient.A, Layout(F32, row=32), [[3], [7]]),
        (BiasGradient.B, Layout(F32, column=32), [[11, -6]]),
        (BiasGradient.D, Layout(F32, row=32), [[12], [22]]),
        (BiasGradient.D, Layout(F32, column=32), [[56, -22]]),
    ],
)
def test_bias_gradients(gradient, bias, sums):
    example = Example([[1, 2], [3, 4]], [[5, 6], [-7, 1]], Epilogue(bias=bias, bias_gradient=gradient))
    assert example.expected.bias.value.tolist() == [sums]


def test_a_zero_factor_leaves_its_term_unread():
    problem = Problem(1, 1, 1, 4, Operand(dense(4)), Operand(dense(4)), dense(1), Epilogue(c=dense(1)))
    assert reference.evaluate(problem, Call(alpha=0, beta=0)).d.value.item() == 0


@pytest.mark.parametrize(
    "format, data, values",
    [
        (E2M1, [0x21, 0xF7], [0.5, 1, 6, -6]),
        (E2M3, [0b11_000001, 0b1000_0111, 0b111111_10], [0.125, 7.5, -1, -7.5]),
        (UE5M3, [1, 120, 254], [2**-17, 1, 114688]),
    ],
)
def test_codes_are_read_from_the_lowest_bits_up(format, data, values):
    data = np.array(data, np.uint8)
    assert reference.read(data.ctypes.data, format, np.arange(len(values)) * format.bits).tolist() == values


def test_tiles_are_sixteen_rows_deep_with_k_padded_to_four():
    offsets = reference.element_offsets(Operand(Layout(F16), tile_depth=8), (1, 18, 20))[0] // 16
    assert [offsets[place] for place in [(0, 7), (1, 0), (0, 8), (16, 0), (17, 19)]] == [7, 8, 128, 512, 779]


def test_swizzled_scales_interleave_two_halves_of_rows_and_of_blocks():
    offsets = reference.scale_offsets(Scales(Layout(E8M0), 1, 32, swizzled=True), (1, 33, 9 * 32))[0] // 8
    places = [(16, 0), (0, 4), (1, 0), (0, 1), (0, 8), (32, 0)]
    assert [offsets[place] for place in places] == [1, 2, 4, 64, 256, 512]


@pytest.mark.parametrize("format", [F16, BF16, E4M3, E5M2, E4M3FNUZ], ids=str)
def test_rounding_agrees_with_ml_dtypes_at_and_between_all_codes(format):
    values = reference.values_of(np.arange(format.max_code + 1, dtype=format.code_dtype), format)
    probes = np.concatenate([values, *(values[:-1] + np.diff(values) * part for part in (0.25, 0.5, 0.75))])
    probes = np.concatenate([probes, -probes])
    assert (reference.rounded(probes, format) == probes.astype(format.dtype).astype(np.float64)).all()


@pytest.mark.parametrize(
    "format, value, result",
    [
        (E4M3, 1e6, 448),
        (E4M3, np.inf, np.nan),
        (E5M2, -np.inf, -np.inf),
        (F16, 65520, np.inf),
        (I8, 127.5, 127),
        (I8, -2.5, -2),
        (XF32, 1 + 2**-10 - 2**-20, 1),
    ],
)
def test_rounding_at_the_edges(format, value, result):
    np.testing.assert_equal(reference.rounded(np.array([value], np.float64), format), [result])


def test_an_integer_sum_wraps():
    k, lowest = 1 << 17, np.array([-128], np.int8)
    operand = Operand(Layout(I8))
    problem = Problem(1, 1, 1, k, operand, operand, Layout(I32), accumulator=I32)
    assert reference.evaluate(problem, Call(lowest.ctypes.data, lowest.ctypes.data)).d.value.item() == -(
        2**31
    )


def test_a_wrong_element_is_named_and_a_right_product_passes():
    a, b = np.random.default_rng(0).standard_normal((2, 9, 300), np.float32)
    example, d = Example(a, b), a @ b.T
    assert example.failure(d) is None
    d[3, 5] += 0.05
    d[1, 1] += 0.03
    assert example.failure(d).startswith("D[batch 0, row 3, column 5] is ")
    assert "2 of 81 elements" in example.failure(d)
    rough = a.astype(ml_dtypes.bfloat16).astype(np.float32) @ b.T
    assert example.failure(rough) is not None


@pytest.mark.parametrize(
    "a, wrong", [(1, np.nan), (1, np.inf), (np.nan, 1), (np.inf, -np.inf), (np.inf, 1e38)]
)
def test_special_values_must_match(a, wrong):
    example = Example([[a]], [[1]])
    assert example.failure(a) is None
    assert example.failure(wrong) is not None


def test_a_narrow_accumulator_widens_the_bound_by_the_depth_that_it_sums():
    half = np.array([0.5], ml_dtypes.float8_e4m3fn)
    operand, call = Operand(Layout(E4M3)), Call(half.ctypes.data, half.ctypes.data)
    bounds = {}
    for precision in Precision:
        problem = Problem(1, 1, 1, 1024, operand, operand, NUMBER, precision=precision)
        bounds[precision.value] = reference.evaluate(
            problem, call, reference.tensor_core_sum(problem)
        ).d.bound.item()
    assert bounds == pytest.approx(
        {"strict": 256 / 2**13, "promoted": 256 / 2**6, "fast": 256 / 2**3}, rel=0.02
    )
