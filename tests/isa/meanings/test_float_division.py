import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from support.exact_formats import assert_same
from support.floats import DOWN, NEAREST, TARGETS, Case, bits_of, check, family, fma, samples, value_of

import lanewise

SOURCE = (Path(__file__).parent / "programs" / "division.hip").read_text()


def operands(dtype, count=1 << 15, seed=0):
    """Any bits at all, pairs of exponents around each case of the scaling, and quotients close to a tie."""
    generator, info = np.random.default_rng(seed), np.finfo(dtype)
    bits, top = np.dtype(f"u{info.bits // 8}"), 2 * info.maxexp - 1
    a, b = generator.integers(0, np.iinfo(bits).max, (2, 4, count), bits, endpoint=True)
    marks = np.array([0, info.nmant, top // 8, top * 3 // 8, top // 2, top * 5 // 8, top * 7 // 8, top])
    for each in a, b:
        field = (generator.choice(marks, (3, count)) + generator.integers(-3, 4, (3, count))).clip(0, top)
        each[1:] = each[1:] & ~bits.type(top << info.nmant) | field.astype(bits) << bits.type(info.nmant)
        # Mantissas that are nearly all zeros or nearly all ones.
        each[2] = (each[2] >> info.nmant << info.nmant) + generator.integers(-2, 3, count).astype(bits)
    a, b = a.view(dtype), b.view(dtype)
    with np.errstate(all="ignore"):
        odd = 2 * generator.integers(0, 2 ** generator.integers(1, info.nmant, count)) + 1
        b[3] = np.ldexp(np.frexp(b[3])[0], generator.integers(0, info.maxexp, count))
        a[3] = b[3] * info.smallest_normal * (odd.astype(dtype) * (info.eps / 2))
    return a.ravel(), b.ravel()


def flushed(values):
    return np.where(np.abs(values) < np.finfo(values.dtype).smallest_normal, np.copysign(0, values), values)


@pytest.mark.parametrize("flush", [False, True])
@pytest.mark.parametrize("target", TARGETS)
def test_compiled_division_and_square_root_are_correctly_rounded(engine, target, flush):
    options = ["-O3", *["-fgpu-flush-denormals-to-zero"] * flush]
    module = lanewise.Device(target, engine=engine).compile(SOURCE, options)
    for dtype in np.float16, np.float32, np.float64:
        a, b = operands(dtype)
        quotient, root = np.zeros((2, a.size), dtype)
        module[dtype.__name__][a.size // 256, 256](a, b, quotient, root)
        treat = flushed if flush and dtype is np.float32 else np.asarray
        with np.errstate(all="ignore"):
            assert_same(quotient, treat(treat(a) / treat(b)))
            assert_same(root, np.sqrt(treat(a)))


def reciprocal(x):
    if x == 0 or not math.isfinite(x):
        return math.copysign(math.inf, x) if x == 0 else 1 / x
    return 1 / Fraction(x)


def root(x):
    if x <= 0 or not math.isfinite(x):
        return math.nan if x < 0 else x
    return Fraction(math.isqrt(int(Fraction(x) * 4**700)), 2**700)


def approximations():
    cases = family("v_rcp_iflag_f32", reciprocal, flush=True) + family("v_rsq_f64", inverse_root, ulps=1.5)
    cases += family("v_rcp_f64", reciprocal) + family("v_sqrt_f64", root)
    for name, reference in ("rcp", reciprocal), ("sqrt", root), ("rsq", inverse_root):
        cases += family(f"v_{name}_f16 v_{name}_bf16 v_s_{name}_f16", reference)
        cases += family(f"v_{name}_f32 v_s_{name}_f32", reference, flush=True)
    return cases


def inverse_root(x):
    return reciprocal(root(x))


APPROXIMATIONS = approximations()


def test_reciprocals_and_roots(wave):
    check(wave, APPROXIMATIONS)


def fixed(quotient, denominator, numerator):
    with np.errstate(all="ignore"):
        true = float(np.float64(numerator) / denominator)
    return (
        math.copysign(quotient if quotient == quotient else math.inf, true)
        if 0 < abs(true) < math.inf
        else true
    )


def test_the_fix_up_signs_a_quotient_and_settles_special_operands(wave):
    check(
        wave,
        [Case(name, "f16", ("f16",) * 3, fixed) for name in ("v_div_fixup_f16", "v_div_fixup_legacy_f16")],
    )


@pytest.mark.parametrize("rounding", [NEAREST, DOWN])
@pytest.mark.parametrize("kind, power", [("f32", 64), ("f64", 128)])
def test_scaling_back_rounds_once(wave, kind, power, rounding):
    rows = samples(kind)
    a, b, c = np.array(rows, f"u{int(kind[1:]) // 8}").T.reshape(3, -1, 64)
    registers = ["v0", "v2", "v4", "v6"] if kind == "f32" else ["v[0:1]", "v[2:3]", "v[4:5]", "v[6:7]"]
    modes = {"float_round_mode_32": rounding, "float_round_mode_16_64": rounding}
    snippet = f"v_div_fmas_{kind} " + ", ".join(registers)
    after = wave.run(snippet, v2=a, v4=b, v6=c, vcc=2**64 - 2, directives=modes)
    expected = []
    for lane, row in enumerate(rows):
        x, y, z = (value_of(bits, kind) for bits in row)
        total = fma(x, y, z, rounding)
        if lane % 64 and isinstance(total, Fraction):
            total *= Fraction(2) ** (power if abs(z) >= 2 else -power)
        expected.append(bits_of(total, kind, rounding))
    assert (after.v0 if kind == "f32" else after.pair("v0")).ravel().tolist() == expected
