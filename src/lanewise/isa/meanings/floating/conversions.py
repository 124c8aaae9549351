"""Conversions among integers, f16, bf16, f32 and f64."""

from lanewise.formats.conversion import Rounding, round_to_whole
from lanewise.formats.rows import BF16, F16, F32, Format
from lanewise.ir import Float, Int, Number, f32, f64, i16, i32, select, u8, u16, u32
from lanewise.isa.forms import Clamp, bf16, f16, salu, valu
from lanewise.isa.forms.kinds import clamped, float_bits, float_value, input_bits, rounding_of
from lanewise.isa.instruction import Mode
from lanewise.isa.meanings.floating.family import floats

# Between floats. The result's annotation does the converting.


@valu("v_cvt_f16_f32")
@salu("s_cvt_f16_f32")
def to_half(value: f32) -> f16:
    return value


@valu("v_cvt_f32_f16")
@salu("s_cvt_f32_f16")
def half_to_single(value: f16) -> f32:
    return value


@valu("v_cvt_f32_f64")
def double_to_single(value: f64, mode: Mode) -> f32:
    """It rounds by MODE's f32 field, as rocjitsu recorded. LLVM sets the f64 field for it."""
    return _to_single(value, mode)


@valu("v_cvt_f32_bf16")
def bfloat_to_single(value: bf16) -> f32:
    return value


@salu("s_cvt_hi_f32_f16")
def high_half_to_single(pair: u32, mode: Mode) -> f32:
    return f32.of(float_value(pair >> 16, F16, mode))


@valu("v_cvt_f64_f32")
def to_double(value: f32) -> f64:
    return value.to(f64)


def _declare_narrowed_pair(format: Format, rounding: Rounding | None, mnemonics: str) -> None:
    def narrowed_pair(low: f32, high: f32, mode: Mode, clamp: Clamp) -> u32:
        return pair_of(
            *(float_bits(clamped(x, mode) if clamp else x, format, mode, rounding) for x in (low, high))
        )

    for mnemonic in mnemonics.split():
        (salu if mnemonic.startswith("s_") else valu)(mnemonic)(narrowed_pair)


_declare_narrowed_pair(F16, None, "v_cvt_pk_f16_f32")
_declare_narrowed_pair(BF16, Rounding.NEAREST_EVEN, "v_cvt_pk_bf16_f32")
_declare_narrowed_pair(
    F16, Rounding.TOWARD_ZERO, "v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32 s_cvt_pk_rtz_f16_f32"
)


@valu("v_pack_b32_f16")
def pack_halves(low: u16, high: u16, mode: Mode) -> u32:
    """It flushes and quiets as arithmetic does, but keeps a NaN's payload: the halves may be any data."""
    halves = [input_bits(bits, F16, mode) for bits in (low, high)]
    return pair_of(*(select(bits & 0x7FFF > 0x7C00, bits | 0x200 * mode.ieee, bits) for bits in halves))


def pair_of(low: Int, high: Int) -> u32:
    return low.to(u32) & 0xFFFF | high.to(u32) << 16


# From integers


def _to_single(value: Number, mode: Mode) -> f32:
    if rounding_of(F32, mode) is Rounding.NEAREST_EVEN:
        return value.to(f32)
    return float_bits(value.to(f64), F32, mode).view(f32)


@valu("v_cvt_f32_i32")
@salu("s_cvt_f32_i32")
def signed_to_single(value: i32, mode: Mode) -> f32:
    return _to_single(value, mode)


@valu("v_cvt_f32_u32")
@salu("s_cvt_f32_u32")
def unsigned_to_single(value: u32, mode: Mode) -> f32:
    return _to_single(value, mode)


@valu("v_cvt_f64_i32")
def signed_to_double(value: i32) -> f64:
    return value.to(f64)


@valu("v_cvt_f64_u32")
def unsigned_to_double(value: u32) -> f64:
    return value.to(f64)


@valu("v_cvt_f16_i16")
def signed_to_half(value: i16) -> f16:
    return value.to(f32)


@valu("v_cvt_f16_u16")
def unsigned_to_half(value: u16) -> f16:
    return value.to(f32)


def _declare_byte_to_single(byte: int) -> None:
    @valu(f"v_cvt_f32_ubyte{byte}")
    def byte_to_single(value: u32) -> f32:
        return (value >> 8 * byte & 0xFF).view(i32).to(f32)


