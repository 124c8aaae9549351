"""Fused runs reorder scalar and vector work. Random straight code must give what one step at a time does."""

import numpy as np
import pytest
from support.wave import WaveRunner

from lanewise.engines.cpu import CpuEngine

FORMS = [
    "v_add_u32 {v}, {s}, {v}",
    "v_xor_b32 {v}, {v}, {v}",
    "v_add_co_u32 {v}, {mask}, {v}, {v}",
    "v_addc_co_u32 {v}, {mask}, {v}, {v}, {mask}",
    "v_cmp_lt_u32 {mask}, {v}, {v}",
    "v_cmpx_ne_u32 {mask}, {v}, {v}",
    "v_cndmask_b32 {v}, {v}, {v}, {mask}",
    "v_mbcnt_lo_u32_b32 {v}, {s}, {v}",
    "v_mul_f32 {v}, {v}, {v}",
    "v_mov_b32_dpp {v}, {v} row_shr:3",
    "v_readlane_b32 {s}, {v}, 41",
    "v_writelane_b32 {v}, {s}, 9",
    "s_add_u32 {s}, {s}, {s}",
    "s_cselect_b64 {mask}, {mask}, {mask}",
    "s_or_b64 exec, exec, {mask}",
    "s_xor_b64 exec, exec, {mask}",
    "s_and_b64 {mask}, exec, {mask}",
    "s_and_b32 s6, {s}, 1\ns_set_gpr_idx_on s6, gpr_idx(SRC0,DST)\nv_not_b32 {v}, {v}\ns_set_gpr_idx_off",
]
CHOICES = {
    "v": ["v0", "v1", "v2", "v3"],
    "s": ["s0", "s1", "s2", "s3", "vcc_lo"],
    "mask": ["vcc", "s[0:1]", "s[2:3]"],
}


class RandomOperands(dict):
    def __missing__(self, kind):
        return self["random"].choice(CHOICES[kind])


@pytest.mark.parametrize("wave", ["fused", "cuda"], indirect=True)
def test_random_runs_match_single_steps(wave):
    random = np.random.default_rng(7)
    operands = RandomOperands(random=random)
    named = "// v[0:4] s[0:3]\n"
    snippets = [
        named + "\n".join(form.format_map(operands) for form in random.choice(FORMS, 25)) for _ in range(30)
    ]
    values = {f"v{n}": random.integers(0, 2**32, (4, 64), np.uint32) for n in range(5)}
    values |= {name: random.integers(0, 2**64, 4, np.uint64) for name in ("s0", "s2", "vcc", "exec")}

    stepping = CpuEngine()
    stepping.fuse_after = 2**32 - 1
    runs = zip(
        snippets,
        wave.run_each(snippets, **values),
        WaveRunner(stepping).run_each(snippets, **values),
        strict=True,
    )
    for snippet, result, expected in runs:
        for name in [*values, "s1", "s3", "scc"]:
            assert np.array_equal(getattr(result, name), getattr(expected, name)), f"{name} after\n{snippet}"
