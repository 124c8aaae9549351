"""A loop over a wave's lanes, one host vector at a time, that consecutive instructions share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lanewise import ir
from lanewise.engines.cpu import accesses
from lanewise.engines.grouping import GroupedLanes
from lanewise.ir import Bool, Fragment, Int, Pointer, i64, select, u32, u64
from lanewise.isa.instruction import Operand
from lanewise.isa.wave import Access, Atomic

if TYPE_CHECKING:
    from lanewise.engines.cpu.wave import CpuWave


@contextmanager
def _each_first_lane(count: int, width: int) -> Iterator[i64]:
    """As `ir.loop`, with one branch a turn where that has two."""
    counter = ir.Variable(i64(0))
    with ir.forever() as loop:
        first = counter.value
        yield first
        counter.value = following = first + width
        loop.exit_if(following == count)


class LaneLoop(GroupedLanes):
    """A register's value passes from one instruction to the next, and only its last value is stored."""

    def __init__(self, wave: "CpuWave", enabled: u64 | None) -> None:
        """`enabled` is None for all lanes."""
        super().__init__(wave)
        self.wave = wave
        self.width = max(8, ir.machine().vector_bytes // 4)
        self._everyone = enabled is None
        self._values: dict[int, u32] = {}
        self._stores: dict[int, Fragment] = {}
        self._code = Fragment()
        with self._code.extend(), _each_first_lane(wave.size, self.width) as first:
            self.first = first
            self.id = first.to(u32) + u32(range(self.width))
            with ir.when(Bool(True) if enabled is None else self._own_bits(enabled) != 0):
                self.active = Bool(True).splat(self.width) if enabled is None else self.own_bit(enabled)
                self.body = Fragment().place()

    def close(self) -> dict[Operand, u64]:
        """Place the loop. Returns the masks that it wrote."""
        totals = {mask: ir.Variable(u64(0)) for mask in self.masks}
        with self.body.extend():
            for mask, total in totals.items():
                total.value |= self.masks[mask].pack() << self.first
        self._code.place()
        return {mask: total.value for mask, total in totals.items()}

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
            merged = value if self._everyone else select(self.active, value, self._load(place))
            # Volatile, or LLVM makes a slow masked move of it.
            place.store(merged, align=4 * self.width, volatile=True)
        if shift is None and register.slot is None:
            index = register.index + dword
            self._stores.get(index, Fragment()).lines.clear()
            self._stores[index], self._values[index] = store, value
        else:
            self._stores.clear()
            self._values.clear()

    def load(self, access: Access) -> list[u32]:
        return accesses.load(self, access)

    def store(self, access: Access, dwords: Sequence[u32]) -> None:
        accesses.store(self, access, dwords)

    def atomic(self, access: Access, operation: Atomic, *data: Int) -> Int:
        return accesses.atomic(self, access, operation, data)

    def _place(self, register: Operand, dword: int, shift: u32 | None) -> Pointer:
        with self.wave.ahead.extend():
            row = self.wave.register_row(register, dword, shift)
        return row + 4 * self.first

    def _load(self, place: Pointer) -> u32:
        return place.load(u32, self.width, align=4 * self.width)

    def _own_bits(self, mask: u64) -> u32:
        return (mask >> self.first).to(u32) & (1 << self.width) - 1

    def own_bit(self, mask: u64) -> Bool:
        weights = u32([1 << lane for lane in range(self.width)])
        return self._own_bits(mask) & weights == weights
