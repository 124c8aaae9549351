"""Expected values are numpy's, in f64. Small whole numbers make most of them exact."""

import contextlib

import ml_dtypes
import numpy as np
import pytest
from support.tensors import fetched, placed, torch_on

import lanewise as lw
from lanewise.errors import UnsupportedError, UsageError
from lanewise.gemm import choice
from lanewise.gemm.matmul.job import Job
from lanewise.gemm.matmul.request import Request

random = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def seeded():
    random.bit_generator.state = np.random.default_rng(0).bit_generator.state


@pytest.fixture(params=["numpy", "cpu", "cuda"])
def place(request):
    if request.param != "numpy":
        torch_on(request.param)
    return request.param


def whole(*shape, dtype="f4"):
    return np.asarray(random.integers(-3, 4, shape)).astype(dtype)


def wide(operand):
    return (operand.dequantize("f64") if isinstance(operand, lw.Quantized) else operand).astype("f8")


def product(place, a, b, **options):
    """The result as numpy. Arrays to fill are copied back."""
    moved = {name: placed(value, place) for name, value in options.items()}
    result = lw.matmul(placed(a, place), placed(b, place), **moved)
    assert isinstance(result, np.ndarray) if place == "numpy" else result.device.type == place
    for name in options.keys() & {"out", "aux", "amax", "bias_gradient"}:
        options[name][...] = fetched(moved[name])
    return fetched(result)


def assert_equal(got, expected):
    np.testing.assert_array_equal(got.astype("f8"), np.asarray(expected, "f8"), strict=True)


def assert_close(got, expected, tolerance=1e-5):
    assert got.shape == expected.shape
    np.testing.assert_allclose(got.astype("f8"), expected, rtol=0, atol=tolerance * np.abs(expected).max())


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


@pytest.mark.parametrize(
    "a, b",
    [
        ((5, 7), (7, 3)),
        ((7,), (7, 3)),
        ((5, 7), (7,)),
        ((7,), (7,)),
        ((7,), (2, 7, 3)),
        ((2, 4, 5, 7), (7,)),
        ((2, 4, 5, 7), (7, 3)),
        ((4, 1, 7), (7, 3)),
        ((2, 1, 5, 7), (4, 7, 3)),
        ((5, 1), (1, 3)),
        ((5, 0), (0, 3)),
        ((0, 7), (7, 3)),
        ((2, 0, 5, 7), (7, 3)),
    ],
)
def test_shapes_are_numpys(place, a, b):
    a, b = whole(*a), whole(*b)
    bias = whole(*np.shape(a @ b)[-1:])
    assert_equal(product(place, a, b, bias=bias), a @ b + bias)


def scattered(shape):
    """With its axes in any order in memory, and perhaps with gaps."""
    if random.random() < 0.5:
        return whole(*shape)
    order, steps = random.permutation(len(shape)), random.choice([1, 1, 2], len(shape))
    memory = whole(*(np.array(shape) * steps)[order]).transpose(np.argsort(order))
    return memory[tuple(slice(None, None, step) for step in steps)]


def test_random_strides_and_broadcasts():
    def thinned(shape):
        return tuple(size if random.random() < 0.6 else 1 for size in shape)[random.integers(0, 2) :]

    for _ in range(60):
        batches, (m, n, k) = random.integers(1, 4, random.integers(1, 4)), random.choice([1, 2, 5], 3)
        a, b = scattered((*thinned(batches), m, k)), scattered((*thinned(batches), k, n))
        shape = (a @ b).shape
        c, alpha, out = scattered(thinned(shape)), scattered(thinned(shape)), scattered(shape)
        assert lw.matmul(a, b, c=c, alpha=alpha, out=out) is out
        assert_equal(out, alpha * (a @ b) + c)


@pytest.mark.parametrize("a, m", [((4, 6, 64), 24), ((2, 3, 1, 64), 6)])
@pytest.mark.parametrize("scheme", [None, "mxfp8", "nvfp4", "e4m3"])
def test_matrices_that_share_a_weight_are_one_product(a, m, scheme):
    a, weight = whole(*a), lw.quantize(whole(8, 64), "mxfp4")
    a = lw.quantize(a, scheme) if scheme else a
    problem = Job(Request(a, weight.T, bias=whole(8))).recipe.problem
    assert (problem.batch, problem.m) == (1, m)


