"""From a descriptor and four layouts to a GEMM problem, under hipBLASLt's rules."""

import dataclasses
import operator
from typing import NamedTuple

from lanewise.errors import StatusError, UsageError
from lanewise.formats.rows import BF16, E4M3FNUZ, E5M2FNUZ, E8M0, F16, F32, I8, I32, UE5M3, XF32, Format
from lanewise.gemm import problem as gemm
from lanewise.gemm.problem import UE4M3, BiasGradient, Layout, Operand, Problem, Scales
from lanewise.rocm.hipblaslt.algorithms import KEPT
from lanewise.rocm.hipblaslt.descriptors import MatmulDesc, MatrixLayout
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
)
from lanewise.runtime.system import complain

TILE_LINE_BITS = 128
_TILE_ROWS, _TILES_IN_K = 16, 4
_ONE_F32 = Layout(F32)
_NARROWED = {
    ComputeType.COMPUTE_32F_FAST_TF32: (XF32, XF32),
    ComputeType.COMPUTE_32F_FAST_16F: (F16, F16),
    ComputeType.COMPUTE_32F_FAST_16BF: (BF16, BF16),
    ComputeType.COMPUTE_32F_FAST_8F_FNUZ: (E4M3FNUZ, E4M3FNUZ),
    ComputeType.COMPUTE_32F_FAST_8BF_FNUZ: (E5M2FNUZ, E5M2FNUZ),
    ComputeType.COMPUTE_32F_FAST_8F8BF_FNUZ: (E4M3FNUZ, E5M2FNUZ),
    ComputeType.COMPUTE_32F_FAST_8BF8F_FNUZ: (E5M2FNUZ, E4M3FNUZ),
}
# Each scale's format, and its block's rows and depth.
_BLOCKS = {
    ScaleMode.VEC16_UE4M3: (UE4M3, 1, 16),
    ScaleMode.VEC32_UE8M0: (E8M0, 1, 32),
    ScaleMode.VEC128_32F: (F32, 1, 128),
    ScaleMode.BLK128x128_32F: (F32, 128, 128),
    ScaleMode.BLK32_UE8M0_32_8_EXT: (E8M0, 1, 32),
    ScaleMode.VEC16_UE8M0_EXT: (E8M0, 1, 16),
    ScaleMode.VEC32_UE4M3_EXT: (UE4M3, 1, 32),
    ScaleMode.VEC16_UE5M3_EXT: (UE5M3, 1, 16),
    ScaleMode.VEC32_UE5M3_EXT: (UE5M3, 1, 32),
}
_SWIZZLE_ROWS, _SWIZZLE_BLOCKS = 32, 8
_MIXABLE_MODES = {ScaleMode.VEC128_32F, ScaleMode.BLK128x128_32F}
_FIELDS = [field.name for field in dataclasses.fields(MatmulDesc)]
_pointers = operator.attrgetter(*(name for name in _FIELDS if name.endswith("_pointer")))
_settings = operator.attrgetter(*(name for name in _FIELDS if not name.endswith("_pointer")))
_description = operator.attrgetter(*(field.name for field in dataclasses.fields(MatrixLayout)))
_translated: dict[tuple[object, ...], Problem] = {}


class Layouts(NamedTuple):
    a: MatrixLayout
    b: MatrixLayout
    c: MatrixLayout
    d: MatrixLayout


class Lines(NamedTuple):
    """A matrix's columns, or in ROW order its rows."""

    length: int
    number: int


def problem_of(desc: MatmulDesc, layouts: Layouts, *, alpha_vector: bool = False) -> Problem:
    """Only the pointers that are optional count, and only by whether they are null."""
    key = (alpha_vector, _settings(desc), *map(bool, _pointers(desc)), *map(_description, layouts))
    if (problem := _translated.get(key)) is None:
        if len(_translated) >= KEPT:
            _translated.clear()
        problem = _translated[key] = _translate(desc, layouts, alpha_vector)
    return problem


