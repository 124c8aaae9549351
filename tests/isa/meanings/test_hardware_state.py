"""Hardware registers and clocks."""

import pytest

from lanewise.errors import UnsupportedError


@pytest.mark.parametrize("target, bits, start", [("gfx942", 10, 0x3E0), ("gfx1201", 8, 0xE0)])
def test_mode_reads_as_the_descriptor_and_later_writes_left_it(wave, target, bits, start):
    lines = [
        f"s_getreg_b32 s0, hwreg(1, 0, {bits})",
        "s_setreg_imm32_b32 hwreg(1, 1, 4), 0b1101",
        "s_setreg_imm32_b32 hwreg(1, 23, 1), 1",
        "s_setreg_b32 hwreg(1, 12, 1), s4",
        "s_getreg_b32 s1, hwreg(1, 0, 8)",
        "s_getreg_b32 s2, hwreg(1, 3, 2)",
        "s_getreg_b32 s3, hwreg(1, 23, 1)",
    ]
    after = wave.run("\n".join(lines), target=target, directives={"float_denorm_mode_32": 2}, s4=0)
    assert (after.s0, after.s1, after.s2, after.s3) == (start, 0b1111_1010, 3, 1)


def test_the_aperture_register_agrees_with_the_aperture_operands(wave):
    lines = [
        "s_mov_b64 s[0:1], src_private_base",
        "s_mov_b64 s[2:3], src_shared_base",
        "s_getreg_b32 s4, hwreg(HW_REG_SH_MEM_BASES, 0, 16)",
        "s_getreg_b32 s5, hwreg(HW_REG_SH_MEM_BASES, 16, 16)",
    ]
    after = wave.run("\n".join(lines))
    assert (after.s4 << 16, after.s5 << 16) == (after.s1, after.s3)


@pytest.mark.parametrize(
    "target, fields",
    [("gfx942", ["HW_REG_HW_ID, 8, 4", "HW_REG_XCC_ID, 0, 4"]), ("gfx1100", ["HW_REG_HW_ID1, 10, 4"])],
)
def test_every_wave_is_on_the_first_compute_unit(wave, target, fields):
    results = wave.run_each([f"s_getreg_b32 s0, hwreg({field})" for field in fields], target=target)
    assert [after.s0 for after in results] == [0] * len(fields)


@pytest.mark.parametrize(
    "target, text, cause",
    [
        ("gfx942", "s_getreg_b32 s0, hwreg(HW_REG_TRAPSTS)", r"hwreg\(3, 0, 32\)"),
        ("gfx942", "s_getreg_b32 s0, hwreg(HW_REG_HW_ID, 0, 4)", "0xff00"),
        ("gfx942", "s_getreg_b32 s0, hwreg(HW_REG_MODE)", "0x8003ff"),
        ("gfx942", "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 28, 1), 1", "VSKIP"),
        ("gfx1100", "s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s0", r"hwreg\(20, 0, 32\)"),
        ("gfx1100", "s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)", "MSG_RTN_GET_REALTIME"),
    ],
)
def test_state_that_is_not_kept_is_refused(wave, target, text, cause):
    with pytest.raises(UnsupportedError, match=cause):
        wave.run(text, target=target)


def test_the_shader_clock_ticks_ten_times_for_each_tick_of_real_time(wave):
    after = wave.run("s_memtime s[0:1]\ns_memrealtime s[2:3]\ns_memtime s[4:5]\ns_waitcnt lgkmcnt(0)")
    assert 0 < after.pair("s0") // 10 <= after.pair("s2") <= after.pair("s4") // 10


def test_the_cycle_registers_lie_between_two_readings_of_real_time(wave):
    lines = [
        "s_sendmsg_rtn_b64 s[0:1], sendmsg(MSG_RTN_GET_REALTIME)",
        "s_getreg_b32 s2, hwreg(HW_REG_SHADER_CYCLES_LO)",
        "s_getreg_b32 s3, hwreg(HW_REG_SHADER_CYCLES_HI)",
        "s_sendmsg_rtn_b32 s4, sendmsg(MSG_RTN_GET_REALTIME)",
        "s_wait_kmcnt 0",
    ]
    after = wave.run("\n".join(lines), target="gfx1201")
    start = 10 * int(after.pair("s0"))
    elapsed = 10 * ((int(after.s4) - int(after.s0)) % 2**32 + 1)
    assert (int(after.s2) - start) % 2**32 < elapsed
    assert start >> 32 <= after.s3 <= start + elapsed >> 32


def test_a_loop_that_waits_on_the_short_cycle_counter_ends(wave):
    lines = [
        "s_getreg_b32 s0, hwreg(HW_REG_SHADER_CYCLES)",
        "again: s_getreg_b32 s1, hwreg(HW_REG_SHADER_CYCLES)",
        "s_cmp_eq_u32 s0, s1",
        "s_cbranch_scc1 again",
    ]
    after = wave.run("\n".join(lines), target="gfx1100")
    assert after.s0 != after.s1
    assert max(after.s0, after.s1) < 2**20


def test_gfx1250s_shader_clock_advances(wave):
    snippet = "s_get_shader_cycles_u64 s[0:1]\ns_sleep 9\ns_get_shader_cycles_u64 s[2:3]"
    after = wave.run(snippet, target="gfx1250", s0=0, s1=0)
    assert 0 < after.pair("s0") <= after.pair("s2") < after.pair("s0") + 60 * 10**9


def test_s_round_mode_changes_later_sums(wave):
    snippet = "s_round_mode 1\nv_add_f32 v1, 1.0, v0\ns_round_mode 0\nv_add_f32 v2, 1.0, v0"
    after = wave.run(snippet, target="gfx1100", v0=1e-10)
    assert (after.v1[0], after.v2[0]) == (0x3F80_0001, 0x3F80_0000)
