"""Lines of assembly, and what the decoder must make of the bytes that LLVM gives for them."""

# ruff: noqa: E501

import functools

import pytest
from support.machine_code import assemble_lines

from lanewise.errors import CodeObjectError
from lanewise.isa.decoding import decode, text
from lanewise.isa.instruction import SHARED_APERTURE, File, Flow, Operand, Part, Unit
from lanewise.targets import GFX942, GFX950, GFX1100, GFX1201, GFX1250

LOW, HIGH = Part(0, 16), Part(16, 16)


def v(index, dwords=1, **more):
    return Operand(File.VECTOR, index, dwords, **more)


def a(index, dwords=1):
    return v(256 + index, dwords)


def s(index, dwords=1, **more):
    return Operand(File.SCALAR, index, dwords, **more)


def k(value, dwords=1, **more):
    return Operand(File.CONSTANT, 0, dwords, value, **more)


def case(target, line, wave_size=None, **expected):
    return pytest.param(target, wave_size or target.wave_size, line, expected, id=f"{target}-{line}")


# fmt: off
OPERANDS = [
    case(GFX1250, "s_mov_b64 s[2:3], 0x123456789", dst=s(2, 2), src0=k(0x1_2345_6789, 2)),
    case(GFX1250, "v_fmaak_f64 v[0:1], v[2:3], v[4:5], 0.1", dst=v(0, 2), src0=v(2, 2), src1=v(4, 2), src2=k(0x3FB9_9999_9999_999A, 2)),
    case(GFX1250, "s_load_b64 s[2:3], s[4:5], s6 offset:8 scale_offset", dst=s(2, 2), base=s(4, 2), soffset=s(6), offset=k(8), scale_offset=1),
    case(GFX1250, "flat_load_b32 v0, v[2:3] nv", dst=v(0), vaddr=v(2, 2), offset=k(0), nv=1),
    case(GFX1250, "global_store_async_from_lds_b8 v1, v2, s[4:5]", vaddr=v(1), lds_src=v(2), saddr=s(4, 2), offset=k(0)),
    case(GFX1250, "tensor_store_from_lds s[0:3], s[4:11]", group0=s(0, 4), group1=s(4, 8), group2=s(125, 4), group3=s(125, 4)),
    case(GFX1250, "v_wmma_scale16_f32_16x16x128_f8f6f4 v[0:7], v[8:19], v[20:27], 0, v[30:31], s[2:3] matrix_a_fmt:MATRIX_FMT_BF6 "
         "matrix_b_fmt:MATRIX_FMT_FP4 matrix_b_scale:MATRIX_SCALE_ROW1 matrix_a_scale_fmt:MATRIX_SCALE_FMT_E4M3 matrix_a_reuse neg_lo:[0,0,1]",
         dst=v(0, 8), src0=v(8, 12), src1=v(20, 8), src2=k(0), scale_a=v(30, 2), scale_b=s(2, 2), matrix_a_fmt=3,
         matrix_b_fmt=4, matrix_b_scale=1, matrix_a_scale_fmt=2, matrix_a_reuse=1, neg_lo=4),

    case(GFX942, "s_mov_b32 m0, -1", dst=s(124), src0=k(0xFFFF_FFFF)),
    case(GFX1100, "s_add_u32 null, m0, src_scc", dst=s(125), src0=s(124), src1=Operand(File.CONDITION, 253)),
    case(GFX942, "s_mov_b64 s[2:3], 0x80000000", dst=s(2, 2), src0=k(0x8000_0000, 2)),
    case(GFX942, "s_mov_b64 exec, -2", dst=s(126, 2), src0=k(2**64 - 2, 2)),
    case(GFX942, "s_ashr_i64 s[2:3], 0x80000000, 1", dst=s(2, 2), src0=k(2**64 - 2**31, 2), src1=k(1)),
    case(GFX942, "s_mov_b64 s[0:1], src_shared_base", dst=s(0, 2), src0=k(SHARED_APERTURE << 32, 2)),
    case(GFX942, "s_movk_i32 s1, 0x8000", dst=s(1), src0=k(0xFFFF_8000)),
    case(GFX942, "s_addk_i32 s1, 0xfffe", dst=s(1), src0=s(1), src1=k(0xFFFF_FFFE)),
    case(GFX942, "s_cmpk_lt_u32 s1, 0xfffe", src0=s(1), src1=k(0xFFFE)),
    case(GFX942, "s_cmpk_lt_i32 s1, 0xfffe", src0=s(1), src1=k(0xFFFF_FFFE)),
    case(GFX942, "s_setreg_imm32_b32 hwreg(1, 4, 2), 3", src0=k(3), simm16=0x901),
    case(GFX942, "s_getreg_b32 s3, hwreg(1, 0, 1)", dst=s(3), simm16=1),
    case(GFX942, "s_set_gpr_idx_on s2, gpr_idx(SRC0,DST)", src0=s(2), gpr_idx=9),
    case(GFX942, "s_waitcnt lgkmcnt(0)", simm16=0xC07F),
    case(GFX1201, "s_fmamk_f32 s0, s1, 0x40400000, s2", dst=s(0), src0=s(1), src1=k(0x4040_0000), src2=s(2)),
    case(GFX1201, "s_add_f16 s0, 1.0, s2", dst=s(0), src0=k(0x3C00), src1=s(2)),

    case(GFX942, "v_add_f32 v0, 0.15915494, v1", dst=v(0), src0=k(0x3E22_F983), src1=v(1)),
    case(GFX942, "v_add_f16 v0, 0x3118, v1", dst=v(0), src0=k(0x3118), src1=v(1)),
    case(GFX942, "v_add_u16 v0, -1, v1", dst=v(0), src0=k(0xFFFF), src1=v(1)),
    case(GFX950, "v_cvt_f32_bf16 v0, 0x3e22", dst=v(0), src0=k(0x3E22)),
    case(GFX942, "v_rcp_f64 v[0:1], 0x3fc45f306dc9c882", dst=v(0, 2), src0=k(0x3FC4_5F30_6DC9_C882, 2)),
    case(GFX942, "v_rcp_f64 v[0:1], 3.0", dst=v(0, 2), src0=k(0x4008 << 48, 2)),
    case(GFX942, "v_ldexp_f64 v[0:1], 1.0, -3", dst=v(0, 2), src0=k(0x3FF0 << 48, 2), src1=k(2**32 - 3)),
    case(GFX942, "v_fma_f32 v0, -v1, |s2|, -|v3| clamp div:2",
         dst=v(0), src0=v(1, neg=True), src1=s(2, abs=True), src2=v(3, neg=True, abs=True), clamp=1, omod=3),
    case(GFX942, "v_fmamk_f32 v0, v1, 0x1234, v2", dst=v(0), src0=v(1), src1=k(0x1234), src2=v(2)),
    case(GFX942, "v_fmaak_f32 v0, v1, v2, 0x1234", dst=v(0), src0=v(1), src1=v(2), src2=k(0x1234)),
    case(GFX942, "v_fmac_f32_e64 v0, v1, v2", dst=v(0), src0=v(1), src1=v(2)),
    case(GFX942, "v_addc_co_u32 v0, vcc, v1, v2, vcc", dst=v(0), mask=s(106, 2), src0=v(1), src1=v(2), src2=s(106, 2)),
    case(GFX1100, "v_cndmask_b32 v0, v1, v2, s5", dst=v(0), src0=v(1), src1=v(2), src2=s(5)),
    case(GFX1100, "v_cmp_lt_i32 vcc, v1, v2", 64, mask=s(106, 2), src0=v(1), src1=v(2)),
    case(GFX942, "v_cmpx_lt_i32 s[4:5], v1, v2", mask=s(4, 2), src0=v(1), src1=v(2)),
    case(GFX1201, "v_cmpx_lt_i32_e64 v1, s2", src0=v(1), src1=s(2)),
    case(GFX1201, "v_mad_co_u64_u32 v[0:1], null, v2, s3, 0", dst=v(0, 2), mask=s(125), src0=v(2), src1=s(3), src2=k(0, 2)),
    case(GFX942, "v_div_scale_f32 v0, vcc, -v1, v2, v3", dst=v(0), mask=s(106, 2), src0=v(1, neg=True), src1=v(2), src2=v(3)),
    case(GFX1100, "v_readlane_b32 s7, v1, m0", dst=s(7), src0=v(1), src1=s(124)),
    case(GFX1201, "v_s_rcp_f32 s0, s1", dst=s(0), src0=s(1)),
    case(GFX942, "v_swap_b32 v1, v2", dst=v(1), src0=v(2)),
    case(GFX942, "v_accvgpr_write_b32 a3, 1.0", dst=a(3), src0=k(0x3F80_0000)),
    case(GFX942, "v_accvgpr_read_b32 v1, a255", dst=v(1), src0=a(255)),
    case(GFX950, "v_bitop3_b32 v0, v1, v2, v3 bitop3:0xd8", dst=v(0), src0=v(1), src1=v(2), src2=v(3), bitop3=0xD8),

    case(GFX942, "v_fma_f16 v0, v1, v2, v3 op_sel:[0,1,0,0]",
         dst=v(0, part=LOW), src0=v(1), src1=v(2, part=HIGH), src2=v(3), op_sel=2),
    case(GFX942, "v_pack_b32_f16 v0, v1, v2 op_sel:[1,0,0]", dst=v(0), src0=v(1, part=HIGH), src1=v(2), op_sel=1),
    case(GFX942, "v_cvt_pk_fp8_f32 v0, v1, v2 op_sel:[0,0,1]", dst=v(0), src0=v(1), src1=v(2), op_sel=8),
    case(GFX1201, "v_cvt_pk_fp8_f32 v0.h, v1, v2", dst=v(0), src0=v(1), src1=v(2), op_sel=8),
    case(GFX1201, "v_cvt_f32_fp8 v0, v1 byte_sel:1", dst=v(0), src0=v(1), byte_sel=1),
    case(GFX1100, "v_add_f16_e32 v1.l, v2.h, v3.l", dst=v(1, part=LOW), src0=v(2, part=HIGH), src1=v(3)),
    case(GFX1201, "v_cvt_f16_f32_e32 v25.h, v200", dst=v(25, part=HIGH), src0=v(200)),
    case(GFX1100, "v_cndmask_b16 v200.h, v1.l, v2.h, s0", dst=v(200, part=HIGH), src0=v(1), src1=v(2, part=HIGH), src2=s(0)),
    case(GFX1100, "v_permlanex16_b32 v0, v1, s2, s3 op_sel:[1,0]", dst=v(0), src0=v(1), src1=s(2), src2=s(3), op_sel=1),
    case(GFX942, "v_add_u32_sdwa v0, sext(v1), s2 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_2",
         dst=v(0, part=HIGH), src0=v(1, sext=True, part=Part(16, 8)), src1=s(2), sdwa=1, dst_unused=2),
    case(GFX942, "v_cmp_eq_f16_sdwa s[4:5], -v1, 1.0 src0_sel:WORD_1",
         mask=s(4, 2), src0=v(1, neg=True, part=HIGH), src1=k(0x3C00), sdwa=1),
    case(GFX942, "v_add_f32_dpp v0, -v1, |v2| row_shr:2 row_mask:0xa bank_mask:0x3 bound_ctrl:1",
         dst=v(0), src0=v(1, neg=True), src1=v(2, abs=True), dpp=1, dpp_ctrl=0x112, row_mask=10, bank_mask=3, bound_ctrl=1),
    case(GFX1100, "v_add3_u32_e64_dpp v0, v1, v2, s3 dpp8:[7,0,0,0,0,0,0,1] fi:1",
         dst=v(0), src0=v(1), src1=v(2), src2=s(3), dpp8=1, lane_selects=0x20_0007, fi=1),

    case(GFX942, "v_pk_fma_f16 v0, v1, 1.0, v3 op_sel:[1,0,0] op_sel_hi:[0,0,1] neg_lo:[0,1,0] neg_hi:[1,1,0]",
         dst=v(0), src0=v(1), src1=k(0x3C00), src2=v(3), op_sel=1, op_sel_hi=4, neg_lo=2, neg_hi=3),
    case(GFX942, "v_pk_mul_f32 v[0:1], v[2:3], 2.0", dst=v(0, 2), src0=v(2, 2), src1=k(0x4000_0000, 2), op_sel_hi=3),
    case(GFX942, "v_dot2_f32_f16 v0, v1, 1.0, 1.0", dst=v(0), src0=v(1), src1=k(0x3C00), src2=k(0x3F80_0000), op_sel_hi=7),
    case(GFX942, "v_fma_mix_f32 v0, -|v1|, 1.0, 1.0 op_sel_hi:[1,1,0]",
         dst=v(0), src0=v(1), src1=k(0x3C00), src2=k(0x3F80_0000), op_sel_hi=3, neg_lo=1, neg_hi=1),
    case(GFX942, "v_mfma_f32_32x32x8_f16 a[0:15], v[2:3], a[20:21], a[0:15] cbsz:1 abid:2 blgp:3",
         dst=a(0, 16), src0=v(2, 2), src1=a(20, 2), src2=a(0, 16), cbsz=1, abid=2, blgp=3),
    case(GFX942, "v_mfma_f32_16x16x16_f16 a[0:3], v[2:3], v[4:5], 1.0", dst=a(0, 4), src0=v(2, 2), src1=v(4, 2), src2=k(0x3F80_0000)),
    case(GFX942, "v_mfma_f64_16x16x4_f64 v[0:7], v[8:9], v[10:11], 1.0 neg:[1,0,0]",
         dst=v(0, 8), src0=v(8, 2), src1=v(10, 2), src2=k(0x3FF0 << 48, 2), blgp=1),
    case(GFX942, "v_smfmac_f32_16x16x32_f16 a[0:3], v[2:3], v[4:7], v8", dst=a(0, 4), src0=v(2, 2), src1=v(4, 4), src2=v(8)),
    case(GFX950, "v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[4:7], v[8:13], 0, v20, v21 op_sel:[1,0,0] op_sel_hi:[0,1,0] cbsz:4 blgp:2",
         dst=a(0, 4), src0=v(4, 4), src1=v(8, 6), src2=k(0), scale_a=v(20), scale_b=v(21), op_sel=1, op_sel_hi=2, cbsz=4, blgp=2),
    case(GFX1100, "v_wmma_f32_16x16x16_f16 v[0:3], v[8:15], v[16:23], v[0:3]", 64, dst=v(0, 4), src0=v(8, 8), src1=v(16, 8), src2=v(0, 4)),
    case(GFX1201, "v_wmma_f16_16x16x16_f16 v[0:3], v[8:11], v[12:15], 1.0", dst=v(0, 4), src0=v(8, 4), src1=v(12, 4), src2=k(0x3C00_3C00)),

    case(GFX942, "s_load_dwordx4 s[4:7], s[2:3], -8", dst=s(4, 4), base=s(2, 2), offset=k(2**32 - 8)),
    case(GFX942, "s_load_dword s4, s[2:3], s9", dst=s(4), base=s(2, 2), soffset=s(9), offset=k(0)),
    case(GFX1201, "s_load_b96 s[4:6], s[2:3], m0 offset:0x10", dst=s(4, 3), base=s(2, 2), soffset=s(124), offset=k(16)),
    case(GFX942, "ds_read2st64_b64 a[0:3], v1 offset0:3 offset1:200", dst=a(0, 4), vaddr=v(1), offset=k(3), offset1=k(200)),
    case(GFX1100, "ds_store_b32 v1, v2 offset:65000", vaddr=v(1), data=v(2), offset=k(65000)),
    case(GFX942, "ds_swizzle_b32 v0, v1 offset:0x41f", dst=v(0), vaddr=v(1), offset=k(0), pattern=0x41F),
    case(GFX942, "global_load_dword v0, v[2:3], off offset:-4 nt", dst=v(0), vaddr=v(2, 2), offset=k(2**32 - 4), nt=1),
    case(GFX1201, "global_store_b64 v1, v[2:3], s[4:5] offset:-70000 scope:SCOPE_DEV",
         vaddr=v(1), data=v(2, 2), saddr=s(4, 2), offset=k(2**32 - 70000), scope=2),
    case(GFX1100, "global_atomic_add_u32 v[2:3], v4, off", vaddr=v(2, 2), data=v(4), offset=k(0)),
    case(GFX942, "flat_atomic_cmpswap v0, v[2:3], v[4:5] offset:4095 sc0", dst=v(0), vaddr=v(2, 2), data=v(4, 2), offset=k(4095), sc0=1),
    case(GFX942, "scratch_load_dword v0, off, s32 offset:8", dst=v(0), saddr=s(32), offset=k(8)),
    case(GFX1100, "scratch_store_b32 v1, v0, off", vaddr=v(1), data=v(0), offset=k(0)),
    case(GFX950, "global_load_lds_dwordx4 v[2:3], off", vaddr=v(2, 2), offset=k(0), lds=1),
    case(GFX942, "buffer_load_dword v1, s[4:7], 0 offen lds", vaddr=v(1), resource=s(4, 4), soffset=k(0), offset=k(0), offen=1, lds=1),
    case(GFX1100, "buffer_load_b64 v[0:1], v[2:3], s[8:11], s1 idxen offen offset:4095",
         dst=v(0, 2), vaddr=v(2, 2), resource=s(8, 4), soffset=s(1), offset=k(4095), offen=1, idxen=1),
    case(GFX1201, "buffer_atomic_cmpswap_b32 v[0:1], off, s[8:11], null th:TH_ATOMIC_RETURN",
         dst=v(0), data=v(0, 2), resource=s(8, 4), soffset=s(125), offset=k(0), th=1),
]
TRAITS = [
    case(GFX942, "s_cbranch_execz -3", unit=Unit.CONTROL, flow=Flow.BRANCH, destination=-8, modifiers={}),
    case(GFX942, "s_call_b64 s[30:31], 2", flow=Flow.CALL, destination=12),
    case(GFX942, "s_swappc_b64 s[30:31], s[4:5]", flow=Flow.CALL, destination=None),
    case(GFX1201, "s_setpc_b64 s[30:31]", flow=Flow.INDIRECT),
    case(GFX942, "v_exp_f32 v0, v1", unit=Unit.TRANSCENDENTAL, counters=(), encoding="vop1", mnemonic="v_exp_f32"),
    case(GFX942, "v_mfma_f32_4x4x4_16b_f16 v[0:3], v[4:5], v[6:7], 0", unit=Unit.MATRIX, encoding="vop3p"),
    case(GFX942, "flat_store_dword v[0:1], v2", unit=Unit.VECTOR_MEMORY, counters=("vmcnt", "lgkmcnt")),
    case(GFX1100, "global_atomic_add_u32 v[2:3], v4, off", counters=("vscnt",)),
    case(GFX1100, "global_atomic_add_u32 v0, v[2:3], v4, off glc", counters=("vmcnt",)),
    case(GFX1201, "flat_load_b32 v0, v[2:3]", counters=("loadcnt", "dscnt"), size=12),
    case(GFX1201, "s_load_b32 s0, s[2:3], 0", unit=Unit.SCALAR_MEMORY, counters=("kmcnt",)),
    case(GFX1100, "image_load v0, [v1, v5], s[0:7] dmask:1 dim:2D", mnemonic="image_load", size=12),
]
DUAL = case(GFX1100, "v_dual_cndmask_b32 v4, v6, v0 :: v_dual_fmaak_f32 v7, v1, v3, 0x1234")
# fmt: on