def _translate(desc: MatmulDesc, layouts: Layouts, alpha_vector: bool) -> Problem:
    a, b, c, d = layouts
    _check_types(desc, layouts)
    m, n, k = _sizes(desc, layouts)
    return Problem(
        batch_count(dict(zip("ABCD", layouts, strict=True))),
        m,
        n,
        k,
        _operand("A", desc, a, m, k),
        _operand("B", desc, _as_read(b, stored_shape(desc.transb, k, n)), n, k),
        strides("D", d),
        _epilogue(desc, layouts, strides("C", c), alpha_vector),
        desc.accumulator_type.format,
        desc.precision,
        _is_indirect(desc, layouts),
    )


def strides(name: str, matrix: MatrixLayout, *, transposed: bool = False) -> Layout:
    """Of a matrix in COL or ROW order. An `ld` of 0 repeats one column or row."""
    if matrix.order.tile_depth:
        raise UsageError(f"{name} has the order {matrix.order.name}, which only a matmul's A and B can have.")
    by_rows, (length, lines) = matrix.order is Order.ROW, lines_of(matrix)
    if matrix.ld < 0 or (0 < matrix.ld < length and lines > 1):
        raise UsageError(
            f"{name}'s ld is {matrix.ld}, and its {'rows' if by_rows else 'columns'} are {length} long."
        )
    element = matrix.type.format
    steps = (matrix.ld, 1) if by_rows != transposed else (1, matrix.ld)
    return Layout(element, _batch_stride(name, matrix), *(step * element.bits for step in steps))


def lines_of(matrix: MatrixLayout) -> Lines:
    return Lines(matrix.cols, matrix.rows) if matrix.order is Order.ROW else Lines(matrix.rows, matrix.cols)


def dense_stride(matrix: MatrixLayout) -> int:
    """The batch stride at which one matrix follows another."""
    if depth := matrix.order.tile_depth:
        return tiled_elements(matrix.cols, matrix.rows, depth)
    return matrix.ld * lines_of(matrix).number


def batch_count(matrices: dict[str, MatrixLayout]) -> int:
    counts = {matrix.batch_count for matrix in matrices.values()}
    if len(counts) > 1 or min(counts) < 1:
        found = ", ".join(f"{name} has {matrix.batch_count}" for name, matrix in matrices.items())
        raise UsageError(f"The batch counts must be equal and at least 1: {found}.")
    return counts.pop()


def stored_shape(operation: Operation, rows: int, cols: int) -> tuple[int, int]:
    return (rows, cols) if operation is Operation.N else (cols, rows)


def stored_shapes(desc: MatmulDesc, m: int, n: int, k: int) -> list[tuple[int, int]]:
    return [stored_shape(desc.transa, m, k), stored_shape(desc.transb, k, n), (m, n), (m, n)]


def check_shape(name: str, matrix: MatrixLayout, *allowed: tuple[int, int]) -> None:
    if (matrix.rows, matrix.cols) not in allowed:
        rows, cols = allowed[0]
        raise UsageError(
            f"{name} is {matrix.rows} × {matrix.cols}, and the other layouts need {rows} × {cols}."
        )


def bias_type(desc: MatmulDesc, layouts: Layouts) -> DataType:
    if desc.bias_data_type is not None:
        return desc.bias_data_type
    if desc.compute_type is ComputeType.COMPUTE_32I:
        return DataType.R_32I
    if all(matrix.type.name.startswith("R_8F") for matrix in (layouts.a, layouts.b)):
        return DataType.R_16BF if layouts.d.type in (DataType.R_32F, DataType.R_16BF) else DataType.R_16F
    return layouts.d.type


def _batch_stride(name: str, matrix: MatrixLayout) -> int:
    if matrix.strided_batch_offset < 0:
        raise UsageError(f"{name}'s batch stride is {matrix.strided_batch_offset}, and cannot be negative.")
    is_strided = matrix.batch_count > 1 and matrix.batch_mode is BatchMode.STRIDED
    return matrix.strided_batch_offset * matrix.type.format.bits * is_strided


