"""Examine many kernels at once, on this machine or on a Dask cluster."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from importlib import metadata
from typing import NamedTuple

from lanewise import cache
from lanewise.dispatcher.config import GemmKernelConfig
from lanewise.dispatcher.sweep.isolation import Children, Lost
from lanewise.dispatcher.sweep.verification import Job, Outcome, examine, fingerprint
from lanewise.errors import UnsupportedError, UsageError

_MOST_PENDING = 2048
_CONNECT_SECONDS = 10
Submit = Callable[[Job], Future[Outcome]]


class Row(NamedTuple):
    config: GemmKernelConfig
    outcome: Outcome
    is_cached: bool


def _guarded(children: Children, job: Job, seconds: float) -> Outcome:
    try:
        return children.call(seconds, examine, job)
    except Lost as error:
        return Outcome("failed", message=str(error))


_workers_children = Children()


def _on_worker(job: Job, seconds: float) -> Outcome:
    return _guarded(_workers_children, job, seconds)


@contextlib.contextmanager
def locally(processes: int, seconds: float) -> Iterator[Submit]:
    children, threads = Children(), ThreadPoolExecutor(processes)
    try:
        yield lambda job: threads.submit(_guarded, children, job, seconds)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        children.close()


@contextlib.contextmanager
def on_cluster(address: str, seconds: float, tell: Callable[[str], None]) -> Iterator[Submit]:
    try:
        from distributed import Client
    except ImportError:
        raise UnsupportedError(
            "A cluster needs Dask. Install it with `pip install lanewise[dask]`."
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client:
        if not client.nthreads():
            tell(f"The cluster at {address} has no workers yet. Waiting for one.")
        executor = client.get_executor(pure=False)

        def submit(job: Job) -> Future[Outcome]:
            future: Future[Outcome] = Future()
            try:
                future = executor.submit(_on_worker, job, seconds)
            except Exception as error:  # The scheduler has gone.
                future.set_exception(error)
            return future

        yield submit


@functools.cache
def _libraries() -> list[str]:
    return [metadata.version(name) for name in ("llvmlite", "numpy", "ml_dtypes")]


def _key(job: Job) -> str:
    return cache.machine_key("sweep", json.dumps(job), *_libraries())


def sweep(configs: Iterable[GemmKernelConfig], submit: Submit, engine: str, check: bool) -> Iterator[Row]:
    """Each row as soon as it is known. Only a pass is cached, since a failure may be the machine's."""
    pending: dict[Future[Outcome], tuple[GemmKernelConfig, Job]] = {}

    def finished() -> Iterator[Row]:
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            config, job = pending.pop(future)
            try:
                outcome = future.result()
            except Exception as error:
                outcome = Outcome("failed", message=f"Its worker was lost: {error!r}")
            if outcome.result == "pass":
                cache.store(_key(job), json.dumps(outcome).encode())
            yield Row(config, outcome, is_cached=False)

    for config in configs:
        job = Job(config.name, str(config.gfx_arch), engine, check, fingerprint())
        if (stored := cache.load(_key(job))) is not None:
            yield Row(config, Outcome(*json.loads(stored)), is_cached=True)
            continue
        pending[submit(job)] = config, job
        if len(pending) >= _MOST_PENDING:
            yield from finished()
    while pending:
        yield from finished()
