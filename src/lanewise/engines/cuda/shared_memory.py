"""A block's shared memory: any barriers' state, then any accumulators that find no register, then the LDS."""

from collections import Counter
from typing import NamedTuple

from lanewise.engines.cuda import barriers, dataflow
from lanewise.engines.cuda.analysis import Analysis
from lanewise.engines.cuda.context import Shape
from lanewise.host.ptx import WARP_SIZE
from lanewise.isa.instruction import File
from lanewise.isa.kernel import Kernel

_THREAD_REGISTERS, _MULTIPROCESSOR_REGISTERS = 255, 1 << 16
# For operands, addresses and data on its way.
_WORKING_REGISTERS = 128
_GROUP = 4


class SharedLayout(NamedTuple):
    barrier_bytes: int
    parked: list[int]
    lds_start: int

    @classmethod
    def of(cls, kernel: Kernel, analysis: Analysis, shape: Shape) -> "SharedLayout":
        barrier_bytes = barriers.state_bytes(kernel)
        spare_bytes = 0 if shape.lds_bytes is None else shape.shared_limit - shape.lds_bytes - barrier_bytes
        parked = _to_park(kernel, analysis, shape, max(spare_bytes, 0))
        return cls(
            barrier_bytes,
            parked,
            barrier_bytes + 4 * len(parked) * kernel.wave_size * shape.waves(kernel.wave_size),
        )


def register_limit(threads: int) -> int:
    return min(_THREAD_REGISTERS, _MULTIPROCESSOR_REGISTERS // threads)


def _to_park(kernel: Kernel, analysis: Analysis, shape: Shape, spare_bytes: int) -> list[int]:
    """The assembler would spill to local memory, which is fast only while the first-level cache holds it."""
    threads, slots = shape.threads(kernel.wave_size), kernel.wave_size // WARP_SIZE
    uses, sums = Counter[int](), set[int]()
    for start in dataflow.blocks_in_loops(kernel):
        for instruction in kernel.blocks[start].instructions:
            found = analysis.effects[instruction]
            uses.update(each.number for each in (*found.reads, *found.writes) if each.file is File.VECTOR)
            if found.matrix:
                sums.update(each.number for each in found.writes)
    limit = register_limit(threads)
    if len(sums) * slots <= limit:
        return []
    groups = [range(first, first + _GROUP) for first in sorted(sums) if first % _GROUP == 0]
    groups.sort(key=lambda group: sum(uses[index] for index in group))
    excess = len(sums) * slots - max(limit - _WORKING_REGISTERS, 0)
    count = min(excess, spare_bytes // (4 * threads)) // (_GROUP * slots)
    return [index for group in groups[:count] for index in group]
