"""Mixed multiply-adds and dot products."""

import numpy as np
from support import exact_formats, matrix_rules
from support.floats import UP, Case, bits_of, check, fma, rounded, value_of
from support.wave import UNSET

UNSET_HALVES = value_of(UNSET, "f16x2")
HALVES_AND_FLOAT = ("f16x2", "f16x2", "f32")
UNSET_BFLOATS = value_of(UNSET, "bf16x2")
BFLOATS_AND_FLOAT = ("bf16x2", "bf16x2", "f32")
PICKED = "-{0}, |{1}|, {2} op_sel:[1,0,0] op_sel_hi:[1,1,0]"


def picked(a, b, c):
    return fma(-a[1], abs(b[0]), c)


def clamp(x):
    return min(x, 1) if x > 0 else 0.0


MIXED = [
    Case("v_fma_mix_f32", "f32", HALVES_AND_FLOAT, picked, PICKED),
    Case("v_fma_mix_f32", "f32", ("f32", "f16x2"), lambda a, c: clamp(fma(a, 0.5, -abs(c[1]))),
         "{0}, 0.5, -|{1}| op_sel:[0,0,1] op_sel_hi:[0,1,1] clamp", "gfx1201"),
    Case("v_fma_mixlo_f16", "f16x2", ("f32",) * 3, lambda *abc: (rounded(fma(*abc), "f32"), UNSET_HALVES[1])),
    Case("v_fma_mixhi_f16", "f16x2", HALVES_AND_FLOAT,
         lambda *abc: (UNSET_HALVES[0], clamp(rounded(picked(*abc), "f32"))), PICKED + " clamp"),
    Case("v_fma_mix_f32_bf16", "f32", BFLOATS_AND_FLOAT, picked, PICKED),
    Case("v_fma_mixlo_bf16", "bf16x2", BFLOATS_AND_FLOAT,
         lambda *abc: (rounded(picked(*abc), "f32"), UNSET_BFLOATS[1]), PICKED),
    Case("v_fma_mixhi_bf16", "bf16x2", ("f32",) * 3,
         lambda *abc: (UNSET_BFLOATS[0], rounded(fma(*abc), "f32"))),
]  # fmt: skip


def test_mixed_multiply_adds(wave):
    check(wave, MIXED)


def test_a_mixed_multiply_add_rounds_as_mode_says(wave):
    check(wave, MIXED[:1], UP)


def summed(target, *formats):
    def dot(a, b, c):
        if target in ("gfx942", "gfx950"):
            return fma(a[1], b[1], rounded(fma(a[0], b[0], c), "f32"))
        step = matrix_rules.gfx1100_step if target == "gfx1100" else matrix_rules.gfx1201_step
        return value_of(step(a, b, bits_of(c, "f32"), formats), "f32")

    return dot


def dot2(name, target, operands="", change=lambda *abc: abc):
    *_, result, kind = name.split("_")
    dot = summed(target, kind, kind, result)
    return Case(
        name, result, (kind + "x2", kind + "x2", result), lambda *abc: dot(*change(*abc)), operands, target
    )


def dot4(first, second):
    formats = [{"fp8": "e4m3", "bf8": "e5m2"}[name] for name in (first, second)]
    tables, dot = [exact_formats.table(name).tolist() for name in formats], summed("gfx1201", *formats, "f32")

    def reference(a, b, c):
        x, y = (
            [table[byte] for byte in bits.to_bytes(4, "little")]
            for table, bits in zip(tables, (a, b), strict=True)
        )
        return dot(x, y, -abs(c))

    operands = "{0}, {1}, {2} neg_lo:[0,0,1] neg_hi:[0,0,1]"
    return Case(f"v_dot4_f32_{first}_{second}", "f32", ("u32", "u32", "f32"), reference, operands)


DOTS = [
    *(dot2("v_dot2_f32_f16", target) for target in ("gfx950", "gfx1100", "gfx1201")),
    *(dot2("v_dot2_f32_bf16", target) for target in ("gfx950", "gfx1100", "gfx1201")),
    *(dot2(name, "gfx950", "{0}, {1}") for name in ("v_dot2c_f32_f16", "v_dot2c_f32_bf16")),
    dot2("v_dot2acc_f32_f16", "gfx1100", "{0}, {1}"),
    dot2("v_dot2_f16_f16", "gfx1100"),
    dot2("v_dot2_bf16_bf16", "gfx1201"),
    dot2("v_dot2_f16_f16", "gfx1201", "-{0}, {1}, -{2}", lambda a, b, c: ((-a[0], -a[1]), b, -c)),
    dot2(
        "v_dot2_f32_f16",
        "gfx1201",
        "{0}, {1}, {2} op_sel:[0,1,0] op_sel_hi:[1,0,1] neg_lo:[1,0,1] neg_hi:[0,1,1]",
        lambda a, b, c: ((-a[0], a[1]), (b[1], -b[0]), -c),
    ),
    *(dot4(first, second) for first in ("fp8", "bf8") for second in ("fp8", "bf8")),
]


def test_dot_products_sum_as_each_chip_does(wave):
    on_rdna = ("gfx1100", "gfx1201")
    check(wave, [case._replace(own_nans=case.on() in on_rdna and case.result == "f32") for case in DOTS])


def test_dual_issue_dot_products(wave):
    snippet = "v_dual_dot2acc_f32_f16 v0, v2, v4 :: v_dual_dot2acc_f32_bf16 v1, v3, v5"
    # 1 + 2 × 4 + 3 × 0.5, in each format.
    halves = {"v2": 0x4200_4000, "v4": 0x3800_4400, "v3": 0x4040_4000, "v5": 0x3F00_4080}
    after = wave.run(snippet, target="gfx1100", v0=1.0, v1=1.0, **halves)
    assert (np.array([after.v0, after.v1]).view(np.float32) == 10.5).all()
