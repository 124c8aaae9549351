"""`missing-wait`: a register, or a place in LDS, is used before the load that fills it was waited for."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lanewise.checks.findings import Findings, Kind, Sighting, Who
from lanewise.checks.waits import counting, lds, queues, suspects
from lanewise.checks.waits.counting import NO_REGISTER, Event, WaveWaits
from lanewise.checks.waits.queues import Queue
from lanewise.checks.waits.suspects import Suspect
from lanewise.engines.cpu.observer import Observer, Probe, Site, Watch
from lanewise.engines.protocol import HostArray
from lanewise.ir import Bool
from lanewise.isa.instruction import Instruction
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch
from lanewise.isa.waits import spell_wait
from lanewise.isa.wave import Access, Lanes, Space

_WHY_A_BARRIER_IS_NOT_ENOUGH = (
    "\n  A bare barrier does not wait for LDS, and LLVM 22 and earlier can drop a fence's wait in a loop."
)


class WaitChecker(Observer):
    """This class watches registers. `for_kernel` gives it its suspects."""

    def __init__(self, findings: Findings, suspected: Sequence[Suspect] = ()) -> None:
        self._findings, self._suspects = findings, suspected
        loads = dict.fromkeys((suspect.load, suspect.queue) for suspect in suspected)
        self._slots = {load: slot for slot, load in enumerate(loads, 1)}

    def for_kernel(self, kernel: Kernel) -> Observer | None:
        suspected, barrier_overtakes = suspects.find(kernel)
        if barrier_overtakes or any(map(queues.copies_lds, kernel.instructions)):
            return _LdsWaitChecker(self._findings, suspected)
        return WaitChecker(self._findings, suspected) if suspected else None

    def probes(self, kernel: Kernel) -> Iterator[Probe]:
        generation = kernel.target.generation
        for row, (use, load, queue, *_) in enumerate(self._suspects, len(kernel.instructions)):
            yield Probe(use, counting.use, Event.make(queue=queue, slot=self._slots[load, queue], row=row))
        for index, instruction in enumerate(kernel.instructions):
            for queue, count in queues.drained(instruction, generation).items():
                yield Probe(index, counting.wait, Event.make(queue=queue, count=count))
            for queue in queues.entered(instruction):
                slot, capacity = self._slots.get((index, queue), 0), queues.capacity(queue, generation)
                flat = _flat_fields(instruction, generation) if queues.is_flat(instruction) else {}
                event = Event.make(queue=queue, count=capacity, slot=slot, **flat)
                yield Probe(index, counting.issue_flat if flat else counting.issue, event)

    def watch(self, launch: Launch, arrays: Sequence[HostArray]) -> Watch:
        """The sightings have a row for each instruction's accesses to LDS, and then one for each suspect."""
        rows = len(launch.kernel.instructions) + len(self._suspects)
        return Watch(
            partial(self._finish, launch.kernel),
            thread_bytes=rows * Sighting.dtype.itemsize,
            wave_bytes=WaveWaits.dtype.itemsize + 8 * (len(self._slots) + 1),
        )

    def _finish(self, kernel: Kernel, memories: Sequence[NDArray[np.uint8]]) -> None:
        for row, who, (younger, *details) in Sighting.gather(memories):
            if row < len(kernel.instructions):
                self._report_lds(kernel, kernel.instructions[row], who, younger, *details)
            else:
                self._report_register(kernel, self._suspects[row - len(kernel.instructions)], who, younger)

    def _report_register(self, kernel: Kernel, suspect: Suspect, who: Who, younger: int) -> None:
        remedy = _remedy(kernel, suspect.queue, 0 if suspect.queue is Queue.SCALAR else younger)
        message = (
            f"{suspect.register} is {'read' if suspect.reads else 'overwritten'} before its load was waited "
            f"for. Put {remedy} before this instruction."
        )
        use, load = kernel.instructions[suspect.use], kernel.instructions[suspect.load]
        self._findings.add(Kind.MISSING_WAIT, kernel, use, who._replace(lane=None), message, [("load", load)])

    def _report_lds(self, kernel: Kernel, use: Instruction, who: Who, younger: int, *details: int) -> None:
        index, owner, offset, writes = details
        earlier = kernel.instructions[index]
        if is_copy := queues.copies_lds(earlier):
            noun = "store" if queues.stores(earlier) else "load"
        else:
            noun = "write" if "data" in earlier.operands else "read"
        remedy = _remedy(kernel, queues.entered(earlier)[-1], younger)
        message = f"LDS at byte {offset} is {'overwritten' if writes else 'read'} before "
        if owner == who.wave:
            message += f"its {noun} was waited for. Put {remedy} before this instruction."
        else:
            message += f"wave {owner} waited for its {noun}. That wave needs {remedy} before the barrier."
            message += "" if is_copy else _WHY_A_BARRIER_IS_NOT_ENOUGH
        self._findings.add(Kind.MISSING_WAIT, kernel, use, who, message, [(noun, earlier)])


class _LdsWaitChecker(WaitChecker):
    def probes(self, kernel: Kernel) -> Iterator[Probe]:
        yield from super().probes(kernel)
        nothing = Event.make()
        for index, instruction in enumerate(kernel.instructions):
            if queues.signals_workgroup(instruction):
                yield Probe(index, lds.signal, nothing)
            elif instruction.mnemonic.startswith("s_barrier_signal"):
                yield Probe(index, lds.vouch, nothing)
            if queues.awaits_workgroup(instruction):
                yield Probe(index, lds.pass_barrier, nothing)

    def watch(self, launch: Launch, arrays: Sequence[HostArray]) -> Watch:
        return super().watch(launch, arrays)._replace(workgroup_bytes=lds.shadow_bytes(launch.lds_bytes))

    def before_access(self, site: Site, lanes: Lanes, access: Access, enabled: Bool, writes: bool) -> None:
        if access.space is Space.LDS:
            lds.observe(site, lanes, access, enabled, writes)


def _flat_fields(instruction: Instruction, generation: int) -> dict[str, int]:
    scalar = instruction.operands.get("saddr")
    return {
        "vector_address": instruction.operands["vaddr"].index + 1,
        "scalar_address": scalar.index + 1 if scalar else NO_REGISTER,
        "always_counts": queues.flat_keeps_order(generation),
    }


def _remedy(kernel: Kernel, queue: Queue, count: int) -> str:
    generation = kernel.target.generation
    return f"`{spell_wait(queues.counters(generation)[queue], count, generation)}`"
