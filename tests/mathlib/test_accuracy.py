"""Functions whose results are rounded, against long double and mpmath."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest
from mathlib import harness
from mathlib.references import CASES, Case

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).nmant < 63, reason="long double is no wider than double"
)
each_type = pytest.mark.parametrize("dtype", harness.SUFFIXES)
SAMPLES = 2048
FEW = ("pow", "tan", "erfc", "acos", "exp", "exp10")


@functools.cache
def table():
    """For each name in the manual's table, the measured and the documented errors of float and double."""
    text = (Path(__file__).parents[2] / "docs/math.md").read_text()
    rows = re.findall(r"(?m)^\| (`.*?) \| (\d\.\d+) \| (\S+) \| (\d\.\d+) \| (\S+) \|$", text)
    return {name: figures for names, *figures in rows for name in re.findall(r"`(\w+)`", names)}


def assert_accurate(module, kernel, name, dtype, arguments):
    measured, documented = table()[name][:2] if dtype is np.float32 else table()[name][2:]
    errors = CASES[name].errors(module, kernel + harness.SUFFIXES[dtype], arguments)
    worst = errors.argmax()
    # HIP counts from the correctly rounded result, which is itself up to a half off.
    assert documented == "–" or float(measured) < int(documented) + 0.5
    assert errors[worst] <= float(measured), [column[worst] for column in arguments]


@each_type
@pytest.mark.parametrize("name", CASES)
def test_the_error_is_within_the_manuals_figure(engine, name, dtype):
    module = harness.built("functions.hip", engine)
    assert_accurate(module, name, name, dtype, CASES[name].arguments(dtype, SAMPLES))


@each_type
@pytest.mark.parametrize(
    "kernel, name",
    [("sincos_sin", "sin"), ("sincos_cos", "cos"), ("sincospi_sin", "sinpi"), ("sincospi_cos", "cospi")],
)
def test_sincos_is_as_accurate_as_sin_and_cos(engine, kernel, name, dtype):
    module = harness.built("functions.hip", engine)
    assert_accurate(module, kernel, name, dtype, CASES[name].arguments(dtype, SAMPLES))


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_next_to_a_multiple_of_half_pi_keep_their_accuracy(engine, name):
    # Of all doubles, the first lies closest to such a multiple.
    angles = np.array([6381956970095103 * 2.0**797, *(np.pi / 2 * np.arange(1, 1500) ** 3), 2.0**28, 1e22])
    assert_accurate(harness.built("functions.hip", engine), name, name, np.float64, [angles])


@pytest.mark.parametrize(
    "build",
    [
        ("gfx950", "-ffp-contract=fast"),
        ("gfx1100", "-ffp-contract=off"),
        ("gfx1201", "-O1"),
        ("gfx1201", "-mwavefrontsize64"),
        ("gfx1250", "-O3"),
        ("gfx942", "-O0"),
    ],
    ids=" ".join,
)
def test_other_targets_and_options_are_as_accurate(engine, build):
    module = harness.built("functions.hip", engine, *build, "-DFEW")
    for name in FEW:
        for dtype in harness.SUFFIXES:
            assert_accurate(module, name, name, dtype, CASES[name].arguments(dtype, SAMPLES))


@each_type
@pytest.mark.parametrize("name", FEW)
def test_fast_math_costs_finite_results_no_accuracy(engine, name, dtype):
    module = harness.built("functions.hip", engine, "gfx942", "-ffast-math", "-DFEW")
    arguments = np.array(CASES[name].arguments(dtype, SAMPLES))
    with np.errstate(all="ignore"):
        sizes = abs(np.array([*arguments, CASES[name].exact(*arguments.astype(np.longdouble))]))
    ordinary = ((sizes > np.finfo(dtype).smallest_normal) & (sizes < np.finfo(dtype).max)).all(axis=0)
    assert_accurate(module, name, name, dtype, list(arguments[:, ordinary]))


@each_type
def test_results_that_are_representable_are_exact(engine, dtype):
    def call(name, *arguments):
        columns = [np.array(column, dtype) for column in np.broadcast_arrays(*arguments)]
        return harness.call(harness.built("functions.hip", engine), name + harness.SUFFIXES[dtype], columns)

    n = np.arange(1, 11)
    assert np.array_equal(call("pow", 10, n), 10**n)
    assert np.array_equal(call("pow", -3, n), (-3) ** n)
    assert np.array_equal(call("cbrt", -(n**3)), -n)
    assert np.array_equal(call("tgamma", n + 1), np.cumprod(n))
    assert np.array_equal(call("log2", 2.0**-n), -n)
    assert np.array_equal(call("hypot", 3 * n, 4 * n), 5 * n)


# The chip rounds the angle to a fraction of a turn, so the sine's error is absolute.
@pytest.mark.parametrize(
    "name, exact, span, least_size, limit",
    [
        ("__expf", np.exp, (-10, 10), 0, 9),
        ("__exp10f", lambda x: 10**x, (-4, 4), 0, 11),
        ("__logf", np.log, (1e-6, 1e6), 0, 2),
        ("__log2f", np.log2, (1e-6, 1e6), 0, 1),
        ("__log10f", np.log10, (1e-6, 1e6), 0, 2),
        ("__frsqrt_rn", lambda x: 1 / np.sqrt(x), (0.01, 100), 0, 1),
        ("__sinf", np.sin, (-np.pi, np.pi), 1, 2),
        ("__cosf", np.cos, (-np.pi, np.pi), 1, 2),
        ("__sincosf", lambda x: np.sin(x) - np.cos(x), (-np.pi, np.pi), 1, 4),
        ("__tanf", np.tan, (-1, 1), 1, 4),
        ("__saturatef", lambda x: np.clip(x, 0, 1), (-2, 3), 0, 0),
    ],
)
def test_fast_intrinsics_are_close(engine, name, exact, span, least_size, limit):
    x = np.random.default_rng(1).uniform(*span, SAMPLES).astype(np.float32)
    case = Case(exact, [span], lambda _: least_size)
    assert case.errors(harness.built("functions.hip", engine), name, [x]).max() <= limit


@pytest.mark.parametrize(
    "name, exact", [("__powf", np.power), ("__fdividef", np.divide), ("fdividef", np.divide)]
)
def test_some_fast_intrinsics_are_accurate_as_in_hip(engine, name, exact):
    case = Case(exact, [(-4, 4), (-2, 2)])
    errors = case.errors(harness.built("functions.hip", engine), name, case.arguments(np.float32, SAMPLES))
    assert errors.max() < 0.51
