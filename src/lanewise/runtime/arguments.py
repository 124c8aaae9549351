"""Python values as the arguments of a kernel. A number keeps its value or is refused."""

import ctypes
import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lanewise.engines.protocol import HostArray
from lanewise.errors import UsageError
from lanewise.host.arrays import Buffer, buffer_of
from lanewise.host.cuda import wait_for_writers
from lanewise.isa.kernel import Argument, Kernel
from lanewise.runtime.memory import DeviceArray
from lanewise.runtime.parameters import Kind, Parameter, parameters_of

_POINTER_BYTES = 8
_BFLOAT_BOUND = 2.0**128
_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}
# numpy and PyTorch give arrays these types unasked, so a size other than the pointee's is taken for a slip.
_DEFAULT_DTYPES = ("float32", "float64", "int64")
_POINTEE_BYTES = {
    **dict.fromkeys(("_Float16", "half", "__half", "__bf16", "__hip_bfloat16", "hip_bfloat16"), 2),
    **dict.fromkeys(("float", "int", "unsigned int"), 4),
    "double": 8,
}
_CTYPES_POINTERS = (ctypes.c_void_p, ctypes._Pointer)
_RAW = (bytes, bytearray, np.void, ctypes.Structure, ctypes.Union, ctypes.Array)


@dataclass
class Packed:
    data: bytearray
    arrays: list[HostArray] = field(default_factory=list)
    may_hold_addresses: bool = False
    owners: list[object] = field(default_factory=list)
    """These keep the arrays' memory alive."""


class _Mismatch(Exception):
    """Holds what is wrong with one argument."""


class Packer:
    def __init__(self, kernel: Kernel, engine_name: str) -> None:
        self._kernel = kernel
        self._engine_name = engine_name

    @cached_property
    def _parameters(self) -> Sequence[Parameter]:
        return parameters_of(self._kernel)

    @cached_property
    def _labels(self) -> list[str]:
        names = (parameter.name for parameter in self._parameters)
        return [f"argument `{name}`" if name else f"argument {place}" for place, name in enumerate(names, 1)]

    def pack(self, values: Sequence[object]) -> Packed:
        kernel = self._kernel
        if len(values) != len(kernel.arguments):
            count = len(kernel.arguments)
            raise UsageError(
                f"{kernel.plain_name} takes {count} argument{'s' * (count != 1)}, not {len(values)}."
            )
        packed = Packed(bytearray(kernel.explicit_bytes))
        for argument, parameter, label, value in zip(
            kernel.arguments, self._parameters, self._labels, values, strict=True
        ):
            try:
                data = self._encode(value, argument, parameter, label, packed)
                if len(data) != argument.size:
                    raise _Mismatch(f"has {argument.size} bytes, and {_describe(value)} has {len(data)}")
            except _Mismatch as reason:
                raise UsageError(f"In {kernel.plain_name}, {label} {reason}.") from None
            packed.data[argument.offset : argument.offset + argument.size] = data
        return packed

    def _encode(
        self, value: Any, argument: Argument, parameter: Parameter, label: str, packed: Packed
    ) -> bytes:
        if isinstance(value, _RAW):
            if parameter.kind is Kind.POINTER:
                raise _Mismatch(
                    f"is a pointer. Pass an array, such as np.frombuffer gives, not {_describe(value)}"
                )
            packed.may_hold_addresses |= argument.size >= _POINTER_BYTES
            return value.tobytes() if isinstance(value, np.void) else bytes(value)
        if isinstance(value, _CTYPES_POINTERS):
            _expect_pointer(value, argument, parameter)
            packed.may_hold_addresses = True
            return bytes(value)
        if isinstance(value, ctypes._SimpleCData):
            value = np.frombuffer(bytes(value), np.dtype(type(value)))[0]
        if isinstance(value, int | float | np.generic):
            return self._encode_number(value, argument, parameter, packed)
        if value is None:
            _expect_pointer(value, argument, parameter)
            return bytes(_POINTER_BYTES)
        if isinstance(value, DeviceArray):
            _expect_pointer(value, argument, parameter)
            self._check_reach(value._engine.name)
            _check_elements(value, parameter)
            return value.address.to_bytes(_POINTER_BYTES, "little")
        if (buffer := buffer_of(value)) is None:
            wanted = "an array" if parameter.kind is Kind.POINTER else "a number, or a struct's bytes"
            raise _Mismatch(f"must be {wanted}, not {_describe(value)}")
        _expect_pointer(value, argument, parameter)
        self._check_array(value, buffer)
        _check_elements(value, parameter)
        packed.owners.append(buffer.owner)
        if buffer.device == "cpu":
            packed.arrays.append(
                HostArray(label, argument.offset, buffer.address, buffer.nbytes, buffer.writable)
            )
        else:
            wait_for_writers(value)
            packed.may_hold_addresses = True
        return buffer.address.to_bytes(_POINTER_BYTES, "little")

    def _check_array(self, value: object, buffer: Buffer) -> None:
        if not buffer.contiguous:
            raise _Mismatch(
                "is not contiguous in row-major order, and the kernel gets only its address. "
                "Use np.ascontiguousarray or .contiguous()"
            )
        if isinstance(value, np.ndarray) and not value.dtype.isnative:
            raise _Mismatch(f"has the byte order of {value.dtype}, and the kernel's is little-endian")
        if buffer.device != "cpu":
            self._check_reach(buffer.device)

    def _check_reach(self, memory: str) -> None:
        if memory != self._engine_name:
            raise _Mismatch(f"is in the {memory} engine's memory, and this device uses {self._engine_name}")

    def _encode_number(self, value: Any, argument: Argument, parameter: Parameter, packed: Packed) -> bytes:
        kind, size = parameter.kind, argument.size
        typed = isinstance(value, np.generic)
        if kind in (Kind.UNKNOWN, Kind.STRUCT):
            packed.may_hold_addresses |= size >= _POINTER_BYTES and isinstance(value, int | np.integer)
            if typed:
                return bytes(value.tobytes())
            if kind is Kind.STRUCT:
                raise _Mismatch(f"is {parameter.type_name}. Pass its bytes or a numpy scalar, not {value!r}")
            return _float(value, size) if isinstance(value, float) else _integer(value, size, kind)
        number = value.item() if typed else value
        if not isinstance(number, int | float):
            raise _Mismatch(f"is {parameter.type_name}, not {_describe(value)}")
        if kind is Kind.FLOAT:
            return _float(number, size)
        if kind is Kind.BFLOAT:
            return _bfloat(number)
        if isinstance(number, float):
            raise _Mismatch(f"is {parameter.type_name}, and {value!r} is a float")
        packed.may_hold_addresses |= (size == _POINTER_BYTES and number >= 1 << 32) or kind is Kind.POINTER
        return _integer(number, size, kind)


