"""Operations on the bytes and halves of a dword, against Python lists."""

import numpy as np
import pytest
from support.integer_cases import (
    awkward_numbers,
    check_scalar,
    check_vector,
    elements,
    joined,
    saturated,
    wrapped,
)


def permuted(high, low, selectors):
    choices = elements(low, "u8") + elements(high, "u8")
    choices += [255 * (choices[byte] >= 128) for byte in (1, 3, 5, 7)] + [0] + [255] * 243
    return joined([choices[selector] for selector in elements(selectors, "u8")], 8)


def distance(a, b, kind="u8", masked=False):
    return sum(
        abs(x - y) for x, y in zip(elements(a, kind), elements(b, kind), strict=True) if y or not masked
    )


def sliding(kind, masked, fit):
    def reference(window, b, totals):
        sums = [
            distance(window >> 8 * n, b, masked=masked) + total
            for n, total in enumerate(elements(totals, kind, 4))
        ]
        return joined([fit(value, kind) for value in sums], int(kind[1:]))

    return reference


def averaged(a, b, c):
    triples = zip(*(elements(value, "u8") for value in (a, b, c)), strict=True)
    return joined([(x + y + z % 2) // 2 for x, y, z in triples], 8)


def shifted_pair(kind):
    return lambda a, b, c: joined([saturated(value // 2 ** (c % 32), kind) for value in (a, b)], 8)


def test_vector_results(wave):
    rows = [
        ("v_perm_b32", permuted),
        ("v_lerp_u8", averaged, "u32 u32 u32 u32"),
        ("v_sat_pk_u8_i16", lambda a: joined([saturated(x, "u8") for x in elements(a, "i16")], 8), "u16 u32"),
        ("v_sat_pk4_i4_i8", lambda a: joined([saturated(x, "i4") for x in elements(a, "i8")], 4), "u16 u32"),
        ("v_sat_pk4_u4_u8", lambda a: joined([saturated(x, "u4") for x in elements(a, "u8")], 4), "u16 u32"),
        ("v_ashr_pk_i8_i32", shifted_pair("i8")),
        ("v_ashr_pk_u8_i32", shifted_pair("u8")),
    ]
    check_vector(wave, rows)


def test_every_selector_of_a_permutation_from_a_scalar_register(wave):
    high, low = np.random.default_rng(0).integers(0, 2**32, (2, 64), np.uint32)
    selectors = [joined([n, 255 - n, (n + 5) % 16, n // 2], 8) for n in range(32)]
    after = wave.run("v_perm_b32 v2, v0, v1, s0", v0=high, v1=low, s0=selectors)
    pairs = list(zip(high.tolist(), low.tolist(), strict=True))
    assert after.v2.tolist() == [[permuted(*pair, selector) for pair in pairs] for selector in selectors]


def test_op_sel_puts_shifted_bytes_in_the_high_half(wave):
    text = "v_ashr_pk_i8_i32 v2, v0, v1, 2 op_sel:[0,0,0,1]"
    assert wave.run(text, target="gfx950", v0=1000, v1=2**32 - 8, v2=0x1111_2222).v2[0] == 0xFE7F_2222


@pytest.mark.parametrize("modifier, fit", [("", wrapped), ("clamp", saturated)])
def test_sums_of_absolute_differences(wave, modifier, fit):
    dwords = "u32 u32 u32 u32"
    rows = [
        ("v_sad_u8", lambda a, b, c: distance(a, b) + c, dwords),
        ("v_sad_u16", lambda a, b, c: distance(a, b, "u16") + c, dwords),
        ("v_sad_u32", lambda a, b, c: abs(a - b) + c),
        ("v_sad_hi_u8", lambda a, b, c: distance(a, b) * 2**16 + c, dwords),
        ("v_msad_u8", lambda a, b, c: distance(a, b, masked=True) + c, dwords),
        ("v_qsad_pk_u16_u8", sliding("u16", False, fit), "u64 u64 u32 u64"),
        ("v_mqsad_pk_u16_u8", sliding("u16", True, fit), "u64 u64 u32 u64"),
    ]
    check_vector(wave, rows, modifier=modifier)

    window, b, low, high = awkward_numbers(4, 64)
    after = wave.run(
        f"v_mqsad_u32_u8 v[8:11], v[0:1], v2, v[4:7] {modifier}", v0=window, v2=b, v4=low, v6=high
    )
    totals = [joined(pair, 64) for pair in zip(low.tolist(), high.tolist(), strict=True)]
    results = [
        joined(pair, 64) for pair in zip(after.pair("v8").tolist(), after.pair("v10").tolist(), strict=True)
    ]
    assert results == list(map(sliding("u32", True, fit), window.tolist(), b.tolist(), totals))


def test_scalar_packing(wave):
    rows = [
        ("s_pack_ll_b32_b16", lambda a, b: joined([a, b], 16)),
        ("s_pack_lh_b32_b16", lambda a, b: joined([a, b // 2**16], 16)),
        ("s_pack_hl_b32_b16", lambda a, b: joined([a // 2**16, b], 16)),
        ("s_pack_hh_b32_b16", lambda a, b: joined([a // 2**16, b // 2**16], 16)),
    ]
    check_scalar(wave, [(*row, "u32 u32 u32") for row in rows])