@functools.cache
def machine_code(target, wave_size):
    lines = [each.values[2] for each in (*OPERANDS, *TRAITS, DUAL) if each.values[:2] == (target, wave_size)]
    return dict(zip(lines, assemble_lines(lines, target, wave_size), strict=True))


def decoded(target, wave_size, line):
    data = machine_code(target, wave_size)[line]
    instruction = decode(data, 0, target, wave_size)
    assert instruction.size == len(data)
    return instruction


@pytest.mark.parametrize("target, wave_size, line, expected", OPERANDS)
def test_operands_and_modifiers(target, wave_size, line, expected):
    instruction = decoded(target, wave_size, line)
    assert instruction.operands | instruction.modifiers == expected


@pytest.mark.parametrize("target, wave_size, line, expected", TRAITS)
def test_unit_flow_and_counters(target, wave_size, line, expected):
    instruction = decoded(target, wave_size, line)
    assert {name: getattr(instruction, name) for name in expected} == expected


def test_a_dual_issue_instruction_holds_its_second_half():
    first = decoded(*DUAL.values[:3])
    assert first.mnemonic == "v_dual_cndmask_b32"
    assert first.operands == {"dst": v(4), "src0": v(6), "src1": v(0), "src2": s(106)}
    assert first.pair.mnemonic == "v_dual_fmaak_f32"
    assert first.pair.operands == {"dst": v(7), "src0": v(1), "src1": v(3), "src2": k(0x1234)}


