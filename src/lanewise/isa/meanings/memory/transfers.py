"""Loads and stores that move bits as they are, between memory and vector registers or into LDS."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lanewise.errors import UnsupportedError
from lanewise.ir import i32, select, u32
from lanewise.isa.forms import idle, meaning
from lanewise.isa.forms.registry import allow_only
from lanewise.isa.instruction import Instruction
from lanewise.isa.meanings.memory.addressing import Addressing, Flat, Global, Lds, Scratch, lds_address_in_m0
from lanewise.isa.meanings.memory.buffers import Buffer
from lanewise.isa.meanings.memory.wide_buffers import WideBuffer
from lanewise.isa.wave import M0, Access, Lanes, Space, Wave

_FAMILIES: dict[str, type[Addressing]] = {
    "global": Global,
    "flat": Flat,
    "scratch": Scratch,
    "buffer": Buffer,
}

idle("ds_nop", "global_prefetch_b8", "flat_prefetch_b8")


class Shape(NamedTuple):
    size: int
    signed: bool = False
    half: int | None = None
    """The first bit of the half register that a d16 form uses."""

    def extended(self, value: u32) -> u32:
        unused = 32 - 8 * self.size
        return ((value << unused).view(i32) >> unused).view(u32) if self.signed else value


# By the name that RDNA gives each, followed by gfx9's.
DWORDS = {(f"b{32 * n}", f"dwordx{n}" if n > 1 else "dword"): Shape(4 * n) for n in (1, 2, 3, 4)}
NARROW_LOADS = {
    ("u8", "ubyte"): Shape(1),
    ("i8", "sbyte"): Shape(1, signed=True),
    ("u16", "ushort"): Shape(2),
    ("i16", "sshort"): Shape(2, signed=True),
}
_NARROW_STORES = {("b8", "byte"): Shape(1), ("b16", "short"): Shape(2)}
_HALF_LOADS = {("u8", "ubyte"): Shape(1), ("i8", "sbyte"): Shape(1, signed=True), ("b16", "short"): Shape(2)}


def addressing(wave: Wave, instruction: Instruction, *modifiers: str) -> Addressing:
    """`modifiers` are those that the caller implements."""
    family = instruction.mnemonic.partition("_")[0]
    kind = Lds if family == "ds" else Global if family == "cluster" else _FAMILIES[family]
    if instruction.mnemonic.endswith("_block") and instruction.modifier("scale_offset"):
        raise UnsupportedError(f"{instruction.mnemonic} is not implemented with scale_offset.")
    if family == "buffer" and wave.target.wide_addressing:
        kind = WideBuffer
    allow_only(instruction, kind.modifiers + modifiers)
    return kind(wave, instruction)


class Delivery:
    """Where a load puts its data. Make it before the loop over lanes, and call it inside."""

    def __init__(self, wave: Wave, instruction: Instruction) -> None:
        self._operands = operands = instruction.operands
        self._clears_other_half = wave.target.sram_ecc  # As LLVM's d16PreservesUnusedBits says.
        to_lds = instruction.modifier("lds")
        self._lds_start = lds_address_in_m0(wave) + wave.read(operands["offset"]) if to_lds else None

    def __call__(self, lanes: Lanes, dwords: Sequence[u32]) -> None:
        if self._lds_start is None:
            for dword, value in enumerate(dwords):
                lanes.write(self._operands["dst"], value, dword)
        else:
            # Three dwords leave a gap, which is assumed to keep its value. LLVM's AMDGPU dialect says zero.
            step = 4 if len(dwords) == 1 else 16
            lanes.store(Access(Space.LDS, self._lds_start + step * lanes.id, 4 * len(dwords)), dwords)

    def with_half(self, lanes: Lanes, value: u32, start: int, dword: int = 0) -> u32:
        """What a register holds once one of its halves is loaded."""
        placed = (value & 0xFFFF) << start
        if self._clears_other_half:
            return placed
        return placed | lanes.read(self._operands["dst"], dword) & 0xFFFF_0000 >> start


def _declare_load(shape: Shape, *mnemonics: str) -> None:
    @meaning(*mnemonics)
    def load(wave: Wave, instruction: Instruction) -> None:
        memory, deliver = addressing(wave, instruction, "lds"), Delivery(wave, instruction)
        for lanes in wave.lanes():
            dwords = [shape.extended(value) for value in memory.load(lanes, shape.size)]
            deliver(
                lanes, dwords if shape.half is None else [deliver.with_half(lanes, dwords[0], shape.half)]
            )


def _declare_store(shape: Shape, *mnemonics: str) -> None:
    @meaning(*mnemonics)
    def store(wave: Wave, instruction: Instruction) -> None:
        memory, data = addressing(wave, instruction), instruction.operands["data"]
        for lanes in wave.lanes():
            dwords = [lanes.read(data, dword) for dword in range(data.dwords)]
            memory.store(lanes, shape.size, [dwords[0] >> shape.half] if shape.half else dwords)


def _in_every_family(*operations: str) -> Iterator[str]:
    return (f"{family}_{operation}" for family in _FAMILIES for operation in operations)


for (_new, _old), _shape in (DWORDS | NARROW_LOADS).items():
    _declare_load(_shape, *_in_every_family(f"load_{_new}", f"load_{_old}"))
    _declare_load(
        _shape, f"ds_load_{_new}", f"ds_read_{_new}", f"global_load_lds_{_old}", f"scratch_load_lds_{_old}"
    )
for (_new, _old), _shape in (DWORDS | _NARROW_STORES).items():
    _declare_store(_shape, *_in_every_family(f"store_{_new}", f"store_{_old}"))
    _declare_store(_shape, f"ds_store_{_new}", f"ds_write_{_new}")
for (_new, _old), _shape in _HALF_LOADS.items():
    for _d16, _start in ("d16", 0), ("d16_hi", 16):
        _in_lds = f"{_new.replace('b', 'u')}_{_d16}"
        _names = _in_every_family(f"load_{_d16}_{_new}", f"load_{_old}_{_d16}")
        _declare_load(_shape._replace(half=_start), *_names, f"ds_load_{_in_lds}", f"ds_read_{_in_lds}")
for (_new, _old), _shape in _NARROW_STORES.items():
    _names = _in_every_family(f"store_d16_hi_{_new}", f"store_{_old}_d16_hi")
    _declare_store(_shape._replace(half=16), *_names, f"ds_store_{_new}_d16_hi", f"ds_write_{_new}_d16_hi")
for _size in 4, 8, 16:
    _stems = "cluster_load", "global_load_monitor", "flat_load_monitor"
    _declare_load(Shape(_size), *(f"{stem}_b{8 * _size}" for stem in _stems))
_declare_load(Shape(4), "global_load_addtid_b32", "ds_load_addtid_b32", "ds_read_addtid_b32")
_declare_store(Shape(4), "global_store_addtid_b32", "ds_store_addtid_b32", "ds_write_addtid_b32")


@meaning("global_load_block", "scratch_load_block")
def load_block(wave: Wave, instruction: Instruction) -> None:
    """M0 has a bit for each register. One that is left out keeps its place in memory."""
    memory, dst, chosen = addressing(wave, instruction), instruction.operands["dst"], wave.read(M0)
    for lanes in wave.lanes():
        values = [memory.load(lanes, 4, 4 * dword, chosen.bit(dword))[0] for dword in range(dst.dwords)]
        for dword, value in enumerate(values):
            lanes.write(dst, select(chosen.bit(dword), value, lanes.read(dst, dword)), dword)


@meaning("global_store_block", "scratch_store_block")
def store_block(wave: Wave, instruction: Instruction) -> None:
    memory, data, chosen = addressing(wave, instruction), instruction.operands["data"], wave.read(M0)
    for lanes in wave.lanes():
        for dword in range(data.dwords):
            memory.store(lanes, 4, [lanes.read(data, dword)], 4 * dword, chosen.bit(dword))


class LdsPair:
    """The two places of a `2addr` instruction, whose offsets count elements or groups of 64."""

    def __init__(self, wave: Wave, instruction: Instruction) -> None:
        allow_only(instruction, ())
        self.size = 8 if instruction.mnemonic.endswith("b64") else 4
        step = self.size * (64 if "64_" in instruction.mnemonic else 1)
        self._vaddr = instruction.operands["vaddr"]
        self._offsets = [step * wave.read(instruction.operands[name]) for name in ("offset", "offset1")]

    def __call__(self, lanes: Lanes) -> list[Access]:
        return [Access(Space.LDS, lanes.read(self._vaddr) + offset, self.size) for offset in self._offsets]


def pair_names(new: str, old: str, returning: str = "") -> list[str]:
    stems = f"{new}_2addr", f"{new}_2addr_stride64", f"{old}2", f"{old}2st64"
    return [f"ds_{stem}{returning}_b{bits}" for stem in stems for bits in (32, 64)]


@meaning(*pair_names("load", "read"))
def load_pair(wave: Wave, instruction: Instruction) -> None:
    places = LdsPair(wave, instruction)
    for lanes in wave.lanes():
        values = [value for access in places(lanes) for value in lanes.load(access)]
        for dword, value in enumerate(values):
            lanes.write(instruction.operands["dst"], value, dword)


@meaning(*pair_names("store", "write"))
def store_pair(wave: Wave, instruction: Instruction) -> None:
    places, sources = LdsPair(wave, instruction), [instruction.operands[name] for name in ("data", "data1")]
    for lanes in wave.lanes():
        # With equal offsets, the first data is what stays.
        for access, data in reversed(list(zip(places(lanes), sources, strict=True))):
            lanes.store(access, [lanes.read(data, dword) for dword in range(data.dwords)])
