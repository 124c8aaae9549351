import dataclasses
import random
from dataclasses import replace

import pytest
from support.dispatching import config

from lanewise.dispatcher import GemmKernelConfig, build, choice, validate
from lanewise.errors import UsageError
from lanewise.targets import GFX942

STEM = "compv4_cshuffle_intrawave_True_True_True_False_128x128x32_2x2x1_32x32x16"


@pytest.fixture(autouse=True)
def default_target(monkeypatch):
    monkeypatch.delenv("LANEWISE_TARGET", raising=False)


@pytest.mark.parametrize(
    ("fields", "layout", "suffix"),
    [
        ({}, "rcr", ""),
        ({"layout_a": "col", "layout_b": "row", "layout_c": "col"}, "crc", ""),
        ({"variant": "grouped"}, "rcr", "_grouped"),
        ({"variant": "stream_k"}, "rcr", "_streamk"),
        ({"variant": "stream_k", "reduction_strategy": "tree"}, "rcr", "_streamk_tree"),
        ({"variant": "preshuffle"}, "rcr", "_preshuffle"),
        ({"variant": "preshuffle", "permute_n": True}, "rcr", "_preshuffle_permuteN"),
        (
            {"variant": "multi_d", "elementwise_op": "MultiDAdd", "d_layout": "col"},
            "rcrc",
            "_multid_MultiDAdd_d2",
        ),
        (
            {"variant": "multi_abd", "num_b_tensors": 3, "cde_elementwise_op": "AddScale"},
            "rcrr",
            "_multiabd_a2_b3_d2_PassThrough_PassThrough_AddScale",
        ),
    ],
)
def test_a_name_has_the_stated_format_and_parses_back(fields, layout, suffix):
    made = GemmKernelConfig(**fields)
    assert made.name == f"gemm_fp16_{layout}_{STEM}{suffix}"
    assert GemmKernelConfig.from_name(made.name) == made


def test_a_name_gives_the_types_that_it_leaves_out():
    parsed = GemmKernelConfig.from_name(f"gemm_int8_rcr_{STEM}".replace("compv4", "comp_async"))
    assert (parsed.dtype_b, parsed.dtype_c, parsed.dtype_acc) == ("int8", "int32", "int32")
    assert parsed.pipeline == "comp_async"


@pytest.mark.parametrize("name", ["gemm", f"gemm_fp16_rcrr_{STEM}", f"gemm_fp16_rcr_{STEM}_streamk_ring"])
def test_other_text_is_no_name(name):
    with pytest.raises(UsageError, match="no kernel name"):
        GemmKernelConfig.from_name(name)


def test_the_dictionaries_keep_waves_and_warp_tiles_apart():
    made = GemmKernelConfig(wave_m=4, wave_n=1, pad_n=False, layout_a="c")
    assert (
        made.to_dict().items()
        >= {"wave": [4, 1, 1], "warp_tile": [32, 32, 16], "pad": [True, False, True]}.items()
    )
    assert made.to_codegen_json()["tile_config"].items() >= {"warp_m": [4], "warp_tile_m": [32]}.items()
    assert made.to_ctypes_config() == replace(made, layout_a="col")


@pytest.mark.parametrize(
    ("fields", "words", "fixes"),
    [
        ({"tile_m": 100}, "multiple of wave_m × warp_tile_m = 64", {"tile_m": 64}),
        ({"tile_k": 24}, "tile_k is 24", {"tile_k": 16}),
        ({"wave_m": 3}, "not 3x2x1", {"wave_m": 2}),
        ({"scheduler": "interwave"}, "compv4 pipeline takes intrawave", {"scheduler": "intrawave"}),
        ({"tile_k": 128}, "needs 65536 bytes of LDS, and compv4 has 32768", {"tile_k": 64}),
        ({"warp_tile_k": 32}, "not 32x32x32", {"warp_tile_k": 16}),
        ({"tile_m": 512, "tile_n": 256, "tile_k": 16}, "512 sums", {"tile_m": 256}),
        ({"dtype_a": "bf16"}, "dtype_b is 'fp16'", {"dtype_b": "bf16", "dtype_c": "bf16"}),
        ({"pipeline": "Mem"}, "pipeline 'Mem'", {"pipeline": "mem"}),
        ({"pad_m": "False"}, "True or False", {"pad_m": False}),
        ({"gfx_arch": "gfx1201"}, "not 32x32x16", {"warp_tile_m": 16, "warp_tile_n": 16}),
    ],
)
def test_a_mistake_is_named_and_has_a_fix(fields, words, fixes):
    result = validate(GemmKernelConfig(**fields))
    assert not result.is_valid
    assert words in result.errors[0]
    assert result.suggested_fixes == fixes


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("pipeline", name) for name in ("compv1", "compv5", "comp_async", "preshufflev2")),
        *(("variant", name) for name in ("preshuffle", "multi_d", "multi_abd")),
        ("epilogue", "tdm"),
        ("reduction_strategy", "ring"),
        ("dtype_a", "pk_fp4"),
        ("gfx_arch", "gfx90a"),
    ],
)
def test_what_is_not_built_is_refused_by_name(field, value):
    with pytest.raises(ValueError, match=f"(?s){field}.*'{value}'.*This would work"):
        build(GemmKernelConfig(**{field: value}))


