"""The notebook's cells check their own numbers against numpy."""

import json
import re
from pathlib import Path

import pytest

NOTEBOOK = Path(__file__).parents[2] / "examples/mfma_from_lanes_to_gemm.ipynb"


def test_the_notebook_is_stored_without_outputs():
    cells = json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


def test_the_notebook_runs_in_a_jupyter_kernel(tmp_path, monkeypatch):
    nbclient, nbformat, *_ = map(pytest.importorskip, ("nbclient", "nbformat", "ipykernel", "matplotlib"))
    # None of the user's own kernels or start-up files.
    for variable in "JUPYTER_DATA_DIR", "IPYTHONDIR":
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbclient.execute(nbformat.read(NOTEBOOK, 4), cwd=str(tmp_path), timeout=300)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    assert any("image/png" in output.get("data", ()) for output in outputs)
    assert "v_mfma_f32_16x16x16_f16 " in printed
    (gemm,) = (cell.source for cell in notebook.cells if "def gemm" in cell.source)
    line = int(re.search(r":(\d+): race: ", printed)[1])
    assert "lds." in gemm.splitlines()[line - 1]
