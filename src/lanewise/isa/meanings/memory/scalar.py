"""Scalar memory. It ignores EXEC, and the low bits of an address that is not aligned."""

from lanewise.ir import Bool, u32, u64
from lanewise.isa.forms import idle, meaning
from lanewise.isa.forms.kinds import join, split
from lanewise.isa.forms.registry import allow_only
from lanewise.isa.instruction import CACHE_MODIFIERS, Instruction
from lanewise.isa.meanings.memory.addressing import is_coherent, signed_offset
from lanewise.isa.meanings.memory.buffers import Resource
from lanewise.isa.meanings.memory.transfers import DWORDS, NARROW_LOADS, Shape
from lanewise.isa.meanings.memory.updates import INTEGER, Operation
from lanewise.isa.meanings.memory.wide_buffers import WideResource
from lanewise.isa.wave import Access, Lanes, Space, Wave

_LOADS = DWORDS | {("b256", "dwordx8"): Shape(32), ("b512", "dwordx16"): Shape(64)} | NARROW_LOADS

idle("s_atc_probe", "s_atc_probe_buffer", "s_dcache_discard", "s_dcache_discard_x2")


class _Place:
    def __init__(self, wave: Wave, instruction: Instruction, size: int = 4) -> None:
        is_buffer, alignment = instruction.mnemonic.startswith("s_buffer_"), min(size, 4)
        allow_only(instruction, CACHE_MODIFIERS + ("scale_offset",) * (not is_buffer))
        operands = instruction.operands
        self.coherent = is_coherent(instruction)
        self._offset = signed_offset(wave, instruction)
        if "soffset" in operands:
            self._offset += wave.read(operands["soffset"]).to(u64) * (
                size if instruction.modifier("scale_offset") else 1
            )
        self.limit: u64 | None = None
        if is_buffer:
            resource = (WideResource if wave.target.wide_addressing else Resource)(wave, operands["base"])
            self.limit = resource.records.to(u64) * resource.stride.max(1).to(u64)
            self._offset &= -alignment
            self.address = (resource.base & -alignment) + self._offset
        else:
            self.address = wave.read_wide(operands["base"]) + self._offset & -alignment

    def in_range(self, skip: int) -> Bool:
        return Bool(True) if self.limit is None else self._offset + skip < self.limit

    def for_one_lane(self, lanes: Lanes, size: int, skip: int = 0) -> Access:
        valid = (lanes.id == 0) & self.in_range(skip + size - 4)
        return Access(Space.GLOBAL, u32(skip), size, self.address, valid, self.coherent)


def _declare_load(shape: Shape, *mnemonics: str) -> None:
    @meaning(*mnemonics)
    def load(wave: Wave, instruction: Instruction) -> None:
        unit = min(shape.size, 4)
        place = _Place(wave, instruction, shape.size)
        if place.limit is None:
            values = wave.load(place.address, shape.size, coherent=place.coherent)
        else:
            values = [
                wave.load(place.address + skip, unit, valid=place.in_range(skip), coherent=place.coherent)[0]
                for skip in range(0, shape.size, 4)
            ]
        for dword, value in enumerate(values):
            wave.write(instruction.operands["dst"], shape.extended(value), dword)


def _read_data(wave: Wave, instruction: Instruction) -> list[u32]:
    data = instruction.operands["data"]
    return [wave.read(data, dword) for dword in range(data.dwords)]


def _with_and_without_buffer(*names: str) -> list[str]:
    return [f"{prefix}_{name}" for prefix in ("s", "s_buffer") for name in names]


@meaning(*_with_and_without_buffer("store_dword", "store_dwordx2", "store_dwordx4"))
def store(wave: Wave, instruction: Instruction) -> None:
    place, dwords = _Place(wave, instruction), _read_data(wave, instruction)
    for lanes in wave.lanes(everyone=True):
        for dword, value in enumerate(dwords):
            lanes.store(place.for_one_lane(lanes, 4, 4 * dword), [value])


def _declare_atomic(operation: Operation, dwords: int, *mnemonics: str) -> None:
    @meaning(*mnemonics)
    def atomic(wave: Wave, instruction: Instruction) -> None:
        place, given, old = _Place(wave, instruction), _read_data(wave, instruction), wave.temporary(dwords)
        data = [join(given[first : first + dwords]) for first in range(0, len(given), dwords)]
        update = operation(instruction.mode, Space.GLOBAL)
        for lanes in wave.lanes(everyone=True):
            for dword, value in enumerate(
                split(lanes.atomic(place.for_one_lane(lanes, 4 * dwords), update, *data))
            ):
                lanes.write(old, value, dword)
        if dst := instruction.operands.get("dst"):
            for dword in range(dwords):
                wave.write(dst, wave.read_lane(old, u32(0), dword), dword)


for _names, _shape in _LOADS.items():
    _declare_load(_shape, *_with_and_without_buffer(*(f"load_{name}" for name in _names)))
for _name, _operation in INTEGER.items():
    _declare_atomic(_operation, 1, *_with_and_without_buffer(f"atomic_{_name}"))
    _declare_atomic(_operation, 2, *_with_and_without_buffer(f"atomic_{_name}_x2"))