def _check_types(desc: MatmulDesc, layouts: Layouts) -> None:
    a, b, c, d = formats = [matrix.type.format for matrix in layouts]
    if (desc.compute_type is ComputeType.COMPUTE_32F_FAST_TF32 and set(formats) != {F32}) or (
        desc.compute_type is ComputeType.COMPUTE_32I and not (a is b is I8 and d in (I32, I8))
    ):
        # AMD's library calls this not implemented, and maps that to this status.
        raise StatusError(
            Status.INTERNAL_ERROR,
            f"{desc.compute_type.c_name} cannot have A of {a}, B of {b}, C of {c} and D of {d}.",
        )
    if c is not d:
        raise UsageError(f"C is {c} and D is {d}. They must have one type.")
    modes = {desc.a_scale_mode, desc.b_scale_mode}
    if len(modes - {None}) > 1 and modes != _MIXABLE_MODES:
        a_mode, b_mode = (getattr(mode, "name", "") for mode in (desc.a_scale_mode, desc.b_scale_mode))
        raise UsageError(f"A's scale mode is {a_mode} and B's is {b_mode}. They must be the same.")


def _sizes(desc: MatmulDesc, layouts: Layouts) -> tuple[int, int, int]:
    a, b, c, d = layouts
    m, n, k = d.rows, d.cols, a.cols if desc.transa is Operation.N else a.rows
    check_shape("A", a, stored_shape(desc.transa, m, k))
    # AMD's library ignores B's shape, and its own tests describe a transposed B as k × n.
    check_shape("B", b, stored_shape(desc.transb, k, n), (k, n))
    check_shape("C", c, (m, n))
    return m, n, k


def _as_read(b: MatrixLayout, shape: tuple[int, int]) -> MatrixLayout:
    """A transposed B that is described as k × n is read as n × k, as in AMD's library."""
    if (b.rows, b.cols) == shape:
        return b
    turned = b.copy(rows=b.cols, cols=b.rows)
    if b.ld == lines_of(b).length:  # All of its layout says k × n, so TRANSB is the likely mistake.
        complain(f"B is transposed, so it is read as {b.cols} × {b.rows}, though its layout is {b}.")
    return turned if b.ld >= lines_of(turned).length else b


def _is_indirect(desc: MatmulDesc, layouts: Layouts) -> bool:
    modes = {matrix.batch_mode for matrix in layouts}
    if modes == {BatchMode.STRIDED}:
        return False
    if len(modes) > 1:
        raise UsageError("Either all four layouts have the batch mode POINTER_ARRAY, or none.")
    if desc.epilogue is not Epilogue.DEFAULT:
        raise UsageError(f"Pointer arrays cannot have an epilogue, and this one is {desc.epilogue.name}.")
    if {desc.a_scale_mode, desc.b_scale_mode} - {None, ScaleMode.SCALAR_32F}:
        raise UsageError("Pointer arrays can have only scalar scales.")
    return True


def _operand(name: str, desc: MatmulDesc, matrix: MatrixLayout, height: int, k: int) -> Operand:
    """Height × K, so B is seen transposed."""
    is_b, element = name == "B", matrix.type.format
    operation, mode, scale_pointer, input_type = (
        (desc.transb, desc.b_scale_mode, desc.b_scale_pointer, desc.compute_input_type_b)
        if is_b
        else (desc.transa, desc.a_scale_mode, desc.a_scale_pointer, desc.compute_input_type_a)
    )
    transposed = (operation is Operation.N) == is_b
    if tile_depth := matrix.order.tile_depth:
        if not transposed:
            raise UsageError(
                f"{name} can have the order {matrix.order.name} only with op {'N' if is_b else 'T'}."
            )
        if tile_depth * element.bits != TILE_LINE_BITS:
            raise UsageError(
                f"{name} is {element}, and {matrix.order.name} is for {TILE_LINE_BITS // tile_depth} bits."
            )
        layout = Layout(element, _batch_stride(name, matrix))
    else:
        layout = strides(name, matrix, transposed=transposed)

    scales = None
    if mode in _BLOCKS:
        along_k = transposed != (matrix.order is Order.ROW)
        scales = _block_scales(mode, height, k, along_k=along_k, is_batched=layout.batch > 0)
    elif mode is ScaleMode.OUTER_VEC_32F and scale_pointer:
        scales = Scales(Layout(F32, row=F32.bits), 1, max(k, 1))
    matrix_scale = _ONE_F32 if mode is ScaleMode.SCALAR_32F and scale_pointer else None
    narrowed = (
        _NARROWED.get(desc.compute_type, (None, None))[is_b] if input_type is None else input_type.format
    )
    return Operand(layout, scales, matrix_scale, tile_depth, narrowed if _loses(element, narrowed) else None)


