"""Finding a kernel's instructions, and the state in which each runs, by following its jumps and calls."""

from collections.abc import Iterator
from dataclasses import replace

from lanewise.errors import CodeObjectError, UnsupportedError
from lanewise.isa.decoding.decoder import decode
from lanewise.isa.decoding.operands import signed
from lanewise.isa.decoding.tables import table
from lanewise.isa.instruction import BANK_VGPRS, File, Flow, Instruction
from lanewise.isa.kernel import Block, Kernel, Program
from lanewise.isa.register_banks import with_banks
from lanewise.isa.skipping import with_skipping
from lanewise.isa.static_state import State, state_after, with_indexing

_ABORT_TRAP = 2
# What adds a distance to s_getpc's result, and how many instructions later it may come.
_DISTANCE_SIGNS = {"s_add_u32": 1, "s_add_co_u32": 1, "s_sub_u32": -1, "s_sub_co_u32": -1, "s_add_nc_u64": 1}
_DISTANCE_REACH = 16


def trace(kernel: Kernel) -> Program:
    return _Tracer(kernel).program()


class _Tracer:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._code_object = kernel, kernel.code_object
        functions = kernel.code_object.functions.values()
        self._function_starts = {symbol.address for symbol in functions}
        self._function_ends = {symbol.address + symbol.size for symbol in functions} - self._function_starts
        self._instructions: dict[int, Instruction] = {}
        self._states: dict[int, State] = {}
        self._leaders = {kernel.entry}
        self._pending = [(kernel.entry, State(kernel.descriptor.mode))]
        self._program_counters: list[Instruction] = []
        self._taken = {item.points_to for item in kernel.code_object.relocations}
        self._indirect_state: State | None = None

    def program(self) -> Program:
        targets: set[int] = set()
        while self._pending:
            while self._pending:
                self._follow(*self._pending.pop())
            self._taken.update(filter(None, map(self._formed_address, self._program_counters)))
            self._program_counters.clear()
            if self._indirect_state:
                fresh = set(filter(self._code_object.holds_code, self._taken - targets))
                self._pending += [(address, self._indirect_state) for address in sorted(fresh)]
                targets |= fresh
        self._leaders |= targets
        blocks = dict(self._blocks(tuple(sorted(targets))))
        if self._kernel.target.addressable_vgprs > BANK_VGPRS:
            blocks = with_banks(blocks, self._kernel)
        if any(each.mnemonic == "s_setvskip" for each in self._instructions.values()):
            blocks = with_skipping(blocks)
        found = {each.address: each for block in blocks.values() for each in block.instructions}
        return Program(tuple(found[address] for address in sorted(found)), blocks, frozenset(targets))

    def _follow(self, address: int, state: State) -> None:
        """Decode from `address` until the path ends or meets another."""
        while address not in self._states:
            instruction = self._decode(address, state)
            self._instructions[address], self._states[address] = instruction, state
            state = state_after(instruction, state, self._kernel)
            address += instruction.size
            if instruction.mnemonic in ("s_getpc_b64", "s_get_pc_i64"):
                self._program_counters.append(instruction)
            if instruction.flow is not Flow.NEXT:
                self._leave(instruction, state)
                return
        self._leaders.add(address)
        self._require_same(self._states[address], state, address)

    def _leave(self, instruction: Instruction, state: State) -> None:
        successors = _direct_successors(instruction)
        self._leaders.update(successors)
        self._pending += [(address, state) for address in successors]
        if instruction.flow is Flow.CALL:
            self._taken.add(instruction.address + instruction.size)
        if _is_indirect(instruction):
            self._indirect_state = self._indirect_state or state
            self._require_same(self._indirect_state, state, instruction.address)

    def _require_same(self, known: State, state: State, address: int) -> None:
        if known != state:
            what = "MODE's rounding and denormal fields" if known.mode != state.mode else "register indexing"
            raise UnsupportedError(
                f"The paths to {self._code_object.locate(address)} leave {what} in different states. "
                "Only code in which that is fixed for each instruction can run."
            )

    def _decode(self, address: int, state: State) -> Instruction:
        # A compiler lets paths that cannot be taken run off the end of their function.
        if address in self._function_ends and not self._continues(address, state):
            return self._trap(address, state)
        instruction = self._read(address, state)
        if instruction.mnemonic == "s_code_end":
            return self._trap(address, state)
        if instruction.mnemonic == "s_trap" and not self._outlives_trap(address + instruction.size, state):
            return replace(instruction, flow=Flow.END)
        return with_indexing(instruction, state.indexed) if state.indexed else instruction

    def _read(self, address: int, state: State) -> Instruction:
        code_object, kernel = self._code_object, self._kernel
        if not code_object.holds_code(address):
            raise CodeObjectError(f"{kernel.plain_name} runs on to {address:#x}, where there is no code.")
        return decode(
            code_object.code,
            address,
            kernel.target,
            kernel.wave_size,
            mode=state.mode,
            locate=code_object.locate,
        )

    def _continues(self, address: int, state: State) -> bool:
        """Whether something other than padding or another function is next."""
        while address not in self._function_starts:
            try:
                instruction = self._read(address, state)
            except CodeObjectError:
                return False
            if instruction.mnemonic != "s_nop":
                return instruction.bits != 0 and instruction.mnemonic != "s_code_end"
            address += instruction.size
        return False

    def _outlives_trap(self, address: int, state: State) -> bool:
        """On gfx11 LLVM follows a trap with a message that aborts the queue, in case it had no effect."""
        return self._continues(address, state) and self._read(address, state).mnemonic != "s_sendmsg_rtn_b32"

    def _trap(self, address: int, state: State) -> Instruction:
        kernel = self._kernel
        row = table(kernel.target, kernel.wave_size).named("s_trap")
        bits = row.form.layout.pack({"op": row.number, "simm16": _ABORT_TRAP})
        trap = decode(bits.to_bytes(4, "little"), 0, kernel.target, kernel.wave_size, mode=state.mode)
        return replace(trap, address=address, flow=Flow.END)

    def _formed_address(self, program_counter: Instruction) -> int | None:
        """The address that code makes from s_getpc's result."""
        origin = address = program_counter.address + program_counter.size
        register = program_counter.operands["dst"]
        for _ in range(_DISTANCE_REACH):
            instruction = self._instructions.get(address)
            if instruction is None:
                break
            sources = [instruction.operands.get(role) for role in ("src0", "src1")]
            added_to = register if instruction.mnemonic.endswith("64") else register._replace(dwords=1)
            if instruction.mnemonic in _DISTANCE_SIGNS and added_to in sources:
                distance = sources[sources[0] == added_to]
                if distance and distance.file is File.CONSTANT:
                    return origin + _DISTANCE_SIGNS[instruction.mnemonic] * signed(
                        distance.value, 32 * distance.dwords
                    )
            address += instruction.size
        return origin

    def _blocks(self, indirect_targets: tuple[int, ...]) -> Iterator[tuple[int, Block]]:
        for start in sorted(self._leaders):
            run = [self._instructions[start]]
            while (last := run[-1]).flow is Flow.NEXT and last.address + last.size not in self._leaders:
                run.append(self._instructions[last.address + last.size])
            # Every return site is an indirect target, so an indirect call needs no successor of its own.
            yield (
                start,
                Block(tuple(run), indirect_targets if _is_indirect(last) else _direct_successors(last)),
            )


def _is_indirect(instruction: Instruction) -> bool:
    return instruction.flow in (Flow.CALL, Flow.INDIRECT) and instruction.destination is None


def _direct_successors(instruction: Instruction) -> tuple[int, ...]:
    following = instruction.address + instruction.size
    goes_on = instruction.flow in (Flow.NEXT, Flow.BRANCH, Flow.CALL) and following != instruction.destination
    return (() if instruction.destination is None else (instruction.destination,)) + (following,) * goes_on