@pytest.mark.parametrize(
    "a, b, expected",
    [
        ("bf16", "bf16", "bf16"),
        ("f16", "e4m3fnuz", "f16"),
        ("f16", "bf16", "f32"),
        ("e5m2", "e4m3fnuz", "f32"),
        ("f64", "f64", "f64"),
        ("i8", "i8", "i32"),
    ],
)
def test_the_result_takes_the_wide_operands_format(place, a, b, expected):
    a, b = lw.cast(whole(4, 16), a), lw.cast(whole(16, 8), b)
    result = product(place, a, b)
    assert result.dtype == lw.finfo(expected).dtype
    assert_equal(result, wide(a) @ wide(b))


def test_integers_stay_exact_and_fractions_are_kept(place):
    a = np.full((1, 2001), 127, np.int8)
    assert product(place, a, a.T, bias=np.int32([2])).tolist() == [[127 * 127 * 2001 + 2]]
    assert product(place, a[:, :1], a.T[:1], alpha=0.5).tolist() == [[127 * 127 / 2]]


@pytest.mark.parametrize("format", ["e2m1", "e3m2", "i4"])
def test_narrow_arrays_of_ml_dtypes(format):
    a, b = lw.cast(whole(3, 9), format), whole(9, 4)
    assert_equal(lw.matmul(a, b), wide(a) @ b)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_pytorchs_fp4_pairs_lie_along_k(device):
    a, w = whole(3, 32), whole(6, 32)
    pairs = [lw.cast(placed(x, device), "fp4") for x in (a, w)]
    assert_equal(fetched(lw.matmul(pairs[0], pairs[1].T)), a @ w.T)
    with pytest.raises(UsageError, match="b holds pairs"):
        lw.matmul(placed(whole(3, 6), device), pairs[1])


SCHEMES = [
    ("mxfp4", {}),
    ("mxfp6", {}),
    ("nvfp4", {}),
    ("e4m3fnuz", {}),
    ("e4m3fnuz", {"block": "matrix"}),
    ("i8", {"block": "row"}),
    ("e5m2", {"block": (4, 16), "scale_format": "f64"}),
]


@pytest.mark.parametrize("scheme, options", SCHEMES)
def test_quantized_operands_on_either_side_and_either_way_round(place, scheme, options):
    def quantized(*shape):
        return lw.quantize(
            random.standard_normal(shape, "f4") * 2.0 ** whole(*shape[:-1], 1), scheme, **options
        )

    for a, b in (
        (whole(2, 5, 70), quantized(9, 70).T),
        (whole(5, 9), quantized(2, 9, 70)),
        (quantized(2, 8, 70), quantized(9, 70).T),
        (quantized(3, 1, 70), whole(70, 9)),
        (quantized(2, 5, 70).T, whole(5, 3)),
        (whole(5, 70), quantized(70)),
    ):
        assert_close(product(place, a, b, precision="strict"), wide(a) @ wide(b))


def test_a_scale_for_each_expert(place):
    codes, scales = random.integers(0, 256, (3, 4, 16), np.uint8), np.full((3, 4, 2), 0x40, np.uint8)
    experts, x = lw.Quantized(codes, scales, "nvfp4", tensor_scale=np.float64([1, 2, 4])), whole(32, 5)
    assert_equal(product(place, experts, x), wide(experts) @ x)
    assert_equal(product(place, experts[1], x), wide(experts)[1] @ x)


@pytest.mark.parametrize(
    "activation, function",
    [
        (None, lambda x: x),
        ("relu", lambda x: np.maximum(x, 0)),
        ("GELU", gelu),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("silu", lambda x: x / (1 + np.exp(-x))),
        (("clamp", -1, 2.5), lambda x: np.clip(x, -1, 2.5)),
    ],
)
def test_the_whole_epilogue(place, activation, function):
    a, b, c, bias = whole(2, 5, 7), whole(7, 3), whole(2, 5, 3), whole(5, 1, dtype=ml_dtypes.bfloat16)
    aux, amax = np.zeros((2, 5, 3), "f2"), np.full((), 999, "f4")
    scales = {"alpha": 0.25, "beta": np.float32([2]), "c_scale": 0.5, "aux_scale": 4, "out_scale": whole(3)}
    result = product(place, a, b, c=c, bias=bias, activation=activation, aux=aux, amax=amax, **scales)
    before = a @ b / 4 + c + wide(bias)
    assert_close(result, function(before) * scales["out_scale"])
    assert_equal(aux, before * 4)
    assert amax == pytest.approx(np.abs(function(before)).max(), rel=1e-5)


