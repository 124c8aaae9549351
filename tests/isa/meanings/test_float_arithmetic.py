import functools
import math
from fractions import Fraction

import numpy as np
import pytest
from support.floats import (
    DOWN,
    NEAREST,
    TOWARD_ZERO,
    UP,
    Case,
    Signalling,
    check,
    family,
    flushed,
    fma,
    largest,
    product,
    rounded,
    value_of,
)
from support.wave import UNSET

from lanewise.errors import UnsupportedError

KINDS = ("f16", "f32", "f64")


def ldexp(x, n):
    return x if x == 0 or not math.isfinite(x) else Fraction(x) * Fraction(2) ** max(-3000, min(n, 3000))


@functools.cache
def sums_and_products(rounding):
    return [
        *family("v_add_f16 v_add_f32 v_add_f64", lambda a, b: fma(a, 1, b, rounding)),
        *family("v_mul_f16 v_mul_f32 v_mul_f64", product),
        *family("v_fma_f16 v_fma_f32 v_fma_f64", lambda a, b, c: fma(a, b, c, rounding)),
        *family("v_sub_f32", lambda a, b: fma(b, -1, a, rounding)),
        *(Case(f"v_ldexp_{kind}", kind, (kind, "i16" if kind == "f16" else "n"), ldexp) for kind in KINDS),
    ]


def unfused(a, b, c):
    return fma(rounded(product(a, b), "f16", flush=True), 1, c)


def zero_wins(a, b):
    return product(a, b) if a and b else 0.0


def fma_where_zero_wins(a, b, c):
    return fma(a, b, c) if a and b else 0.0 + c


def lighting(a, b, c):
    unlit = b in (-largest("f32"), -math.inf) or math.isnan(b) or c <= 0 or math.isnan(c)
    return -largest("f32") if unlit else zero_wins(a, b)


OTHER_FORMS = [
    *family("s_add_f16 s_add_f32 v_pk_add_f16 v_pk_add_bf16 v_pk_add_f32", lambda a, b: fma(a, 1, b)),
    *family("v_sub_f16 s_sub_f16 s_sub_f32", lambda a, b: fma(b, -1, a)),
    *family("v_subrev_f16 v_subrev_f32", lambda a, b: fma(a, -1, b)),
    *family("s_mul_f16 s_mul_f32 v_pk_mul_f16 v_pk_mul_bf16 v_pk_mul_f32", product),
    *family("v_fma_legacy_f16 v_pk_fma_f16 v_pk_fma_bf16 v_pk_fma_f32", fma, 3),
    *family(
        "v_fmac_f16 v_fmac_f32 v_fmac_f64 s_fmac_f16 s_fmac_f32 v_pk_fmac_f16", fma, 3, operands="{0}, {1}"
    ),
    *family("v_fmaak_f16 v_fmaak_f32 s_fmaak_f32", lambda a, b: fma(a, b, 3), operands="{0}, {1}, 3.0"),
    *family("v_fmamk_f16 v_fmamk_f32 s_fmamk_f32", lambda a, b: fma(a, 3, b), operands="{0}, 3.0, {1}"),
    *family("v_fmaak_f64", lambda a, b: fma(a, b, 0.1), operands="{0}, {1}, 0.1"),
    *family("v_fmamk_f64", lambda a, b: fma(a, 0.1, b), operands="{0}, 0.1, {1}"),
    *family("v_mad_f16 v_mad_legacy_f16", unfused, flush=True),
    *family("v_mac_f16", unfused, flush=True, operands="{0}, {1}"),
    *family("v_madak_f16", lambda a, b: unfused(a, b, 3), flush=True, operands="{0}, {1}, 3.0"),
    *family("v_madmk_f16", lambda a, b: unfused(a, 3, b), flush=True, operands="{0}, 3.0, {1}"),
    *family("v_mul_legacy_f32 v_mul_dx9_zero_f32", zero_wins),
    *family("v_fma_dx9_zero_f32", fma_where_zero_wins),
    *family("v_fmac_dx9_zero_f32", fma_where_zero_wins, operands="{0}, {1}"),
    *family("v_mullit_f32", lighting),
]


