"""From HIP's errors and from exceptions to rocBLASLt's statuses, and from those to hipBLASLt's."""

from lanewise.errors import StatusError
from lanewise.rocm.abi.types import C
from lanewise.rocm.hipblaslt.enums import Status
from lanewise.rocm.hipblaslt.internals import InternalStatus
from lanewise.rocm.hipblaslt.tables import Table

__all__ = [
    "InternalStatus",
    "RocBlasLtStatusToHIPStatus",
    "exception_to_rocblaslt_status",
    "get_rocblaslt_status_for_hip_status",
]

RocBlasLtStatusToHIPStatus = Table(
    InternalStatus.c_type,
    Status.c_type,
    {
        InternalStatus.SUCCESS: Status.SUCCESS,
        InternalStatus.INVALID_HANDLE: Status.NOT_INITIALIZED,
        InternalStatus.NOT_IMPLEMENTED: Status.INTERNAL_ERROR,
        InternalStatus.INVALID_POINTER: Status.INVALID_VALUE,
        InternalStatus.INVALID_SIZE: Status.INVALID_VALUE,
        InternalStatus.MEMORY_ERROR: Status.ALLOC_FAILED,
        InternalStatus.INTERNAL_ERROR: Status.INTERNAL_ERROR,
        InternalStatus.INVALID_VALUE: Status.INVALID_VALUE,
        InternalStatus.ARCH_MISMATCH: Status.ARCH_MISMATCH,
    },
    None,
)

get_rocblaslt_status_for_hip_status = Table(
    "hipError_t",
    InternalStatus.c_type,
    {
        C.hipSuccess: InternalStatus.SUCCESS,
        C.hipErrorMemoryAllocation: InternalStatus.MEMORY_ERROR,
        C.hipErrorLaunchOutOfResources: InternalStatus.MEMORY_ERROR,
        C.hipErrorInvalidDevicePointer: InternalStatus.INVALID_POINTER,
        C.hipErrorInvalidDevice: InternalStatus.INVALID_HANDLE,
        C.hipErrorInvalidResourceHandle: InternalStatus.INVALID_HANDLE,
    },
    InternalStatus.INTERNAL_ERROR,
)


def exception_to_rocblaslt_status(error: BaseException | None) -> InternalStatus:
    if error is None:
        return InternalStatus.SUCCESS
    if isinstance(error, StatusError) and isinstance(error.status, InternalStatus):
        return error.status
    return InternalStatus.MEMORY_ERROR if isinstance(error, MemoryError) else InternalStatus.INTERNAL_ERROR
