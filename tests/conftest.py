import functools

import pytest
from support.wave import WaveRunner

from lanewise.engines.cpu import CpuEngine
from lanewise.errors import EngineUnavailableError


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