def test_an_fp8_result_saturates(place):
    result = product(place, np.float32([[1], [100]]), np.float32([[3]]), out_dtype="e4m3fnuz", out_scale=2)
    assert result.dtype == ml_dtypes.float8_e4m3fnuz and wide(result).tolist() == [[6], [240]]


@pytest.mark.parametrize(
    "activation, slope",
    [
        ("relu_gradient", lambda x: x > 0),
        ("gelu_gradient", lambda x: (gelu(x + 1e-6) - gelu(x - 1e-6)) / 2e-6),
    ],
)
def test_an_activations_gradient_with_the_biass(place, activation, slope):
    a, b, aux, sums = whole(2, 5, 7), whole(7, 3), whole(2, 5, 3), np.ones(3, "f4")
    expected = (a @ b) * slope(wide(aux))
    assert_close(product(place, a, b, activation=activation, aux=aux, bias_gradient=sums), expected)
    assert_close(sums, expected.sum((0, 1)))


@pytest.mark.parametrize("m, n", [(5, 3), (1, 3), (5, 1)])
@pytest.mark.parametrize("batches", [(), (2,)])
def test_bias_gradients_of_each_source(place, m, n, batches):
    a, b = whole(2, m, 7), whole(7, n)
    for source, sums in (
        ("a", a.sum(-1, keepdims=True)),
        ("b", np.stack([b.sum(0, keepdims=True)] * 2)),
        ("d", (a @ b).sum(-1, keepdims=True)),
        ("d", (a @ b).sum(-2, keepdims=True)),
    ):
        expected = sums if batches else sums.sum(0)
        found = np.full(expected.shape, 99, "f4")
        assert_equal(product(place, a, b, bias_gradient=found, bias_source=source), a @ b)
        assert_equal(found, expected)


def test_sums_over_no_rows_are_zero(place):
    amax, sums = np.ones(1, "f4"), np.ones(3, "f4")
    product(place, whole(0, 7), whole(7, 3), amax=amax, bias_gradient=sums)
    assert not amax.any() and not sums.any()


def test_operands_are_rounded_to_the_compute_dtype(place):
    a = np.float32([[1 + 2**-9 + 2**-12]])
    assert product(place, a, a, compute_dtype=("xf32", "bf16")) == 1 + 2**-9
    assert product(place, a, a, compute_dtype="bf16") == 1


def test_out_may_be_c_or_lie_between_an_inputs_rows(place):
    memory, b = whole(4, 8), whole(4, 4)
    held = placed(memory.copy(), place)
    lw.matmul(held[:, :4], placed(b, place), c=held[:, 4:], beta=2, out=held[:, 4:])
    assert_equal(fetched(held)[:, 4:], memory[:, :4] @ b + 2 * memory[:, 4:])


def test_c_is_not_read_where_beta_is_zero(place):
    a = whole(3, 3)
    assert_equal(product(place, a, a, c=np.full((3, 3), np.nan, "f4"), beta=0), a @ a)


def test_a_second_call_uses_its_own_arrays_and_numbers(place):
    for alpha in 2, 3:
        a, b, bounds = whole(4, 5), whole(5, 6), (-alpha, 4 * alpha)
        result = product(place, a, b, alpha=alpha, activation=("clamp", *bounds))
        assert_equal(result, np.clip(alpha * a @ b, *bounds))


def test_a_group(place):
    experts = lw.quantize(whole(3, 6, 32), "mxfp4")
    x, biases, rows = whole(9, 32), [whole(6), None, whole(6)], [slice(0, 4), slice(4, 4), slice(4, 9)]
    held, out = placed(x, place), placed(whole(9, 6), place)
    results = lw.matmul(
        [held[part] for part in rows],
        list(placed(experts, place).T),
        out=[out[part] for part in rows],
        bias=[placed(bias, place) for bias in biases],
        alpha=[1, 2, 3],
        activation="relu",
    )
    expected = np.concatenate(
        [x[:4] @ wide(experts)[0].T + biases[0], 3 * x[4:] @ wide(experts)[2].T + biases[2]]
    )
    assert_equal(fetched(out), np.maximum(expected, 0))
    assert [len(result) for result in results] == [4, 0, 5]


