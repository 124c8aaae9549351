"""hipBLASLt, with objects and exceptions. The C functions, types and constants are here too."""

from typing import Any

from lanewise.rocm.abi import from_python

# Importing these declares the C functions.
from lanewise.rocm.hipblaslt import ext_functions, float8, functions, names, status_maps  # noqa: F401
from lanewise.rocm.hipblaslt.algorithms import Algo
from lanewise.rocm.hipblaslt.api import LIBRARY as LIBRARY
from lanewise.rocm.hipblaslt.api import VERSION
from lanewise.rocm.hipblaslt.api import c_api as c_api
from lanewise.rocm.hipblaslt.descriptors import (
    MatmulDesc,
    MatmulPreference,
    MatrixLayout,
    MatrixTransformDesc,
)
from lanewise.rocm.hipblaslt.enums import (
    BatchMode,
    ComputeType,
    DataType,
    Epilogue,
    Operation,
    Order,
    PointerMode,
    ScaleMode,
    Status,
    StreamKMode,
)
from lanewise.rocm.hipblaslt.ext import Gemm, GroupedGemm, all_algos
from lanewise.rocm.hipblaslt.ext_values import GemmEpilogue, GemmInputs, GemmProblem, GemmProblemType
from lanewise.rocm.hipblaslt.handle import Handle
from lanewise.rocm.hipblaslt.operations import amax, amax_with_scale, layer_norm, softmax
from lanewise.rocm.hipblaslt.user_arguments import USER_ARGUMENTS

__all__ = [
    "USER_ARGUMENTS",
    "VERSION",
    "Algo",
    "BatchMode",
    "ComputeType",
    "DataType",
    "Epilogue",
    "Gemm",
    "GemmEpilogue",
    "GemmInputs",
    "GemmProblem",
    "GemmProblemType",
    "GroupedGemm",
    "Handle",
    "MatmulDesc",
    "MatmulPreference",
    "MatrixLayout",
    "MatrixTransformDesc",
    "Operation",
    "Order",
    "PointerMode",
    "ScaleMode",
    "Status",
    "StreamKMode",
    "all_algos",
    "amax",
    "amax_with_scale",
    "float8",
    "layer_norm",
    "names",
    "softmax",
    "status_maps",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    globals()[name] = from_python.attribute(c_api, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, *from_python.names(c_api)]
