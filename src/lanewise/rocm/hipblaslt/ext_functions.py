"""The C functions under hipblaslt-ext.hpp. They are lanewise's own, and only that header calls them."""

import ctypes
import dataclasses
from typing import Any

from lanewise.errors import StatusError, UsageError
from lanewise.rocm.abi.types import C
from lanewise.rocm.hipblaslt import algorithms, ext
from lanewise.rocm.hipblaslt.algorithms import Algo
from lanewise.rocm.hipblaslt.api import c_api
from lanewise.rocm.hipblaslt.descriptors import MatmulDesc, MatmulPreference
from lanewise.rocm.hipblaslt.enums import Status
from lanewise.rocm.hipblaslt.ext import GroupedGemm
from lanewise.rocm.hipblaslt.ext_values import GemmEpilogue, GemmInputs, GemmProblem, GemmProblemType
from lanewise.rocm.hipblaslt.functions import (
    FOUR_LAYOUTS,
    descs,
    given,
    index_of,
    layouts,
    none_if_unsupported,
    results_of,
)
from lanewise.rocm.hipblaslt.handle import Handle
from lanewise.rocm.hipblaslt.products import factor_at
from lanewise.runtime import process

# A Gemm is a group of one.
_gemms = c_api.handles("lanewiseLtGemm_t", "Gemm", Status.NOT_INITIALIZED.c_name)
_GEMM = "lanewiseLtGemm_t gemm"
_ALGO = "const hipblasLtMatmulAlgo_t* algo"
_RESULTS = "int room, out hipblasLtMatmulHeuristicResult_t results[], out int* count"
_VERDICT = "out hipblasStatus_t* verdict, out size_t* workspaceSize"
_PROBLEM = f"hipblasLtHandle_t handle, hipblasLtMatmulDesc_t desc, {FOUR_LAYOUTS}"

c_api("hipblasStatus_t __hipblasLtGemmCreate(out lanewiseLtGemm_t* gemm, hipblasLtHandle_t handle)")(
    GroupedGemm
)
c_api(f"hipblasStatus_t __hipblasLtGemmDestroy({_GEMM})")(_gemms.remove)
c_api(f"hipblasStatus_t __hipblasLtGemmRun({_GEMM}, hipStream_t stream)")(GroupedGemm.run)
c_api(f"hipblasStatus_t __hipblasLtGemmRunWith({_GEMM}, void* arguments, hipStream_t stream)")(
    GroupedGemm.run_with
)
c_api(f"int __hipblasLtIsTuned({_PROBLEM})")(Handle.is_tuned)


def _structs(kind: Any, address: int, count: int) -> list[Any]:
    data = process.read(address, count * ctypes.sizeof(kind), "list of problems") if count else b""
    return list((kind * count).from_buffer_copy(data))


def _value(kind: Any, struct: Any) -> Any:
    return kind(*(getattr(struct, field.name) for field in dataclasses.fields(kind)))


def _problem(struct: Any) -> GemmProblem:
    problem: GemmProblem = _value(GemmProblem, struct)
    problem.epilogue, problem.inputs = (
        _value(GemmEpilogue, struct.epilogue),
        _value(GemmInputs, struct.inputs),
    )
    problem.inputs.alpha, problem.inputs.beta = map(factor_at, (struct.inputs.alpha, struct.inputs.beta))
    if struct.is_dense:
        problem = GemmProblem(
            problem.m, problem.n, problem.k, problem.inputs, problem.epilogue, problem.batch_count
        )
    return problem


@c_api(f"""hipblasStatus_t __hipblasLtGemmSetProblems({_GEMM}, const lanewiseLtGemmTypes_t* types,
    const void* problems, size_t count)""")
def _set_problems(gemm: GroupedGemm, types: Any, problems: int, count: int) -> None:
    members = map(_problem, _structs(C.lanewiseLtGemmProblem_t, problems, count))
    gemm.set_problem(list(members), _value(GemmProblemType, types))


def _operands(struct: Any) -> ext.Operands:
    a, b, c, d = map(layouts.find, (struct.a_layout, struct.b_layout, struct.c_layout, struct.d_layout))
    alpha, beta = factor_at(struct.alpha), factor_at(struct.beta)
    return descs.find(struct.desc), alpha, struct.a, a, struct.b, b, beta, struct.c, c, struct.d, d


@c_api(f"hipblasStatus_t __hipblasLtGemmSetOperands({_GEMM}, const void* operands, size_t count)")
def _set_operands(gemm: GroupedGemm, operands: int, count: int) -> None:
    gemm.set_problem(list(map(_operands, _structs(C.lanewiseLtGemmOperands_t, operands, count))))


