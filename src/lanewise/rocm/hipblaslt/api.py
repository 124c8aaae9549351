"""What all of hipBLASLt's functions share: their statuses, and how a failure is reported."""

from lanewise import errors
from lanewise.errors import LanewiseError
from lanewise.rocm.abi.api import Api, Converter
from lanewise.rocm.hip.api import stream_handles, stream_of
from lanewise.rocm.hipblaslt.enums import Status
from lanewise.runtime.system import complain

_STATUSES = {
    errors.CaptureError: Status.EXECUTION_FAILED,
    errors.UsageError: Status.INVALID_VALUE,
    errors.UnsupportedError: Status.NOT_SUPPORTED,
    errors.EngineUnavailableError: Status.NOT_INITIALIZED,
    errors.KernelError: Status.EXECUTION_FAILED,
    MemoryError: Status.ALLOC_FAILED,
    Exception: Status.INTERNAL_ERROR,
}


def _report(function: str, error: Exception, status: int) -> None:
    text = str(error) if isinstance(error, LanewiseError) else repr(error)
    complain(f"{function}: {Status(status).c_name}: {text}")


c_api = Api(
    "lanewise.rocm.hipblaslt",
    Status.c_type,
    {kind: status.c_name for kind, status in _STATUSES.items()},
    _report,
)
c_api.converters["hipStream_t"] = Converter(stream_of, stream_handles.handle_of)
