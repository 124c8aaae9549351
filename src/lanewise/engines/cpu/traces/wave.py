"""The wave in a trace: it assumes what was usual, and hands anything else back to threaded code.

Scalar registers and affine vector registers are values, and the open loop over lanes has yet to run. So
until the next commit nothing has happened, and a failed assumption simply resumes at the last one.
"""

import mmap
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from lanewise import ir
from lanewise.engines.cpu import accesses
from lanewise.engines.cpu.lanes import LaneLoop
from lanewise.engines.cpu.state import Step
from lanewise.engines.cpu.traces.affine import Affine
from lanewise.engines.cpu.traces.lanes import TraceLanes
from lanewise.engines.cpu.wave import CpuWave, Variant
from lanewise.ir import Bool, Pointer, select, u32, u64
from lanewise.isa.effects import Effects
from lanewise.isa.instruction import EXEC_INDEX, File, Instruction, Operand
from lanewise.isa.wave import VECTOR_REGISTER_COUNT, Lanes, Space

if TYPE_CHECKING:
    from lanewise.matrix import MatrixOp
    from lanewise.matrix.staging import Staged

_ONES = 0xFFFF_FFFF
# LLVM's time grows faster than a block's length.
_LONGEST_LOOP = 128


class _Exit(NamedTuple):
    label: ir.Label
    number: int | None
    """Of the instruction at which to resume, or None for the trace's own first step."""
    affine: dict[int, Affine]