for _byte in range(4):
    _declare_byte_to_single(_byte)


@valu("v_cvt_off_f32_i4")
def sixteenths(value: i32) -> f32:
    return (value << 28 >> 28).to(f32) * (1 / 16)


# To integers. All saturate, and NaN gives zero unless it is said otherwise.


@floats("v_cvt_i32_f32 s_cvt_i32_f32 v_cvt_i32_f64")
def to_signed(value: Float) -> i32:
    return value.to(i32)


@floats("v_cvt_u32_f32 s_cvt_u32_f32 v_cvt_u32_f64")
def to_unsigned(value: Float) -> u32:
    return value.to(u32)


@valu("v_cvt_i16_f16")
def to_signed_short(value: f16) -> i16:
    return value.to(i16)


@valu("v_cvt_u16_f16")
def to_unsigned_short(value: f16) -> u16:
    return value.to(u16)


def _whole_or_bound(value: f32, whole: f32) -> i32:
    """A NaN gives the bound of its sign. rocjitsu recorded that on gfx1201, and it is assumed elsewhere."""
    return select(value.is_nan(), value.view(i32) >> 31 ^ i32.highest, whole.to(i32))


@valu("v_cvt_flr_i32_f32", "v_cvt_floor_i32_f32")
def floor_to_signed(value: f32) -> i32:
    return _whole_or_bound(value, value.floor())


@valu("v_cvt_rpi_i32_f32", "v_cvt_nearest_i32_f32")
def half_up_to_signed(value: f32) -> i32:
    nearest = value.round_even()
    return _whole_or_bound(value, select(value - nearest == 0.5, nearest + 1, nearest))


@valu("v_cvt_pk_i16_f32")
def to_signed_pair(low: f32, high: f32) -> u32:
    return pair_of(low.to(i16), high.to(i16))


@valu("v_cvt_pk_u16_f32")
def to_unsigned_pair(low: f32, high: f32) -> u32:
    return pair_of(low.to(u16), high.to(u16))


@valu("v_cvt_pk_u8_f32", "v_cvt_pkaccum_u8_f32")
def to_byte(value: f32, place: u32, others: u32, mode: Mode) -> u32:
    byte, shift = u8.of(round_to_whole(value, rounding_of(F32, mode)).to(u8)), (place & 3) * 8
    return others & ~(u32(0xFF) << shift) | byte.to(u32) << shift


def _normalized(value: Float, kind: type[Int]) -> Int:
    """1 becomes the type's highest value, and −1 its opposite."""
    whole = (value.to(f64) * kind.highest).round_even().to(kind)
    return whole.max(-kind.highest) if kind.signed else whole


@valu("v_cvt_norm_i16_f16")
def to_signed_normalized(value: f16) -> i16:
    return _normalized(value, i16).view(i16)


@valu("v_cvt_norm_u16_f16")
def to_unsigned_normalized(value: f16) -> u16:
    return _normalized(value, u16).view(u16)


@floats("v_cvt_pknorm_i16_f16 v_cvt_pknorm_i16_f32 v_cvt_pk_norm_i16_f16 v_cvt_pk_norm_i16_f32")
def to_signed_normalized_pair(low: Float, high: Float) -> u32:
    return pair_of(_normalized(low, i16), _normalized(high, i16))


@floats("v_cvt_pknorm_u16_f16 v_cvt_pknorm_u16_f32 v_cvt_pk_norm_u16_f16 v_cvt_pk_norm_u16_f32")
def to_unsigned_normalized_pair(low: Float, high: Float) -> u32:
    return pair_of(_normalized(low, u16), _normalized(high, u16))


# Between integers


@valu("v_cvt_i32_i16")
def sign_extend(value: i16) -> i32:
    return value.to(i32)


@valu("v_cvt_u32_u16")
def zero_extend(value: u16) -> u32:
    return value.to(u32)


@valu("v_cvt_pk_i16_i32")
def saturated_signed_pair(low: i32, high: i32) -> u32:
    return pair_of(*(value.max(i16.lowest).min(i16.highest) for value in (low, high)))


@valu("v_cvt_pk_u16_u32")
def saturated_unsigned_pair(low: u32, high: u32) -> u32:
    return pair_of(low.min(u16.highest), high.min(u16.highest))