@pytest.mark.parametrize("rounding", [NEAREST, UP, DOWN, TOWARD_ZERO])
def test_sums_and_products_round_once_as_mode_says(wave, rounding):
    check(wave, sums_and_products(rounding), rounding)


def test_mode_flushes_subnormal_sources_and_results(wave):
    check(wave, sums_and_products(NEAREST), flush=True)


def test_the_other_forms_of_sums_and_products(wave):
    check(wave, OTHER_FORMS)


def whole(name, function):
    return family(f"v_{name}_f16 v_{name}_f32 v_{name}_f64 s_{name}_f16 s_{name}_f32", function, 1)


def fraction(kind, below_one):
    return family(
        f"v_fract_{kind}", lambda x: min(Fraction(x) % 1, below_one) if math.isfinite(x) else math.nan
    )


PARTS = [
    *whole("floor", np.floor),
    *whole("ceil", np.ceil),
    *whole("trunc", np.trunc),
    *whole("rndne", np.rint),
    *fraction("f16", 1 - 2**-11),
    *fraction("f32", 1 - 2**-24),
    *fraction("f64", 1 - 2**-53),
    *family("v_frexp_mant_f16 v_frexp_mant_f32 v_frexp_mant_f64", lambda x: math.frexp(x)[0]),
    *(
        Case(f"v_frexp_exp_{result}_{kind}", result, (kind,), lambda x: math.frexp(x)[1])
        for result, kind in zip(("i16", "i32", "i32"), KINDS, strict=True)
    ),
]


def test_whole_numbers_and_the_parts_of_a_float(wave):
    check(wave, PARTS)


def extreme(pick, spreads):
    def of_two(a, b):
        numbers = [x for x in (a, b) if not math.isnan(x)]
        if not numbers or spreads(a) or spreads(b):
            return math.nan
        return pick(numbers, key=lambda x: (x, math.copysign(1, x)))

    return of_two


def in_turn(first, second):
    return lambda a, b, c: second(first(a, b), c)


def median(low):
    def of_three(a, b, c):
        if any(map(math.isnan, (a, b, c))):
            return low(low(a, b), c)
        return sorted((a, b, c), key=lambda x: (x, math.copysign(1, x)))[1]

    return of_three


MIN, MAX = (extreme(pick, lambda x: isinstance(x, Signalling)) for pick in (min, max))
MIN_NUM, MAX_NUM = (extreme(pick, lambda x: False) for pick in (min, max))
MINIMUM, MAXIMUM = (extreme(pick, math.isnan) for pick in (min, max))


def extremes():
    cases = family("v_med3_f16 v_med3_f32", median(MIN))
    cases += family("v_med3_num_f16 v_med3_num_f32", median(MIN_NUM))
    for name, triple, mixed, function, opposite in [
        ("min", "min3", "minmax", MIN, MAX),
        ("max", "max3", "maxmin", MAX, MIN),
        ("min_num", "min3_num", "minmax_num", MIN_NUM, MAX_NUM),
        ("max_num", "max3_num", "maxmin_num", MAX_NUM, MIN_NUM),
        ("minimum", "minimum3", "minimummaximum", MINIMUM, MAXIMUM),
        ("maximum", "maximum3", "maximumminimum", MAXIMUM, MINIMUM),
    ]:
        cases += family(f"v_{name}_f16 v_{name}_f32 v_{name}_f64 v_pk_{name}_f16", function)
        cases += family(f"s_{name}_f16 s_{name}_f32", function) if function not in (MIN, MAX) else []
        cases += family(f"v_{triple}_f16 v_{triple}_f32", in_turn(function, function))
        cases += family(f"v_{mixed}_f16 v_{mixed}_f32", in_turn(function, opposite))
    for name, function in ("min", MIN_NUM), ("max", MAX_NUM):
        cases += family(f"v_pk_{name}_num_bf16", function)
        cases += family(f"v_pk_{name}3_num_f16", in_turn(function, function))
    cases += family("v_pk_minimum3_f16", in_turn(MINIMUM, MINIMUM))
    return cases + family("v_pk_maximum3_f16", in_turn(MAXIMUM, MAXIMUM))


