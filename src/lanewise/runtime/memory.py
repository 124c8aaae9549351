"""Device memory that Python objects own."""

import gc
import math
import operator
import weakref
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lanewise.engines.allocations import Allocation
from lanewise.engines.protocol import Engine
from lanewise.errors import UsageError
from lanewise.host.arrays import address_of, to_numpy


class Owned:
    """An allocation that is freed with this object."""

    def __init__(self, engine: Engine, size: int, label: str) -> None:
        _Collector.free_deferred()
        allocation = engine.allocate(max(size, 1), label)
        self.address = allocation.address
        free_with(self, engine, allocation)


def free_with(owner: object, engine: Engine, allocation: Allocation) -> None:
    weakref.finalize(owner, _Collector.free, engine, allocation).atexit = False


class _Collector:
    """Python's cycle collector can interrupt an engine that holds its lock, so what it finds waits."""

    running = False
    deferred: deque[tuple[Engine, Allocation]] = deque()  # noqa: RUF012

    @classmethod
    def observe(cls, phase: str, _: object) -> None:
        cls.running = phase == "start"

    @classmethod
    def free(cls, engine: Engine, allocation: Allocation) -> None:
        if cls.running:
            cls.deferred.append((engine, allocation))
        else:
            engine.free(allocation)

    @classmethod
    def free_deferred(cls) -> None:
        while True:
            try:
                engine, allocation = cls.deferred.pop()
            except IndexError:
                return
            engine.free(allocation)


gc.callbacks.append(_Collector.observe)


class DeviceArray:
    """A row-major array in device memory. Pass it to a kernel where a pointer is due."""

    def __init__(
        self, engine: Engine, address: int, shape: tuple[int, ...], dtype: np.dtype[Any], owner: object
    ) -> None:
        self.address = address
        self.shape = shape
        self.dtype = dtype
        self._engine = engine
        self._owner = owner

    @classmethod
    def allocate(cls, engine: Engine, shape: int | Sequence[int], dtype: DTypeLike) -> "DeviceArray":
        element = element_type(dtype)
        try:
            sizes = tuple(map(operator.index, shape if isinstance(shape, Sequence) else (shape,)))
        except TypeError:
            raise UsageError(f"The shape {shape!r} is not made of integers.") from None
        if min(sizes, default=0) < 0:
            raise UsageError(f"The shape {sizes} has a negative size.")
        owner = Owned(engine, math.prod(sizes) * element.itemsize, f"a device array of shape {sizes}")
        return cls(engine, owner.address, sizes, element, owner)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self) -> NDArray[Any]:
        """A copy on the host."""
        host = np.empty(self.shape, self.dtype)
        if host.nbytes:
            self._engine.copy(address_of(host), self.address, host.nbytes)
        return host

    def write(self, values: object) -> None:
        """Copy in a host array of the same shape and dtype."""
        host = to_numpy(values)
        if (host.shape, host.dtype) != (self.shape, self.dtype):
            raise UsageError(
                f"Cannot write {host.dtype} values of shape {host.shape} "
                f"to a device array of {self.dtype} and shape {self.shape}."
            )
        if host.nbytes:
            dense = np.ascontiguousarray(host)
            self._engine.copy(self.address, address_of(dense), dense.nbytes)

    def __repr__(self) -> str:
        return f"<DeviceArray of {self.dtype}, shape {self.shape}, at {self.address:#x}>"


def element_type(dtype: DTypeLike) -> np.dtype[Any]:
    element = np.dtype(dtype)
    if element.hasobject or not element.itemsize or not element.isnative:
        raise UsageError(f"A device cannot hold elements of type {element}.")
    return element
