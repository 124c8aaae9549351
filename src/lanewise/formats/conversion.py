"""Codes to values and back, as IR at any vector width and for any machine.

No result depends on how the machine makes NaNs. Formats of 16 bits or more keep a NaN's sign and the top of
its payload; the others have one NaN for each sign at most.
"""

from dataclasses import replace
from enum import Enum
from typing import Any

from lanewise import ir
from lanewise.formats.rows import F16, F32, F64, NAN_AT_MINUS_ZERO, Format
from lanewise.ir import Bool, Int, f32, f64, i16, i32, select, u8, u16, u32

_QUIET_NAN = 0x7FC0_0000


class Rounding(Enum):
    NEAREST_EVEN = "nearest_even"
    TOWARD_ZERO = "toward_zero"
    UP = "up"
    DOWN = "down"
    STOCHASTIC = "stochastic"


def decode(codes: u32, format: Format) -> f32:
    """The value of the code in the low bits. It is exact, except for integers of over 24 bits.

    A NaN comes out quiet, except from the formats that are the top bits of an f32, which are only moved.
    """
    if format.bits > 32:
        raise TypeError(f"A code of {format} does not fit a u32.")
    top = codes << 32 - format.bits
    if format.is_integer:
        return ((top.view(i32) if format.signed else top) >> 32 - format.bits).to(f32)
    if format.exponent == F32.exponent and format.signed:
        return (top & -(1 << format.padding)).view(f32)
    if format is F16 and ir.machine().native_half:
        half = codes.to(u16).view(ir.Half).widen().view(u32)
        return select((codes & 0x7FFF).view(i32) > 0x7C00, top & 1 << 31 | _nan_of(codes, F16), half).view(
            f32
        )

    magnitude = (codes & (1 << format.exponent + format.mantissa) - 1).view(i32)
    normal = (magnitude << F32.mantissa - format.mantissa) + (F32.bias - format.bias << F32.mantissa)
    small = magnitude.to(f32) * format.smallest_subnormal if format.has_zero else f32(format.smallest_normal)
    bits = select(magnitude < 1 << format.mantissa, small.view(u32), normal.view(u32))
    if format.infinity_code is not None:
        bits = select(magnitude == format.infinity_code, f32(float("inf")).view(u32), bits)
        bits = select(magnitude > format.infinity_code, _nan_of(codes, format), bits)
    elif format.specials is NAN_AT_MINUS_ZERO:
        bits = select(top == 1 << 31, _QUIET_NAN, bits)
    elif format.has_nan:
        bits = select(magnitude > format.max_code, _QUIET_NAN, bits)
    return (bits | top & 1 << 31 if format.signed else bits).view(f32)


def _nan_of(codes: u32, format: Format) -> u32:
    if format.bits < 16:
        return u32(_QUIET_NAN)
    return (codes & (1 << format.mantissa) - 1) << F32.mantissa - format.mantissa | _QUIET_NAN


def encode(
    value: f32 | f64,
    format: Format,
    rounding: Rounding = Rounding.NEAREST_EVEN,
    saturate: bool = False,
    random: u32 | None = None,
) -> u32:
    """The code of `value`, rounded once, with zeros above it.

    Overflow gives infinity, or NaN where there is no infinity. It gives the largest value where there is
    neither, with `saturate` (which clamps infinities too), and when a finite value is rounded toward zero.
    An unsigned format gives NaN for what lies below it, or its lowest value with `saturate`.
    Where the format has no NaN, a NaN gives the largest value of its sign, or 0 for an integer.
    Stochastic rounding adds the top bits of `random` to the bits that the magnitude loses, and truncates.
    """
    if format.bits > 32:
        raise TypeError(f"A code of {format} does not fit a u32.")
    if (rounding is Rounding.STOCHASTIC) != (random is not None):
        raise TypeError("`random` goes with stochastic rounding, and only with it.")
    if format.is_integer:
        return _encode_integer(value, format, rounding, random)
    source = _Source(value, F32 if isinstance(value, f32) else F64)
    nearest = rounding is Rounding.NEAREST_EVEN
    if format is F16 and nearest and isinstance(value, f32) and ir.machine().native_half:
        code: Int = ir.Half.narrow(abs(value)).view(u16).to(i32)
        code = code.min(format.max_code) if saturate else code
    else:
        code = _round_magnitude(source, format, rounding, saturate, random)
    return _with_sign_and_nan(code, source, format, saturate).to(u32)