@pytest.mark.parametrize("target", [GFX942, GFX950, GFX1100, GFX1201, GFX1250], ids=str)
def test_these_lines_come_back_as_the_very_same_bytes(target):
    code = list(machine_code(target, target.wave_size).values())
    lines = [text(decode(data, 0, target, target.wave_size), target, target.wave_size) for data in code]
    assert assemble_lines(lines, target) == code


def test_an_unused_source_field_is_ignored():
    data = bytearray(machine_code(GFX942, 64)["v_fmac_f32_e64 v0, v1, v2"])
    data[6] |= 0xFC
    assert decode(bytes(data), 0, GFX942, 64).operands == {"dst": v(0), "src0": v(1), "src1": v(2)}


@pytest.mark.parametrize(
    "data, reason",
    [
        ("ff ff ff ff", "the opcode is unknown"),
        ("ff 00 80 be", "the code ends inside it"),
        ("01 01 80 be", "no 64-bit scalar operand has the code 1"),
        ("ff 4b 00 7e", "2 registers from v255 run past the last one"),
        ("00 00 01 d1 ff 00 02 00 00 00 00 00", "src0 cannot be a literal"),
        ("00 00 41 d1 00 01 00 20", "v_mov_b32 has a modifier that it does not take"),
    ],
)
def test_bytes_that_are_no_instruction_are_refused_with_the_reason(data, reason):
    with pytest.raises(CodeObjectError, match=f"at 0x0 \\({data[:11]}.*gfx942.*{reason}"):
        decode(bytes.fromhex(data), 0, GFX942, 64)


@pytest.mark.parametrize(
    "line, unused_bits",
    [
        ("tensor_load_to_lds s[0:3], s[4:11]", 0x7C << 56 | 1 << 22 | 1),
        ("v_wmma_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], 0", 1 << 14 | 3 << 59),
        ("v_wmma_scale_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], 0, v40, v41", 1 << 78 | 1 << 58),
    ],
)
def test_bits_that_llvm_sets_and_amds_assembler_does_not_are_ignored(line, unused_bits):
    (data,) = assemble_lines([line], GFX1250)
    bits = int.from_bytes(data, "little")
    assert bits & unused_bits == unused_bits
    other = decode((bits ^ unused_bits).to_bytes(len(data), "little"), 0, GFX1250, 32)
    assert text(other, GFX1250, 32) == line