class TraceWave(CpuWave):
    def __init__(self, variant: Variant, state: Pointer, module: ir.Module, *, starts: bool) -> None:
        """`starts` says that the trace begins with the wave's start."""
        super().__init__(variant, state)
        self._module = module
        self._functions: dict[Hashable, ir.Function] = {}
        self._steps = self.launch.steps
        self._affine: dict[int, Affine] = {}
        """Vector registers whose rows in memory are out of date."""
        self._unwritten = set(range(VECTOR_REGISTER_COUNT) if starts else ())
        self._staged: dict[tuple[range, Hashable], Staged] = {}
        self._dirty: dict[int, u32] = {}
        self._dirty_scc = False
        self._loaded: set[Space] = set()
        self._stored: set[Space] = set()
        self._effects, self._loop_length = Effects(), 0
        self._known_number: int | None = None
        self._resume_at: int | None = None
        self._has_acted = False
        """Whether the current instruction has changed anything yet."""
        self._exit: _Exit | None = _Exit(ir.Label(), None, {})
        self._used_exits: dict[ir.Label, _Exit] = {}
        self._tested: set[str] = set()

    # For the code that strings the instructions together

    def prepare(self, instruction: Instruction, number: int, effects: Effects, *, is_first: bool) -> None:
        self._resume_at, self._has_acted = None if is_first else number, False
        # A loop finishes some lanes before it starts others, which their accesses must not be able to tell.
        clashes = effects.stores & (self._loaded | self._stored) or effects.loads & self._stored
        if (
            clashes
            or self._computes_address(instruction)
            or self._exit is None
            or self._loop_length >= _LONGEST_LOOP
        ):
            self._commit()
        self.begin_step(instruction, Step.element(self._steps, number))
        self._effects, self._known_number = effects, number

    @property
    def number(self) -> u32:
        return super().number if self._known_number is None else u32(self._known_number)

    def expect_all_lanes(self) -> None:
        if not self._has_all_lanes():
            self._commit()
            self.exit_unless(self.read_wide(self.exec) == (1 << self.size) - 1)
            self._scalars |= {EXEC_INDEX + dword: u32(_ONES) for dword in range(self.exec.dwords)}

    def stay_if(self, taken: bool) -> None:
        """After a branch: leave the trace unless it goes this way."""
        self._has_acted = True
        self._commit()
        with ir.when(~self._taken if taken else self._taken, likely=False):
            self._fill_rows(self._affine)
            ir.leave(self.step.next if taken else self.step.taken)
        self._next = None

    def conclude(self, first_step: Callable[[], Pointer]) -> None:
        """`first_step` runs the step whose place the trace has taken."""
        self._has_acted = True
        self._commit(list(self._affine))
        ir.leave(self.finish())
        for label, number, affine in self._used_exits.values():
            label.place()
            self._fill_rows(affine)
            ir.leave(first_step() if number is None else Step.element(self._steps, number).pointer)

    # For its loops

    @property
    def can_exit(self) -> bool:
        return self._exit is not None

    def exit_unless(self, *conditions: Bool) -> None:
        assert self._exit
        for condition in conditions:
            if condition.ref not in self._tested:
                self._tested.add(condition.ref)
                self._used_exits[self._exit.label] = self._exit
                with ir.when(~condition, likely=False):
                    ir.jump(self._exit.label)

    def reachable(self, address: u64, size: u64, *, writes: bool) -> Pointer:
        """If it is not, threaded code finds the lane that is at fault."""
        known = accesses.known_range(self, writes=writes)
        with ir.when(accesses.is_outside(known, address, size), likely=False):
            # Of unknown host memory, only the pages at the two ends are probed.
            accesses.first_refused(self, known, address, u64(1), size.min(mmap.PAGESIZE), writes=writes)
            self.exit_unless(~accesses.is_outside(known, address, size))
        return Pointer.at(address)

    def form_in(self, index: int) -> Affine | None:
        if index in self._unwritten:  # Compilers read such a half of a pair when they want only the other.
            self.overwrite(index, Affine(u32(0)))
        return self._affine.get(index)

    def overwrite(self, index: int, form: Affine | None) -> None:
        self._unwritten.discard(index)
        self._staged = {key: staged for key, staged in self._staged.items() if index not in key[0]}
        if form:
            self._affine[index] = form
        else:
            self._affine.pop(index, None)

    # Registers

    def store_scalar(self, register: Operand, value: u32, dword: int) -> None:
        self._scalars[register.index + dword] = self._dirty[register.index + dword] = value
        self._has_acted = True

    def write_scc(self, value: Bool) -> None:
        self._scc, self._dirty_scc, self._has_acted = value, True, True

    def load(
        self, address: u64, size: int, *, valid: Bool | None = None, coherent: bool = False
    ) -> list[u32]:
        if valid is not None or size < 4 or not self.can_exit:
            return super().load(address, size, valid=valid)
        place = self.reachable(address, u64(size), writes=False)
        return [(place + offset).load(u32) for offset in range(0, size, 4)]

    def lanes(self, *, everyone: bool = False) -> Iterator[Lanes]:
        for lanes in super().lanes(everyone=everyone or self._has_all_lanes()):
            self._has_acted = True
            self._loop_length += 1
            self._loaded |= self._effects.loads
            self._stored |= self._effects.stores
            yield lanes

    def open_lanes(self, everyone: bool) -> list[LaneLoop]:
        if not everyone:  # Lanes that are left out keep what their rows hold.
            self._unwritten.clear()
            if self._affine:
                self._commit(list(self._affine))
        self._loop = self._trace_loop = self.new_lanes(None if everyone else self.read_wide(self.exec))
        return [self._loop]

    def new_lanes(self, enabled: u64 | None) -> TraceLanes:
        return TraceLanes(self, enabled)

    def flush(self) -> None:
        if self._open:
            self._commit()

    def read_lane(self, register: Operand, lane: u32, dword: int = 0) -> u32:
        self._commit([register.index + dword])
        return super().read_lane(register, lane, dword)

    def permute(self, register: Operand, source_lane: Callable[[Lanes], u32]) -> Operand:
        self._commit(_indices(register))
        return super().permute(register, source_lane)

    def matrix(
        self, op: "MatrixOp", d: Operand, a: Operand, b: Operand, c: Operand, **extra: Operand
    ) -> None:
        """A block of A or B mostly serves several instructions, so it is converted to numbers only once."""
        from lanewise.matrix.fast import stage_factor
        from lanewise.matrix.native import emit_multiply

        self._has_acted = True
        self._commit([index for each in (d, a, b, c, *extra.values()) for index in _indices(each)])
        factors = {}
        for name, operand in ("a", a), ("b", b):
            key = _indices(operand), (op, name)
            if key not in self._staged:
                self._staged[key] = stage_factor(op, name, self.register_row(operand))
            factors[name] = self._staged[key]

        def multiply(d: Pointer, a: Pointer, b: Pointer, c: Pointer, x: Pointer, y: Pointer) -> None:
            staged = {"a": replace(factors["a"], start=a), "b": replace(factors["b"], start=b)}
            emit_multiply(
                op, d, a, b, c, exact=False, staged=staged, **dict(zip(extra, (x, y), strict=False))
            )

        rows = [*map(self.register_row, extra.values()), Pointer(0), Pointer(0)]
        starts = factors["a"].start, factors["b"].start
        self._function(op, multiply)(self.register_row(d), *starts, self.register_row(c), *rows[:2])
        for index in _indices(d):
            self.overwrite(index, None)

    # Control

    def branch(self, taken: Bool) -> None:
        self._taken = taken
        self._next = select(taken, self.step.taken, self.step.next)

    def end(self) -> None:
        """Nothing reads the registers after this."""
        if self._open:
            self._trace_loop.drop_results()
        self._dirty, self._dirty_scc, self._affine, self._has_acted = {}, False, {}, True
        super().end()

    def _computes_address(self, instruction: Instruction) -> bool:
        """Addresses that are in their rows can be checked all at once."""
        address = instruction.operands.get("vaddr")
        return bool(address and self._open and any(map(self._trace_loop.computes, _indices(address))))

    def _has_all_lanes(self) -> bool:
        held = (self._scalars.get(EXEC_INDEX + dword) for dword in range(self.exec.dwords))
        is_full = all(value is not None and value.ref == str(_ONES) for value in held)
        return is_full and not any(self._is_pending(self.exec, dword) for dword in range(self.exec.dwords))

    def _commit(self, in_memory: Sequence[int] = ()) -> None:
        """Run the open loop, and bring up to date the scalar registers and the rows of these vector ones."""
        has_acted = self._has_acted
        super().flush()
        self._has_acted = has_acted
        self._loaded, self._stored, self._loop_length = set(), set(), 0
        for index, value in self._dirty.items():
            (self.state.scalars + 4 * index).store(value, align=4)
        if self._dirty_scc:
            super().write_scc(self.read_scc())
        self._dirty, self._dirty_scc = {}, False
        self._fill_rows({index: self._affine.pop(index) for index in in_memory if index in self._affine})
        self._unwritten.difference_update(in_memory)
        self._exit = None if has_acted else _Exit(ir.Label(), self._resume_at, dict(self._affine))

    def _fill_rows(self, forms: dict[int, Affine]) -> None:
        def fill(row: Pointer, first: u32, stride: u32) -> None:
            width = ir.machine().vector_bytes // 4
            values = first + stride * u32(range(width))
            for lane in range(0, self.size, width):
                (row + 4 * lane).store(values, align=4 * width)
                values += stride * width

        for index, form in forms.items():
            row = self.register_row(Operand(File.VECTOR, index))
            self._function("fill", fill)(row, form.first, u32(form.stride))

    def _function(self, key: Hashable, code: Callable[..., None]) -> ir.Function:
        if key not in self._functions:
            name = f"{code.__name__}.{len(self._functions)}"
            self._functions[key] = self._module.define(code, name, prefix="internal", attributes="noinline")
        return self._functions[key]


def _indices(register: Operand) -> range:
    return range(register.index, register.index + register.dwords)