def test_a_group_runs_only_if_all_of_it_can():
    a, first, second = whole(2, 2), np.full((2, 2), 7, "f4"), whole(2, 2)
    with pytest.raises(UsageError, match=r"product 1 of the group.*K is both"):
        lw.matmul([a, whole(2, 3)], a, out=[first, second])
    with pytest.raises(UsageError, match=r"out\[0\] shares memory with a\[1\]"):
        lw.matmul([a, first], a, out=[first, second])
    with pytest.raises(UsageError, match="a has 2, out 1"):
        lw.matmul([a, a], a, out=[first])
    assert (first == 7).all() and lw.matmul([], []) == []


class Foreign:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_dlpack_arrays(place):
    a, b, out = whole(3, 4), whole(5, 4).T, Foreign(placed(whole(3, 5), place))
    assert lw.matmul(Foreign(placed(a, place)), Foreign(placed(b, place)), out=out) is out
    assert_equal(fetched(out.array), a @ b)


def test_arrays_that_no_engine_reads_in_place_and_lists():
    a, b = whole(4, 4), whole(4, 4)
    unaligned = np.frombuffer(b"\0" + a.tobytes(), "f4", offset=1).reshape(4, 4)
    for same in a[::-1].copy()[::-1], a.astype(">f4"), unaligned, a.tolist():
        assert_equal(lw.matmul(same, b, bias=[1, 2, 3, 4]), a @ b + [1, 2, 3, 4])
    assert lw.matmul([1, 2], [3, 4]) == 11


def test_each_algorithm_by_name_and_by_index(place):
    a, b, engine, ran = whole(4, 64), whole(16, 64).T, "cuda" if place == "cuda" else "cpu", 0
    for algorithm in choice.all_algorithms(engine):
        with contextlib.suppress(UnsupportedError):
            assert_equal(product(place, a, b, algorithm=algorithm.name), a @ b)
            assert_equal(product(place, a, b, algorithm=algorithm.index), a @ b)
            ran += 1
    assert ran


def test_tuning_adds_c_only_once_and_is_remembered(place, tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_TUNING_FILE", str(tmp_path / "winners"))
    a, b, c = whole(3, 48), whole(48, 11), whole(3, 11)
    held = placed(c.copy(), place)
    lw.matmul(placed(a, place), placed(b, place), c=held, out=held, algorithm="tune")
    assert_equal(fetched(held), a @ b + c)
    product(place, a, b, algorithm="tune")
    assert (tmp_path / "winners").read_text().count("m=3 n=11 k=48") == 1


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"b": whole(3, 4)}, UsageError, r"K is both 4 and 3.*\.T"),
        ({"a": whole(2, 3, 4), "b": whole(3, 4, 3)}, UsageError, "do not broadcast"),
        ({"a": 2.0}, UsageError, "a is a single number"),
        ({"a": None}, UsageError, "a must be an array"),
        ({"a": whole(3, 4, dtype="f8")}, UnsupportedError, "Cast a to f32"),
        ({"b": whole(4, 3, dtype="i8")}, UnsupportedError, "B is i64"),
        ({"a": whole(3, 4, dtype="c8")}, UnsupportedError, "complex64"),
        ({"a": whole(2, 4)}, UsageError, r"out is \(3, 3\), and the product is \(2, 3\)"),
        ({"out_dtype": "bf16"}, UsageError, "out is f32"),
        ({"out_dtype": ["f32"]}, UsageError, "one name"),
        ({"bias": whole(4)}, UsageError, r"bias is \(4,\)"),
        ({"bias": lw.quantize(whole(3), "i8")}, UsageError, "and bias is"),
        ({"alpha": "2"}, UsageError, "alpha must be an array"),
        ({"beta": 1}, UsageError, "beta multiplies c"),
        ({"c": whole(3), "beta": whole(3)}, UsageError, "beta is one number"),
        ({"aux_scale": 2}, UsageError, "aux_scale multiplies aux"),
        ({"activation": "gleu"}, UsageError, "Did you mean gelu"),
        ({"activation": "clamp"}, UsageError, "bounds"),
        ({"activation": ("clamp", 1, 0)}, UsageError, "lower bound"),
        ({"activation": "relu_gradient"}, UsageError, "needs aux"),
        ({"amax": 0.0}, UsageError, "amax must be an array"),
        ({"aux": np.broadcast_to(whole(3), (3, 3))}, UsageError, "aux is read-only"),
        ({"aux": whole(3, 3)[::-1]}, UsageError, "aux is reversed"),
        ({"bias": whole(3), "bias_gradient": whole(3)}, UsageError, "not both"),
        ({"bias_gradient": whole(3), "bias_source": "a"}, UsageError, r"ends in \(3, 1\)"),
        ({"bias_source": "a"}, UsageError, "not given"),
        ({"precision": "exact"}, UsageError, "promoted, fast, strict"),
        ({"compute_dtype": "i8"}, UnsupportedError, "narrowed"),
        ({"algorithm": "best"}, UsageError, "no algorithm 'best'"),
        ({"algorithm": 12345}, UsageError, "index 12345"),
    ],
)
def test_bad_input_is_named_and_out_is_untouched(options, error, message):
    out = np.full((3, 3), 7, "f4")
    with pytest.raises(error, match=message):
        lw.matmul(**{"a": whole(3, 4), "b": whole(4, 3), "out": out, **options})
    assert (out == 7).all()


