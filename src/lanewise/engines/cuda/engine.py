"""The cuda engine, as the runtime sees it."""

import contextlib
import ctypes
import itertools
import time
import weakref
from collections.abc import Sequence
from typing import Any

from lanewise.engines.allocations import Allocation, AllocationTable, Memory
from lanewise.engines.cuda.ptx import ENTRY, translate
from lanewise.engines.cuda.staging import Staging, refuse_host_pointers
from lanewise.engines.cuda.wave import Shape, Status
from lanewise.engines.faults import fault_error
from lanewise.engines.limits import Limits
from lanewise.engines.protocol import HostArray
from lanewise.errors import KernelError, OutOfMemoryError, UnsupportedError
from lanewise.host.cuda import assemble_ptx, gpu
from lanewise.isa.instruction import Unit
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch

_CUDA_GRID_LIMITS = (2**31 - 1, 65535, 65535)
_PARAMETER_TYPES = (ctypes.c_uint64,) * 4 + (ctypes.c_uint32,) * 4
# A launch's buffer holds its status, its dispatch packet and its arguments, then any staged arrays.
_DISPATCH_OFFSET, _KERNARG_OFFSET = 128, 256
# Room after an allocation for the short overreads that the chip allows.
_SLACK_BYTES = 256

_allocations = AllocationTable()


