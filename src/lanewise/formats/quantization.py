"""Choosing scales, and moving fp8 between its two families."""

import math
from typing import Any, NamedTuple

import numpy as np

from lanewise.errors import UsageError
from lanewise.formats import blocks, operands, quantized, schemes
from lanewise.formats.casting import convert, nan_error
from lanewise.formats.conversion import Rounding
from lanewise.formats.operands import Array, Options
from lanewise.formats.packing import pack_codes
from lanewise.formats.quantized import Quantized
from lanewise.formats.rows import F32, F64, FNUZ_FAMILY, OCP_FAMILY, Format
from lanewise.formats.scaling import ScaleRule, choose_scales, find_rule
from lanewise.host import arrays


def quantize(
    array: Any,
    scheme: object,
    *,
    block: schemes.Block | None = None,
    scale_format: object = None,
    scale_rule: str | None = None,
    rounding: str | Rounding = Rounding.NEAREST_EVEN,
    seed: int | None = None,
    nan: float | None = None,
) -> Quantized:
    """Scale each block by its largest magnitude, and round it to a narrow format, saturating.

    `scheme` is a name such as "mxfp4", or an element format. The latter takes a `block` ("tensor", which is
    the default, "matrix", "row", a length, or rows and columns) and a `scale_format` (f32 by default).
    `scale_rule` is "ocp" (the default), "up" or "even" for e8m0 scales, and "nearest" or "up" for others.
    `rounding`, `seed` and `nan` apply to the elements, as in `cast`.
    On a GPU, a block that no scale fits gets a scale of NaN. On the CPU it is an error.
    """
    found = schemes.find_scheme(scheme, block, scale_format)
    format, scales_format, extent = found.format, found.scale_format or F32, found.block or "tensor"
    rule = find_rule(format, scales_format, scale_rule)
    options = operands.options(rounding, seed, nan)
    on_gpu = arrays.on_gpu(array)
    values, source = operands.hold(array) if on_gpu else operands.read(array)
    if values.ndim == 0:
        raise UsageError("Quantizing needs an array with at least one axis.")
    if on_gpu:
        from lanewise.formats.cuda import tensors

        return tensors.quantize(values, source, extent, rule, found.has_tensor_scale, options)
    values = np.ascontiguousarray(values)
    sizes = schemes.block_sizes(extent, values.shape)

    stand_in = options.nan if options.nan is not None else 0 if format.has_nan else math.inf
    largest = blocks.largest_magnitudes(values, source, sizes, nan=stand_in)
    overall = float(largest.max(initial=0))
    if overall > F32.max:
        raise _unscalable(values, source, format, options)
    if extent == "tensor":
        largest = np.array(overall)
    tensor_scale = None
    if found.has_tensor_scale:
        tensor_scale = choose_scales(np.array(overall / scales_format.max), ScaleRule(format, F32, "nearest"))
        largest = largest / tensor_scale.astype(np.float64)
    scales = choose_scales(largest, rule)

    divisors = convert(scales, scales_format, F64 if F64 in (source, scales_format) else F32)
    if tensor_scale is not None:
        divisors = divisors * tensor_scale
    codes = blocks.divide(values, source, divisors, sizes, format, options)
    return Quantized(
        arrays.like(pack_codes(codes, format.bits) if format.bits < 8 else codes.view(format.dtype), array),
        arrays.like(scales, array),
        format,
        block=sizes,
        scale_format=scales_format,
        tensor_scale=None if tensor_scale is None else arrays.like(tensor_scale, array),
        columns=values.shape[-1],
    )


def _unscalable(values: Array, source: Format, format: Format, options: Options) -> UsageError:
    wide = convert(values, source, F64, Options(nan=options.nan))
    too_large = np.abs(wide) > F32.max
    if not too_large.any():
        return nan_error(values, source, format)
    index = operands.first_index(too_large)
    return UsageError(f"No scale fits {wide[index]}, at {index}. Clamp the array to finite f32 values first.")


class Recoded(NamedTuple):
    tensor: Quantized
    changed: int
    """How many values differ. NaN stays NaN and minus zero becomes zero, and neither counts."""


def to_fnuz(tensor: Any) -> Recoded:
    """OCP fp8 as gfx942's FNUZ: the same bytes with doubled scales. Only e5m2's infinities change, to NaN.

    An array counts as having a scale of 1.
    """
    return _to_family(tensor, OCP_FAMILY, FNUZ_FAMILY)


def to_ocp(tensor: Any) -> Recoded:
    """FNUZ fp8 as OCP: the same bytes with halved scales, in each block where that is exact.

    The largest FNUZ codes are NaN or infinite in OCP. A block that has one keeps its scale instead, and only
    its smallest values lose their last bit. An array counts as having a scale of 1.
    """
    return _to_family(tensor, FNUZ_FAMILY, OCP_FAMILY)


def _to_family(tensor: Any, sources: tuple[Format, ...], targets: tuple[Format, ...]) -> Recoded:
    source = tensor.format if isinstance(tensor, Quantized) else operands.hold(tensor)[1]
    if source not in sources + targets:
        raise UsageError(f"Only fp8 has an OCP and an FNUZ form. This is {source}.")
    if not isinstance(tensor, Quantized):
        tensor = Quantized(tensor, arrays.like(np.ones((), np.float32), tensor), source)
    if source in targets:
        return Recoded(tensor, 0)
    target = targets[sources.index(source)]
    codes, scales, tensor_scale = quantized.stored(tensor)
    scales, scale_format = arrays.to_numpy(arrays.to_host(scales)), tensor.scale_format
    if on_gpu := arrays.on_gpu(codes):
        from lanewise.formats.cuda import families

        largest = families.largest_finite(codes, source, tensor.block)
    else:
        codes = arrays.to_numpy(codes)
        largest = blocks.largest_magnitudes(codes, source, tensor.block, nan=0, infinity=0)
    shared = tuple(axis for axis, size in enumerate(scales.shape) if size == 1)
    largest = largest.max(axis=shared, keepdims=True, initial=0)
    factor = 2.0 ** (source.bias - target.bias)  # What a byte's value gains by being read as the target.
    old = convert(scales, scale_format, F64)
    adjusted = convert(np.asarray(old / factor), F64, scale_format)
    exact = (convert(adjusted, scale_format, F64) * factor == old) | np.isnan(old)
    same_bytes = exact & (largest * factor <= target.max)
    if (~same_bytes & (largest > target.max)).any():
        raise UsageError(
            f"{target} needs a scale doubled, past the largest {scale_format}. Use wider scales."
        )

    recode = families.recode if on_gpu else blocks.recode
    result, changed = recode(codes, source, np.where(same_bytes, factor, 1), tensor.block, target)
    raw = scale_format.code_dtype
    new_scales = np.where(same_bytes, adjusted.view(raw), scales.view(raw))
    placed = [
        part if part is None or arrays.on_gpu(part) else arrays.like(arrays.to_numpy(part), tensor.codes)
        for part in (result, new_scales.view(scale_format.dtype), tensor_scale)
    ]
    recoded = quantized.rebuilt(tensor, quantized.Parts(*placed), target)
    if math.prod(shape := np.shape(tensor.scales)) == new_scales.size:
        quantized.show_as(recoded, "scales", shape)
    return Recoded(recoded, changed)
