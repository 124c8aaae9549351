"""Read any element of a matrix operand, from whichever thread holds it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from lanewise.engines.cuda.matrix.fragments import Label
from lanewise.engines.cuda.warp import LaneMap, gather_bits
from lanewise.ir import Int, u32, u64
from lanewise.matrix.operand import ELEMENT, LANE, REGISTER_BITS, Bit, Operand

Words = Callable[[u32 | int], Sequence[u32]]
"""From the number of an operand's dword, this thread's value in each slot."""


class Position(NamedTuple):
    """A number that is the same in all threads. `counted` gives the bits in `counted_mask`."""

    known: int
    counted: u32 | None = None
    counted_mask: int = 0

    def plus(self, other: "Position | int") -> "Position":
        """The two have no bit in common."""
        other = Position(other) if isinstance(other, int) else other
        parts = [part for part in (self.counted, other.counted) if part is not None]
        counted = parts[0] | parts[-1] if parts else None
        return Position(self.known | other.known, counted, self.counted_mask | other.counted_mask)


def labels_of(operand: Operand) -> dict[Label, Bit]:
    return {(axis, place): bit for axis, bits in operand.axes.items() for place, bit in enumerate(bits)}


class Reader:
    """One lane's view of an operand. Use it within one basic block, as it remembers what it fetched.

    `sources` says where each bit of the wanted element's index comes from: a bit of the reading lane's
    number, or, as an ELEMENT bit, of a Position. Of copies, a lane reads that in its own group of lanes.
    """

    def __init__(
        self,
        operand: Operand,
        words: Words,
        lane_map: LaneMap,
        slot: int,
        lane: u32,
        sources: Mapping[Label, Bit],
    ) -> None:
        self._operand, self._words, self._map, self._slot, self._lane = operand, words, lane_map, slot, lane
        self._origins = {bit: sources[label] for label, bit in labels_of(operand).items()}
        self._origins |= {bit: bit for bit in operand.copies}
        self._fetched: dict[tuple[int, int], u32] = {}

    def code(self, position: Position) -> Int:
        """With stray bits above it. Every call must have the same counted part."""
        bits = self._operand.format.bits
        lane = self._locate(LANE, position)
        slot = self._locate(ELEMENT, position)
        counted = u32(0) if slot.counted is None else slot.counted * bits
        dword, shift = divmod(slot.known * bits, REGISTER_BITS)

        def word(number: int) -> u32:
            if (lane.known, number) not in self._fetched:
                values = self._words((counted >> 5) + number if slot.counted_mask * bits >> 5 else number)
                self._fetched[lane.known, number] = self._from_lane(values, lane)
            return self._fetched[lane.known, number]

        if bits > REGISTER_BITS:
            return word(dword).to(u64) | word(dword + 1).to(u64) << REGISTER_BITS
        if shift + bits > REGISTER_BITS:
            return word(dword) >> shift | word(dword + 1) << REGISTER_BITS - shift
        # Only a place within a dword, as a scale's, can differ between lanes.
        own = gather_bits(self._lane, self._places(ELEMENT, LANE)) * bits
        return word(dword) >> own + (counted & REGISTER_BITS - 1) + shift

    def _from_lane(self, values: Sequence[u32], lane: Position) -> u32:
        places = self._places(LANE, LANE)
        if places == list(range(len(places))):
            return values[self._slot]
        number = gather_bits(self._lane, places) | lane.known
        return self._map.fetch(values, number if lane.counted is None else number | lane.counted)

    def _locate(self, kind: str, position: Position) -> Position:
        """The part of the lane's or of the slot's number that is the same for all readers."""
        places = self._places(kind, ELEMENT)
        fixed = sum(value << bit.place for bit, value in self._operand.fixed.items() if bit.kind == kind)
        counted = None if position.counted is None else gather_bits(position.counted, places)
        return Position(
            gather_bits(position.known, places) | fixed, counted, gather_bits(position.counted_mask, places)
        )

    def _places(self, kind: str, origin_kind: str) -> list[int | None]:
        count = self._operand.wave_size if kind == LANE else self._operand.slots
        origins = (self._origins.get(Bit(kind, place)) for place in range(count.bit_length() - 1))
        return [origin.place if origin and origin.kind == origin_kind else None for origin in origins]
