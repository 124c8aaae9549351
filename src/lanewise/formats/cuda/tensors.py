"""PyTorch's CUDA tensors through the GPU's kernels, on the caller's stream and in the caller's memory."""

import functools
import math
from typing import Any, NamedTuple

import torch

from lanewise.errors import UsageError
from lanewise.formats import operands, quantized, schemes
from lanewise.formats.conversion import Rounding
from lanewise.formats.cuda import kernels
from lanewise.formats.cuda.chunks import Walk
from lanewise.formats.cuda.kernels import QUANTIZE_WIDTH, Casting, Quantizing
from lanewise.formats.cuda.launch import BLOCK_THREADS
from lanewise.formats.cuda.shortcuts import reciprocal
from lanewise.formats.loops import exact_format, stored_bits
from lanewise.formats.operands import Options, tensor_dtype
from lanewise.formats.packing import packed_bytes
from lanewise.formats.quantized import Parts, Quantized
from lanewise.formats.rows import E2M1, F32, Format
from lanewise.formats.scaling import ScaleRule
from lanewise.host import arrays
from lanewise.host.ptx import WARP_SIZE

_ALIGNMENT = 16
# The fewest codes that fill whole bytes at any size.
_RAGGED_WIDTH = 4
# A block of threads would take too long over a longer run, while the rest of the GPU might be idle.
_LONGEST_RUN = 1 << 16


def cast(tensor: Any, source: Format, target: Format, options: Options, saturate: bool) -> Any:
    """None if a value is refused."""
    casting = Casting(source, target, options.rounding, saturate, options.nan is not None)
    if source.bits < 8 and (tensor := _one_code_a_byte(tensor, source)) is None:
        return None
    refused = None
    if casting.refuses_nan or casting.refuses_overflow:
        if torch.cuda.is_current_stream_capturing():
            wanted = ["nan=0"] * casting.refuses_nan + ["saturate=True"] * casting.refuses_overflow
            raise UsageError(
                f"A captured cast to {target} cannot report a value that does not fit. "
                f"Pass {', '.join(wanted)}."
            )
        refused = tensor.new_zeros((), dtype=torch.int32)

    if target is E2M1:
        operands.check_pairs(tuple(tensor.shape))
        tensor, bits = _dense(tensor), E2M1.bits
        result = _bytes_for(tensor, tensor.shape[-1], bits).view(arrays.torch_dtype(arrays.FP4_PAIR))
    else:
        # As on the CPU, the result is laid out like the input, unless random numbers need row-major order.
        result, bits = torch.empty_like(tensor, dtype=tensor_dtype(target)), stored_bits(target)
        if not tensor.is_contiguous() and (
            result.stride() != tensor.stride() or options.rounding is Rounding.STOCHASTIC
        ):
            tensor, result = _dense(tensor), result.new_empty(result.shape)

    count, address, width = tensor.numel(), tensor.data_ptr(), _width(stored_bits(source), bits)
    bulk = 0 if address % _ALIGNMENT else count - count % width
    addresses = address, result.data_ptr(), 0 if refused is None else refused.data_ptr()
    stream = arrays.current_stream(tensor)
    for first, stop, whole in (0, bulk, True), (bulk, count, False):
        if first < stop:
            walk = Walk(width if whole else _RAGGED_WIDTH, whole, flat=True)
            kernels.cast(casting, bits, walk).launch(
                walk.threads(1, stop - first),
                stream,
                *addresses,
                first,
                stop,
                options.key,
                options.nan or 0.0,
            )
    return None if refused is not None and refused.item() else result


def pack(tensor: Any, format: Format) -> Any:
    """None if a code is refused."""
    codes = _one_code_a_byte(tensor, format)
    return None if codes is None else repack(codes, codes.shape[-1], 8, format.bits)


def repack(tensor: Any, columns: int, source_bits: int, target_bits: int) -> Any:
    tensor, result = _dense(tensor), _bytes_for(tensor, columns, target_bits)
    shape, aligned = (*tensor.shape[:-1], columns), tensor.data_ptr() % _ALIGNMENT == 0
    bits, width = min(source_bits, target_bits), _width(source_bits, target_bits)
    cut = _cut(shape, (1, 1), (), (), bits, aligned, width)
    addresses = tensor.data_ptr(), result.data_ptr()
    kernel = kernels.repack(source_bits, target_bits, cut.walk)
    kernel.launch(cut.threads, arrays.current_stream(tensor), *addresses, *cut.grid)
    return result


