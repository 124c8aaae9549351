"""Softmax, layer norm and amax. Data are row-major, m × n, and the arguments are in C's order."""

import math
from collections.abc import Callable
from typing import Any

from lanewise.errors import UnsupportedError, UsageError
from lanewise.formats.rows import BF16, F16, F32, FNUZ_FAMILY, OCP_FAMILY, Format
from lanewise.rocm.hip.api import system
from lanewise.rocm.hipblaslt import pointers, work
from lanewise.rocm.hipblaslt.api import c_api, with_status
from lanewise.rocm.hipblaslt.attributes import REAL, integer
from lanewise.rocm.hipblaslt.enums import DataType
from lanewise.rocm.hipblaslt.pointers import Pointer, Span
from lanewise.runtime.streams import Stream

_LONGEST_SOFTMAX = 256
_AMAX_FORMATS = (F32, F16, BF16)
_EXTENT = integer("I", 1)


@with_status
@c_api(
    "hipblasStatus_t hipblasltExtSoftmax(hipDataType datatype, uint32_t m, uint32_t n, uint32_t dim, "
    "void* output, void* input, hipStream_t stream)"
)
def softmax(
    datatype: Any,
    m: int,
    n: int,
    dim: int,
    output: Pointer,
    input: Pointer,
    stream: Stream | int | None = None,
) -> None:
    """Of each row of f32. `dim` is 1, and n at most 256."""
    from lanewise.gemm import elementwise

    _format("The data", datatype, F32)
    if dim != 1:
        raise UnsupportedError(f"dim is {dim}, and a softmax can only be along dim 1.")
    count = _count(m, n)
    if n > _LONGEST_SOFTMAX:
        raise UsageError(f"n is {n}, and hipBLASLt's softmax takes at most {_LONGEST_SOFTMAX}.")
    spans = {"output": _span("output", output, count, F32, True), "input": _span("input", input, count, F32)}
    _submit(stream, spans, elementwise.softmax, rows=m, columns=n, may_be_in_place=True)


@with_status
@c_api(
    "hipblasStatus_t hipblasltExtLayerNorm(hipDataType datatype, void* output, void* mean, void* invvar, "
    "void* input, uint32_t m, uint32_t n, float eps, void* gamma, void* beta, hipStream_t stream)"
)
def layer_norm(
    datatype: Any,
    output: Pointer,
    mean: Pointer,
    invvar: Pointer,
    input: Pointer,
    m: int,
    n: int,
    eps: float = 1e-5,
    gamma: Pointer = None,
    beta: Pointer = None,
    stream: Stream | int | None = None,
) -> None:
    """Of each row of f32. invvar is 1 / √(variance + eps). It, mean, gamma and beta may be null."""
    from lanewise.gemm import elementwise

    _format("The data", datatype, F32)
    count = _count(m, n)
    if not 0 <= (epsilon := REAL.convert("eps", eps)) < math.inf:
        raise UsageError(f"eps is {eps}, and must be finite and not negative.")
    optional = {
        "mean": _span("mean", mean, m, F32, True),
        "inverse_deviation": _span("invvar", invvar, m, F32, True),
        "gamma": _span("gamma", gamma, n, F32),
        "beta": _span("beta", beta, n, F32),
    }
    spans = {"output": _span("output", output, count, F32, True), "input": _span("input", input, count, F32)}
    spans |= {name: span for name, span in optional.items() if span.address}
    _submit(stream, spans, elementwise.layer_norm, rows=m, columns=n, epsilon=epsilon, may_be_in_place=True)


@with_status
@c_api(
    "hipblasStatus_t hipblasltExtAMax(hipDataType datatype, hipDataType outDatatype, void* output, "
    "void* input, uint32_t m, uint32_t n, hipStream_t stream)"
)
def amax(
    datatype: Any,
    out_datatype: Any,
    output: Pointer,
    input: Pointer,
    m: int,
    n: int,
    stream: Stream | int | None = None,
) -> None:
    """The largest magnitude in f32, f16 or bf16 data, or NaN if there is one."""
    _amax(datatype, out_datatype, output, input, _count(m, n), stream, {})


@with_status
@c_api(
    "hipblasStatus_t hipblasltExtAMaxWithScale(hipDataType datatype, hipDataType outDatatype, "
    "hipDataType scaleDatatype, void* output, void* outputD, void* input, void* inputScale, uint32_t m, "
    "uint32_t n, hipStream_t stream)"
)
def amax_with_scale(
    datatype: Any,
    out_datatype: Any,
    scale_datatype: Any,
    output: Pointer,
    output_d: Pointer,
    input: Pointer,
    input_scale: Pointer,
    m: int,
    n: int,
    stream: Stream | int | None = None,
) -> None:
    """Also writes the input, times the f32 at `inputScale`, as fp8. Finite values saturate."""
    narrow, count = _format("outputD", scale_datatype, *FNUZ_FAMILY, *OCP_FAMILY), _count(m, n)
    spans = {
        "scaled": _span("outputD", output_d, count, narrow, True),
        "scale": _span("inputScale", input_scale, 1, F32),
    }
    _amax(datatype, out_datatype, output, input, count, stream, spans, narrow)


def _amax(
    datatype: Any,
    out_datatype: Any,
    output: Pointer,
    input: Pointer,
    count: int,
    stream: Stream | int | None,
    spans: dict[str, Span],
    narrow: Format | None = None,
) -> None:
    from lanewise.gemm import elementwise

    source, target = (
        _format("input", datatype, *_AMAX_FORMATS),
        _format("output", out_datatype, *_AMAX_FORMATS),
    )
    spans |= {
        "output": _span("output", output, 1, target, True),
        "input": _span("input", input, count, source),
    }
    _submit(
        stream,
        spans,
        elementwise.amax,
        count=count,
        format=source,
        output_format=target,
        scaled_format=narrow,
    )


def _format(name: str, datatype: Any, *allowed: Format) -> Format:
    if (found := DataType.of(datatype).format) not in allowed:
        raise UnsupportedError(f"{name} is {found}, and can be {', '.join(map(str, allowed))}.")
    return found


def _count(m: int, n: int) -> int:
    return int(_EXTENT.convert("m", m) * _EXTENT.convert("n", n))


def _span(name: str, pointer: Pointer, count: int, format: Format, is_written: bool = False) -> Span:
    return Span(name, pointers.address(name, pointer), int(count) * format.bits // 8, format, is_written)


def _submit(
    stream: Stream | int | None,
    spans: dict[str, Span],
    operation: Callable[..., None],
    *,
    may_be_in_place: bool = False,
    **others: Any,
) -> None:
    """`spans` is by the name of the operation's parameter."""
    listed = list(spans.values())
    work.check(listed)
    is_in_place = may_be_in_place and spans["output"].address == spans["input"].address
    for span in listed:
        if span.is_written:
            work.refuse_overlap(span, [other for other in listed if not is_in_place or other.name != "input"])

    def kernel(cuda_stream: int, moves: work.Moves) -> None:
        addresses = {name: moves.get(span.address, int(span.address)) for name, span in spans.items()}
        operation(system().settings.engine, stream=cuda_stream, **addresses, **others)

    work.submit(work.as_stream(stream), listed, kernel)