@c_api(f"hipblasStatus_t __hipblasLtGemmTypes({_GEMM}, size_t index, out lanewiseLtGemmTypes_t* types)")
def _types(gemm: GroupedGemm, index: int) -> Any:
    return C.lanewiseLtGemmTypes_t(*dataclasses.astuple(gemm.problem_types[index]))


@c_api(f"hipblasStatus_t __hipblasLtGemmHeuristic({_GEMM}, size_t maxWorkspaceBytes, {_RESULTS})")
def _heuristic(gemm: GroupedGemm, max_workspace_bytes: int, room: int) -> tuple[Any, int]:
    try:
        return results_of(gemm.heuristic(MatmulPreference(max_workspace_bytes), room))
    except StatusError as error:
        return none_if_unsupported("algoGetHeuristic", error)


def _verdict(check: Any, *arguments: Any) -> tuple[int, int]:
    """Programs try every algorithm, so a refusal is an answer, and is not printed."""
    try:
        return Status.SUCCESS, check(*arguments).workspace_size
    except StatusError as error:
        return error.status, 0


@c_api(f"hipblasStatus_t __hipblasLtGemmCheckAlgo({_GEMM}, {_ALGO}, int splitK, {_VERDICT})")
def _check_gemm_algo(gemm: GroupedGemm, algo: Any, split_k: int) -> tuple[int, int]:
    return _verdict(gemm.check_algo, index_of(algo), split_k)


@c_api(f"hipblasStatus_t __hipblasLtCheckAlgo({_PROBLEM}, {_ALGO}, {_VERDICT})")
def _check_algo(handle: Handle, *arguments: Any) -> tuple[int, int]:
    *problem, algo = arguments
    return _verdict(handle.check_algo, *problem, index_of(algo))


@c_api(f"""hipblasStatus_t __hipblasLtGemmInitialize({_GEMM}, {_ALGO}, int splitK, void* workspace,
    size_t maxWorkspaceBytes)""")
def _initialize(gemm: GroupedGemm, algo: Any, split_k: int, workspace: int, max_workspace_bytes: int) -> None:
    gemm.max_workspace_bytes = max_workspace_bytes or None
    gemm.initialize(index_of(algo), workspace, split_k)


@c_api(f"hipblasStatus_t __hipblasLtGemmUserArguments({_GEMM}, void* host)")
def _user_arguments(gemm: GroupedGemm, host: int) -> None:
    process.write(host, gemm.default_user_arguments().tobytes(), "buffer for the user arguments")


@c_api(f"const char* __hipblasLtGemmAlgoName({_GEMM})")
def _chosen_name(gemm: GroupedGemm) -> str:
    return gemm.algo.name if gemm.algo else ""


@c_api("const char* __hipblasLtAlgoName(int index)")
def _name(index: int) -> str:
    return next((algorithm.name for algorithm in algorithms.every() if algorithm.index == index), "")


@c_api("int __hipblasLtAlgoCount()")
def _count() -> int:
    return len(algorithms.every())


@c_api(f"""hipblasStatus_t __hipblasLtAllAlgos(hipblasLtHandle_t handle, const lanewiseLtGemmTypes_t* types,
    {_RESULTS})""")
def _all_algos(_: Handle, types: Any, room: int) -> tuple[Any, int]:
    return results_of(ext.all_algos(_value(GemmProblemType, types))[:room])


@c_api(
    f"""hipblasStatus_t __hipblasLtAlgosAt(hipblasLtHandle_t handle, int wanted, const int indices[wanted],
    {_RESULTS})"""
)
def _algos_at(_: Handle, indices: list[int], room: int) -> tuple[Any, int]:
    """Indices have gaps, and programs walk through them until this fails."""
    known: dict[int, Algo] = {algo.index: algo for algo in ext.all_algos()}
    if not any(0 <= index <= max(known) for index in indices):
        raise UsageError(f"Every index is outside the algorithms', which go up to {max(known)}.")
    return results_of([known[index] for index in indices if index in known][:room])


@c_api(
    """hipblasStatus_t __hipblasLtCopyMatmul(optional hipblasLtMatmulDesc_t source,
    optional hipblasLtMatmulDesc_t destination)"""
)
def _copy(source: MatmulDesc | None, target: MatmulDesc | None) -> None:
    vars(given(target, "destination")).update(vars(given(source, "source")))
