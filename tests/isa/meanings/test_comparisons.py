"""Every comparison, against numpy."""

import re
from typing import NamedTuple

import numpy as np
import pytest
from support.integer_cases import (
    VECTOR_WAVES,
    awkward_numbers,
    by_target,
    lane_masks,
    packed_mask,
    read,
    register,
)

from lanewise.isa.decoding import mnemonics
from lanewise.targets import GFX950, GFX1100, GFX1201

# For which of less, equal, greater and unordered each holds.
OUTCOMES = {
    **{"f": "", "lt": "<", "eq": "=", "le": "<=", "gt": ">", "lg": "<>", "ne": "<>", "ge": ">=", "o": "<=>"},
    **{"u": "?", "nge": "<?", "nlg": "=?", "ngt": "<=?", "nle": ">?", "neq": "<>?", "nlt": ">=?"},
    **{"t": "<=>?", "tru": "<=>?"},
}
KINDS = [f"{letter}{size}" for letter in "uif" for size in (16, 32, 64)]


class Comparison(NamedTuple):
    mnemonic: str
    relation: str
    kind: str


def comparisons(stem, kinds):
    names = sorted(mnemonics(GFX950) | mnemonics(GFX1100) | mnemonics(GFX1201))
    found = [match for name in names if (match := re.fullmatch(rf"{stem}_(\w+)_({'|'.join(kinds)})", name))]
    assert found
    return [Comparison(match[0], match[1], match[2]) for match in found]


def typed(bits, kind):
    size = int(kind[1:]) // 8
    return bits.astype(f"u{size}").view(f"{kind[0]}{size}")


def operands(kind, *shape):
    """Two arrays of uint64. Narrow values have other bits above them."""
    numbers = awkward_numbers(2, *shape)
    if kind[0] == "f":
        unsigned, info = f"u{int(kind[1:]) // 8}", np.finfo(typed(numbers, kind).dtype)
        edges = np.array([0, info.smallest_subnormal, info.tiny, 1, info.max, np.inf, np.nan], info.dtype)
        codes = np.concatenate([edges, -edges]).view(unsigned)
        codes = np.concatenate([codes, codes, codes + 1, codes - 1])
        random = np.random.default_rng(5)
        special = numbers & ~np.uint64(np.iinfo(unsigned).max) | random.choice(codes, numbers.shape)
        numbers = np.where(random.random(numbers.shape) < 0.7, special, numbers)
    return numbers


def holds(comparison, a, b):
    x, y = typed(a, comparison.kind), typed(b, comparison.kind)
    with np.errstate(invalid="ignore"):
        if comparison.relation == "class":
            return b >> class_numbers(x).astype(np.uint64) & np.uint64(1) == 1
        outcome = np.select([x < y, x == y, x > y], ["<", "=", ">"], "?")
    return np.isin(outcome, list(OUTCOMES[comparison.relation]))


def class_numbers(x):
    info = np.finfo(x.dtype)
    quiet = x.view(f"u{x.itemsize}") >> info.nmant - 1 & 1 == 1
    classes = [np.isnan(x) & ~quiet, np.isnan(x), x == -np.inf, x <= -info.tiny, x < 0, np.signbit(x)]
    return np.select([*classes, x == 0, x < info.tiny, x < np.inf], range(9), 9)


def vector_text(comparison, result, target):
    """Leaves the comparison's own mask, and then EXEC, in scalar registers from `result`."""
    size, suffix = target.wave_size, ".l" if comparison.kind[1:] == "16" and target.generation > 9 else ""
    second = "u32" if comparison.relation == "class" else comparison.kind
    sources = f"{register('v', 0, comparison.kind)}{suffix}, {register('v', 2, second)}{suffix}"
    mask, after, saved = (register("s", index, f"u{size}") for index in (result, result + 2, 0))
    if comparison.mnemonic.startswith("v_cmp_"):
        return f"{comparison.mnemonic} {mask}, {sources}"
    exec_ = "exec" if size == 64 else "exec_lo"
    destination = f"{mask}, " if target.generation == 9 else ""
    restore = f"s_mov_b{size} {after}, {exec_}\ns_mov_b{size} {exec_}, {saved}"
    return f"{comparison.mnemonic} {destination}{sources}\n{restore}"


