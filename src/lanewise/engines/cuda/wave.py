"""The wave on an NVIDIA GPU: one warp, whose threads each keep a copy of the scalar registers."""

import math
from collections.abc import Callable, Iterator

from lanewise import ir
from lanewise.engines.cuda import accesses, barriers, warp
from lanewise.engines.cuda.analysis import Analysis, Fact
from lanewise.engines.cuda.context import ALIGNMENT, Context, Header, Shape
from lanewise.engines.cuda.lanes import Slot
from lanewise.engines.cuda.masks import Masks, halves_of
from lanewise.engines.cuda.matrix.unit import MatrixUnit
from lanewise.engines.cuda.passes import nans
from lanewise.engines.cuda.registers import Registers
from lanewise.engines.cuda.shared_memory import SharedLayout
from lanewise.engines.faults import Fault, FaultRecord
from lanewise.engines.grouping import GroupingWave
from lanewise.host.ptx import WARP_SIZE, special_register
from lanewise.ir import Bool, GlobalPointer, SharedPointer, Variable, u32, u64
from lanewise.isa.forms.registry import execute
from lanewise.isa.instruction import AGPR0_INDEX, Condition, File, Instruction, Operand, Unit
from lanewise.isa.kernel import Kernel
from lanewise.isa.meanings.memory.addressing import Lds
from lanewise.isa.wave import BarrierCounts, Lanes, Space
from lanewise.matrix import MatrixOp

# Backward jumps between two looks at the stop flag.
_POLL_INTERVAL = 1 << 12


