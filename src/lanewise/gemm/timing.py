"""How long a plan takes, for choosing among algorithms."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator

from lanewise.gemm.algorithm import Plan
from lanewise.gemm.problem import Call

_SAMPLE_SECONDS, _SAMPLES, _MOST_REPEATS = 0.002, 5, 50
_ENOUGH_SECONDS = 0.5


def seconds(plan: Plan, call: Call, engine: str) -> float:
    """The best of a few samples. On a GPU, earlier work must be complete, and the host's time is left out."""
    with _repeated(plan, call, engine, 1) as run:
        run()
        once = _timed(run)
    if once > _ENOUGH_SECONDS:
        return once
    repeats = min(int(_SAMPLE_SECONDS / once) + 1, _MOST_REPEATS)
    with _repeated(plan, call, engine, repeats) as run:
        return min(_timed(run) for _ in range(_SAMPLES)) / repeats


def _timed(run: Callable[[], object]) -> float:
    began = time.perf_counter()
    run()
    return time.perf_counter() - began


@contextlib.contextmanager
def _repeated(plan: Plan, call: Call, engine: str, repeats: int) -> Iterator[Callable[[], object]]:
    def run(call: Call) -> None:
        for _ in range(repeats):
            plan(call)

    if engine == "cpu":
        yield functools.partial(run, call)
        return
    from lanewise.host.cuda import gpu

    device = gpu()
    stream = device.stream()
    mode = device.driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    device.call("cuStreamBeginCapture", stream, mode)
    try:
        run(call._replace(stream=int(stream)))
    finally:
        graph = device.call("cuStreamEndCapture", stream)
    replay = device.call("cuGraphInstantiate", graph, 0)
    try:
        yield lambda: (
            device.call("cuGraphLaunch", replay, stream),
            device.call("cuStreamSynchronize", stream),
        )
    finally:
        device.call("cuGraphExecDestroy", replay)
        device.call("cuGraphDestroy", graph)
