"""Looking at codes, and packing them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lanewise.errors import UsageError
from lanewise.formats import operands
from lanewise.formats.casting import convert
from lanewise.formats.loops import exact_format
from lanewise.formats.operands import Array
from lanewise.formats.packing import pack_codes, packed_bytes, unpack_codes
from lanewise.formats.rows import F32, Format, find_format
from lanewise.host import arrays


def decode_table(format: object) -> Array:
    """The value of every code, as float32, for a format of 16 bits or fewer."""
    row = find_format(format)
    if row.bits > 16:
        raise UsageError(f"{row} has 2^{row.bits} codes. Tables are made for formats of 16 bits or fewer.")
    return convert(np.arange(1 << row.bits, dtype=row.code_dtype), row, F32)


@dataclass(frozen=True)
class Classes:
    """Boolean arrays. Each element is in exactly one."""

    zero: Any
    subnormal: Any
    normal: Any
    infinite: Any
    nan: Any


def classify(array: Any, *, source: object = None) -> Classes:
    """Which elements are zero, subnormal, normal, infinite and NaN. `source` is as in `cast`."""
    values, format = operands.read(array, source)
    size = convert(values, format, exact_format(format))
    np.abs(size, out=size)
    with np.errstate(invalid="ignore"):
        zero, small = size == 0, size < format.smallest_normal
        masks = zero, small & ~zero, np.isfinite(size) & ~small, np.isinf(size), np.isnan(size)
    return Classes(*(arrays.like(np.asarray(mask), array) for mask in masks))


def pack(array: Any, *, source: object = None) -> Any:
    """4- or 6-bit values as uint8, along the last axis, the first in the lowest bits."""
    if arrays.on_gpu(array):
        from lanewise.formats.cuda import tensors

        tensor, format = operands.hold(array, source)
        _check_packable(tensor, format)
        if (packed := tensors.pack(tensor, format)) is not None:
            return packed
    values, format = operands.read(array, source)
    _check_packable(values, format)
    return arrays.like(pack_codes(values, format.bits), array)


def unpack(packed: Any, format: object, *, columns: int | None = None) -> Any:
    """The inverse of `pack`. `columns` is a row's length, if its last byte has a code to spare."""
    row, on_gpu = find_format(format), arrays.on_gpu(packed)
    data = operands.hold(packed)[0] if on_gpu else arrays.to_numpy(packed)
    _check_packable(data, row)
    count = count_columns(arrays.specimen(data), row, columns)
    if on_gpu:
        from lanewise.formats.cuda import tensors

        return tensors.repack(data, count, row.bits, 8)
    codes = unpack_codes(data, row.bits, count)
    return arrays.like(codes if arrays.is_torch(packed) else codes.view(row.dtype), packed)


def _check_packable(array: Array, format: Format) -> None:
    if format.bits >= 8:
        raise UsageError(
            f"Only 4- and 6-bit formats are packed, and {format} has {format.bits} bits. "
            "Cast values first, or name the format of raw codes with source=."
        )
    if array.ndim == 0:
        raise UsageError("Codes are packed along the last axis, and a scalar has none.")


def count_columns(packed: Array, format: Format, columns: int | None) -> int:
    """How many codes a row of bytes holds."""
    if packed.dtype not in (np.uint8, np.int8):
        raise UsageError(f"Packed {format} is an array of uint8, not of {packed.dtype}. lw.pack makes one.")
    row_bytes: int = packed.shape[-1]
    count = row_bytes * 8 // format.bits if columns is None else columns
    if not isinstance(count, int | np.integer) or count < 0 or packed_bytes(count, format.bits) != row_bytes:
        raise UsageError(f"A row of {row_bytes} bytes does not hold {count!r} codes of {format}.")
    return int(count)
