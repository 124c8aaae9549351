"""How long calls take."""

import time
from collections.abc import Callable, Sequence

from lanewise.rocm.hip.api import current_device, system
from lanewise.runtime.memory import Owned

Step = Callable[[], None]
_LARGER_THAN_CACHES = 256 << 20


class Flusher:
    def __init__(self) -> None:
        self._memory = Owned(system().engine, _LARGER_THAN_CACHES, "the memory that --flush writes")

    def __call__(self) -> None:
        system().engine.fill(self._memory.address, b"\1\2", _LARGER_THAN_CACHES // 2)


def on_host(steps: Sequence[Step]) -> float:
    """From the first call until the device is idle."""
    began = time.perf_counter()
    for step in steps:
        step()
    current_device().scheduler.synchronize()
    return time.perf_counter() - began


def on_gpu(steps: Sequence[Step]) -> float:
    """The steps queue on this thread's CUDA stream. As a graph, they run with no gaps for Python between."""
    from lanewise.host.cuda import gpu

    call, stream = gpu().call, gpu().stream()
    call("cuStreamBeginCapture", stream, gpu().driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
    try:
        for step in steps:
            step()
    finally:
        graph = call("cuStreamEndCapture", stream)
    runnable = call("cuGraphInstantiate", graph, 0)
    start, stop = (call("cuEventCreate", 0) for _ in range(2))
    call("cuGraphUpload", runnable, stream)
    call("cuEventRecord", start, stream)
    call("cuGraphLaunch", runnable, stream)
    call("cuEventRecord", stop, stream)
    gpu().wait(stream)
    seconds = float(call("cuEventElapsedTime", start, stop)) / 1000
    for kind, handle in ("Event", start), ("Event", stop), ("GraphExec", runnable), ("Graph", graph):
        call(f"cu{kind}Destroy", handle)
    return seconds
