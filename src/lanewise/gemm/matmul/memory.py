"""The caller's arrays as memory that an engine can use."""

import functools
import importlib
import sys
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from lanewise.errors import UnsupportedError, UsageError
from lanewise.formats import operands
from lanewise.formats.casting import cast
from lanewise.formats.quantized import Quantized
from lanewise.formats.rows import F32, F64, I8, I32, Format
from lanewise.gemm.matmul.request import NUMBERS, Settings
from lanewise.host import arrays
from lanewise.host.arrays import address_of, is_torch
from lanewise.host.dlpack import dense_strides

_PLAIN_DATA = (*NUMBERS, list, tuple)


def identify(given: dict[str, Any]) -> tuple[tuple[Any, ...], list[int]]:
    """All that the problem depends on, as a key, and the addresses. The key is empty for other arrays."""
    key: list[Any] = []
    addresses = []
    tensor_type = getattr(sys.modules.get("torch"), "Tensor", ())
    try:
        for name, array in given.items():
            kind = type(array)
            if kind is np.ndarray:
                start = address_of(array)
                key += name, array.dtype, array.shape, array.strides, array.flags.num
            elif issubclass(kind, tensor_type) and not array.is_neg():
                start = array.data_ptr()
                # A tensor on the meta device has the CPU's number, and no address.
                key += (
                    name,
                    array.dtype,
                    array.shape,
                    array.stride(),
                    array.get_device(),
                    not start,
                    array.requires_grad,
                )
            else:
                return (), []
            addresses.append(start)
    except RuntimeError:  # A tensor has no plain memory.
        return (), []
    return tuple(key), addresses


def usable(given: dict[str, Any], settings: Settings, outputs: Collection[str]) -> dict[str, Any]:
    """Each as a numpy array or a tensor, all on one device. An input is copied if no engine can read it."""
    held = {
        name: _held(name, value, name in outputs)
        for name, value in given.items()
        if name in outputs or not isinstance(value, _PLAIN_DATA)
    }
    on_gpu = [name for name, array in held.items() if arrays.on_gpu(array)]
    if on_gpu and len(on_gpu) < len(held):
        stray = next(name for name in held if name not in on_gpu)
        raise UsageError(f"{on_gpu[0]} is on the GPU and {stray} is on the CPU. Put them on one device.")
    for name in on_gpu:
        arrays.current_stream(held[name])  # It refuses other GPUs than the first.

    formats = {operands.hold(held[name])[1] for name in "ab" if name in held}
    for name, value in given.items():
        if name not in held:
            format = _format_for(value, formats, name in ("a", "b"))
            held[name] = _from_numbers(name, value, format, held[on_gpu[0]] if on_gpu else None)
        elif name.endswith((".scales", ".tensor_scale")) and held[name].itemsize == 8:
            held[name] = cast(held[name], F32)
    for name, coding in ("a", settings.a), ("b", settings.b):
        if coding and coding.format.bits < 8 and Place.of(held[name]).strides[-1] != 1:
            codes = held[name]
            held[name] = codes.contiguous() if is_torch(codes) else np.ascontiguousarray(codes)
    return {name: held[name] for name in given}


def _held(name: str, value: Any, is_output: bool) -> Any:
    if isinstance(value, Quantized):
        raise UsageError(f"Only a and b can be Quantized, and {name} is. Use its .dequantize().")
    found = None if isinstance(value, np.ndarray) else arrays.describe(value)
    if found is None and not isinstance(value, np.ndarray) and (is_output or not hasattr(value, "__array__")):
        raise UsageError(f"{name} must be an array, and is a {type(value).__name__}.")
    if is_output and not (found.writable if found else value.flags.writeable):
        raise UsageError(f"{name} is read-only.")
    if is_torch(value):
        return value
    if found and found.device != "cpu":
        try:
            return importlib.import_module("torch").from_dlpack(value)
        except ImportError:
            raise UnsupportedError(f"{name} is a CUDA array, and those are read through PyTorch.") from None
    array = arrays.to_numpy(value)
    operands.format_of(array.dtype)
    is_odd = any(stride < 0 or stride % array.itemsize for stride in array.strides)
    if array.dtype.isnative and array.flags.aligned and not is_odd:
        return array
    if is_output:
        raise UsageError(f"{name} is reversed, unaligned or byte-swapped. Write to a plain array instead.")
    return array.astype(array.dtype.newbyteorder("="), order="C")


