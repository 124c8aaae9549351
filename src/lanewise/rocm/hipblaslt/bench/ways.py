"""The ways to run products that `--api_method` names, and the one that `--use_gpu_timer` times."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from lanewise.errors import UsageError
from lanewise.host.arrays import address_of
from lanewise.rocm.hip.api import system
from lanewise.rocm.hipblaslt import algorithms, ext_values
from lanewise.rocm.hipblaslt.algorithms import Algo
from lanewise.rocm.hipblaslt.bench.flags import Options
from lanewise.rocm.hipblaslt.bench.timing import Step
from lanewise.rocm.hipblaslt.enums import ScaleMode
from lanewise.rocm.hipblaslt.ext import GroupedGemm, Operands
from lanewise.rocm.hipblaslt.ext_values import GemmEpilogue, GemmInputs, GemmProblem
from lanewise.rocm.hipblaslt.handle import Handle
from lanewise.rocm.hipblaslt.products import Product
from lanewise.runtime.memory import Owned


def through_api(
    handle: Handle, options: Options, products: Sequence[Product], algo: Algo, workspace: int
) -> Step:
    if options.api_method == "c" and not options.grouped_gemm:
        return functools.partial(handle.matmul, *_operands(products[0]), algo, workspace, algo.workspace_size)
    gemm = GroupedGemm(handle, ext_values.type_of(products[0]))
    gemm.set_problem(
        [(_values if options.api_method == "cpp" else _operands)(product) for product in products]
    )
    gemm.initialize(algo, workspace)
    if not options.use_user_args:
        return functools.partial(gemm.run)
    records = gemm.default_user_arguments().view(np.uint8)
    memory = Owned(system().engine, records.size, "the user arguments")
    system().engine.copy(memory.address, address_of(records), records.size)
    return lambda: gemm.run_with(memory.address)


def kernels_alone(products: Sequence[Product], algo: Algo, workspace: int) -> Step:
    """On a GPU, it queues on this thread's CUDA stream."""
    stream = 0
    if not system().shares_host_memory:
        from lanewise.host.cuda import gpu

        stream = int(gpu().stream())
    calls: list[Callable[[], None]] = []
    for product in products:
        if not product.is_empty:
            prepared = product.prepare(algorithms.find(algo), workspace, algo.workspace_size)
            calls.append(functools.partial(prepared.plan, prepared.call._replace(stream=stream)))

    def step() -> None:
        for call in calls:
            call()

    return step


def _operands(product: Product) -> Operands:
    call, (a, b, c, d) = product.call, product.layouts
    return (
        product.desc,
        call.alpha_address or call.alpha,
        call.a,
        a,
        call.b,
        b,
        call.beta,
        call.c,
        c,
        call.d,
        d,
    )


def _values(product: Product) -> GemmProblem:
    desc, call, problem = product.desc, product.call, product.problem
    inputs = GemmInputs(
        *(call.a, call.b, call.c, call.d, call.alpha, call.beta, call.bias),
        *(desc.a_scale_pointer, desc.b_scale_pointer, call.c_scale, call.d_scale),
        scale_alpha_vec=call.alpha_address,
        aux=call.aux,
        amax_d=call.amax,
    )
    epilogue = GemmEpilogue(
        *(desc.epilogue, desc.bias_data_type, desc.epilogue_aux_data_type),
        *(desc.epilogue_aux_ld, desc.epilogue_aux_batch_stride),
        desc.a_scale_mode or ScaleMode.SCALAR_32F,
        desc.b_scale_mode or ScaleMode.SCALAR_32F,
        *(call.clamp_low, call.clamp_high),
    )
    made = GemmProblem(problem.m, problem.n, problem.k, inputs, epilogue, problem.batch)
    for letter, layout in zip("abcd", product.layouts, strict=True):
        setattr(made, f"ld{letter}", layout.ld)
        setattr(made, f"stride_{letter}", layout.strided_batch_offset)
    if ext_values.product_of(ext_values.type_of(product), made).problem != problem:
        raise UsageError(
            "--api_method cpp has no place for --bias_stride, --batch_mode, --compute_input_type, "
            "--scale_type, or the order of C and D. Use c or mix."
        )
    return made
