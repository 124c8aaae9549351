"""Moves, selects, swaps and registers that are chosen through M0."""

import numpy as np
import pytest
from support.integer_cases import check_scalar, check_vector

from lanewise.errors import UnsupportedError


def test_vector_moves_and_selects(wave):
    rows = [
        ("v_mov_b16 v_mov_b32 v_mov_b64", lambda a: a),
        ("v_cndmask_b16 v_cndmask_b32", lambda a, b, chosen: b if chosen else a, "T T T u1"),
    ]
    check_vector(wave, rows)


def test_scalar_moves_and_selects(wave):
    rows = [
        ("s_mov_b32 s_mov_b64", lambda a: a),
        ("s_cselect_b32 s_cselect_b64", lambda a, b, scc: a if scc else b, "T T T u1"),
        ("s_cmov_b32 s_cmov_b64", lambda a, old, scc: a if scc else old, "T T d64 u1"),
    ]
    check_scalar(wave, rows)


def test_short_immediates_are_sign_extended(wave):
    after = wave.run("s_movk_i32 s0, 0x8000\ns_cmovk_i32 s1, 0xfffe", s1=7, scc=[0, 1])
    assert (after.s0.tolist(), after.s1.tolist()) == ([2**32 - 0x8000] * 2, [7, 2**32 - 2])


def test_a_select_changes_only_the_sign_of_a_nan(wave):
    after = wave.run(
        "v_cndmask_b32 v2, -v0, |v1|, s[0:1]", v0=0x7F80_0001, v1=0xFF80_0002, s0=np.uint64(0b10)
    )
    assert after.v2[:2].tolist() == [0xFF80_0001, 0x7F80_0002]


def test_a_value_passes_through_accumulation_registers(wave):
    lines = "v_accvgpr_write_b32 a1, v0\nv_accvgpr_mov_b32 a0, a1\nv_accvgpr_read_b32 v1, a0"
    after = wave.run(lines, v0=range(64), v1=99, exec=0b110)
    assert (after.v0[:4].tolist(), after.v1[:4].tolist()) == ([0, 1, 2, 3], [99, 1, 2, 99])


def test_op_sel_picks_a_dword_of_each_pair(wave):
    lines = [f"v_pk_mov_b32 v[0:1], v[0:1], v[2:3] op_sel:[{a},{b}]" for a in (0, 1) for b in (0, 1)]
    results = wave.run_each(lines, v0=10, v1=11, v2=20, v3=21)
    assert [(after.v0[0], after.v1[0]) for after in results] == [(10, 20), (10, 21), (11, 20), (11, 21)]


def test_swaps_exchange_active_lanes(wave):
    expected = {
        "v_swap_b32 v0, v1": (0xCCCC_DDDD, 0xAAAA_BBBB),
        "v_swap_b16 v0.h, v1.l": (0xDDDD_BBBB, 0xCCCC_AAAA),
        "v_swap_b16 v0.l, v1.h": (0xAAAA_CCCC, 0xBBBB_DDDD),
        "v_swap_b16 v0.l, v0.h\nv_mov_b16 v1.h, v1.l": (0xBBBB_AAAA, 0xDDDD_DDDD),
    }
    results = wave.run_each(list(expected), target="gfx1100", v0=0xAAAA_BBBB, v1=0xCCCC_DDDD, exec=1)
    assert [(after.v0[0], after.v1[0]) for after in results] == list(expected.values())
    assert {(after.v0[1], after.v1[1]) for after in results} == {(0xAAAA_BBBB, 0xCCCC_DDDD)}


def test_both_halves_of_a_pair_read_before_either_writes(wave):
    lines = [
        "v_dual_mov_b32 v0, v1 :: v_dual_add_nc_u32 v1, v0, v0",
        "v_dual_cndmask_b32 v0, v0, v1 :: v_dual_and_b32 v1, 6, v0",
        "v_dual_mov_b32 v0, 9 :: v_dual_lshlrev_b32 v1, v0, v1",
    ]
    results = wave.run_each(lines, target="gfx1100", v0=3, v1=5, vcc=1)
    assert [(after.v0[0], after.v1[0]) for after in results] == [(5, 6), (5, 2), (9, 40)]


def run_on_eight(wave, file, expected, target):
    """Registers 0 to 7 start as 10 to 17. `expected` gives the changes that each snippet makes."""
    names = [f"{file}{index}" for index in range(8)]
    snippets = [f"// {' '.join(names)}\n{snippet}" for snippet in expected]
    results = wave.run_each(snippets, target=target, **{name: 10 + index for index, name in enumerate(names)})
    for (snippet, changes), after in zip(expected.items(), results, strict=True):
        values = [np.ravel(getattr(after, name))[0] for name in names]
        assert values == [changes.get(index, 10 + index) for index in range(8)], snippet