def _expect_pointer(value: object, argument: Argument, parameter: Parameter) -> None:
    # Hand-written kernels often declare a pointer as eight plain bytes.
    if parameter.kind is not Kind.POINTER and (parameter.kind, argument.size) != (
        Kind.UNKNOWN,
        _POINTER_BYTES,
    ):
        raise _Mismatch(f"is {parameter.type_name}, not a pointer, and was given {_describe(value)}")


def _check_elements(array: object, parameter: Parameter) -> None:
    wanted, dtype = _POINTEE_BYTES.get(parameter.pointee), getattr(array, "dtype", None)
    if wanted and getattr(dtype, "itemsize", wanted) != wanted:
        name = str(dtype).removeprefix("torch.")
        if name in _DEFAULT_DTYPES:
            raise _Mismatch(
                f"points to {parameter.pointee}, and the array holds {name}. "
                "Convert it, or pass a view of it as uint8 if its bytes are meant"
            )


def _integer(value: int, size: int, kind: Kind) -> bytes:
    top = 1 << 8 * size
    lowest = -top // 2 if kind in (Kind.SIGNED, Kind.UNKNOWN) else 0
    highest = 1 if kind is Kind.BOOL else top // 2 - 1 if kind is Kind.SIGNED else top - 1
    if not lowest <= value <= highest:
        raise _Mismatch(f"holds {lowest} to {highest}, and {value} is out of that range")
    return (value % top).to_bytes(size, "little")


def _float(value: float, size: int) -> bytes:
    if size not in _FLOAT_CODES:
        raise _Mismatch(f"has {size} bytes, so it is not a float")
    try:
        return struct.pack(_FLOAT_CODES[size], float(value))
    except OverflowError:
        raise _Mismatch(f"is a float of {size} bytes, and {value} is out of its range") from None


def _bfloat(value: float) -> bytes:
    # Rounding through a float32 would round twice.
    (wide,) = struct.unpack("<d", _float(value, 8))
    if abs(wide) < _BFLOAT_BOUND:
        step = 2.0 ** max(math.frexp(wide)[1] - 8, -133)
        wide = math.copysign(round(wide / step) * step, wide)
    try:
        return struct.pack("<f", wide)[2:]
    except OverflowError:
        raise _Mismatch(f"is a bfloat16, and {value} is out of its range") from None


def _describe(value: object) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"
