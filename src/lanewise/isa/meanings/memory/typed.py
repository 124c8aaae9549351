"""
Buffer loads and stores that convert between a format in memory and 32- or 16-bit components.

Rounding and saturation are rocjitsu's, which it measured on RDNA and assumes on CDNA. Formats whose
channels differ in width are refused. So are stores that are scaled, reorder channels or leave some out.
"""

from enum import IntEnum
from functools import cache

from lanewise import ir
from lanewise.formats.conversion import Rounding, decode, encode
from lanewise.formats.rows import F16
from lanewise.ir import Bool, f32, f64, i32, select, u32
from lanewise.isa.forms import meaning
from lanewise.isa.forms.registry import allow_only
from lanewise.isa.instruction import Instruction
from lanewise.isa.meanings.memory.buffers import Buffer
from lanewise.isa.meanings.memory.transfers import Delivery
from lanewise.isa.wave import Access, Lanes, Wave


class _Number(IntEnum):
    UNORM, SNORM, USCALED, SSCALED, UINT, SINT, FLOAT = range(7)


# Bits in a channel and the count of channels: by gfx9's data format, and by RDNA's first format for them.
_CHANNELS = {
    (8, 1): (1, 1), (16, 1): (2, 7), (8, 2): (3, 14), (32, 1): (4, 20), (16, 2): (5, 23), (8, 4): (10, 42),
    (32, 2): (11, 48), (16, 4): (12, 51), (32, 3): (13, 58), (32, 4): (14, 61),
}  # fmt: skip
_NUMBERS = {8: range(_Number.FLOAT), 16: range(len(_Number)), 32: range(_Number.UINT, len(_Number))}
_GFX9_FLOAT = 7
# A selector has three bits. Those from _FIRST_CHANNEL on pick a channel.
_ONE, _FIRST_CHANNEL, _IN_ORDER = 1, 4, 0o7654


@cache
def _formats(is_gfx9: bool) -> list[int]:
    """For each format, a byte each of bits, channels and number. It is zero if not implemented."""
    rows = [0] * 128
    for empty in range(0, 128, 16) if is_gfx9 else [0]:
        rows[empty] = 8
    for (bits, count), (data_format, first) in _CHANNELS.items():
        for place, number in enumerate(_NUMBERS[bits]):
            gfx9 = data_format | (_GFX9_FLOAT if number == _Number.FLOAT else number) << 4
            rows[gfx9 if is_gfx9 else first + place] = bits | count << 8 | number << 16
    return rows


def _pick(choices: list[u32], index: u32) -> u32:
    chosen = u32(0)
    for number, choice in enumerate(choices):
        chosen = select(index == number, choice, chosen)
    return chosen


class _Typed:
    """Make it before the loop over lanes."""

    def __init__(self, wave: Wave, instruction: Instruction) -> None:
        allow_only(instruction, (*Buffer.modifiers, "format", "lds"))
        name = instruction.mnemonic
        self.components = len(name.rpartition("_")[2])
        self.half_starts = [16 * (n % 2 or "_hi_" in name) for n in range(4)] if "_d16_" in name else None
        self.is_rdna = wave.target.generation > 9
        self.format_in_resource = instruction.encoding != "mtbuf"
        self._buffer = Buffer(wave, instruction)
        field = self._buffer.resource.field
        if self.format_in_resource:
            format, selectors = (
                field(108, 6) if self.is_rdna else field(111, 4) | field(108, 3) << 4,
                field(96, 12),
            )
        else:
            format, selectors = u32(instruction.modifier("format")), u32(_IN_ORDER)
        row = (ir.table(u32, _formats(not self.is_rdna)) + 4 * format).load(u32, align=4)
        wave.refuse_if(row == 0)
        self.bits, self.channels, self._number = row & 0xFF, row >> 8 & 0xFF, row >> 16
        self.selectors = [select(self.channels == 0, 0, selectors >> 3 * n & 7) for n in range(4)]
        self.is_integer = self.is_a(_Number.UINT) | self.is_a(_Number.SINT)
        self.is_signed = self._number.bit(0)
        self.is_normalised = self._number <= _Number.SNORM
        self.mask = u32(0xFFFF_FFFF) >> 32 - self.bits
        self.largest = self.mask >> self.is_signed.to(u32)

    def is_a(self, number: _Number) -> Bool:
        return self._number == number

    def accesses(self, lanes: Lanes) -> list[tuple[Access, int]]:
        """Those that may move an element, which is in range whole or not at all, and the dword of each."""
        size = self.bits * self.channels // 8
        fits, access = self._buffer.room(lanes) >= size, self._buffer.access
        narrow = [(access(lanes, count, 0, fits & (size == count)), 0) for count in (1, 2)]
        return narrow + [(access(lanes, 4, 4 * n, fits & (size >= 4 * n + 4)), n) for n in range(4)]

    def component(self, code: u32) -> u32:
        """From a channel in the low bits."""
        raised = code << 32 - self.bits
        whole = select(self.is_signed, raised.view(i32) >> 32 - self.bits, (code & self.mask).view(i32))
        scaled = whole.to(f32) / select(self.is_normalised, self.largest, 1).to(f32)
        value = select(self.is_normalised & (scaled < -1.0), -1.0, scaled)
        value = select(self.is_a(_Number.FLOAT), decode(code, F16), value)
        return select(self.is_integer | (self.bits == 32), whole.view(u32), value.view(u32))

    def channel(self, component: u32) -> u32:
        value, whole = component.view(f32), component
        lowest = select(self.is_signed, f32(-1.0), 0.0)
        unit = select(value > 1.0, 1.0, select(value < lowest, lowest, value))
        normalised = (unit.to(f64) * self.largest.to(f64)).round_even().to(i32).view(u32)
        half = encode(value, F16, Rounding.TOWARD_ZERO if self.is_rdna else Rounding.NEAREST_EVEN)
        if self.is_rdna:
            top = self.largest.view(i32)
            whole = select(self.is_signed, whole.view(i32).min(top).max(~top).view(u32), whole.min(self.mask))
        converted = select(self.is_normalised, normalised, half)
        return select(self.is_integer | (self.bits == 32), whole, converted) & self.mask

    def narrowed(self, component: u32) -> u32:
        value = component.view(f32)
        half = select(self.bits == 32, encode(value, F16, Rounding.TOWARD_ZERO), encode(value, F16))
        return select(self.is_integer, component & 0xFFFF, half)

    def widened(self, half: u32) -> u32:
        whole = select(self.is_signed, half.to(ir.i16).to(u32), half & 0xFFFF)
        return select(self.is_integer, whole, decode(half, F16).view(u32))


