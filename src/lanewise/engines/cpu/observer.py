"""How a checker watches the CPU engine: it emits IR into the handlers, and reads the outcome in Python.

There are two ways in. A hook is emitted into the handler of every instruction that it concerns. A probe is
a step of its own before one chosen instruction, so it costs the others nothing. One observer may also
supervise chosen instructions: its handler is called in place of theirs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise.engines.allocations import Allocation
from lanewise.engines.cpu.arena import reserve
from lanewise.engines.cpu.state import Observed, aligned
from lanewise.engines.protocol import HostArray
from lanewise.host.arrays import address_of
from lanewise.ir import Bool, Library, Pointer, u32
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch
from lanewise.isa.wave import Access, Lanes

if TYPE_CHECKING:
    from lanewise.engines.cpu.traces import Link, Opening
    from lanewise.engines.cpu.wave import CpuWave, Variant


class Site:
    """Where a hook or a probe runs. Its memories are those that the observer's `Watch` asked for."""

    def __init__(self, wave: "CpuWave", observer_number: int) -> None:
        self.wave = wave
        self._observer_number = observer_number

    @property
    def number(self) -> u32:
        """The instruction's place in `Kernel.instructions`."""
        return self.wave.step.index

    @property
    def shared_memory(self) -> Pointer:
        return self._observed.shared

    @property
    def thread_memory(self) -> Pointer:
        return self._observed.thread

    @property
    def workgroup_memory(self) -> Pointer:
        return self._observed.workgroup

    @property
    def wave_memory(self) -> Pointer:
        return self.memory_of_wave(self.wave.state.index)

    def memory_of_wave(self, index: u32) -> Pointer:
        observed = self._observed
        return observed.waves + index * observed.wave_bytes

    @property
    def _observed(self) -> Observed:
        return Observed.element(self.wave.workgroup.observed, self._observer_number)


class Probe(NamedTuple):
    before: int
    """A place in `Kernel.instructions`."""
    emit: Callable[[Site, Pointer], None]
    """Given the address of `data`. It is compiled once, so it must be a plain function of a module."""
    data: NDArray[Any]


class Supervision(NamedTuple):
    handler: int
    """It runs the instruction's own, from `LaunchState.own_handlers`, and may return a step of its own."""
    instructions: Sequence[int]
    """Places in `Kernel.instructions`."""
    traces: "Callable[[Sequence[Link], Opening | None], Iterable[tuple[Link | None, Library]]]"
    """Compiles what it can of a hot path. Each trace comes with its first link, or None for the opening."""


class Watch(NamedTuple):
    """One observer's part in one launch."""

    finish: Callable[[Sequence[NDArray[np.uint8]]], None]
    """Given each thread's memory, once the launch has ended or was stopped."""
    shared: NDArray[Any] | None = None
    """For all threads."""
    thread_bytes: int = 0
    """Zeros when the launch starts."""
    workgroup_bytes: int = 0
    wave_bytes: int = 0
    """These two are zeros when each workgroup starts."""
    spare_bytes: int = 0
    """For one workgroup at a time, and not cleared between them. Pages that are left alone cost nothing."""


class Observer(ABC):
    """What the hooks emit is cached by the observer's class, so it may depend on their arguments alone.

    One handler serves all instructions of a shape. So a hook may use the mnemonic, unit, flow, counters,
    modifiers and the operands' roles and sizes of `site.wave.instruction`, but not its address or its
    operands' numbers and values. For those, index a table in shared memory by `site.number`.
    """

    @abstractmethod
    def watch(self, launch: Launch, arrays: Sequence[HostArray]) -> Watch:
        """A launch is about to start. Others may be running, so keep its state out of `self`."""

    def for_kernel(self, kernel: Kernel) -> "Observer | None":
        """Asked before its first launch. With None, the kernel runs as if there were no such observer."""
        return self

    def probes(self, kernel: Kernel) -> Iterable[Probe]:
        """Those before one instruction run in this order."""
        return ()

    def supervision(self, kernel: Kernel, variant: "Variant", number: int) -> Supervision | None:
        """`number` is this observer's place in `WorkgroupState.observed`."""
        return None

    def allocated(self, allocation: Allocation) -> None: ...  # noqa: B027

    def freed(self, allocation: Allocation) -> None: ...  # noqa: B027

    def written(self, address: int, size: int) -> None:  # noqa: B027
        """By a copy or a fill."""

    def before_instruction(self, site: Site) -> None:  # noqa: B027
        """Waits and nops are included. They are skipped unless an observer has this hook."""

    def before_access(self, site: Site, lanes: Lanes, access: Access, enabled: Bool, writes: bool) -> None:  # noqa: B027
        """For a vector load, store or atomic, inside the loop over lanes."""


def sees_every_instruction(observers: Iterable[Observer]) -> bool:
    return any(type(each).before_instruction is not Observer.before_instruction for each in observers)


def has_hooks(observer: Observer) -> bool:
    return sees_every_instruction([observer]) or type(observer).before_access is not Observer.before_access


def seat_memory(
    watches: Sequence[Watch], thread_memories: Sequence[NDArray[np.uint8]], wave_count: int
) -> tuple[NDArray[np.void], NDArray[np.uint8], NDArray[np.uint8]]:
    """An `Observed` for each watch, the memory of their workgroups and waves, and their spare memory."""
    sizes = [(aligned(watch.workgroup_bytes), aligned(watch.wave_bytes)) for watch in watches]
    memory = np.empty(sum(workgroup + wave_count * wave for workgroup, wave in sizes), np.uint8)
    spare = reserve(sum(aligned(watch.spare_bytes) for watch in watches))
    rows, start, spare_start = [], address_of(memory), address_of(spare)
    for watch, thread, (workgroup, wave) in zip(watches, thread_memories, sizes, strict=True):
        shared = 0 if watch.shared is None else address_of(watch.shared)
        rows.append((shared, address_of(thread), start, start + workgroup, spare_start, wave))
        spare_start += aligned(watch.spare_bytes)
        start += workgroup + wave_count * wave
    return np.array(rows, Observed.dtype), memory, spare
