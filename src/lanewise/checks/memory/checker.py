"""The memory checkers as the engine sees them: one observer, which sets each launch up."""

import functools
import itertools
import warnings
import weakref
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise.checks.findings import Findings
from lanewise.checks.memory import accesses, notes, ordering, races
from lanewise.checks.memory.flows import REGISTER_COUNT, FlowRequest, Flows
from lanewise.checks.memory.marks import SCAN_BYTES, device_marks
from lanewise.checks.memory.plans import Plans
from lanewise.checks.memory.regions import ImageMap, Regions, map_image
from lanewise.checks.memory.state import LOG_ROOM, MAX_WAVES, Clock, Entry, Habit, Own, Part, Shared, Visit
from lanewise.checks.memory.supervisor import Supervisor, supervisor
from lanewise.checks.memory.traces import compile_traces
from lanewise.checks.memory.twins import FirstRead
from lanewise.checks.memory.wording import Reporter
from lanewise.engines.allocations import Allocation, Memory
from lanewise.engines.cpu.arena import reserve
from lanewise.engines.cpu.observer import Observer, Supervision, Watch
from lanewise.engines.cpu.state import aligned, wave_bytes
from lanewise.engines.cpu.wave import Variant
from lanewise.engines.protocol import HostArray
from lanewise.host.arrays import address_of
from lanewise.isa.code_object import CodeObject
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch

REMEMBERED_FREES = 1 << 16

_freed: deque[Allocation] = deque(maxlen=REMEMBERED_FREES)


class _Known(NamedTuple):
    plans: Plans
    flows: Flows
    image: ImageMap
    supervisor: Supervisor


class MemoryChecker(Observer):
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._kernels: weakref.WeakKeyDictionary[Kernel, _Known] = weakref.WeakKeyDictionary()
        self._images: weakref.WeakKeyDictionary[CodeObject, ImageMap] = weakref.WeakKeyDictionary()
        self._marks = device_marks()

    def allocated(self, allocation: Allocation) -> None:
        if allocation.kind is Memory.DEVICE:
            self._marks.undefine(allocation)

    def freed(self, allocation: Allocation) -> None:
        self._marks.define(allocation.address, allocation.size + allocation.slack)
        _freed.append(allocation)

    def written(self, address: int, size: int) -> None:
        self._marks.define(address, size)

    def supervision(self, kernel: Kernel, variant: Variant, number: int) -> Supervision:
        if kernel.code_object not in self._images:
            self._images[kernel.code_object] = map_image(kernel.code_object)
        image = self._images[kernel.code_object]
        fresh = _Known(Plans(kernel, variant), Flows(kernel, variant), image, supervisor(number))
        known = self._kernels.setdefault(kernel, fresh)
        traces = functools.partial(compile_traces, variant, known.plans, number)
        return Supervision(known.supervisor.handler, known.plans.supervised, traces)

    def watch(self, launch: Launch, arrays: Sequence[HostArray]) -> Watch:
        kernel = launch.kernel
        plans, flows, image, native = self._kernels[kernel]
        regions, request = Regions(launch, arrays, image), FlowRequest(flows, kernel)
        cell_count = min(regions.line_count * races.CELLS_PER_LINE, races.MOST_CELLS)
        releasing = min(launch.workgroup_count, ordering.RELEASING_WORKGROUPS)
        cells = reserve(cell_count * races.Cell.dtype.itemsize, dense=regions.are_dense)
        *starts, table_bytes = _offsets(
            races.STORING_SLOTS * races.STORING_SLOT_BYTES,
            ordering.GLOBAL_FLAGS * ordering.Flag.dtype.itemsize,
            releasing * ordering.releases_bytes(launch.waves_per_workgroup),
        )
        tables = reserve(table_bytes)
        storing, flags, releases = (address_of(tables) + start for start in starts)
        layout = _Layout(launch, plans.habits)
        shared = Shared.make(
            plans=address_of(plans.rows),
            flows=request.address,
            supervisor=native.handler,
            vouchers=native.vouchers,
            regions=address_of(regions.rows),
            region_count=len(regions.rows),
            kernarg_bytes=arrays[0].size,
            marks_distance=self._marks.distance,
            flags=flags,
            releases=releases,
            storing=storing,
            parts=layout.parts,
            local_bytes=layout.local_bytes,
            local_cells=layout.local_cells,
            lines_offset=layout.lines_offset,
            flags_offset=layout.flags_offset,
            barriers_offset=layout.barriers_offset,
            habits=plans.habits,
            wave_size=kernel.wave_size,
            threads=launch.threads_per_workgroup,
            pool=[(address_of(cells), cell_count, 0)],
        )
        in_use = [regions, cells, tables]

        def finish(memories: Sequence[NDArray[np.uint8]]) -> None:
            in_use.clear()
            if found := notes.gather(memories):
                Reporter(self._findings, launch, arrays, image, _freed).report(found)
            if shared["pool"]["used"][0] > cell_count:
                message = f"{kernel.plain_name} scatters over too much memory for every race to be found."
                warnings.warn(message, RuntimeWarning, stacklevel=1)
            if request.errors:
                raise request.errors[0]

        thread_bytes = notes.notes_bytes(len(kernel.instructions))
        return Watch(
            finish, shared, thread_bytes, layout.cleared_bytes, Own.dtype.itemsize, layout.spare_bytes
        )


class _Layout:
    """Of a workgroup's memories."""

    def __init__(self, launch: Launch, habits: Habit) -> None:
        kernel, waves = launch.kernel, launch.waves_per_workgroup
        lines = -(-launch.lds_bytes // races.LINE_BYTES)
        listens = habits & (Habit.LISTENS_IN_LDS | Habit.LISTENS_GLOBALLY)
        _, self.lines_offset, self.flags_offset, self.barriers_offset, self.cleared_bytes = _offsets(
            Visit.dtype.itemsize,
            lines * races.Line.dtype.itemsize,
            Clock.dtype.itemsize * (ordering.LOCAL_FLAGS if listens else 0),
            Clock.dtype.itemsize
            * (ordering.named_barrier_clocks(waves) if habits & Habit.NAMES_BARRIERS else 0),
        )
        self.local_bytes = launch.lds_bytes + waves * kernel.wave_size * launch.scratch_bytes
        self.local_cells = lines * races.CELLS_PER_LINE
        sizes = {
            Part.REGIONS: 4 * accesses.CACHED_REGIONS,
            Part.CELLS: self.local_cells * races.Cell.dtype.itemsize,
            Part.REGISTER_ORIGINS: waves * 4 * REGISTER_COUNT,
            Part.FIRST_READS: len(kernel.instructions) * MAX_WAVES * FirstRead.dtype.itemsize,
            Part.TWINS: waves * wave_bytes(kernel.wave_size),
            **dict.fromkeys((Part.LOG, Part.TWIN_LOG), LOG_ROOM * Entry.dtype.itemsize),
            **dict.fromkeys((Part.MARKS, Part.DELTAS, Part.ORIGINS), self.local_bytes + SCAN_BYTES),
        }
        *self.parts, self.spare_bytes = _offsets(*(sizes[part] for part in Part))


def _offsets(*sizes: int) -> list[int]:
    """Where each starts, and where the last ends."""
    return [0, *itertools.accumulate(map(aligned, sizes))]
