"""A's and B's codes in the formats that tensor cores multiply: f16, bf16 and bytes.

bf16 holds every narrower float exactly, also times a scale. NVIDIA's own fp8 products would not do: they
have no FNUZ, and some sum in fewer bits than f32.
"""

from collections.abc import Sequence
from typing import Any

from lanewise import ir
from lanewise.engines.cuda.matrix.reading import Position, Reader, labels_of
from lanewise.engines.cuda.warp import LaneMap
from lanewise.formats.conversion import decode
from lanewise.formats.rows import BF16, E8M0, I8, NAN_AT_MINUS_ZERO, U8, Format
from lanewise.ir import Bool, u32
from lanewise.matrix.operand import REGISTER_BITS, Operand

_HALVES, _BYTES = 0x1_0001, 0x0101_0101
_BF16_EXPONENT = 0x7F80
# Between these powers of two, a scaled element is a normal bf16, and a product of two is finite.
_LOWEST_SCALE, _HIGHEST_SCALE = -100, 40


def wide_format(format: Format) -> Format:
    if format.is_integer:
        return I8 if format.signed else U8
    return format if format.bits == 16 else BF16


def widen(format: Format, words: Sequence[u32], negate: tuple[bool, bool]) -> list[u32]:
    """One lane's registers, with the elements in the same order."""
    if format.bits == wide_format(format).bits:
        signs = negate[0] << 15 | negate[1] << 31
        return [word ^ signs for word in words] if signs else list(words)
    if format.is_integer:
        return [_bytes(word >> start, format) for word in words for start in (0, 16)]
    count = REGISTER_BITS * len(words) // format.bits
    return [_bf16_pair(_top_aligned(words, first, format.bits), format) for first in range(0, count, 2)]


def apply_scales(
    operand: Operand,
    pairs: Sequence[u32],
    scale: Operand,
    words: Sequence[u32],
    lane_map: LaneMap,
    slot: int,
    lane: u32,
) -> tuple[list[u32], Bool]:
    """One lane's widened elements times their scales, and whether any of them may have lost its value."""
    run_bits = (operand.size("k") // scale.size("k")).bit_length() - 1
    sources = labels_of(operand) | {
        ("k", place): bit for place, bit in enumerate(operand.axes["k"][run_bits:])
    }
    slots = len(lane_map.slots)

    def scale_words(dword: Any) -> Sequence[u32]:
        return words[dword * slots : (dword + 1) * slots]

    reader = Reader(scale, scale_words, lane_map, slot, lane, sources)
    scaled, lost = [], Bool(False)
    # A lane holds at least 16 elements of a run in a row.
    for first in range(0, len(pairs), 8):
        code, group = reader.code(Position(2 * first)).view(u32), pairs[first : first + 8]
        factor = (decode(code, scale.format).view(u32) >> 16) * _HALVES
        scaled += [_times(pair, factor) for pair in group]
        if scale.format is E8M0:
            present = u32(0)
            for pair in group:
                present |= pair
            extreme = (code & 0xFF) - (E8M0.bias + _LOWEST_SCALE) > _HIGHEST_SCALE - _LOWEST_SCALE
            lost |= extreme & (present & 0x7FFF * _HALVES != 0)
    return scaled, lost


def _bytes(nibbles: u32, format: Format) -> u32:
    spread = nibbles & 0xFF | nibbles << 8 & 0xFF_0000
    spread = (spread | spread << 4) & 0xF * _BYTES
    return spread | (spread & 8 * _BYTES) * 30 if format.signed else spread


def _top_aligned(words: Sequence[u32], first: int, bits: int) -> u32:
    """Two codes, each at the top of a half, with zeros below."""
    dword, shift = divmod(first * bits, REGISTER_BITS)
    if bits == 8:
        return ir.call("llvm.nvvm.prmt", u32, words[dword], u32(0), u32(0x3424 if shift else 0x1404))
    both = words[dword] >> shift
    if shift + 2 * bits > REGISTER_BITS:
        both |= words[dword + 1] << REGISTER_BITS - shift
    field = (1 << bits) - 1
    return (both & field) << 16 - bits | (both & field << bits) << 32 - 2 * bits


def _bf16_pair(codes: u32, format: Format) -> u32:
    signs, magnitudes = codes & 0x8000 * _HALVES, codes & 0x7FFF * _HALVES
    bits = magnitudes >> BF16.exponent - format.exponent | signs
    # Adding to a magnitude sets the half's top bit from a chosen code on.
    if format.specials is NAN_AT_MINUS_ZERO:
        bits |= (signs & ~(magnitudes + 0x7FFF * _HALVES)) // 0x8000 * 0x7FC0
    elif format.has_nan:
        first_special = format.max_code + 1 << 16 - format.bits
        bits |= (
            (magnitudes + (0x8000 - first_special) * _HALVES & 0x8000 * _HALVES) // 0x8000 * _BF16_EXPONENT
        )
    return _times(bits, u32((2 * BF16.bias - format.bias << BF16.mantissa) * _HALVES))


def _times(pair: u32, factors: u32) -> u32:
    return ir.inline_assembly(
        "fma.rn.bf16x2 $0, $1, $2, $3;", "=r,r,r,r", u32, pair, factors, u32(0x8000 * _HALVES)
    )
