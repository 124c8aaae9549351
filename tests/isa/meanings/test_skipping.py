import numpy as np
import pytest
from support.wave import kernel_code

from lanewise.errors import KernelError

OFF = "s_setvskip 0, 0"
# Wave n looks at bit n of the mask, and the position wraps at 32.
MASK, POSITIONS, SKIPS = 0b0110, [0, 1, 2, 3, 33], np.array([False, True, True, False, True])
EVEN_LANES = 0x5555_5555_5555_5555


def test_vector_instructions_do_nothing_while_the_chosen_bit_is_set(wave):
    lines = [
        "v_add_co_u32 v1, vcc, -1, v1\ns_add_u32 s2, s2, 1",
        "v_cmpx_eq_u32 s[2:3], 0, v1",
        "v_readfirstlane_b32 s2, v1",
    ]
    snippets = [f"s_setvskip s0, s1\n{line}\n{OFF}" for line in lines]
    add, compare, read = wave.run_each(snippets, s0=MASK, s1=POSITIONS, s2=40, v1=7, vcc=2, exec=EVEN_LANES)

    np.testing.assert_array_equal(add.v1, np.where(SKIPS[:, None], 7, [6, 7] * 32))
    assert add.vcc.tolist() == [2 if skips else EVEN_LANES for skips in SKIPS]
    assert (add.exec == EVEN_LANES).all() and (add.s2 == 41).all()
    assert compare.exec.tolist() == [EVEN_LANES if skips else 0 for skips in SKIPS]
    np.testing.assert_array_equal(compare.s2, np.where(SKIPS, 40, 0))
    np.testing.assert_array_equal(read.s2, np.where(SKIPS, 40, 7))


def test_a_skipped_access_touches_no_memory_even_at_a_wild_address(wave):
    after = wave.run(
        f"s_setvskip s0, s1\nglobal_atomic_add v0, v1, s[88:89]\n{OFF}",
        s0=MASK,
        s1=POSITIONS,
        v0=np.where(SKIPS, 2**31, 4 * np.arange(5)).astype(np.uint32)[:, None],
        v1=1,
        memory=np.zeros(5, np.uint32),
    )
    assert after.memory.tolist() == [64, 0, 0, 64, 0]


def test_skipping_lasts_across_branches_and_into_the_next_round_of_a_loop(wave):
    body = f"again: v_add_u32 v1, 1, v1;s_setvskip s0, s1;s_sub_u32 s1, s1, 1;s_cbranch_scc0 again;{OFF}"
    after = wave.run(body.replace(";", "\n"), s0=0b1011_0100, s1=7, v1=0)
    assert (after.v1 == 1 + 3).all()  # The first round, and one for each of the clear bits 6, 3 and 1.


def test_a_wave_starts_without_skipping_whatever_the_last_one_left(wave):
    body = "s_load_dwordx2 s[4:5], s[0:1], 0;s_mov_b32 s6, 1;s_waitcnt 0;again: v_mov_b32 v1, 1;"
    body += "v_mov_b32 v2, 0;global_atomic_add v2, v1, s[4:5];s_setvskip 1, 0;"
    body += "s_sub_u32 s6, s6, 1;s_cbranch_scc0 again"
    count = np.zeros(1, np.uint32)
    wave.launch(kernel_code(body.replace(";", "\n"), "gfx942"), 3, 64, count, np.zeros(1))
    assert count[0] == 3 * 64


def test_skipping_an_instruction_that_ignores_exec_is_refused(wave):
    snippet = f"s_setvskip s0, 0\nv_writelane_b32 v1, 5, 2\n{OFF}"
    assert wave.run(snippet, s0=0).v1[2] == 5
    with pytest.raises(KernelError, match=r"(?s)not implemented.*v_writelane_b32"):
        wave.run(snippet, s0=1)
