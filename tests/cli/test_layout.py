import csv
import re
import sys

import pytest
import typer
from support.command import lanewise
from typer.testing import CliRunner

from lanewise.cli.layout import layout
from lanewise.errors import UnsupportedError, UsageError


def run(*arguments):
    app = typer.Typer()
    app.command()(layout)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def cells(text):
    return [re.split(" {2,}", line) for line in text.splitlines()]


def test_a_targets_instructions_are_listed():
    rows = list(csv.DictReader(run("--target", "gfx1100", "--wave-size", 64, "--csv").splitlines()))
    assert len(rows) == 6
    assert list(rows[0].values()) == [
        "v_wmma_f32_16x16x16_f16",
        "16",
        "16",
        "16",
        "1",
        "f16",
        "f16",
        "f32",
        "f32",
        "8",
        "8",
        "4",
    ]
    assert "v_smfmac_i32_32x32x32_i8" in run()


def test_the_bare_command_lists_the_default_targets():
    done = lanewise("layout", env={"LANEWISE_TARGET": ""})
    assert done.returncode == 0 and len(done.stdout.splitlines()) == 1 + 32 + 14
    assert cells(done.stdout)[1][0].startswith("v_mfma_")


def test_the_table_has_a_line_for_each_lane():
    rows = cells(run("v_mfma_f32_32x32x8_f16"))
    assert ["33", "1, 4..7"] in rows
    assert ["lane", "v[0:3]", "v[4:7]", "v[8:11]", "v[12:15]"] in rows
    assert ["33", "4..7, 1", "12..15, 1", "20..23, 1", "28..31, 1"] in rows
    assert ["17", *(f"{m}, 1" for m in range(1, 16, 2))] in cells(run("v_wmma_f32_16x16x16_f16"))


def test_csv_has_a_line_for_each_element():
    rows = list(csv.reader(run("v_mfma_f32_16x16x128_f8f6f4", "--a-format", "fp6", "--csv").splitlines()))
    assert rows[0] == ["operand", "block", "row", "column", "lane", "register", "first_bit", "bits"]
    assert len(rows) == 1 + 2 * 16 * 128 + 2 * 16 * 16
    assert ["a", "0", "2", "37", "18", "0", "30", "6"] in rows


@pytest.mark.parametrize("name, start", [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml")])
def test_a_picture_is_written(tmp_path, name, start):
    run("v_mfma_f64_4x4x4_4b_f64", "--plot", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_picture_without_matplotlib_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(UnsupportedError, match=r"lanewise\[plot\]"):
        run("v_mfma_f64_4x4x4_4b_f64", "--plot", tmp_path / "a.png")


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("v_mfma_f32_32x32x8_f61", "Did you mean v_mfma_f32_32x32x8_f16"),
        ("v_mfma_f32_32x32x8_f16 --target gfx1250", "gfx1250 has no"),
        ("v_mfma_f32_32x32x8_f16 --plot a.txt", "ends in .png or .svg"),
        ("v_mfma_f64_4x4x4_4b_f64 --plot missing/a.svg", "Cannot write missing/a.svg"),
        ("--plot a.png", "need an instruction"),
    ],
)
def test_mistakes_are_explained(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=message):
        run(*arguments.split())
