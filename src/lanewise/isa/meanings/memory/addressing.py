"""Where the lanes of a global, scratch, flat or LDS instruction point."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import or_

from lanewise.errors import UnsupportedError
from lanewise.ir import Bool, Int, i32, u32, u64
from lanewise.isa.forms.operands import Source
from lanewise.isa.instruction import CACHE_MODIFIERS, PRIVATE_APERTURE, SHARED_APERTURE, Instruction
from lanewise.isa.wave import M0, Access, Atomic, Lanes, Piece, Space, Wave

_DEVICE_SCOPE = 2


def is_coherent(instruction: Instruction) -> bool:
    """Whether it reaches beyond its workgroup. On gfx11, `dlc` without `glc` only means non-temporal."""
    if "_atomic_" in instruction.mnemonic:
        return "dst" in instruction.operands
    modifier = instruction.modifier
    return bool(modifier("glc") or modifier("sc1") or modifier("scope") >= _DEVICE_SCOPE)


def signed_offset(wave: Wave, instruction: Instruction) -> u64:
    return wave.read(instruction.operands["offset"]).view(i32).to(u64)


class Addressing(ABC):
    """Make it before the loop over lanes, and use it inside."""

    modifiers: tuple[str, ...] = CACHE_MODIFIERS

    def __init__(self, wave: Wave, instruction: Instruction) -> None:
        self._coherent = is_coherent(instruction)
        self._vaddr = instruction.operands.get("vaddr")
        self._scales = bool(instruction.modifier("scale_offset"))

    @abstractmethod
    def pieces(self, lanes: Lanes, size: int, skip: int) -> list[Piece]:
        """For `size` bytes that lie `skip` past the address. At most one is valid for a lane's dword."""

    def whole(self, lanes: Lanes, size: int) -> list[Access]:
        """As `pieces`, for data that is never split."""
        return [piece.access for piece in self.pieces(lanes, size, 0)]

    def load(self, lanes: Lanes, size: int, skip: int = 0, valid: Bool | None = None) -> list[u32]:
        return lanes.load_pieces(list(self._restricted(lanes, size, skip, valid)))

    def store(
        self, lanes: Lanes, size: int, dwords: Sequence[u32], skip: int = 0, valid: Bool | None = None
    ) -> None:
        lanes.store_pieces(list(self._restricted(lanes, size, skip, valid)), dwords)

    def atomic(self, lanes: Lanes, operation: Callable[[Space], Atomic], data: Sequence[Int]) -> Int:
        accesses = self.whole(lanes, data[0].bits // 8)
        return reduce(or_, [lanes.atomic(access, operation(access.space), *data) for access in accesses])

    def _restricted(self, lanes: Lanes, size: int, skip: int, valid: Bool | None) -> Iterator[Piece]:
        for access, first in self.pieces(lanes, size, skip):
            if valid is not None:
                access = access._replace(valid=valid if access.valid is None else valid & access.valid)
            yield Piece(access, first)


class Global(Addressing):
    modifiers = (*CACHE_MODIFIERS, "scale_offset")

    def __init__(self, wave: Wave, instruction: Instruction) -> None:
        super().__init__(wave, instruction)
        self._base = signed_offset(wave, instruction)
        if saddr := instruction.operands.get("saddr"):
            self._base += wave.read_wide(saddr)
        self._own = Source(wave, self._vaddr) if self._vaddr else None
        self._signed = wave.target.wide_addressing
        if self._scales and not (saddr and self._vaddr):
            raise UnsupportedError("scale_offset is implemented only with a scalar base and a vector offset.")

    def offset(self, lanes: Lanes, size: int) -> u32 | u64:
        """Each lane's distance from the base, for an access of `size` bytes."""
        offset = self._own(lanes) if self._own else 4 * lanes.id  # The `addtid` forms have no register.
        assert isinstance(offset, u32 | u64)
        if self._signed and isinstance(offset, u32):
            return offset.view(i32).to(u64) * (size if self._scales else 1)
        return offset

    def pieces(self, lanes: Lanes, size: int, skip: int) -> list[Piece]:
        offset = self.offset(lanes, size)
        return [Piece(Access(Space.GLOBAL, offset, size, self._base + skip, coherent=self._coherent))]


class Scratch(Addressing):
    modifiers = Global.modifiers

    def __init__(self, wave: Wave, instruction: Instruction) -> None:
        super().__init__(wave, instruction)
        self._base = wave.read(instruction.operands["offset"])
        if saddr := instruction.operands.get("saddr"):
            self._base += wave.read(saddr)

    def pieces(self, lanes: Lanes, size: int, skip: int) -> list[Piece]:
        start = self._base + skip
        if self._vaddr:
            start += lanes.read(self._vaddr) * (size if self._scales else 1)
        return [Piece(Access(Space.SCRATCH, start, size))]


class Flat(Global):
    """The register alone picks the space, before the offset is added. On gfx1250 the sum does."""

    def pieces(self, lanes: Lanes, size: int, skip: int) -> list[Piece]:
        assert self._vaddr
        offset, own_scratch = self._base + skip, u32(PRIVATE_APERTURE)
        if self._signed:
            address, offset = self.offset(lanes, size).to(u64) + offset, u64(0)
            low, high = address.to(u32), (address >> 32).to(u32)
            own_scratch |= lanes.id << 20  # Another lane's scratch is an illegal address.
        else:
            low, high = lanes.read(self._vaddr), lanes.read(self._vaddr, 1)
            address = low.to(u64) | high.to(u64) << 32
        shared, private, within = high == SHARED_APERTURE, high == own_scratch, low + offset.to(u32)
        return [
            Piece(Access(Space.GLOBAL, address, size, offset, ~(shared | private), self._coherent)),
            Piece(Access(Space.LDS, within, size, valid=shared)),
            Piece(Access(Space.SCRATCH, within, size, valid=private)),
        ]


class Lds(Addressing):
    def __init__(self, wave: Wave, instruction: Instruction) -> None:
        super().__init__(wave, instruction)
        self._base = wave.read(instruction.operands["offset"])
        if not self._vaddr:  # The `addtid` forms.
            self._base += lds_address_in_m0(wave)

    def pieces(self, lanes: Lanes, size: int, skip: int) -> list[Piece]:
        own = lanes.read(self._vaddr) if self._vaddr else 4 * lanes.id
        return [Piece(Access(Space.LDS, own + (self._base + skip), size))]


def lds_address_in_m0(wave: Wave) -> u32:
    """Only as many of M0's bits count as it takes to span the target's LDS."""
    return wave.read(M0) & (1 << (wave.target.lds_bytes - 1).bit_length()) - 1
