import functools
import math
from fractions import Fraction

import pytest
from support.floats import DOWN, NEAREST, TOWARD_ZERO, UP, Case, check, rounded


def same(x):
    return x


def unary(names, reference=same):
    """The mnemonic ends in the result's type and the source's."""
    return [Case(name, name.split("_")[-2], (name.split("_")[-1],), reference) for name in names.split()]


def pairs(names, reference=same, **options):
    cases = []
    for name in names.split():
        *_, result, source = name.removesuffix("_e64").split("_")
        cases.append(
            Case(name, result + "x2", (source,) * 2, lambda a, b: (reference(a), reference(b)), **options)
        )
    return cases


def saturated(low, high, whole=math.trunc):
    return lambda x: 0 if x != x else low if x < low else high if x > high else whole(x)


def byte_inserted(rounding):
    to_byte = saturated(0, 255, [round, math.ceil, math.floor, math.trunc][rounding])
    return lambda x, place, old: old & ~(255 << place % 4 * 8) | to_byte(x) << place % 4 * 8


@functools.cache
def rounded_by_mode(rounding):
    return [
        *unary("v_cvt_f16_f32 v_cvt_f32_f64 v_cvt_f32_i32 v_cvt_f32_u32 v_cvt_f16_i16 v_cvt_f16_u16"),
        *unary("v_cvt_f64_f32 v_cvt_f32_f16"),
        *pairs("v_cvt_pk_f16_f32"),
        *pairs("v_cvt_pkrtz_f16_f32", lambda x: rounded(x, "f16", TOWARD_ZERO)),
        Case("v_cvt_pk_u8_f32", "u32", ("f32", "u32", "u32"), byte_inserted(rounding)),
    ]


@pytest.mark.parametrize("rounding", [NEAREST, UP, DOWN, TOWARD_ZERO])
def test_conversions_round_as_mode_says(wave, rounding):
    check(wave, [case._replace(target="gfx950") for case in rounded_by_mode(rounding)], rounding)


def test_conversions_flush_as_mode_says(wave):
    check(wave, [case._replace(target="gfx950") for case in rounded_by_mode(NEAREST)], flush=True)


def test_bfloat_pairs_round_to_nearest_whatever_mode_says(wave):
    check(wave, pairs("v_cvt_pk_bf16_f32", lambda x: rounded(x, "bf16")), TOWARD_ZERO)


def bound_for_nan(whole):
    convert = saturated(-(2**31), 2**31 - 1, whole)
    return lambda x: convert(math.copysign(math.inf, x) if x != x else x)


def normalized(low, highest):
    return lambda x: 0 if x != x else round(Fraction(max(low, min(x, 1))) * highest)


def packed_halves(*halves):
    return tuple(bits | 0x200 if bits & 0x7FFF > 0x7C00 else bits for bits in halves)


I16, U16 = saturated(-32768, 32767), saturated(0, 65535)
SIGNED_NORM, UNSIGNED_NORM = normalized(-1, 32767), normalized(0, 65535)
OTHERS = [
    *unary("s_cvt_f16_f32 s_cvt_f32_f16 s_cvt_f32_i32 s_cvt_f32_u32 v_cvt_f32_bf16"),
    *unary("v_cvt_f64_i32 v_cvt_f64_u32 v_cvt_u32_u16 v_cvt_i32_i16"),
    Case("s_cvt_hi_f32_f16", "f32", ("f16x2",), lambda pair: pair[1]),
    *(Case(f"v_cvt_f32_ubyte{n}", "f32", ("u32",), lambda x, n=n: x >> 8 * n & 255) for n in range(4)),
    Case("v_cvt_off_f32_i4", "f32", ("u32",), lambda x: ((x + 8) % 16 - 8) / 16),
    *pairs("v_cvt_pk_rtz_f16_f32 s_cvt_pk_rtz_f16_f32", lambda x: rounded(x, "f16", TOWARD_ZERO)),
    *pairs("v_cvt_pk_f16_f32", lambda x: min(-x, 1) if x < 0 else 0.0, operands="-{0}, -{1} clamp"),
    *unary("v_cvt_i32_f32 s_cvt_i32_f32 v_cvt_i32_f64", saturated(-(2**31), 2**31 - 1)),
    *unary("v_cvt_u32_f32 s_cvt_u32_f32 v_cvt_u32_f64", saturated(0, 2**32 - 1)),
    *unary("v_cvt_i16_f16", I16),
    *unary("v_cvt_u16_f16", U16),
    *unary("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32", bound_for_nan(math.floor)),
    *unary("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32", bound_for_nan(lambda x: (2 * Fraction(x) + 1) // 2)),
    *pairs("v_cvt_pk_i16_f32 v_cvt_pk_i16_i32", I16),
    *pairs("v_cvt_pk_u16_f32 v_cvt_pk_u16_u32", U16),
    *unary("v_cvt_norm_i16_f16", SIGNED_NORM),
    *unary("v_cvt_norm_u16_f16", UNSIGNED_NORM),
    *pairs("v_cvt_pknorm_i16_f16 v_cvt_pknorm_i16_f32", SIGNED_NORM),
    *pairs("v_cvt_pk_norm_i16_f16 v_cvt_pk_norm_i16_f32", SIGNED_NORM),
    *pairs("v_cvt_pknorm_u16_f16 v_cvt_pknorm_u16_f32", UNSIGNED_NORM),
    *pairs("v_cvt_pk_norm_u16_f16 v_cvt_pk_norm_u16_f32", UNSIGNED_NORM),
    Case("v_cvt_pkaccum_u8_f32", "u32", ("f32", "u32", "u32"), byte_inserted(NEAREST), "{0}, {1}"),
    Case("v_pack_b32_f16", "u16x2", ("u16", "u16"), packed_halves),
    Case("v_pack_b32_f16", "u16x2", ("u32", "u16"), lambda a, b: packed_halves(a >> 16, b ^ 0x8000),
         "{0}, -{1} op_sel:[1,0,0]"),
]  # fmt: skip


def test_the_other_conversions(wave):
    check(wave, OTHERS)
