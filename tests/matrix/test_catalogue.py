import copy
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from lanewise.errors import UnsupportedError, UsageError
from lanewise.matrix import instruction, instructions


@pytest.mark.parametrize(
    "target, dense, sparse",
    [("gfx942", 32, 14), ("gfx950", 40, 28), ("gfx1100", 6, 0), ("gfx1201", 11, 11), ("gfx1250", 29, 14)],
)
def test_no_instruction_is_missing(target, dense, sparse):
    is_sparse = [op.index is not None for op in instructions(target)]
    assert (is_sparse.count(False), is_sparse.count(True)) == (dense, sparse)


def test_the_shape_follows_from_the_row():
    op = instruction("v_mfma_f32_32x32x4_2b_f16", "gfx942")
    assert (op.m, op.n, op.k, op.blocks, op.wave_size, op.d.registers) == (32, 32, 4, 2, 64, 32)


@pytest.mark.parametrize(
    "name",
    [" V_MFMA_F32_16X16X16_BF16 ", "mfma_f32_16x16x16_bf16", "__builtin_amdgcn_mfma_f32_16x16x16bf16_1k"],
)
def test_other_spellings_find_the_same_instruction(name):
    assert {instruction(name, "GFX942")} == {instruction("v_mfma_f32_16x16x16_bf16", "gfx942")}


def test_a_wmma_builtins_name_gives_its_wave_size():
    builtin = "__builtin_amdgcn_wmma_f32_16x16x16_f16_w64"
    assert instruction(builtin, "gfx1100") == instruction("v_wmma_f32_16x16x16_f16", "gfx1100", 64)
    assert instruction(f"{builtin}_gfx12", "gfx1201") == instruction("v_wmma_f32_16x16x16_f16", "gfx1201", 64)
    with pytest.raises(UsageError, match="for 64 lanes, not 32"):
        instruction(builtin, "gfx1100", 32)


def test_numbers_may_be_numpys_and_codes_a_list():
    op = instruction("v_mfma_f32_32x32x4_2b_f16", cbsz=np.int64(1))
    assert op == instruction("v_mfma_f32_32x32x4_2b_f16", cbsz=1)
    assert op.d.element(np.uint8(33), np.uint8(21)) == (1, 13, 1)
    assert (op.a.pack_codes([[[1] * 4] * 32] * 2) == 0x0001_0001).all()
    with pytest.raises(UsageError, match=r"no lane 1\.5"):
        op.d.element(1.5)


@pytest.mark.parametrize("target, formats", [("gfx942", "e4m3fnuz e5m2fnuz"), ("gfx950", "e4m3 e5m2")])
def test_fp8_is_the_targets_own(target, formats):
    op = instruction("v_mfma_f32_16x16x32_fp8_bf8", target)
    assert f"{op.a.format} {op.b.format}" == formats


def test_fields_and_format_names_agree():
    name = "v_mfma_f32_16x16x128_f8f6f4"
    assert instruction(name, "gfx950", cbsz=3, blgp=4) == instruction(
        name, "gfx950", a_format="bf6", b_format="fp4"
    )
    name = "v_wmma_i32_16x16x16_iu8"
    assert instruction(name, "gfx1201", neg_lo=2) == instruction(name, "gfx1201", b_format="int8")
    assert instruction(name, "gfx1201", neg_lo=2) != instruction(name, "gfx1201")


@pytest.mark.parametrize(
    "name, target, modifiers, message",
    [
        (
            "v_mfma_f32_16x16x128_f8f6f4",
            "gfx942",
            {},
            "gfx942 has no v_mfma_f32_16x16x128_f8f6f4; gfx950 does.\n"
            "For 16x16 fp8 on gfx942, use v_mfma_f32_16x16x32_fp8_fp8.",
        ),
        ("v_mfma_f32_32x32x8_f16", "gfx1201", {}, "gfx942 and gfx950 do.\n.*use v_wmma_f32_16x16x16_f16"),
        ("v_mfma_f32_16x16x16_fp16", "gfx942", {}, "Did you mean v_mfma_f32_16x16x16_f16"),
        ("v_mfma_f32_16x16x16_f16", "gfx942", {"wave_size": 32}, "has 64 lanes, not 32"),
        ("v_mfma_f32_16x16x16_f16", "gfx942", {"cbzs": 1}, "Did you mean cbsz"),
        ("v_mfma_f32_16x16x16_f16", "gfx942", {"a_format": "bf16"}, "is f16, not bf16"),
        ("v_mfma_f32_16x16x16_f16", "gfx942", {"a_scale_format": "e8m0"}, "has no scales"),
        ("v_mfma_f32_32x32x4_2b_f16", "gfx942", {"cbsz": 2}, "cbsz below 2"),
        ("v_mfma_f32_16x16x128_f8f6f4", "gfx950", {"cbsz": 4, "a_format": "e5m2"}, "asks for e2m1"),
    ],
)
def test_mistakes_are_explained(name, target, modifiers, message):
    with pytest.raises(UsageError, match=message):
        instruction(name, target, **modifiers)


@pytest.mark.parametrize("name, value", [("blgp", 1), ("op_sel_hi", 8)])
def test_a_modifier_with_no_known_effect_is_refused(name, value):
    with pytest.raises(UnsupportedError, match=f"{name}={value}"):
        instruction("v_mfma_f32_16x16x16_f16", "gfx942", **{name: value})


def test_finding_a_row_imports_nothing_heavy():
    program = "import sys, lanewise; lanewise.matrix.instructions('gfx950'); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"ml_dtypes", "matplotlib", "llvmlite"} & set(loaded.split())


def test_a_notebook_shows_each_elements_lane():
    op = instruction("v_mfma_f32_32x32x8_f16", "gfx942")
    page = ElementTree.fromstring(f"<div>{op._repr_html_()}</div>")
    assert [each.text for each in page.iter("summary")] == ["A", "B", "C, D"]
    cell = list(ElementTree.fromstring(f"<div>{op.a._repr_html_()}</div>").iter("td"))[2 * 8 + 7]
    assert (cell.text, cell.get("title")) == ("34", "v1[31:16] of lane 34")


@pytest.mark.parametrize("name", ["v_mfma_f32_16x16x16_f16", "v_smfmac_f32_16x16x32_f16"])
def test_an_instruction_survives_copying_and_pickling(name):
    op = instruction(name, "gfx942")
    assert copy.deepcopy(op) == op == pickle.loads(pickle.dumps(op))


def test_a_target_that_is_no_text_is_refused():
    with pytest.raises(UsageError, match="There is no target 942"):
        instructions(942)
