"""What callers pass, checked and put in the form that the kernels take."""

import functools
import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise.errors import UnsupportedError, UsageError, suggestion
from lanewise.formats.conversion import Rounding
from lanewise.formats.packing import pack_codes, unpack_codes
from lanewise.formats.rows import E2M1, FORMATS, U8, Format, find_format
from lanewise.host import arrays

Array = NDArray[Any]

_BY_DTYPE = {row.dtype_name: row for row in FORMATS if row.dtype_name} | {"bool": U8}


def format_of(dtype: np.dtype[Any]) -> Format:
    # `dtype.name` takes microseconds to build, and the scalar type's is nearly always the same.
    found = _BY_DTYPE.get(dtype.type.__name__) or _BY_DTYPE.get(dtype.name)
    if found is None:
        raise UnsupportedError(f"Arrays of {dtype} are not supported. Convert this one to float32 first.")
    return found


def check_holds(array: Array, format: Format) -> None:
    """An array holds a format if that is its dtype, or if it is the codes, as integers of their size."""
    raw = array.dtype.kind in "iu" and array.itemsize == format.code_dtype.itemsize
    if not raw and array.dtype != format.dtype:
        raise UsageError(
            f"This array is of {array.dtype}, so it does not hold {format}. "
            f"Pass an array of {format.dtype}, or raw codes as {format.code_dtype}."
        )


def read(array: object, source: object = None) -> tuple[Array, Format]:
    """A numpy array with one value an element, and its format. A CUDA tensor is copied."""
    values = arrays.to_numpy(arrays.to_host(array))
    if arrays.is_packed(array):
        pairs = np.atleast_1d(values)
        values = unpack_codes(pairs, E2M1.bits, 2 * pairs.shape[-1]).view(E2M1.dtype)
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    if source is None:
        return values, format_of(values.dtype)
    format = find_format(source)
    check_holds(values, format)
    if format.bits < 8 and values.dtype.kind in "iu" and values.view(np.uint8).max(initial=0) >> format.bits:
        raise UsageError(
            f"A code of {format} is below {1 << format.bits}. If these are packed, use lw.unpack."
        )
    return values, format


def hold(array: Any, source: object = None) -> tuple[Any, Format]:
    """As `read`, except that a tensor stays one, where it is, and its values are not looked at."""
    if not arrays.is_torch(array):
        return read(array, source)
    arrays.check_plain(array)
    return array.detach(), _tensor_format(array.dtype, None if source is None else find_format(source))


@functools.cache
def _tensor_format(dtype: object, source: Format | None) -> Format:
    name = str(dtype).removeprefix("torch.")
    return read(np.empty(0, E2M1.dtype if name == arrays.FP4_PAIR else arrays.numpy_dtype(name)), source)[1]


def typed(held: Any, format: Format) -> Any:
    """A numpy array or a tensor, with the type that holds `format`. Codes of under 8 bits are bytes."""
    format = U8 if format.bits < 8 else format
    return held.view(tensor_dtype(format) if arrays.is_torch(held) else format.dtype)


@functools.cache
def tensor_dtype(format: Format) -> Any:
    return arrays.torch_dtype("uint8" if format.bits < 8 else format.dtype.name)


def check_pairs(shape: tuple[int, ...]) -> None:
    if not shape or shape[-1] % 2:
        raise UsageError(f"PyTorch holds fp4 in pairs, so the last axis must be even. The shape is {shape}.")


def give(result: Array, format: Format, original: object) -> Any:
    """`result`, which has `format.dtype`, in the library that `original` came from."""
    if format.bits >= 8 or not arrays.is_torch(original):
        return arrays.like(result, original)
    if format is not E2M1:
        return arrays.like(result.view(np.uint8), original)
    check_pairs(result.shape)
    return arrays.like(pack_codes(result, E2M1.bits), original, arrays.FP4_PAIR)


def first_index(mask: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))


_ROUNDINGS = {mode.value: mode for mode in Rounding} | {
    "nearest": Rounding.NEAREST_EVEN,
    "rne": Rounding.NEAREST_EVEN,
    "zero": Rounding.TOWARD_ZERO,
    "rtz": Rounding.TOWARD_ZERO,
    "truncate": Rounding.TOWARD_ZERO,
}


class Options(NamedTuple):
    rounding: Rounding = Rounding.NEAREST_EVEN
    key: int = 0
    """64 bits that choose the random numbers."""
    nan: float | None = None
    """What stands in for a NaN."""


def options(rounding: str | Rounding, seed: int | None, nan: float | None) -> Options:
    if not isinstance(rounding, Rounding):
        name = str(rounding).strip().lower().replace("-", "_").replace(" ", "_")
        if name not in _ROUNDINGS:
            modes = [mode.value for mode in Rounding]
            raise UsageError(
                f"There is no rounding {rounding!r}.{suggestion(name, modes)} "
                f"The choices are {', '.join(modes)}."
            )
        rounding = _ROUNDINGS[name]
    if nan is not None and not (isinstance(nan, numbers.Real) and nan == nan):
        raise UsageError(f"`nan` is the number that replaces each NaN, such as 0. It cannot be {nan!r}.")
    stand_in = None if nan is None else float(nan)
    if rounding is not Rounding.STOCHASTIC:
        if seed is not None:
            raise UsageError(
                f"A seed has no effect on rounding {rounding.value!r}. Use rounding='stochastic'."
            )
        return Options(rounding, 0, stand_in)
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        raise UsageError(f"A seed is a whole number, 0 or more. It cannot be {seed!r}.")
    return Options(rounding, int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]), stand_in)
