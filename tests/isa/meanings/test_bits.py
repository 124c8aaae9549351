"""Logic, shifts, fields and counts, against Python integers and strings of binary digits."""

import numpy as np
import pytest
from support.integer_cases import awkward_numbers, check_scalar, check_vector, nonzero, wrapped

LOGIC = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "nand": lambda a, b: ~a | ~b,
    "nor": lambda a, b: ~a & ~b,
    "xnor": lambda a, b: a ^ ~b,
    **dict.fromkeys(["andn2", "and_not1"], lambda a, b: a & ~b),
    **dict.fromkeys(["orn2", "or_not1"], lambda a, b: a | ~b),
}
LOGIC_ON_EXEC = LOGIC | {
    **dict.fromkeys(["andn1", "and_not0"], lambda a, b: ~a & b),
    **dict.fromkeys(["orn1", "or_not0"], lambda a, b: ~a | b),
}


def digits(value, size):
    """The highest first."""
    return format(value % 2**size, f"0{size}b")


def quads(value, size):
    return [digits(value, size)[start : start + 4] for start in range(0, size, 4)]


def field(value, start, width, sign):
    return wrapped(value // 2**start, f"{sign}{width}") if width else 0


def first_unlike_the_sign(text):
    return text.find("1" if text[0] == "0" else "0")


def vector_rows(n):
    yield f"v_lshlrev_b{n}", lambda a, b: b * 2 ** (a % n), f"T u{min(n, 32)} T"
    yield f"v_lshrrev_b{n} v_ashrrev_i{n}", lambda a, b: b // 2 ** (a % n), f"T u{min(n, 32)} T"
    if n < 64:
        yield f"v_not_b{n}", lambda a: -1 - a
        yield from ((f"v_{name}_b{n}", LOGIC[name]) for name in ("and", "or", "xor"))


# fmt: off
VECTOR = [
    *vector_rows(16), *vector_rows(32), *vector_rows(64),
    ("v_xnor_b32", LOGIC["xnor"]),
    ("v_or3_b32", lambda a, b, c: a | b | c),
    ("v_xor3_b32", lambda a, b, c: a ^ b ^ c),
    ("v_and_or_b32", lambda a, b, c: (a & b) | c),
    ("v_lshl_or_b32", lambda a, b, c: a * 2 ** (b % 32) | c),
    ("v_bfi_b32", lambda a, b, c: c ^ (a & (b ^ c))),
    ("v_alignbit_b32", lambda a, b, c: (a * 2**32 + b) // 2 ** (c % 32)),
    ("v_alignbyte_b32", lambda a, b, c: (a * 2**32 + b) // 256 ** (c % 4)),
    ("v_bfe_u32", lambda a, b, c: field(a, b % 32, c % 32, "u")),
    ("v_bfe_i32", lambda a, b, c: field(a, b % 32, c % 32, "i")),
    ("v_bfm_b32", lambda a, b: int("0" + "1" * (a % 32) + "0" * (b % 32), 2)),
    ("v_bfrev_b32", lambda a: int(digits(a, 32)[::-1], 2)),
    ("v_bcnt_u32_b32", lambda a, b: a.bit_count() + b),
    ("v_ffbl_b32 v_ctz_i32_b32", lambda a: digits(a, 32)[::-1].find("1")),
    ("v_ffbh_u32 v_clz_i32_u32", lambda a: digits(a, 32).find("1")),
    ("v_ffbh_i32 v_cls_i32", lambda a: first_unlike_the_sign(digits(a, 32))),
    ("v_prng_b32", lambda a: 2 * a if a < 2**31 else 2 * a ^ 0xC5),
]


def scalar_rows(n):
    def within(operation):
        return nonzero(lambda a, b: operation(a, b) % 2**n)

    return [
        *[(f"s_{name}_b{n}", within(operation)) for name, operation in LOGIC.items()],
        (f"s_not_b{n}", nonzero(lambda a: 2**n - 1 - a)),
        (f"s_lshl_b{n}", within(lambda a, b: a * 2 ** (b % n)), "T T u32"),
        (f"s_lshr_b{n} s_ashr_i{n}", within(lambda a, b: a // 2 ** (b % n)), "T T u32"),
        (f"s_bfe_u{n}", within(lambda a, b: field(a, b % n, b // 2**16 % 128, "u")), "T T u32"),
        (f"s_bfe_i{n}", within(lambda a, b: field(a, b % n, b // 2**16 % 128, "i")), "T T u32"),
        (f"s_bfm_b{n}", lambda a, b: int("0" + "1" * (a % n) + "0" * (b % n), 2), "T u32 u32"),
        (f"s_bitset0_b{n}", lambda a, old: old - (old & 2 ** (a % n)), f"T u32 d{n}"),
        (f"s_bitset1_b{n}", lambda a, old: old | 2 ** (a % n), f"T u32 d{n}"),
        (f"s_bitcmp0_b{n}", lambda a, b: (0, digits(a, n)[-1 - b % n] == "0"), "u0 T u32"),
        (f"s_bitcmp1_b{n}", lambda a, b: (0, digits(a, n)[-1 - b % n] == "1"), "u0 T u32"),
        (f"s_brev_b{n}", lambda a: int(digits(a, n)[::-1], 2)),
        (f"s_wqm_b{n}", nonzero(lambda a: int("".join(max(quad) * 4 for quad in quads(a, n)), 2))),
        (f"s_quadmask_b{n}", nonzero(lambda a: int("".join(map(max, quads(a, n))), 2))),
        (f"s_bcnt0_i32_b{n}", nonzero(lambda a: digits(a, n).count("0")), "i32 T"),
        (f"s_bcnt1_i32_b{n}", nonzero(lambda a: digits(a, n).count("1")), "i32 T"),
        (f"s_ff0_i32_b{n}", lambda a: digits(a, n)[::-1].find("0"), "i32 T"),
        (f"s_ff1_i32_b{n} s_ctz_i32_b{n}", lambda a: digits(a, n)[::-1].find("1"), "i32 T"),
        (f"s_flbit_i32_b{n} s_clz_i32_u{n}", lambda a: digits(a, n).find("1"), "i32 T"),
    ]


SCALAR = [
    *scalar_rows(32), *scalar_rows(64),
    ("s_flbit_i32 s_cls_i32", lambda a: first_unlike_the_sign(digits(a, 32))),
    ("s_flbit_i32_i64 s_cls_i32_i64", lambda a: first_unlike_the_sign(digits(a, 64)), "i32 T"),
    ("s_sext_i32_i8", lambda a: a, "i32 i8"),
    ("s_sext_i32_i16", lambda a: a, "i32 i16"),
    ("s_bitreplicate_b64_b32", lambda a: int("".join(2 * digit for digit in digits(a, 32)), 2), "u64 u32"),
]
# fmt: on


def test_vector_results(wave):
    check_vector(wave, VECTOR)


def test_scalar_results_and_scc(wave):
    check_scalar(wave, SCALAR)


def test_bitop3_gives_back_its_table_from_the_eight_combinations(wave):
    tables = [0, 255, 0x96, 0xCA, 0xE8, *(1 << bit for bit in range(8)), *range(3, 256, 23)]
    lines = [f"v_bitop3_b32 v{4 + place}, v0, v1, v2 bitop3:{table}" for place, table in enumerate(tables)]
    lines.append("v_bitop3_b16 v3, v0, v1, v2 bitop3:0x1b")
    after = wave.run(
        "\n".join(lines), target="gfx950", v0=0xF0F0_F0F0, v1=0xCCCC_CCCC, v2=0xAAAA_AAAA, v3=2**31
    )
    assert [getattr(after, f"v{4 + place}")[0] for place in range(len(tables))] == [
        t * 0x01010101 for t in tables
    ]
    assert after.v3[0] == 0x8000_1B1B


@pytest.mark.parametrize(
    "target, wave_size, size",
    [("gfx942", 64, 64), ("gfx1100", 64, 64), ("gfx1201", 32, 32), ("gfx1100", 64, 32)],
)
def test_logic_on_exec(wave, target, wave_size, size):
    spelt_here = [
        name for name in LOGIC_ON_EXEC if not name[-1].isdigit() or ("_" in name) == (target != "gfx942")
    ]
    forms = [(name, "saveexec") for name in spelt_here]
    forms += [(name, "wrexec") for name in spelt_here if name.startswith(("andn", "and_"))]
    sources, masks = awkward_numbers(2, 64)
    masks &= np.uint64(2**wave_size - 1)
    sources[:4], masks[:4] = [0, 0, 2**64 - 1, 2**64 - 1], [0, 2**wave_size - 1] * 2
    # The source is also the destination, as in a compiler's `else`.
    register = "s[0:1]" if size == 64 else "s0"
    lines = [f"s_{name}_{form}_b{size} {register}, {register}" for name, form in forms]
    results = wave.run_each(lines, target=target, wave_size=wave_size, s0=sources, exec=masks)
    touched = np.uint64(2**size - 1)
    for (name, form), line, after in zip(forms, lines, results, strict=True):
        new = LOGIC_ON_EXEC[name](sources, masks) & touched
        np.testing.assert_array_equal(after.exec, new | masks & ~touched, line)
        np.testing.assert_array_equal(after.pair("s0"), masks & touched if form == "saveexec" else new, line)
        np.testing.assert_array_equal(after.scc, new != 0, line)
