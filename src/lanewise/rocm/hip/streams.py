"""Streams and events."""

import ctypes
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.errors import StatusError, UnsupportedError, UsageError
from lanewise.host.arrays import address_of
from lanewise.rocm.abi.types import C
from lanewise.rocm.hip.api import (
    c_api,
    check_flags,
    current_device,
    device_numbered,
    stream_handles,
    system,
)
from lanewise.runtime.streams import Event, Stream
from lanewise.runtime.system import Context

_events = c_api.handles("hipEvent_t", "event", "hipErrorInvalidHandle")
_LEAST_PRIORITY, _GREATEST_PRIORITY = 1, -1
_POLL_SECONDS = 0.0002
_HOST_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_size_t)
_STREAM_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_int, ctypes.c_size_t)
_WAIT_CONDITIONS: tuple[Callable[[int, int, int], bool], ...] = (
    lambda found, value, mask: found & mask >= value,
    lambda found, value, mask: found & mask == value,
    lambda found, value, mask: found & mask & value != 0,
    lambda found, value, mask: ~(found | value) & mask != 0,
)


@c_api("hipError_t hipStreamCreateWithPriority(out hipStream_t* stream, unsigned flags, int priority)")
@c_api("hipError_t hipStreamCreateWithFlags(out hipStream_t* stream, unsigned flags)")
@c_api("hipError_t hipStreamCreate(out hipStream_t* stream)")
def _create(flags: int = 0, priority: int = 0) -> Stream:
    """A stream on the current device. Streams run side by side, and a priority is only a hint."""
    check_flags(flags, C.hipStreamNonBlocking)
    priority = max(_GREATEST_PRIORITY, min(priority, _LEAST_PRIORITY))
    return Stream(current_device().scheduler, blocking=not flags, priority=priority)


@c_api("hipError_t hipStreamDestroy(hipStream_t stream)")
def _destroy(stream: Stream) -> None:
    """Destroy a stream. Its queued work still runs."""
    if not stream_handles.holds(stream):
        raise StatusError(C.hipErrorInvalidHandle, "A default stream cannot be destroyed.")
    if stream.branch is not None:
        stream.branch.capture.forget(stream)
    stream_handles.remove(stream)


@c_api("hipError_t hipStreamSynchronize(hipStream_t stream)", per_thread="5.2")
def _synchronize(stream: Stream) -> None:
    """Wait for a stream. The null stream includes all blocking ones."""
    stream.synchronize()


@c_api("hipError_t hipStreamQuery(hipStream_t stream)", per_thread="5.2")
def _query(stream: Stream) -> Any:
    """`hipSuccess` if the stream's work is complete, and else `hipErrorNotReady`."""
    return C.hipSuccess if stream.is_idle() else C.hipErrorNotReady


@c_api(
    "hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags = 0)",
    per_thread="5.2",
)
def _wait_event(stream: Stream, event: Event, flags: int) -> None:
    """Order the stream's later work after the event's latest record."""
    check_flags(flags)
    stream.wait_for(event)


@c_api("hipError_t hipStreamGetFlags(hipStream_t stream, out unsigned* flags)", per_thread="5.2")
def _flags(stream: Stream) -> int:
    """The flags with which it was made."""
    return int(not stream.blocking)


@c_api("hipError_t hipStreamGetPriority(hipStream_t stream, out int* priority)", per_thread="5.2")
def _priority(stream: Stream) -> int:
    """The priority with which it was made."""
    return stream.priority


@c_api("hipError_t hipStreamGetDevice(hipStream_t stream, out hipDevice_t* device)")
def _device(stream: Stream) -> Context:
    """The device on which it was made."""
    return device_numbered(stream.scheduler.ordinal)


@c_api("hipError_t hipDeviceGetStreamPriorityRange(optional out int* least, optional out int* greatest)")
def _priority_range() -> tuple[int, int]:
    """1 and -1."""
    return _LEAST_PRIORITY, _GREATEST_PRIORITY


def _callable(function: Any, prototype: Any) -> Any:
    if not function:
        raise UsageError("The function is a null pointer.")
    return function if callable(function) else prototype(function)


@c_api(
    "hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* data)",
    since="5.3",
    per_thread="5.3",
)
def _launch_host_function(stream: Stream, function: Any, data: int) -> None:
    """Call a host function in stream order."""
    call = _callable(function, _HOST_FUNCTION)
    stream.submit(lambda: call(data))


