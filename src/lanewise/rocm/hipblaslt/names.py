"""The names that hipBLASLt's clients parse and print, and the strings of its log, under AMD's own names."""

import os
import re
import time

from lanewise.gemm.problem import Activation
from lanewise.rocm.hipblaslt.enums import (
    COMPUTE_TYPE_INVALID,
    DATATYPE_INVALID,
    OPERATION_INVALID,
    ComputeType,
    DataType,
    Epilogue,
    LayoutAttribute,
    LogLayer,
    MatmulAttribute,
    Operation,
    Status,
)
from lanewise.rocm.hipblaslt.internals import InternalComputeType
from lanewise.rocm.hipblaslt.tables import TEXT, Table

__all__ = [
    "char_to_hipblas_operation", "gpu_arch_match", "hipDataType_to_bench_string", "hipDataType_to_string",
    "hip_datatype_to_string", "hipblasOperation_to_string", "hipblas_computetype_to_string",
    "hipblas_operation_to_string", "hipblas_status_to_string", "is_act_enabled", "is_e_enabled", "prefix",
    "rocblaslt_compute_type_string", "rocblaslt_compute_type_to_string", "rocblaslt_epilogue_to_string",
    "rocblaslt_layer_mode2string", "rocblaslt_matmul_desc_attributes_to_string",
    "rocblaslt_matmul_desc_to_string", "rocblaslt_matrix_layout_attributes_to_string",
    "rocblaslt_matrix_layout_to_string", "string_to_epilogue_type", "string_to_epilogue_type_assert",
    "string_to_hip_datatype", "string_to_hip_datatype_assert", "string_to_hipblas_computetype",
    "string_to_hipblas_computetype_assert",
]  # fmt: skip

_TYPES = {
    DataType.R_32F: "f32_r",
    DataType.R_64F: "f64_r",
    DataType.R_16F: "f16_r",
    DataType.R_16BF: "bf16_r",
    DataType.R_8I: "i8_r",
    DataType.R_32I: "i32_r",
    DataType.R_8F_E4M3: "f8_r",
    DataType.R_8F_E5M2: "bf8_r",
    DataType.R_8F_E4M3_FNUZ: "f8_fnuz_r",
    DataType.R_8F_E5M2_FNUZ: "bf8_fnuz_r",
    DataType.R_6F_E2M3: "f6_r",
    DataType.R_6F_E3M2: "bf6_r",
    DataType.R_4F_E2M1: "f4_r",
}
_COMPUTE_TYPES = {
    ComputeType.COMPUTE_16F: ("f16_r", "COMPUTE_16F"),
    ComputeType.COMPUTE_32F: ("f32_r", "COMPUTE_32F"),
    ComputeType.COMPUTE_32F_FAST_TF32: ("xf32_r", "COMPUTE_32XF"),
    ComputeType.COMPUTE_64F: ("f64_r", "COMPUTE_64F"),
    ComputeType.COMPUTE_32I: ("i32_r", "COMPUTE_32I"),
    ComputeType.COMPUTE_32F_FAST_16F: ("f32_f16_r", "COMPUTE_32F_16F"),
    ComputeType.COMPUTE_32F_FAST_16BF: ("f32_bf16_r", "COMPUTE_32F_16BF"),
}
# AMD's library has the two bf8 names the wrong way round, and its tests hold it to that.
_FP8_COMPUTE_TYPES = {
    InternalComputeType.F32_FAST_F8: "f32_f8_r",
    InternalComputeType.F32_FAST_F8_FNUZ: "f32_f8_fnuz_r",
    InternalComputeType.F32_FAST_BF8: "f32_bf8_fnuz_r",
    InternalComputeType.F32_FAST_BF8_FNUZ: "f32_bf8_r",
    InternalComputeType.F32_FAST_F8BF8: "f32_f8bf8_r",
    InternalComputeType.F32_FAST_F8BF8_FNUZ: "f32_f8bf8_fnuz_r",
    InternalComputeType.F32_FAST_BF8F8: "f32_bf8f8_r",
    InternalComputeType.F32_FAST_BF8F8_FNUZ: "f32_bf8f8_fnuz_r",
}
LAYOUT_ATTRIBUTE_MAX = max(LayoutAttribute) + 1

# For clients.
hipblas_status_to_string = Table(
    Status.c_type, TEXT, {status: status.c_name for status in Status}, "<undefined hipblasStatus_t value>"
)
hipblas_operation_to_string = Table(Operation.c_type, TEXT, {op: op.name for op in Operation}, "invalid")
char_to_hipblas_operation = Table(
    "char",
    Operation.c_type,
    {letter: op for op in Operation for letter in (op.name, op.name.lower())},
    OPERATION_INVALID,
)
hip_datatype_to_string = Table(DataType.c_type, TEXT, _TYPES, "non-supported type")
string_to_hip_datatype = hip_datatype_to_string.inverse(DATATYPE_INVALID)
string_to_hip_datatype_assert = string_to_hip_datatype.strictly
hipblas_computetype_to_string = Table(
    ComputeType.c_type,
    TEXT,
    {kind: name for kind, (name, _) in _COMPUTE_TYPES.items()},
    "non-supported compute type",
)
# COMPUTE_16F has the number that means "invalid".
string_to_hipblas_computetype = hipblas_computetype_to_string.inverse(
    COMPUTE_TYPE_INVALID, without=ComputeType.COMPUTE_16F
)
string_to_hipblas_computetype_assert = string_to_hipblas_computetype.strictly
string_to_epilogue_type = Table(Epilogue.c_type, TEXT, {kind: kind.c_name for kind in Epilogue}, "").inverse(
    0
)
string_to_epilogue_type_assert = string_to_epilogue_type.strictly

