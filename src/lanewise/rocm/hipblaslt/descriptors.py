"""Layouts, descriptors and preferences. Each attribute has its C name, in lower case and without `_EXT`."""

# ruff: noqa: RUF009 - `attribute` makes a field.

from dataclasses import dataclass
from typing import Any

from lanewise.errors import UsageError
from lanewise.gemm.problem import Precision
from lanewise.rocm.hipblaslt import logs, names
from lanewise.rocm.hipblaslt.api import with_status
from lanewise.rocm.hipblaslt.attributes import (
    OPTIONAL_TYPE,
    POINTER,
    REAL,
    Attributes,
    Kind,
    attribute,
    integer,
    member,
)
from lanewise.rocm.hipblaslt.enums import (
    DATATYPE_INVALID,
    BatchMode,
    ComputeType,
    DataType,
    Epilogue,
    LayoutAttribute,
    MatmulAttribute,
    Operation,
    Order,
    PointerMode,
    PreferenceAttribute,
    ScaleMode,
    StreamKMode,
    TransformAttribute,
)
from lanewise.rocm.hipblaslt.pointers import Pointer

_XF32_OVERRIDES = {"0": ComputeType.COMPUTE_32F, "2": ComputeType.COMPUTE_32F_FAST_16BF}
_SCALE_TYPES = {ComputeType.COMPUTE_64F: DataType.R_64F, ComputeType.COMPUTE_32I: DataType.R_32I}
_MODE_OF_POINTER = {"a_scale_pointer": "a_scale_mode", "b_scale_pointer": "b_scale_mode"}


def _compute_type(_: str, value: Any) -> ComputeType:
    found = ComputeType.of(value)
    if found.name.endswith("PEDANTIC"):
        raise UsageError(f"hipBLASLt has no {found.c_name}.")
    if found is ComputeType.COMPUTE_32F_FAST_TF32:
        return _XF32_OVERRIDES.get(logs.variable("OVERRIDE_COMPUTE_TYPE_XF32"), found)
    return found


def _scale_mode(name: str, value: Any) -> ScaleMode | None:
    if (found := None if value is None else ScaleMode.of(value)) is ScaleMode.END:
        raise UsageError(f"{name} is END, which only marks the end of the list.")
    return found


def _precision(name: str, value: Any) -> Precision:
    try:
        return Precision(value)
    except ValueError:
        raise UsageError(
            f"{name} is {value!r}, and can be {', '.join(p.value for p in Precision)}."
        ) from None


_TYPE, _OPERATION, _SCALE_MODE = member(DataType), member(Operation), Kind("I", _scale_mode)
SM_COUNT = integer("i", 0)
_L, _M, _P, _T = LayoutAttribute, MatmulAttribute, PreferenceAttribute, TransformAttribute


@dataclass
class MatrixLayout(Attributes):
    """A matrix as it is stored, before any transpose. Strides count elements."""

    type: DataType = attribute(_L.TYPE, _TYPE)
    rows: int = attribute(_L.ROWS, integer("Q"))
    cols: int = attribute(_L.COLS, integer("Q"))
    ld: int = attribute(_L.LD, integer("q"))
    order: Order = attribute(_L.ORDER, member(Order), Order.COL)
    batch_count: int = attribute(_L.BATCH_COUNT, integer("i"), 1)
    strided_batch_offset: int = attribute(_L.STRIDED_BATCH_OFFSET, integer("q"), 0)
    batch_mode: BatchMode = attribute(_L.BATCH_MODE, member(BatchMode), BatchMode.STRIDED)

    def __str__(self) -> str:
        return names.rocblaslt_matrix_layout_to_string(
            self.type, self.rows, self.cols, self.ld, self.batch_count, self.strided_batch_offset
        )


