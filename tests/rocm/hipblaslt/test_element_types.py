"""The fp8 scalars and their kin against ml_dtypes: in Python, in host C++ and in a kernel."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support.command import lanewise

from lanewise.rocm.hipblaslt.float8 import BF8, F8, BF8Fnuz, F8Fnuz

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
E4M3FNUZ, E5M2FNUZ = ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz
DTYPES = {F8: E4M3, BF8: E5M2, F8Fnuz: E4M3FNUZ, BF8Fnuz: E5M2FNUZ}
PAIRS = [(F8, BF8), (BF8, F8), (F8Fnuz, BF8Fnuz), (BF8Fnuz, F8Fnuz)]
CODES = np.arange(256, dtype=np.uint8)
OTHER_CODES = CODES * np.uint8(37) + np.uint8(11)
X = np.float32(np.random.default_rng(0).normal(size=256) * 2.0 ** np.linspace(-20, 20, 256))
X[:8] = 0, -0.0, np.inf, -np.inf, np.nan, 2.5, 17, 464


def narrowed(values, dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    return np.where(np.isfinite(values), values.clip(-largest, largest), values).astype(dtype).astype("f4")


def expected_fp8(kind, other_kind):
    dtype = DTYPES[kind]
    a, b = CODES.view(dtype).astype("f4"), OTHER_CODES.view(dtype).astype("f4")
    other = OTHER_CODES.view(DTYPES[other_kind]).astype("f4")
    is_inf = np.isnan(a) if kind in (F8Fnuz, BF8Fnuz) else np.isinf(a)
    same = CODES == OTHER_CODES
    return np.float32([
        a, a, (a == 0) + 2 * np.isnan(a) + 4 * is_inf,
        narrowed(X, dtype), narrowed(X.astype("f2").astype("f4"), dtype), *[narrowed(a + b, dtype)] * 2,
        a + other, X + a, a * b, a * other, a * X, 3 * a, np.float32(0.1) * a,
        same + 2 * ~same + 4 * (a > b) + 8 * (a >= b) + 16,
        narrowed(np.sin(a), dtype), narrowed(np.cos(a), dtype), a,
    ])  # fmt: skip


@pytest.mark.parametrize("kind, other_kind", PAIRS)
def test_every_code_in_python(kind, other_kind):
    def row(code, other_code, x):
        a, b, other = kind.from_code(code), kind.from_code(other_code), other_kind.from_code(other_code)
        total = a
        total += b
        assert (type(total), type(a + other), type(a * b), type(a.sin())) == (kind, float, float, kind)
        relations = (a == b) + 2 * (a != b) + 4 * (a > b) + 8 * (a >= b) + 16 * (a == kind.from_code(code))
        return [
            a, np.float16(float(a)), a.is_zero() + 2 * a.is_nan() + 4 * a.is_inf(),
            kind(x), kind(np.float16(x)),
            a + b, total, a + other, x + a, a * b, a * other, a * x, 3 * a, 0.1 * a, relations,
            a.sin(), a.cos(), a.real,
        ]  # fmt: skip

    rows = map(row, CODES.tolist(), OTHER_CODES.tolist(), X.tolist())
    actual = np.array([list(map(float, values)) for values in rows])
    np.testing.assert_array_equal(actual.T, expected_fp8(kind, other_kind))


def test_python_prints_the_value_and_compares_codes():
    assert (str(F8(2.5)), repr(F8Fnuz(1e9))) == ("2.5", "F8Fnuz(240.0)")
    assert F8(0.0) != F8(-0.0)
    assert F8(0.0) >= F8(-0.0)


def expected_others():
    def saturated(dtype):  # These formats have no NaN.
        return narrowed(np.nan_to_num(X, nan=1e9), dtype)

    scales = np.where(CODES < 8, CODES * 2.0**-17, (8 + CODES % 8) * 2.0 ** (CODES // 8 - 18.0))
    scales[255] = np.nan
    distances = abs(abs(X[:, None]) - scales[:255]) * (1 + 1e-9 * (CODES[:255] % 2))
    return np.float32([
        *map(saturated, (ml_dtypes.float4_e2m1fn, ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn)),
        X.astype("f2"), X.astype(ml_dtypes.bfloat16), (X.view("u4") & 0xFFFF_E000).view("f4"),
        CODES.view(ml_dtypes.float8_e8m0fnu),
        np.where(np.isfinite(X), np.maximum(2.0 ** np.floor(np.log2(abs(X))), 2.0**-127), np.nan),
        scales, np.where(np.isfinite(X), scales[distances.argmin(1)], np.nan),
    ])  # fmt: skip


def test_every_code_in_a_kernel_and_on_the_host(tmp_path):
    X.tofile(tmp_path / "x")
    program = Path(__file__).parent / "programs/element_types.hip"
    finished = lanewise("run", "--target=gfx942", "-O1", program, tmp_path / "x", tmp_path / "out")
    assert finished.returncode == 0, finished.stderr
    *first, last = (expected_fp8(*pair) for pair in PAIRS)
    shared = [*(rows[[0, 3]] for rows in first), expected_others(), last[:-3]]
    results = np.fromfile(tmp_path / "out", np.float32).reshape(2, 256, -1)
    for actual, expected in zip(
        results, map(np.concatenate, (shared, [*shared, last[-3:], *first])), strict=True
    ):
        np.testing.assert_array_equal(actual.T[: len(expected)], expected)
