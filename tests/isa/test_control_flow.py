import pytest
from support.sample_object import sample_bytes
from support.wave import kernel_code

from lanewise.compiler import assemble
from lanewise.errors import CodeObjectError, UnsupportedError
from lanewise.isa.code_object import CodeObject
from lanewise.isa.decoding import disassemble
from lanewise.isa.instruction import Flow, Mode
from lanewise.targets import GFX942, GFX1100, TARGETS


def kernel_of(body, target=GFX942):
    return CodeObject.read(kernel_code(body.replace(";", "\n"), target)).kernel("test")


def graph(kernel):
    """Each block's length and successors, with addresses in dwords from the entry."""
    return {
        (start - kernel.entry) // 4: (
            len(block.instructions),
            {(at - kernel.entry) // 4 for at in block.successors},
        )
        for start, block in kernel.blocks.items()
    }


def test_blocks_split_at_branches_and_their_targets_and_data_is_skipped():
    kernel = kernel_of("s_nop 0; loop: s_nop 1; s_cbranch_scc1 loop; s_branch end; .long -1; end:")
    assert graph(kernel) == {0: (1, {1}), 1: (2, {1, 3}), 3: (1, {5}), 5: (1, set())}
    assert kernel.indirect_targets == frozenset()


def test_a_long_branch_is_followed():
    kernel = kernel_of(
        "s_getpc_b64 s[2:3]; here: s_add_u32 s2, s2, far - here; s_addc_u32 s3, s3, 0; s_setpc_b64 s[2:3];"
        ".long -1; far:"
    )
    assert graph(kernel) == {0: (4, {6}), 6: (1, set())}


def test_a_direct_call_returns_to_the_next_instruction():
    kernel = kernel_of("s_call_b64 s[30:31], callee; s_endpgm; callee: s_setpc_b64 s[30:31]")
    assert graph(kernel) == {0: (1, {1, 2}), 1: (1, set()), 2: (1, {1})}


@pytest.mark.parametrize("target", TARGETS, ids=str)
@pytest.mark.parametrize("name, callees", [("direct", {"twice"}), ("through_pointer", {"twice", "thrice"})])
def test_a_kernels_callees_are_decoded_with_it(target, name, callees):
    code_object = CodeObject.read(sample_bytes(target))
    kernel = code_object.kernel(name)
    (call,) = [instruction for instruction in kernel.instructions if instruction.flow is Flow.CALL]
    assert {f"{callee}+0x0" for callee in callees} <= set(map(code_object.locate, kernel.indirect_targets))
    assert call.address + call.size in kernel.indirect_targets <= kernel.blocks.keys()
    assert code_object.kernel("scale_rows").indirect_targets == frozenset()


@pytest.mark.parametrize(
    "target, body, mode",
    [
        (GFX942, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0", Mode(denormals_f32=0)),
        (GFX942, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 1, 2), 7", Mode(round_f32=2, round_f16_f64=1)),
        (GFX942, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1", Mode(fp16_overflow=True)),
        (GFX942, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 12, 7), 0", Mode()),
        (GFX1100, "s_denorm_mode 4; s_round_mode 3", Mode(round_f32=3, denormals_f32=0, denormals_f16_f64=1)),
    ],
)
def test_a_change_of_mode_applies_to_what_follows(target, body, mode):
    instructions = kernel_of(body, target).instructions
    assert (instructions[0].mode, instructions[-1].mode) == (Mode(), mode)


@pytest.mark.parametrize(
    "body, place",
    [
        ("s_cbranch_scc1 end; s_round_mode 1; end:", "test.0x8"),
        ("s_nop 0; s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s0", "test.0x4"),
    ],
)
def test_a_mode_that_is_not_constant_is_refused(body, place):
    with pytest.raises(UnsupportedError, match=f"{place}.*MODE"):
        _ = kernel_of(body, GFX1100).instructions


def test_only_the_chosen_vector_operands_are_indexed_and_only_while_it_is_on():
    add = "v_add_f32_e64 v0, s1, v2"
    kernel = kernel_of(
        f"s_set_gpr_idx_on s0, gpr_idx(SRC0,DST); {add}; s_set_gpr_idx_mode gpr_idx(SRC1); {add};"
        f"s_set_gpr_idx_off; {add}"
    )
    indexed = [
        [role for role, each in add.operands.items() if each.indexed] for add in kernel.instructions[1::2]
    ]
    assert indexed == [["dst"], ["src1"], []]


@pytest.mark.parametrize(
    "rest, flow", [("", Flow.NEXT), (".long -1", Flow.END), ("s_nop 0; .long 0", Flow.END)]
)
def test_a_trap_ends_its_path_only_if_nothing_valid_follows(rest, flow):
    assert kernel_of(f"s_trap 2; {rest}").instructions[0].flow is flow


def test_running_off_the_end_of_the_code_traps():
    last = kernel_of("s_nop 0; s_code_end", GFX1100).instructions[-1]
    assert (last.mnemonic, last.flow) == ("s_trap", Flow.END)


def test_an_undecodable_word_is_named_with_its_place():
    with pytest.raises(CodeObjectError, match=r"test\+0x4 \(ff ff ff ff"):
        _ = kernel_of("s_nop 0; .long -1").instructions


def test_a_listing_has_labels_addresses_and_unknown_words():
    kernel = kernel_of("loop: s_nop 1; s_cbranch_scc1 loop; .long -1")
    at = kernel.entry
    assert [" ".join(line.split()) for line in disassemble(kernel.code_object)] == [
        "test:",
        f".L{at:x}:",
        f"s_nop 1 // {at:06x}: bf800001",
        f"s_cbranch_scc1 .L{at:x} // {at + 4:06x}: bf85fffe",
        f".long 0xffffffff // {at + 8:06x}: ffffffff",
        f"s_endpgm // {at + 12:06x}: bf810000",
        "",
    ]


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_a_listing_of_compiled_code_assembles_to_the_same_functions(target):
    original = CodeObject.read(sample_bytes(target))
    rebuilt = CodeObject.read(assemble("\n".join(disassemble(original)), target))
    functions = sorted(original.functions.values())
    (code,) = rebuilt.code_ranges
    assert rebuilt.code[code.start : code.stop] == b"".join(
        original.code[at : at + size] for at, size in functions
    )


def test_equal_bytes_keep_their_own_address_destination_and_mode():
    repeated = "v_add_f32 v0, v0, v1; s_cbranch_scc0 0;"
    kernel = kernel_of(f"{repeated}{repeated}s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 3;{repeated}")
    adds = [each for each in kernel.instructions if each.mnemonic == "v_add_f32"]
    assert [(each.address - kernel.entry, each.mode.round_f32) for each in adds] == [(0, 0), (8, 0), (24, 3)]
    branches = [each for each in kernel.instructions if each.flow is Flow.BRANCH]
    assert [each.destination - kernel.entry for each in branches] == [8, 16, 32]


def test_a_direct_call_runs_its_callee_and_then_goes_on(wave):
    snippet = "s_call_b64 s[2:3], 1f; s_mul_i32 s0, s0, 3; s_branch 2f;"
    snippet += "1: s_add_u32 s0, s0, 4; s_setpc_b64 s[2:3]; 2:"
    assert wave.run(snippet.replace(";", "\n"), s0=1).s0 == 15