def test_fp8_is_refused_where_there_is_no_instruction():
    assert "gfx1100 has no matrix instruction for fp8" in validate(config("gfx1100", "fp8")).errors[0]


@pytest.mark.parametrize(
    ("target", "dtype", "shapes"),
    [
        ("gfx942", "bf16", [(32, 32, 8), (32, 32, 16), (16, 16, 16), (16, 16, 32), (4, 64, 16), (64, 4, 16)]),
        ("gfx942", "bf8", [(32, 32, 16), (32, 32, 32), (16, 16, 32), (16, 16, 64)]),
        ("gfx942", "int8", [(32, 32, 16), (16, 16, 32)]),
        ("gfx950", "fp8", [(16, 16, 128), (32, 32, 64), (32, 32, 16)]),
        ("gfx1250", "fp8", [(16, 16, 64), (16, 16, 128)]),
    ],
)
def test_composable_kernels_warp_tiles_are_valid(target, dtype, shapes):
    for warp in shapes:
        assert validate(config(target, dtype, tile=(128, 128, warp[2]), warp=warp)).errors == []


def test_the_default_target_comes_from_the_environment(monkeypatch):
    assert validate(GemmKernelConfig()).is_valid
    monkeypatch.setenv("LANEWISE_TARGET", "gfx1250")
    assert "on gfx1250" in validate(GemmKernelConfig()).errors[0]


def test_warnings_leave_it_valid():
    result = validate(GemmKernelConfig(tile_m=192, num_a_tensors=1, num_d_tensors=0, d_layout="r"))
    assert (result.is_valid, result.suggested_fixes) == (True, {})
    assert "3 warp tiles along m" in result.warnings[0]


@pytest.mark.parametrize("field", [field.name for field in dataclasses.fields(GemmKernelConfig)])
def test_every_field_changes_the_kernel_or_is_refused(field):
    plain = GemmKernelConfig(gfx_arch="gfx942")
    others = {"fp16": "bf16", "fp32": "fp16", "row": "col", "col": "row", "PassThrough": "AddScale"}
    others |= {"compv4": "mem", "intrawave": "interwave", "cshuffle": "default", "gfx942": "gfx950"}
    others |= {"standard": "grouped", "atomic": "tree"}
    value = getattr(plain, field)
    other = not value if isinstance(value, bool) else others.get(value, value * 2)
    changed = replace(plain, **{field: other})
    if (changed.name, changed.gfx_arch) == (plain.name, plain.gfx_arch):
        with pytest.raises(UsageError, match=f"{field} is {other!r}"):
            build(changed)
    elif validate(changed).is_valid and field not in ("gfx_arch", "variant", "pad_m"):
        assert choice.plan(changed, GFX942) != choice.plan(plain, GFX942)


def test_the_suggested_fixes_always_validate():
    chance = random.Random(0)
    sizes = [1, 2, 3, 4, 16, 32, 64, 100, 256, 4096, 10**9, 0, -8, 2.5, "64", None]
    values = {f"{part}_{axis}": sizes for part in ("tile", "wave", "warp_tile") for axis in "mnk"} | {
        "gfx_arch": ["gfx942", "gfx950", "gfx1100", "GFX1201", "gfx1250", "gfx90a", 942],
        "dtype_a": ["fp8", "bf8", "int8", "bf16", "fp32", None],
        "dtype_c": ["fp32", "int32"],
        "layout_b": ["r", "column", []],
        "pipeline": ["mem", "compv3", "compv6"],
        "scheduler": ["interwave", ""],
        "persistent": [True, 1, "no"],
        "reduction_strategy": ["tree"],
    }
    for _ in range(200):
        wrong = GemmKernelConfig(
            **{key: chance.choice(each) for key, each in values.items() if chance.random() < 0.5}
        )
        result = validate(wrong)
        assert result.is_valid == (not result.suggested_fixes)
        assert validate(replace(wrong, **result.suggested_fixes)).is_valid, wrong
