import runpy
from pathlib import Path

import pytest

from lanewise.targets import TARGETS

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("target", [target.name for target in TARGETS])
def test_the_tiled_gemm_matches_numpy(target, engine, monkeypatch, capsys):
    monkeypatch.setenv("LANEWISE_ENGINE", engine)
    runpy.run_path(str(EXAMPLES / "tiled_gemm.py"))["main"](target)
    assert "is right" in capsys.readouterr().out
