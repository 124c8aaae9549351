"""Copies on the GPU of the host arrays that a launch is given."""

import ctypes
import mmap
from collections.abc import Sequence
from typing import Any

from lanewise.engines.allocations import AllocationTable
from lanewise.engines.protocol import HostArray
from lanewise.errors import IllegalAddressError
from lanewise.host.cuda import Gpu
from lanewise.isa.launch import Launch

_ALIGNMENT = 256


class Staging:
    """Arrays that overlap on the host overlap in the same way on the GPU, and keep their alignment."""

    def __init__(self, arrays: Sequence[HostArray]) -> None:
        self._placed: list[tuple[HostArray, int]] = []
        self.size = 0
        shift = host_end = 0
        for array in sorted(arrays, key=lambda array: array.address):
            if array.address >= host_end:
                start = self.size + -self.size % _ALIGNMENT + array.address % _ALIGNMENT
                shift = start - array.address
            host_end = max(host_end, array.address + array.size)
            self.size = host_end + shift
            self._placed.append((array, array.address + shift))

    def upload(self, gpu: Gpu, stream: Any, base: int, arguments: bytearray) -> None:
        """Also points `arguments` at the copies."""
        for array, offset in self._placed:
            gpu.call("cuMemcpyAsync", base + offset, array.address, array.size, stream)
            arguments[array.argument_offset : array.argument_offset + 8] = (base + offset).to_bytes(
                8, "little"
            )

    def download(self, gpu: Gpu, stream: Any, base: int) -> None:
        for array, offset in self._placed:
            if array.writable:
                gpu.call("cuMemcpyAsync", array.address, base + offset, array.size, stream)


def refuse_host_pointers(gpu: Gpu, launch: Launch, arrays: Sequence[HostArray], own: AllocationTable) -> None:
    """Catch this common mistake before the GPU does, since a fault there ends the CUDA context."""
    staged = {array.argument_offset for array in arrays}
    for number, argument in enumerate(launch.kernel.arguments):
        if argument.is_pointer and argument.offset not in staged:
            address = int.from_bytes(launch.arguments[argument.offset : argument.offset + 8], "little")
            if not own.find(address) and not _known_to_cuda(gpu, address) and _is_mapped(address):
                raise IllegalAddressError(
                    f"Argument {argument.name or number} of {launch.kernel.plain_name} points to host memory "
                    f"({address:#x}), which the cuda engine cannot reach. Pass an array or device memory."
                )


def _known_to_cuda(gpu: Gpu, address: int) -> bool:
    """A pointer just past an allocation's end counts."""
    attribute = gpu.driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE
    return any(
        not gpu.driver.cuPointerGetAttribute(attribute, byte)[0] for byte in (address, max(address - 1, 0))
    )


def _is_mapped(address: int) -> bool:
    page = ctypes.c_void_p(address & -mmap.PAGESIZE)
    return bool(ctypes.CDLL(None).mincore(page, ctypes.c_size_t(1), ctypes.create_string_buffer(1)) == 0)
