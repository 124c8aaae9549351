"""hip_fp16.h, hip_bf16.h and hip_bfloat16.h."""

import operator

import numpy as np
import pytest
from ml_dtypes import bfloat16, finfo
from support.expressions import TARGETS, check, evaluate

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COUNT = 1024
SPECIALS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 65504.0, 2.0**-24, np.inf, -np.inf, np.nan]
ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
INTEGERS = {"short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "ll": "i8", "ull": "u8"}
FUNCTIONS = {
    **{name: getattr(np, name) for name in ("sin", "cos", "exp", "exp2", "log", "log2", "log10", "sqrt")},
    "exp10": lambda x: 10**x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcp": lambda x: 1 / x,
}
KINDS = {"half": ("__half", np.float16), "bfloat16": ("__hip_bfloat16", bfloat16)}


def operands(dtype):
    """Every pair of special values, then any codes, then values near 1."""
    random = np.random.default_rng(16)
    values = random.integers(0, 1 << 16, (3, COUNT), np.uint16).view(dtype)
    values[np.isnan(values)] = np.nan
    values[:, COUNT // 2 :] = random.normal(0, 2, (3, COUNT // 2))
    pairs = np.array(np.meshgrid(SPECIALS, SPECIALS)).reshape(2, -1)
    values[:2, : pairs.shape[1]] = pairs
    return values


def shared_cases(name, dtype, a, b, c):
    """What both types do alike, on pairs P = (a, b) and Q = (b, c)."""

    def rounded(x):
        return x.astype(np.float32).astype(dtype).astype(float)

    cases, pairs = {}, {}
    for (sign, function), word in zip(ARITHMETIC.items(), ("add", "sub", "mul", "div"), strict=True):
        low, high = rounded(function(a, b)), rounded(function(b, c))
        cases |= dict.fromkeys([f"a {sign} b", f"__h{word}(a, b)", f"AFTER(a, v {sign}= b)"], low)
        packed = "__h2div" if word == "div" else f"__h{word}2"
        pairs |= dict.fromkeys([f"P {sign} Q", f"{packed}(P, Q)", f"AFTER(P, v {sign}= Q)"], (low, high))
    for step, by in (("++v", 1), ("v++", 1), ("--v", -1), ("v--", -1)):
        cases[f"AFTER(a, {step})"] = rounded(a + by)
        pairs[f"AFTER(P, {step})"] = rounded(a + by), rounded(b + by)
    for word in RELATIONS:
        low, high = getattr(operator, word)(a, b), getattr(operator, word)(b, c)
        loose = low | np.isnan(a) | np.isnan(b), high | np.isnan(b) | np.isnan(c)
        cases |= {f"__h{word}(a, b)": low, f"__h{word}u(a, b)": loose[0], f"__hb{word}2(P, Q)": low & high}
        pairs |= {f"__h{word}2(P, Q)": (low, high), f"__h{word}u2(P, Q)": loose}
    for word in ("min", "max"):
        zeros = (a == 0) & (b == 0)
        cases[f"__h{word}(a, b)"] = np.ma.array(getattr(np, f"f{word}")(a, b), mask=zeros)
        cases[f"__h{word}_nan(a, b)"] = np.ma.array(getattr(np, f"{word}imum")(a, b), mask=zeros)
    for word, function in {"abs": abs, "neg": operator.neg, "isnan": np.isnan, "isinf": np.isinf}.items():
        cases[f"__h{word}(a)"], pairs[f"__h{word}2(P)"] = function(a), (function(a), function(b))
    for word in ("trunc", "ceil", "floor", "rint"):
        function = getattr(np, word)
        cases[f"h{word}(a)"], pairs[f"h2{word}(P)"] = function(a), (function(a), function(b))
    bits = a.astype(dtype).view(np.uint16)
    cases |= {
        "-a": -a,
        "+a": a,
        "AFTER(a, v = v++)": a,
        f"__low2{name}(P)": a,
        f"__high2{name}(P)": b,
        "__low2float(P)": a,
        "__high2float(P)": b,
        f"__{name}2float(a)": a,
        f"__{name}_as_ushort(a)": bits,
        f"__{name}_as_short(a)": bits.view(np.int16),
        f"__ushort_as_{name}(i + 0x3C00)": (np.arange(COUNT, dtype=np.uint16) + 0x3C00).view(dtype),
        f"__short_as_{name}(-i - 0x1000)": (-np.arange(COUNT, dtype=np.int16) - 0x1000).view(dtype),
        "__shfl_xor(a, 1)": a[np.arange(COUNT) ^ 1],
        "__ldg(mine + 1)": b,
    }
    pairs |= {
        "-P": (-a, -b),
        f"__halves2{name}2(c, a)": (c, a),
        f"__{name}2{name}2(c)": (c, c),
        f"__low2{name}2(P)": (a, a),
        f"__high2{name}2(P)": (b, b),
        f"__lows2{name}2(P, Q)": (a, b),
        f"__highs2{name}2(P, Q)": (b, c),
        "__lowhigh2highlow(P)": (b, a),
        f"__{name}22float2(P)": (a, b),
    }
    return cases, pairs


def check_with_pairs(target, engine, name, inputs, cases, pairs):
    for expression, (low, high) in pairs.items():
        cases |= {f"({expression}).x": low, f"({expression}).y": high}
    defines = [f"-DPAIR=make_{name}2"]
    spelled = {
        f"float({expression})".replace("P", "PAIR(a, b)").replace("Q", "PAIR(b, c)"): values
        for expression, values in cases.items()
    }
    check(target, engine, KINDS[name][0], inputs, spelled, options=defines)


@pytest.mark.parametrize("target", TARGETS)
def test_half_operations(engine, target):
    inputs = operands(np.float16)
    a, b, c = inputs.astype(float)
    cases, pairs = shared_cases("half", np.float16, a, b, c)

    def saturated(x):
        return np.where(x < 0, 0, np.where(x > 1, 1, x))

    # A double holds a product of halves exactly, and enough of the sum to round it to a half.
    fused = (a * b + c).astype(np.float16), (b * c + b).astype(np.float16)
    cases |= {"__hfma(a, b, c)": fused[0], "__hfma_sat(a, b, c)": saturated(fused[0])}
    pairs |= {"__hfma2(P, Q, __lowhigh2highlow(Q))": fused}
    pairs |= {"__hfma2_sat(P, Q, __lowhigh2highlow(Q))": tuple(map(saturated, fused))}
    for word in ("add", "sub", "mul"):
        cases[f"__h{word}_sat(a, b)"] = saturated(cases[f"__h{word}(a, b)"])
        pairs[f"__h{word}2_sat(P, Q)"] = tuple(map(saturated, pairs[f"__h{word}2(P, Q)"]))
    cases["__clamp_01(a)"] = saturated(a)
    cases["__hadd_rn(__hmul_rn(c, a), b)"] = inputs[2] * inputs[0] + inputs[1]
    for load in ("__ldca", "__ldcg", "__ldcs"):
        cases[f"{load}(mine + 2)"], pairs[f"AFTER(Q, v = {load}(&v))"] = c, (b, c)

    for word in RELATIONS:
        cases[f"__hb{word}u2(P, Q)"] = cases[f"__hb{word}2(P, Q)"]
    for x, y, equal, less, greater in [
        ("a", "b", a == b, a < b, a > b),
        ("P", "Q", (a == b) & (b == c), (a < b) & (b < c), (a > b) & (b > c)),
    ]:
        outcomes = zip(RELATIONS.values(), (equal, ~equal, less, ~greater, greater, ~less), strict=True)
        cases |= {f"{x} {sign} {y}": outcome for sign, outcome in outcomes}

    for word, dtype in INTEGERS.items():
        outside = ~((a > np.iinfo(dtype).min - 1) & (a < np.iinfo(dtype).max + 1))
        whole = (np.arange(COUNT) * 71 - 3000).astype(dtype)
        for mode in ("rn", "rz", "rd", "ru"):
            cases[f"__half2{word}_{mode}(a)"] = np.ma.array(np.trunc(a) + 0.0, mask=outside)
            cases[f"__{word}2half_{mode}(int(i) * 71 - 3000)"] = whole.astype(np.float16)
    check_with_pairs(target, engine, "half", inputs, cases, pairs)


def test_bfloat16_operations(engine):
    inputs = operands(bfloat16)
    a, b, c = inputs.astype(float)
    cases, pairs = shared_cases("bfloat16", bfloat16, a, b, c)
    cases["__hfma(a, b, c)"] = (a * b + c).astype(np.float32).astype(bfloat16)
    for word, sign in RELATIONS.items():
        joined = np.logical_or if word == "ne" else np.logical_and
        cases[f"a {sign} b"] = cases[f"__h{word}(a, b)"]
        cases[f"P {sign} Q"] = joined(*pairs[f"__h{word}2(P, Q)"])
        cases[f"__hb{word}u2(P, Q)"] = joined(*pairs[f"__h{word}u2(P, Q)"])
    for sign in ARITHMETIC:
        cases[f"hip_bfloat16(float(a)) {sign} hip_bfloat16(float(b))"] = cases[f"a {sign} b"]
    check_with_pairs("gfx950", engine, "bfloat16", inputs, cases, pairs)


@pytest.mark.parametrize("name, target", [("half", "gfx942"), ("half", "gfx1100"), ("bfloat16", "gfx942")])
def test_functions_give_a_neighbour_of_the_true_value(engine, name, target):
    c_type, dtype = KINDS[name]
    inputs = operands(dtype)
    forms = ("h{}(a)", f"h2{{}}(make_{name}2(b, a)).y")
    expressions = [f"float({form.format(function)})" for function in FUNCTIONS for form in forms]
    results = evaluate(target, engine, c_type, inputs, expressions).reshape(len(FUNCTIONS), 2, COUNT)
    for (word, function), found in zip(FUNCTIONS.items(), results, strict=True):
        true = function(inputs[0].astype(float))
        nearest = true.astype(dtype).astype(float)
        bound = 0.51 * np.maximum(abs(true) * float(finfo(dtype).eps), float(finfo(dtype).smallest_subnormal))
        assert ((found == nearest) | (abs(found - true) <= bound) | np.isnan(found) & np.isnan(true)).all(), (
            word
        )


@pytest.mark.parametrize("target", TARGETS)
def test_conversions_from_float(engine, target):
    random = np.random.default_rng(3)
    a, b = (random.normal(size=(2, COUNT)) * 2.0 ** random.integers(-27, 18, (2, COUNT))).astype(np.float32)
    a[: len(SPECIALS) + 5] = [*SPECIALS, 65520, -65520, 1 + 2**-11, 1 + 2**-8, 1 + 3 * 2**-8]
    nearest = a.astype(np.float16)
    down = np.where(nearest > a, np.nextafter(nearest, np.float16(-np.inf)), nearest)
    up = np.where(nearest < a, np.nextafter(nearest, np.float16(np.inf)), nearest)
    small = np.arange(COUNT) % 7
    cases = {
        **dict.fromkeys(
            ["__half(a)", "__float2half(a)", "__float2half_rn(a)", "__float2half2_rn(a).y"], nearest
        ),
        "__float2half_rd(a)": down,
        "__float2half_ru(a)": up,
        "__float2half_rz(a)": np.where(a < 0, up, down),
        "__floats2half2_rn(a, b).x": nearest,
        "__float22half2_rn(make_float2(a, b)).y": b.astype(np.float16),
        "__half(a * (1 + 0x1p-40))": (a.astype(float) * (1 + 2**-40)).astype(np.float16),
        **dict.fromkeys(
            ["__float2bfloat16(a)", "__double2bfloat16(a)", "hip_bfloat16(a)"], a.astype(bfloat16)
        ),
        "hip_bfloat16(a, hip_bfloat16::truncate)": (a.view(np.uint32) & 0xFFFF_0000).view(np.float32),
        "__double2bfloat16(1 + 0x1p-8 + 0x1p-40 * (i % 7))": 1 + 2**-7 * (small > 0),
        "__hip_bfloat16(0x40400000 + i % 7)": 0x4000_0000 + 0x80_0000 * (small > 0),
        "amd_mixed_dot(__half2(i % 7, 3), __half2(2, 5), i, i & 1)": 2 * small + 15 + np.arange(COUNT),
    }
    if target == "gfx1100":  # Its dot product is not exact even on small integers.
        cases.popitem()
    check(target, engine, "float", (a, b, b), {f"float({text})": values for text, values in cases.items()})
