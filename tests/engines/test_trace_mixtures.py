"""Random code becomes traces on tame values. On wild ones, it must still give what single steps do."""

import os

import numpy as np
import pytest
from support.memory import random_dwords, segments
from support.wave import WaveRunner

from lanewise.engines.cpu import CpuEngine

SEEDS = range(int(os.environ.get("LANEWISE_TEST_SEEDS", "4")))
WAVES, REGION_BYTES, ALL = 48, 2048, 2**64 - 1
# Only the trace that starts the wave knows lane numbers. The runner keeps four times them in register 200.
START = """// v[0:7] s[0:3]
s_add_u32 s10, s88, s8
s_addc_u32 s11, s89, 0
v_lshrrev_b32 v0, 2, v[200]
v_add_u32 v1, s0, v[200]
v_add_u32 v2, s1, v0
"""
ADDRESS = "v_and_b32 v6, 0x3fc, {v}\n"
FORMS = [
    *(f"v_{name} {{v}}, {{s}}, {{v}}" for name in ("add_u32", "sub_u32", "or_b32", "min_i32", "max_u32")),
    *(f"v_{name} {{v}}, {{n}}, {{v}}" for name in ("lshlrev_b32", "ashrrev_i32", "mul_u32_u24")),
    "v_mov_b32 {v}, {s}",
    "v_add_u32 {v}, {s}, v[200]",
    "v_add_co_u32 {v}, vcc, {s}, {v}\nv_addc_co_u32 {v}, vcc, 0, {v}, vcc",
    "v_mad_i64_i32 {pair}, {mask}, {v}, {n}, {pair}",
    "v_lshl_add_u64 {pair}, {pair}, 2, s[0:1]",
    "v_cmp_lt_i32 {mask}, {s}, {v}",
    "v_cmp_ne_u32 {mask}, {s}, {v}",
    "v_cndmask_b32 {v}, {v}, {v}, {mask}",
    "v_sub_f32 {v}, {v}, {v}\nv_fma_f32 {v}, -{v}, {v}, {v}",
    "v_mov_b32_dpp {v}, {v} row_shr:3",
    "v_readlane_b32 {s}, {v}, 41",
    "v_writelane_b32 {v}, {s}, 9",
    "s_add_u32 {s}, {s}, {s}",
    "s_cmp_lt_i32 {s}, 0\ns_cbranch_scc1 1f\nv_add_u32 {v}, 5, {v}\n1:",
    "v_cmp_le_i32 vcc, 0, {v}\ns_and_saveexec_b64 s[4:5], vcc\nv_mov_b32 {v}, 3\ns_mov_b64 exec, s[4:5]",
    "s_load_dword {s}, s[10:11], 16",
    ADDRESS + "global_load_dword {v}, v6, s[10:11] offset:4",
    ADDRESS + "global_store_dword v6, {v}, s[10:11]",
    ADDRESS + "global_store_dwordx2 v6, {pair}, s[10:11]",
    ADDRESS + "global_atomic_add {v}, v6, {v}, s[10:11] sc0",
    ADDRESS + "v_mov_b32 v7, 0\nv_lshl_add_u64 v[6:7], v[6:7], 0, s[10:11]\n"
    "global_load_dwordx2 {pair}, v[6:7], off",
    "v_mfma_i32_16x16x32_i8 v[0:3], {pair}, {pair}, 0",
]
CHOICES = {
    "v": [f"v{n}" for n in range(6)],
    "pair": ["v[0:1]", "v[2:3]", "v[4:5]"],
    "s": ["s0", "s1", "s2", "s3"],
    "mask": ["vcc", "s[2:3]"],
    "n": ["1", "2", "8"],
}


class RandomOperands(dict):
    def __missing__(self, kind):
        return self["random"].choice(CHOICES[kind])


def assert_traces_match_steps(snippet, tame, wild, **options):
    tracing, stepping = WaveRunner(CpuEngine()), WaveRunner(CpuEngine())
    tracing.engine.fuse_after, stepping.engine.fuse_after = 1, 2**32 - 1
    tracing.run(snippet, **tame, **options)
    tracing.engine.fuse_after = stepping.engine.fuse_after
    for values in tame, wild:
        result, expected = (runner.run(snippet, **values, **options) for runner in (tracing, stepping))
        for name in *values, "vcc", "scc", "memory":
            assert np.array_equal(getattr(result, name), getattr(expected, name)), f"{name} after\n{snippet}"


@pytest.mark.parametrize("seed", SEEDS)
def test_indices_that_wrap_and_lanes_that_are_left_out(seed):
    random = np.random.default_rng(seed)
    operands = RandomOperands(random=random)
    snippet = START + "\n".join(form.format_map(operands) for form in random.choice(FORMS, 24))
    tame = {f"v{n}": rows for n, rows in enumerate(random_dwords(seed, 6, WAVES, 64))}
    tame |= {f"s{n}": 256 * n for n in range(4)} | {"s8": REGION_BYTES * np.arange(WAVES, dtype=np.uint32)}
    edges = random.choice([0, 256, 1 << 24, 1 << 31], (4, WAVES)) + random.integers(-70, 9, (4, WAVES))
    wild = tame | {f"s{n}": row.astype(np.uint32) for n, row in enumerate(edges)}
    wild["exec"] = random.choice(np.array([ALL] * 6 + [ALL >> 1, ALL >> 32, 0], np.uint64), WAVES)
    assert_traces_match_steps(snippet, tame, wild, memory=random_dwords(seed, WAVES * REGION_BYTES // 4))


@pytest.mark.parametrize("target, size", [("gfx942", 64), ("gfx1201", 32)])
def test_lds_addresses_that_pass_its_end_or_wrap(target, size):
    snippet = """
        ds_write_b128 v0, v[4:7]
        ds_read_b64 v[2:3], v1 offset:8
        ds_write_b32 v1, v7 offset:16
        ds_read2_b32 v[4:5], v1 offset1:3
        ds_read_b32 v1, v1
    """
    lanes = np.tile(np.arange(size, dtype=np.uint32), (WAVES, 1))
    tame = {f"v{n}": rows for n, rows in enumerate(random_dwords(0, 8, WAVES, size))}
    tame |= {"v0": 16 * lanes, "v1": 8 * np.random.default_rng(0).permuted(lanes, axis=1)}
    shifts = np.concatenate([np.arange(-12, 12), size + np.arange(-12, 12)]).astype(np.uint32)
    wild = tame | {"v1": tame["v1"] + 8 * shifts[:, None]}
    assert_traces_match_steps(snippet, tame, wild, target=target, directives=segments(16 * size))


def test_a_factor_is_converted_again_after_any_write():
    writes = [
        "v_xor_b32 v1, v1, v8",
        "v_mov_b32 v2, 0x01020304",
        "v_writelane_b32 v0, s0, 5",
        "v_mov_b32_dpp v3, v8 row_shr:1",
        "global_load_dword v1, v[200], s[88:89]",
        "s_mov_b32 exec_lo, 0\nv_not_b32 v3, v3\ns_mov_b32 exec_lo, -1",
        "v_mfma_i32_16x16x32_i8 v[0:3], v[0:1], v[2:3], v[4:7]",
    ]
    product = "\nv_mfma_i32_16x16x32_i8 v[4:7], v[0:1], v[2:3], v[4:7]\n"
    tame = {f"v{n}": rows for n, rows in enumerate(random_dwords(0, 9, 4, 64))}
    wild = tame | {"exec": np.array([ALL, ALL >> 1, 1, 0], np.uint64)}
    assert_traces_match_steps(product.join(["", *writes, ""]), tame, wild, memory=random_dwords(1, 64))