@c_api(
    """hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t function, void* data,
    unsigned flags = 0)""",
    per_thread="5.3",
)
def _add_callback(stream: Stream, function: Any, data: int, flags: int) -> None:
    """Call a host function in stream order, with the device's status, even after a fault."""
    check_flags(flags)
    call = _callable(function, _STREAM_CALLBACK)
    is_null = stream is stream.scheduler.null_stream
    handle = (
        stream_handles.handle_of(stream)
        if stream_handles.holds(stream)
        else 0
        if is_null
        else C.hipStreamPerThread
    )

    def work() -> None:
        fault = stream.scheduler.fault
        call(handle, c_api.status_of(fault) if fault else C.hipSuccess, data)

    stream.submit(work, despite_fault=True)


def _check_value_address(address: int, width: int) -> None:
    if system().heap.check(address, width, "value's address") is None:
        raise UsageError(f"{address:#x} is in no memory that HIP allocated or registered.")


@c_api(
    "hipError_t hipStreamWriteValue64(hipStream_t stream, void* dst, uint64_t value, unsigned flags)",
    since="4.4",
    width=8,
)
@c_api(
    "hipError_t hipStreamWriteValue32(hipStream_t stream, void* dst, uint32_t value, unsigned flags)",
    since="4.4",
    width=4,
)
def _write_value(stream: Stream, address: int, value: int, flags: int, *, width: int) -> None:
    """Store a value in stream order."""
    check_flags(flags)
    _check_value_address(address, width)
    stored = np.array(value, f"u{width}")
    stream.submit(lambda: system().engine.copy(address, address_of(stored), width))


@c_api(
    """hipError_t hipStreamWaitValue64(hipStream_t stream, void* pointer, uint64_t value,
    unsigned condition, uint64_t mask = 0xFFFFFFFFFFFFFFFF)""",
    since="4.4",
    width=8,
)
@c_api(
    """hipError_t hipStreamWaitValue32(hipStream_t stream, void* pointer, uint32_t value,
    unsigned condition, uint32_t mask = 0xFFFFFFFF)""",
    since="4.4",
    width=4,
)
def _wait_value(stream: Stream, address: int, value: int, condition: int, mask: int, *, width: int) -> None:
    """Hold the stream until a value in memory meets a condition."""
    if condition >= len(_WAIT_CONDITIONS):
        raise UsageError(f"{condition} is no condition to wait for.")
    _check_value_address(address, width)

    def work() -> None:
        found = np.zeros((), f"u{width}")
        while stream.scheduler.fault is None:
            system().engine.copy(address_of(found), address, width)
            if _WAIT_CONDITIONS[condition](int(found), value, mask):
                return
            time.sleep(_POLL_SECONDS)

    stream.submit(work)


@c_api("hipError_t hipEventCreateWithFlags(out hipEvent_t* event, unsigned flags)")
@c_api("hipError_t hipEventCreate(out hipEvent_t* event)")
def _create_event(flags: int = 0) -> Event:
    """An event."""
    if flags & C.hipEventInterprocess:
        raise UnsupportedError("lanewise does not support IPC.")
    fences = (C.hipEventDisableSystemFence, C.hipEventReleaseToDevice, C.hipEventReleaseToSystem)
    check_flags(flags, C.hipEventBlockingSync, C.hipEventDisableTiming, *fences)
    return Event(timed=not flags & C.hipEventDisableTiming)


@c_api("hipError_t hipEventDestroy(hipEvent_t event)")
def _destroy_event(event: Event) -> None:
    """Destroy an event. Streams that wait for it still do."""
    _events.remove(event)


@c_api(
    "hipError_t hipEventRecordWithFlags(hipEvent_t event, hipStream_t stream = 0, unsigned flags = 0)",
    since="6.4",
)
@c_api("hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream = 0)", per_thread="5.2")
def _record(event: Event, stream: Stream, flags: int = 0) -> None:
    """Mark the stream's work so far."""
    check_flags(flags)
    event.record(stream)


@c_api("hipError_t hipEventSynchronize(hipEvent_t event)")
def _synchronize_event(event: Event) -> None:
    """Wait for the work that the event marks."""
    event.synchronize()


@c_api("hipError_t hipEventQuery(hipEvent_t event)")
def _query_event(event: Event) -> Any:
    """`hipSuccess` if the work that the event marks is complete, and else `hipErrorNotReady`."""
    return C.hipSuccess if event.is_complete() else C.hipErrorNotReady


@c_api("hipError_t hipEventElapsedTime(out float* milliseconds, hipEvent_t start, hipEvent_t stop)")
def _elapsed(start: Event, stop: Event) -> float:
    """The time that the emulation took between two events, which says nothing of the chip's speed."""
    for event in start, stop:
        if not event.is_complete():
            raise StatusError(C.hipErrorNotReady, "An event has not completed.")
        if not event.timed or event.point is None:
            reason = "was not recorded outside a capture" if event.timed else "has timing disabled"
            raise StatusError(C.hipErrorInvalidHandle, f"An event {reason}.")
    return 1000 * (stop.seconds - start.seconds)