# For the log.
hipDataType_to_string = Table(DataType.c_type, TEXT, {kind: kind.name for kind in _TYPES}, "Invalid")
hipDataType_to_bench_string = Table(
    DataType.c_type, TEXT, {kind: name.replace("_fnuz", "") for kind, name in _TYPES.items()}, "invalid"
)
hipblasOperation_to_string = Table(
    Operation.c_type, TEXT, {op: f"OP_{op.name}" for op in Operation}, "Invalid"
)
rocblaslt_compute_type_to_string = Table(
    InternalComputeType.c_type, TEXT, {kind: name for kind, (_, name) in _COMPUTE_TYPES.items()}, "Invalid"
)
rocblaslt_compute_type_string = Table(
    InternalComputeType.c_type,
    TEXT,
    {**hipblas_computetype_to_string.rows, **_FP8_COMPUTE_TYPES},
    "invalidType",
)
rocblaslt_matrix_layout_attributes_to_string = Table(
    "rocblaslt_matrix_layout_attribute",
    TEXT,
    {
        **{
            name: f"{'' if name < LayoutAttribute.TYPE else 'ROCBLASLT_'}MATRIX_LAYOUT_{name.name}"
            for name in LayoutAttribute
        },
        LAYOUT_ATTRIBUTE_MAX: "ROCBLASLT_MATRIX_LAYOUT_MAX",
    },
    "Invalid",
)
rocblaslt_matmul_desc_attributes_to_string = Table(
    "rocblaslt_matmul_desc_attributes",
    TEXT,
    {name: f"MATMUL_DESC_{name.name}" for name in MatmulAttribute if name is not MatmulAttribute.MAX},
    "Invalid",
)
rocblaslt_layer_mode2string = Table(
    "rocblaslt_layer_mode",
    TEXT,
    {
        0: "None",
        **{int(layer): name.title().replace("_", "") for name, layer in LogLayer.__members__.items()},
    },
    "Invalid",
)
rocblaslt_epilogue_to_string = Table(
    "rocblaslt_epilogue", TEXT, {kind: f"EPILOGUE_{kind.name}" for kind in Epilogue}, "Invalid epilogue"
)
is_act_enabled = Table(
    "rocblaslt_epilogue",
    "bool",
    {kind: True for kind in Epilogue if kind.activation is not Activation.NONE},
    False,
)
is_e_enabled = Table("rocblaslt_epilogue", "bool", {kind: True for kind in Epilogue if kind.uses_aux}, False)


def gpu_arch_match(architecture: str, pattern: str) -> bool:
    """Whether the regular expression is found in what follows "gfx"."""
    return re.search(pattern, architecture.removeprefix("gfx")) is not None


def prefix(layer: str, caller: str) -> str:
    """What a line of the log starts with."""
    return f"[{time.strftime('%Y-%m-%d %H:%M:%S')}][HIPBLASLT][{os.getpid()}][{layer}][{caller}]"


def rocblaslt_matrix_layout_to_string(
    type: int, rows: int, cols: int, ld: int, batch_count: int = 1, batch_stride: int = 0
) -> str:
    batches = f" batch_count={batch_count} batch_stride={batch_stride}" if batch_count > 1 else ""
    return f"[type={hipDataType_to_string(type)} rows={rows} cols={cols} ld={ld}{batches}]"


def rocblaslt_matmul_desc_to_string(
    compute_type: int,
    scale_type: int,
    op_a: int = Operation.N,
    op_b: int = Operation.N,
    epilogue: int = Epilogue.DEFAULT,
    *,
    bias: int = 0,
    bias_type: int = DATATYPE_INVALID,
    aux: int = 0,
    aux_ld: int = 0,
    aux_type: int = DATATYPE_INVALID,
) -> str:
    text = (
        f"computeType={rocblaslt_compute_type_to_string(compute_type)} "
        f"scaleType={hipDataType_to_string(scale_type)} "
        f"transA={hipblasOperation_to_string(op_a)} transB={hipblasOperation_to_string(op_b)} "
        f"epilogue={rocblaslt_epilogue_to_string(epilogue)} biasPointer={bias:#x}"
    )
    if is_e_enabled(epilogue):
        text += f" epilogueAuxPointer={aux:#x} epilogueAuxLd={aux_ld}"
        if aux_type != DATATYPE_INVALID:
            text += f" epilogueAuxDataType={hipDataType_to_string(aux_type)}"
    if bias_type != DATATYPE_INVALID:
        text += f" biasType={hipDataType_to_string(bias_type)}"
    return f"[{text}]"
