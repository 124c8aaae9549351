import numpy as np
import pytest
from support.wave import WaveRunner, kernel_code

from lanewise.checks.profile import Profiler
from lanewise.engines.cpu import CpuEngine

COUNTDOWN = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_mov_b32 s6, 100
    v_lshlrev_b32 v1, 2, v0
    1: s_nop 0
    v_add_u32 v2, 1, v2
    s_sub_u32 s6, s6, 1
    s_cmp_lg_u32 s6, 0
    s_cbranch_scc1 1b
    s_mov_b64 exec, 7
    global_store_dword v1, v0, s[4:5]
"""


@pytest.mark.parametrize("fuse_after", [0, 1000, 2**32 - 1])
def test_every_executed_instruction_is_counted_once(fuse_after):
    profiler = Profiler()
    engine = CpuEngine(threads=2, observers=[profiler])
    engine.fuse_after = fuse_after
    WaveRunner(engine).launch(kernel_code(COUNTDOWN, "gfx942"), 300, 128, *np.zeros((2, 128), np.uint32))

    (profile,) = profiler.profiles
    waves = 600
    once = ["s_load_dwordx2", "s_mov_b32", "v_lshlrev_b32", "s_mov_b64", "global_store_dword", "s_endpgm"]
    looped = ["s_nop", "v_add_u32", "s_sub_u32", "s_cmp_lg_u32", "s_cbranch_scc1"]
    assert profile.instructions == dict.fromkeys(once, waves) | dict.fromkeys(looped, 100 * waves)
    assert (profile.global_bytes, profile.lds_bytes) == (waves * 3 * 4, 0)
    assert str(profile).startswith("test: 303,600 wave instructions")