class CudaEngine:
    name = "cuda"

    def __init__(self, exact: bool = False, timeout: float | None = None) -> None:
        self.allocations = _allocations
        self._gpu, self._exact, self.limits = gpu(), exact, Limits(timeout)
        self._functions: weakref.WeakKeyDictionary[Kernel, dict[Shape, Any]] = weakref.WeakKeyDictionary()

    def describe(self) -> str:
        return self._gpu.name

    def memory_bytes(self) -> tuple[int, int]:
        self._gpu.stream()
        free, total = self._gpu.call("cuMemGetInfo")
        return free, total

    def allocate(self, size: int, label: str, kind: Memory = Memory.DEVICE) -> Allocation:
        call, driver, span = self._gpu.call, self._gpu.driver, size + _SLACK_BYTES
        free, _ = self.memory_bytes()
        if kind is not Memory.HOST and span > free:
            raise OutOfMemoryError(f"Cannot allocate {size} bytes: the GPU has room for {free}.")
        if kind is Memory.HOST:
            address = call("cuMemHostAlloc", span, driver.CU_MEMHOSTALLOC_DEVICEMAP)
        elif kind is Memory.MANAGED:
            address = call("cuMemAllocManaged", span, driver.CUmemAttach_flags.CU_MEM_ATTACH_GLOBAL)
        else:
            address = call("cuMemAlloc", span)
        allocation = Allocation(int(address), size, label, kind, slack=_SLACK_BYTES)
        self.allocations.add(allocation)
        return allocation

    def free(self, allocation: Allocation) -> None:
        self.allocations.remove(allocation)
        self._gpu.stream()
        # After a fault the context is gone, and its memory with it.
        with contextlib.suppress(KernelError):
            self._gpu.call(
                "cuMemFreeHost" if allocation.kind is Memory.HOST else "cuMemFree", allocation.address
            )

    def copy(self, destination: int, source: int, size: int) -> None:
        stream = self._gpu.stream()
        self._gpu.call("cuMemcpyAsync", destination, source, size, stream)
        self._gpu.wait(stream)

    def fill(self, address: int, pattern: bytes, count: int) -> None:
        stream = self._gpu.stream()
        self._gpu.call(
            f"cuMemsetD{8 * len(pattern)}Async", address, int.from_bytes(pattern, "little"), count, stream
        )
        self._gpu.wait(stream)

    def run(self, launch: Launch, arrays: Sequence[HostArray] = (), *, any_host_memory: bool = False) -> None:
        call, stream = self._gpu.call, self._gpu.stream()
        function = self._function(launch)
        refuse_host_pointers(self._gpu, launch, arrays)
        staging, arguments = Staging(arrays), bytearray(launch.kernarg_segment())
        staged_offset = _KERNARG_OFFSET + len(arguments) + -len(arguments) % 256
        buffer = int(call("cuMemAllocAsync", staged_offset + staging.size + _SLACK_BYTES, stream))
        try:
            staging.upload(self._gpu, stream, buffer + staged_offset, arguments)
            packet = launch.dispatch_packet(buffer + _KERNARG_OFFSET)
            header = (bytes(_DISPATCH_OFFSET) + packet).ljust(_KERNARG_OFFSET, b"\0") + arguments
            call("cuMemcpyHtoDAsync", buffer, header, len(header), stream)
            self._start(launch, function, buffer, stream)
            self._wait(launch, buffer, stream)

            status = Status.make()
            call("cuMemcpyAsync", status.ctypes.data, buffer, status.nbytes, stream)
            staging.download(self._gpu, stream, buffer + staged_offset)
            self._gpu.wait(stream)
        finally:
            self._gpu.driver.cuMemFreeAsync(buffer, stream)
        if status["stop"]:
            raise fault_error(launch, status["fault"][0], self.allocations)

    def _function(self, launch: Launch) -> Any:
        kernel, call = launch.kernel, self._gpu.call
        limit = self._gpu.attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        if launch.lds_bytes > limit:
            raise UnsupportedError(
                f"{kernel.plain_name} needs {launch.lds_bytes} bytes of LDS, "
                f"and the {self._gpu.name} has {limit}."
            )
        shape = Shape.of(launch)
        functions = self._functions.setdefault(kernel, {})
        if shape not in functions:
            if self._exact and any(instruction.unit is Unit.MATRIX for instruction in kernel.instructions):
                raise UnsupportedError(
                    "The cuda engine does not implement exact matrix sums. The cpu engine does."
                )
            module = call("cuModuleLoadData", assemble_ptx(translate(kernel, shape), self._gpu.architecture))
            weakref.finalize(kernel, self._gpu.driver.cuModuleUnload, module).atexit = False
            function = call("cuModuleGetFunction", module, ENTRY.encode())
            attribute = self._gpu.driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            call("cuFuncSetAttribute", function, attribute, limit)
            functions[shape] = function  # Last, since another thread may launch it at once.
        return functions[shape]

    def _start(self, launch: Launch, function: Any, buffer: int, stream: Any) -> None:
        """The chip allows larger grids than CUDA does, so one may go in several parts."""
        block = Shape.of(launch).threads(launch.kernel.wave_size), 1, 1
        common = (
            buffer,
            buffer + _DISPATCH_OFFSET,
            buffer + _KERNARG_OFFSET,
            launch.image_base,
            launch.lds_bytes,
        )
        axes = [
            [(first, min(limit, size - first)) for first in range(0, size, limit)]
            for size, limit in zip(launch.grid, _CUDA_GRID_LIMITS, strict=True)
        ]
        for part in itertools.product(*axes):
            firsts, grid = zip(*part, strict=True)
            parameters = (*common, *firsts), _PARAMETER_TYPES
            self._gpu.call("cuLaunchKernel", function, *grid, *block, launch.lds_bytes, stream, parameters, 0)

    def _wait(self, launch: Launch, buffer: int, stream: Any) -> None:
        began = time.monotonic()

        def check_time() -> None:
            self.limits.check(time.monotonic() - began, lambda: f"kernel {launch.kernel.plain_name}")

        try:
            self._gpu.wait(stream, check_time)
        except (KeyboardInterrupt, KernelError):
            # A copy, unlike a memset, needs none of the multiprocessors that the kernel may be filling.
            other = self._gpu.new_stream()
            self._gpu.call("cuMemcpyHtoDAsync", buffer + Status.stop.offset, b"\1", 1, other)
            self._gpu.wait(stream)
            self._gpu.call("cuStreamDestroy", other)
            raise
