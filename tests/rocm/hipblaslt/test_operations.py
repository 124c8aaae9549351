"""The entry points of softmax, layer norm and amax. tests/gemm/test_elementwise.py has their accuracy."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support.command import lanewise

from lanewise.errors import StatusError
from lanewise.rocm import hipblaslt
from lanewise.rocm.hipblaslt import Status

X = np.random.default_rng(0).normal(size=(5, 9)).astype(np.float32)


def test_softmax():
    y = np.empty_like(X)
    hipblaslt.softmax("f32", 5, 9, 1, y, X)
    np.testing.assert_allclose(y, np.exp(X) / np.exp(X).sum(1, keepdims=True), rtol=1e-6)


def test_layer_norm_in_place_with_a_scale_and_no_mean():
    y, invvar = X.copy(), np.empty(5, np.float32)
    hipblaslt.layer_norm("f32", y, None, invvar, y, 5, 9, 0.5, X[0])
    np.testing.assert_allclose(invvar, (X.var(1) + 0.5) ** -0.5, rtol=1e-6)
    np.testing.assert_allclose(y, (X - X.mean(1, keepdims=True)) * invvar[:, None] * X[0], atol=1e-6)


def test_amax_with_and_without_a_scale():
    half, single, codes = np.empty(1, "f2"), np.empty(1, "f4"), np.empty(X.shape, ml_dtypes.float8_e5m2fnuz)
    hipblaslt.amax("f32", "f16", half, X, 5, 9)
    hipblaslt.amax_with_scale("f32", "f32", "e5m2fnuz", single, codes, X, np.float32([8]), 5, 9)
    assert (half[0], single[0]) == (np.float16(abs(X).max()), abs(X).max())
    assert codes.tobytes() == (8 * X).astype(codes.dtype).tobytes()


@pytest.mark.parametrize(
    "call, status, words",
    [
        (lambda y: hipblaslt.softmax("f16", 5, 9, 1, y, X), Status.NOT_SUPPORTED, "is f16"),
        (lambda y: hipblaslt.softmax("f32", 5, 9, 0, y, X), Status.NOT_SUPPORTED, "dim is 0"),
        (lambda y: hipblaslt.softmax("f32", 1, 257, 1, y, X), Status.INVALID_VALUE, "at most 256"),
        (lambda y: hipblaslt.softmax("f32", 6, 9, 1, y, X), Status.INVALID_VALUE, "216"),
        (lambda y: hipblaslt.softmax("f32", 4, 9, 1, y[1:], y), Status.INVALID_VALUE, "overlaps input"),
        (lambda y: hipblaslt.softmax("f32", 5, 9, 1, y, X.astype(float)), Status.INVALID_VALUE, "of f64"),
        (lambda y: hipblaslt.layer_norm("f32", y, y, None, X, 5, 9), Status.INVALID_VALUE, "overlaps mean"),
        (lambda y: hipblaslt.layer_norm("f32", y, None, None, X, 5, 9, -1), Status.INVALID_VALUE, "eps"),
        (lambda y: hipblaslt.amax("f32", "f32", y, None, 5, 9), Status.INVALID_VALUE, "input is null"),
        (lambda y: hipblaslt.amax("f32", "f32", y, X, 0, 9), Status.INVALID_VALUE, "m is 0"),
        (lambda y: hipblaslt.amax("f32", "f32", y, y, 5, 9), Status.INVALID_VALUE, "overlaps input"),
    ],
)
def test_a_bad_call_writes_nothing(call, status, words):
    y = np.ones_like(X)
    with pytest.raises(StatusError, match=words) as raised:
        call(y)
    assert raised.value.status == status
    assert (y == 1).all()


def test_from_c(engine):
    finished = lanewise("run", "--engine", engine, Path(__file__).parent / "programs/operations.cpp")
    assert finished.returncode == 0, finished.stderr
