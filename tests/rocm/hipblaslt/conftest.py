import functools
import os

import pytest
from support.hipblaslt_faces import CHandle

from lanewise.rocm import hipblaslt as lt
from lanewise.rocm.hip import api
from lanewise.runtime.settings import Settings
from lanewise.runtime.system import System


@functools.cache
def _system(engine):
    return System(Settings.choose(engine=engine))


@pytest.fixture
def on_engine(engine, monkeypatch, tmp_path):
    """HIP's devices are on `engine`, and no variable or tuning file of the user's counts."""
    monkeypatch.setattr(api, "_system", _system(engine))
    monkeypatch.setenv("LANEWISE_TUNING_FILE", str(tmp_path / "default-tuning.jsonl"))
    for name in [name for name in os.environ if name.startswith("HIPBLASLT_")]:
        monkeypatch.delenv(name)
    yield engine
    if api.system().faults:
        _system.cache_clear()


@pytest.fixture(params=[lt.Handle, CHandle], ids=["python", "c"])
def open_handle(request, on_engine):
    """Makes a handle, in Python or through the C library."""
    return request.param


@pytest.fixture
def handle(open_handle):
    made = open_handle()
    yield made
    made.close()
