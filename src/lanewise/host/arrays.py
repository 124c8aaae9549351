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
    found = describe(array)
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


def on_gpu(array: Any) -> bool:
    """Whether it is a PyTorch tensor in an NVIDIA GPU's memory, unlike those of the emulated device."""
    return is_torch(array) and array.is_cuda and sys.modules["torch"].version.cuda is not None


def current_stream(tensor: Any) -> int:
    """The stream on which PyTorch would queue work for a tensor that is `on_gpu`."""
    if tensor.get_device():
        raise UnsupportedError(
            f"This tensor is on {tensor.device}, and lanewise uses only the first GPU. "
            "Choose that one with CUDA_VISIBLE_DEVICES."
        )
    # torch.cuda.current_stream costs as much as a launch does. Triton asks in this way too.
    stream: int = sys.modules["torch"]._C._cuda_getCurrentRawStream(0)
    return stream


def check_plain(tensor: Any) -> None:
    """Refuse a tensor whose values are not simply in memory that an engine can reach."""
    if not (tensor.is_cuda or tensor.is_cpu):
        raise UnsupportedError(f"This tensor is on {tensor.device}. Move it to the CPU with .cpu().")
    if tensor.layout is not sys.modules["torch"].strided:
        raise UnsupportedError(f"This tensor's layout is {tensor.layout}. Use .to_dense().")
    if tensor.is_conj() or tensor.is_neg():
        raise UsageError("This tensor's memory differs from its values. Use .resolve_conj().resolve_neg().")


def describe(array: Any) -> dlpack.Description | None:
    """A PyTorch tensor or another DLPack array, on any device. None for anything else."""
    if not is_torch(array):
        return dlpack.describe(array) if hasattr(type(array), "__dlpack__") else None
    check_plain(array)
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
    found = None if isinstance(array, np.ndarray) else describe(array)
    if found is None:
        if isinstance(array, np.ndarray) and hasattr(array, "mask"):
            raise UsageError("A masked array's mask would be lost. Use .filled().")
        try:
            return np.asarray(array)
        except ValueError as error:
            raise UsageError(f"This {type(array).__name__} is not an array of numbers. {error}") from error
    if found.device != "cpu":
        raise UnsupportedError(
            f"This {type(array).__name__} is in CUDA memory, where this operation cannot read it. "
            "Copy it to the CPU, or pass it through torch.from_dlpack."
        )
    dtype = numpy_dtype(found.dtype_name)
    return np.empty(found.shape, dtype) if 0 in found.shape else np.asarray(_Exposed(found)).view(dtype)


def to_host(array: Any) -> Any:
    """A copy on the CPU of a tensor that is `on_gpu`. Anything else is unchanged."""
    if not on_gpu(array):
        return array
    return as_integers(array.detach()).cpu().view(array.dtype)


def as_integers(tensor: Any) -> Any:
    """A tensor's bits, in a type that all of PyTorch's operations take."""
    size = tensor.element_size()
    return tensor.view(torch_dtype("uint8" if size == 1 else f"int{8 * size}"))


def specimen(array: Any) -> NDArray[Any]:
    """An empty numpy array with the type and the row length of a tensor or an array."""
    dtype = numpy_dtype(str(array.dtype).removeprefix("torch.")) if is_torch(array) else array.dtype
    return np.empty((0, *array.shape[-1:]), dtype)


def is_packed(array: object) -> bool:
    """Whether each element is a pair of fp4 values, as in PyTorch's float4_e2m1fn_x2."""
    found = None if isinstance(array, np.ndarray) else describe(array)
    return found is not None and found.dtype_name == FP4_PAIR


FP4_PAIR = "float4_e2m1fn_x2"


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == FP4_PAIR:
        return np.dtype(np.uint8)
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes

    if not hasattr(ml_dtypes, name):
        raise UnsupportedError(f"Arrays of {name} are not supported.")
    scalar: type[np.generic] = getattr(ml_dtypes, name)
    return np.dtype(scalar)


def like(result: NDArray[Any], original: Any, dtype_name: str | None = None) -> Any:
    """`result` as a tensor on the device of `original` if that is one, and unchanged otherwise."""
    return to_torch(result, original.device, dtype_name) if is_torch(original) else result


def to_torch(array: NDArray[Any], device: object, dtype_name: str | None = None) -> Any:
    """On the CPU it shares the array's memory, unless PyTorch cannot."""
    dtype = torch_dtype(dtype_name or array.dtype.name)
    if not array.flags.writeable or min(array.strides, default=0) < 0:
        array = array.copy()
    integers = array.view(f"i{array.itemsize}" if array.itemsize <= 8 else array.dtype)
    return sys.modules["torch"].from_numpy(integers).to(device).view(dtype)


def torch_dtype(name: str) -> Any:
    torch = sys.modules["torch"]
    # PyTorch names some narrow integers that it cannot compute with.
    dtype = None if name in ("int4", "uint4") else getattr(torch, name, None)
    if dtype is None:
        raise UnsupportedError(f"PyTorch {torch.__version__} has no type for {name}. Pass a numpy array.")
    return dtype
