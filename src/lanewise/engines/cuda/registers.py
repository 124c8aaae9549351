"""The wave's registers, as variables of each thread."""

from collections.abc import Sequence

from lanewise.ir import Fragment, Pointer, Variable, u32
from lanewise.isa.instruction import File


class _Parked(Variable[u32]):
    """A variable that stays in memory."""

    def __init__(self, place: Pointer) -> None:
        self._kind, self._width, self._place = u32, 1, place


class Registers:
    def __init__(
        self, slots: range, parked: Sequence[int], parking: Pointer, thread: u32, threads: int
    ) -> None:
        """The `parked` vector registers lie from `parking` on, four words of a thread together."""
        self._slots = slots
        self._initial = Fragment().place()
        self._variables: dict[tuple[File, int, int], Variable[u32]] = {}
        own = parking + 16 * thread
        for number in range(len(parked) * len(slots)):
            place = own + (number // 4 * 16 * threads + number % 4 * 4)
            self._variables[File.VECTOR, parked[number // len(slots)], number % len(slots)] = _Parked(place)

    def scalar(self, index: int) -> Variable[u32]:
        return self._variable(File.SCALAR, index, 0)

    def vector(self, index: int, slot: int) -> Variable[u32]:
        return self._variable(File.VECTOR, index, slot)

    def get(self, first: int, count: int) -> list[u32]:
        """Vector registers, by dword and then by slot."""
        return [self.vector(first + dword, slot).value for dword in range(count) for slot in self._slots]

    def put(self, first: int, values: Sequence[u32]) -> None:
        for number, value in enumerate(values):
            dword, slot = divmod(number, len(self._slots))
            self.vector(first + dword, slot).value = value

    def _variable(self, file: File, index: int, slot: int) -> Variable[u32]:
        if (file, index, slot) not in self._variables:
            with self._initial.extend():
                self._variables[file, index, slot] = Variable(u32(0))
        return self._variables[file, index, slot]
