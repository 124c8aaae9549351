"""What a matmul computes, against numpy. Small integers make most results exact."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from support.hipblaslt_faces import Matrix, integers, pinned

from lanewise.rocm import hip
from lanewise.rocm import hipblaslt as lt
from lanewise.rocm.hipblaslt import MatmulDesc, translation

M, N, K = 7, 5, 9
A, B, C = integers(M, K), integers(K, N), integers(M, N)


def product(handle, desc, a, b, kind="f32", alpha=1, beta=0, c=None):
    d = Matrix(np.zeros((*a.values.shape[:-1], b.values.shape[-1])) if c is None else c, kind)
    handle.matmul(desc, alpha, *a, *b, beta, *d, *d)
    return d.values


@pytest.mark.parametrize("transa, transb", ["NN", "NT", "TN", "CC"])
@pytest.mark.parametrize(
    "orders", ["col col col col", "row row row row", "row col row col", "col row col row"]
)
def test_transposes_orders_and_leading_dimensions(handle, transa, transb, orders):
    stored = A if transa == "N" else A.T, B if transb == "N" else B.T, C, np.zeros((M, N))
    a, b, c, d = (
        Matrix(x, "f32", order, pad)
        for x, order, pad in zip(stored, orders.split(), (1, 2, 3, 4), strict=True)
    )
    handle.matmul(MatmulDesc(transa=transa, transb=transb), 2, *a, *b, -3, *c, *d)
    assert (d.values == 2 * A @ B - 3 * C).all()
    assert d.gaps_are_untouched


@pytest.mark.parametrize(
    "types",
    [
        "f64 f64 f64 64F", "f16 f16 f16 32F", "f16 f16 f16 16F", "bf16 bf16 f32 32F", "i8 i8 i32 32I",
        "i8 i8 i8 32I", "e4m3fnuz e5m2fnuz bf16 32F", "e4m3 e5m2 f16 32F", "e4m3fnuz f16 f16 32F_FAST_16F",
    ],
)  # fmt: skip
def test_types(handle, types):
    a, b, d, compute = types.split()
    found = product(handle, MatmulDesc(compute), Matrix(A, a), Matrix(B, b), d, 2, 1, C)
    assert (found == 2 * A @ B + C).all()


def test_alpha_has_the_scale_type(handle):
    tiny = 1 + 2.0**-40
    assert (
        product(handle, MatmulDesc("64F"), Matrix(A, "f64"), Matrix(B, "f64"), "f64", tiny) == tiny * (A @ B)
    ).all()
    halved = product(handle, MatmulDesc("32I", "f32"), Matrix(A, "i8"), Matrix(B, "i8"), "i32", 0.5)
    assert (halved == np.rint(A @ B / 2)).all()


def _truncated(x):
    return (x.astype(np.float32).view(np.uint32) & 0xFFFF_E000).view(np.float32)


def _as(dtype):
    return lambda x: x.astype(np.float32).astype(dtype)


F8, BF8 = _as(ml_dtypes.float8_e4m3fnuz), _as(ml_dtypes.float8_e5m2fnuz)


@pytest.mark.parametrize(
    "attributes, narrow_a, narrow_b",
    [
        ({"compute_type": "32F_FAST_TF32"}, _truncated, _truncated),
        ({"compute_type": "32F_FAST_16F"}, _as(np.float16), _as(np.float16)),
        ({"compute_type": "32F_FAST_16BF"}, _as(ml_dtypes.bfloat16), _as(ml_dtypes.bfloat16)),
        ({"compute_type": "32F_FAST_8F_FNUZ"}, F8, F8),
        ({"compute_type": "32F_FAST_8BF_FNUZ"}, BF8, BF8),
        ({"compute_type": "32F_FAST_8F8BF_FNUZ"}, F8, BF8),
        ({"compute_type": "32F_FAST_8BF8F_FNUZ"}, BF8, F8),
        ({"compute_input_type_a": "e5m2fnuz"}, BF8, _as(np.float32)),
        ({"compute_type": "32F_FAST_16F", "compute_input_type_b": "e4m3fnuz"}, _as(np.float16), F8),
    ],
)
def test_operands_are_narrowed_before_the_product(handle, attributes, narrow_a, narrow_b):
    a, b = (np.random.default_rng(seed).uniform(1, 2, shape) for seed, shape in enumerate([(M, 1), (1, N)]))
    expected = narrow_a(a).astype(np.float64) @ narrow_b(b).astype(np.float64)
    found = product(handle, MatmulDesc(**attributes), Matrix(a), Matrix(b))
    np.testing.assert_allclose(found, expected, rtol=3e-7)


def _gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


FORWARD = {
    "RELU": lambda x: np.maximum(x, 0),
    "GELU": _gelu,
    "SIGMOID": lambda x: 1 / (1 + np.exp(-x)),
    "SWISH": lambda x: x / (1 + np.exp(-x)),
    "CLAMP": lambda x: np.clip(x, -0.5, 1.25),
}
SLOPES = {"DRELU": lambda x: x > 0, "DGELU": lambda x: (_gelu(x + 1e-6) - _gelu(x - 1e-6)) / 2e-6}
EPILOGUES = """DEFAULT RELU BIAS RELU_BIAS GELU GELU_BIAS RELU_AUX RELU_AUX_BIAS DRELU DRELU_BGRAD GELU_AUX
    GELU_AUX_BIAS DGELU DGELU_BGRAD BGRADA BGRADB SIGMOID SWISH_EXT SWISH_BIAS_EXT CLAMP_EXT CLAMP_BIAS_EXT
    CLAMP_AUX_EXT CLAMP_AUX_BIAS_EXT"""


def test_there_are_23_epilogues():
    assert sorted(EPILOGUES.split()) == sorted(lt.Epilogue.__members__)
    assert len(lt.Epilogue) == 23


@pytest.mark.parametrize("name", EPILOGUES.split())
def test_epilogue(handle, name):
    words, bias_before, aux_before = name.split("_"), integers(M, seed=1) / 4, integers(M, N, seed=2) / 2
    bias, aux, amax = pinned(bias_before, "f4"), Matrix(aux_before, padding=2), pinned([-1], "f4")
    desc = MatmulDesc(
        epilogue=name,
        bias_pointer=bias,
        epilogue_aux_pointer=aux.data,
        epilogue_aux_ld=M + 2,
        epilogue_act_arg0=-0.5,
        epilogue_act_arg1=1.25,
        amax_d_pointer=amax,
        d_scale_pointer=pinned([2], "f4"),
    )
    found = product(handle, desc, Matrix(A), Matrix(B), alpha=0.125, beta=0.5, c=C)

    x = A @ B / 8 + C / 2 + ("BIAS" in words) * bias_before[:, None]
    y = x * SLOPES[words[0]](aux_before) if words[0] in SLOPES else FORWARD.get(words[0], np.positive)(x)
    sums = {"BGRAD": 2 * y.sum(1), "BGRADA": A.sum(1), "BGRADB": np.r_[B.sum(0), bias_before[N:]]}
    np.testing.assert_allclose(found, 2 * y, atol=2e-5)
    np.testing.assert_allclose(amax[0], abs(y).max(), atol=1e-5)
    np.testing.assert_allclose(bias, sums.get(words[-1], bias_before), atol=5e-5)
    assert (aux.values == (x if "AUX" in words else aux_before)).all()
    assert aux.gaps_are_untouched


def test_batches_with_their_own_bias_and_aux_and_a_shared_b(handle):
    a, bias = integers(3, M, K), integers(3, M + 1)
    b, aux = Matrix(B), pinned(np.zeros((3, M * N + 4)), "f2")
    b.layout.batch_count, b.layout.strided_batch_offset = 3, 0
    desc = MatmulDesc(
        epilogue="relu_aux_bias",
        bias_pointer=pinned(bias, ml_dtypes.bfloat16),
        bias_data_type="bf16",
        bias_batch_stride=M + 1,
        epilogue_aux_pointer=aux,
        epilogue_aux_data_type="f16",
        epilogue_aux_batch_stride=M * N + 4,
        epilogue_aux_scale_pointer=pinned([0.5], "f4"),
    )
    x = a @ B + bias[:, :M, None]
    assert (product(handle, desc, Matrix(a, padding=1), b) == np.maximum(x, 0)).all()
    assert (aux[:, : M * N].reshape(3, N, M).swapaxes(1, 2) == x / 2).all()


def test_a_row_major_d_has_a_row_major_aux_and_still_a_bias_for_each_row(handle):
    d, aux, bias = Matrix(C, order="row"), pinned(C, "f4"), integers(M)
    desc = MatmulDesc(epilogue="relu_aux_bias", bias_pointer=pinned(bias, "f4"), epilogue_aux_pointer=aux)
    handle.matmul(desc, 1, *Matrix(A), *Matrix(B), 0, *d, *d)
    assert (aux == A @ B + bias[:, None]).all()
    assert (d.values == np.maximum(aux, 0)).all()


@pytest.mark.parametrize(
    "inputs, output, compute, bias",
    [
        ("e4m3", "f32", "32F", "bf16"),
        ("e4m3", "f16", "32F", "f16"),
        ("i8", "i8", "32I", "i32"),
        ("f16", "f32", "32F", "f32"),
    ],
)
def test_the_default_type_of_the_bias(handle, inputs, output, compute, bias):
    values = pinned(integers(M), lt.DataType.of(bias).format.dtype)
    desc = MatmulDesc(compute, epilogue="bias", bias_pointer=values)
    assert (
        product(handle, desc, Matrix(A, inputs), Matrix(B, inputs), output) == A @ B + integers(M)[:, None]
    ).all()


@pytest.mark.parametrize(
    "kind, output, compute, scale",
    [
        ("f32", "f32", "32F", "f32"), ("f32", "f32", "32F", "f64"), ("f32", "f32", "32F", "i32"),
        ("f64", "f64", "64F", "f64"), ("f16", "f16", "16F", "f16"), ("i8", "i32", "32I", "i32"),
    ],
)  # fmt: skip
def test_each_pointer_mode_in_each_scale_type(handle, kind, output, compute, scale):
    a, b, alphas, dtype = Matrix(A, kind), Matrix(B, kind), integers(M), lt.DataType.of(scale).format.dtype
    for mode, alpha, beta, factor in (
        ("host", -2, 3, -2),
        ("device", pinned([2], dtype), pinned([3], dtype), 2),
        ("alpha_device_vector_beta_host", pinned(alphas, dtype), 3, alphas[:, None]),
    ):
        found = product(handle, MatmulDesc(compute, scale, pointer_mode=mode), a, b, output, alpha, beta, C)
        assert (found == factor * (A @ B) + 3 * C).all(), mode


def test_a_zero_in_device_memory_also_hides_nans(handle):
    desc, zero, one = MatmulDesc(pointer_mode="device"), pinned([0], "f4"), pinned([1], "f4")
    assert (product(handle, desc, Matrix(A), Matrix(B), "f32", one, zero, C * np.nan) == A @ B).all()
    assert (product(handle, desc, Matrix(A * np.nan), Matrix(B), "f32", zero, one, C) == C).all()


def test_pointer_arrays(handle):
    groups = [
        [Matrix(integers(*shape, seed=seed)) for seed in range(3)]
        for shape in ((M, K), (K, N), (M, N), (M, N))
    ]
    operands = [
        (
            pinned([x.data.ctypes.data for x in group], "u8"),
            group[0].layout.copy(batch_count=3, batch_mode="pointer_array"),
        )
        for group in groups
    ]
    a, b, c, d = operands
    handle.matmul(MatmulDesc(a_scale_pointer=pinned([2], "f4")), 1, *a, *b, 1, *c, *d)
    for a, b, c, d in zip(*groups, strict=True):
        assert (d.values == 2 * a.values @ b.values + c.values).all()


def test_zero_alpha_needs_no_a_or_b_and_zero_beta_ignores_nans(handle):
    a, b, d = Matrix(A), Matrix(B), Matrix(C)
    (algo,) = handle.heuristic(MatmulDesc(), a.layout, b.layout, d.layout, d.layout)
    handle.matmul(MatmulDesc(), 0, None, a.layout, None, b.layout, 2, *d, *d, algo)
    assert (d.values == 2 * C).all()
    assert (product(handle, MatmulDesc(), a, b, c=C * np.nan) == A @ B).all()


def test_empty_sizes(handle):
    assert (product(handle, MatmulDesc(), Matrix(A[:, :0]), Matrix(B[:0]), beta=2, c=C) == 2 * C).all()
    a, d = Matrix(A[:0]).layout, Matrix(C[:0]).layout
    handle.matmul(MatmulDesc(), None, None, a, None, Matrix(B).layout, None, None, d, None, d)


def test_a_transposed_b_may_be_described_as_k_by_n(handle):
    desc, b, d = MatmulDesc(transb="T"), Matrix(B.T), Matrix(C)
    handle.matmul(desc, 1, *Matrix(A), b.data.ravel(), b.layout.copy(rows=K, cols=N), 0, *d, *d)
    assert (d.values == A @ B).all()


def test_that_is_said_aloud_if_its_ld_is_for_k_by_n_too(handle, capfd):
    translation._translated.clear()
    b, d = Matrix(integers(K, K).T), Matrix(C)
    handle.matmul(MatmulDesc(transb="T"), 1, *Matrix(A), b.data, b.layout.copy(cols=N), 0, *d, *d)
    assert (d.values == A @ integers(K, K)[:, :N]).all()
    assert f"B is transposed, so it is read as {N} × {K}" in capfd.readouterr().err


def test_blocks_of_one_matrix_may_be_the_operands(handle):
    whole = Matrix(values := integers(8, 8))
    block, flat = lt.MatrixLayout("f32", 4, 4, 8), whole.data.ravel()
    handle.matmul(MatmulDesc(), -1, flat[4:], block, flat[32:], block, 1, flat[36:], block, flat[36:], block)
    values[4:, 4:] -= values[4:, :4] @ values[:4, 4:]
    assert (whole.values == values).all()


def test_a_graph_runs_on_the_data_of_each_launch(handle):
    stream, a, d = hip.hipStreamCreate(), Matrix(A), Matrix(C)
    desc, b = MatmulDesc(), Matrix(B)
    hip.hipStreamBeginCapture(stream, hip.hipStreamCaptureModeGlobal)
    handle.matmul(desc, 1, *a, *b, 1, *d, *d, stream=stream)
    graph = hip.hipGraphInstantiateWithFlags(hip.hipStreamEndCapture(stream), 0)
    assert (d.values == C).all()
    desc.epilogue = "relu"
    for _ in range(2):
        hip.hipGraphLaunch(graph, stream)
        hip.hipStreamSynchronize(stream)
        a.data *= 2
    assert (d.values == 3 * A @ B + C).all()


def test_python_takes_ordinary_arrays_in_either_order(on_engine):
    for order, in_place in itertools.product("CF", (False, True)):
        a, b, c = (np.array(x, np.float32, order=order) for x in (A, B, C))
        d, bias = c if in_place else np.empty_like(c), np.ones(M, np.float32)
        la, lb, ld = (
            lt.MatrixLayout(x.dtype, *x.shape, max(x.strides) // 4, "row" if order == "C" else "col")
            for x in (a, b, c)
        )
        lt.Handle().matmul(MatmulDesc(epilogue="bias", bias_pointer=bias), 1, a, la, b, lb, 1, c, ld, d, ld)
        assert (d == A @ B + C + 1).all()


def test_two_results_may_lie_in_each_others_gaps_in_an_ordinary_array(on_engine):
    whole, layout = np.zeros((N, 2, M), np.float32), lt.MatrixLayout("f32", M, N, 2 * M)
    desc = MatmulDesc(epilogue="relu_aux", epilogue_aux_pointer=whole.ravel()[M:], epilogue_aux_ld=2 * M)
    lt.Handle().matmul(desc, 1, *Matrix(A), *Matrix(B), 0, whole, layout, whole, layout)
    assert (np.stack([np.maximum(A @ B, 0), A @ B], 1) == whole.T).all()


def test_python_takes_pytorch_tensors(on_engine):
    torch = pytest.importorskip("torch")
    if on_engine == "cuda" and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    a, b, d = (torch.tensor(x, dtype=torch.bfloat16, device=on_engine) for x in (A, B, C))
    la, lb, ld = (lt.MatrixLayout("bf16", *x.shape, x.shape[1], "row") for x in (a, b, d))
    lt.Handle().matmul(MatmulDesc(), 1, a, la, b, lb, 1, d, ld, d, ld)
    assert (d.double().cpu().numpy() == A @ B + C).all()
