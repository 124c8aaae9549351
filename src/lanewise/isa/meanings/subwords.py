"""Bytes and halves of a dword: permuting, packing, averaging and sums of absolute differences."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from lanewise.ir import i32, select, u16, u32, u64
from lanewise.isa.forms import Clamp, meaning, salu, valu
from lanewise.isa.forms.operands import Destination, Source
from lanewise.isa.forms.registry import allow_only
from lanewise.isa.instruction import Instruction
from lanewise.isa.meanings.integer import add
from lanewise.isa.wave import Wave
from lanewise.targets import Target

_TO_HIGH_HALF = 8


def _elements(value: u32, bits: int = 8) -> list[u32]:
    return [value >> start & (1 << bits) - 1 for start in range(0, 32, bits)]


def _from_bytes(parts: Iterable[u32]) -> u32:
    return reduce(or_, (part << 8 * place for place, part in enumerate(parts)))


@valu("v_perm_b32")
def permute_bytes(high: u32, low: u32, selectors: u32) -> u32:
    """0 to 7 pick a byte, 8 to 11 spread the sign of a half, 12 gives 0x00, and the rest give 0xff."""

    def pick(selector: u32) -> u32:
        is_sign = selector >= 8
        byte = select(is_sign, 2 * selector + 1, selector)
        at_top = select(byte & 4 == 0, low, high) << 24 - 8 * byte
        picked = (at_top.view(i32) >> select(is_sign, u32(31), 24)).view(u32)
        return picked & select(selector < 12, u32(0xFF), 0) | select(selector > 12, u32(0xFF), 0)

    return _from_bytes(map(pick, _elements(selectors)))


def _declare_pack(halves: str) -> None:
    @salu(f"s_pack_{halves}_b32_b16")
    def pack(a: u32, b: u32) -> u32:
        low, high = (_elements(value, 16)[half == "h"] for value, half in zip((a, b), halves, strict=True))
        return low | high << 16


for _halves in "ll", "lh", "hl", "hh":
    _declare_pack(_halves)


def _saturated_bytes(values: Iterable[i32], lowest: int) -> u32:
    return _from_bytes(value.max(lowest).min(lowest + 255).view(u32) & 0xFF for value in values)


@valu("v_sat_pk_u8_i16")
def saturate_halves(halves: i32) -> u16:
    return _saturated_bytes((halves << 16 >> 16, halves >> 16), 0).to(u16)


@valu("v_sat_pk4_i4_i8", "v_sat_pk4_u4_u8")
def saturate_bytes_to_nibbles(value: u32, instruction: Instruction) -> u16:
    if instruction.mnemonic.endswith("u8"):
        nibbles = [byte.min(15) for byte in _elements(value)]
    else:
        nibbles = [((byte << 24).view(i32) >> 24).max(-8).min(7).view(u32) & 15 for byte in _elements(value)]
    return reduce(or_, (nibble << 4 * place for place, nibble in enumerate(nibbles))).to(u16)


@valu("v_ashr_pk_i8_i32", "v_ashr_pk_u8_i32", own_selects=_TO_HIGH_HALF)
def shift_and_saturate(
    a: i32, b: i32, amount: u32, old: u32, instruction: Instruction, target: Target
) -> u32:
    pair = _saturated_bytes((a >> amount, b >> amount), -128 if "_i8_" in instruction.mnemonic else 0)
    if instruction.modifier("op_sel") & _TO_HIGH_HALF:
        return pair << 16 | old & 0xFFFF
    # On gfx950, clang counts on a high half of zero, and rocjitsu gives it.
    return pair if target.generation == 9 else pair | old & 0xFFFF_0000


@valu("v_lerp_u8")
def average_bytes(a: u32, b: u32, round_up: u32) -> u32:
    triples = zip(*map(_elements, (a, b, round_up)), strict=True)
    return _from_bytes(x + y + (up & 1) >> 1 for x, y, up in triples)


# Sums of absolute differences. The masked forms skip the places where the reference is zero.


def _distance(value: u32, reference: u32, bits: int = 8, *, masked: bool = False) -> u32:
    total = u32(0)
    for x, y in zip(_elements(value, bits), _elements(reference, bits), strict=True):
        difference = x.max(y) - x.min(y)
        total += select(y == 0, 0, difference) if masked else difference
    return total


def _declare_distance(mnemonic: str, bits: int, *, masked: bool = False, shift: int = 0) -> None:
    @valu(mnemonic)
    def add_distance(value: u32, reference: u32, total: u32, clamp: Clamp) -> u32:
        return add(_distance(value, reference, bits, masked=masked) << shift, total, clamp)


_declare_distance("v_sad_u8", 8)
_declare_distance("v_sad_u16", 16)
_declare_distance("v_sad_u32", 32)
_declare_distance("v_sad_hi_u8", 8, shift=16)
_declare_distance("v_msad_u8", 8, masked=True)


def _sliding_distances(window: u64, reference: u32, masked: bool) -> list[u32]:
    return [_distance((window >> 8 * start).to(u32), reference, masked=masked) for start in range(4)]


@valu("v_qsad_pk_u16_u8", "v_mqsad_pk_u16_u8")
def add_four_distances(
    window: u64, reference: u32, totals: u64, clamp: Clamp, instruction: Instruction
) -> u64:
    sums = u64(0)
    for place, distance in enumerate(_sliding_distances(window, reference, "mqsad" in instruction.mnemonic)):
        sums |= add(distance.to(u16), (totals >> 16 * place).to(u16), clamp).to(u64) << 16 * place
    return sums


@meaning("v_mqsad_u32_u8")
def add_four_wide_distances(wave: Wave, instruction: Instruction) -> None:
    allow_only(instruction, ["clamp"])
    window, reference, totals = (Source(wave, instruction.operands[f"src{n}"]) for n in range(3))
    destination = Destination(wave, instruction.operands["dst"], instruction)
    for lanes in wave.lanes():
        distances = _sliding_distances(window(lanes).to(u64), reference(lanes).to(u32), masked=True)
        pairs = zip(distances, totals.dwords(lanes), strict=True)
        destination(lanes, [add(*pair, clamp=bool(instruction.modifier("clamp"))) for pair in pairs])
