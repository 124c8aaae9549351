"""hipBLASLt's enums, without their prefixes. The C headers are generated from these."""

from enum import IntEnum, IntFlag
from functools import cached_property
from typing import Any, Self

from lanewise.errors import UnsupportedError, UsageError, suggestion
from lanewise.formats.rows import Format, find_format
from lanewise.gemm.problem import Activation, BiasGradient


class CEnum(IntEnum):
    c_type: str
    prefix: str

    def __init_subclass__(cls, c_type: str, prefix: str, **others: Any) -> None:
        super().__init_subclass__(**others)
        cls.c_type, cls.prefix = c_type, prefix

    @property
    def c_name(self) -> str:
        return self.prefix + self.name

    @classmethod
    def of(cls, value: Any) -> Self:
        """The member with this number or name. A name's prefix, case and `_EXT` do not matter."""
        if isinstance(value, str):
            name = value.upper().removeprefix(cls.prefix)
            for member in cls:
                if member.name.upper() in (name, f"{name}_EXT"):
                    return member
            raise UsageError(f"{value!r} is no {cls.c_type}.{suggestion(name, cls.__members__)}")
        if isinstance(value, CEnum) and not isinstance(value, cls):
            raise UsageError(f"{value.c_name} is no {cls.c_type}.")
        try:
            return cls(value)
        except ValueError:
            raise UsageError(f"{value!r} is no {cls.c_type}.") from None


class Status(CEnum, c_type="hipblasStatus_t", prefix="HIPBLAS_STATUS_"):
    SUCCESS = 0
    NOT_INITIALIZED = 1
    ALLOC_FAILED = 2
    INVALID_VALUE = 3
    MAPPING_ERROR = 4
    EXECUTION_FAILED = 5
    INTERNAL_ERROR = 6
    NOT_SUPPORTED = 7
    ARCH_MISMATCH = 8
    HANDLE_IS_NULLPTR = 9
    INVALID_ENUM = 10
    UNKNOWN = 11


class Operation(CEnum, c_type="hipblasOperation_t", prefix="HIPBLAS_OP_"):
    N = 111
    T = 112
    C = 113


class ComputeType(CEnum, c_type="hipblasComputeType_t", prefix="HIPBLAS_"):
    COMPUTE_16F = 0
    COMPUTE_16F_PEDANTIC = 1
    COMPUTE_32F = 2
    COMPUTE_32F_PEDANTIC = 3
    COMPUTE_32F_FAST_16F = 4
    COMPUTE_32F_FAST_16BF = 5
    COMPUTE_32F_FAST_TF32 = 6
    COMPUTE_64F = 7
    COMPUTE_64F_PEDANTIC = 8
    COMPUTE_32I = 9
    COMPUTE_32I_PEDANTIC = 10
    COMPUTE_32F_FAST_8F_FNUZ = 100
    COMPUTE_32F_FAST_8BF_FNUZ = 101
    COMPUTE_32F_FAST_8F8BF_FNUZ = 102
    COMPUTE_32F_FAST_8BF8F_FNUZ = 103

    @classmethod
    def of(cls, value: Any) -> Self:
        is_short = isinstance(value, str) and value[:1].isdigit()
        return super().of(f"COMPUTE_{value}" if is_short else value)


class DataType(CEnum, c_type="hipDataType", prefix="HIP_"):
    R_32F = 0
    R_64F = 1
    R_16F = 2
    R_8I = 3
    C_32F = 4
    C_64F = 5
    C_16F = 6
    C_8I = 7
    R_8U = 8
    C_8U = 9
    R_32I = 10
    C_32I = 11
    R_32U = 12
    C_32U = 13
    R_16BF = 14
    C_16BF = 15
    R_4I = 16
    C_4I = 17
    R_4U = 18
    C_4U = 19
    R_16I = 20
    C_16I = 21
    R_16U = 22
    C_16U = 23
    R_64I = 24
    C_64I = 25
    R_64U = 26
    C_64U = 27
    R_8F_E4M3 = 28
    R_8F_E5M2 = 29
    R_8F_UE8M0 = 30
    R_6F_E2M3 = 31
    R_6F_E3M2 = 32
    R_4F_E2M1 = 33
    R_8F_E5M3_EXT = 34
    R_8F_E4M3_FNUZ = 1000
    R_8F_E5M2_FNUZ = 1001

    @cached_property
    def format(self) -> Format:
        if self.name.startswith("C_"):
            raise UnsupportedError(f"lanewise does not support complex types, such as {self.c_name}.")
        return find_format(self.name.lower().removesuffix("_ext"))

    @classmethod
    def of(cls, value: Any) -> Self:
        """Also from a format, a dtype, or any name of either."""
        if isinstance(value, str):
            is_own = value.upper().removeprefix(cls.prefix) in cls.__members__
        else:
            is_own = hasattr(type(value), "__index__")
        if is_own:
            return super().of(value)
        row = find_format(value)
        for member in cls:
            if member.name.startswith("R_") and member.format is row:
                return member
        raise UsageError(f"hipDataType has no member for {row}.")


DATATYPE_INVALID = 255
"""A type that is not set."""
OPERATION_INVALID = 0
COMPUTE_TYPE_INVALID = 0


class PointerMode(CEnum, c_type="hipblasLtPointerMode_t", prefix="HIPBLASLT_POINTER_MODE_"):
    HOST = 0
    DEVICE = 1
    ALPHA_DEVICE_VECTOR_BETA_HOST = 4


class Order(CEnum, c_type="hipblasLtOrder_t", prefix="HIPBLASLT_ORDER_"):
    COL = 0
    ROW = 1
    COL16_4R32 = 99
    COL16_4R16 = 100
    COL16_4R8 = 101
    COL16_4R4 = 102
    COL16_4R2 = 103

    @cached_property
    def tile_depth(self) -> int:
        """A tile's elements along K, or 0 if the order has no tiles."""
        return int(self.name.partition("_4R")[2] or 0)


