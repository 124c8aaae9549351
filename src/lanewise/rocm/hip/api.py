"""What all of HIP's functions share: their statuses, the process's devices and each thread's state."""

import atexit
import contextlib
import threading
from collections.abc import Callable
from typing import Any

from lanewise import errors
from lanewise.errors import LanewiseError, StatusError, UsageError
from lanewise.rocm.abi.api import Api, Converter
from lanewise.rocm.abi.handles import Handles
from lanewise.rocm.abi.types import C
from lanewise.runtime.graphs import Capture, CaptureMode
from lanewise.runtime.settings import Settings
from lanewise.runtime.streams import Stream
from lanewise.runtime.system import Context, System, complain

_STATUSES = {
    errors.LaunchError: "hipErrorInvalidConfiguration",
    errors.UnknownSymbolError: "hipErrorNotFound",
    errors.CaptureError: "hipError{error.rule}",
    errors.UsageError: "hipErrorInvalidValue",
    errors.UnsupportedError: "hipErrorNotSupported",
    errors.TargetMismatchError: "hipErrorNoBinaryForGpu",
    errors.CodeObjectError: "hipErrorInvalidImage",
    errors.EngineUnavailableError: "hipErrorNoDevice",
    errors.IllegalAddressError: "hipErrorIllegalAddress",
    errors.KernelTimeoutError: "hipErrorLaunchTimeOut",
    errors.KernelError: "hipErrorLaunchFailure",
    MemoryError: "hipErrorOutOfMemory",
    Exception: "hipErrorUnknown",
}


class _Thread(threading.local):
    device = 0
    last_error = 0
    last_message = ""
    capture_mode = CaptureMode.GLOBAL
    null_stream_is_own = False

    def __init__(self) -> None:
        self.streams: dict[int, Stream] = {}
        """Its own, by device."""
        self.device_stack: list[int] = []


thread = _Thread()
_system: System | None = None
_opening = threading.Lock()


def _record_failure(function: str, error: Exception, status: int) -> None:
    if status == C.hipErrorNotReady:
        return
    thread.last_error = status
    # A fault was shown when it happened.
    if _system is None or error not in _system.faults:
        text = str(error) if isinstance(error, LanewiseError) else repr(error)
        message = f"{function}: {C.hipError_t(status).name}: {text}"
        if message != thread.last_message:
            complain(message)
        thread.last_message = message


c_api = Api("lanewise.rocm.hip", "hipError_t", _STATUSES, _record_failure)
stream_handles: Handles[Stream] = Handles("stream", "hipErrorInvalidHandle")


def system() -> System:
    """The first call fixes the settings."""
    global _system
    if _system is None:
        with _opening:
            if _system is None:
                _system = System(Settings.choose())
                # Unlike atexit's, this handler runs while the engine can still start threads.
                with contextlib.suppress(RuntimeError):  # The main thread has ended, and others go on.
                    threading._register_atexit(_system.finish)  # type: ignore[attr-defined]
                atexit.register(_system.finish)
    return _system


def opened_system() -> System | None:
    return _system


def current_device() -> Context:
    return system().devices[thread.device]


def device_numbered(ordinal: int) -> Context:
    devices = system().devices
    if not 0 <= ordinal < len(devices):
        raise StatusError(
            C.hipErrorInvalidDevice,
            f"There is no device {ordinal}. The count is {len(devices)} (LANEWISE_DEVICES).",
        )
    return devices[ordinal]


def stream_of(handle: int) -> Stream:
    if handle > C.hipStreamPerThread:
        return stream_handles.find(handle)
    device = current_device()
    if handle == C.hipStreamLegacy or not (handle or thread.null_stream_is_own):
        return device.scheduler.null_stream
    if device.ordinal not in thread.streams:
        thread.streams[device.ordinal] = Stream(device.scheduler)
    return thread.streams[device.ordinal]


def refuse_during_capture(action: str) -> None:
    Capture.refuse_unsafe(action, thread.capture_mode)


def check_flags(flags: int, *allowed: int) -> None:
    known = 0
    for flag in allowed:
        known |= flag
    if flags & ~known:
        raise UsageError(f"The flags {flags:#x} have bits that mean nothing here: {flags & ~known:#x}.")


def _with_per_thread_stream(call: Callable[[], Any]) -> Any:
    thread.null_stream_is_own = True
    try:
        return call()
    finally:
        thread.null_stream_is_own = False


c_api.with_per_thread_stream = _with_per_thread_stream
c_api.converters["hipStream_t"] = Converter(stream_of, stream_handles.handle_of)
c_api.converters["hipDevice_t"] = Converter(device_numbered, lambda device: device.ordinal)
