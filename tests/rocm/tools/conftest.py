import os
import shutil
import subprocess
from pathlib import Path

import pytest

from lanewise.rocm.root import root


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Each test works in a copy of project/, under an awkward path, with the ROCm folder's tools at hand."""
    pytest.importorskip("ziglang", reason="these tests run the compiler itself")
    folder = shutil.copytree(Path(__file__).parent / "project", tmp_path / "mein größtes Projekt")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", f"{root() / 'bin'}{os.pathsep}{os.environ['PATH']}")
    for name in ("LANEWISE_TARGET", "LANEWISE_DEVICES", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def run():
    def run(*command):
        finished = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert finished.returncode == 0, finished.stdout + finished.stderr
        return finished.stdout

    return run
