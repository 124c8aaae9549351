"""Other libraries' arrays, in and out, without copies. PyTorch is touched only if the caller imported it."""

import ctypes
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise.errors import UnsupportedError, UsageError
from lanewise.host import dlpack


class Buffer(NamedTuple):
    address: int
    """Of the first element."""
    nbytes: int
    """From the lowest byte of any element to the highest."""
    contiguous: bool
    """Whether the elements lie in row-major order with no gaps."""
    writable: bool
    device: str
    """Either "cpu" or "cuda"."""
    owner: object
    """Keeps the memory alive."""
    start: int
    """The lowest address, which is `address` unless a stride is negative."""


def buffer_of(array: object) -> Buffer | None:
    """Where an array's bytes are, or None if it is not an array."""
    if isinstance(array, np.ndarray):
        if array.dtype.hasobject:
            raise UsageError("An array of Python objects holds no numbers. Give it a numeric dtype.")
        flags, address = array.flags, address_of(array)
        if flags.c_contiguous:  # Every launch comes this way, and the usual constructor is slow.
            return tuple.__new__(
                Buffer, (address, array.nbytes, True, flags.writeable, "cpu", array, address)
            )
        below, nbytes = _span(array.shape, array.strides, array.itemsize)
        return Buffer(address, nbytes, False, flags.writeable, "cpu", array, address - below)
    found = _describe(array)
    if found is None:
        return None
    below, nbytes = _span(found.shape, found.strides, found.itemsize)
    dense = dlpack.dense_strides(found.shape, found.itemsize)
    contiguous = nbytes == 0 or all(
        size == 1 or stride == wanted
        for size, stride, wanted in zip(found.shape, found.strides, dense, strict=True)
    )
    start = found.address - below
    return Buffer(found.address, nbytes, contiguous, found.writable, found.device, found.owner, start)


def address_of(array: NDArray[Any]) -> int:
    """`array.ctypes.data`, several times faster. The pointer is the first field of numpy's C object."""
    return _read_pointer(id(array) + object.__basicsize__).value


_read_pointer = ctypes.c_size_t.from_address


def _span(shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> tuple[int, int]:
    """How far the elements reach below the first one, and their whole extent."""
    if 0 in shape:
        return 0, 0
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return -sum(reach for reach in reaches if reach < 0), sum(map(abs, reaches)) + itemsize


def is_torch(array: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def _describe(array: Any) -> dlpack.Description | None:
    if not is_torch(array):
        return dlpack.describe(array) if hasattr(type(array), "__dlpack__") else None
    if array.device.type not in ("cpu", "cuda"):
        raise UnsupportedError(f"This tensor is on {array.device}. Move it to the CPU with .cpu().")
    if array.layout is not sys.modules["torch"].strided:
        raise UnsupportedError(f"This tensor's layout is {array.layout}. Use .to_dense().")
    if array.is_conj() or array.is_neg():
        raise UsageError("This tensor's memory differs from its values. Use .resolve_conj().resolve_neg().")
    itemsize = array.element_size()
    strides = tuple(stride * itemsize for stride in array.stride())
    name = str(array.dtype).removeprefix("torch.")
    # The emulated device's tensors say "cuda", and their storage says where the bytes are.
    shape, device = tuple(array.shape), array.untyped_storage().device.type
    return dlpack.Description(array.data_ptr(), shape, strides, itemsize, name, True, device, array)


class _Exposed:
    def __init__(self, found: dlpack.Description) -> None:
        self.owner = found.owner
        self.__array_interface__ = {
            "version": 3,
            "shape": found.shape,
            "strides": found.strides,
            "typestr": f"V{found.itemsize}",
            "data": (found.address, not found.writable),
        }


def to_numpy(array: object) -> NDArray[Any]:
    """The same memory as a numpy array. Lists and numbers are converted. Packed fp4 comes as its bytes."""
    found = None if isinstance(array, np.ndarray) else _describe(array)
    if found is None:
        if isinstance(array, np.ndarray) and hasattr(array, "mask"):
            raise UsageError("A masked array's mask would be lost. Use .filled().")
        try:
            return np.asarray(array)
        except ValueError as error:
            raise UsageError(f"This {type(array).__name__} is not an array of numbers. {error}") from error
    if found.device != "cpu":
        raise UnsupportedError(
            f"This {type(array).__name__} is in CUDA memory, and the operation runs on the CPU. "
            "Copy it there first, as with .cpu()."
        )
    dtype = _numpy_dtype(found.dtype_name)
    return np.empty(found.shape, dtype) if 0 in found.shape else np.asarray(_Exposed(found)).view(dtype)


def is_packed(array: object) -> bool:
    """Whether each element is a pair of fp4 values, as in PyTorch's float4_e2m1fn_x2."""
    found = None if isinstance(array, np.ndarray) else _describe(array)
    return found is not None and found.dtype_name == FP4_PAIR


FP4_PAIR = "float4_e2m1fn_x2"


def _numpy_dtype(name: str) -> np.dtype[Any]:
    if name == FP4_PAIR:
        return np.dtype(np.uint8)
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes

    if not hasattr(ml_dtypes, name):
        raise UnsupportedError(f"Arrays of {name} are not supported.")
    scalar: type[np.generic] = getattr(ml_dtypes, name)
    return np.dtype(scalar)


def like(result: NDArray[Any], original: object, dtype_name: str | None = None) -> Any:
    """`result` as a PyTorch tensor on the same memory if `original` is one, and unchanged otherwise."""
    if not is_torch(original):
        return result
    torch, name = sys.modules["torch"], dtype_name or result.dtype.name
    # PyTorch names some narrow integers that it cannot compute with.
    dtype = None if name in ("int4", "uint4") else getattr(torch, name, None)
    if dtype is None:
        raise UnsupportedError(f"PyTorch {torch.__version__} has no type for {name}. Pass a numpy array.")
    integers = result.view(f"u{result.itemsize}" if result.itemsize <= 8 else result.dtype)
    return torch.from_numpy(integers).view(dtype)
