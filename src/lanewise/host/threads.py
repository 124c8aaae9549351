"""The threads that native code runs on."""

import concurrent.futures
import contextlib
import functools
import os
import sys
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import TypeVar

# This import registers the handler that joins the pool at exit. Handlers run last first, so an early one
# follows the runtime's, which halts kernels. Once the main thread has ended, the import raises.
with contextlib.suppress(RuntimeError):
    import concurrent.futures.thread

T = TypeVar("T")


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def offer(task: Callable[[], T]) -> Future[T]:
    """Queue a task for another thread. It may start late or be cancelled, so nothing may depend on it."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)

    try:
        _pool().submit(run)
    except RuntimeError:  # The main thread has ended, or the system has no more threads to give.
        future.cancel()
    return future


@functools.cache
def _pool() -> Executor:
    return concurrent.futures.ThreadPoolExecutor(max_workers=1024, thread_name_prefix="lanewise")


# A forked child has none of its parent's threads.
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pool.cache_clear)
