"""Transform, softmax, layer norm and amax against numpy's float64, on each engine."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.errors import UnsupportedError
from lanewise.formats.rows import BF16, E2M1, E4M3, E4M3FNUZ, E5M2, E5M2FNUZ, F16, F32, F64, I8, I32
from lanewise.gemm import elementwise
from lanewise.gemm.elementwise import Term, reductions, sums
from lanewise.gemm.problem import Layout
from lanewise.host import cuda


class Memory:
    def __init__(self, engine):
        self.engine, self.device, self.kept = engine, lw.Device(engine=engine), []

    def put(self, values):
        self.kept.append(self.device.array(values))
        return self.kept[-1]

    def get(self, array):
        if self.engine == "cuda":
            cuda.gpu().call("cuCtxSynchronize")
        return array.read()


@pytest.fixture
def memory(engine):
    return Memory(engine)


def rounded(values, format):
    if format.is_integer:
        return np.clip(np.rint(values), format.min, format.max).astype(format.dtype)
    return (np.clip(values, -format.max, format.max) if format.bits == 8 else values).astype(format.dtype)


def padded(rng, shape, format, column_major):
    """Storage with a gap after each line and batch, and the view of the matrix in it."""
    batch, lines, length = (shape[0], shape[2], shape[1]) if column_major else shape
    storage = rng.integers(-100, 100, (batch, lines + 1, length + 3)).astype(format.dtype)

    def view(array):
        return array[:, :lines, :length].transpose((0, 2, 1) if column_major else (0, 1, 2))

    return storage, view, Layout(format, *(8 * stride for stride in view(storage).strides))


@pytest.mark.parametrize(
    "formats, orders",
    [
        ((F32, F32, F32), "rrr"),
        ((F32, F32, F32), "crc"),
        ((F16, F16, F16), "rcr"),
        ((BF16, F32, I8), "ccr"),
        ((I8, I8, I8), "rrc"),
        ((I32, I32, I32), "ccc"),
        ((E4M3FNUZ, E5M2, F64), "rcc"),
    ],
    ids=str,
)
def test_a_transform_writes_the_sum_and_nothing_else(memory, formats, orders):
    rng = np.random.default_rng(1)
    for shape in (1, 1, 1), (2, 1, 37), (1, 41, 1), (3, 139, 270), (1, 2, 4200), (2, 0, 5), (0, 3, 3):
        (c, c_view, c_layout), (a, a_view, a_layout), (b, b_view, b_layout) = (
            padded(rng, shape, format, order == "c") for format, order in zip(formats, orders, strict=True)
        )
        target = memory.put(c)
        terms = Term(a_layout, memory.put(a).address, 2.5), Term(b_layout, memory.put(b).address, -0.75)
        elementwise.transform(memory.engine, shape, c_layout, target.address, *terms)
        c_view(c)[...] = rounded(2.5 * a_view(a).astype(float) - 0.75 * b_view(b).astype(float), formats[0])
        assert memory.get(target).tobytes() == c.tobytes()


def test_a_transposed_copy_keeps_every_bit(memory):
    for format, row in (I32, [2**31 - 1, -(2**31), 2**24 + 1]), (F32, [-0.0, np.inf, 1e-45]):
        a = np.array([row] * 20, format.dtype)
        c = memory.put(np.ones((3, 20), format.dtype))
        source = Term(Layout(format, 0, 32, 96), memory.put(a).address)
        elementwise.transform(memory.engine, (1, 3, 20), Layout(format, 0, 640, 32), c.address, source)
        assert memory.get(c).tobytes() == a.T.tobytes()


def test_factors_in_memory_count_and_a_zero_one_reads_nothing(memory):
    layout, factors = Layout(F32, 0, 0, 32), memory.put(np.array([3, 0], np.float16)).address
    c = memory.put(np.arange(50, dtype=np.float32))
    terms = Term(layout, c.address, factor_address=factors), Term(layout, 0, factor_address=factors + 2)
    elementwise.transform(memory.engine, (1, 1, 50), layout, c.address, *terms, scale=F16)
    assert memory.get(c).tolist() == list(range(0, 150, 3))


def test_packed_formats_are_refused():
    with pytest.raises(UnsupportedError, match="e2m1"):
        elementwise.transform("cpu", (1, 2, 2), Layout(E2M1, 0, 8, 4), 0, None)


@pytest.mark.parametrize("shape", [(1, 1), (70, 31), (9, 256), (2, 5003)])
def test_softmax(memory, shape):
    x = (np.random.default_rng(2).normal(0, 20, shape) + 1000).astype(np.float32)
    y = memory.put(x)
    elementwise.softmax(memory.engine, *shape, y.address, y.address)
    powers = np.exp(x.astype(float) - x.max(1, keepdims=True))
    np.testing.assert_allclose(
        memory.get(y), powers / powers.sum(1, keepdims=True), rtol=4e-7, atol=2.0**-125
    )


def test_softmax_masks_minus_infinity_and_passes_nan(memory):
    x = np.zeros((4, 40), np.float32)
    x[0, 8:], x[1, 3], x[2, 39], x[3] = -np.inf, np.nan, np.inf, -np.inf
    y = memory.put(x)
    elementwise.softmax(memory.engine, 4, 40, y.address, y.address)
    assert memory.get(y)[0].tolist() == [1 / 8] * 8 + [0] * 32
    assert np.isnan(memory.get(y)[1:]).all()


@pytest.mark.parametrize("shape", [(1, 1), (33, 45), (3, 4099)])
@pytest.mark.parametrize("is_affine", [False, True])
def test_layer_norm_is_accurate_far_from_zero(memory, shape, is_affine):
    rng = np.random.default_rng(3)
    x = rng.normal(10_000, 1, shape).astype(np.float32)
    gamma, beta = rng.normal(size=(2, shape[1])).astype(np.float32)
    y, mean, inverse = memory.put(x), memory.put(x[:, 0]), memory.put(x[:, 0])
    more = {"gamma": memory.put(gamma).address, "beta": memory.put(beta).address} if is_affine else {}
    more |= {"mean": mean.address, "inverse_deviation": inverse.address}
    elementwise.layer_norm(memory.engine, *shape, y.address, y.address, epsilon=1e-3, **more)
    wide = x.astype(float)
    factor = (wide.var(1) + 1e-3) ** -0.5
    normal = (wide - wide.mean(1, keepdims=True)) * factor[:, None]
    expected = normal * gamma + beta if is_affine else normal
    for actual, value in (y, expected), (mean, wide.mean(1)), (inverse, factor):
        np.testing.assert_allclose(memory.get(actual), value, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("format, output_format", [(F32, F32), (F32, F16), (F16, F32)], ids=str)
@pytest.mark.parametrize("peak", [-77.77, np.nan, -np.inf])
def test_amax_finds_the_peak_anywhere(memory, format, output_format, peak):
    for count, place in (1, 0), (4097, 4096), (20_003, 9_000), (20_003, 20_002):
        x = np.random.default_rng(4).normal(size=count).astype(format.dtype)
        x[place] = peak
        y = memory.put(np.full(3, 999, output_format.dtype))
        middle = y.address + y.dtype.itemsize
        elementwise.amax(memory.engine, count, format, memory.put(x).address, output_format, middle)
        np.testing.assert_array_equal(memory.get(y), np.array([999, abs(x[place]), 999]).astype(y.dtype))


@pytest.mark.parametrize("narrow", [E4M3FNUZ, E5M2FNUZ, E4M3], ids=str)
def test_amax_with_a_scale_saturates_and_reports_the_unscaled_peak(memory, narrow):
    x = np.random.default_rng(5).normal(size=5000).astype(np.float32)
    x[7] = -1e6
    y, codes = memory.put(np.zeros(1, np.float32)), memory.put(np.zeros(5000, narrow.dtype))
    more = {"scaled_format": narrow, "scaled": codes.address, "scale": memory.put(np.float32([90])).address}
    elementwise.amax(memory.engine, 5000, F32, memory.put(x).address, F32, y.address, **more)
    assert memory.get(y) == 1e6
    assert memory.get(codes).tobytes() == rounded(x * np.float32(90), narrow).tobytes()


def test_many_threads_or_blocks_share_a_large_job(memory):
    x = np.random.default_rng(6).normal(size=(140_000, 17)).astype(np.float32)
    source, target, peak = memory.put(x), memory.put(x), memory.put(np.zeros(1, np.float32))
    layout = Layout(F32, 0, 17 * 32, 32)
    elementwise.transform(
        memory.engine, (1, *x.shape), layout, target.address, Term(layout, source.address, 2)
    )
    elementwise.amax(memory.engine, x.size, F32, target.address, F32, peak.address)
    assert memory.get(peak) == 2 * abs(x).max()
    assert np.array_equal(memory.get(target), 2 * x)


def test_the_kernels_assemble_without_a_gpu():
    transposing = sums._kernel(F32, sums._Form(I8, True), sums._Form(F16, False, True), sums._Form(F64, True))
    for kernel in transposing, reductions._softmax, reductions._layer_norm, reductions._amax(F32, F16, E4M3):
        assert cuda.assemble_ptx(kernel.ptx(), 80).startswith(b"\x7fELF")
