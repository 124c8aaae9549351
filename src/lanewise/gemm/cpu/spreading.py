"""On many cores, each takes whole tiles and calls the BLAS alone.

Otherwise our threads and the BLAS's take turns, and those of the BLAS spin while ours decode.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

from lanewise.host import threads

_FEWEST_CORES = 4
_EDGES = range(256, 1025, 128)
# Decoding and packing an element takes as long as this many multiplications.
_DECODING_COST = 48
_FEWEST_PRODUCTS = 1 << 27


def tile_for(batch: int, m: int, n: int, k: int) -> tuple[int, int] | None:
    """The rows and columns that finish soonest, or None if tiles would leave too many cores idle."""
    cores = threads.core_count()

    def count(tile: tuple[int, int]) -> int:
        return batch * -(-m // tile[0]) * -(-n // tile[1])

    def time(tile: tuple[int, int]) -> int:
        return -(-count(tile) // cores) * (tile[0] * tile[1] + _DECODING_COST * sum(tile))

    if cores < _FEWEST_CORES or batch * m * n * k < _FEWEST_PRODUCTS:
        return None
    best = min(((min(rows, m), min(columns, n)) for rows in _EDGES for columns in _EDGES), key=time)
    return best if 2 * count(best) > cores else None


class _Limit:
    """The BLAS's thread count belongs to the process, so the last product to end puts it back."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limiter: Any = None

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limiter = _libraries().limit(limits=1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limiter.restore_original_limits()


@functools.cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


one_blas_thread = _Limit().held