def test_outputs_share_no_memory_even_after_a_call_that_was_fine(place):
    a, b, out = (placed(whole(4, 4), place) for _ in range(3))
    lw.matmul(a, b, out=out)
    before = fetched(out).copy()
    for name, options in {"a": {"a": out}, "c": {"c": out.T}, "bias": {"bias": out[3]}}.items():
        with pytest.raises(UsageError, match=f"out shares memory with {name}"):
            lw.matmul(**{"a": a, "b": b, "out": out, **options})
    assert_equal(fetched(out), before)


def test_operands_on_two_devices_are_refused():
    with pytest.raises(UsageError, match="a is on the GPU and bias is on the CPU"):
        lw.matmul(*[placed(whole(2, 2), "cuda")] * 2, bias=whole(2))


def test_work_follows_the_callers_stream_and_can_be_captured():
    torch = torch_on("cuda")
    weight, x = (
        lw.quantize(whole(64, 256), "mxfp4"),
        torch.zeros(16, 256, device="cuda", dtype=torch.bfloat16),
    )
    held, graph = weight.to("cuda").T, torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = lw.matmul(x, held, out_dtype="f32", out_scale=2)
    for _ in range(2):
        new = whole(16, 256)
        x.copy_(placed(new, "cuda"))
        graph.replay()
        assert_equal(fetched(result), 2 * new @ wide(weight).T)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "a, b", [((2, 5, 7), (7, 3)), ((5, 7), (2, 7, 3)), ((7,), (2, 7, 3)), ((2, 3, 7), (7,))]
)
def test_gradients_are_pytorchs(device, a, b):
    torch = torch_on(device)
    inputs = a, b, bias, c = [
        placed(whole(*shape), device).requires_grad_() for shape in (a, b, (3,), (1, 3))
    ]
    ours, theirs = lw.matmul(a, b, bias=bias, c=c, alpha=2, beta=3), 2 * a @ b + 3 * c + bias
    seed = placed(whole(*ours.shape), device)
    for got, expected in zip(*(torch.autograd.grad(y, inputs, seed) for y in (ours, theirs)), strict=True):
        assert torch.equal(got, expected)


@pytest.mark.filterwarnings("ignore")
def test_a_tracer_never_records_an_empty_result():
    torch = torch_on("cpu")
    from torch.fx.experimental.proxy_tensor import make_fx

    def square(x):
        return lw.matmul(x, x) + 1

    x = torch.from_numpy(whole(4, 4))
    for trace in lambda: torch.jit.trace(square, x), lambda: make_fx(square)(x):
        with pytest.raises(UnsupportedError, match="cannot record"):
            trace()
    with torch.autograd.forward_ad.dual_level(), pytest.raises(UnsupportedError, match="forward-mode"):
        square(torch.autograd.forward_ad.make_dual(x, x))
    compiled = torch.compile(square, backend="eager")
    assert torch.equal(compiled(x), x @ x + 1) and torch.equal(compiled(2 * x), 4 * x @ x + 1)


