"""Integer sums, products and ordering, against Python's exact integers."""

import numpy as np
import pytest
from support.integer_cases import (
    awkward_numbers,
    check_scalar,
    check_vector,
    elements,
    joined,
    nonzero,
    saturated,
    wrapped,
)

from lanewise.errors import UnsupportedError


def carried(exact):
    return exact, not 0 <= exact < 2**32


def overflowed(exact):
    return exact, not -(2**31) <= exact < 2**31


def bit_64(exact):
    return exact, exact >> 64 & 1


def dot(first, second=None):
    def reference(a, b, total):
        return total + sum(
            x * y for x, y in zip(elements(a, first), elements(b, second or first), strict=True)
        )

    return reference


def halves(operation, kind, fit=wrapped):
    def reference(*sources):
        columns = zip(*(elements(source, kind) for source in sources), strict=True)
        return joined([fit(operation(*column), kind) for column in columns], 16)

    return reference


def packed_rows(table, fit=wrapped):
    for names, operation, count in table:
        for name in names.split():
            yield name, halves(operation, name[-3:], fit), "u32 " * (1 + count)


def sum_then(pick, kind):
    return lambda a, b, c: pick(saturated(a + b, kind), c)


def both_signs(stem, *sizes):
    return " ".join(f"{stem}_{sign}{size}" for sign in "ui" for size in sizes)


