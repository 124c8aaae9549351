"""Any DLPack producer's tensor. numpy's own consumer refuses bf16, fp8 and GPU memory."""

import ctypes
from typing import Any, NamedTuple

from lanewise.errors import UnsupportedError

# DLDeviceType. Pinned host memory is ordinary memory to us, and managed memory is the GPU's.
_DEVICES = {1: "cpu", 2: "cuda", 3: "cpu", 13: "cuda"}
# DLDataTypeCode. The first six are followed by their size in bits.
_SIZED_TYPES = {0: "int", 1: "uint", 2: "float", 3: "opaque", 4: "bfloat", 5: "complex"}
_TYPES = {
    6: "bool", 7: "float8_e3m4", 8: "float8_e4m3", 9: "float8_e4m3b11fnuz", 10: "float8_e4m3fn",
    11: "float8_e4m3fnuz", 12: "float8_e5m2", 13: "float8_e5m2fnuz", 14: "float8_e8m0fnu",
    15: "float6_e2m3fn", 16: "float6_e3m2fn", 17: "float4_e2m1fn",
}  # fmt: skip
_READ_ONLY, _COPIED, _PADDED = 1, 2, 4


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Description(NamedTuple):
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    itemsize: int
    dtype_name: str
    writable: bool
    device: str
    owner: object


def describe(array: Any) -> Description:
    """The capsule is left unconsumed and kept as the owner, so its own destructor releases the tensor."""
    try:
        capsule = array.__dlpack__(max_version=(1, 1))
    except TypeError:  # A producer from before DLPack 1.0.
        capsule = array.__dlpack__()
    name = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, name)
    if name == b"dltensor_versioned":
        managed = _Versioned.from_address(pointer)
        tensor, flags = managed.tensor, managed.flags
    else:
        tensor, flags = _Tensor.from_address(pointer), 0
    if tensor.device_type not in _DEVICES:
        raise UnsupportedError(
            f"This {type(array).__name__} is on DLPack device type {tensor.device_type}. Copy it to the CPU."
        )
    bits = tensor.bits * tensor.lanes
    if bits % 8 and not flags & _PADDED:
        raise UnsupportedError(f"This array packs elements of {bits} bits. Pass a view of it as bytes.")
    itemsize = -(-bits // 8)
    shape = tuple(tensor.shape[: tensor.ndim])
    if tensor.strides:
        strides = tuple(stride * itemsize for stride in tensor.strides[: tensor.ndim])
    else:
        strides = dense_strides(shape, itemsize)
    dtype_name = _TYPES.get(tensor.code) or f"{_SIZED_TYPES.get(tensor.code, 'opaque')}{tensor.bits}"
    if tensor.lanes > 1:
        dtype_name += f"_x{tensor.lanes}"
    writable = not flags & (_READ_ONLY | _COPIED)
    address, device = tensor.data + tensor.byte_offset, _DEVICES[tensor.device_type]
    return Description(address, shape, strides, itemsize, dtype_name, writable, device, (array, capsule))


def dense_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    strides = []
    for size in reversed(shape):
        strides.append(itemsize)
        itemsize *= size
    return tuple(reversed(strides))
