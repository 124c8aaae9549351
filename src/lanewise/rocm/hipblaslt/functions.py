"""The C functions, each a thin call to the objects."""

import ctypes
import os
import struct
from collections.abc import Sequence
from typing import Any

from lanewise.errors import StatusError, UnsupportedError, UsageError
from lanewise.rocm.abi.handles import Handles
from lanewise.rocm.abi.types import C
from lanewise.rocm.hip.api import system
from lanewise.rocm.hipblaslt import records
from lanewise.rocm.hipblaslt.algorithms import Algo
from lanewise.rocm.hipblaslt.api import VERSION, c_api, report
from lanewise.rocm.hipblaslt.attributes import Attributes, field_for
from lanewise.rocm.hipblaslt.descriptors import (
    MatmulDesc,
    MatmulPreference,
    MatrixLayout,
    MatrixTransformDesc,
)
from lanewise.rocm.hipblaslt.enums import (
    CEnum,
    LayoutAttribute,
    MatmulAttribute,
    PreferenceAttribute,
    Status,
    TransformAttribute,
)
from lanewise.rocm.hipblaslt.handle import Handle
from lanewise.rocm.hipblaslt.products import factor_at
from lanewise.runtime import process

_STALE = Status.NOT_INITIALIZED.c_name
_handles: Handles[Handle] = c_api.handles("hipblasLtHandle_t", "handle", _STALE)
descs: Handles[MatmulDesc] = c_api.handles("hipblasLtMatmulDesc_t", "matmul descriptor", _STALE)
layouts: Handles[MatrixLayout] = c_api.handles("hipblasLtMatrixLayout_t", "matrix layout", _STALE)
_preferences = c_api.handles("hipblasLtMatmulPreference_t", "preference", _STALE)
_transforms = c_api.handles("hipblasLtMatrixTransformDesc_t", "transform descriptor", _STALE)
_ALGO_INDEX = struct.Struct("i")
FOUR_LAYOUTS = ", ".join(f"hipblasLtMatrixLayout_t {letter}desc" for letter in "ABCD")


def given(item: Any, noun: str) -> Any:
    """For the functions in which null is an invalid value, and not an object that is not initialised."""
    if item is None:
        raise UsageError(f"The {noun} is null.")
    return item


@c_api("hipblasStatus_t hipblasLtCreate(out hipblasLtHandle_t* handle)")
def _create() -> Handle:
    return Handle()


@c_api("hipblasStatus_t hipblasLtDestroy(optional hipblasLtHandle_t handle)")
def _destroy_handle(handle: Handle | None) -> None:
    _handles.remove(given(handle, "handle"))
    given(handle, "handle").close()


@c_api("hipblasStatus_t hipblasLtGetVersion(hipblasLtHandle_t handle, out int* version)")
def _version(_: Handle) -> int:
    major, minor, patch = VERSION
    return major * 100_000 + minor * 100 + patch


@c_api("hipblasStatus_t hipblasLtGetGitRevision(hipblasLtHandle_t handle, out char rev[])")
def _revision(_: Handle) -> bytes:
    return f"lanewise-{'.'.join(map(str, VERSION))}\0".encode()


@c_api("hipblasStatus_t hipblasLtGetArchName(out char** archName)")
def _architecture() -> int:
    """The caller frees it."""
    duplicate = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_char_p)(("strdup", process.LIBC))
    return int(duplicate(os.fsencode(system().settings.target.name)))


@c_api("hipblasStatus_t hipblasLtSetSmCountTarget(hipblasLtHandle_t handle, int32_t smCountTarget)")
def _set_sm_count(handle: Handle, count: int) -> None:
    handle.sm_count_target = count


@c_api("hipblasStatus_t hipblasLtGetSmCountTarget(hipblasLtHandle_t handle, out int32_t* smCountTarget)")
def _sm_count(handle: Handle) -> int:
    return handle.sm_count_target


c_api("hipblasStatus_t hipblasLtCheckNumericsDrain(hipblasLtHandle_t handle, optional out uint32_t* callId)")(
    Handle.check_numerics_drain
)


def _destroy(item: Attributes | None, table: Handles[Any]) -> None:
    table.remove(given(item, "object to destroy"))


def _code(item: Attributes, name: CEnum, code: str, size: int) -> struct.Struct:
    packing = struct.Struct(code)
    if size < packing.size or (size > packing.size and isinstance(item, MatrixTransformDesc)):
        raise UsageError(f"{name.c_name} has {packing.size} bytes, and the buffer has {size}.")
    return packing


def _set(item: Attributes | None, number: int, buffer: int, size: int, names: type[CEnum]) -> None:
    target, name = given(item, "object"), names.of(number)
    field, kind = field_for(target, name)
    packing = _code(target, name, kind.code, size)
    setattr(target, field, *packing.unpack(process.read(buffer, packing.size, "buffer")))


def _get(item: Attributes | None, number: int, buffer: int, size: int, names: type[CEnum]) -> int:
    source, name = given(item, "object"), names.of(number)
    field, kind = field_for(source, name)
    packing, value = _code(source, name, kind.code, size), getattr(source, field)
    if value is None and kind.unset is None:
        raise UsageError(f"{name.c_name} has not been set.")
    process.write(buffer, packing.pack(kind.unset if value is None else value), "buffer")
    return packing.size


