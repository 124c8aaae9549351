"""Allocation in stream order."""

import weakref
from typing import Any

from lanewise.engines.allocations import Allocation
from lanewise.errors import OutOfMemoryError, UnsupportedError, UsageError
from lanewise.rocm.abi.types import C
from lanewise.rocm.hip.api import c_api, device_numbered, system
from lanewise.runtime import process
from lanewise.runtime.graphs import Capture
from lanewise.runtime.heap import Pool
from lanewise.runtime.memory import free_with
from lanewise.runtime.streams import Stream
from lanewise.runtime.system import Context

_pools = c_api.handles("hipMemPool_t", "memory pool", "hipErrorInvalidValue")
_captured: weakref.WeakKeyDictionary[Capture, set[int]] = weakref.WeakKeyDictionary()
"""The addresses that each capture allocated."""


@c_api("hipError_t hipMallocAsync(out void** pointer, size_t size, hipStream_t stream)", since="5.1")
def _allocate(size: int, stream: Stream) -> int:
    """Reserve device memory from the device's current pool. A captured allocation keeps its address."""
    return _allocate_from(size, device_numbered(stream.scheduler.ordinal).pool, stream)


@c_api(
    """hipError_t hipMallocFromPoolAsync(out void** pointer, size_t size, hipMemPool_t pool,
    hipStream_t stream)""",
    since="5.1",
)
def _allocate_from(size: int, pool: Pool, stream: Stream) -> int:
    """Reserve device memory from a pool."""
    if pool.limit_bytes and pool.used_bytes + size > pool.limit_bytes:
        raise OutOfMemoryError(f"The pool holds {pool.limit_bytes} bytes, and {pool.used_bytes} are in use.")
    address = system().heap.allocate(size, pool.device, pool=pool)
    if stream.branch is not None:
        _captured.setdefault(stream.branch.capture, set()).add(address)
    return address


@c_api("hipError_t hipFreeAsync(void* pointer, hipStream_t stream)", since="5.1")
def _free(address: int, stream: Stream) -> None:
    """Free memory when the stream gets there. In a capture, it is freed with the last graph that uses it."""
    heap = system().heap
    if not address:
        return
    if stream.branch is None:
        stream.scheduler.check()
        allocation = heap.disown(address)
        stream.submit(lambda: heap.engine.free(allocation), despite_fault=True)
    elif address in _captured.get(stream.branch.capture, ()):
        stream.submit(_Holder(heap.disown(address)))
    else:
        raise UsageError(f"{address:#x} was not allocated in this capture, so the graph cannot free it.")


class _Holder:
    """A graph's node that keeps its memory for the next launch."""

    def __init__(self, allocation: Allocation) -> None:
        free_with(self, system().engine, allocation)

    def __call__(self) -> None:
        pass


@c_api("hipError_t hipDeviceGetDefaultMemPool(out hipMemPool_t* pool, hipDevice_t device)", since="5.1")
def _default_pool(device: Context) -> Pool:
    """The pool that a device starts with."""
    return device.default_pool


@c_api("hipError_t hipDeviceGetMemPool(out hipMemPool_t* pool, hipDevice_t device)", since="5.1")
def _current_pool(device: Context) -> Pool:
    """The pool that `hipMallocAsync` uses."""
    return device.pool


@c_api("hipError_t hipDeviceSetMemPool(hipDevice_t device, hipMemPool_t pool)", since="5.1")
def _set_pool(device: Context, pool: Pool) -> None:
    """Choose the pool that `hipMallocAsync` uses."""
    if pool.device != device.ordinal:
        raise UsageError(f"The pool belongs to device {pool.device}.")
    device.pool = pool


@c_api("hipError_t hipMemPoolCreate(out hipMemPool_t* pool, const hipMemPoolProps* properties)", since="5.1")
def _create(properties: Any) -> Pool:
    """A pool, which is a separate account of memory in use."""
    if properties.handleTypes:
        raise UnsupportedError("lanewise does not support sharing a pool with other processes.")
    if properties.location.type != C.hipMemLocationTypeDevice:
        raise UsageError("A pool's location must be a device.")
    return Pool(device_numbered(properties.location.id).ordinal, limit_bytes=properties.maxSize)


@c_api("hipError_t hipMemPoolDestroy(hipMemPool_t pool)", since="5.1")
def _destroy(pool: Pool) -> None:
    """Destroy a pool. Its allocations stay until they are freed."""
    device = device_numbered(pool.device)
    if pool is device.default_pool:
        raise UsageError("A device's default pool cannot be destroyed.")
    if pool is device.pool:
        device.pool = device.default_pool
    _pools.remove(pool)


@c_api("hipError_t hipMemPoolTrimTo(hipMemPool_t pool, size_t keptBytes)", since="5.1")
def _trim(_: Pool, __: int) -> None:
    """A pool never holds more than is in use, so there is nothing to trim."""


def _attribute_bytes(attribute: Any) -> int:
    return 4 if attribute < C.hipMemPoolAttrReleaseThreshold else 8


@c_api(
    "hipError_t hipMemPoolGetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void* dst)", since="5.1"
)
def _attribute(pool: Pool, attribute: Any, result: int) -> None:
    """Store the bytes in use, their peak, or a hint that was set."""
    if attribute.name.endswith(("Current", "High")):
        value = pool.used_bytes if attribute.name.endswith("Current") else pool.peak_bytes
    else:
        value = pool.hints.get(attribute, int(attribute != C.hipMemPoolAttrReleaseThreshold))
    process.write(result, value.to_bytes(_attribute_bytes(attribute), "little"), "result")


@c_api(
    "hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void* value)", since="5.1"
)
def _set_attribute(pool: Pool, attribute: Any, address: int) -> None:
    """Keep a hint on reuse, or reset the peak with zero."""
    value = int.from_bytes(process.read(address, _attribute_bytes(attribute), "value"), "little")
    if attribute.name.endswith("High") and value == 0:
        pool.peak_bytes = pool.used_bytes
    elif attribute.name.endswith(("Current", "High")):
        raise UsageError(f"{attribute.name} cannot be set to {value}.")
    else:
        pool.hints[attribute] = value