def test_an_f64_result_of_narrower_operands_has_their_gradients():
    torch = torch_on("cpu")
    a, b = (torch.from_numpy(whole(4, 4)).requires_grad_() for _ in range(2))
    lw.matmul(a, b, out_dtype="f64").sum().backward()
    assert torch.equal(a.grad, torch.ones(4, 4) @ b.T)


def test_a_whole_number_as_the_bias_of_integers_stays_exact(place):
    a, b = whole(2, 3, dtype="i1"), whole(3, 4, dtype="i1")
    assert_equal(product(place, a, b, bias=2**30 + 1), wide(a) @ wide(b) + 2**30 + 1)


def test_a_gradient_is_never_lost_in_silence():
    torch = torch_on("cpu")
    a, saved = torch.ones(2, 2, requires_grad=True), torch.ones(2, 2)
    with pytest.raises(UnsupportedError, match="no gradient through activation"):
        lw.matmul(a, a, activation="relu").sum().backward()
    with pytest.raises(UsageError, match="out= would lose"):
        lw.matmul(a, a, out=saved)
    total = (a * saved).sum()
    with torch.no_grad():
        lw.matmul(a, a, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        total.backward()


@pytest.mark.parametrize("kept", [(), (2, 1, 1), (3, 1), (2, 1, 4)])
@pytest.mark.parametrize("axis", [-1, -2])
def test_amax_and_sums_over_batch_axes_that_do_not_merge(place, kept, axis):
    a, b = whole(2, 1, 4, 5, 7), whole(3, 1, 7, 6)
    sizes = (1,) * (3 - len(kept)) + kept
    sums = (a @ b).sum((*(at for at, size in enumerate(sizes) if size == 1), axis), keepdims=True)
    sums = sums.reshape(*kept, *sums.shape[-2:])
    amax, gradient = np.full((), 999, "f2"), np.full(sums.shape, 999, ml_dtypes.bfloat16)
    assert_equal(product(place, a, b, amax=amax, bias_gradient=gradient), a @ b)
    assert amax == np.abs(a @ b).max()
    assert_equal(gradient, sums.astype(gradient.dtype))
    a[1, 0, 0, 0, 0] = np.nan
    product(place, a, b, amax=amax)
    assert np.isnan(amax)


@pytest.mark.parametrize("kept", [(2, 0), (2, 1), (1, 1)])
def test_no_batches_fill_a_bias_gradient_and_nothing_beyond_it(place, kept):
    memory = placed(np.full((2, 2, 1, 3), 9, "f4"), place)
    a, b = placed(whole(2, 0, 5, 7), place), placed(whole(7, 3), place)
    lw.matmul(a, b, bias_gradient=memory[: kept[0], : kept[1]])
    expected = np.full((2, 2, 1, 3), 9)
    expected[: kept[0], : kept[1]] = 0
    assert_equal(fetched(memory), expected)


def test_a_scale_can_be_written_to_and_is_never_replaced_in_silence(place):
    x, w = whole(2, 8), lw.Quantized(whole(3, 8, dtype="i1"), np.ones((3, 1), "f4"), "i8")
    expected, x, w = x @ wide(w).T, placed(x, place), placed(w, place)
    assert_equal(fetched(lw.matmul(x, w.T)), expected)
    w.scales *= 2
    assert_equal(fetched(lw.matmul(x, w.T)), 2 * expected)
    for name in "scales", "tensor_scale":
        with pytest.raises(UsageError, match=f"{name} cannot be replaced"):
            setattr(w, name, w.scales * 2)


@pytest.mark.parametrize("k", [3, 24, 40])
def test_short_rows_that_a_gpu_rewrites(place, k):
    a, b = whole(50, 9, k, dtype="f2"), lw.quantize(whole(50, 7, k), "mxfp6")
    assert_equal(product(place, a, b.T, out_dtype="f32"), a @ wide(b.T))
