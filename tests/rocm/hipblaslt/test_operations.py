"""The entry points of softmax, layer norm and amax. tests/gemm/test_elementwise.py has their accuracy."""

import ctypes

import ml_dtypes
import numpy as np
import pytest
from support.hipblaslt_faces import call, pinned

from lanewise.errors import StatusError
from lanewise.rocm import hip
from lanewise.rocm import hipblaslt as lt
from lanewise.rocm.hipblaslt import Status

X = np.random.default_rng(0).normal(size=(5, 9)).astype(np.float32)
F32, F16 = lt.DataType.R_32F, lt.DataType.R_16F
C_NAMES = {
    "softmax": "Softmax",
    "layer_norm": "LayerNorm",
    "amax": "AMax",
    "amax_with_scale": "AMaxWithScale",
}


def in_python(name, *arguments):
    getattr(lt, name)(*arguments)


def in_c(name, *arguments):
    stream = hip.hipStreamCreate()
    words = (ctypes.c_float(value) if isinstance(value, float) else value for value in arguments)
    if status := call(C_NAMES[name], *words, stream, prefix="hipblasltExt"):
        raise StatusError(status, name)
    hip.hipStreamSynchronize(stream)


@pytest.fixture(params=[in_python, in_c])
def run(request, on_engine):
    return request.param


def test_softmax(run):
    y = pinned(0 * X)
    run("softmax", F32, 5, 9, 1, y, pinned(X))
    np.testing.assert_allclose(y, np.exp(X) / np.exp(X).sum(1, keepdims=True), rtol=1e-6)


def test_layer_norm(run):
    y, mean, invvar = pinned(0 * X), pinned(np.zeros(5, "f4")), pinned(np.zeros(5, "f4"))
    run("layer_norm", F32, y, mean, invvar, pinned(X), 5, 9, 0.5, pinned(X[0]), pinned(X[1]))
    np.testing.assert_allclose(mean, X.mean(1), atol=1e-6)
    np.testing.assert_allclose(invvar, (X.var(1) + 0.5) ** -0.5, rtol=1e-6)
    np.testing.assert_allclose(y, (X - mean[:, None]) * invvar[:, None] * X[0] + X[1], atol=1e-6)


def test_layer_norm_in_place_and_with_nothing_optional(run):
    y = pinned(X)
    run("layer_norm", F32, y, None, None, y, 5, 9, 0.0, None, None)
    np.testing.assert_allclose(y, (X - X.mean(1, keepdims=True)) / X.std(1, keepdims=True), atol=1e-6)


def test_amax_with_and_without_a_scale(run):
    half, single, codes = pinned([0], "f2"), pinned([0], "f4"), pinned(0 * X, ml_dtypes.float8_e5m2fnuz)
    run("amax", F32, F16, half, pinned(X), 5, 9)
    narrow = lt.DataType.R_8F_E5M2_FNUZ
    run("amax_with_scale", F32, F32, narrow, single, codes, pinned(X), pinned([8], "f4"), 5, 9)
    assert (half[0], single[0]) == (np.float16(abs(X).max()), abs(X).max())
    assert codes.tobytes() == (8 * X).astype(codes.dtype).tobytes()


def test_a_bad_call_writes_nothing(run, capfd):
    x, y, invalid = pinned(X), pinned(np.ones_like(X)), Status.INVALID_VALUE
    for status, words, *arguments in (
        (Status.NOT_SUPPORTED, "is f16", "softmax", F16, 5, 9, 1, y, x),
        (Status.NOT_SUPPORTED, "dim is 0", "softmax", F32, 5, 9, 0, y, x),
        (invalid, "at most 256", "softmax", F32, 1, 257, 1, y, x),
        (invalid, "216", "softmax", F32, 6, 9, 1, y, x),
        (invalid, "overlaps input", "softmax", F32, 4, 9, 1, y[1:], y),
        (invalid, "overlaps mean", "layer_norm", F32, y, y, None, x, 5, 9, 0.5, None, None),
        (invalid, "eps", "layer_norm", F32, y, None, None, x, 5, 9, -1.0, None, None),
        (invalid, "input is null", "amax", F32, F32, y, None, 5, 9),
        (invalid, "m is 0", "amax", F32, F32, y, x, 0, 9),
        (invalid, "overlaps input", "amax", F32, F32, y, y, 5, 9),
    ):
        with pytest.raises(StatusError) as raised:
            run(*arguments)
        assert raised.value.status == status
        assert words in str(raised.value) + capfd.readouterr().err
        assert (y == 1).all()


def test_python_takes_ordinary_arrays_and_checks_their_type(on_engine):
    largest = np.zeros(1, "f4")
    lt.amax("f32", "f32", largest, X, 5, 9)
    assert largest == abs(X).max()
    with pytest.raises(StatusError, match="input is an array of f64"):
        lt.amax("f32", "f32", largest, X.astype(float), 5, 9)
