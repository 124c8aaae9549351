"""The cuda engine, as the runtime sees it."""

import contextlib
import functools
import math
import threading
import time
import weakref
from collections.abc import Sequence
from typing import Any

from lanewise.engines.allocations import Allocation, AllocationTable, Memory
from lanewise.engines.cuda import barriers
from lanewise.engines.cuda.context import Shape
from lanewise.engines.cuda.function import Function
from lanewise.engines.cuda.geometry import Geometry
from lanewise.engines.cuda.mailbox import Mailbox
from lanewise.engines.cuda.staging import Staging, refuse_host_pointers
from lanewise.engines.faults import fault_error
from lanewise.engines.limits import Limits
from lanewise.engines.protocol import HostArray
from lanewise.errors import KernelError, OutOfMemoryError, UnsupportedError
from lanewise.host.cuda import gpu
from lanewise.host.ptx import WARP_SIZE
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch
from lanewise.matrix.rules import require_exact

# Room after an allocation for the short overreads that the chip allows.
_SLACK_BYTES = 256
_LARGEST_STACK_BYTES = 511 << 10

_allocations = AllocationTable()
_loading = threading.Lock()


class CudaEngine:
    name = "cuda"

    def __init__(self, exact: bool = False, timeout: float | None = None) -> None:
        self.allocations = _allocations
        self._gpu, self._exact, self.limits = gpu(), exact, Limits(timeout)
        self._shared_limit = self._gpu.attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        self._functions = weakref.WeakKeyDictionary[Kernel, dict[Shape, Function]]()
        self._geometries = weakref.WeakKeyDictionary[Kernel, Geometry]()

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

    def resident_workgroups(self, launch: Launch) -> int:
        self._gpu.stream()
        function, geometry = self._prepare(launch)
        return function.resident_blocks(geometry.lds_bytes) * self._gpu.attribute("MULTIPROCESSOR_COUNT")

    def run(self, launch: Launch, arrays: Sequence[HostArray] = (), *, any_host_memory: bool = False) -> None:
        stream, (function, geometry) = self._gpu.stream(), self._prepare(launch)
        refuse_host_pointers(self._gpu, launch, arrays, self.allocations)
        arguments = geometry.kernarg_segment(launch.arguments)
        if not (arrays or geometry.signal_bytes):
            self._execute(launch, function, geometry, arguments, 0, stream)
            return
        staging = Staging(arrays)
        with contextlib.ExitStack() as borrowed:
            staged, signals = (
                self._borrow(borrowed, size, stream) for size in (staging.size, geometry.signal_bytes)
            )
            staging.upload(self._gpu, stream, staged, arguments)
            try:
                self._execute(launch, function, geometry, arguments, signals, stream)
            finally:
                staging.download(self._gpu, stream, staged)
                self._gpu.wait(stream)

    def _borrow(self, borrowed: contextlib.ExitStack, size: int, stream: Any) -> int:
        if not size:
            return 0
        address = int(self._gpu.call("cuMemAllocAsync", size + _SLACK_BYTES, stream))
        borrowed.callback(self._gpu.driver.cuMemFreeAsync, address, stream)
        return address

    def _prepare(self, launch: Launch) -> tuple[Function, Geometry]:
        kernel = launch.kernel
        geometry = self._geometries.get(kernel)
        if geometry is None or geometry.key != Geometry.key_of(launch):
            self._require_room(launch)
            geometry = self._geometries[kernel] = Geometry(launch, self._exact, self._shared_limit)
        shape, functions = geometry.shape(launch.arguments), self._functions.setdefault(kernel, {})
        if shape not in functions:
            if self._exact:
                require_exact(kernel.target)
            # Loading may wait for running kernels, one of which may be waiting for this very launch.
            with _loading:
                functions[shape] = functions.get(shape) or Function(self._gpu, kernel, shape)
        return functions[shape], geometry

    def _require_room(self, launch: Launch) -> None:
        kernel = launch.kernel

        def require(what: str, needed: int, room: int) -> None:
            if needed > room:
                raise UnsupportedError(
                    f"{kernel.plain_name} needs {needed} bytes of {what}, and the {self._gpu.name} "
                    f"has room for {room}. Use --engine cpu."
                )

        if launch.lds_bytes > self._shared_limit - barriers.STATE_BYTES:
            require("LDS", launch.lds_bytes, self._shared_limit - barriers.state_bytes(kernel))
        if launch.scratch_bytes:
            lanes_in_a_thread = kernel.wave_size // WARP_SIZE
            require("scratch for each lane", launch.scratch_bytes, self._stack_limit // lanes_in_a_thread)

    @functools.cached_property
    def _stack_limit(self) -> int:
        """CUDA sets a stack aside for every thread that the GPU could hold, however small the grid is."""
        attribute = self._gpu.attribute
        threads = attribute("MULTIPROCESSOR_COUNT") * attribute("MAX_THREADS_PER_MULTIPROCESSOR")
        return min(self.memory_bytes()[1] // threads, _LARGEST_STACK_BYTES)

    def _execute(
        self,
        launch: Launch,
        function: Function,
        geometry: Geometry,
        arguments: bytearray,
        signals: int,
        stream: Any,
    ) -> None:
        call, mailbox = self._gpu.call, Mailbox.borrow(self._gpu, len(arguments))
        mailbox.post(launch, geometry, arguments, signals, stream)
        block = function.threads, 1, 1, geometry.lds_bytes + function.own_shared_bytes
        for part in geometry.parts():
            firsts, grid = zip(*part, strict=True)
            if signals:
                call("cuMemsetD32Async", signals, 0, math.prod(grid), stream)
            parameters = mailbox.parameters(launch.image_base, geometry.lds_bytes, *firsts)
            if launch.cooperative:
                call("cuLaunchCooperativeKernel", function.handle, *grid, *block, stream, parameters)
            else:
                call("cuLaunchKernel", function.handle, *grid, *block, stream, parameters, 0)
        self._wait(launch, mailbox, stream)
        error = fault_error(launch, mailbox.fault, self.allocations) if mailbox.fault["kind"] else None
        mailbox.give_back()
        if error:
            raise error

    def _wait(self, launch: Launch, mailbox: Mailbox, stream: Any) -> None:
        began = time.monotonic()

        def check_time() -> None:
            self.limits.check(time.monotonic() - began, lambda: f"kernel {launch.kernel.plain_name}")

        try:
            self._gpu.wait(stream, check_time)
        except (KeyboardInterrupt, KernelError):
            mailbox.stop(stream)
            mailbox.give_back()
            raise
