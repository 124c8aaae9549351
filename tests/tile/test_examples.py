import re
import runpy
from pathlib import Path

import pytest

import lanewise as lw
from lanewise import tile
from lanewise.targets import TARGETS

ROOT = Path(__file__).parents[2]
ALL = [target.name for target in TARGETS]
RUNS = [
    *(("tiled_gemm", target) for target in ALL),
    *(("mxfp4_gemm", target) for target in ("gfx950", "gfx1250")),
    *(("stream_k", target) for target in ALL),
]


@pytest.mark.parametrize("example, target", RUNS)
def test_an_example_matches_numpy(example, target, engine, monkeypatch, capsys):
    monkeypatch.setenv("LANEWISE_ENGINE", engine)
    runpy.run_path(str(ROOT / "examples" / f"{example}.py"))["main"](target)
    assert "is right" in capsys.readouterr().out


@pytest.mark.parametrize("example, target", [run for run in RUNS if run[1] == "gfx942"])
def test_the_checkers_find_nothing_in_an_example(example, target, monkeypatch):
    device = lw.Device(target, engine="cpu", check=True)
    monkeypatch.setattr(lw, "Device", lambda target: device)
    runpy.run_path(str(ROOT / "examples" / f"{example}.py"))["main"](target)
    assert not device.findings


def code_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_manuals_first_kernel_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text(code_blocks("tile.md")[0])
    assert runpy.run_path("page.py")["x"].tolist() == [2.0 * i for i in range(1000)]
    assert Path("scale.hsaco").read_bytes().startswith(b"\x7fELF")


def test_the_manual_names_everything_that_is_public():
    quoted = re.findall(r"```.*?```|`.*?`", (ROOT / "docs/tile.md").read_text(), re.DOTALL)
    assert set(tile.__all__) <= set(re.findall(r"\w+", " ".join(quoted)))


def test_the_tutorial_quotes_the_example():
    example = {line.strip() for line in (ROOT / "examples/tiled_gemm.py").read_text().splitlines()}
    quoted = {line.strip() for block in code_blocks("tutorial.md")[:-1] for line in block.splitlines()}
    assert quoted
    assert quoted <= example