class BatchMode(CEnum, c_type="hipblasLtBatchMode_t", prefix="HIPBLASLT_BATCH_MODE_"):
    STRIDED = 0
    POINTER_ARRAY = 1


class StreamKMode(
    CEnum, c_type="hipblasLtStreamKTileSchedulingMode_t", prefix="HIPBLASLT_STREAMK_TILE_SCHEDULING_"
):
    OFF = 0
    ON = 1
    AUTO = 2


class ScaleMode(CEnum, c_type="hipblasLtMatmulMatrixScale_t", prefix="HIPBLASLT_MATMUL_MATRIX_SCALE_"):
    SCALAR_32F = 0
    VEC16_UE4M3 = 1
    VEC32_UE8M0 = 2
    OUTER_VEC_32F = 3
    VEC128_32F = 4
    BLK128x128_32F = 5
    BLK32_UE8M0_32_8_EXT = 1001
    VEC16_UE8M0_EXT = 1002
    VEC32_UE4M3_EXT = 1003
    VEC16_UE5M3_EXT = 1004
    VEC32_UE5M3_EXT = 1005
    END = 1006


class Epilogue(CEnum, c_type="hipblasLtEpilogue_t", prefix="HIPBLASLT_EPILOGUE_"):
    """Each member's name says what it does."""

    DEFAULT = 1
    RELU = 2
    BIAS = 4
    RELU_BIAS = 6
    GELU = 32
    GELU_BIAS = 36
    RELU_AUX = 130
    RELU_AUX_BIAS = 134
    DRELU = 136
    DRELU_BGRAD = 152
    GELU_AUX = 160
    GELU_AUX_BIAS = 164
    DGELU = 192
    DGELU_BGRAD = 208
    BGRADA = 256
    BGRADB = 512
    SIGMOID = 1024
    SWISH_EXT = 65536
    SWISH_BIAS_EXT = 65540
    CLAMP_EXT = 131072
    CLAMP_BIAS_EXT = 131076
    CLAMP_AUX_EXT = 131200
    CLAMP_AUX_BIAS_EXT = 131204

    @cached_property
    def activation(self) -> Activation:
        return next((kind for kind in Activation if kind.name in self.name), Activation.NONE)

    @cached_property
    def is_gradient(self) -> bool:
        """Whether it applies the activation's derivative."""
        return self.name.startswith(("DRELU", "DGELU"))

    @cached_property
    def bias_gradient(self) -> BiasGradient | None:
        _, found, source = self.name.partition("BGRAD")
        return BiasGradient[source or "D"] if found else None

    @cached_property
    def uses_bias(self) -> bool:
        """As an input or as an output."""
        return "BIAS" in self.name or self.bias_gradient is not None

    @cached_property
    def uses_aux(self) -> bool:
        return "AUX" in self.name or self.is_gradient


class LayoutAttribute(CEnum, c_type="hipblasLtMatrixLayoutAttribute_t", prefix="HIPBLASLT_MATRIX_LAYOUT_"):
    BATCH_COUNT = 0
    STRIDED_BATCH_OFFSET = 1
    TYPE = 2
    ORDER = 3
    ROWS = 4
    COLS = 5
    LD = 6
    BATCH_MODE = 7


class MatmulAttribute(CEnum, c_type="hipblasLtMatmulDescAttributes_t", prefix="HIPBLASLT_MATMUL_DESC_"):
    TRANSA = 0
    TRANSB = 1
    EPILOGUE = 2
    BIAS_POINTER = 3
    BIAS_DATA_TYPE = 4
    A_SCALE_POINTER = 5
    B_SCALE_POINTER = 6
    C_SCALE_POINTER = 7
    D_SCALE_POINTER = 8
    EPILOGUE_AUX_SCALE_POINTER = 9
    EPILOGUE_AUX_POINTER = 10
    EPILOGUE_AUX_LD = 11
    EPILOGUE_AUX_BATCH_STRIDE = 12
    POINTER_MODE = 13
    AMAX_D_POINTER = 14
    EPILOGUE_AUX_DATA_TYPE = 22
    BIAS_BATCH_STRIDE = 23
    A_SCALE_MODE = 31
    B_SCALE_MODE = 32
    SM_COUNT_TARGET = 33
    COMPUTE_INPUT_TYPE_A_EXT = 100
    COMPUTE_INPUT_TYPE_B_EXT = 101
    EPILOGUE_ACT_ARG0_EXT = 102
    EPILOGUE_ACT_ARG1_EXT = 103
    STREAMK_TILE_SCHEDULING_EXT = 104
    MAX = 105


class PreferenceAttribute(
    CEnum, c_type="hipblasLtMatmulPreferenceAttributes_t", prefix="HIPBLASLT_MATMUL_PREF_"
):
    SEARCH_MODE = 0
    MAX_WORKSPACE_BYTES = 1
    SM_COUNT_TARGET = 2
    MAX = 3


class TransformAttribute(
    CEnum, c_type="hipblasLtMatrixTransformDescAttributes_t", prefix="HIPBLASLT_MATRIX_TRANSFORM_DESC_"
):
    SCALE_TYPE = 0
    POINTER_MODE = 1
    TRANSA = 2
    TRANSB = 3


class LogLayer(IntFlag):
    """The bits of HIPBLASLT_LOG_MASK."""

    ERROR = 1
    TRACE = 2
    HINTS = 4
    INFO = 8
    API = 16
    BENCH = 32
    PROFILE = 64
    EXTENDED_PROFILE = 128