def quantize(
    tensor: Any,
    source: Format,
    extent: str | tuple[int, int],
    rule: ScaleRule,
    has_tensor_scale: bool,
    options: Options,
) -> Quantized:
    if source is E2M1:
        tensor = _one_code_a_byte(tensor, source)
    tensor, shape, stream = _dense(tensor), tuple(tensor.shape), arrays.current_stream(tensor)
    job = Quantizing(source, rule, options.rounding, options.nan is not None, has_tensor_scale)
    block, address, nan = schemes.block_sizes(extent, shape), tensor.data_ptr(), options.nan or 0.0
    single = (1,) * len(shape)
    grid = single if extent == "tensor" else schemes.grid_shape(block, shape)
    codes = _bytes_for(tensor, shape[-1], rule.elements.bits)
    scales = tensor.new_empty(grid, dtype=tensor_dtype(rule.scales))
    tensor_scale = tensor.new_empty(single, dtype=torch.float32) if has_tensor_scale else None
    factors = scales.data_ptr(), 0 if tensor_scale is None else tensor_scale.data_ptr()
    aligned = address % _ALIGNMENT == 0

    def choose(result: Any, sizes: tuple[int, int], by: ScaleRule, share: float, relative: bool) -> None:
        format = exact_format(source)
        largest = torch.zeros_like(result, dtype=tensor_dtype(format))
        cut = _cut(shape, sizes, result.shape, result.stride(), 8, aligned, QUANTIZE_WIDTH, ragged=1)
        kernel = kernels.find_largest(job, cut.walk)
        kernel.launch(cut.threads, stream, address, largest.data_ptr(), nan, *cut.grid)
        kernel, count = kernels.choose_scales(format, by, relative, share), result.numel()
        kernel.launch(count, stream, largest.data_ptr(), result.data_ptr(), factors[1], count)

    if tensor_scale is not None:
        whole = schemes.block_sizes("tensor", shape)
        choose(tensor_scale, whole, ScaleRule(rule.elements, F32, "nearest"), rule.scales.max, False)
    cut = _cut(shape, block, grid, scales.stride(), rule.elements.bits, aligned, QUANTIZE_WIDTH)
    if cut.walk.whole and cut.walk.flat and 0 < cut.run <= _LONGEST_RUN and cut.threads:
        chunks, count = cut.run // QUANTIZE_WIDTH, scales.numel()
        team = BLOCK_THREADS if chunks > 2 * WARP_SIZE else min(1 << chunks.bit_length() - 1, WARP_SIZE)
        kernel = kernels.quantize_runs(job, team, chunks == team)
        kernel.launch(
            count * team, stream, address, codes.data_ptr(), *factors, count, cut.run, options.key, nan
        )
    else:
        choose(scales, block, rule, 1, has_tensor_scale)
        kernel = kernels.divide(job, cut.walk)
        kernel.launch(cut.threads, stream, address, codes.data_ptr(), *factors, options.key, nan, *cut.grid)

    result = quantized.assembled(
        Parts(codes, scales, tensor_scale), rule.elements, rule.scales, block, shape[-1]
    )
    if extent == "tensor":
        quantized.show_as(result, "scales", ())
    if tensor_scale is not None:
        quantized.show_as(result, "tensor_scale", ())
    return result


