import json
from pathlib import Path

import pytest
from support.dispatching import config

from lanewise.dispatcher import expand_sweep
from lanewise.dispatcher.sweep.expansion import expand
from lanewise.errors import UsageError

EXAMPLE = Path(__file__).parents[2] / "examples" / "gemm_sweep.json"
TEXT = EXAMPLE.read_text("utf-8")


@pytest.fixture
def changed(tmp_path):
    """The example, with some keys set or, for None, removed."""

    def write(**changes):
        contents = json.loads(TEXT)
        for path, value in changes.items():
            *section, key = path.split("__")
            place = contents.setdefault(section[0], {}) if section else contents
            place.pop(key) if value is None else place.update({key: value})
        (tmp_path / "sweep.json").write_text(json.dumps(contents))
        return tmp_path / "sweep.json"

    return write


def test_a_sweep_holds_the_valid_combinations_with_the_default_traits():
    assert {each.name for each in expand_sweep(EXAMPLE, "gfx950", "int8", "crc")} == {
        f"gemm_int8_crc_{traits}_False_False_True_False_{m}x64x64_2x2x1_16x16x32"
        for traits in ("mem_cshuffle_intrawave", "mem_cshuffle_interwave", "compv4_cshuffle_intrawave")
        for m in (64, 128)
    }


@pytest.mark.parametrize(
    "data",
    [
        TEXT.replace("\n", "\r\n").encode(),
        ("\n" + TEXT.replace("\n", "\r\n \t\r\n")).encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.upper().replace("TRUE", "true").encode(),
        TEXT.replace("true", '"True"').replace("[64]", '["64", 64.0, 64]').encode(),
        TEXT.replace('{"values": [2]}', "[2]").replace('{"values": [1]}', "1").encode(),
        json.dumps(json.loads(TEXT) | {"_comment": "é", "k_block_per_cu": 1}, sort_keys=True).encode(),
    ],
    ids=["crlf", "bom and blank lines", "utf-16", "capitals", "quoted", "bare", "reordered"],
)
def test_a_file_may_be_saved_or_typed_another_way(data, tmp_path):
    (path := tmp_path / "größe 掃描.JSON").write_bytes(data)
    assert expand_sweep(path, "GFX942") == expand_sweep(EXAMPLE, "gfx942")


def test_a_configuration_survives_its_own_sweep_file(tmp_path):
    chosen = config(variant="stream_k", reduction_strategy="tree", pad_n=False).to_ctypes_config()
    (tmp_path / "one.json").write_text(json.dumps(chosen.to_codegen_json()))
    assert expand_sweep(tmp_path / "one.json", "gfx942") == [chosen]


def test_a_range_includes_its_end_and_may_exclude(changed):
    path = changed(tile_config__tile_m={"min": 32, "max": 128, "step": 32, "exclude": [64, 7]})
    assert {each.tile_m for each in expand_sweep(path, "gfx942")} == {32, 96, 128}


def test_types_and_layouts_come_from_the_arguments_or_else_the_file(changed):
    def kinds(*arguments):
        return {(each.dtype_a, each.layout) for each in expand_sweep(path, "gfx942", *arguments)}

    path = changed(
        problem={"datatype_a": ["bf16"], "datatype_b": ["bf16"], "layout_b": {"values": ["r", "c"]}}
    )
    assert kinds() == {("bf16", "rrr"), ("bf16", "rcr")}
    assert kinds("FP8, int8", "ccc") == {("fp8", "ccc"), ("int8", "ccc")}


def test_what_is_left_out_is_counted_and_named(changed):
    path = changed(trait_config__pipeline=["mem", "comp_async"], k_block_per_cu=2)
    configs, skipped, _ = expand(path, "gfx942", None, None, None)
    assert (len(configs), skipped[0].configurations) == (4, 4)
    with pytest.warns(UserWarning, match="'k_block_per_cu' has no effect"):
        expand_sweep(path, "gfx942")
    assert "'comp_async' is not supported" in skipped[0].example
    with pytest.raises(UsageError, match=r"(?s)None of the configurations.*no matrix instruction for fp8"):
        expand_sweep(path, "gfx1100", "fp8")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"tile_config": None}, "tile_config is missing"),
        ({"tile_config": [1]}, r"tile_config has \[1\]"),
        ({"tile_config__warp_k": None}, "tile_config.warp_k is missing"),
        ({"tile_config__tile_mm": [1]}, "'tile_mm'. Did you mean tile_m"),
        ({"trait_config": None, "trait_confg": {}}, "Did you mean trait_config"),
        ({"tile_config__tile_n": {"value": [64]}}, "tile_config.tile_n has an unknown key 'value'"),
        ({"tile_config__tile_n": {"values": [64], "min": 1}}, "tile_n has an unknown key 'min'"),
        ({"tile_config__tile_n": {"values": []}}, "tile_config.tile_n has no values"),
        ({"tile_config__tile_n": {"values": [64.5]}}, "tile_config.tile_n has 64.5"),
        ({"tile_config__tile_n": [True]}, "tile_config.tile_n has true"),
        ({"tile_config__tile_n": {"min": 64}}, "tile_n needs .* no max"),
        ({"tile_config__tile_n": {"min": 64, "max": 32}}, "tile_n.min is 64"),
        ({"tile_config__tile_n": {"min": 1, "max": 2, "step": 0}}, "tile_n.step has 0"),
        ({"trait_config__pad_m": ["maybe"]}, "trait_config.pad_m has"),
        ({"trait_config__pipeline": [3]}, "trait_config.pipeline has 3"),
        ({"TILE_CONFIG": {}}, "'TILE_CONFIG' appears twice"),
    ],
)
def test_a_malformed_file_gets_an_error_that_names_the_key(changed, changes, words):
    with pytest.raises(UsageError, match=words):
        expand_sweep(changed(**changes), "gfx942")


@pytest.mark.parametrize("data", [b"", b"{", b"\xff\xff\xff", b"[" * 100_000], ids=len)
def test_other_bytes_are_not_json(data, tmp_path):
    (tmp_path / "sweep.json").write_bytes(data)
    with pytest.raises(UsageError, match="is not JSON"):
        expand_sweep(tmp_path / "sweep.json")


def test_over_a_million_is_refused_without_being_listed(changed):
    huge = {"min": 1, "max": 10**9}
    with pytest.raises(UsageError, match="8,000,000,000,000,000,000 configurations"):
        expand_sweep(changed(tile_config__tile_n=huge, tile_config__tile_k=huge))
    with pytest.raises(UsageError, match="1,000,016 configurations"):
        expand_sweep(changed(tile_config__tile_n={"min": 1, "max": 62501}), dtype="fp16,bf16")
