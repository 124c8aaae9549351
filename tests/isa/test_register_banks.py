"""s_set_vgpr_msb, and the dual-issue forms and jumps that came with it."""

import numpy as np
import pytest
from support.wave import kernel_code

from lanewise.errors import CodeObjectError, UnsupportedError
from lanewise.isa.code_object import CodeObject
from lanewise.isa.decoding import text
from lanewise.isa.instruction import File
from lanewise.targets import GFX1250

# src0 is in bank 1, src1 in 2, src2 in 0 and dst in 3.
BANKS = "s_set_vgpr_msb 0xc9"
JOIN = "s_cbranch_scc1 1; s_set_vgpr_msb 4;"


def last_of(body):
    code = kernel_code(body.replace(";", "\n"), GFX1250)
    return CodeObject.read(code).kernel("test").instructions[-2]


def numbers(instruction):
    own = [operand.index for operand in instruction.operands.values() if operand.file is File.VECTOR]
    return own + (numbers(instruction.pair) if instruction.pair else [])


@pytest.mark.parametrize(
    "line, expected",
    [
        ("v_fma_f32 v1, v2, v3, v4", [769, 258, 515, 4]),
        ("v_fmamk_f32 v1, v2, 0.3, v3", [769, 258, 3]),
        ("v_readlane_b32 s1, v2, 3", [258]),
        ("v_dual_mov_b32 v1, v2 :: v_dual_add_f32 v4, v5, v6", [769, 258, 772, 261, 518]),
        ("ds_cmpstore_rtn_b32 v1, v2, v3, v4", [769, 258, 515, 4]),
        ("scratch_store_b32 v1, v2, off", [257, 514]),
        ("buffer_store_b32 v1, v2, s[0:3], null offen", [769, 258]),
        ("global_load_async_to_lds_b32 v1, v2, s[0:1]", [769, 258]),
        (
            "v_wmma_scale_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], v[0:15], v40, v41",
            [768, 272, 544, 0, 40, 41],
        ),
    ],
)
def test_each_operand_takes_the_bank_of_its_place(line, expected):
    assert numbers(last_of(f"{BANKS}; {line}")) == expected


def test_text_shows_the_whole_number():
    line = text(last_of(f"{BANKS}; v_mov_b64 v[2:3], v[4:5]"), GFX1250, 32)
    assert line == "v_mov_b64_e32 v[2:3] /*v[770:771]*/, v[4:5] /*v[260:261]*/"


def test_paths_may_differ_in_banks_that_are_not_used():
    assert numbers(last_of(f"{JOIN} v_mov_b32 v1, v2")) == [1, 2]
    assert numbers(last_of(f"{JOIN} s_getreg_b32 s0, hwreg(1); s_mov_b32 s0, 0; v_mov_b32 v1, s0")) == [1]


@pytest.mark.parametrize(
    "body",
    [
        f"{JOIN} v_add_f32 v1, v2, v3",
        f"{JOIN} s_getreg_b32 s0, hwreg(1); s_cbranch_scc1 1; s_mov_b32 s0, 0; v_mov_b32 v1, s0",
        "s_setreg_b32 hwreg(1, 12, 2), s0; v_mov_b32 v1, 0",
        "loop: v_mov_b32 v1, v2; s_set_vgpr_msb 1; s_cbranch_scc1 loop",
    ],
)
def test_using_a_bank_that_varies_is_refused(body):
    with pytest.raises(UnsupportedError, match=r"at test.*vary"):
        last_of(body)


def test_registers_past_the_last_are_refused():
    with pytest.raises(CodeObjectError, match="4 registers from v1022"):
        last_of("s_set_vgpr_msb 0xc0; .long 0xdbfc0000, 0xfe000000")


def test_the_four_banks_are_separate_registers_and_mode_shows_them(wave):
    writes = [f"s_set_vgpr_msb {bank << 6}\nv_add_nc_u32 v1, {10**bank}, v0" for bank in (3, 2, 1, 0)]
    snippet = """s_set_vgpr_msb 0x39
                  v_add3_u32 v2, v1, v1, v1
                  s_setreg_imm32_b32 hwreg(1, 25, 1), 0xe4001
                  s_getreg_b32 s0, hwreg(1)
                  s_setreg_imm32_b32 hwreg(1, 12, 8), 0"""
    after = wave.run("\n".join([*writes, snippet]), target=GFX1250, v0=np.arange(32))
    assert after.v1.tolist() == (1 + np.arange(32)).tolist()
    assert after.v2.tolist() == (1110 + 3 * np.arange(32)).tolist()
    assert after.s0 == 1 << 25 | 0x39 << 14 | 0xF0