def _declare(kind: type[Attributes], table: Handles[Any], names: type[CEnum], parameters: str) -> None:
    stem = f"hipblasLt{kind.__name__}"
    null_is_invalid = kind in (MatmulPreference, MatrixTransformDesc)
    item = f"{'optional ' * null_is_invalid}{stem}_t object, {names.c_type} attr"
    written = f"{'optional ' * (kind is not MatrixTransformDesc)}out size_t* sizeWritten"
    c_api(f"hipblasStatus_t {stem}Create(out {stem}_t* object{parameters})")(kind)
    c_api(f"hipblasStatus_t {stem}Destroy(optional {stem}_t object)", table=table)(_destroy)
    c_api(f"hipblasStatus_t {stem}SetAttribute({item}, const void* buf, size_t sizeInBytes)", names=names)(
        _set
    )
    c_api(
        f"hipblasStatus_t {stem}GetAttribute({item}, void* buf, size_t sizeInBytes, {written})", names=names
    )(_get)


_declare(
    MatrixLayout, layouts, LayoutAttribute, ", hipDataType type, uint64_t rows, uint64_t cols, int64_t ld"
)
_declare(MatmulDesc, descs, MatmulAttribute, ", hipblasComputeType_t computeType, hipDataType scaleType")
_declare(MatmulPreference, _preferences, PreferenceAttribute, "")
_declare(MatrixTransformDesc, _transforms, TransformAttribute, ", hipDataType scaleType")


def results_of(algos: Sequence[Algo]) -> tuple[Any, int]:
    results = (C.hipblasLtMatmulHeuristicResult_t * len(algos))()
    for result, algo in zip(results, algos, strict=True):
        _ALGO_INDEX.pack_into(result.algo.data, 0, algo.index)
        result.algo.max_workspace_bytes = result.workspaceSize = algo.workspace_size
        result.wavesCount = 1.0
    return results, len(algos)


def index_of(algo: Any) -> int:
    return int(_ALGO_INDEX.unpack_from(algo.data)[0])


def none_if_unsupported(function: str, error: Exception) -> tuple[Any, int]:
    """AMD's heuristic succeeds in finding nothing."""
    if c_api.status_of(error) != Status.NOT_SUPPORTED:
        raise error
    report(function, UnsupportedError(f"No algorithm is found. {error}"), Status.SUCCESS)
    return results_of([])


@c_api(f"""hipblasStatus_t hipblasLtMatmulAlgoGetHeuristic(hipblasLtHandle_t handle,
    hipblasLtMatmulDesc_t matmulDesc, {FOUR_LAYOUTS}, hipblasLtMatmulPreference_t pref,
    int requestedAlgoCount, out hipblasLtMatmulHeuristicResult_t results[], out int* returnAlgoCount)""")
def _heuristic(handle: Handle, *arguments: Any) -> tuple[Any, int]:
    try:
        return results_of(handle.heuristic(*arguments))
    except StatusError as error:
        return none_if_unsupported("hipblasLtMatmulAlgoGetHeuristic", error)


@c_api("""hipblasStatus_t hipblasLtMatmul(hipblasLtHandle_t handle, hipblasLtMatmulDesc_t matmulDesc,
    const void* alpha, const void* A, hipblasLtMatrixLayout_t Adesc, const void* B,
    hipblasLtMatrixLayout_t Bdesc, const void* beta, const void* C, hipblasLtMatrixLayout_t Cdesc, void* D,
    hipblasLtMatrixLayout_t Ddesc, optional const hipblasLtMatmulAlgo_t* algo, void* workspace,
    size_t workspaceSizeInBytes, hipStream_t stream)""")
def _matmul(handle: Handle, desc: MatmulDesc, *arguments: Any) -> None:
    alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout, algo, *rest = arguments
    operands = factor_at(alpha), a, a_layout, b, b_layout, factor_at(beta), c, c_layout, d, d_layout
    handle.matmul(desc, *operands, None if algo is None else index_of(algo), *rest)


@c_api("""hipblasStatus_t hipblasLtMatrixTransform(hipblasLtHandle_t handle,
    hipblasLtMatrixTransformDesc_t transformDesc, const void* alpha, const void* A,
    optional hipblasLtMatrixLayout_t Adesc, const void* beta, const void* B,
    optional hipblasLtMatrixLayout_t Bdesc, void* C, hipblasLtMatrixLayout_t Cdesc, hipStream_t stream)""")
def _transform(handle: Handle, desc: MatrixTransformDesc, *arguments: Any) -> None:
    alpha, a, a_layout, beta, *rest = arguments
    handle.matrix_transform(desc, factor_at(alpha), a, a_layout, factor_at(beta), *rest)


def _figure(field: str) -> Any:
    return getattr(records.granularity(), field)


def _set_for_bench(value: int, flag: str) -> None:
    records.bench_settings[flag] = bool(value) if flag == "flush" else value


for _name, _field in {
    "double hipblasltGetTotalGranularityValue": "total",
    "double hipblasltGetTilesPerCuValue": "tiles_per_cu",
    "double hipblasltGetTile0Granularity": "tile0",
    "double hipblasltGetTile1Granularity": "tile1",
    "double hipblasltGetCuGranularity": "cu",
    "double hipblasltGetWaveGranularity": "wave",
    "int hipblasltGetCUs": "cus",
    "size_t hipblasltGetMemWriteBytesD": "write_bytes",
    "size_t hipblasltGetMemReadBytes": "read_bytes",
}.items():
    c_api(f"{_name}()", field=_field)(_figure)
c_api("void hipblasltSetFlushValue(bool value)", flag="flush")(_set_for_bench)
c_api("void hipblasltSetRotatingBufferSizeValue(int value)", flag="rotating")(_set_for_bench)
c_api("void hipblasltSetColdIterationsValue(int value)", flag="cold_iters")(_set_for_bench)
c_api("void hipblasltSetHotIterationsValue(int value)", flag="iters")(_set_for_bench)