@pytest.mark.parametrize("kinds", [KINDS[:6], ["f16"], ["f32"], ["f64"]], ids=["integers", *KINDS[6:]])
def test_vector_comparisons_give_a_bit_for_each_active_lane(wave, kinds):
    for target, batch in by_target(comparisons("v_cmpx?", kinds), 21):
        a, b = operands(kinds[0], VECTOR_WAVES, target.wave_size)
        active, exec_ = lane_masks(target.wave_size, 1)
        lines = [vector_text(comparison, 4 + 4 * place, target) for place, comparison in enumerate(batch)]
        after = wave.run("\n".join(lines), target=target, v0=a, v2=b, exec=exec_, s0=exec_)
        for place, (comparison, line) in enumerate(zip(batch, lines, strict=True)):
            expected = packed_mask(holds(comparison, a, b) & active)
            offsets = [0] if "cmpx" not in line else [0, 2] if target.generation == 9 else [2]
            for offset in offsets:
                result = read(after, f"s{4 + 4 * place + offset}", f"u{target.wave_size}")
                np.testing.assert_array_equal(result, expected, line)
        np.testing.assert_array_equal(after.exec, exec_)


@pytest.mark.parametrize("kinds", [KINDS[:6], ["f16"], ["f32"]], ids=["integers", "f16", "f32"])
def test_scalar_comparisons_set_scc(wave, kinds):
    a, b = operands(kinds[0], 256)
    for target, batch in by_target(comparisons("s_cmp", kinds), 80):
        lines = [
            f"{name} {register('s', 0, kind)}, {register('s', 2, kind)}\ns_cselect_b32 s{4 + place}, 1, 0"
            for place, (name, _, kind) in enumerate(batch)
        ]
        after = wave.run("\n".join(lines), target=target, s0=a, s2=b)
        for place, comparison in enumerate(batch):
            np.testing.assert_array_equal(
                getattr(after, f"s{4 + place}"), holds(comparison, a, b), lines[place]
            )


def test_a_short_immediate_is_extended_by_the_comparisons_sign(wave):
    a = np.array([0, 0xFFFD, 0xFFFE, 0xFFFF, 2**31, 2**32 - 3, 2**32 - 2, 2**32 - 1], np.uint32)
    batch = comparisons("s_cmpk", KINDS)
    lines = [f"{name} s0, 0xfffe\ns_cselect_b32 s{1 + place}, 1, 0" for place, (name, *_) in enumerate(batch)]
    after = wave.run("\n".join(lines), s0=a)
    for place, comparison in enumerate(batch):
        immediate = np.array([0xFFFE if comparison.kind == "u32" else 2**32 - 2])
        np.testing.assert_array_equal(
            getattr(after, f"s{1 + place}"), holds(comparison, a, immediate), lines[place]
        )


def test_neg_and_abs_apply_before_comparing(wave):
    a, b = operands("f32", 64)
    lines = ["v_cmp_lt_f32 vcc, -v0, |v2|", "v_cmp_class_f32 vcc, -|v0|, v2", "v_cmp_ge_f32 vcc, 1.0, v0"]
    less, in_class, at_least = wave.run_each(lines, v0=a, v2=b)
    x, y = typed(a, "f32"), typed(b, "f32")
    assert less.vcc == packed_mask(-x < abs(y))
    assert in_class.vcc == packed_mask(holds(Comparison("", "class", "f32"), a | np.uint64(2**31), b))
    assert at_least.vcc == packed_mask(x <= 1)


def test_a_flushed_subnormal_equals_zero_but_keeps_its_class(wave):
    lines = ["v_cmp_eq_f32 vcc, 0, v0", "v_cmp_class_f32 vcc, v0, v1"]
    results = wave.run_each(lines, directives={"float_denorm_mode_32": 0}, v0=1, v1=1 << 7)
    assert [after.vcc for after in results] == [2**64 - 1] * 2


@pytest.mark.parametrize("target, vcc", [("gfx942", 0b0111), ("gfx1100", 0b1000_0000)])
def test_cmpx_masks_what_follows_and_writes_vcc_on_gfx9_alone(wave, target, vcc):
    compare = "v_cmpx_gt_u32 vcc, 3, v0" if target == "gfx942" else "v_cmpx_gt_u32 3, v0"
    lines = f"v_mov_b32 v1, 1\n{compare}\nv_mov_b32 v1, 2"
    after = wave.run(lines, target=target, wave_size=64, v0=range(64), vcc=0b1000_0000)
    assert (after.v1.tolist(), after.exec, after.vcc) == ([2] * 3 + [1] * 61, 0b0111, vcc)