EXTREMES = extremes()


def test_minima_maxima_and_medians(wave):
    check(wave, EXTREMES)


def test_outside_ieee_mode_a_signalling_nan_is_passed_over(wave):
    check(wave, family("v_min_f32", MIN_NUM) + family("v_max_f16", MAX_NUM), ieee_mode=0)


def test_a_signalling_nan_is_quiet_after_arithmetic(wave):
    after = wave.run("v_mul_f32 v2, 1.0, v0\nv_max_f32 v2, v2, v1", v0=0x7F80_0001, v1=3.0)
    assert (after.v2.view(np.float32) == 3).all()


def cube(x, y, z):
    """The face, s, t and the major axis."""
    a, b, c = (flushed(each, "f32") or 0.0 for each in (x, y, z))
    if abs(c) >= abs(a) and abs(c) >= abs(b):
        return (5, -x, -y, 2 * c) if c < 0 else (4, x, -y, 2 * c)
    if abs(b) >= abs(a):
        return (3, x, -z, 2 * b) if b < 0 else (2, x, z, 2 * b)
    return (1, z, -y, 2 * a) if a < 0 else (0, -z, -y, 2 * a)


def test_cube_coordinates(wave):
    names = enumerate(["v_cubeid_f32", "v_cubesc_f32", "v_cubetc_f32", "v_cubema_f32"])
    check(wave, [case for n, name in names for case in family(name, lambda *xyz, n=n: cube(*xyz)[n], 3)])


def clamp(x):
    return min(x, 1) if x > 0 else 0.0


def crossed(a, b):
    return fma(-a[1], 1, b[0]), fma(a[0], 1, -b[0])


UNSET_LOW_HALF = value_of(UNSET, "f16")
CROSSED = "{0}, {1} op_sel:[1,0] op_sel_hi:[0,0] neg_lo:[1,0] neg_hi:[0,1]"
MODIFIERS = [
    *family(
        "v_fma_f16 v_fma_f32 v_fma_f64",
        lambda a, b, c: clamp(fma(-a, abs(b), -abs(c))),
        operands="-{0}, |{1}|, -|{2}| clamp",
    ),
    *family("v_max_f16_e64 v_max_f32_e64 v_max_f64", lambda a: clamp(-a), operands="-{0}, -{0} clamp"),
    *family("v_mul_f16 v_mul_f32 v_mul_f64", lambda a: product(a, -4.0), operands="-4.0, {0}"),
    *family("v_pk_mul_f16", lambda a, b: clamp(product(a, b)), operands="{0}, {1} clamp"),
    *family("v_pk_mul_f16 v_pk_mul_f32", lambda a: product(a, 0.5), operands="{0}, 0.5 op_sel_hi:[1,0]"),
    Case("v_pk_add_f16", "f16x2", ("f16x2",) * 2, crossed, CROSSED),
    Case("v_pk_add_f32", "f32x2", ("f32x2",) * 2, crossed, CROSSED),
    Case("v_mul_f16_sdwa", "f16", ("f16x2",) * 2, lambda a, b: product(-a[1], b[0]),
         "-{0}, {1} dst_sel:WORD_0 src0_sel:WORD_1 src1_sel:WORD_0"),
    Case("v_add_f16_e64", "f16", ("f16x2",) * 2, lambda a, b: fma(a[1], 1, b[0]), "{0}.h, {1}.l", "gfx1100"),
    Case("v_fma_f16", "f16x2", ("f16x2",) * 2, lambda a, b: (UNSET_LOW_HALF, fma(a[1], b[0], b[1])),
         "{0}, {1}, {1} op_sel:[1,0,1,1]"),
]  # fmt: skip


