"""Find the accesses that are atomic in the source, though nothing in their encoding says so."""

from collections.abc import Collection, Iterator, Sequence

from lanewise.isa.effects import Effects, Register, effects, registers_of
from lanewise.isa.instruction import EXEC_INDEX, File, Flow, Instruction, Unit
from lanewise.isa.kernel import Kernel
from lanewise.isa.meanings.memory.addressing import is_coherent

_LONGEST_SPIN, _LONGEST_UNOPTIMISED_SPIN = 48, 160
# A compiler tries once ahead of a loop, this many instructions before it at most.
_LEAD = 24
# A compare-and-swap loop loads its first guess this many source lines before it at most.
_LEAD_LINES = 5
_ATOMICS_HEADER = "hip/detail/atomics.h"
_ADDRESS_ROLES = ("vaddr", "saddr", "base", "resource", "soffset")
_EXEC = {Register(File.SCALAR, EXEC_INDEX), Register(File.SCALAR, EXEC_INDEX + 1)}


def is_load(access: Instruction) -> bool:
    return "dst" in access.operands and ("load" in access.mnemonic or "read" in access.mnemonic)


def has_unmarked_stores(kernel: Kernel) -> bool:
    """Whether an atomic store to global memory is encoded as a plain one, whatever its scope."""
    return kernel.target.generation == 11


def polls(kernel: Kernel, loads: Collection[int], stores: Collection[int]) -> set[int]:
    """Loads of one address in a short loop that writes no memory. An ordinary load would be hoisted."""
    instructions, found = kernel.instructions, set()
    for loop in _short_loops(instructions):
        is_busy = any(number in stores or _ends_a_spin(instructions[number]) for number in loop)
        if is_busy or not any(number in loads for number in loop):
            continue
        found_effects = [effects(instructions[number], kernel.target, kernel.wave_size) for number in loop]
        changing = _changing(found_effects)
        for number, each in zip(loop, found_effects, strict=True):
            if number in loads and changing.isdisjoint(_address_registers(instructions[number])):
                ahead = _lead_to(instructions, loop.start)
                found |= {number, *(n for n in ahead if _are_alike(instructions[n], instructions[number]))}
            changing = _after(each, changing)
    return found | set(_unoptimised_polls(instructions, loads, stores))


def _unoptimised_polls(
    instructions: Sequence[Instruction], loads: Collection[int], stores: Collection[int]
) -> Iterator[int]:
    """Such code spills its registers. It keeps variables in flat memory, so one access means no counter."""
    for loop in _short_loops(instructions, _LONGEST_UNOPTIMISED_SPIN):
        names = {number: instructions[number].mnemonic for number in loop}
        accesses = [n for n in loop if (n in loads or n in stores) and not names[n].startswith("scratch_")]
        if len(accesses) == 1 and "v_writelane_b32" in names.values():
            yield from (n for n in accesses if n in loads and is_coherent(instructions[n]))


def seeds(kernel: Kernel, loads: Collection[int]) -> set[int]:
    """Loads of the same memory, and no greater size, just ahead of a loop that holds a compare-and-swap."""
    instructions, found = kernel.instructions, set()
    for loop in _short_loops(instructions):
        for swap in (instructions[number] for number in loop):
            if _compares_and_swaps(swap):
                candidates = [
                    number
                    for number in (*_lead_to(instructions, loop.start), *loop)
                    if number in loads
                    and (instructions[number].unit is Unit.LDS) == (swap.unit is Unit.LDS)
                    and instructions[number].operands["dst"].dwords <= swap.operands["dst"].dwords
                ]
                found.update(candidates)
    return found


def is_atomic_in_source(kernel: Kernel, access: Instruction) -> bool:
    frames = kernel.code_object.lines.frames(access.address)
    return bool(frames) and frames[0].file.endswith(_ATOMICS_HEADER)


def seeds_in_source(kernel: Kernel, load: Instruction, swap: Instruction) -> bool:
    """Unoptimised code puts the two too far apart for `seeds`."""
    if not is_load(load) or not _compares_and_swaps(swap):
        return False
    first, second = (kernel.code_object.lines.own_line(each.address) for each in (load, swap))
    if first is None or second is None or first.file != second.file:
        return False
    return load.address < swap.address and 0 <= second.line - first.line <= _LEAD_LINES


def _compares_and_swaps(access: Instruction) -> bool:
    return ("cmpswap" in access.mnemonic or "_cmpst" in access.mnemonic) and "dst" in access.operands


def _short_loops(instructions: Sequence[Instruction], longest: int = _LONGEST_SPIN) -> Iterator[range]:
    number_at: dict[int | None, int] = {
        instruction.address: number for number, instruction in enumerate(instructions)
    }
    for last, instruction in enumerate(instructions):
        first = number_at.get(instruction.destination)
        if first is None or not 0 <= last - first < longest:
            continue
        # A branch may also go back to a block that was merely placed earlier, or skip a loop's body.
        reached = {first}
        for number in range(first, last):
            each = instructions[number]
            if number in reached:
                reached.add(number_at.get(each.destination, first))
                reached.add(first if each.flow in (Flow.JUMP, Flow.END) else number + 1)
        if last in reached and instruction.mnemonic != "s_cbranch_execz":
            yield range(first, last + 1)


def _lead_to(instructions: Sequence[Instruction], start: int) -> Iterator[int]:
    for number in reversed(range(max(start - _LEAD, 0), start)):
        if _ends_a_spin(instructions[number]):
            return
        yield number


def _ends_a_spin(instruction: Instruction) -> bool:
    return instruction.mnemonic.startswith("s_barrier")


def _changing(loop: Sequence[Effects]) -> set[Register]:
    """The registers that may differ from one turn to the next, in lanes that stay."""
    changing = {register for each in loop for register in each.writes} - _EXEC
    while True:
        left = changing
        for each in loop:
            left = _after(each, left)
        if changing <= left:
            return changing
        changing &= left


def _after(instruction: Effects, changing: set[Register]) -> set[Register]:
    if instruction.loads or instruction.reads & changing:
        return changing | instruction.writes - _EXEC
    return changing - instruction.writes


def _address_registers(load: Instruction) -> set[Register]:
    operands = [load.operands[role] for role in _ADDRESS_ROLES if role in load.operands]
    return {register for operand in operands for register in registers_of(operand._replace(indexed=False))}


def _are_alike(first: Instruction, second: Instruction) -> bool:
    offsets = (each.operands.get("offset") for each in (first, second))
    return (
        first.mnemonic == second.mnemonic and first.modifiers == second.modifiers and len(set(offsets)) == 1
    )