def fits_half(format: Format) -> bool:
    """Whether the two functions below serve. They are for CPUs, whose arithmetic keeps a NaN's bits."""
    narrow = format.bits <= 8 and format.signed and not format.is_integer
    return narrow and ir.machine().native_half


def decode_through_half(codes: u8, format: Format) -> f32:
    """`decode`, in lanes of half the size, which is nearly twice as fast on long vectors."""
    top = (codes.to(u16) << 16 - format.bits).view(i16)
    magnitude = top & 0x7FFF
    half = top >> F16.exponent - format.exponent & ~(0x7FFF & -(1 << F16.mantissa + format.exponent))
    factor = 2.0 ** (F16.bias - format.bias)
    if format.exponent == F16.exponent and not format.has_infinity:  # Halve it, to clear f16's top exponent.
        half, factor = (magnitude - (1 << F16.mantissa)).max(magnitude >> 1) | top & -0x8000, 2 * factor
    if format.specials is NAN_AT_MINUS_ZERO:
        half |= select(top == -0x8000, i16(-0x200), 0)
    elif format.has_nan:
        is_nan = magnitude > (format.infinity_code or format.max_code) << 16 - format.bits
        half = select(is_nan, top & -0x8000 | 0x7E00, half)
    return half.view(ir.Half).widen() * factor


def encode_through_half(value: f32, format: Format, saturate: bool) -> u8:
    """`encode` to nearest, in lanes of half the size."""
    if format.exponent == F16.exponent and not format.has_infinity:
        return encode(value, format, saturate=saturate).to(u8)
    # Rounding to odd, two bits past the result's last, leaves nothing for the step to f16 to round.
    lost = (1 << F32.mantissa - format.mantissa - 2) - 1
    bits = value.view(u32)
    odd = ((bits | (bits & lost) + lost) & ~lost).view(f32)
    half = ir.Half.narrow(odd * 2.0 ** (format.bias - F16.bias))
    if format.has_infinity and not saturate:
        # This is f16's top byte, so the sign stays put. Each NaN is quiet by now, and loses its payload.
        nan, dropped = 0x7E00, F16.bits - format.bits
        kept = half.view(i16).min(nan).view(u16).min(F16.sign_mask | nan)
        return _shift_rounding(kept, u16(dropped), Rounding.NEAREST_EVEN, Bool(False), None).to(u8)
    source = _Source(half, F16)
    code = _round_magnitude(source, replace(format, bias=F16.bias), Rounding.NEAREST_EVEN, saturate, None)
    return _with_sign_and_nan(code, source, format, saturate).to(u8)


class _Source:
    """The fields of the value being encoded. Magnitudes are signed, which compares faster on x86."""

    def __init__(self, value: Any, format: Format) -> None:
        self.value, self.format = value, format
        self.kind: Any = ir.SIGNED[format.bits]
        self.bits: Int = value.view(self.kind)
        self.magnitude = self.bits & self.kind.highest
        self.infinity = format.max_code + 1

    def power(self, exponent: int) -> int:
        """The bits of a power of two."""
        return exponent + self.format.bias << self.format.mantissa


def _round_magnitude(
    source: _Source, format: Format, rounding: Rounding, saturate: bool, random: u32 | None
) -> Int:
    clamp = saturate or not format.has_nan
    fraction = source.format.mantissa
    dropped = fraction - format.mantissa
    lowest_normal = source.power(format.min_exponent)
    largest = format.max_code >> format.padding
    # The code after the largest is the infinity or the NaN, so clamping the input is all that overflow takes.
    limit = ((largest + (not clamp)) << dropped) + source.power(-format.bias)
    magnitude = source.magnitude.min(limit)
    outward = Bool(False)
    if rounding in (Rounding.UP, Rounding.DOWN):
        outward = (source.bits < 0) ^ (rounding is Rounding.UP)

    code: Int
    if dropped == 0:
        code = magnitude
    elif not format.has_zero:
        above_lowest = magnitude - lowest_normal
        if lowest_normal == 0:  # The lowest value is an f32 subnormal.
            above_lowest = select(magnitude < 1 << fraction, magnitude * 2 - (1 << fraction), magnitude)
        above_lowest = above_lowest.max(0)
        if rounding is Rounding.NEAREST_EVEN:  # The significand is always 1, which is odd: ties go up.
            code = above_lowest + (1 << dropped - 1) >> dropped
        else:
            code = _shift_rounding(above_lowest, source.kind(dropped), rounding, outward, random)
    elif format.bias == source.format.bias:
        code = _shift_rounding(magnitude, source.kind(dropped), rounding, outward, random)
    elif rounding is Rounding.NEAREST_EVEN:
        # Adding a power of two whose last place is the result's makes the adder do the rounding.
        binade = (magnitude & source.infinity).max(lowest_normal)
        anchor = binade + (dropped << fraction)
        floating: Any = type(source.value)
        steps = (magnitude.view(floating) + anchor.view(floating)).view(source.kind) - anchor
        code = steps + (binade - lowest_normal >> dropped)
    else:
        field = (magnitude >> fraction).max(1).min(lowest_normal >> fraction)
        aligned = magnitude - (field - 1 << fraction)
        shift = dropped + (lowest_normal >> fraction) - field
        if random is None:
            code = _shift_rounding(aligned, shift.min(source.kind.bits - 2), rounding, outward, None)
        else:
            code = _shift_randomly(aligned, shift, random)

    if not clamp and rounding not in (Rounding.NEAREST_EVEN, Rounding.STOCHASTIC):
        code = select(outward | (source.magnitude >= source.infinity), code, code.min(largest))
    return code << format.padding