def test_modifiers_constants_and_halves(wave):
    check(wave, MODIFIERS)


def test_output_modifiers_scale_where_mode_allows(wave):
    cases = [
        case
        for text, factor in [("mul:2", 2), ("mul:4", 4), ("div:2", 0.5)]
        for case in family(
            "v_floor_f32_e64", lambda a, k=factor: np.floor(a) * k + 0.0, 1, operands="{0} " + text
        )
    ]
    check(wave, cases, flush=True, ieee_mode=0)


def test_fp16_overflow_mode_clamps_only_finite_results(wave):
    a = np.resize(np.array([60000, -60000, np.inf, 100], np.float16), 64)
    after = wave.run("v_add_f16 v1, v0, v0", v0=a, directives={"fp16_overflow": 1})
    assert after.v1[:4].astype(np.uint16).view(np.float16).tolist() == [65504, -65504, np.inf, 200]


def test_on_gfx9_only_some_16_bit_results_keep_the_high_half(wave):
    """Which they are is as in LLVM's zeroesHigh16BitsOfDest."""
    expected = {
        "v_mac_f16 v2, v0, v1": 0xAAAA_4700,
        "v_mac_f16_e64 v2, v0, -v1": 0xAAAA_C500,
        "v_madak_f16 v2, v0, v1, 1.0": 0xAAAA_4700,
        "v_madmk_f16 v2, v0, 2.0, v1": 0xAAAA_4700,
        "v_fma_f16 v2, v0, v1, v2": 0xAAAA_4700,
        "v_fma_legacy_f16 v2, v0, v1, v2": 0x4700,
        "v_mul_f16 v2, v0, v1": 0x4600,
    }
    results = wave.run_each(list(expected), v0=0x4000, v1=0x4200, v2=0xAAAA_3C00)
    assert {text: after.v2[0] for text, after in zip(expected, results, strict=True)} == expected


def test_a_dot_product_of_halves_ignores_clamp(wave):
    one_and_three, threes = 0x4200_3C00, 0x4200_4200
    after = wave.run("v_dot2_f32_f16 v0, v1, v2, v3 clamp", v1=one_and_three, v2=threes, v3=2.0)
    assert after.v0.view(np.float32)[0] == 14


def test_mode_can_change_between_instructions(wave):
    lines = [
        f"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), {n}\nv_add_f32 v{2 + n}, v0, v1" for n in range(4)
    ]
    after = wave.run("\n".join(lines), v0=-1.0, v1=-1.5 * 2**-24)
    assert [getattr(after, f"v{2 + n}")[0] - 0xBF80_0000 for n in range(4)] == [1, 0, 1, 0]


def test_both_halves_of_a_dual_issue_read_before_either_writes(wave):
    snippet = "v_dual_fmac_f32 v0, v1, v2 :: v_dual_sub_f32 v1, v0, v3"
    after = wave.run(snippet, target="gfx1100", v0=1.0, v1=2.0, v2=3.0, v3=5.0)
    assert (after.v0.view(np.float32)[0], after.v1.view(np.float32)[0]) == (7, -4)


@pytest.mark.parametrize(
    "snippet, directives, reason",
    [
        ("v_rcp_f32 v0, v1", {"float_round_mode_32": 3}, "rounds f32 toward zero"),
        ("v_exp_f16 v0, v1", {"float_round_mode_16_64": 1}, "rounds f16 up"),
        ("v_add_f32_e64 v0, v1, v2 mul:2", {}, "omod"),
        ("v_pk_fmac_f16_e64 v0, -v1, v2", {}, "neg"),
    ],
)
def test_what_is_not_implemented_is_refused(wave, snippet, directives, reason):
    with pytest.raises(UnsupportedError, match=reason):
        wave.run(snippet, directives=directives)
