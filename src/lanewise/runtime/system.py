"""The devices of a process that uses the HIP API. They share one engine and one address space."""

import contextlib
import ctypes
import sys
import time

from lanewise.errors import KernelError, LanewiseError
from lanewise.isa.code_object import CodeObject
from lanewise.isa.launch import DEFAULT_STACK_BYTES
from lanewise.runtime import printf
from lanewise.runtime.device import open_engine
from lanewise.runtime.heap import Heap, Pool
from lanewise.runtime.image import Image
from lanewise.runtime.process import LIBC
from lanewise.runtime.reports import FAULT_STATUS, open_findings, show_profiles, tell_run
from lanewise.runtime.settings import Settings
from lanewise.runtime.streams import Scheduler


class Context:
    """One device's share of the state."""

    def __init__(self, ordinal: int, scheduler: Scheduler) -> None:
        self.ordinal = ordinal
        self.scheduler = scheduler
        self.default_pool = self.pool = Pool(ordinal)
        self.stack_bytes = DEFAULT_STACK_BYTES
        self.flags = 0
        self.peers: set[int] = set()


class System:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._findings = open_findings(settings, complain)
        self.engine, self._profiles = open_engine(settings, self._findings, merges_profiles=True)
        self.shares_host_memory = settings.engine == "cpu"
        self.heap = Heap(self.engine, self._reserved_addresses())
        self.devices = [Context(n, Scheduler(n, self._report)) for n in range(settings.devices)]
        self.faults: list[LanewiseError] = []
        self.engine.limits.waited_seconds = self._waited_seconds

    def load(self, data: bytes) -> Image:
        return Image(self.engine, CodeObject.read(data, self.settings.target), self._findings, write_to_c)

    def drain(self) -> None:
        for device in self.devices:
            device.scheduler.drain()

    def finish(self) -> None:
        """Before the process exits: complete what is queued and show the profiles, unless Ctrl-C ended it."""
        if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
            for device in self.devices:
                device.scheduler.abandon()
            if self.shares_host_memory:
                from lanewise.engines.cpu import interrupts

                write_to_c(printf.STDERR, interrupts.report().encode(errors="backslashreplace"))
            self.engine.limits.halted = True
            return
        self.drain()
        show_profiles(
            self.settings, self._profiles, lambda text: write_to_c(printf.STDERR, f"{text}\n".encode())
        )

    def _waited_seconds(self) -> float:
        now = time.monotonic()
        return now - min(
            [now, *(began for each in self.devices for began in each.scheduler.waits.copy().values())]
        )

    def _report(self, fault: LanewiseError) -> None:
        self.faults.append(fault)
        if not (isinstance(fault, KernelError) and fault.finding):
            complain(str(fault))
        tell_run(FAULT_STATUS)

    def _reserved_addresses(self) -> range:
        if not self.shares_host_memory:
            return range(0)
        from lanewise.engines.cpu.arena import arena

        return range(arena().start, arena().start + arena().size)


def complain(message: str) -> None:
    write_to_c(printf.STDERR, f"lanewise: {message}\n".encode(errors="backslashreplace"))


def write_to_c(stream: int, text: bytes) -> None:
    """Write through the C library, after whatever the program has printed, in C or in Python."""
    if sys.stdout is not None:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
    output, errors = (ctypes.c_void_p.in_dll(LIBC, name) for name in ("stdout", "stderr"))
    LIBC.fflush(output)
    file = errors if stream == printf.STDERR else output
    LIBC.fwrite(text, ctypes.c_size_t(1), ctypes.c_size_t(len(text)), file)
    LIBC.fflush(file)
