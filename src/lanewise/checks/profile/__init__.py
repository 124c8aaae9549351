"""Count what each launch executes. The counts say nothing about time on the chip."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise import ir
from lanewise.checks.profile import banks
from lanewise.checks.profile.result import KernelProfile, Occupancy, add_to
from lanewise.engines.cpu.observer import Observer, Probe, Site, Watch
from lanewise.engines.protocol import HostArray
from lanewise.ir import Bool, Pointer, u64
from lanewise.isa.caveats import caveat
from lanewise.isa.instruction import Unit
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch
from lanewise.isa.meanings.matrix import matrix_op
from lanewise.isa.wave import Access, Lanes, Space

__all__ = ["KernelProfile", "Occupancy", "Profiler"]

_SPACES = list(Space)


class _Counts(ir.Struct):
    executions = ir.Field(u64)
    read = ir.Array(u64, len(_SPACES))
    written = ir.Array(u64, len(_SPACES))
    passes = ir.Array(banks.Passes, 1)


def _count_passes(site: Site, data: Pointer) -> None:
    banks.count(site, data, lambda index: banks.Passes(_Counts.element(site.thread_memory, index).passes))


class Profiler(Observer):
    def __init__(
        self, occupancy: Callable[[Launch], Occupancy], *, exact: bool, merges: bool = False
    ) -> None:
        """If it `merges`, it keeps a profile for each kernel, and not for each launch."""
        self.profiles: list[KernelProfile] = []
        self._occupancy, self._exact, self._merges = occupancy, exact, merges
        self._lock = threading.Lock()

    def probes(self, kernel: Kernel) -> Iterator[Probe]:
        for index, instruction in enumerate(kernel.instructions):
            if banks.is_banked(instruction):
                yield Probe(index + 1, _count_passes, banks.plan(index, instruction, kernel.target))

    def watch(self, launch: Launch, arrays: Sequence[HostArray]) -> Watch:
        size = len(launch.kernel.instructions) * _Counts.dtype.itemsize
        return Watch(partial(self._finish, launch), thread_bytes=size, wave_bytes=banks.REQUEST_BYTES)

    def before_instruction(self, site: Site) -> None:
        _Counts.element(site.thread_memory, site.number).executions += 1

    def before_access(self, site: Site, lanes: Lanes, access: Access, enabled: Bool, writes: bool) -> None:
        counts = _Counts.element(site.thread_memory, site.number)
        moved = (counts.written if writes else counts.read) + 8 * _SPACES.index(access.space)
        moved.store(moved.load(u64) + enabled.pack().count_ones() * access.size)
        if access.space is Space.LDS and banks.is_banked(site.wave.instruction):
            banks.note(site, lanes, access, enabled)

    def _finish(self, launch: Launch, memories: Sequence[NDArray[np.uint8]]) -> None:
        profile = self._profile(
            launch, np.sum([each.view(np.uint64) for each in memories], 0).view(_Counts.dtype)
        )
        with self._lock:
            if self._merges:
                add_to(self.profiles, profile)
            else:
                self.profiles.append(profile)

    def _profile(self, launch: Launch, counts: Any) -> KernelProfile:
        kernel, code_object = launch.kernel, launch.kernel.code_object
        mix, passes, conflicts = Counter[str](), Counter[str](), Counter[str]()
        flops, caveats = 0, {}
        rows = zip(
            kernel.instructions, counts["executions"].tolist(), counts["passes"][:, 0].tolist(), strict=True
        )
        for instruction, executions, (least, extra) in rows:
            if not executions:
                continue
            mix[instruction.mnemonic] += executions
            if instruction.unit is Unit.MATRIX:
                op = matrix_op(instruction, kernel.wave_size, kernel.target)
                flops += executions * 2 * op.blocks * op.m * op.n * op.k
            for half in filter(None, (instruction, instruction.pair)):
                if why := caveat(half.mnemonic, kernel.target, self._exact):
                    caveats[half.mnemonic] = why
            if least:
                address = instruction.address
                place = str(code_object.lines.own_line(address) or code_object.locate(address))
                passes[place] += least
                conflicts[place] += extra
        read, written = (
            +Counter(
                {space.name.lower(): int(n) for space, n in zip(_SPACES, counts[way].sum(0), strict=True)}
            )
            for way in ("read", "written")
        )
        return KernelProfile(
            kernel.name, kernel.target.name, 1, mix, flops, read, written, passes, +conflicts,
            self._occupancy(launch), caveats,
        )  # fmt: skip
