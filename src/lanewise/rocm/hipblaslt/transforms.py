"""C = alpha × op(A) + beta × op(B), under hipBLASLt's rules."""

from typing import Any

from lanewise.errors import UnsupportedError, UsageError
from lanewise.formats.rows import F16, F32, F64
from lanewise.gemm import validation
from lanewise.gemm.problem import Layout
from lanewise.rocm.hip.api import system
from lanewise.rocm.hipblaslt import pointers, translation, work
from lanewise.rocm.hipblaslt.descriptors import MatrixLayout, MatrixTransformDesc
from lanewise.rocm.hipblaslt.enums import BatchMode, Operation, PointerMode
from lanewise.rocm.hipblaslt.pointers import Pointer, Span
from lanewise.rocm.hipblaslt.products import host_number, matrix_address
from lanewise.runtime.streams import Stream

Input = tuple[Any, Pointer, MatrixLayout | None]
"""A factor, a matrix and its layout."""


def transform(
    desc: MatrixTransformDesc, a: Input, b: Input, c: Pointer, c_layout: MatrixLayout, stream: Stream
) -> None:
    from lanewise.gemm import elementwise

    scale = desc.scale_type.format
    if scale not in (F32, F16, F64):
        raise UnsupportedError(f"A transform's scale type is {scale}, and can be f32, f16 or f64.")
    if desc.pointer_mode is PointerMode.ALPHA_DEVICE_VECTOR_BETA_HOST:
        raise UnsupportedError("A transform's pointer mode can be HOST or DEVICE.")
    shape = translation.batch_count({"C": c_layout}), c_layout.rows, c_layout.cols
    target = _strides("C", c_layout, Operation.N)
    validation.check_distinct("C", target[1:], shape)
    if 0 in shape:
        return
    output = Span.of("C", matrix_address("C", c, c_layout), target, shape, is_written=True)
    spans, terms = [output], []
    for name, factor_name, operation, (factor, matrix, layout) in (
        ("A", "alpha", desc.transa, a),
        ("B", "beta", desc.transb, b),
    ):
        address, is_on_host = matrix_address(name, matrix, layout), desc.pointer_mode is PointerMode.HOST
        is_null = factor is None or (isinstance(factor, int) and not factor)
        if not address and (is_null or layout is None):
            continue
        number = host_number(factor_name, factor, scale) if is_on_host else 1.0
        if not number:
            continue
        if layout is None:
            raise UsageError(f"{name} has no layout, and {factor_name} is not 0.")
        translation.batch_count({name: layout, "C": c_layout})
        translation.check_shape(name, layout, translation.stored_shape(operation, *shape[1:]))
        source = _strides(name, layout, operation)
        spans.append(Span.of(name, address, source, shape))
        if (address, source) != (output.address, target):
            work.refuse_overlap(output, spans[-1:])
        factor_address = 0 if is_on_host else pointers.address(factor_name, factor)
        spans += [] if is_on_host else [Span.of(factor_name, factor_address, Layout(scale), (1,))]
        terms.append(elementwise.Term(source, address, number, factor_address))

    def kernel(cuda_stream: int, moves: work.Moves) -> None:
        def moved(address: int) -> int:
            return moves.get(address, int(address))

        found = [t._replace(address=moved(t.address), factor_address=moved(t.factor_address)) for t in terms]
        first, second, *_ = *found, None, None
        engine = system().settings.engine
        elementwise.transform(
            engine, shape, target, moved(output.address), first, second, scale=scale, stream=cuda_stream
        )

    work.submit(stream, spans, kernel)


def _strides(name: str, matrix: MatrixLayout, operation: Operation) -> Layout:
    if matrix.batch_mode is not BatchMode.STRIDED:
        raise UnsupportedError(f"{name} is a pointer array, which a transform cannot take.")
    if (element := matrix.type.format) not in validation.OUTPUTS:
        raise UnsupportedError(f"{name} is {element}, and can be {', '.join(map(str, validation.OUTPUTS))}.")
    return translation.strides(name, matrix, transposed=operation is not Operation.N)
