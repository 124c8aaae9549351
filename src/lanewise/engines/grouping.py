"""Consecutive instructions share one stretch of per-lane code: a loop on the CPU, a branch on the GPU.

The stretch stays open, and is placed only when something needs its results. Scalar instructions that
come in between are thus emitted ahead of it.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from lanewise.engines.faults import Fault
from lanewise.errors import UnsupportedError
from lanewise.ir import Bool, Fragment, u32, u64
from lanewise.isa.instruction import EXEC_INDEX, NULL_INDEX, File, Operand
from lanewise.isa.wave import Lanes, Wave
from lanewise.targets import Target


class GroupedLanes(Lanes):
    body: Fragment

    def __init__(self, wave: "GroupingWave") -> None:
        self._owner = wave
        self.masks: dict[Operand, Bool] = {}
        """Lane masks that are yet to reach their scalar registers."""

    def bit(self, mask: Operand) -> Bool:
        if _plain(mask) in self.masks:
            return self.masks[_plain(mask)]
        with self._owner.ahead.extend():
            bits = self._owner.mask_ahead(mask)
        return self.own_bit(bits)

    def set_bit(self, mask: Operand, value: Bool) -> None:
        if not _is_null(mask):
            self.masks[_plain(mask)] = value & self.active

    @abstractmethod
    def own_bit(self, bits: u64) -> Bool: ...


class GroupingWave(Wave):
    def __init__(self, target: Target, size: int) -> None:
        super().__init__(target, size)
        self.ahead = Fragment()
        """Ahead of the open stretch, at the current instruction."""
        self._open: Sequence[GroupedLanes] = ()
        self._open_to_everyone = False
        self._inside = False

    @abstractmethod
    def open_lanes(self, everyone: bool) -> Sequence[GroupedLanes]:
        """Start a stretch, whose parts together cover the wave."""

    @abstractmethod
    def close_lanes(self) -> dict[Operand, u64]:
        """Place the stretch, and return the masks that it wrote."""

    @abstractmethod
    def load_scalar(self, register: Operand, dword: int) -> u32: ...

    @abstractmethod
    def store_scalar(self, register: Operand, value: u32, dword: int) -> None: ...

    @abstractmethod
    def fail_if(self, failed: Bool, fault: Fault, address: u64, size: int = 0, lane: u32 | int = 0) -> None:
        """Record the fault and stop the kernel."""

    def trap(self) -> None:
        self.flush()
        self.fail_if(Bool(True), Fault.TRAP, u64(0))

    def refuse_if(self, unsupported: Bool) -> None:
        self.fail_if(unsupported, Fault.REFUSAL, u64(0))

    def lanes(self, *, everyone: bool = False) -> Iterator[Lanes]:
        if everyone != self._open_to_everyone or self._is_pending(self.exec, 0):
            self.flush()
        if not self._open:
            self._open, self._open_to_everyone = self.open_lanes(everyone), everyone
        self.ahead = Fragment().place()
        self._inside = True
        for lanes in self._open:
            with lanes.body.extend():
                yield lanes
        self._inside = False

    def flush(self) -> None:
        """Close the open stretch, so that all its results are in the registers."""
        if self._open:
            self._open = ()
            for mask, bits in self.close_lanes().items():
                self.write_wide(mask, bits)

    def read_register(self, register: Operand, dword: int) -> u32:
        assert not self._inside, "Read scalar registers before the loop over lanes."
        if self._is_pending(register, dword):
            self.flush()
        return self._read_ahead(register, dword)

    def write(self, register: Operand, value: u32, dword: int = 0) -> None:
        assert not self._inside, "Write scalar registers after the loop over lanes."
        if _is_null(register):
            return
        may_be_exec = register.slot is not None or register.index + dword >= EXEC_INDEX
        if may_be_exec or self._is_pending(register, dword):
            self.flush()
        self.store_scalar(register, value, dword)

    def mask_ahead(self, mask: Operand) -> u64:
        """A mask as it is ahead of the open stretch."""
        if mask.file is File.CONDITION:
            raise UnsupportedError("A condition is not implemented as a lane mask.")
        read = self._read_ahead if mask.file is File.SCALAR else self.read
        low = read(mask, 0).to(u64)
        return low if self.size == 32 else low | read(mask, 1).to(u64) << 32

    def _read_ahead(self, register: Operand, dword: int) -> u32:
        return u32(0) if _is_null(register) else self.load_scalar(register, dword)

    def _is_pending(self, register: Operand, dword: int) -> bool:
        """Whether the open stretch may write this scalar register."""
        return any(
            register.slot is not None
            or mask.slot is not None
            or 0 <= register.index + dword - mask.index < mask.dwords
            for lanes in self._open[:1]
            for mask in lanes.masks
        )


def _plain(mask: Operand) -> Operand:
    return Operand(mask.file, mask.index, mask.dwords, slot=mask.slot)


def _is_null(register: Operand) -> bool:
    return register.slot is None and register.index == NULL_INDEX
