"""The wave on an NVIDIA GPU: one warp, whose threads each keep a copy of the scalar registers."""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

from lanewise import ir
from lanewise.engines.cuda import accesses, tensor_cores
from lanewise.engines.cuda.analysis import Analysis, Tile
from lanewise.engines.cuda.fragments import rearrange
from lanewise.engines.cuda.lanes import Slot
from lanewise.engines.faults import Fault, FaultRecord
from lanewise.engines.grouping import GroupingWave
from lanewise.host import ptx
from lanewise.ir import Bool, Fragment, GlobalPointer, Variable, u32, u64
from lanewise.isa.effects import registers_of
from lanewise.isa.instruction import AGPR0_INDEX, File, Instruction, Operand, Unit
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch
from lanewise.isa.wave import Lanes, Space
from lanewise.matrix import MatrixOp

# Backward jumps between two looks at the stop flag.
_POLL_INTERVAL = 1 << 12


class Shape(NamedTuple):
    """What a translation takes from the launch as constants."""

    block: tuple[int, int, int]
    scratch_bytes: int
    has_dynamic_lds: bool

    @classmethod
    def of(cls, launch: Launch) -> "Shape":
        return cls(launch.block, launch.scratch_bytes, launch.dynamic_lds_bytes > 0)

    def threads(self, wave_size: int) -> int:
        """In the CUDA block that stands for a workgroup."""
        return -(-math.prod(self.block) // wave_size) * ptx.WARP_SIZE


class Status(ir.Struct):
    stop = ir.Field(u32, volatile=True)
    """Set by the host, or by the first wave to fault."""
    fault = ir.Array(FaultRecord, 1)


class Context(NamedTuple):
    """What a translation takes from the launch at run time."""

    status: Status
    image_base: u64
    lds_bytes: u32
    workgroup: tuple[u32, u32, u32]


class CudaWave(GroupingWave):
    def __init__(self, kernel: Kernel, analysis: Analysis, shape: Shape, context: Context) -> None:
        super().__init__(kernel.target, kernel.wave_size)
        self.shape, self.lds_bytes = shape, context.lds_bytes
        self._kernel, self._analysis, self._context, self._map = kernel, analysis, context, analysis.lane_map
        self._numbers = {instruction: number for number, instruction in enumerate(kernel.instructions)}
        self._labels = {start: ir.Label() for start in kernel.blocks}

        # The bound lets LLVM prove that most LDS addresses are in range.
        position = ptx.special_register("tid.x") % (1 << (shape.threads(self.size) - 1).bit_length())
        self.index, self._thread = position // ptx.WARP_SIZE, position % ptx.WARP_SIZE
        self.lane_ids = [self._map.lane(self._thread, slot) for slot in self._map.slots]
        self.scratch = [ir.stack(shape.scratch_bytes) for _ in self._map.slots]
        self._scc, self._backward_jumps = Variable(Bool(False)), Variable(u32(0))
        self._initial = Fragment().place()
        self._variables: dict[tuple[File, int, int], Variable[u32]] = {}

        self._slots: list[Slot] = []
        self._tiles: set[Tile] = set()
        self._exec_is_full = False
        self._loaded: set[Space] = set()
        self._stored: set[Space] = set()

    # The walk through the kernel

    def begin_block(self, start: int) -> None:
        self._labels[start].place()
        self._tiles = set(self._analysis.tiles[start])
        whole_waves = math.prod(self.shape.block) % self.size == 0
        self._exec_is_full = whole_waves and bool(self._analysis.exec_untouched[start])
        self._loaded, self._stored = set(Space), set(Space)

    def prepare(self, instruction: Instruction) -> None:
        effects = self._analysis.effects[instruction]
        touched = effects.reads | effects.writes
        self._exec_is_full &= not instruction.skippable
        if effects.matrix:
            result, addend = (self._analysis.tile(instruction, role) for role in ("dst", "src2"))
            factors = registers_of(instruction.operands["src0"]) | registers_of(instruction.operands["src1"])
            # These two may stay as they are, unless the instruction reads part of one as something else.
            clashes = {result: effects.reads} | {addend: factors}
            self._restore([tile for tile in self._tiles if tile.overlaps(clashes.get(tile, touched))])
        else:
            self._restore([tile for tile in self._tiles if tile.overlaps(touched)])

        # Lanes see each other's earlier accesses, as if they ran in step.
        if (effects.loads & self._stored | effects.stores & (self._loaded | self._stored)) - {Space.SCRATCH}:
            self._synchronise()
        self._loaded |= effects.loads
        self._stored |= effects.stores

    def conclude(self, instruction: Instruction) -> None:
        # Both slots' accesses are issued before either's result is used.
        if self._exec_is_full or instruction.unit in (Unit.VECTOR_MEMORY, Unit.LDS):
            self.flush()
        self._exec_is_full &= not self._analysis.writes_exec(instruction)

    def go_to(self, start: int) -> None:
        """Leave the block, with the tiles as the next one expects them."""
        self.flush()
        wanted, tiles = self._analysis.tiles[start], self._tiles
        self._restore(tiles - wanted)
        for tile in sorted(wanted - tiles):
            self._put(tile.first, rearrange(self._get(tile.first, tile.dwords), *tile.move, self._thread))
        self._tiles = tiles
        ir.jump(self._labels[start])

    def _restore(self, tiles: Collection[Tile]) -> None:
        for tile in sorted(tiles):
            self.flush()
            self._put(
                tile.first, tensor_cores.to_chip(tile.move, self._get(tile.first, tile.dwords), self._thread)
            )
        self._tiles = self._tiles.difference(tiles)

    def _synchronise(self) -> None:
        self.flush()
        ptx.synchronise()
        self._loaded, self._stored = set(), set()

    # Registers

    def vector(self, index: int, slot: int) -> Variable[u32]:
        return self._variable(File.VECTOR, index, slot)

    def _variable(self, file: File, index: int, slot: int = 0) -> Variable[u32]:
        if (file, index, slot) not in self._variables:
            with self._initial.extend():
                self._variables[file, index, slot] = Variable(u32(0))
        return self._variables[file, index, slot]

    def registers_above(self, index: int) -> range:
        descriptor = self._kernel.descriptor
        agprs = descriptor.vgpr_count - descriptor.accum_offset
        is_agpr = agprs and index >= AGPR0_INDEX
        return range(index + 1, AGPR0_INDEX + agprs if is_agpr else descriptor.accum_offset)

    def _get(self, first: int, count: int) -> list[u32]:
        return [self.vector(first + dword, slot).value for dword in range(count) for slot in self._map.slots]

    def _put(self, first: int, values: list[u32]) -> None:
        for number, value in enumerate(values):
            dword, slot = divmod(number, len(self._map.slots))
            self.vector(first + dword, slot).value = value

    def load_scalar(self, register: Operand, dword: int) -> u32:
        return self._variable(File.SCALAR, register.index + dword).value

    def store_scalar(self, register: Operand, value: u32, dword: int) -> None:
        self._variable(File.SCALAR, register.index + dword).value = value

    def read_scc(self) -> Bool:
        return self._scc.value

    def write_scc(self, value: Bool) -> None:
        self._scc.value = value

    def load(
        self, address: u64, size: int, *, valid: Bool | None = None, coherent: bool = False
    ) -> list[u32]:
        dwords = [Variable(u32(0)) for _ in range(-(-size // 4))]
        with ir.when(Bool(True) if valid is None else valid):
            for number, dword in enumerate(dwords):
                (dword.value,) = accesses.load_aligned(
                    GlobalPointer.at(address + 4 * number), min(size, 4), coherent
                )
        return [dword.value for dword in dwords]

    def open_lanes(self, everyone: bool) -> list[Slot]:
        enabled = None if everyone or self._exec_is_full else self.read_wide(self.exec)
        self._slots = [Slot(self, number, enabled) for number in self._map.slots]
        return self._slots

    def close_lanes(self) -> dict[Operand, u64]:
        written = [slot.close() for slot in self._slots]
        return {mask: self._map.mask(self.lane_ids, [bits[mask] for bits in written]) for mask in written[0]}

    def read_lane(self, register: Operand, lane: u32, dword: int = 0) -> u32:
        self.flush()
        return self._map.fetch(self._get(register.index + dword, 1), lane)

    def permute(self, register: Operand, source_lane: Callable[[Lanes], u32]) -> Operand:
        self.flush()
        moved = self.temporary(register.dwords)
        sources = [source_lane(lanes) for lanes in self.lanes(everyone=True)]
        self.flush()
        for dword in range(register.dwords):
            values = self._get(register.index + dword, 1)
            self._put(moved.index + dword, [self._map.fetch(values, source) for source in sources])
        return moved

    def matrix(self, op: MatrixOp, d: Operand, a: Operand, b: Operand, c: Operand, **extra: Operand) -> None:
        self.flush()
        plan = self._analysis.plans[op]
        addend, result = (Tile(operand.index, op.d.registers, plan.d) for operand in (c, d))
        sums = self._get(addend.first, addend.dwords)
        if addend not in self._tiles:
            sums = rearrange(sums, *plan.d, self._thread)
        elif 0 < abs(addend.first - result.first) < result.dwords:
            self._restore([addend])
        factors = self._get(a.index, op.a.registers), self._get(b.index, op.b.registers)
        self._put(result.first, tensor_cores.multiply(op, plan, *factors, sums, self._thread))
        self._tiles = self._tiles | {result}

    # Control

    def next_address(self) -> u64:
        return self._context.image_base + (self.instruction.address + self.instruction.size)

    def branch(self, taken: Bool) -> None:
        self.flush()
        assert self.instruction.destination is not None
        with ir.when(taken):
            if self.instruction.destination <= self.instruction.address:
                self._end_if_stopped()
            self.go_to(self.instruction.destination)

    def jump(self, address: u64) -> None:
        self.flush()
        self._end_if_stopped()
        cases = {target: ir.Label() for target in sorted(self._kernel.indirect_targets & self._labels.keys())}
        elsewhere = ir.Label()
        ir.switch(address - self._context.image_base, cases, elsewhere)
        for target, label in cases.items():
            label.place()
            self.go_to(target)
        elsewhere.place()
        self.fail_if(Bool(True), Fault.JUMP, address)

    def _end_if_stopped(self) -> None:
        self._backward_jumps.value += 1
        with ir.when(self._backward_jumps.value % _POLL_INTERVAL == 0, likely=False):
            stopped = ptx.ballot(self._context.status.stop != 0) != 0
            with ir.when(stopped):
                ir.leave()

    def end(self) -> None:
        self.flush()
        ir.leave()

    def signal_barrier(self) -> None:
        """The wait that follows stands for both."""

    def wait_at_barrier(self) -> None:
        self.flush()
        ir.call_void("llvm.nvvm.barrier.cta.sync.all", u32(0))
        self._loaded, self._stored = set(), set()

    def fence(self) -> None:
        # A fence covers one thread. The warp barriers around it extend that to every lane.
        self._synchronise()
        ir.call_void("llvm.nvvm.membar.sys")
        ptx.synchronise()

    def pause(self) -> None:
        """The GPU's own scheduler is fair to the warps that it holds."""

    def nanoseconds(self) -> u64:
        return ir.call("llvm.nvvm.read.ptx.sreg.globaltimer", u64)

    def fail_if(self, failed: Bool, fault: Fault, address: u64, size: int = 0, lane: u32 | int = 0) -> None:
        """Record the fault and leave. A real trap would take the CUDA context with it."""
        status = self._context.status
        with ir.when(failed, likely=False):
            with ir.when((status.pointer + Status.stop.offset).atomic("xchg", u32(1)) == 0):
                number = u32(self._numbers[self.instruction])
                FaultRecord(status.fault).fill(
                    fault, number, self._context.workgroup, self.index, lane, address, size
                )
            ir.leave()
