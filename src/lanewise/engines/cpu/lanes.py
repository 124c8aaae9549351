"""A loop over a wave's lanes, one host vector at a time, that consecutive instructions share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lanewise import ir
from lanewise.engines.cpu import accesses
from lanewise.ir import Bool, Fragment, Int, Pointer, select, u32, u64
from lanewise.isa.instruction import File, Operand
from lanewise.isa.wave import Access, Atomic, Lanes

if TYPE_CHECKING:
    from lanewise.engines.cpu.wave import CpuWave


def vector_width() -> int:
    return max(8, ir.machine().vector_bytes // 4)


class LaneLoop(Lanes):
    """The loop stays open, and is placed only when something needs its results.

    Scalar instructions that come between those in the loop are thus emitted ahead of it. Inside it, a
    register's value passes from one instruction to the next, and only its last value is stored.
    """

    def __init__(self, wave: "CpuWave", enabled: u64 | None) -> None:
        """`enabled` is None for all lanes."""
        self.wave = wave
        self.width = vector_width()
        self.everyone = enabled is None
        self.outside = Fragment()
        """Ahead of the loop, at the current instruction."""
        self.masks: dict[int, tuple[Operand, Bool]] = {}
        """Lane masks that are yet to reach their scalar registers, by the first of those."""
        self._values: dict[int, u32] = {}
        self._stores: dict[int, Fragment] = {}
        self._code = Fragment()
        with self._code.extend(), ir.loop(wave.size, step=self.width) as first:
            self.first = first
            self.id = first.to(u32) + u32(range(self.width))
            with ir.when(Bool(True) if enabled is None else self._own_bits(enabled) != 0):
                self.active = Bool(True).splat(self.width) if enabled is None else self._spread(enabled)
                self.body = Fragment().place()

    def close(self) -> list[tuple[Operand, u64]]:
        """Place the loop. Returns the masks that it wrote."""
        totals = [(mask, bits, ir.Variable(u64(0))) for mask, bits in self.masks.values()]
        with self.body.extend():
            for _, bits, total in totals:
                total.value |= bits.pack() << self.first
        self._code.place()
        return [(mask, total.value) for mask, _, total in totals]

    def read(self, register: Operand, dword: int = 0, *, shift: u32 | None = None) -> u32:
        if shift is None and register.slot is None:
            index = register.index + dword
            if index not in self._values:
                self._values[index] = self._load(self._place(register, dword, shift))
            return self._values[index]
        # It may be any register, so no store so far may be withdrawn.
        self._stores.clear()
        return self._load(self._place(register, dword, shift))

    def write(self, register: Operand, value: u32, dword: int = 0, *, shift: u32 | None = None) -> None:
        value = value.splat(self.width)
        store = Fragment().place()
        with store.extend():
            place = self._place(register, dword, shift)
            merged = value if self.everyone else select(self.active, value, self._load(place))
            # Volatile, or LLVM makes a slow masked move of it.
            place.store(merged, align=4 * self.width, volatile=True)
        if shift is None and register.slot is None:
            index = register.index + dword
            self._stores.get(index, Fragment()).lines.clear()
            self._stores[index], self._values[index] = store, value
        else:
            self._stores.clear()
            self._values.clear()

    def bit(self, mask: Operand) -> Bool:
        if mask.file is File.SCALAR and mask.slot is None and mask.index in self.masks:
            return self.masks[mask.index][1]
        with self.outside.extend():
            bits = self.wave.read_mask_ahead_of_loop(mask)
        return self._spread(bits)

    def set_bit(self, mask: Operand, value: Bool) -> None:
        self.masks[mask.index if mask.slot is None else -1 - mask.slot] = mask, value & self.active

    def load(self, access: Access) -> list[u32]:
        return accesses.load(self, access)

    def store(self, access: Access, dwords: Sequence[u32]) -> None:
        accesses.store(self, access, dwords)

    def atomic(self, access: Access, operation: Atomic, *data: Int) -> Int:
        return accesses.atomic(self, access, operation, data)

    def _place(self, register: Operand, dword: int, shift: u32 | None) -> Pointer:
        with self.outside.extend():
            row = self.wave.register_row(register, dword, shift)
        return row + 4 * self.first

    def _load(self, place: Pointer) -> u32:
        return place.load(u32, self.width, align=4 * self.width)

    def _own_bits(self, mask: u64) -> u32:
        return (mask >> self.first).to(u32) & (1 << self.width) - 1

    def _spread(self, mask: u64) -> Bool:
        weights = u32([1 << lane for lane in range(self.width)])
        return self._own_bits(mask) & weights == weights