def _names(direction: str) -> list[str]:
    stems, ends = ("format", "d16_format", "format_d16"), ("x", "xy", "xyz", "xyzw")
    names = [
        f"{family}_{direction}_{stem}_{end}"
        for family in ("buffer", "tbuffer")
        for stem in stems
        for end in ends
    ]
    return [*names, f"buffer_{direction}_d16_hi_format_x", f"buffer_{direction}_format_d16_hi_x"]


@meaning(*_names("load"))
def load(wave: Wave, instruction: Instruction) -> None:
    typed, deliver = _Typed(wave, instruction), Delivery(wave, instruction)
    one = select(typed.is_integer, 1, f32(1.0).view(u32))
    for lanes in wave.lanes():
        dwords = [u32(0)] * 4
        for access, dword in typed.accesses(lanes):
            dwords[dword] |= lanes.load(access)[0]
        components = []
        for selector in typed.selectors[: typed.components]:
            channel = selector & 3
            if typed.is_rdna and typed.format_in_resource:
                channel %= typed.channels
            start = channel * typed.bits
            value = typed.component(_pick(dwords, start // 32) >> start)
            components.append(select(selector >= _FIRST_CHANNEL, value, select(selector == _ONE, one, 0)))
        if typed.half_starts:
            halves = [typed.narrowed(component) for component in components]
            components = [low | high << 16 for low, high in zip(halves[::2], halves[1::2], strict=False)]
            if len(halves) % 2:
                components.append(deliver.with_half(lanes, halves[-1], typed.half_starts[0], len(components)))
        deliver(lanes, components)


@meaning(*_names("store"))
def store(wave: Wave, instruction: Instruction) -> None:
    typed, data = _Typed(wave, instruction), instruction.operands["data"]
    refused = typed.is_a(_Number.USCALED) | typed.is_a(_Number.SSCALED) | (typed.channels > typed.components)
    for n, selector in enumerate(typed.selectors if typed.format_in_resource else ()):
        in_order, constant = selector == _FIRST_CHANNEL + n, selector <= _ONE
        refused |= select(typed.channels > n, ~in_order, ~(constant | in_order & (typed.channels == 1)))
    wave.refuse_if(refused)
    for lanes in wave.lanes():
        dwords = [u32(0)] * 4
        for n in range(typed.components):
            if typed.half_starts:
                component = typed.widened(lanes.read(data, n // 2) >> typed.half_starts[n])
            else:
                component = lanes.read(data, n)
            start = n * typed.bits
            placed = typed.channel(component) << start
            dwords = [dword | select(start // 32 == at, placed, 0) for at, dword in enumerate(dwords)]
        for access, dword in typed.accesses(lanes):
            lanes.store(access, [dwords[dword]])
