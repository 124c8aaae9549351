"""Shifts, bit fields and bit counts. A shift takes its amount modulo the size."""

from lanewise.ir import i8, i16, i32, select, u32, u64
from lanewise.isa.forms import packed, salu, valu
from lanewise.isa.forms.generic import AnyInt

_NOT_FOUND = -1


@salu("s_lshl_b32", "s_lshl_b64", scc_if_nonzero=True)
def shift_left(value: AnyInt, amount: u32) -> AnyInt:
    return value << amount


@salu("s_lshr_b32", "s_lshr_b64", "s_ashr_i32", "s_ashr_i64", scc_if_nonzero=True)
def shift_right(value: AnyInt, amount: u32) -> AnyInt:
    return value >> amount


@valu("v_lshlrev_b16", "v_lshlrev_b32", "v_lshlrev_b64")
def shift_left_reversed(amount: u32, value: AnyInt) -> AnyInt:
    return value << amount


@valu("v_lshrrev_b16", "v_lshrrev_b32", "v_lshrrev_b64", "v_ashrrev_i16", "v_ashrrev_i32", "v_ashrrev_i64")
def shift_right_reversed(amount: u32, value: AnyInt) -> AnyInt:
    return value >> amount


@packed("v_pk_lshlrev_b16")
def shift_halves_left(amount: AnyInt, value: AnyInt) -> AnyInt:
    return value << amount


@packed("v_pk_lshrrev_b16", "v_pk_ashrrev_i16")
def shift_halves_right(amount: AnyInt, value: AnyInt) -> AnyInt:
    return value >> amount


@valu("v_lshl_or_b32")
def shift_then_or(a: u32, amount: u32, b: u32) -> u32:
    return a << amount | b


@valu("v_alignbit_b32")
def align_bits(high: u32, low: u32, amount: u32) -> u32:
    return high << 1 << ~amount | low >> amount


@valu("v_alignbyte_b32")
def align_bytes(high: u32, low: u32, amount: u32) -> u32:
    return align_bits(high, low, 8 * amount)


@valu("v_prng_b32")
def next_random(state: u32) -> u32:
    # A step of a shift register, as LLVM folds llvm.amdgcn.prng.b32.
    return state << 1 ^ 197 * (state >> 31)


# Fields


@valu("v_bfe_u32", "v_bfe_i32")
def bit_field(value: AnyInt, start: u32, width: u32) -> AnyInt:
    return select(width & 31 == 0, 0, value >> start << -width >> -width)


@salu("s_bfe_u32", "s_bfe_i32", "s_bfe_u64", "s_bfe_i64", scc_if_nonzero=True)
def scalar_bit_field(value: AnyInt, place: u32) -> AnyInt:
    width = (place >> 16 & 127).min(value.bits)
    return select(width == 0, 0, value >> place << -width >> -width)


@valu("v_bfm_b32")
@salu("s_bfm_b32")
def field_mask(width: u32, start: u32) -> u32:
    return (1 << width) - 1 << start


@salu("s_bfm_b64")
def wide_field_mask(width: u32, start: u32) -> u64:
    return (u64(1) << width) - 1 << start


@salu("s_bitset0_b32", "s_bitset0_b64")
def clear_bit(position: u32, old: AnyInt) -> AnyInt:
    return old & ~(old.of(1) << position)


@salu("s_bitset1_b32", "s_bitset1_b64")
def set_bit(position: u32, old: AnyInt) -> AnyInt:
    return old | old.of(1) << position


@salu("s_sext_i32_i8")
def extend_byte(value: i8) -> i32:
    return value.to(i32)


@salu("s_sext_i32_i16")
def extend_half(value: i16) -> i32:
    return value.to(i32)


# Rearrangements


@valu("v_bfrev_b32")
@salu("s_brev_b32", "s_brev_b64")
def reverse(value: AnyInt) -> AnyInt:
    return value.reverse_bits()


@salu("s_bitreplicate_b64_b32")
def double_each_bit(value: u32) -> u64:
    spread = value.to(u64)
    for step in 16, 8, 4, 2, 1:
        spread = (spread | spread << step) & _runs(step, 2 * step, 64)
    return spread * 3


@salu("s_wqm_b32", "s_wqm_b64", scc_if_nonzero=True)
def fill_quads(mask: AnyInt) -> AnyInt:
    return _any_in_quad(mask) * 15


@salu("s_quadmask_b32", "s_quadmask_b64", scc_if_nonzero=True)
def bit_per_quad(mask: AnyInt) -> AnyInt:
    gathered, run = _any_in_quad(mask), 1
    while 4 * run < mask.bits:
        gathered = (gathered | gathered >> 3 * run) & _runs(2 * run, 8 * run, mask.bits)
        run *= 2
    return gathered


def _any_in_quad(mask: AnyInt) -> AnyInt:
    pairs = mask | mask >> 1
    return (pairs | pairs >> 2) & _runs(1, 4, mask.bits)


def _runs(length: int, period: int, bits: int) -> int:
    """`length` ones at the start of every `period` bits."""
    return sum((1 << length) - 1 << start for start in range(0, bits, period))


# Counts


@valu("v_bcnt_u32_b32")
def add_count_of_ones(value: u32, total: u32) -> u32:
    return value.count_ones() + total


@salu("s_bcnt1_i32_b32", "s_bcnt1_i32_b64", scc_if_nonzero=True)
def count_ones(value: AnyInt) -> u32:
    return value.count_ones().to(u32)


@salu("s_bcnt0_i32_b32", "s_bcnt0_i32_b64", scc_if_nonzero=True)
def count_zeros(value: AnyInt) -> u32:
    return count_ones(~value)


@valu("v_ffbl_b32", "v_ctz_i32_b32")
@salu("s_ff1_i32_b32", "s_ff1_i32_b64", "s_ctz_i32_b32", "s_ctz_i32_b64")
def trailing_zeros(value: AnyInt) -> i32:
    return select(value == value.of(0), _NOT_FOUND, value.trailing_zeros().to(i32))


@salu("s_ff0_i32_b32", "s_ff0_i32_b64")
def trailing_ones(value: AnyInt) -> i32:
    return trailing_zeros(~value)


@valu("v_ffbh_u32", "v_clz_i32_u32")
@salu("s_flbit_i32_b32", "s_flbit_i32_b64", "s_clz_i32_u32", "s_clz_i32_u64")
def leading_zeros(value: AnyInt) -> i32:
    return select(value == value.of(0), _NOT_FOUND, value.leading_zeros().to(i32))


@valu("v_ffbh_i32", "v_cls_i32")
@salu("s_flbit_i32", "s_flbit_i32_i64", "s_cls_i32", "s_cls_i32_i64")
def leading_sign_bits(value: AnyInt) -> i32:
    return leading_zeros(value ^ value >> value.bits - 1)
