"""Which loads may be outstanding where their registers are used, along any path through a kernel.

A compiler leaves none, so its code usually runs unwatched.
"""

import functools
import heapq
from typing import NamedTuple

from lanewise.checks import registers
from lanewise.checks.waits import queues
from lanewise.checks.waits.queues import Queue
from lanewise.isa.instruction import Flow, Instruction, Unit
from lanewise.isa.kernel import Block, Kernel

# An access to LDS counts as the load of one more register, which a barrier reads.
_LDS = registers.END
# Indirect calls and jumps meet at these addresses, past all code, and are not each joined to every target.
_CALLS, _JUMPS = 1 << 64, 1 << 65
_Load = tuple[int, Queue]
_Outstanding = dict[_Load, int]
"""The fewest operations that may have followed each in its queue."""


class Suspect(NamedTuple):
    use: int
    load: int
    queue: Queue
    register: str
    reads: bool


def find(kernel: Kernel) -> tuple[list[Suspect], bool]:
    """Each use's youngest load comes first. The flag says if a barrier may overtake an LDS access."""
    flow = _Flow(kernel)
    flow.solve()
    suspects, overtakes = [], False
    for (use, (load, queue)), (_, clash) in sorted(flow.clashes.items(), key=lambda item: item[1]):
        if clash & _LDS:
            overtakes = True
            continue
        read, written = flow.really_used(use)
        if clash := clash & (read | written):
            name = registers.first_name(clash & read or clash, kernel)
            suspects.append(Suspect(use, load, queue, name, bool(clash & read)))
    return suspects, overtakes


def _successors(block: Block) -> tuple[int, ...]:
    """A call comes back only through its callee."""
    last = block.instructions[-1]
    if last.flow is Flow.CALL:
        return (_CALLS if last.destination is None else last.destination,)
    return (_JUMPS,) if last.flow is Flow.INDIRECT else block.successors


class _Flow:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._generation = kernel, kernel.target.generation
        self._index_at = {each.address: index for index, each in enumerate(kernel.instructions)}
        self._capacities = {
            q: queues.capacity(q, self._generation) for q in queues.counters(self._generation)
        }
        self.really_used = functools.cache(lambda at: registers.really_used(kernel, kernel.instructions[at]))
        self._filled: dict[int, int] = {}
        self.clashes: dict[tuple[int, _Load], tuple[int, int]] = {}
        """By use and load: the operations between them, and the registers."""

    def solve(self) -> None:
        kernel, blocks = self._kernel, self._kernel.blocks
        return_sites = {each.address + each.size for each in kernel.instructions if each.flow is Flow.CALL}
        hubs = {_CALLS: kernel.indirect_targets - return_sites, _JUMPS: kernel.indirect_targets}
        at_start: dict[int, _Outstanding] = {kernel.entry: {}}
        pending, queued = [kernel.entry], {kernel.entry}
        while pending:
            queued.remove(start := heapq.heappop(pending))
            if start in hubs:
                after, successors = at_start[start], tuple(hubs[start])
            else:
                block = blocks[start]
                after = self._through(self._index_at[start], block.instructions, dict(at_start[start]))
                successors = _successors(block)
            for successor in successors:
                is_new = successor not in at_start
                known = at_start.setdefault(successor, {})
                worse = {load: n for load, n in after.items() if n < known.get(load, queues.UNBOUNDED)}
                known.update(worse)
                if (is_new or worse) and successor not in queued:
                    queued.add(successor)
                    heapq.heappush(pending, successor)

    def _through(self, first: int, block: tuple[Instruction, ...], state: _Outstanding) -> _Outstanding:
        awaited = self._registers(state)
        for index, instruction in enumerate(block, first):
            if awaited:
                written, read = registers.results(instruction), registers.sources(instruction)
                if instruction.unit is Unit.CONTROL and queues.signals_workgroup(instruction):
                    read |= _LDS
                if awaited & (read | written):
                    self._note_clashes(index, instruction, read, written, state)
            if instruction.counters:
                awaited |= self._issue(index, instruction, state)
            elif state and (left := queues.drained(instruction, self._generation)):
                state = {load: n for load, n in state.items() if n < left.get(load[1], queues.UNBOUNDED)}
                awaited = self._registers(state)
        return state

    def _registers(self, state: _Outstanding) -> int:
        union = 0
        for index, _ in state:
            union |= self._filled[index]
        return union

    def _note_clashes(
        self, index: int, instruction: Instruction, read: int, written: int, state: _Outstanding
    ) -> None:
        own = queues.entered(instruction)
        for load, younger in list(state.items()):
            follows = own == [load[1]] and self._fills_in_order(load[1])
            if clash := self._filled[load[0]] & (read if follows else read | written):
                self.clashes[index, load] = (younger, clash)
                if clash != _LDS and self.really_used(index)[0] & clash:
                    del state[load]  # If it is outstanding here, it is reported here.

    def _fills_in_order(self, queue: Queue) -> bool:
        """LLVM's hasVmemWriteVgprInOrder: on gfx12 only the counter keeps the order of vector loads."""
        return queue is Queue.LDS or (queue is Queue.MEMORY and self._generation < 12)

    def _issue(self, index: int, instruction: Instruction, state: _Outstanding) -> int:
        is_flat = queues.is_flat(instruction)
        may_reach_lds = (is_flat or instruction.unit is Unit.LDS) and "permute" not in instruction.mnemonic
        filled = self._filled[index] = registers.results(instruction) | _LDS * may_reach_lds
        for queue in queues.entered(instruction):
            if queue is not Queue.SCALAR and (not is_flat or queues.flat_keeps_order(self._generation)):
                for load in [load for load in state if load[1] is queue]:
                    state[load] += 1
                    if state[load] >= self._capacities[queue]:
                        del state[load]
            if filled and (queue is Queue.LDS or filled != _LDS):
                state[index, queue] = 0
        return filled
