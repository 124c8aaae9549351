"""A warp's threads, and which lanes of the wave each of them holds."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from lanewise import ir
from lanewise.host.ptx import THREAD_BITS, WARP_SIZE, WHOLE_WARP
from lanewise.ir import Bool, Value, select, u32, u64
from lanewise.ir.values import call_text

Index = TypeVar("Index", int, u32)
V = TypeVar("V", bound=Value)


def _collective(name: str, returns: type[V], *arguments: Value) -> V:
    """All threads always take part together, so one whose result is unused may be dropped."""
    return returns.emitted(
        call_text(f"llvm.nvvm.{name}", returns.element, arguments) + " memory(none) willreturn"
    )


def shuffle(value: u32, thread: u32) -> u32:
    return _collective("shfl.sync.idx.i32", u32, WHOLE_WARP, value, thread, u32(WARP_SIZE - 1))


def ballot(condition: Bool) -> u32:
    return _collective("vote.ballot.sync", u32, WHOLE_WARP, condition)


def anywhere(condition: Bool) -> Bool:
    return _collective("vote.any.sync", Bool, WHOLE_WARP, condition)


def synchronise() -> None:
    """Order the memory accesses of the warp's threads, which otherwise need not run in step."""
    ir.call_void("llvm.nvvm.bar.warp.sync", WHOLE_WARP)


def fence(scope: str) -> None:
    """`scope` is cta or sys. A fence covers one thread, and the barriers extend it to the warp."""
    synchronise()
    ir.call_void(f"llvm.nvvm.membar.{scope}")
    synchronise()


def gather_bits(number: Index, places: Sequence[int | None]) -> Index:
    """A number whose bit i is bit `places[i]` of `number`, or 0 for None."""
    by_distance: dict[int, int] = {}
    for bit, place in enumerate(places):
        if place is not None:
            by_distance[place - bit] = by_distance.get(place - bit, 0) | 1 << bit
    result = type(number)(0)
    for distance, mask in by_distance.items():
        result |= (number >> distance if distance >= 0 else number << -distance) & mask
    return result


class LaneMap(NamedTuple):
    """A wave32 has a lane for each thread. A wave64 has two, in slots 0 and 1."""

    lane_bits: tuple[int, ...]
    """The bit of the lane number that each bit of the thread number gives, and then the slot."""

    @classmethod
    def in_order(cls, wave_size: int) -> "LaneMap":
        return cls(tuple(range(wave_size.bit_length() - 1)))

    @property
    def slots(self) -> range:
        return range(1 << len(self.lane_bits) - THREAD_BITS)

    def lane(self, thread: u32, slot: int) -> u32:
        places = [self.lane_bits.index(bit) for bit in range(len(self.lane_bits))]
        return gather_bits(thread, [place if place < THREAD_BITS else None for place in places]) | (
            slot << self.lane_bits[-1]
        )

    def fetch(self, values: Sequence[u32], lane: u32) -> u32:
        """One lane's value, given each thread's value in each slot."""
        thread = gather_bits(lane, self.lane_bits[:THREAD_BITS])
        fetched = [shuffle(value, thread) for value in values]
        return (
            select(lane.bit(self.lane_bits[-1]), fetched[1], fetched[0]) if len(fetched) > 1 else fetched[0]
        )

    def mask(self, lanes: Sequence[u32], bits: Sequence[Bool]) -> u64:
        """A mask in lane order, from each slot's lane number and bit."""
        if self.lane_bits == tuple(sorted(self.lane_bits)):
            halves = [ballot(bit) for bit in bits]
        else:
            halves = []
            for half in self.slots:
                own = u32(0)
                for lane, bit in zip(lanes, bits, strict=True):
                    own |= select(bit & (lane >> 5 == half), u32(1) << lane, 0)
                halves.append(_collective("redux.sync.or", u32, own, WHOLE_WARP))
        return halves[0].to(u64) | halves[1].to(u64) << 32 if len(halves) > 1 else halves[0].to(u64)
