"""Codes together with their scales."""

import importlib
import math
from typing import Any, NamedTuple

import numpy as np

from lanewise.errors import UnsupportedError, UsageError
from lanewise.formats import blocks, operands, schemes
from lanewise.formats.casting import cast, convert
from lanewise.formats.codes import count_columns
from lanewise.formats.loops import exact_format
from lanewise.formats.operands import Array
from lanewise.formats.packing import packed_bytes, unpack_codes
from lanewise.formats.rows import E2M1, F32, F64, U8, Format, find_format
from lanewise.host import arrays


class Parts(NamedTuple):
    """What a Quantized stores, before any transposition: numpy arrays or tensors, with the same axes."""

    codes: Any
    """(..., rows, bytes of a row)."""
    scales: Any
    """An axis of 1 is shared by all its blocks or matrices."""
    tensor_scale: Any
    """f32, f64 or None."""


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

        scale_values, self.scale_format = operands.hold(_beside(scales, codes), found.scale_format)
        schemes.check_scale_format(self.scale_format)
        data = self._code_rows(found, tuple(scale_values.shape))
        count = data.shape[-1]
        if self.format.bits < 8:
            count = count_columns(arrays.specimen(data), self.format, columns)
        elif columns not in (None, count):
            raise UsageError(f"A row has {count} codes, not {columns}.")
        self._shape = (*data.shape[:-1], count)
        self.block, grid = _fit(self._shape, scale_values, found.block)
        factors = None if tensor_scale is None else _per_matrix(_beside(tensor_scale, codes), self._shape)
        self._parts = Parts(operands.typed(data, U8), operands.typed(grid, self.scale_format), factors)

    def __setattr__(self, name: str, value: object) -> None:
        if vars(self).get(name, value) is not value:  # `scales *= 2` gives the same array back.
            raise UsageError(f"A Quantized's {name} cannot be replaced. Write into it, or make a new one.")
        vars(self)[name] = value

    def _code_rows(self, scheme: schemes.Scheme, scales_shape: tuple[int, ...]) -> Any:
        data = operands.hold(self.codes)[0] if arrays.is_torch(self.codes) else arrays.to_numpy(self.codes)
        if data.ndim == 0:
            raise UsageError("Codes need at least one axis.")
        if arrays.is_packed(self.codes) and self.format is not E2M1:
            raise UsageError(f"These codes are pairs of {E2M1}, not {self.format}.")
        if self.format.bits >= 8:
            operands.check_holds(arrays.specimen(data), self.format)
        # Checkpoints such as gpt-oss's give the bytes of each block an axis of their own.
        if (
            isinstance(scheme.block, tuple)
            and scheme.block[0] == 1
            and data.ndim > 2
            and data.shape == (*scales_shape, packed_bytes(scheme.block[1], self.format.bits))
        ):
            shape = *data.shape[:-2], data.shape[-2] * data.shape[-1]
            try:
                return data.view(shape) if arrays.is_torch(data) else np.reshape(data, shape, copy=False)
            except (ValueError, RuntimeError):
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
        return int(self._parts.codes.nbytes + self._parts.scales.nbytes)

    @property
    def T(self) -> "Quantized":
        """Each matrix transposed, on the same memory."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), transposed=self.ndim > 1 and not self.transposed)
        return other

    def __getitem__(self, index: int | slice) -> "Quantized":
        """Some of the matrices, on the same memory."""
        if self.ndim < 3 or not isinstance(index, int | np.integer | slice):
            raise UsageError("Only a leading axis can be indexed, by a number or a slice. Dequantize first.")

        def part(array: Any) -> Any:
            if array is None or (len(array) != self._shape[0] and isinstance(index, slice)):
                return array
            return array[index if len(array) == self._shape[0] else 0]

        return rebuilt(self, Parts(*map(part, self._parts)), self.format)

    @property
    def device(self) -> Any:
        """The codes'."""
        return self._parts.codes.device

    def to(self, device: object) -> "Quantized":
        """As PyTorch tensors on a device, such as "cuda" or "cpu". What is there already is not copied."""
        try:
            place = importlib.import_module("torch").device(device)
        except ImportError:
            raise UnsupportedError("A Quantized moves between devices as tensors. Install PyTorch.") from None
        except (TypeError, RuntimeError):
            raise UsageError(f"{device!r} is not a device. For another format, use .dequantize().") from None

        def moved(part: Any) -> Any:
            if arrays.is_torch(part):
                return arrays.as_integers(part).to(place).view(part.dtype)
            return None if part is None else arrays.to_torch(part, place)

        return rebuilt(self, Parts(*map(moved, self._parts)), self.format)

    def dequantize(self, format: object = F32) -> Any:
        """The values, as a tensor if the codes are one. Products are formed in f32, or in f64 for "f64"."""
        target = find_format(format)
        if not target.has_infinity or target.bits < 16:
            raise UsageError(f"Dequantize to f16, bf16, xf32, f32 or f64, then cast that to {target}.")
        if arrays.on_gpu(self.codes):
            from lanewise.formats.cuda import tensors

            values = tensors.dequantize(self, target)
        else:
            factors = scale_values(self, exact_format(target))
            products = blocks.multiply(unpacked_codes(self), self.format, factors, self.block, target)
            values = arrays.like(products, self.codes)
        return values.swapaxes(-1, -2) if self.transposed else values

    def __getstate__(self) -> dict[str, Any]:
        """The members that view the parts go as shapes. Copied, they would not share the parts' memory."""
        parts = self._parts
        if arrays.is_torch(parts.scales):  # PyTorch cannot unpickle its 8-bit floats.
            parts = parts._replace(scales=arrays.as_integers(parts.scales))
        shapes = {name: tuple(np.shape(getattr(self, name))) for name in Parts._fields}
        return {**vars(self), **shapes, "_parts": parts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        parts = state["_parts"]
        parts = parts._replace(scales=operands.typed(parts.scales, state["scale_format"]))
        shown = parts._replace(codes=operands.typed(parts.codes, state["format"]))
        vars(self).update(state, _parts=parts)
        for name, part in shown._asdict().items():
            vars(self)[name] = None if part is None else part.reshape(state[name])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise UsageError("A Quantized is not an array of values. Use its .dequantize().")

    def __repr__(self) -> str:
        rows, columns = self.block
        return (
            f"Quantized({self.format}, shape={self.shape}, {self.scale_format} scales for blocks of "
            f"{rows}×{columns}{', transposed' * self.transposed})"
        )


def stored(tensor: Quantized) -> Parts:
    return tensor._parts


def on_host(tensor: Quantized) -> Parts:
    """As numpy arrays, which are copies only if the tensor is on a GPU."""
    return Parts(*(part if part is None else arrays.to_numpy(arrays.to_host(part)) for part in tensor._parts))


def stored_shape(tensor: Quantized) -> tuple[int, ...]:
    return tensor._shape


def unpacked_codes(tensor: Quantized) -> Array:
    """The stored codes, one a byte."""
    codes, bits = arrays.to_numpy(arrays.to_host(tensor._parts.codes)), tensor.format.bits
    return codes if bits == 8 else unpack_codes(codes, bits, tensor._shape[-1])


def scale_values(tensor: Quantized, format: Format = F32) -> Array:
    """The stored scales as f32 or f64, with the tensor's scale multiplied in."""
    _, scales, tensor_scale = on_host(tensor)
    if tensor_scale is None:
        return convert(scales, tensor.scale_format, format)
    return convert(convert(scales, tensor.scale_format, F64) * tensor_scale, F64, format)


def assembled(
    parts: Parts, format: Format, scale_format: Format, block: tuple[int, int], columns: int
) -> Quantized:
    """From parts that are known to fit together, with none of the constructor's checks."""
    tensor = object.__new__(Quantized)
    vars(tensor).update(
        format=format,
        scale_format=scale_format,
        block=block,
        transposed=False,
        codes=operands.typed(parts.codes, format),
        scales=parts.scales,
        tensor_scale=parts.tensor_scale,
        _shape=(*parts.codes.shape[:-1], columns),
        _parts=parts,
    )
    return tensor


def show_as(tensor: Quantized, name: str, shape: tuple[int, ...]) -> None:
    """Give a new tensor's `scales` or `tensor_scale` another shape, on the same memory."""
    vars(tensor)[name] = getattr(tensor, name).reshape(shape)


def rebuilt(model: Quantized, parts: Parts, format: Format) -> Quantized:
    """Other parts, with the blocks of `model`."""
    parts = parts._replace(codes=operands.typed(parts.codes, U8))
    tensor = assembled(parts, format, model.scale_format, model.block, model._shape[-1])
    return tensor.T if model.transposed else tensor


def _beside(factors: Any, codes: Any) -> Any:
    """Factors that the codes' engine can read."""
    if arrays.on_gpu(codes) and isinstance(factors, float | int):
        return codes.new_full((), factors, dtype=operands.tensor_dtype(F64))
    if arrays.on_gpu(codes) != arrays.on_gpu(factors):
        raise UsageError("The codes and the scales must be on one device, and only some are on the GPU.")
    return factors


def _fit(
    shape: tuple[int, ...], scales: Any, block: str | tuple[int, int] | None
) -> tuple[tuple[int, int], Any]:
    """The block's sizes, and the scales with one axis for each of the tensor's."""
    missing = len(shape) - scales.ndim
    is_single = math.prod(scales.shape) == 1
    grid = scales.reshape((1,) * len(shape)) if is_single else scales[(..., *[None] * missing)]
    sizes = None
    if block is not None:
        sizes = schemes.block_sizes(block, shape)
    elif missing == 0 or _broadcasts(grid.shape, shape):
        sizes = schemes.infer_block(shape, grid.shape)
    if sizes is not None:
        wanted = schemes.grid_shape(sizes, shape)
        matrix_fits = grid.shape[-2:] == wanted[-2:] or (0 in shape and _broadcasts(grid.shape, wanted))
        if matrix_fits and _broadcasts(grid.shape, wanted) and (block != "tensor" or is_single):
            return sizes, grid
    expected = "They need one entry for the tensor, for each matrix, for each row or for each block."
    if block is not None and sizes is not None:
        expected = (
            f"Blocks of {block!r} need {() if block == 'tensor' else schemes.grid_shape(sizes, shape)}."
        )
    raise UsageError(
        f"Scales of shape {tuple(scales.shape)} do not fit a tensor of shape {shape}. {expected}"
    )


def _broadcasts(shape: tuple[int, ...], onto: tuple[int, ...]) -> bool:
    return len(shape) == len(onto) and all(size in (1, full) for size, full in zip(shape, onto, strict=True))


def _per_matrix(tensor_scale: Any, shape: tuple[int, ...]) -> Any:
    values, format = operands.hold(tensor_scale)
    count = math.prod(values.shape)
    leading = () if count == 1 else values.shape[: max(len(shape) - 2, 0)]
    full = (*leading, *[1] * (len(shape) - len(leading)))
    if math.prod(leading) != count or not _broadcasts(full, shape):
        raise UsageError(
            f"tensor_scale is one number, or one for each matrix. Its shape is {tuple(values.shape)}, "
            f"and the tensor's is {shape}."
        )
    return (values if format in (F32, F64) else cast(values, F64)).reshape(full)
