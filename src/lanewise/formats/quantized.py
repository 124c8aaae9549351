"""Codes together with their scales."""

import copy
import math
from typing import Any

import numpy as np

from lanewise.errors import UsageError
from lanewise.formats import blocks, operands, schemes
from lanewise.formats.casting import convert
from lanewise.formats.codes import count_columns
from lanewise.formats.loops import exact_format
from lanewise.formats.operands import Array
from lanewise.formats.packing import packed_bytes, unpack_codes
from lanewise.formats.rows import E2M1, F32, F64, Format, find_format
from lanewise.host import arrays


class Quantized:
    """A tensor whose values are code × its block's scale × `tensor_scale`. Nothing is copied.

    The last two axes are a matrix, and any before them count matrices, such as experts.
    `scheme` is a name such as "mxfp4", or the elements' format. With the latter, `block` follows from the
    shape of `scales`, and `scale_format` from their dtype, unless they are given.
    4- and 6-bit codes are packed along the last axis. `columns` is a row's length, if it has a code to spare.

    `codes`, `scales` and `block` describe what is stored, so `.T` changes only `transposed` and `shape`.
    """

    __array_ufunc__ = None

    def __init__(
        self,
        codes: Any,
        scales: Any,
        scheme: object,
        *,
        block: schemes.Block | None = None,
        scale_format: object = None,
        tensor_scale: Any = None,
        columns: int | None = None,
    ) -> None:
        found = schemes.find_scheme(scheme, block, scale_format)
        self.format: Format = found.format
        self.codes, self.scales = codes, scales
        self.tensor_scale = tensor_scale
        self.transposed = False

        scale_values, self.scale_format = operands.read(scales, found.scale_format)
        schemes.check_scale_format(self.scale_format)
        data = self._code_rows(found, scale_values.shape)
        count = data.shape[-1]
        if self.format.bits < 8:
            count = count_columns(data, self.format, columns)
        elif columns not in (None, count):
            raise UsageError(f"A row has {count} codes, not {columns}.")
        self._shape = (*data.shape[:-1], count)
        self.block, grid = _fit(self._shape, scale_values, found.block)
        self._codes, self._scales = data.view(np.uint8), grid
        self._tensor_scale = None if tensor_scale is None else _per_matrix(tensor_scale, self._shape)

    def _code_rows(self, scheme: schemes.Scheme, scales_shape: tuple[int, ...]) -> Array:
        data = arrays.to_numpy(self.codes)
        if data.ndim == 0:
            raise UsageError("Codes need at least one axis.")
        if arrays.is_packed(self.codes) and self.format is not E2M1:
            raise UsageError(f"These codes are pairs of {E2M1}, not {self.format}.")
        if self.format.bits >= 8:
            operands.check_holds(data, self.format)
        # Checkpoints such as gpt-oss's give the bytes of each block an axis of their own.
        if (
            isinstance(scheme.block, tuple)
            and scheme.block[0] == 1
            and data.ndim > 2
            and data.shape == (*scales_shape, packed_bytes(scheme.block[1], self.format.bits))
        ):
            try:
                return np.reshape(data, (*data.shape[:-2], data.shape[-2] * data.shape[-1]), copy=False)
            except ValueError:
                raise UsageError(
                    "A row's blocks must follow one another in memory. Copy the codes."
                ) from None
        return data

    @property
    def shape(self) -> tuple[int, ...]:
        stored = self._shape
        return (*stored[:-2], stored[-1], stored[-2]) if self.transposed else stored

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def nbytes(self) -> int:
        return self._codes.nbytes + self._scales.nbytes

    @property
    def T(self) -> "Quantized":
        """Each matrix transposed, on the same memory."""
        other = copy.copy(self)
        other.transposed = self.ndim > 1 and not self.transposed
        return other

    def __getitem__(self, index: int | slice) -> "Quantized":
        """Some of the matrices, on the same memory."""
        if self.ndim < 3 or not isinstance(index, int | np.integer | slice):
            raise UsageError("Only a leading axis can be indexed, by a number or a slice. Dequantize first.")

        def part(factors: Array) -> Array:
            if len(factors) == self._shape[0]:
                return factors[index]
            return factors if isinstance(index, slice) else factors[0]

        codes, scales = self._codes[index], part(self._scales)
        tensor_scale = None if self._tensor_scale is None else part(self._tensor_scale)
        return rebuilt(self, codes, scales, self.format, tensor_scale)

    def dequantize(self, format: object = F32) -> Any:
        """The values, as a tensor if the codes are one. Products are formed in f32, or in f64 for "f64"."""
        target = find_format(format)
        if not target.has_infinity or target.bits < 16:
            raise UsageError(f"Dequantize to f16, bf16, xf32, f32 or f64, then cast that to {target}.")
        factors = scale_values(self, exact_format(target))
        values = blocks.multiply(unpacked_codes(self), self.format, factors, self.block, target)
        return arrays.like(values.swapaxes(-1, -2) if self.transposed else values, self.codes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise UsageError("A Quantized is not an array of values. Use its .dequantize().")

    def __repr__(self) -> str:
        rows, columns = self.block
        return (
            f"Quantized({self.format}, shape={self.shape}, {self.scale_format} scales for blocks of "
            f"{rows}×{columns}{', transposed' * self.transposed})"
        )


def stored_codes(tensor: Quantized) -> Array:
    """As numpy bytes, (..., rows, bytes of a row), before any transposition."""
    return tensor._codes


def stored_scales(tensor: Quantized) -> Array:
    """As numpy, with as many axes as the codes. An axis of 1 is shared by all its blocks or matrices."""
    return tensor._scales.view(tensor.scale_format.dtype)


def stored_tensor_scale(tensor: Quantized) -> Array | None:
    """As numpy, with as many axes as the codes."""
    return tensor._tensor_scale


def stored_shape(tensor: Quantized) -> tuple[int, ...]:
    return tensor._shape


def unpacked_codes(tensor: Quantized) -> Array:
    """`stored_codes`, one a byte."""
    bits = tensor.format.bits
    return tensor._codes if bits == 8 else unpack_codes(tensor._codes, bits, tensor._shape[-1])


def scale_values(tensor: Quantized, format: Format = F32) -> Array:
    """`stored_scales` as f32 or f64, with the tensor's scale multiplied in."""
    if tensor._tensor_scale is None:
        return convert(tensor._scales, tensor.scale_format, format)
    return convert(convert(tensor._scales, tensor.scale_format, F64) * tensor._tensor_scale, F64, format)


def rebuilt(
    model: Quantized, codes: Array, scales: Array, format: Format, tensor_scale: Array | None
) -> Quantized:
    """Other numpy arrays, with the blocks and the library of `model`."""
    tensor = Quantized(
        arrays.like(codes.view(format.dtype) if format.bits == 8 else codes, model.codes),
        arrays.like(scales.view(model.scale_format.dtype), model.codes),
        format,
        block=model.block,
        scale_format=model.scale_format,
        tensor_scale=None if tensor_scale is None else arrays.like(tensor_scale, model.codes),
        columns=model._shape[-1],
    )
    return tensor.T if model.transposed else tensor


def _fit(
    shape: tuple[int, ...], scales: Array, block: str | tuple[int, int] | None
) -> tuple[tuple[int, int], Array]:
    """The block's sizes, and the scales with one axis for each of the tensor's."""
    missing = len(shape) - scales.ndim
    grid = scales.reshape((1,) * len(shape)) if scales.size == 1 else scales[(..., *[None] * missing)]
    sizes = None
    if block is not None:
        sizes = schemes.block_sizes(block, shape)
    elif missing == 0 or _broadcasts(grid.shape, shape):
        sizes = schemes.infer_block(shape, grid.shape)
    if sizes is not None:
        wanted = schemes.grid_shape(sizes, shape)
        matrix_fits = grid.shape[-2:] == wanted[-2:] or (0 in shape and _broadcasts(grid.shape, wanted))
        if matrix_fits and _broadcasts(grid.shape, wanted) and (block != "tensor" or grid.size == 1):
            return sizes, grid
    expected = "They need one entry for the tensor, for each matrix, for each row or for each block."
    if block is not None and sizes is not None:
        expected = (
            f"Blocks of {block!r} need {() if block == 'tensor' else schemes.grid_shape(sizes, shape)}."
        )
    raise UsageError(f"Scales of shape {scales.shape} do not fit a tensor of shape {shape}. {expected}")


def _broadcasts(shape: tuple[int, ...], onto: tuple[int, ...]) -> bool:
    return len(shape) == len(onto) and all(size in (1, full) for size, full in zip(shape, onto, strict=True))


def _per_matrix(tensor_scale: Any, shape: tuple[int, ...]) -> Array:
    values, format = operands.read(tensor_scale)
    leading = () if values.size == 1 else values.shape[: max(len(shape) - 2, 0)]
    full = (*leading, *[1] * (len(shape) - len(leading)))
    if math.prod(leading) != values.size or not _broadcasts(full, shape):
        raise UsageError(
            f"tensor_scale is one number, or one for each matrix. Its shape is {values.shape}, "
            f"and the tensor's is {shape}."
        )
    return (values if format in (F32, F64) else convert(values, format, F64)).reshape(full)