class CudaWave(GroupingWave):
    def __init__(
        self,
        module: ir.Module,
        kernel: Kernel,
        analysis: Analysis,
        shape: Shape,
        layout: SharedLayout,
        context: Context,
    ) -> None:
        super().__init__(kernel.target, kernel.wave_size)
        self._analysis = analysis
        self._kernel, self._context, self._map = kernel, context, self._analysis.tiling.lane_map
        self.shape, self.lds_bytes, self._header = shape, context.lds_bytes, Header(context.buffer)
        self._numbers = {instruction: number for number, instruction in enumerate(kernel.instructions)}
        self._labels = {start: ir.Label() for start in kernel.blocks}

        position = special_register("tid.x").min(shape.threads(self.size) - 1)
        self.thread = position % WARP_SIZE
        self.index = position // WARP_SIZE
        self.lane_ids = [self._map.lane(self.thread, slot) for slot in self._map.slots]
        self.scratch = [ir.stack(shape.scratch_bytes) for _ in self._map.slots]
        self._scc, self._turns_left = Variable(Bool(False)), Variable(u32(_POLL_INTERVAL))
        self.registers = Registers(
            self._map.slots,
            layout.parked,
            SharedPointer.dynamic() + layout.barrier_bytes,
            position,
            shape.threads(self.size),
        )
        self.masks = Masks(kernel, self.registers, self.lane_ids)
        self._matrices = MatrixUnit(
            module, self._analysis.tiling, self.registers, self.thread, context.zero, self.flush
        )

        self.lds, self._barriers = SharedPointer.dynamic() + layout.lds_start, None
        if layout.barrier_bytes:
            signals = GlobalPointer.at(self._header.cluster_signals)
            self._barriers = barriers.Barriers(self, kernel, shape.waves(self.size), signals)

        self._block: int | None = None
        self._slots: list[Slot] = []
        self._facts: set[Fact] = set()
        self._loaded: set[Space] = set()
        self._stored: set[Space] = set()

    # The walk through the kernel

    def assume_launch(self) -> None:
        """Tell LLVM what the shape says of the registers that the wave started with."""
        descriptor = self._kernel.descriptor
        if math.prod(self.shape.block) % self.size == 0:
            self.write_wide(self.exec, u64(-1))
        first = sum(dwords for _, dwords in descriptor.user_sgprs)
        for dword in range(descriptor.preload_dwords):
            register = Operand(File.SCALAR, first + dword)
            self.write(
                register, self._argument(self.read(register), 4 * (descriptor.preload_offset_dwords + dword))
            )

    def _argument(self, value: u32, offset: int) -> u32:
        return value & -ALIGNMENT if offset in self.shape.aligned_arguments else value

    def begin_block(self, start: int) -> None:
        self._labels[start].place()
        self._block = start
        self._matrices.begin_block(start)
        self._facts = set(self._analysis.facts[start])
        if math.prod(self.shape.block) % self.size:
            self._facts.discard(Fact.EXEC_UNTOUCHED)
        self._loaded, self._stored = set(Space), set(Space)

    def emit(self, instruction: Instruction) -> None:
        effects = self._analysis.effects[instruction]
        if instruction.skippable:
            self._facts.discard(Fact.EXEC_UNTOUCHED)
        self._matrices.prepare(instruction, effects)

        # Lanes see each other's earlier accesses, as if they ran in step.
        if (effects.loads & self._stored | effects.stores & (self._loaded | self._stored)) - {Space.SCRATCH}:
            self._synchronise()
        self._loaded |= effects.loads
        self._stored |= effects.stores

        if self.masks.is_logic(instruction):
            self._mask_logic(instruction)
        elif (
            self._barriers
            and "barrier" in instruction.mnemonic
            and instruction.unit is not Unit.LDS
            and "wait" not in instruction.mnemonic
        ):
            self._synchronise()
            with self._barriers.locked():
                execute(self, instruction)
        elif instruction in self._analysis.tiling.row_loads:
            self._load_rows(instruction)
        else:
            execute(self, instruction)

        # Both slots' accesses are issued before either's result is used.
        if Fact.EXEC_UNTOUCHED in self._facts or instruction.unit in (Unit.VECTOR_MEMORY, Unit.LDS):
            self.flush()
        self._facts = self._analysis.facts_after(self._facts, instruction)
        self._matrices.conclude(effects)

    def go_to(self, start: int) -> None:
        self.flush()
        if (self._block, start) in self._analysis.closing_edges:
            self.count_turn()
        self._matrices.leave_block(start)
        ir.jump(self._labels[start])

    def _mask_logic(self, instruction: Instruction) -> None:
        for register in self._analysis.effects[instruction].reads:
            if register.file is File.SCALAR:  # This closes an open stretch that writes it.
                self.read(Operand(File.SCALAR, register.number))
        scc = self.masks.apply(instruction, self.read_scc(), lambda: execute(self, instruction))
        if scc is not None:
            self.write_scc(scc)

    def _load_rows(self, instruction: Instruction) -> None:
        self.flush()
        memory, places = Lds(self, instruction), []
        for slot in self._map.slots:
            lanes = Slot(self, slot, None)
            pointer, valid, low_bits = accesses.locate(lanes, memory.whole(lanes, 16)[0])
            places.append((pointer, valid & (low_bits == 0) & self.masks.bit(self.exec, slot)))
        execute(self, instruction)
        self.flush()
        self._matrices.note_rows(instruction, places)

    def _synchronise(self) -> None:
        self.flush()
        warp.synchronise()
        self._loaded, self._stored = set(), set()

    # Registers

    def result(self, value: u32) -> u32:
        """What the current instruction writes to a vector register."""
        is_unseen = (
            self.instruction in self._analysis.unseen_results and Fact.EXEC_UNTOUCHED not in self._facts
        )
        return nans.unseen(value) if is_unseen else value

    def registers_above(self, index: int) -> range:
        descriptor = self._kernel.descriptor
        agprs = descriptor.vgpr_count - descriptor.accum_offset
        is_agpr = agprs and index >= AGPR0_INDEX
        return range(index + 1, AGPR0_INDEX + agprs if is_agpr else descriptor.accum_offset)

    def load_scalar(self, register: Operand, dword: int) -> u32:
        return self.registers.scalar(register.index + dword).value

    def store_scalar(self, register: Operand, value: u32, dword: int) -> None:
        self.registers.scalar(register.index + dword).value = value
        self.masks.follow(register.index + dword)

    def read_scc(self) -> Bool:
        return self._scc.value

    def write_scc(self, value: Bool) -> None:
        self._scc.value = value

    def condition(self, which: Condition) -> Bool:
        if which is Condition.SCC:
            return self.read_scc()
        mask = self.vcc if which is Condition.VCCZ else self.exec
        self.read_wide(mask)
        return ~self.masks.any(mask)

    def load(
        self, address: u64, size: int, *, valid: Bool | None = None, coherent: bool = False
    ) -> list[u32]:
        dwords = [Variable(u32(0)) for _ in range(-(-size // 4))]
        with ir.when(Bool(True) if valid is None else valid):
            for number, dword in enumerate(dwords):
                (dword.value,) = accesses.load_aligned(
                    GlobalPointer.at(address + 4 * number), min(size, 4), coherent
                )
        offset = self._analysis.argument_offset(self.instruction, self._facts)
        if offset is None or size < 4:
            return [dword.value for dword in dwords]
        return [self._argument(dword.value, offset + 4 * number) for number, dword in enumerate(dwords)]

    def open_lanes(self, everyone: bool) -> list[Slot]:
        everyone |= Fact.EXEC_UNTOUCHED in self._facts
        self._slots = [
            Slot(self, number, None if everyone else self.masks.bit(self.exec, number))
            for number in self._map.slots
        ]
        return self._slots

    def close_lanes(self) -> dict[Operand, u64]:
        written = [slot.close() for slot in self._slots]
        for mask in written[0]:
            bits = [each[mask] for each in written]
            for dword, half in enumerate(halves_of(self._map.mask(self.lane_ids, bits))[: mask.dwords]):
                self.store_scalar(mask, half, dword)
            self.masks.set(mask.index, bits)
        return {}

    def read_lane(self, register: Operand, lane: u32, dword: int = 0) -> u32:
        self.flush()
        return self._map.fetch(self.registers.get(register.index + dword, 1), lane)

    def permute(self, register: Operand, source_lane: Callable[[Lanes], u32]) -> Operand:
        self.flush()
        moved = self.temporary(register.dwords)
        sources = [source_lane(lanes) for lanes in self.lanes(everyone=True)]
        self.flush()
        for dword in range(register.dwords):
            values = self.registers.get(register.index + dword, 1)
            self.registers.put(moved.index + dword, [self._map.fetch(values, source) for source in sources])
        return moved

    def matrix(self, op: MatrixOp, d: Operand, a: Operand, b: Operand, c: Operand, **extra: Operand) -> None:
        self.flush()
        self._matrices.multiply(self.instruction, op, {"a": a, "b": b, "c": c, "d": d, **extra})

    # Control

    def next_address(self) -> u64:
        return self._context.image_base + (self.instruction.address + self.instruction.size)

    def branch(self, taken: Bool) -> None:
        self.flush()
        assert self.instruction.destination is not None
        with ir.when(taken):
            self.go_to(self.instruction.destination)

    def jump(self, address: u64) -> None:
        self.flush()
        cases = {target: ir.Label() for target in sorted(self._kernel.indirect_targets & self._labels.keys())}
        elsewhere = ir.Label()
        ir.switch(address - self._context.image_base, cases, elsewhere)
        for target, label in cases.items():
            label.place()
            self.go_to(target)
        elsewhere.place()
        self.fail_if(Bool(True), Fault.JUMP, address)

    def repeat(self, count: u32) -> Iterator[u32]:
        self.flush()
        with ir.loop(count, unroll=False) as turn:
            yield turn.to(u32)
            self.flush()
            warp.synchronise()

    def count_turn(self) -> None:
        """Now and then, end the wave if the kernel was stopped."""
        self._turns_left.value -= 1
        with ir.when(self._turns_left.value == 0):
            self._turns_left.value = _POLL_INTERVAL
            with ir.when(warp.anywhere(self._header.stop != 0)):
                ir.leave()

    def end(self) -> None:
        self.flush()
        if self._barriers:
            self._barriers.leave()
        ir.leave()

    def signal_barrier(self) -> None:
        """With CUDA's barrier, the wait that follows stands for both."""
        if self._barriers:
            self._barriers.signal()

    def wait_at_barrier(self) -> None:
        self.flush()
        if self._barriers:
            self._barriers.wait()
        else:
            ir.call_void("llvm.nvvm.barrier.cta.sync.all", u32(0))
        self._loaded, self._stored = set(), set()

    def _counted(self) -> barriers.Barriers:
        assert self._barriers
        self.flush()
        return self._barriers

    def barrier_counts(self, named: u32 | None = None) -> BarrierCounts:
        if named is not None:
            self.refuse_if(named > self.named_barrier_count())
        return self._counted().counts(named)

    def set_barrier_counts(self, named: u32, counts: BarrierCounts) -> None:
        self._counted().set_counts(named, counts)

    def join_barrier(self, named: u32) -> u32:
        return self._counted().join(named)

    def named_barrier_count(self) -> u32:
        return u32(self._kernel.descriptor.named_barriers)

    def wait_at_named_barrier(self) -> None:
        self._counted().wait_at_named()

    def signal_cluster_barrier(self) -> None:
        self._counted().signal_cluster()

    def wait_at_cluster_barrier(self) -> None:
        self._counted().wait_at_cluster()

    def fence(self) -> None:
        self._synchronise()
        warp.fence("sys")

    def wait_for_stores(self) -> None:
        """It comes before each barrier on RDNA, and a GPU's fence is slow. Without stores, loads are left."""
        if Fact.NO_GLOBAL_STORE not in self._facts:
            self.fence()
        elif self._analysis.signals_through_memory:
            self._synchronise()
            warp.fence("cta")

    def pause(self) -> None:
        """The GPU's own scheduler is fair to the warps that it holds."""

    def nanoseconds(self) -> u64:
        return ir.call("llvm.nvvm.read.ptx.sreg.globaltimer", u64)

    def fail_if(self, failed: Bool, fault: Fault, address: u64, size: int = 0, lane: u32 | int = 0) -> None:
        """Record the fault and leave. A real trap would take the CUDA context with it."""
        header = self._header
        with ir.when(failed):
            with ir.when((header.pointer + Header.stop.offset).atomic("xchg", u32(1)) == 0):
                number = u32(self._numbers.get(self.instruction, 0))
                FaultRecord(GlobalPointer.at(header.fault)).fill(
                    fault, number, self._context.workgroup, self.index, lane, address, size
                )
            ir.leave()
