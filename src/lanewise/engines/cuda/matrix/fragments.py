"""Move a matrix's dwords between two arrangements over a warp's threads and registers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lanewise.engines.cuda.warp import gather_bits, shuffle
from lanewise.host.ptx import THREAD_BITS, exchange
from lanewise.ir import select, u32

Label = tuple[str, int]
"""A bit of an index into the matrix, such as ("m", 2). The axis COPY tells duplicates apart."""

COPY = "copy"


class Arrangement(NamedTuple):
    """Which index bit each bit of the thread number and of the register number gives, lowest first."""

    thread: tuple[Label, ...]
    register: tuple[Label, ...]


def shuffle_count(source: Arrangement, target: Arrangement) -> int:
    arrangement, count, registers = source, 0, 1 << len(target.register)
    for thread_bit, register_bit in _swaps(source, target):
        count += 0 if arrangement.thread[thread_bit][0] == COPY else registers // 2
        arrangement = _swapped(arrangement, thread_bit, register_bit)
    return count + (arrangement.thread != target.thread) * registers


def rearrange(values: Sequence[u32], source: Arrangement, target: Arrangement, thread: u32) -> list[u32]:
    """`target` has every label of `source` but the copies."""
    moved, arrangement = list(values), source
    # Copies go first, so that what they leave unused is not shuffled.
    swaps = sorted(_swaps(source, target), key=lambda swap: source.thread[swap[0]][0] != COPY)
    for thread_bit, register_bit in swaps:
        is_copy, upper = arrangement.thread[thread_bit][0] == COPY, thread.bit(thread_bit)
        for low in range(len(moved)):
            high = low | 1 << register_bit
            if low == high:
                continue
            a, b = moved[low], moved[high]
            if is_copy:
                moved[low] = moved[high] = select(upper, b, a)
            else:
                received = exchange(select(upper, a, b), thread_bit)
                moved[low], moved[high] = select(upper, received, a), select(upper, b, received)
        arrangement = _swapped(arrangement, thread_bit, register_bit)

    picked = []
    for number in range(1 << len(target.register)):
        places = (
            arrangement.register.index(label)
            for bit, label in enumerate(target.register)
            if number >> bit & 1
        )
        picked.append(moved[sum(1 << place for place in places)])
    if arrangement.thread == target.thread:
        return picked
    holder = gather_bits(thread, [target.thread.index(label) for label in arrangement.thread])
    return [shuffle(value, holder) for value in picked]


def _swaps(source: Arrangement, target: Arrangement) -> Iterator[tuple[int, int]]:
    """Pairs of a thread bit and a register bit that trade labels, until the threads have the right set."""
    leaving = [bit for bit in range(THREAD_BITS) if source.thread[bit] not in target.thread]
    arriving = [label for label in target.thread if label not in source.thread]
    # A label that can go straight to its place does, which may save the final shuffle.
    for label in sorted(arriving, key=lambda label: target.thread.index(label) not in leaving):
        place = target.thread.index(label)
        thread_bit = place if place in leaving else leaving[0]
        leaving.remove(thread_bit)
        yield thread_bit, source.register.index(label)


def _swapped(arrangement: Arrangement, thread_bit: int, register_bit: int) -> Arrangement:
    thread, register = list(arrangement.thread), list(arrangement.register)
    thread[thread_bit], register[register_bit] = register[register_bit], thread[thread_bit]
    return Arrangement(tuple(thread), tuple(register))