def _shift_rounding(number: Int, shift: Int, rounding: Rounding, outward: Bool, random: u32 | None) -> Int:
    kind = ir.UNSIGNED[number.bits]
    number = number.view(kind)
    lost = (kind(1) << shift) - 1
    if random is not None:
        increment = random.to(kind) << kind.bits - 32 >> kind.bits - shift
    elif rounding is Rounding.NEAREST_EVEN:
        increment = (lost >> 1) + (number >> shift & 1)
    else:
        increment = select(outward, lost, 0)
    return (number + increment >> shift).view(ir.SIGNED[kind.bits])


def _shift_randomly(number: Int, shift: Int, random: u32) -> Int:
    """`_shift_rounding` for a shift of any size, in which all 32 random bits count."""
    kind, size = ir.UNSIGNED[number.bits], number.bits
    unsigned = number.view(kind)
    lost = select(shift <= size, unsigned << size - shift, unsigned >> (shift - size).min(size - 1))
    carry: Bool = lost > ~(random.to(kind) << size - 32)
    return (number >> shift.min(size - 1)) + carry.to(type(number))


def _with_sign_and_nan(code: Int, source: _Source, format: Format, saturate: bool) -> Int:
    is_nan = source.magnitude > source.infinity
    nan = format.nan_code
    if not format.signed:
        assert nan is not None
        below = source.value < 0 if format.has_zero else source.value <= 0
        return select(is_nan, nan, select(below, 0 if saturate else nan, code))
    top: Int = source.bits.view(ir.UNSIGNED[code.bits]) >> code.bits - format.bits
    sign = top.view(type(code)) & format.sign_mask
    if format.specials is NAN_AT_MINUS_ZERO:
        signed = select(code == 0, 0, code | sign)
        return select(is_nan, format.sign_mask, signed) if saturate else signed
    if nan is not None and format.bits >= 16:
        payload = source.bits >> source.format.mantissa - format.mantissa & (1 << format.mantissa) - 1
        code = select(is_nan, payload << format.padding | nan, code)
    elif nan is not None and (saturate or format.has_infinity):
        code = select(is_nan, nan, code)
    return code | sign


def round_to_whole(value: Any, rounding: Rounding, random: u32 | None = None) -> Any:
    """A whole number, as an f32 or an f64, with no limit on its range."""
    if random is not None:
        size = abs(value.to(f64))
        outward = (size - size.floor()) * 2.0**32 >= (~random).to(f64) + 1
        return (size.floor() + outward.to(f64)).with_sign_of(value.to(f64))
    if rounding is Rounding.NEAREST_EVEN:
        return value.round_even()
    if rounding is Rounding.TOWARD_ZERO:
        return value.trunc()
    return value.ceil() if rounding is Rounding.UP else value.floor()


def overflows(value: f32 | f64, format: Format, rounding: Rounding, random: u32 | None) -> Bool:
    """Whether the value rounds to a whole number outside an integer format."""
    whole = round_to_whole(value, rounding, random)
    outside: Bool = (whole < format.min) | (whole >= format.max + 1)
    return outside


def _encode_integer(value: f32 | f64, format: Format, rounding: Rounding, random: u32 | None) -> u32:
    number: Int = round_to_whole(value, rounding, random).to(u32 if format.max > i32.highest else i32)
    return number.max(int(format.min)).min(int(format.max)).view(u32) & (1 << format.bits) - 1