def _loses(source: Format, target: Format | None) -> bool:
    """Whether `target` lacks some of the source's finite values."""
    return target is not None and (
        target.mantissa < source.mantissa
        or target.max < source.max
        or target.smallest_subnormal > source.smallest_subnormal
    )


def _block_scales(mode: ScaleMode, height: int, k: int, *, along_k: bool, is_batched: bool) -> Scales:
    """They are dense, and lie the way that their matrix does."""
    element, rows, depth = _BLOCKS[mode]
    down, across = -(-height // rows), -(-k // depth)
    swizzled = mode is ScaleMode.BLK32_UE8M0_32_8_EXT
    count = swizzled_bytes(height, k) if swizzled else down * across
    steps = (count * is_batched, *((across, 1) if along_k else (1, down)))
    return Scales(Layout(element, *(step * element.bits for step in steps)), rows, depth, swizzled)


def tiled_elements(height: int, k: int, tile_depth: int) -> int:
    return (height + -height % _TILE_ROWS) * (k + -k % (_TILES_IN_K * tile_depth))


def swizzled_bytes(height: int, k: int) -> int:
    blocks = -(-k // _BLOCKS[ScaleMode.BLK32_UE8M0_32_8_EXT][2])
    return (height + -height % _SWIZZLE_ROWS) * (blocks + -blocks % _SWIZZLE_BLOCKS)


def _epilogue(desc: MatmulDesc, layouts: Layouts, c: Layout, alpha_vector: bool) -> gemm.Epilogue:
    kind, factor = desc.epilogue, desc.alpha_type.format
    in_memory = Layout(factor) if desc.pointer_mode is PointerMode.DEVICE else None
    alpha_vector |= desc.pointer_mode is PointerMode.ALPHA_DEVICE_VECTOR_BETA_HOST
    writes_aux = kind.uses_aux and not kind.is_gradient
    return gemm.Epilogue(
        alpha=Layout(factor, row=factor.bits) if alpha_vector else in_memory,
        beta=in_memory,
        c=c,
        c_scale=_ONE_F32 if desc.c_scale_pointer else None,
        bias=_bias(desc, layouts) if kind.uses_bias else None,
        bias_gradient=kind.bias_gradient,
        activation=kind.activation,
        gradient=kind.is_gradient,
        aux=strides("aux", aux_layout(desc, layouts.d)) if kind.uses_aux else None,
        aux_scale=_ONE_F32 if writes_aux and desc.epilogue_aux_scale_pointer else None,
        amax=Layout(desc.accumulator_type.format) if desc.amax_d_pointer else None,
        d_scale=_ONE_F32 if desc.d_scale_pointer else None,
    )


def _bias(desc: MatmulDesc, layouts: Layouts) -> Layout:
    element, stride, d = bias_type(desc, layouts).format, desc.bias_batch_stride, layouts.d
    by_column = desc.epilogue.bias_gradient is BiasGradient.B
    length = d.cols if by_column else d.rows
    if stride < 0 or 0 < stride < length:
        raise UsageError(f"The bias's batch stride is {stride}, and the bias is {length} long.")
    return Layout(element, *(step * element.bits for step in (stride, not by_column, by_column)))


def aux_layout(desc: MatmulDesc, d: MatrixLayout) -> MatrixLayout:
    """It has D's shape and order."""
    length, lines = lines_of(d)
    ld = desc.epilogue_aux_ld or length
    stride = desc.epilogue_aux_batch_stride or ld * lines
    if ld < length:
        raise UsageError(f"aux's ld is {ld}, and must be at least {length}.")
    if stride < length * lines:
        raise UsageError(f"aux's batch stride is {stride}, and must be at least {length * lines}.")
    element = d.type if desc.epilogue_aux_data_type is None else desc.epilogue_aux_data_type
    return d.copy(type=element, ld=ld, strided_batch_offset=stride)
