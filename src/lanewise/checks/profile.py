"""Count what each launch executes. The counts say nothing about time on the chip."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lanewise import ir
from lanewise.engines.cpu.observer import Observer, Site, Watch
from lanewise.engines.protocol import HostArray
from lanewise.ir import Bool, u64
from lanewise.isa.launch import Launch
from lanewise.isa.wave import Access, Lanes, Space


@dataclass(frozen=True)
class KernelProfile:
    kernel: str
    instructions: Counter[str]
    """How often a wave executed each mnemonic."""
    global_bytes: int
    lds_bytes: int
    """Bytes that active lanes read or wrote with vector instructions."""

    def __str__(self) -> str:
        total = self.instructions.total()
        heading = (
            f"{self.kernel}: {total:,} wave instructions, {self.global_bytes:,} bytes of global memory "
            f"and {self.lds_bytes:,} of LDS moved"
        )
        rows = (f"{n:>14,} {n / total:6.1%}  {mnemonic}" for mnemonic, n in self.instructions.most_common())
        return "\n".join([heading, *rows])


class _Counts(ir.Struct):
    executions = ir.Field(u64)
    global_bytes = ir.Field(u64)
    lds_bytes = ir.Field(u64)


class Profiler(Observer):
    def __init__(self) -> None:
        self.profiles: list[KernelProfile] = []

    def watch(self, launch: Launch, arrays: Sequence[HostArray]) -> Watch:
        size = len(launch.kernel.instructions) * _Counts.dtype.itemsize
        return Watch(partial(self._finish, launch), thread_bytes=size)

    def before_instruction(self, site: Site) -> None:
        _Counts.element(site.thread_memory, site.number).executions += 1

    def before_access(self, site: Site, lanes: Lanes, access: Access, enabled: Bool, writes: bool) -> None:
        counts, moved = (
            _Counts.element(site.thread_memory, site.number),
            enabled.pack().count_ones() * access.size,
        )
        if access.space is Space.GLOBAL:
            counts.global_bytes += moved
        elif access.space is Space.LDS:
            counts.lds_bytes += moved

    def _finish(self, launch: Launch, memories: Sequence[NDArray[np.uint8]]) -> None:
        counts = np.stack([memory.view(_Counts.dtype) for memory in memories])
        mix: Counter[str] = Counter()
        for instruction, executions in zip(
            launch.kernel.instructions, counts["executions"].sum(0), strict=True
        ):
            mix[instruction.mnemonic] += int(executions)
        moved = (int(counts[space].sum()) for space in ("global_bytes", "lds_bytes"))
        self.profiles.append(KernelProfile(launch.kernel.name, +mix, *moved))
