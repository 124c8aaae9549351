"""Per-lane reads and writes of an operand, whatever its file."""

from collections.abc import Sequence

from lanewise import ir
from lanewise.ir import Bool, Int, select, u32
from lanewise.isa.forms.kinds import join, split
from lanewise.isa.instruction import File, Instruction, Operand
from lanewise.isa.wave import M0, Lanes, Wave

_SDWA_PAD, _SDWA_SIGN_EXTEND = 0, 1


class Source:
    """Make it before the loop over lanes, which is when scalar registers are read. Call it inside."""

    def __init__(self, wave: Wave, operand: Operand, dwords: int | None = None) -> None:
        self._operand = operand
        self._dwords = range(dwords or operand.dwords)
        self._shift = _register_shift(wave, operand)
        self._shared = None if operand.file is File.VECTOR else [wave.read(operand, n) for n in self._dwords]

    def dwords(self, lanes: Lanes) -> list[u32]:
        return self._shared or [lanes.read(self._operand, n, shift=self._shift) for n in self._dwords]

    def __call__(self, lanes: Lanes) -> Int:
        return join(self.dwords(lanes))


class Destination:
    """Make it before the loop over lanes, and call it inside."""

    def __init__(self, wave: Wave, operand: Operand, instruction: Instruction) -> None:
        self._operand = operand
        self._shift = _register_shift(wave, operand)
        self._unused = instruction.modifier("dst_unused") if instruction.modifier("sdwa") else None

    def __call__(self, lanes: Lanes, bits: Int | Sequence[u32], enabled: Bool | None = None) -> None:
        dwords = split(bits) if isinstance(bits, Int) else bits
        for dword, value in enumerate(dwords):
            if self._operand.part:
                value = self._placed(lanes, value, *self._operand.part)
            if enabled is not None:
                value = select(enabled, value, self._old(lanes, dword))
            lanes.write(self._operand, value, dword, shift=self._shift)

    def _old(self, lanes: Lanes, dword: int = 0) -> u32:
        return lanes.read(self._operand, dword, shift=self._shift)

    def _placed(self, lanes: Lanes, value: u32, start: int, count: int) -> u32:
        if self._unused == _SDWA_SIGN_EXTEND:
            return ((value << 32 - count).view(ir.i32) >> 32 - count).view(u32) << start
        field = (1 << count) - 1 << start
        placed = value << start & field
        return placed if self._unused == _SDWA_PAD else placed | self._old(lanes) & (field ^ 0xFFFF_FFFF)


def without_indexing(wave: Wave, operand: Operand) -> Operand:
    """The operand or, if M0 chooses its registers, a copy of those. It is for reads across lanes."""
    if not operand.indexed:
        return operand
    source, copy = Source(wave, operand), wave.temporary(operand.dwords)
    for lanes in wave.lanes(everyone=True):
        for dword, value in enumerate(source.dwords(lanes)):
            lanes.write(copy, value, dword)
    return copy


def _register_shift(wave: Wave, operand: Operand) -> u32 | None:
    return wave.read(M0) & 0xFF if operand.indexed and operand.file is File.VECTOR else None
