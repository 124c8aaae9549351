"""What all of hipBLASLt's functions share: their statuses, and how a failure is reported."""

import functools
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from lanewise import errors
from lanewise.errors import LanewiseError, StatusError
from lanewise.rocm.abi.api import Api, Converter
from lanewise.rocm.abi.native import Library
from lanewise.rocm.hip.api import stream_handles, stream_of
from lanewise.rocm.hipblaslt import logs
from lanewise.rocm.hipblaslt.enums import LogLayer, Status
from lanewise.runtime.system import complain

VERSION = (1, 4, 1)
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_STATUSES = {
    errors.CaptureError: Status.EXECUTION_FAILED,
    errors.UsageError: Status.INVALID_VALUE,
    errors.UnsupportedError: Status.NOT_SUPPORTED,
    errors.EngineUnavailableError: Status.NOT_INITIALIZED,
    errors.KernelError: Status.EXECUTION_FAILED,
    MemoryError: Status.ALLOC_FAILED,
    Exception: Status.INTERNAL_ERROR,
}


class _Thread(threading.local):
    last_message = ""


_thread = _Thread()


class HipblasLtError(StatusError):
    """A failure that the log has had."""


def report(function: str, error: Exception, status: int) -> None:
    """A C caller gets only the status, so the reason goes to stderr."""
    text = str(error) if isinstance(error, LanewiseError) else repr(error)
    _log(function, error, text)
    message = f"{function}: {Status(status).c_name}: {text}"
    if message != _thread.last_message:
        complain(message)
    _thread.last_message = message


def _log(function: str, error: Exception, text: str) -> None:
    if not isinstance(error, HipblasLtError):
        logs.write(LogLayer.ERROR, function, text)


c_api = Api(
    "lanewise.rocm.hipblaslt",
    Status.c_type,
    {kind: status.c_name for kind, status in _STATUSES.items()},
    report,
)
c_api.converters["hipStream_t"] = Converter(stream_of, stream_handles.handle_of)
c_api.on_call = logs.write_call
_TYPES = "hipblaslt/detail/api_types.h"
LIBRARY = Library(
    c_api,
    f"libhipblaslt.so.{VERSION[0]}",
    _TYPES,
    Status.NOT_INITIALIZED.c_name,
    extra_headers=(_TYPES, "hipblaslt/detail/api_enums.h", "hipblas-common/hipblas-common.h"),
)


def with_status(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For the methods that Python programs call. A failure is a StatusError, with what C would get."""

    @functools.wraps(function)
    def call(*positional: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        try:
            return function(*positional, **named)
        except LanewiseError as error:
            _log(function.__qualname__, error, str(error))
            raise HipblasLtError(Status(c_api.status_of(error)), str(error)) from None

    return call


def expect(kind: type, *items: object) -> None:
    for item in items:
        if item is None:
            raise StatusError(Status.NOT_INITIALIZED, f"A {kind.__name__} is None.")
        if not isinstance(item, kind):
            raise errors.UsageError(f"A {type(item).__name__} stands where a {kind.__name__} is due.")