def _format_for(numbers: Any, formats: set[Format], is_operand: bool) -> Format:
    """For Python's numbers, beside operands in these formats."""
    if formats != {I8} or is_operand:
        return F64 if formats <= {F64} else F32
    values = arrays.to_numpy(numbers)
    return I32 if values.dtype.kind in "iu" and (abs(values.astype(float)) <= I32.max).all() else F64


def _from_numbers(name: str, value: Any, format: Format, neighbour: Any) -> Any:
    if neighbour is not None and isinstance(value, NUMBERS):  # Unlike a copy, a graph can capture this.
        return neighbour.new_full((), np.asarray(value).item(), dtype=operands.tensor_dtype(format))
    numbers = arrays.to_numpy(value)
    if numbers.dtype.kind not in "biuf":
        raise UsageError(f"{name} must be an array, or hold only numbers.")
    return arrays.like(cast(numbers, format), neighbour)


class Place(NamedTuple):
    """How an array lies in memory. Strides count bytes."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int

    @classmethod
    def of(cls, array: Any) -> "Place":
        found = array if isinstance(array, np.ndarray) else arrays.describe(array)
        assert found is not None
        return cls(found.shape, found.strides, found.itemsize)

    @property
    def span(self) -> int:
        reach = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return 0 if 0 in self.shape else reach + self.itemsize


def allocator(model: Any, shape: tuple[int, ...], format: Format) -> Callable[[], Any]:
    """Makes arrays in the library of `model`, and on its device."""
    if not is_torch(model):
        return functools.partial(np.empty, shape, format.dtype)
    # This is quicker than torch.empty.
    make, strides = (
        sys.modules["torch"].empty_strided,
        dense_strides(tuple(max(size, 1) for size in shape), 1),
    )
    return functools.partial(make, shape, strides, dtype=operands.tensor_dtype(format), device=model.device)


def address(array: Any) -> int:
    return address_of(array) if type(array) is np.ndarray else array.data_ptr()


def clear(array: Any) -> None:
    (arrays.as_integers(array.detach()) if is_torch(array) else array)[...] = 0


def gpu_bytes(kept: list[Any], size: int) -> int:
    """The address of new memory. Once `kept` is dropped, PyTorch reuses it for later work on this stream."""
    torch = sys.modules["torch"]
    kept.append(torch.empty(size, dtype=torch.uint8, device=0))
    return address(kept[-1])


class Use(NamedTuple):
    start: int
    stop: int
    is_output: bool
    name: str
    place: Place


def check_apart(uses: Iterable[Use]) -> None:
    """No output may share a byte with another array. Arrays that interleave are fine."""
    outputs: list[Use] = []
    inputs: list[Use] = []
    for use in sorted(uses):
        outputs = [other for other in outputs if other.stop > use.start]
        if use.is_output:
            inputs = [other for other in inputs if other.stop > use.start]
        for other in outputs + inputs if use.is_output else outputs:
            if _share_bytes(use, other):
                written, read = (use, other) if use.is_output else (other, use)
                raise UsageError(
                    f"{written.name} shares memory with {read.name}. Only out and c may, as the same array."
                )
        (outputs if use.is_output else inputs).append(use)


class _Addresses:
    """What numpy needs to reason about memory that may be a GPU's. Nothing reads through it."""

    def __init__(self, use: Use) -> None:
        shape, strides, itemsize = use.place
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "strides": strides,
            "typestr": f"V{itemsize}",
            "data": (use.start, True),
        }


def _share_bytes(first: Use, second: Use) -> bool:
    if first.start == first.stop or second.start == second.stop:
        return False
    work: Any = 10_000  # Past this, numpy answers that they may.
    return np.may_share_memory(np.asarray(_Addresses(first)), np.asarray(_Addresses(second)), work)
