"""The wave on a CPU: registers in memory, and a function that returns the next step."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from lanewise import ir
from lanewise.engines.cpu import accesses, barrier, named_barriers
from lanewise.engines.cpu.lanes import LaneLoop
from lanewise.engines.cpu.observer import Observer, Site
from lanewise.engines.cpu.state import (
    LaunchState,
    Step,
    WaveState,
    WaveStatus,
    WorkgroupState,
    vector_offset,
)
from lanewise.engines.faults import Fault, FaultRecord
from lanewise.engines.grouping import GroupingWave
from lanewise.ir import Bool, Pointer, i32, i64, select, u32, u64
from lanewise.isa.instruction import VCC_INDEX, Instruction, Operand
from lanewise.isa.wave import VECTOR_REGISTER_COUNT, BarrierCounts, Lanes, require_shift
from lanewise.targets import Target

if TYPE_CHECKING:
    from lanewise.matrix import MatrixOp

_CLOCK_MONOTONIC = 1


class Variant(NamedTuple):
    """What a handler's code depends on, apart from its instructions."""

    target: Target
    wave_size: int
    exact: bool
    observers: tuple[Observer, ...]


class CpuWave(GroupingWave):
    def __init__(self, variant: Variant, state: Pointer) -> None:
        super().__init__(variant.target, variant.wave_size)
        self.variant = variant
        self.state = WaveState(state)
        self.workgroup = WorkgroupState(self.state.workgroup)
        self.launch = LaunchState(self.workgroup.launch)
        self.step = Step(Pointer(0))
        self._scalars: dict[int, u32] = {}
        self._scc: Bool | None = None
        self._next: Pointer | None = None
        self._paused = False

    def begin_step(self, instruction: Instruction, step: Step) -> None:
        self.begin(instruction)
        self.step = step
        for observer, site in self.sites():
            observer.before_instruction(site)

    @property
    def number(self) -> u32:
        """The current instruction's place in `Kernel.instructions`."""
        return self.step.index

    def sites(self) -> Iterator[tuple[Observer, Site]]:
        for number, observer in enumerate(self.variant.observers):
            yield observer, Site(self, number)

    def finish(self) -> Pointer:
        """The handler's result."""
        self.flush()
        if self._paused:
            self._stop(WaveStatus.PAUSED)
        return self.step.next if self._next is None else self._next

    # Scalar registers

    def load_scalar(self, register: Operand, dword: int) -> u32:
        if register.slot is not None:
            value = self._scalar_place(register, dword).load(u32, align=4)
            return (
                value | (self.step.constants + (8 * register.slot + 4 * dword)).load(u32)
                if dword < 2
                else value
            )
        index = register.index + dword
        if index not in self._scalars:
            self._scalars[index] = self._scalar_place(register, dword).load(u32, align=4)
        return self._scalars[index]

    def store_scalar(self, register: Operand, value: u32, dword: int) -> None:
        self._scalar_place(register, dword).store(value, align=4)
        if register.slot is None:
            self._scalars[register.index + dword] = value
        else:
            self._scalars.clear()

    def read_indexed(self, register: Operand, shift: u32, dword: int = 0) -> u32:
        self.flush()
        index = self._index(register) + shift.to(i64) + dword
        return (self.state.scalars + 4 * select(index < VCC_INDEX, index, 0)).load(u32, align=4)

    def write_indexed(self, register: Operand, shift: u32, value: u32, dword: int = 0) -> None:
        self.flush()
        index = self._index(register) + shift.to(i64) + dword
        with ir.when(index < VCC_INDEX):
            (self.state.scalars + 4 * index).store(value, align=4)
        self._scalars.clear()

    def _scalar_place(self, register: Operand, dword: int) -> Pointer:
        return self.state.scalars + self._index(register) * 4 + 4 * dword

    def _index(self, register: Operand) -> i64:
        if register.slot is None:
            return i64(register.index)
        return (self.step.registers + 4 * register.slot).load(u32, align=4).to(i64)

    def read_scc(self) -> Bool:
        return self.state.scc != 0 if self._scc is None else self._scc

    def write_scc(self, value: Bool) -> None:
        self._scc = value
        self.state.scc = value.to(u32)

    def load(
        self, address: u64, size: int, *, valid: Bool | None = None, coherent: bool = False
    ) -> list[u32]:
        self.flush()
        if coherent:
            self.pause()
        return accesses.scalar_load(self, address, size, valid)

    # Vector registers

    def register_row(self, register: Operand, dword: int = 0, shift: u32 | None = None) -> Pointer:
        """Where lane 0 of a vector register is."""
        require_shift(register, shift)
        index = self._index(register)
        if shift is not None:
            index = (index + shift.to(i64)).min(VECTOR_REGISTER_COUNT)
        return (
            self.state.pointer + index * (4 * self.size) + (vector_offset(self.size) + 4 * self.size * dword)
        )

    def open_lanes(self, everyone: bool) -> list[LaneLoop]:
        self._loop = LaneLoop(self, None if everyone else self.read_wide(self.exec))
        return [self._loop]

    def close_lanes(self) -> dict[Operand, u64]:
        return self._loop.close()

    def read_lane(self, register: Operand, lane: u32, dword: int = 0) -> u32:
        self.flush()
        return (self.register_row(register, dword) + 4 * (lane & self.size - 1)).load(u32, align=4)

    def permute(self, register: Operand, source_lane: Callable[[Lanes], u32]) -> Operand:
        self.flush()
        moved = self.temporary(register.dwords)
        rows = [self.register_row(register, dword) for dword in range(register.dwords)]
        for lanes in self.lanes(everyone=True):
            offsets = accesses.elements(4 * (source_lane(lanes) & self.size - 1).splat(lanes.id.width))
            for dword, row in enumerate(rows):
                lanes.write(moved, ir.concatenate([(row + offset).load(u32) for offset in offsets]), dword)
        self.flush()
        return moved

    def matrix(
        self, op: "MatrixOp", d: Operand, a: Operand, b: Operand, c: Operand, **extra: Operand
    ) -> None:
        from lanewise.matrix.native import emit_multiply

        self.flush()
        rows = {name: self.register_row(operand) for name, operand in extra.items()}
        emit_multiply(
            op, *map(self.register_row, (d, a, b, c)), exact=self.variant.exact, staged=None, **rows
        )

    # Control

    def next_address(self) -> u64:
        return self.launch.image_base + self.step.next_address

    def branch(self, taken: Bool) -> None:
        self._next = select(taken, self.step.taken, self.step.next)

    def jump(self, address: u64) -> None:
        self.flush()
        offset = address - self.launch.image_base
        self.fail_if((offset >= self.launch.jump_limit) | (offset & 3 != 0), Fault.JUMP, address)
        self._next = (self.launch.jump_steps + 2 * offset).load(Pointer)
        self.fail_if(self._next.address == 0, Fault.JUMP, address)

    def end(self) -> None:
        self.flush()
        barrier.leave(self.workgroup, self.state)
        if self.target.has_clusters:
            named_barriers.leave_cluster(self.workgroup, self.launch)
        self._stop(WaveStatus.ENDED)

    def signal_barrier(self) -> None:
        self.flush()
        barrier.signal(self.workgroup, self.state)

    def wait_at_barrier(self) -> None:
        self.flush()
        self._stop(WaveStatus.AT_BARRIER)

    def repeat(self, count: u32) -> Iterator[u32]:
        self.flush()
        with ir.loop(count, unroll=False) as turn:
            yield turn.to(u32)
            self.flush()

    def barrier_counts(self, named: u32 | None = None) -> BarrierCounts:
        if named is None:
            return BarrierCounts(self.workgroup.live_waves, self.workgroup.signalled_waves)
        self.refuse_if(named > self.launch.named_barrier_count)
        return named_barriers.counts(self.workgroup, named)

    def set_barrier_counts(self, named: u32, counts: BarrierCounts) -> None:
        self.flush()
        named_barriers.set_counts(self.workgroup, self.launch, named, counts)

    def join_barrier(self, named: u32) -> u32:
        before = self.state.joined_barrier
        self.state.joined_barrier, self.state.named_barrier_opened = named, 0
        return before

    def named_barrier_count(self) -> u32:
        return self.launch.named_barrier_count

    def wait_at_named_barrier(self) -> None:
        self.flush()
        is_open = (self.state.named_barrier_opened != 0) | (self.state.joined_barrier == 0)
        self._retry_unless(is_open, WaveStatus.AT_NAMED_BARRIER)
        self.state.named_barrier_opened = 0

    def signal_cluster_barrier(self) -> None:
        self.flush()
        named_barriers.signal_cluster(self.workgroup, self.launch)

    def wait_at_cluster_barrier(self) -> None:
        self.flush()
        self._retry_unless(
            named_barriers.cluster_is_open(self.workgroup, self.launch, self.state), WaveStatus.PAUSED
        )
        self.state.cluster_waits += 1

    def _retry_unless(self, ready: Bool, status: WaveStatus) -> None:
        with ir.when(~ready):
            self.state.status, self.state.resume = status, self.step.pointer
            ir.leave(Pointer(0))

    def fence(self) -> None:
        self.flush()
        ir.fence()

    def pause(self) -> None:
        self._paused = True

    def nanoseconds(self) -> u64:
        time = ir.stack(16)
        ir.call("clock_gettime", i32, i32(_CLOCK_MONOTONIC), time)
        return time.load(u64) * 1_000_000_000 + (time + 8).load(u64)

    def fail_if(self, failed: Bool, fault: Fault, address: u64, size: int = 0, lane: u32 | int = 0) -> None:
        with ir.when(failed, likely=False):
            ids = [(self.workgroup.id + 4 * axis).load(u32) for axis in range(3)]
            record = FaultRecord(self.workgroup.fault)
            record.fill(fault, self.number, ids, self.state.index, lane, address, size)
            self._stop(WaveStatus.FAULTED)

    def _stop(self, status: WaveStatus) -> None:
        self.state.status = status
        self.state.resume = self.step.next
        ir.leave(Pointer(0))
