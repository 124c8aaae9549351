"""What the runtime asks of an engine. Every call is complete when it returns, and safe from any thread."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from lanewise.engines.allocations import Allocation, AllocationTable, Memory
from lanewise.engines.limits import Limits
from lanewise.isa.launch import Launch


class HostArray(NamedTuple):
    """A kernel argument that points into the caller's own memory."""

    label: str
    argument_offset: int
    """Where the pointer lies among the launch's arguments."""
    address: int
    size: int
    writable: bool


class Engine(Protocol):
    name: str
    limits: Limits
    allocations: AllocationTable
    """One table serves all engines of a kind, since they share an address space."""

    def describe(self) -> str:
        """The hardware that does the work."""

    def memory_bytes(self) -> tuple[int, int]:
        """Free and total."""

    def allocate(self, size: int, label: str, kind: Memory = Memory.DEVICE) -> Allocation:
        """At least one byte, aligned to 256 or more. Raises OutOfMemoryError."""

    def free(self, allocation: Allocation) -> None: ...

    def copy(self, destination: int, source: int, size: int) -> None:
        """Between any mix of host and device memory. The caller has checked both ranges."""

    def fill(self, address: int, pattern: bytes, count: int) -> None:
        """Repeat a pattern of 1, 2 or 4 bytes."""

    def resident_workgroups(self, launch: Launch) -> int | None:
        """How many can run at once, if the engine has a limit besides the target's."""

    def run(self, launch: Launch, arrays: Sequence[HostArray] = (), *, any_host_memory: bool = False) -> None:
        """Run a kernel to its end. It may touch the allocations and `arrays`.

        `any_host_memory` is for arguments that may hold pointers of unknown origin: an engine that
        can reach the rest of the process's memory then allows that too. Raises KernelError if the
        kernel is stopped, and UnsupportedError, before it starts, if it cannot be run.
        """
