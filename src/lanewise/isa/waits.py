"""The wait counters: how high each can count, and what a wait instruction asks of them."""

from lanewise.isa.instruction import Instruction

WAITCNT_FIELDS = {
    9: {"vmcnt": (0, 1, 2, 3, 14, 15), "expcnt": (4, 5, 6), "lgkmcnt": (8, 9, 10, 11)},
    11: {"vmcnt": tuple(range(10, 16)), "expcnt": (0, 1, 2), "lgkmcnt": tuple(range(4, 10))},
}
"""The bits of s_waitcnt that hold each counter, low to high."""
_GFX12_BITS = {"loadcnt": 6, "storecnt": 6, "dscnt": 6, "kmcnt": 5, "asynccnt": 6, "tensorcnt": 6}


def capacities(generation: int) -> dict[str, int]:
    """A wave stalls rather than let a counter pass this."""
    bits = _GFX12_BITS if generation >= 12 else {n: len(at) for n, at in WAITCNT_FIELDS[generation].items()}
    return {name: (1 << count) - 1 for name, count in bits.items()}


def waitcnt_counts(value: int, generation: int) -> dict[str, int]:
    fields = WAITCNT_FIELDS[min(generation, 11)]
    return {
        name: sum((value >> bit & 1) << at for at, bit in enumerate(bits)) for name, bits in fields.items()
    }


def awaited(instruction: Instruction, generation: int) -> dict[str, int]:
    """For each counter, how many operations it lets stay outstanding. Empty if it is no wait."""
    name, value = instruction.mnemonic, instruction.modifier("simm16")
    if not name.startswith("s_wait"):
        return {}
    if name == "s_wait_idle" or (name == "s_waitcnt" and generation >= 12):
        return dict.fromkeys(capacities(generation), 0)
    if name == "s_waitcnt":
        return waitcnt_counts(value, generation)
    match name.split("_")[2:]:
        case [first, second]:
            return {first: value >> 8 & 0x3F, second: value & 0x3F}
        case [counter] if counter.endswith("cnt"):
            return {counter: value}
    return {}


def spell_wait(counter: str, count: int, generation: int) -> str:
    return f"s_wait_{counter} {count}" if generation >= 12 else f"s_waitcnt {counter}({count})"
