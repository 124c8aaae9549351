"""The CPU engine, as the runtime sees it."""

import ctypes
import threading
import weakref
from collections.abc import Sequence

import numpy as np

from lanewise import ir
from lanewise.engines.allocations import Allocation, Memory
from lanewise.engines.cpu import scheduler
from lanewise.engines.cpu.arena import arena
from lanewise.engines.cpu.execution import Execution
from lanewise.engines.cpu.observer import Observer
from lanewise.engines.cpu.program import Program
from lanewise.engines.cpu.wave import Variant
from lanewise.engines.limits import Limits
from lanewise.engines.protocol import HostArray
from lanewise.host.threads import core_count
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch
from lanewise.matrix.rules import require_exact

# If two threads filled a cache of native code at once, one's code would be freed while it ran.
_translating = threading.Lock()


class CpuEngine:
    name = "cpu"
    fuse_after = 20_000
    """Executions of a run, on one thread, after which compiling it pays."""

    def __init__(
        self,
        threads: int | None = None,
        exact: bool = False,
        timeout: float | None = None,
        observers: Sequence[Observer] = (),
    ) -> None:
        self.allocations = arena().table
        self._threads = threads or core_count()
        self.limits, self._exact, self._observers = Limits(timeout), exact, tuple(observers)
        self._programs: weakref.WeakKeyDictionary[Kernel, Program] = weakref.WeakKeyDictionary()

    def describe(self) -> str:
        return f"{ir.host_machine().cpu} CPU, {self._threads} {'thread' if self._threads == 1 else 'threads'}"

    def memory_bytes(self) -> tuple[int, int]:
        return arena().capacity_bytes - arena().used_bytes, arena().capacity_bytes

    def allocate(self, size: int, label: str, kind: Memory = Memory.DEVICE) -> Allocation:
        allocation = arena().allocate(size, label, kind)
        for observer in self._observers:
            observer.allocated(allocation)
        return allocation

    def free(self, allocation: Allocation) -> None:
        arena().free(allocation)
        for observer in self._observers:
            observer.freed(allocation)

    def copy(self, destination: int, source: int, size: int) -> None:
        ctypes.memmove(destination, source, size)
        for observer in self._observers:
            observer.written(destination, size)

    def fill(self, address: int, pattern: bytes, count: int) -> None:
        memory = np.ctypeslib.as_array((ctypes.c_uint8 * (count * len(pattern))).from_address(address))
        memory.view(f"<u{len(pattern)}").fill(int.from_bytes(pattern, "little"))
        for observer in self._observers:
            observer.written(address, memory.nbytes)

    def resident_workgroups(self, launch: Launch) -> None:
        return None

    def run(self, launch: Launch, arrays: Sequence[HostArray] = (), *, any_host_memory: bool = False) -> None:
        kernel = launch.kernel
        program = self._programs.get(kernel)
        if program is None:
            if self._exact:
                require_exact(kernel.target)
            observers = tuple(filter(None, (observer.for_kernel(kernel) for observer in self._observers)))
            variant = Variant(kernel.target, kernel.wave_size, self._exact, observers)
            with _translating:
                scheduler.entry()
                program = self._programs[kernel] = Program(kernel, variant)
            program.fuse(self.fuse_after, launch.block)
        execution = Execution(launch, program, arrays, any_host_memory, self.limits)
        execution.run(self._threads, self.fuse_after)
