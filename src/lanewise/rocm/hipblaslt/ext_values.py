"""The value classes of `hipblaslt_ext`, and the descriptors that they stand for."""

from dataclasses import dataclass
from typing import Any

from lanewise.rocm.hipblaslt import pointers, translation
from lanewise.rocm.hipblaslt.api import expect
from lanewise.rocm.hipblaslt.descriptors import MatmulDesc, MatrixLayout
from lanewise.rocm.hipblaslt.enums import (
    ComputeType,
    DataType,
    Epilogue,
    Operation,
    Order,
    ScaleMode,
)
from lanewise.rocm.hipblaslt.pointers import Pointer
from lanewise.rocm.hipblaslt.products import Product


@dataclass(slots=True)
class GemmProblemType:
    op_a: Operation
    op_b: Operation
    type_a: DataType
    type_b: DataType
    type_c: DataType
    type_d: DataType
    type_compute: ComputeType = ComputeType.COMPUTE_32F
    order_a: Order = Order.COL
    order_b: Order = Order.COL


@dataclass(slots=True)
class GemmEpilogue:
    mode: Epilogue = Epilogue.DEFAULT
    bias_data_type: DataType | None = None
    aux_data_type: DataType | None = None
    aux_leading_dimension: int = 0
    aux_batch_stride: int = 0
    scaling_a_type: ScaleMode = ScaleMode.SCALAR_32F
    scaling_b_type: ScaleMode = ScaleMode.SCALAR_32F
    act0: float = 0.0
    act1: float = 0.0


@dataclass(slots=True)
class GemmInputs:
    a: Pointer = None
    b: Pointer = None
    c: Pointer = None
    d: Pointer = None
    alpha: Any = 1.0
    beta: Any = 0.0
    bias: Pointer = None
    scale_a: Pointer = None
    scale_b: Pointer = None
    scale_c: Pointer = None
    scale_d: Pointer = None
    scale_aux: Pointer = None
    scale_alpha_vec: Pointer = None
    aux: Pointer = None
    amax_d: Pointer = None


@dataclass(slots=True)
class GemmProblem:
    """The arguments of `setProblem`. Leading dimensions and batch strides that are None are dense."""

    m: int
    n: int
    k: int
    inputs: GemmInputs
    epilogue: GemmEpilogue | None = None
    batch_count: int = 1
    lda: int | None = None
    ldb: int | None = None
    ldc: int | None = None
    ldd: int | None = None
    stride_a: int | None = None
    stride_b: int | None = None
    stride_c: int | None = None
    stride_d: int | None = None


def type_of(product: Product) -> GemmProblemType:
    desc, (a, b, c, d) = product.desc, product.layouts
    return GemmProblemType(
        desc.transa, desc.transb, a.type, b.type, c.type, d.type, desc.compute_type, a.order, b.order
    )


def product_of(types: GemmProblemType, problem: GemmProblem) -> Product:
    inputs, m, n, k = problem.inputs, problem.m, problem.n, problem.k
    desc = _descriptor(types, problem.epilogue or GemmEpilogue(), inputs)

    def layout(letter: str, shape: tuple[int, int]) -> MatrixLayout:
        kind, order = getattr(types, f"type_{letter}"), getattr(types, f"order_{letter}", Order.COL)
        ld, stride = getattr(problem, f"ld{letter}"), getattr(problem, f"stride_{letter}")
        made = MatrixLayout(kind, *shape, 0, order, problem.batch_count)
        made.ld = translation.lines_of(made).length if ld is None else ld
        made.strided_batch_offset = translation.dense_stride(made) if stride is None else stride
        return made

    layouts = translation.Layouts(*map(layout, "abcd", translation.stored_shapes(desc, m, n, k)))
    matrices = inputs.a, inputs.b, inputs.c, inputs.d
    product = Product.of(desc, layouts, inputs.alpha, inputs.beta, matrices, inputs.scale_alpha_vec)
    product.api_method = "cpp"
    return product


def _descriptor(types: GemmProblemType, epilogue: GemmEpilogue, inputs: GemmInputs) -> MatmulDesc:
    expect(GemmProblemType, types)
    expect(GemmEpilogue, epilogue)
    expect(GemmInputs, inputs)

    def mode(scaling: ScaleMode, scale: Pointer) -> ScaleMode | None:
        """An operand with no scale has no mode to clash with the other's."""
        is_scaled = pointers.address("A scale", scale) or ScaleMode.of(scaling) is not ScaleMode.SCALAR_32F
        return scaling if is_scaled else None

    return MatmulDesc(
        types.type_compute,
        transa=types.op_a,
        transb=types.op_b,
        epilogue=epilogue.mode,
        bias_pointer=inputs.bias,
        bias_data_type=epilogue.bias_data_type,
        a_scale_mode=mode(epilogue.scaling_a_type, inputs.scale_a),
        b_scale_mode=mode(epilogue.scaling_b_type, inputs.scale_b),
        a_scale_pointer=inputs.scale_a,
        b_scale_pointer=inputs.scale_b,
        c_scale_pointer=inputs.scale_c,
        d_scale_pointer=inputs.scale_d,
        amax_d_pointer=inputs.amax_d,
        epilogue_aux_pointer=inputs.aux,
        epilogue_aux_scale_pointer=inputs.scale_aux,
        epilogue_aux_ld=epilogue.aux_leading_dimension,
        epilogue_aux_batch_stride=epilogue.aux_batch_stride,
        epilogue_aux_data_type=epilogue.aux_data_type,
        epilogue_act_arg0=epilogue.act0,
        epilogue_act_arg1=epilogue.act1,
    )
