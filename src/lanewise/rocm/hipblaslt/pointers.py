"""What Python programs pass as a pointer, and the memory that a call will touch."""

import contextlib
import ctypes
import functools
import operator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise.engines.cpu.reach import is_writable
from lanewise.errors import UsageError
from lanewise.formats.rows import FORMATS, Format
from lanewise.gemm.problem import Layout
from lanewise.host.arrays import buffer_of
from lanewise.rocm.hip.api import system
from lanewise.runtime.memory import DeviceArray
from lanewise.runtime.process import Bounded

Pointer = Any
"""An address, None, or a dense array of numpy, PyTorch or a `Device`."""
_BY_DTYPE_NAME = {row.dtype_name: row for row in FORMATS}
_MOST_OVERLAP_STEPS = 1 << 16


class ArrayAddress(Bounded):
    writable = True
    device = "cpu"
    format: Format | None = None
    is_row_major = True

    def __deepcopy__(self, _: object) -> "ArrayAddress":
        return self


def address(name: str, value: Pointer) -> int:
    if type(value) is int and 0 <= value < 1 << 64:
        return value
    if type(value) is Bounded and isinstance(value.owner, np.ndarray | DeviceArray):
        value = value.owner  # It came through a C function's Python form.
    if isinstance(value, ctypes.c_void_p | np.integer):
        value = value.value if isinstance(value, ctypes.c_void_p) else int(value)
    if value is None or isinstance(value, int):
        if not 0 <= (value or 0) < 1 << 64:
            raise UsageError(f"{name} is {value}, which is no address.")
        return value or 0
    if isinstance(value, DeviceArray):
        found = ArrayAddress(value.address, value.nbytes, value)
    elif (buffer := buffer_of(value)) is None:
        raise UsageError(f"{name} must be an array or an address, not {type(value).__name__}.")
    elif buffer.start != buffer.address or not (buffer.contiguous or buffer.nbytes == value.nbytes):
        raise UsageError(
            f"{name} has gaps or runs backwards. Pass a dense array, and put the rest in its layout."
        )
    else:
        found = ArrayAddress(buffer.address, buffer.nbytes, value)
        found.writable, found.device, found.is_row_major = buffer.writable, buffer.device, buffer.contiguous
    found.format = _format_of(getattr(value, "dtype", None))
    return found


@functools.cache
def _format_of(dtype: object) -> Format | None:
    return _BY_DTYPE_NAME.get(str(dtype).removeprefix("torch."))


def whole_number(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise UsageError(f"{name} must be an integer, not {value!r}.") from None


class Span(NamedTuple):
    """The bytes from an operand's first element to its last."""

    name: str
    address: int
    size: int
    format: Format | None = None
    is_written: bool = False
    axes: tuple[tuple[int, int], ...] = ()
    """Where it has gaps, the stride in bits and the extent of each."""

    @classmethod
    def of(
        cls, name: str, address: int, layout: Layout, shape: tuple[int, ...], is_written: bool = False
    ) -> "Span":
        bits = count = 0 if 0 in shape else layout.format.bits
        for stride, extent in zip(layout[1:], shape, strict=False):
            if stride and count:
                bits, count = bits + stride * (extent - 1), count * extent
        axes = tuple(zip(layout[1:], shape, strict=False)) if bits != count else ()
        return cls(name, address, -(-bits // 8), layout.format, is_written, axes)

    def check(self) -> bool:
        """Raise unless the engine may use all of it. Returns whether it needs a copy on the GPU."""
        name, address, size, element, is_written, _ = self
        if not size:
            return False
        if not address:
            raise UsageError(f"{name} is null, and this call needs it.")
        if element and address % max(element.bits // 8, 1):
            raise UsageError(f"{name}, at {address:#x}, is not aligned for elements of {element}.")
        if isinstance(address, ArrayAddress):
            self.check_array(address)
        allocation = system().engine.allocations.find(address)
        if allocation and address + size <= allocation.end:
            return False
        system().heap.check(address, size, f"memory of {name}")
        on_host = getattr(address, "device", "cpu") == "cpu"
        if system().shares_host_memory:
            if not on_host:
                raise UsageError(f"{name} is on the GPU, and the engine is cpu. Set LANEWISE_ENGINE=cuda.")
            if is_written and not (is_writable(address) and is_writable(address + size - 1)):
                raise UsageError(f"{name} is in read-only memory.")
            return False
        if not isinstance(address, Bounded):
            raise UsageError(f"{name} is ordinary host memory, which the GPU cannot reach. Use hipMalloc.")
        return on_host

    def check_array(self, array: ArrayAddress) -> None:
        if self.is_written and not array.writable:
            raise UsageError(f"{self.name} is read-only.")
        if self.size > array.size:
            raise UsageError(f"{self.name} has {array.size} bytes, and {self.size} are needed.")
        held, wanted = array.format, self.format
        if held is None or wanted is None:
            return
        # Unsigned integers stand for any format's codes, and bytes for packed ones too.
        are_codes = held.is_integer and not held.signed and held.bits in (8, wanted.bits)
        if not are_codes and (held is not wanted or wanted.bits < 8):
            packed = " packed into bytes" * (wanted.bits < 8)
            raise UsageError(f"{self.name} is an array of {held}, and must be of {wanted}{packed}.")

    def overlaps(self, other: "Span") -> bool:
        """For certain. Blocks of one matrix may lie in each other's gaps."""
        if max(self.address, other.address) >= min(self.address + self.size, other.address + other.size):
            return False
        origin = min(self.address, other.address) - 1
        with contextlib.suppress(np.exceptions.TooHardError):
            outlines = self._outline(origin), other._outline(origin)
            return np.shares_memory(*outlines, _MOST_OVERLAP_STEPS)  # type: ignore[arg-type]
        return False

    def _outline(self, origin: int) -> NDArray[Any]:
        """An array that is never read, with a byte for each of the span's bits."""
        strides, shape = zip(*self.axes or [(8, self.size)], strict=True)
        bits = self.format.bits if self.axes and self.format else 8
        place = {"data": (8 * (self.address - origin), True), "shape": shape, "strides": strides}
        return np.asarray(
            SimpleNamespace(__array_interface__={"version": 3, "typestr": f"|V{bits}", **place})
        )