def dequantize(tensor: Quantized, target: Format) -> Any:
    """Before any transposition."""
    (codes, scales, tensor_scale), shape = quantized.stored(tensor), quantized.stored_shape(tensor)
    codes, result = _dense(codes), codes.new_empty(shape, dtype=tensor_dtype(target))
    if result.numel() == 0:
        return result
    scales = _for_each_matrix(scales, shape)
    tensor_format, tensor_place = None, (0, 0)
    if tensor_scale is not None:
        tensor_format, tensor_scale = operands.hold(tensor_scale)[1], _for_each_matrix(tensor_scale, shape)
        tensor_place = tensor_scale.data_ptr(), tensor_scale.stride(0) if tensor_scale.numel() > 1 else 0
    bits, aligned = tensor.format.bits, codes.data_ptr() % _ALIGNMENT == 0
    width, by_rows = _width(bits, target.bits), bool(tensor_place[1])
    cut = _cut(shape, tensor.block, scales.shape, scales.stride(), bits, aligned, width, by_rows=by_rows)
    kernel = kernels.dequantize(tensor.format, tensor.scale_format, tensor_format, target, cut.walk)
    addresses = codes.data_ptr(), scales.data_ptr(), *tensor_place, result.data_ptr()
    kernel.launch(cut.threads, arrays.current_stream(codes), *addresses, *cut.grid)
    return result


class _Cut(NamedTuple):
    walk: Walk
    threads: int
    run: int
    """A block's columns."""
    grid: tuple[int, ...]
    """The fields of a `Grid`."""


@functools.lru_cache(maxsize=1024)
def _cut(
    shape: tuple[int, ...],
    block: tuple[int, int],
    grid: tuple[int, ...],
    grid_strides: tuple[int, ...],
    bits: int,
    aligned: bool,
    width: int,
    *,
    ragged: int = _RAGGED_WIDTH,
    by_rows: bool = False,
) -> _Cut:
    """The axes of `grid` before its last two are dense. Rows are joined into one where they can be."""
    (height, columns), rows = schemes.matrix_shape(shape), math.prod(shape[:-1])
    grid, grid_strides = (1, 1, *grid), (0, 0, 0, *grid_strides)
    counts = math.prod(grid[:-2]), *grid[-2:]
    strides = [stride if count > 1 else 0 for stride, count in zip(grid_strides[-3:], counts, strict=True)]
    block_rows, run = min(block[0], height), min(block[1], columns)
    flat = False
    if rows * columns and columns * bits % 8 == 0 and not by_rows:
        dense = [counts[1] * counts[2] * (counts[0] > 1), counts[2] * (counts[1] > 1), int(counts[2] > 1)]
        if not any(strides):
            flat, run = True, rows * columns
        elif block_rows == 1 and math.prod(counts) * run == rows * columns and strides == dense:
            flat, strides = True, [0, 0, 1]
    if flat:
        rows, columns = 1, rows * columns
    whole = aligned and columns % width == 0 and run % width == 0
    walk = Walk(width if whole else ragged, whole, flat)
    threads, by_row_chunks = walk.threads(rows, columns), reciprocal(walk.threads(1, columns))
    reciprocals = map(reciprocal, (height, block_rows, run))
    return _Cut(walk, threads, run, (threads, columns, by_row_chunks, height, *reciprocals, *strides))


def _width(*bits: int) -> int:
    """Enough for the widest of these to fill the widest access, so that a warp's accesses have no gaps."""
    return max(8 * _ALIGNMENT // max(bits), _RAGGED_WIDTH)


def _dense(tensor: Any) -> Any:
    return tensor if tensor.is_contiguous() else arrays.as_integers(tensor).contiguous()


def _bytes_for(tensor: Any, columns: int, bits: int) -> Any:
    return tensor.new_empty((*tensor.shape[:-1], packed_bytes(columns, bits)), dtype=torch.uint8)


def _for_each_matrix(factors: Any, shape: tuple[int, ...]) -> Any:
    """With at most three axes."""
    if factors.ndim <= 3:
        return factors
    last = schemes.matrix_shape(tuple(factors.shape))
    return arrays.as_integers(factors).expand(*shape[:-2], *last).reshape(-1, *last)


def _one_code_a_byte(tensor: Any, format: Format) -> Any:
    """None if a byte holds more. A graph cannot look, and there only the low bits count."""
    if arrays.is_packed(tensor):
        pairs = torch.atleast_1d(tensor.view(torch.uint8))
        return repack(pairs, 2 * pairs.shape[-1], format.bits, 8)
    codes = tensor.view(torch.uint8)
    return codes if torch.cuda.is_current_stream_capturing() or not (codes >> format.bits).any() else None
