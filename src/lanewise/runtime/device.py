"""One emulated GPU, as Python programs use it."""

import atexit
import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from lanewise.checks import checkers
from lanewise.checks.findings import Finding, Findings
from lanewise.engines.protocol import Engine
from lanewise.errors import UsageError
from lanewise.host.arrays import to_numpy
from lanewise.host.files import read_file
from lanewise.isa.code_object import CodeObject
from lanewise.isa.launch import Launch
from lanewise.runtime import occupancy
from lanewise.runtime.memory import DeviceArray
from lanewise.runtime.module import Module
from lanewise.runtime.reports import open_findings, show_profiles
from lanewise.runtime.settings import LINE_OPTIONS, Settings
from lanewise.targets import Target

if TYPE_CHECKING:
    from lanewise.checks.profile import KernelProfile, Occupancy

# A kernel's metadata has no parameter types, and debug information does. Later options override this one.
_KEEP_PARAMETER_TYPES = "-g"


class Device:
    """An AMD GPU of one target. A setting that is left out comes from its LANEWISE_* variable."""

    def __init__(
        self,
        target: str | Target | None = None,
        *,
        engine: str | None = None,
        exact: bool | None = None,
        check: bool | None = None,
        profile: bool | None = None,
        threads: int | None = None,
        timeout: float | None = None,
    ) -> None:
        self._settings = Settings.choose(
            target=target, engine=engine, exact=exact, check=check, profile=profile, threads=threads,
            timeout=timeout,
        )  # fmt: skip
        self._findings = open_findings(self._settings, _complain if check is None else None)
        self._engine, self._profiles = open_engine(self._settings, self._findings)
        if profile is None and self._settings.profile:
            atexit.register(_show_merged, self._settings, self._profiles)

    @property
    def target(self) -> Target:
        return self._settings.target

    @property
    def engine(self) -> str:
        return self._settings.engine

    @property
    def findings(self) -> list[Finding]:
        """Each fault seen so far, once. Clear the list to hear of them again."""
        return self._findings.found

    @property
    def profiles(self) -> "list[KernelProfile]":
        """What each launch executed, in order."""
        if not self._settings.profile:
            raise UsageError("This device keeps no profiles. Make it with profile=True.")
        return self._profiles

    def compile(self, source: str, options: Sequence[str] = ()) -> Module:
        """Compile HIP device code, which needs no include for HIP's types and functions."""
        from lanewise.compiler import compile_device

        if not isinstance(source, str):
            raise UsageError(f"The source must be text, not {type(source).__name__}. Read the file first.")
        if not isinstance(options, str):
            options = [*LINE_OPTIONS, _KEEP_PARAMETER_TYPES, *options]
        return self.load(compile_device(source, self.target, options))

    def load(self, path_or_bytes: str | os.PathLike[str] | bytes) -> Module:
        """Load a code object, or this target's from an offload bundle."""
        if isinstance(path_or_bytes, bytes | bytearray | memoryview):
            data = bytes(path_or_bytes)
        elif isinstance(path_or_bytes, str | os.PathLike):
            data = read_file(Path(path_or_bytes))
        else:
            raise UsageError(f"A code object is a path or bytes, not {type(path_or_bytes).__name__}.")
        return Module(self._engine, CodeObject.read(data, self.target), self._findings)

    def zeros(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> DeviceArray:
        """New device memory, which is freed with the result."""
        array = DeviceArray.allocate(self._engine, shape, dtype)
        if array.nbytes:
            self._engine.fill(array.address, b"\0", array.nbytes)
        return array

    def array(self, values: object) -> DeviceArray:
        """A copy of a host array in device memory, which is freed with the result."""
        host = to_numpy(values)
        array = DeviceArray.allocate(self._engine, host.shape, host.dtype)
        array.write(host)
        return array

    def __repr__(self) -> str:
        return f"<Device {self.target} on {self._engine.describe()}>"


def _complain(message: str) -> None:
    print(f"lanewise: {message}", file=sys.stderr, flush=True)


def _show_merged(settings: Settings, launches: "list[KernelProfile]") -> None:
    from lanewise.checks.profile.result import add_to

    merged: list[KernelProfile] = []
    for launch in launches:
        add_to(merged, launch)
    show_profiles(settings, merged, lambda text: print(text, file=sys.stderr))


def _occupancy(launch: Launch) -> "Occupancy":
    from lanewise.checks.profile import Occupancy

    kernel, threads = launch.kernel, math.prod(launch.block)
    held = occupancy.blocks_per_multiprocessor(
        kernel, threads, launch.lds_bytes - kernel.descriptor.lds_bytes
    )
    waves, most = held * launch.waves_per_workgroup, occupancy.waves_per_multiprocessor(kernel.target)
    return Occupancy(held, waves, most, threads, kernel.descriptor.vgpr_count, launch.lds_bytes)


def open_engine(
    settings: Settings, findings: Findings, *, merges_profiles: bool = False
) -> "tuple[Engine, list[KernelProfile]]":
    """The engine, and the list to which it adds a profile of each launch if the settings ask for that."""
    if settings.engine == "cuda":
        from lanewise.engines.cuda import CudaEngine

        return CudaEngine(exact=settings.exact, timeout=settings.timeout), []

    from lanewise.engines.cpu import CpuEngine

    observers = checkers(findings) if settings.check else []
    profiles: list[KernelProfile] = []
    if settings.profile:
        from lanewise.checks.profile import Profiler

        profiler = Profiler(_occupancy, exact=settings.exact, merges=merges_profiles)
        observers, profiles = [*observers, profiler], profiler.profiles
    return CpuEngine(settings.threads, settings.exact, settings.timeout, observers), profiles