def test_m0_chooses_scalar_registers(wave):
    expected = {
        "s_mov_b32 m0, 3\ns_movrels_b32 s0, s2": {0: 15},
        "s_mov_b32 m0, 2\ns_movrels_b64 s[0:1], s[4:5]": {0: 16, 1: 17},
        "s_mov_b32 m0, 3\ns_movreld_b32 s2, s0": {5: 10},
        "s_mov_b32 m0, 4\ns_movreld_b64 s[2:3], 5": {6: 5, 7: 0},
        "s_mov_b32 m0, 0x20001\ns_movrelsd_2_b32 s4, s0": {6: 11},
        "s_mov_b32 m0, 1\ns_mov_b32 s0, s3\ns_movreld_b32 s2, 50\ns_mov_b32 s1, s3": {0: 13, 1: 50, 3: 50},
        "s_mov_b32 m0, 1\nv_cmp_eq_u32 s3, 0, 1\ns_movrels_b32 s0, s2": {0: 0, 3: 0},
        "s_mov_b32 m0, -1\ns_movrels_b32 s1, s4\ns_movreld_b32 s4, 0": {1: 10},
    }
    run_on_eight(wave, "s", expected, "gfx1100")


def test_m0_chooses_vector_registers(wave):
    expected = {
        "s_mov_b32 m0, 3\nv_movrels_b32 v0, v2": {0: 15},
        "s_mov_b32 m0, 3\nv_movreld_b32 v2, v0": {5: 10},
        "s_mov_b32 m0, 1\nv_movrelsd_b32 v4, v0": {5: 11},
        "s_mov_b32 m0, 0x20001\nv_movrelsd_2_b32 v4, v0": {6: 11},
        "s_mov_b32 m0, 0x20001\nv_swaprel_b32 v4, v0": {6: 11, 1: 16},
        "s_mov_b32 m0, 1\nv_mov_b32 v3, 40\nv_movrels_b32 v0, v2\nv_mov_b32 v3, 41": {0: 40, 3: 41},
        "s_mov_b32 m0, 1\nv_mov_b32 v0, v3\nv_movreld_b32 v2, 50\nv_mov_b32 v1, v3": {0: 13, 1: 50, 3: 50},
    }
    run_on_eight(wave, "v", expected, "gfx1100")


def test_gfx9_indexes_the_chosen_operands_until_it_is_turned_off(wave):
    on, off = "s_set_gpr_idx_on 2, gpr_idx", "\ns_set_gpr_idx_off"
    expected = {
        f"{on}(SRC0)\nv_mov_b32 v0, v3{off}\nv_mov_b32 v1, v3": {0: 15, 1: 13},
        f"{on}(SRC1,DST)\nv_add_u32 v0, v1, v3{off}": {2: 26},
        f"{on}(SRC0)\ns_set_gpr_idx_idx 4\nv_mov_b32 v0, v3{off}": {0: 17},
        f"{on}(SRC0)\ns_set_gpr_idx_mode gpr_idx(DST)\nv_mov_b32 v0, v3{off}": {2: 13},
    }
    run_on_eight(wave, "v", expected, "gfx942")


def test_gfx9_indexes_a_source_that_dpp_takes_from_another_lane(wave):
    lanes = np.arange(64)
    move = "v_mov_b32 v0, v1 row_mirror\ns_set_gpr_idx_off\nv_mov_b32 v3, v3"
    after = wave.run(f"s_set_gpr_idx_on 2, gpr_idx(SRC0)\n{move}", v1=lanes, v3=100 + lanes)
    np.testing.assert_array_equal(after.v0, (100 + lanes).reshape(4, 16)[:, ::-1].ravel())


def test_gfx9_indexes_the_register_of_a_single_lane(wave):
    lines = "v_readlane_b32 s0, v1, 9\nv_readfirstlane_b32 s1, v1\nv_writelane_b32 v1, 7, 5"
    snippet = f"s_set_gpr_idx_on 2, gpr_idx(SRC0,DST)\n{lines}\ns_set_gpr_idx_off\nv_mov_b32 v3, v3"
    after = wave.run(snippet, v1=0, v3=100 + np.arange(64), exec=0b1100)
    assert (after.s0, after.s1) == (109, 102)
    assert after.v3.tolist() == [7 if lane == 5 else 100 + lane for lane in range(64)]
    assert not after.v1.any()


def test_an_instruction_that_would_ignore_the_index_is_refused(wave):
    line = "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], v[4:7]"
    with pytest.raises(UnsupportedError, match="register indexing"):
        wave.run(f"s_set_gpr_idx_on 2, gpr_idx(SRC0)\n{line}\ns_set_gpr_idx_off")


def test_gfx9_keeps_the_index_and_its_operands_in_m0(wave):
    after = wave.run("s_set_gpr_idx_on s0, gpr_idx(SRC0,DST)\ns_set_gpr_idx_off", s0=0x1234, m0=0xAAAA_AAAA)
    assert after.m0 == 0xAAAA_9A34


def test_an_indexed_move_with_dpp_is_refused(wave):
    with pytest.raises(UnsupportedError, match="dpp"):
        wave.run("v_movrels_b32 v0, v1 row_shl:1", target="gfx1100")
