"""Where the elements of one matrix lie in a wave's registers."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lanewise.errors import UsageError
from lanewise.formats.rows import Format
from lanewise.host.arrays import to_numpy

LANE, ELEMENT = "l", "e"
REGISTER_BITS = 32


class Bit(NamedTuple):
    """A bit of the lane number, or of an element's place (its slot) in that lane."""

    kind: str
    place: int

    @classmethod
    def named(cls, text: str) -> "Bit":
        return cls(text[0], int(text[1:]))

    def __repr__(self) -> str:
        return f"{self.kind}{self.place}"


class Location(NamedTuple):
    """An element starts at `first_bit` of `register`, and goes on in the next register if it must."""

    lane: int
    register: int
    first_bit: int
    bits: int

    def __str__(self) -> str:
        return f"{self.field} of lane {self.lane}"

    @property
    def field(self) -> str:
        """Such as `v1`, `v1[15:0]` or `v[0:1][35:30]`."""
        last_bit = self.first_bit + self.bits - 1
        last = self.register + last_bit // REGISTER_BITS
        name = f"v{last}" if last == self.register else f"v[{self.register}:{last}]"
        return name if self.bits % REGISTER_BITS == 0 else f"{name}[{last_bit}:{self.first_bit}]"


class Operand:
    """A matrix in registers. Each keyword is an axis, with the bits that make its index from high to low.

    `fixed` gives the bits that are the same for every element. Lane bits that are not named hold copies.
    """

    def __init__(
        self, format: Format, wave_size: int = 64, fixed: Mapping[str, int] | None = None, **axes: str
    ) -> None:
        self.format = format
        self.wave_size = wave_size
        self.axes = {name: tuple(map(Bit.named, text.split()))[::-1] for name, text in axes.items()}
        """For each axis in array order, the Bit that gives each bit of its index, lowest first."""
        self.fixed = {Bit.named(text): value for text, value in (fixed or {}).items()}

        named = [*self.fixed, *(bit for bits in self.axes.values() for bit in bits)]
        lanes = [Bit(LANE, place) for place in range(wave_size.bit_length() - 1)]
        elements = [Bit(ELEMENT, place) for place in range(sum(bit.kind == ELEMENT for bit in named))]
        self.copies = tuple(bit for bit in lanes if bit not in named)
        if sorted([*named, *self.copies]) != elements + lanes:
            raise UsageError(f"{self!r} must name each element bit once, and each lane bit at most once.")
        self.slots = 1 << len(elements)
        self.registers = -(-self.slots * format.bits // REGISTER_BITS)
        self._key = format, wave_size, tuple(self.axes.items()), frozenset(self.fixed.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Operand) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        fixed = [f"fixed={ {str(bit): value for bit, value in self.fixed.items()} }"] if self.fixed else []
        axes = [f"{name}={' '.join(map(str, bits[::-1]))!r}" for name, bits in self.axes.items()]
        return f"Operand({', '.join([self.format.name, str(self.wave_size), *fixed, *axes])})"

    def _repr_html_(self) -> str:
        from lanewise.matrix.tables import operand_html

        return operand_html(self)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(self.size, self.axes))

    def size(self, axis: str) -> int:
        return 1 << len(self.axes.get(axis, ()))

    def locate(self, *index: int) -> Location:
        """Where the element with this index lies. If there are copies, it is the one in the lowest lane."""
        return self.locations(*index)[0]

    def locations(self, *index: int) -> tuple[Location, ...]:
        """Every copy of the element with this index."""
        if len(index) != len(self.shape) or not all(
            isinstance(i, int | np.integer) and 0 <= i < size
            for i, size in zip(index, self.shape, strict=True)
        ):
            raise UsageError(f"There is no element {index}: ({', '.join(self.axes)}) is below {self.shape}.")
        lanes, slots = (places.T[index[::-1]].tolist() for places in self._places)
        return tuple(self._location(lane, slot) for lane, slot in zip(lanes, slots, strict=True))

    def element(self, lane: int, register: int = 0, bit: int = 0) -> tuple[int, ...] | None:
        """The index of the element that this bit belongs to, or None if the instruction ignores the bit."""
        limits = self.wave_size, self.registers, REGISTER_BITS
        for name, value, limit in zip(
            ("lane", "register", "bit"), (lane, register, bit), limits, strict=True
        ):
            if not (isinstance(value, int | np.integer) and 0 <= value < limit):
                raise UsageError(f"There is no {name} {value} in this operand, which has 0 to {limit - 1}.")
        numbers = {LANE: int(lane), ELEMENT: (int(register) * REGISTER_BITS + int(bit)) // self.format.bits}

        def read(bit: Bit) -> int:
            return numbers[bit.kind] >> bit.place & 1

        if numbers[ELEMENT] >= self.slots or any(read(bit) != value for bit, value in self.fixed.items()):
            return None
        return tuple(sum(read(bit) << i for i, bit in enumerate(bits)) for bits in self.axes.values())

    def pack(self, matrix: ArrayLike) -> NDArray[np.uint32]:
        """Registers of shape (..., registers, lanes), with zeros in unused bits.

        Values of another type are rounded to nearest even, and refused if they are out of range.
        """
        from lanewise.matrix.values import codes_of

        return self.pack_codes(codes_of(matrix, self.format))

    def pack_codes(self, codes: ArrayLike) -> NDArray[np.uint32]:
        """`pack` for an integer array of the format's codes."""
        codes = to_numpy(codes)
        if (
            codes.dtype.kind not in "iu"
            or not 0 <= codes.min(initial=0) <= int(codes.max(initial=0)) < 1 << self.format.bits
        ):
            raise UsageError(f"Codes of {self.format} are integers from 0 to {(1 << self.format.bits) - 1}.")
        batch = _batch(codes.shape, self.shape, f"({', '.join(self.axes)})")
        lanes, slots = self._places
        in_lanes = np.zeros((*batch, self.slots, self.wave_size), codes.dtype)
        in_lanes[..., slots, lanes] = np.expand_dims(codes, len(batch))
        words = np.zeros((*batch, self.registers, self.wave_size), np.uint32)
        for slot in range(self.slots):
            for register, shift in self._pieces(slot):
                code: NDArray[Any] = in_lanes[..., slot, :].astype(
                    np.uint64 if self.format.bits > 32 else np.uint32
                )
                words[..., register, :] |= (code << shift if shift >= 0 else code >> -shift).astype(np.uint32)
        return words

    def unpack(self, registers: ArrayLike) -> NDArray[Any]:
        """The matrix that registers of shape (..., registers, lanes) hold, in the format's own dtype."""
        words = self.checked(registers).astype(np.uint64 if self.format.bits > 32 else np.uint32, copy=False)
        in_lanes = np.zeros((*words.shape[:-2], self.slots, self.wave_size), self.format.code_dtype)
        for slot in range(self.slots):
            for register, shift in self._pieces(slot):
                word: NDArray[Any] = words[..., register, :]
                piece = word >> shift if shift >= 0 else word << -shift
                in_lanes[..., slot, :] |= (piece & (1 << self.format.bits) - 1).astype(in_lanes.dtype)
        lanes, slots = self._places
        return np.ascontiguousarray(in_lanes[..., slots[0], lanes[0]]).view(self.format.dtype)

    def checked(self, registers: ArrayLike) -> NDArray[np.uint32]:
        """`registers` as words, if they have this operand's shape."""
        words = to_numpy(registers)
        if words.dtype.itemsize * 8 != REGISTER_BITS or not words.dtype.isnative:
            raise UsageError(f"Registers are 32-bit words, not {words.dtype}. `pack` makes them from values.")
        _batch(words.shape, (self.registers, self.wave_size), "(register, lane)")
        return words.view(np.uint32)

    def _location(self, lane: int, slot: int) -> Location:
        return Location(lane, *divmod(slot * self.format.bits, REGISTER_BITS), self.format.bits)

    def _pieces(self, slot: int) -> list[tuple[int, int]]:
        """Each register that a slot touches, and the bit of it, perhaps negative, where the slot starts."""
        start = slot * self.format.bits
        touched = range(start // REGISTER_BITS, (start + self.format.bits - 1) // REGISTER_BITS + 1)
        return [(register, start - register * REGISTER_BITS) for register in touched]

    @cached_property
    def _places(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The lane and the slot of each element, with an extra first axis for its copies."""
        grid = np.indices((1 << len(self.copies), *self.shape))
        numbers = {kind: np.zeros_like(grid[0]) for kind in (LANE, ELEMENT)}
        for index, bits in zip(grid, (self.copies, *self.axes.values()), strict=True):
            for i, bit in enumerate(bits):
                numbers[bit.kind] |= (index >> i & 1) << bit.place
        for bit, value in self.fixed.items():
            numbers[bit.kind] |= value << bit.place
        return numbers[LANE], numbers[ELEMENT]


def _batch(shape: tuple[int, ...], wanted: tuple[int, ...], axes: str) -> tuple[int, ...]:
    if shape[-len(wanted) :] != wanted:
        raise UsageError(f"Expected an array whose last axes, {axes}, have shape {wanted}, but got {shape}.")
    return shape[: -len(wanted)]