# fmt: off
SATURATING = [
    (both_signs("v_add", 16, 32) + " " + both_signs("v_add_nc", 16, 32), lambda a, b: a + b),
    (both_signs("v_sub", 16, 32) + " " + both_signs("v_sub_nc", 16, 32), lambda a, b: a - b),
    ("v_add_nc_u64", lambda a, b: a + b),
    ("v_sub_nc_u64", lambda a, b: a - b),
    ("v_mad_nc_u64_u32", lambda a, b, c: a * b + c, "u64 u32 u32 u64"),
    ("v_mad_nc_i64_i32", lambda a, b, c: a * b + c, "i64 i32 i32 i64"),
    ("v_subrev_u16 v_subrev_u32 v_subrev_nc_u32", lambda a, b: b - a),
    ("v_add_co_u32", lambda a, b: carried(a + b)),
    ("v_sub_co_u32", lambda a, b: carried(a - b)),
    ("v_subrev_co_u32", lambda a, b: carried(b - a)),
    ("v_addc_co_u32 v_add_co_ci_u32", lambda a, b, c: carried(a + b + c), "T T T u1"),
    ("v_subb_co_u32 v_sub_co_ci_u32", lambda a, b, c: carried(a - b - c), "T T T u1"),
    ("v_subbrev_co_u32 v_subrev_co_ci_u32", lambda a, b, c: carried(b - a - c), "T T T u1"),
    (both_signs("v_mad", 16) + " " + both_signs("v_mad_legacy", 16), lambda a, b, c: a * b + c),
    ("v_mad_u32_u16", lambda a, b, c: a * b + c, "u32 u16 u16 u32"),
    ("v_mad_i32_i16", lambda a, b, c: a * b + c, "i32 i16 i16 i32"),
    ("v_mad_u32_u24", lambda a, b, c: a * b + c, "u32 u24 u24 u32"),
    ("v_mad_i32_i24", lambda a, b, c: a * b + c, "i32 i24 i24 i32"),
    ("v_mul_u32_u24", lambda a, b: a * b, "u32 u24 u24"),
    ("v_mul_i32_i24", lambda a, b: a * b, "i32 i24 i24"),
    ("v_mad_u64_u32 v_mad_co_u64_u32", lambda a, b, c: bit_64(a * b + c), "u64 u32 u32 u64"),
    ("v_mad_i64_i32 v_mad_co_i64_i32", lambda a, b, c: bit_64(a * b + c), "i64 i32 i32 i64"),
    ("v_dot2_u32_u16", dot("u16"), "u32 u32 u32 u32"),
    ("v_dot2_i32_i16", dot("i16"), "i32 u32 u32 i32"),
    ("v_dot4_u32_u8", dot("u8")),
    ("v_dot4_i32_i8", dot("i8")),
    ("v_dot4_i32_iu8", dot("u8")),
    ("v_dot8_u32_u4", dot("u4")),
    ("v_dot8_i32_i4", dot("i4")),
    ("v_dot8_i32_iu4", dot("u4")),
]
WRAPPING = [
    ("v_add3_u32", lambda a, b, c: a + b + c),
    ("v_xad_u32", lambda a, b, c: (a ^ b) + c),
    ("v_add_lshl_u32", lambda a, b, c: (a + b) * 2 ** (c % 32)),
    ("v_lshl_add_u32", lambda a, b, c: a * 2 ** (b % 32) + c),
    ("v_lshl_add_u64", lambda a, b, c: a * 2 ** (b % 8) + c, "T T u32 T"),
    ("v_mul_lo_u16 v_mul_lo_u32 v_mul_u64", lambda a, b: a * b),
    ("v_mad_u32", lambda a, b, c: a * b + c),
    *((f"v_add_{pick.__name__}_{kind}", sum_then(pick, kind))
      for pick in (min, max) for kind in ("u32", "i32")),
    ("v_mul_hi_u32 v_mul_hi_i32", lambda a, b: a * b // 2**32),
    ("v_mul_hi_u32_u24", lambda a, b: a * b // 2**32, "u32 u24 u24"),
    ("v_mul_hi_i32_i24", lambda a, b: a * b // 2**32, "i32 i24 i24"),
    (both_signs("v_min", 16, 32, 64), lambda a, b: min(a, b)),
    (both_signs("v_max", 16, 32, 64), lambda a, b: max(a, b)),
    (both_signs("v_min3", 16, 32), lambda a, b, c: min(a, b, c)),
    (both_signs("v_max3", 16, 32), lambda a, b, c: max(a, b, c)),
    (both_signs("v_med3", 16, 32), lambda a, b, c: sorted([a, b, c])[1]),
    (both_signs("v_minmax", 32), lambda a, b, c: max(min(a, b), c)),
    (both_signs("v_maxmin", 32), lambda a, b, c: min(max(a, b), c)),
]
PACKED_SATURATING = [
    (both_signs("v_pk_add", 16), lambda a, b: a + b, 2),
    (both_signs("v_pk_sub", 16), lambda a, b: a - b, 2),
    (both_signs("v_pk_mad", 16), lambda a, b, c: a * b + c, 3),
]
PACKED_WRAPPING = [
    ("v_pk_mul_lo_u16", lambda a, b: a * b, 2),
    (both_signs("v_pk_min", 16), min, 2),
    (both_signs("v_pk_max", 16), max, 2),
    (both_signs("v_pk_min3", 16), min, 3),
    (both_signs("v_pk_max3", 16), max, 3),
    *((f"v_pk_add_{pick.__name__}_{kind}", sum_then(pick, kind), 3)
      for pick in (min, max) for kind in ("u16", "i16")),
    ("v_pk_lshlrev_b16", lambda a, b: b * 2 ** (a % 16), 2),
    ("v_pk_lshrrev_b16 v_pk_ashrrev_i16", lambda a, b: b // 2 ** (a % 16), 2),
]
SCALAR = [
    ("s_add_u32 s_add_co_u32", lambda a, b: carried(a + b)),
    ("s_sub_u32 s_sub_co_u32", lambda a, b: carried(a - b)),
    ("s_addc_u32 s_add_co_ci_u32", lambda a, b, c: carried(a + b + c), "T T T u1"),
    ("s_subb_u32 s_sub_co_ci_u32", lambda a, b, c: carried(a - b - c), "T T T u1"),
    ("s_add_i32 s_add_co_i32", lambda a, b: overflowed(a + b)),
    ("s_sub_i32 s_sub_co_i32", lambda a, b: overflowed(a - b)),
    ("s_add_nc_u64", lambda a, b: a + b),
    ("s_sub_nc_u64", lambda a, b: a - b),
    ("s_lshl1_add_u32", lambda a, b: carried(2 * a + b)),
    ("s_lshl2_add_u32", lambda a, b: carried(4 * a + b)),
    ("s_lshl3_add_u32", lambda a, b: carried(8 * a + b)),
    ("s_lshl4_add_u32", lambda a, b: carried(16 * a + b)),
    ("s_mul_i32 s_mul_u64", lambda a, b: a * b),
    ("s_mul_hi_u32 s_mul_hi_i32", lambda a, b: a * b // 2**32),
    ("s_abs_i32", nonzero(lambda a: abs(a))),
    ("s_absdiff_i32", nonzero(lambda a, b: abs(wrapped(a - b, "i32")))),
    ("s_min_u32 s_min_i32", lambda a, b: (min(a, b), a < b)),
    ("s_max_u32 s_max_i32", lambda a, b: (max(a, b), a >= b)),
]
# fmt: on


def test_vector_results_wrap(wave):
    check_vector(wave, [*SATURATING, *WRAPPING, *packed_rows(PACKED_SATURATING + PACKED_WRAPPING)])


def test_clamp_saturates_the_exact_result(wave):
    check_vector(wave, [*SATURATING, *packed_rows(PACKED_SATURATING, saturated)], modifier="clamp")


def test_scalar_results_and_scc(wave):
    check_scalar(wave, SCALAR)


@pytest.mark.parametrize("first, second", ["iu", "ui", "ii"])
def test_neg_lo_makes_a_factor_of_a_dot_product_signed(wave, first, second):
    rows = [(f"v_dot{32 // size}_i32_iu{size}", dot(f"{first}{size}", f"{second}{size}")) for size in (8, 4)]
    check_vector(wave, rows, modifier=f"neg_lo:[{int(first == 'i')},{int(second == 'i')},0] clamp")


def test_short_dot_products_add_to_their_destination(wave):
    a, b, total = awkward_numbers(3, 64).astype(np.uint32)
    kinds = {"v_dot2c_i32_i16": "i16", "v_dot4c_i32_i8": "i8", "v_dot8c_i32_i4": "i4"}
    results = wave.run_each([f"{name} v2, v0, v1" for name in kinds], v0=a, v1=b, v2=total)
    for kind, after in zip(kinds.values(), results, strict=True):
        exact = map(dot(kind), a.tolist(), b.tolist(), total.tolist())
        assert after.v2.tolist() == [value % 2**32 for value in exact]


@pytest.mark.parametrize("target, add", [("gfx942", "s_addk_i32"), ("gfx1201", "s_addk_co_i32")])
def test_a_short_immediate_is_sign_extended(wave, target, add):
    added, multiplied = wave.run_each(
        [f"{add} s0, 0xfffe", "s_mulk_i32 s0, 0xfffe"], target=target, s0=[5, 2**31]
    )
    assert (added.s0.tolist(), added.scc.tolist()) == ([3, 2**31 - 2], [0, 1])
    assert (multiplied.s0.tolist(), multiplied.scc.tolist()) == ([2**32 - 10, 0], [0, 0])


def test_a_carry_chain_adds_64_bits_in_place(wave):
    a, b = awkward_numbers(2, 64)
    after = wave.run("v_add_co_u32 v0, vcc, v0, v2\nv_addc_co_u32 v1, vcc, v1, v3, vcc", v0=a, v2=b)
    np.testing.assert_array_equal(after.pair("v0"), a + b)


@pytest.mark.parametrize(
    "target, expected",
    [
        ("gfx942", {
            "v_pk_sub_u16 v2, v0, v1 op_sel:[1,0] op_sel_hi:[0,1]": 0x0008_0027,
            "v_pk_add_u16 v2, v0, 1 op_sel_hi:[1,0]": 0x0029_000B,
            "v_pk_add_i16 v2, v0, -1": 0x0027_0009,
            "v_mad_u16 v2, v0, v1, v0 op_sel:[1,1,0,1]": 0x005A_BBBB,
            "v_mad_u32_u16 v2, v0, v1, 1 op_sel:[1,0,0,0]": 41,
            "v_add_u16 v2, -1, v0": 9,
        }),
        ("gfx1100", {
            "v_add_nc_u16 v2.h, v0.l, v1.h": 0x000C_BBBB,
            "v_mul_lo_u16 v2.l, v0.h, v1.h": 0xAAAA_0050,
            "v_lshlrev_b16 v2.l, v1.h, v0.h": 0xAAAA_00A0,
            "v_alignbit_b32 v2, v1, v0, v1.h": 0x400A_0002,
        }),
    ],
)  # fmt: skip
def test_halves_are_chosen_for_each_operand(wave, target, expected):
    results = wave.run_each(list(expected), target=target, v0=40 << 16 | 10, v1=2 << 16 | 1, v2=0xAAAA_BBBB)
    assert {text: after.v2[0] for text, after in zip(expected, results, strict=True)} == expected


@pytest.mark.parametrize(
    "text, cause",
    [
        ("v_pk_add_u16 v2, v0, v1 neg_lo:[1,0]", "neg_lo"),
        ("v_pk_mul_lo_u16 v2, v0, v1 clamp", "output modifier"),
        ("v_dot4_i32_i8 v2, v0, v1, v2 neg_hi:[1,0,0]", "neg_hi"),
        ("v_alignbit_b32 v2, v0, v1, v2 op_sel:[1,0,0,0]", "op_sel on src0"),
        ("v_mad_u32_u16 v2, v0, v1, v2 op_sel:[0,0,1,0]", "op_sel on src2"),
        ("v_mad_i32_i16 v2, v0, v1, v2 op_sel:[0,0,0,1]", "op_sel on dst"),
        ("v_pack_b32_f16 v2, v0, v1 op_sel:[0,0,1]", "op_sel on dst"),
        ("v_cvt_pk_fp8_f32 v2, v0, v1 op_sel:[0,1,1]", "op_sel on src1"),
        ("v_lshl_add_u64 v[2:3], v[0:1], 5, v[2:3]", "a shift above 4"),
    ],
)
def test_a_modifier_whose_effect_is_unknown_is_refused(wave, text, cause):
    with pytest.raises(UnsupportedError, match=cause):
        wave.run(text)