@dataclass
class MatmulDesc(Attributes):
    compute_type: ComputeType = attribute(None, Kind("i", _compute_type), ComputeType.COMPUTE_32F)
    scale_type: DataType | None = attribute(None, OPTIONAL_TYPE, None)
    """Of alpha and beta. If None, the accumulator's."""
    transa: Operation = attribute(_M.TRANSA, _OPERATION, Operation.N)
    transb: Operation = attribute(_M.TRANSB, _OPERATION, Operation.N)
    epilogue: Epilogue = attribute(_M.EPILOGUE, member(Epilogue), Epilogue.DEFAULT)
    pointer_mode: PointerMode = attribute(_M.POINTER_MODE, member(PointerMode), PointerMode.HOST)
    bias_pointer: Pointer = attribute(_M.BIAS_POINTER, POINTER, 0)
    bias_data_type: DataType | None = attribute(_M.BIAS_DATA_TYPE, OPTIONAL_TYPE, None)
    bias_batch_stride: int = attribute(_M.BIAS_BATCH_STRIDE, integer("i"), 0)
    a_scale_mode: ScaleMode | None = attribute(_M.A_SCALE_MODE, _SCALE_MODE, None)
    b_scale_mode: ScaleMode | None = attribute(_M.B_SCALE_MODE, _SCALE_MODE, None)
    a_scale_pointer: Pointer = attribute(_M.A_SCALE_POINTER, POINTER, 0)
    b_scale_pointer: Pointer = attribute(_M.B_SCALE_POINTER, POINTER, 0)
    c_scale_pointer: Pointer = attribute(_M.C_SCALE_POINTER, POINTER, 0)
    d_scale_pointer: Pointer = attribute(_M.D_SCALE_POINTER, POINTER, 0)
    amax_d_pointer: Pointer = attribute(_M.AMAX_D_POINTER, POINTER, 0)
    epilogue_aux_pointer: Pointer = attribute(_M.EPILOGUE_AUX_POINTER, POINTER, 0)
    epilogue_aux_scale_pointer: Pointer = attribute(_M.EPILOGUE_AUX_SCALE_POINTER, POINTER, 0)
    epilogue_aux_ld: int = attribute(_M.EPILOGUE_AUX_LD, integer("q"), 0)
    epilogue_aux_batch_stride: int = attribute(_M.EPILOGUE_AUX_BATCH_STRIDE, integer("q"), 0)
    epilogue_aux_data_type: DataType | None = attribute(_M.EPILOGUE_AUX_DATA_TYPE, OPTIONAL_TYPE, None)
    epilogue_act_arg0: float = attribute(_M.EPILOGUE_ACT_ARG0_EXT, REAL, 0.0)
    epilogue_act_arg1: float = attribute(_M.EPILOGUE_ACT_ARG1_EXT, REAL, 0.0)
    compute_input_type_a: DataType | None = attribute(_M.COMPUTE_INPUT_TYPE_A_EXT, OPTIONAL_TYPE, None)
    compute_input_type_b: DataType | None = attribute(_M.COMPUTE_INPUT_TYPE_B_EXT, OPTIONAL_TYPE, None)
    sm_count_target: int = attribute(_M.SM_COUNT_TARGET, SM_COUNT, 0)
    streamk_tile_scheduling: StreamKMode = attribute(_M.STREAMK_TILE_SCHEDULING_EXT, member(StreamKMode), 0)
    precision: Precision = attribute(None, Kind("i", _precision), Precision.PROMOTED)
    """lanewise's own: how a GPU's fp8 tensor cores may sum."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "scale_type":
            value = self._checked_scale_type(value)
        super().__setattr__(name, value)
        if (mode := _MODE_OF_POINTER.get(name)) and getattr(self, name) and getattr(self, mode) is None:
            setattr(self, mode, ScaleMode.SCALAR_32F)

    @with_status
    def _checked_scale_type(self, value: Any) -> DataType | None:
        found: DataType | None = OPTIONAL_TYPE.convert("scale_type", value)
        allowed = [DataType.R_32F, *_SCALE_TYPES.values()]
        allowed += [DataType.R_16F] * (self.compute_type is ComputeType.COMPUTE_16F)
        if found is not None and found not in allowed:
            raise UsageError(
                f"The scale type is {found.name}, and can be {', '.join(t.name for t in allowed)}."
            )
        return found

    @property
    def accumulator_type(self) -> DataType:
        return _SCALE_TYPES.get(self.compute_type, DataType.R_32F)

    @property
    def alpha_type(self) -> DataType:
        return self.accumulator_type if self.scale_type is None else self.scale_type

    def __str__(self) -> str:
        bias_type, aux_type = (
            DATATYPE_INVALID if kind is None else kind
            for kind in (self.bias_data_type, self.epilogue_aux_data_type)
        )
        return names.rocblaslt_matmul_desc_to_string(
            self.compute_type,
            self.alpha_type,
            self.transa,
            self.transb,
            self.epilogue,
            bias=self.bias_pointer,
            bias_type=bias_type,
            aux=self.epilogue_aux_pointer,
            aux_ld=self.epilogue_aux_ld,
            aux_type=aux_type,
        )


@dataclass
class MatmulPreference(Attributes):
    max_workspace_bytes: int = attribute(_P.MAX_WORKSPACE_BYTES, integer("Q"), 0)
    search_mode: int = attribute(_P.SEARCH_MODE, integer("I"), 0)
    sm_count_target: int = attribute(_P.SM_COUNT_TARGET, SM_COUNT, 0)


@dataclass
class MatrixTransformDesc(Attributes):
    scale_type: DataType = attribute(_T.SCALE_TYPE, _TYPE, DataType.R_32F)
    pointer_mode: PointerMode = attribute(_T.POINTER_MODE, member(PointerMode), PointerMode.HOST)
    transa: Operation = attribute(_T.TRANSA, _OPERATION, Operation.N)
    transb: Operation = attribute(_T.TRANSB, _OPERATION, Operation.N)
