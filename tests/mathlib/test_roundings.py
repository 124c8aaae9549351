"""The _rn, _rd, _ru and _rz intrinsics, against exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from mathlib import harness

TYPES = {
    "float": np.float32,
    "double": np.float64,
    "int": np.int32,
    "uint": np.uint32,
    "ll": np.int64,
    "ull": np.uint64,
}
SQRT_BITS = 1200
OPERATIONS = {
    "add": lambda x, y, z: x + y,
    "sub": lambda x, y, z: x - y,
    "mul": lambda x, y, z: x * y,
    "div": lambda x, y, z: x / y,
    "rcp": lambda x, y, z: 1 / x,
    "sqrt": lambda x, y, z: Fraction(math.isqrt(int(x * 4**SQRT_BITS)), 2**SQRT_BITS),
    "fma": lambda x, y, z: x * y + z,
}


def run(engine, name, rows, dtype):
    rows = np.ascontiguousarray(np.broadcast_to(rows, (len(rows), 3)))
    out = np.zeros((len(rows), 4), dtype)
    harness.built("roundings.hip", engine)[f"round_{name}"][-(-len(rows) // 64), 64](rows, out, len(rows))
    return out


def roundings(exact, dtype):
    """To nearest, down, up and towards zero. An exact zero is taken for a cancelled sum."""
    if exact == 0:
        return [0.0, -0.0, 0.0, 0.0]
    info, size = np.finfo(dtype), abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit, largest = Fraction(2) ** (max(exponent, info.minexp) - info.nmant), Fraction(float(info.max))
    nearest, away = (rule(size / unit) * unit for rule in (round, math.ceil))
    nearest, away = (math.inf if value > largest else float(value) for value in (nearest, away))
    inward = float(min(size // unit * unit, largest))
    return [nearest, inward, away, inward] if exact > 0 else [-nearest, -away, -inward, -inward]


def assert_same(rows, actual, expected):
    wrong = harness.differ(actual, np.array(expected, actual.dtype)).any(axis=1)
    assert not wrong.any(), (rows[wrong][0], actual[wrong][0])


def kernel_of(operation, dtype):
    single = dtype is np.float32
    return "fma" + "f" * single if operation == "fma" else ("f" if single else "d") + operation


@pytest.mark.parametrize("dtype", harness.SUFFIXES)
@pytest.mark.parametrize("operation", OPERATIONS)
def test_arithmetic_rounds_as_its_suffix_says(engine, operation, dtype):
    random = np.random.default_rng(5)
    rows = np.transpose([harness.of_any_size(random, dtype, 600) for _ in range(3)])
    rows[:100] = random.integers(-6, 7, (100, 3))
    rows[100:300:2, 2] = -rows[100:300:2, 0] * rows[100:300:2, 1]
    rows = rows[(np.isfinite(rows) & (rows != 0)).all(axis=1)]
    rows = abs(rows) if operation == "sqrt" else rows
    expected = [roundings(OPERATIONS[operation](*map(Fraction, row)), dtype) for row in rows.tolist()]
    assert_same(rows, run(engine, kernel_of(operation, dtype), rows, dtype), expected)


@pytest.mark.parametrize("dtype", harness.SUFFIXES)
@pytest.mark.parametrize("operation", ["add", "mul", "div"])
def test_zeros_infinities_and_nans_need_no_rounding(engine, operation, dtype):
    x, y = harness.special_combinations(dtype, 2)
    rows = np.transpose([x, y, y])[(x == 0) | ~np.isfinite(x)]
    with np.errstate(all="ignore"):
        expected = np.repeat(OPERATIONS[operation](*rows.T)[:, None], 4, axis=1)
        if operation == "add":
            expected[:, 1] = -(-rows[:, 0] - rows[:, 1])
    assert_same(rows, run(engine, kernel_of(operation, dtype), rows, dtype), expected)


@pytest.mark.parametrize(
    "name", ["double2float", "int2float", "uint2float", "ll2float", "ull2float", "ll2double", "ull2double"]
)
def test_conversions_to_floats(engine, name):
    source, result = (TYPES[part] for part in name.split("2"))
    random = np.random.default_rng(6)
    if source is np.float64:
        values = harness.of_any_size(random, source, 600)
    else:
        info = np.iinfo(source)
        values = random.integers(info.min, info.max, 600, source) >> random.integers(
            0, info.bits, 600, source
        )
        values[:3] = info.min, info.max, info.max // 2 + 2
    expected = [roundings(Fraction(value), result) if value else [value] * 4 for value in values.tolist()]
    assert_same(values, run(engine, name, values[:, None], result), expected)


@pytest.mark.parametrize("source", ["float", "double"])
@pytest.mark.parametrize("result", ["int", "uint", "ll", "ull"])
def test_conversions_to_integers(engine, source, result):
    random, info = np.random.default_rng(7), np.iinfo(TYPES[result])
    values = np.ldexp(random.uniform(-1, 1, 500), random.integers(-3, info.max.bit_length(), 500))
    values = np.concatenate([values, np.arange(-9, 9) / 2], dtype=TYPES[source])
    values = values if info.min else abs(values)
    expected = [[round(x), math.floor(x), math.ceil(x), int(x)] for x in values.tolist()]
    assert run(engine, f"{source}2{result}", values[:, None], TYPES[result]).tolist() == expected
