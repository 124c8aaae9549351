"""The threads that native code runs on."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0))


@functools.cache
def pool() -> ThreadPoolExecutor:
    """Threads start when needed. A task may wait in the queue, so none may depend on another."""
    return ThreadPoolExecutor(max_workers=1024, thread_name_prefix="lanewise")


# A forked child has none of its parent's threads.
os.register_at_fork(after_in_child=pool.cache_clear)
