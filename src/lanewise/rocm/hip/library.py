"""Errors and versions."""

import ctypes
from pathlib import Path
from typing import Any

from lanewise.errors import UsageError
from lanewise.rocm.abi import types
from lanewise.rocm.abi.from_c import PER_THREAD_SUFFIX
from lanewise.rocm.abi.from_python import ABI_SUFFIX
from lanewise.rocm.abi.native import Library
from lanewise.rocm.abi.types import C
from lanewise.rocm.hip.api import c_api, check_flags, opened_system, system, thread
from lanewise.rocm.tools.machine import HIP_VERSION

LIBRARY = Library(
    c_api,
    "libamdhip64.so.7",
    "hip/hip_runtime_api.h",
    "hipErrorNotInitialized",
    first_version="hip_4.2",
    extra_sources=(Path(__file__).with_name("call_configuration.c"),),
    options=("-DHAS_QUEUED_WORK",),
)
_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2


@c_api("hipError_t hipInit(unsigned flags = 0)")
def _initialize(flags: int) -> None:
    """Open the engine, which any other call also does."""
    check_flags(flags)
    system()


@c_api("hipError_t hipRuntimeGetVersion(out int* version)")
@c_api("hipError_t hipDriverGetVersion(out int* version)")
def version() -> int:
    """The version of the API, as `HIP_VERSION` gives it."""
    major, minor, patch = map(int, HIP_VERSION.split("."))
    return major * 10_000_000 + minor * 100_000 + patch


@c_api("hipError_t hipPeekAtLastError()")
def _peek() -> Any:
    """The status of this thread's last failed call from C, or else the device's fault."""
    opened = opened_system()
    fault = opened.devices[thread.device].scheduler.fault if opened else None
    return c_api.status_of(fault) if fault and not thread.last_error else C.hipError_t(thread.last_error)


@c_api("hipError_t hipGetLastError()")
def _take_last_error() -> Any:
    """As `hipPeekAtLastError`, and forget the failed call. A call that succeeds does not clear it."""
    status = _peek()
    thread.last_error = 0
    return status


@c_api("hipError_t hipDrvGetErrorName(hipError_t error, out const char** name)", since="5.3")
@c_api("const char* hipGetErrorName(hipError_t error)")
def _error_name(error: Any) -> str:
    """The name of a status."""
    return str(error.name)


@c_api("hipError_t hipDrvGetErrorString(hipError_t error, out const char** text)", since="5.3")
@c_api("const char* hipGetErrorString(hipError_t error)")
def _error_string(error: Any) -> str:
    """A few words on a status."""
    return types.remark(error)


@c_api(
    """hipError_t hipGetProcAddress(const char* symbol, out void** function, int version,
    uint64_t flags = 0, optional out hipDriverProcAddressQueryResult* outcome = 0)""",
    since="6.1",
)
def _function_address(symbol: str, wanted_version: int, flags: int) -> tuple[int, Any]:
    """The address of a function of this library, or null with the outcome that says why."""
    check_flags(flags, _LEGACY_STREAM, _PER_THREAD_STREAM)
    if not symbol:
        raise UsageError("The symbol is empty.")
    if symbol + ABI_SUFFIX in c_api.entries:
        if wanted_version < 600:
            return 0, C.HIP_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
        symbol += ABI_SUFFIX
    exports = {signature.name for signature, _, _ in LIBRARY.symbols()}
    if flags & _PER_THREAD_STREAM and symbol + PER_THREAD_SUFFIX in exports:
        symbol += PER_THREAD_SUFFIX
    if symbol not in exports:
        return 0, C.HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND
    return ctypes.cast(LIBRARY.load()[symbol], ctypes.c_void_p).value or 0, C.HIP_GET_PROC_ADDRESS_SUCCESS


@c_api("void __lanewiseFinish()")
def finish() -> None:
    if opened := opened_system():
        opened.finish()
