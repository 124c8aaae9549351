"""Functions with one right answer, bit for bit against the host's C library."""

import ctypes
import ctypes.util

import numpy as np
import pytest
from mathlib import harness

LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
each_type = pytest.mark.parametrize("dtype", harness.SUFFIXES)


def inputs(dtype, count):
    random = np.random.default_rng(2)
    return [
        np.concatenate(
            [harness.of_any_size(random, dtype, 600), random.integers(-40, 40, 400) / 4, specials],
            dtype=dtype,
        )
        for specials in harness.special_combinations(dtype, count)
    ]


def on_host(name, columns, result=None, through=None):
    """The results, or what the function stores in a last argument that points to a `through`."""
    dtype = columns[0].dtype.type
    function = LIBM[name + harness.SUFFIXES[dtype]]
    types = [np.ctypeslib.as_ctypes_type(column.dtype) for column in columns]
    function.restype = result or types[0]
    results = []
    for row in zip(*columns, strict=True):
        stored = (through or ctypes.c_double)()
        value = function(*(kind(item) for kind, item in zip(types, row, strict=True)), ctypes.byref(stored))
        results.append(stored.value if through else value)
    return np.array(results, dtype)


def assert_same(engine, kernel, columns, expected):
    dtype = expected.dtype.type
    module = harness.built("functions.hip", engine)
    actual = harness.call(
        module, kernel + harness.SUFFIXES[dtype], [column.astype(dtype) for column in columns]
    )
    wrong = harness.differ(actual, expected)
    assert not wrong.any(), np.transpose([*columns, actual, expected])[wrong][:4]


@each_type
@pytest.mark.parametrize(
    "name, count",
    [
        *((name, 1) for name in ("ceil", "floor", "trunc", "rint", "nearbyint", "round", "fabs", "logb")),
        *((name, 2) for name in ("fdim", "nextafter", "fmod", "remainder", "remquo", "copysign")),
        *[("modf", 1), ("frexp", 1), ("fma", 3)],
    ],
)
def test_the_result_is_the_hosts(engine, name, count, dtype):
    columns = inputs(dtype, count)
    assert_same(engine, name, columns, on_host(name, columns))


@each_type
@pytest.mark.parametrize("name", ["fmin", "fmax"])
def test_fmin_and_fmax_pass_over_a_nan(engine, name, dtype):
    x, y = inputs(dtype, 2)
    columns = [x[x != y], y[x != y]]
    assert_same(engine, name, columns, on_host(name, columns))


@each_type
@pytest.mark.parametrize("name", ["lrint", "llrint", "lround", "llround"])
def test_rounding_to_a_long(engine, name, dtype):
    (x,) = inputs(dtype, 1)
    x = x[abs(x) < 2.0**63]
    assert_same(engine, name, [x], on_host(name, [x], ctypes.c_long))


@each_type
@pytest.mark.parametrize("name, integer", [("ldexp", np.int32), ("scalbn", np.int32), ("scalbln", np.int64)])
def test_scaling_by_a_power_of_two(engine, name, integer, dtype):
    (x,) = inputs(dtype, 1)
    n = (np.random.default_rng(3).uniform(-14, 14, len(x)) ** 3).astype(integer)
    n[::50] = np.sign(n[::50]) << np.iinfo(integer).bits - 2
    assert_same(engine, name, [x, n], on_host(name, [x, n]))


@each_type
def test_exponents_and_whole_parts(engine, dtype):
    (x,) = inputs(dtype, 1)
    numbers, finite = [x[~np.isnan(x)]], [x[np.isfinite(x)]]
    assert_same(engine, "modf_whole", [x], np.modf(x)[1])
    assert_same(engine, "frexp_exponent", finite, on_host("frexp", finite, through=ctypes.c_int))
    numbers = [numbers[0][numbers[0] != 0]]
    assert_same(engine, "ilogb", numbers, on_host("ilogb", numbers, ctypes.c_int))
    assert_same(engine, "ilogb", [dtype([0, np.nan])], dtype([-(2**31)] * 2))


@each_type
def test_remquo_gives_the_sign_and_low_bits_of_the_quotient(engine, dtype):
    x, y = inputs(dtype, 2)
    defined = np.isfinite(x) & (abs(y) > 0)
    columns = [x[defined], y[defined]]
    expected = np.fmod(on_host("remquo", columns, through=ctypes.c_int), 8) + 0
    assert_same(engine, "remquo_quotient", columns, expected)