def test_dual_issue_with_three_sources(wave):
    x, y, z = np.random.default_rng(0).integers(-9, 10, (3, 32)).astype(np.float32)
    a, b, c = (each.view(np.int32) for each in (x, y, z))
    pairs = {
        "v_dual_fma_f32 v1, -v0, v1, v2 :: v_dual_cndmask_b32 v3, v1, -v2, s0": (
            z - x * y,
            np.where(np.arange(32) % 2, -z, y),
        ),
        "v_dual_sub_nc_u32 v1, v0, v1 :: v_dual_bitop2_b32 v3, v1, v2 bitop3:0x10": (a - b, b & ~c),
        "v_dual_ashrrev_i32 v1, 3, v1 :: v_dual_max_i32 v3, v1, v2": (b >> 3, np.maximum(b, c)),
        "v_dual_lshrrev_b32 v1, 3, v1 :: v_dual_min_i32 v3, v1, v2": (
            b.view(np.uint32) >> 3,
            np.minimum(b, c),
        ),
    }
    results = wave.run_each(list(pairs), target=GFX1250, v0=x, v1=y, v2=z, s0=0xAAAA_AAAA)
    for (line, expected), after in zip(pairs.items(), results, strict=True):
        np.testing.assert_array_equal([after.v1, after.v3], [each.view(np.uint32) for each in expected], line)


def test_dual_issue_of_doubles(wave):
    x, y = np.random.default_rng(0).integers(1, 99, (2, 32)) / 4
    expected = {"fma": x - x * y, "add": y - x, "mul": -x * y, "min_num": -x, "max_num": y}
    lines = [
        f"v_dual_{name}_f64 v[4:5], -v[0:1], v[2:3]{', v[0:1]' * (name == 'fma')} :: v_dual_mov_b32 v7, 9"
        for name in expected
    ]
    for value, after in zip(expected.values(), wave.run_each(lines, target=GFX1250, v0=x, v2=y), strict=True):
        assert after.pair("v4").view(np.float64).tolist() == value.tolist()
        assert (after.v7 == 9).all()


def test_a_packed_f32_instruction_reads_one_sgpr_for_both_halves(wave):
    # Only AMD's assembler lets op_sel_hi ask for the second.
    snippet = ".long 0xcc284000, 0x18000100 ; v_pk_mul_f32 v[0:1], v[0:1], s[0:1]"
    after = wave.run(snippet, target=GFX1250, v0=2.0, v1=3.0, s0=5.0, s1=7.0)
    assert [after.v0.view(np.float32)[0], after.v1.view(np.float32)[0]] == [10, 15]


def test_a_bf16_constant_is_in_whichever_half_is_selected(wave):
    lines = [f"v_pk_add_bf16 v1, v0, 1.0 op_sel:[0,{half}] op_sel_hi:[1,{half}]" for half in (0, 1)]
    assert [after.v1[0] for after in wave.run_each(lines, target=GFX1250, v0=0x4000_3F80)] == [
        0x4040_4000
    ] * 2
    with pytest.raises(UnsupportedError, match="both halves of an inline constant"):
        wave.run("v_pk_add_bf16 v1, v0, 1.0", target=GFX1250)


def test_jumps_and_calls(wave):
    snippet = """s_add_pc_i64 4
                 s_mov_b32 s0, 0
                 s_call_i64 s[4:5], 1f
                 s_get_pc_i64 s[6:7]
              2: s_add_nc_u64 s[6:7], s[6:7], 1f - 2b
                 s_swap_pc_i64 s[4:5], s[6:7]
                 s_branch 3f
              1: s_add_co_u32 s0, s0, 10
                 s_set_pc_i64 s[4:5]
              3:"""
    assert wave.run(snippet, target=GFX1250, s0=1).s0 == 21


def test_a_constant_for_any_field_of_mode_also_sets_the_banks():
    for constant, expected in (("0x6001", [513, 258]), ("1", [1, 2])):
        body = f"{BANKS}; s_setreg_imm32_b32 hwreg(1, 25, 1), {constant}; v_mov_b32 v1, v2"
        assert numbers(last_of(body)) == expected
