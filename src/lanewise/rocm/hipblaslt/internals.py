"""The enums of rocBLASLt, the layer under AMD's hipBLASLt. Its status maps and log strings take them."""

from lanewise.rocm.hipblaslt.enums import CEnum


class InternalStatus(CEnum, c_type="rocblaslt_status", prefix="rocblaslt_status_"):
    SUCCESS = 0
    INVALID_HANDLE = 1
    NOT_IMPLEMENTED = 2
    INVALID_POINTER = 3
    INVALID_SIZE = 4
    MEMORY_ERROR = 5
    INTERNAL_ERROR = 6
    INVALID_VALUE = 7
    ARCH_MISMATCH = 8
    ZERO_PIVOT = 9
    NOT_INITIALIZED = 10
    TYPE_MISMATCH = 11
    REQUIRES_SORTED_STORAGE = 12
    CONTINUE = 13

    @property
    def c_name(self) -> str:
        return super().c_name.lower()


class InternalComputeType(CEnum, c_type="rocblaslt_compute_type", prefix="rocblaslt_compute_"):
    """The numbers of `ComputeType`, and four more."""

    F16 = 0
    F16_PEDANTIC = 1
    F32 = 2
    F32_PEDANTIC = 3
    F32_FAST_F16 = 4
    F32_FAST_BF16 = 5
    F32_FAST_XF32 = 6
    F64 = 7
    F64_PEDANTIC = 8
    I32 = 9
    I32_PEDANTIC = 10
    F32_FAST_F8_FNUZ = 100
    F32_FAST_BF8_FNUZ = 101
    F32_FAST_F8BF8_FNUZ = 102
    F32_FAST_BF8F8_FNUZ = 103
    F32_FAST_F8 = 104
    F32_FAST_BF8 = 105
    F32_FAST_F8BF8 = 106
    F32_FAST_BF8F8 = 107

    @property
    def c_name(self) -> str:
        return super().c_name.lower()
