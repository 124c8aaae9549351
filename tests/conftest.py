import functools

import pytest
from support.wave import WaveRunner

from lanewise.engines.cpu import CpuEngine
from lanewise.errors import EngineUnavailableError


@pytest.fixture(scope="session", autouse=True)
def _own_tuning_file(tmp_path_factory):
    """The user's tuning results neither steer the tests nor gain lines from them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANEWISE_TUNING_FILE", str(tmp_path_factory.mktemp("tuning") / "winners.jsonl"))
        yield


@functools.cache
def _reason_for_no_gpu():
    from lanewise.engines.cuda import CudaEngine

    try:
        CudaEngine()
    except EngineUnavailableError as error:
        return str(error)
    return None


@pytest.fixture(params=["cpu", "cuda"])
def engine(request):
    """Each engine's name."""
    if request.param == "cuda" and _reason_for_no_gpu():
        pytest.skip(_reason_for_no_gpu())
    return request.param


@pytest.fixture
def new_runner(engine):
    """Makes a runner of assembly on each engine, with that engine's options."""
    from lanewise.engines.cuda import CudaEngine

    return lambda **options: WaveRunner({"cpu": CpuEngine, "cuda": CudaEngine}[engine](**options))


@pytest.fixture(params=["threaded", "fused", "cuda"])
def wave(request):
    """Runs assembly in each of the ways that an instruction can be translated."""
    if request.param == "cuda":
        from lanewise.engines.cuda import CudaEngine

        if _reason_for_no_gpu():
            pytest.skip(_reason_for_no_gpu())
        return WaveRunner(CudaEngine())
    engine = CpuEngine()
    engine.fuse_after = 0 if request.param == "fused" else 2**32 - 1
    return WaveRunner(engine)
