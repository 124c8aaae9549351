"""Integer addition, subtraction and ordering. `clamp` saturates a result that would otherwise wrap."""

from lanewise.ir import i32, u32, u64
from lanewise.isa.forms import Clamp, LaneBit, Scc, packed, salu, valu
from lanewise.isa.forms.generic import AnyInt


@valu("v_add_u16", "v_add_i16", "v_add_u32", "v_add_i32")
@valu("v_add_nc_u16", "v_add_nc_i16", "v_add_nc_u32", "v_add_nc_i32", "v_add_nc_u64")
@packed("v_pk_add_u16", "v_pk_add_i16")
@salu("s_add_nc_u64")
def add(a: AnyInt, b: AnyInt, clamp: Clamp) -> AnyInt:
    return a.saturating_add(b) if clamp else a + b


@valu("v_sub_u16", "v_sub_i16", "v_sub_u32", "v_sub_i32")
@valu("v_sub_nc_u16", "v_sub_nc_i16", "v_sub_nc_u32", "v_sub_nc_i32", "v_sub_nc_u64")
@packed("v_pk_sub_u16", "v_pk_sub_i16")
@salu("s_sub_nc_u64")
def subtract(a: AnyInt, b: AnyInt, clamp: Clamp) -> AnyInt:
    return a.saturating_sub(b) if clamp else a - b


@valu("v_subrev_u16", "v_subrev_u32", "v_subrev_nc_u32")
def subtract_reversed(a: AnyInt, b: AnyInt, clamp: Clamp) -> AnyInt:
    return subtract(b, a, clamp)


@valu("v_add3_u32")
def add_three(a: u32, b: u32, c: u32) -> u32:
    return a + b + c


@valu("v_xad_u32")
def xor_then_add(a: u32, b: u32, c: u32) -> u32:
    return (a ^ b) + c


@valu("v_add_lshl_u32")
def add_then_shift(a: u32, b: u32, amount: u32) -> u32:
    return (a + b) << amount


@valu("v_lshl_add_u32")
def shift_then_add(a: u32, amount: u32, b: u32) -> u32:
    return (a << amount) + b


@valu("v_lshl_add_u64")
def wide_shift_then_add(a: u64, amount: u32, b: u64) -> u64:
    # Only amounts up to 4 are defined. Of a larger one in a register, it is assumed to read three bits.
    return (a << (amount & 7)) + b


# Carries


@valu("v_add_co_u32")
def add_giving_carry(a: u32, b: u32, clamp: Clamp) -> tuple[u32, LaneBit]:
    return add(a, b, clamp), a + b < a


@valu("v_sub_co_u32")
def subtract_giving_borrow(a: u32, b: u32, clamp: Clamp) -> tuple[u32, LaneBit]:
    return subtract(a, b, clamp), a < b


@valu("v_subrev_co_u32")
def subtract_reversed_giving_borrow(a: u32, b: u32, clamp: Clamp) -> tuple[u32, LaneBit]:
    return subtract_giving_borrow(b, a, clamp)


@valu("v_addc_co_u32", "v_add_co_ci_u32")
def add_with_carry(a: u32, b: u32, carry: LaneBit, clamp: Clamp) -> tuple[u32, LaneBit]:
    partial, first = add_giving_carry(a, b, clamp)
    total, second = add_giving_carry(partial, carry.to(u32), clamp)
    return total, first | second


@valu("v_subb_co_u32", "v_sub_co_ci_u32")
def subtract_with_borrow(a: u32, b: u32, borrow: LaneBit, clamp: Clamp) -> tuple[u32, LaneBit]:
    partial, first = subtract_giving_borrow(a, b, clamp)
    total, second = subtract_giving_borrow(partial, borrow.to(u32), clamp)
    return total, first | second


@valu("v_subbrev_co_u32", "v_subrev_co_ci_u32")
def subtract_reversed_with_borrow(a: u32, b: u32, borrow: LaneBit, clamp: Clamp) -> tuple[u32, LaneBit]:
    return subtract_with_borrow(b, a, borrow, clamp)


@salu("s_add_u32", "s_add_co_u32")
def scalar_add(a: u32, b: u32) -> tuple[u32, Scc]:
    return add_giving_carry(a, b, clamp=False)


@salu("s_sub_u32", "s_sub_co_u32")
def scalar_subtract(a: u32, b: u32) -> tuple[u32, Scc]:
    return subtract_giving_borrow(a, b, clamp=False)


@salu("s_addc_u32", "s_add_co_ci_u32")
def scalar_add_with_carry(a: u32, b: u32, carry: Scc) -> tuple[u32, Scc]:
    return add_with_carry(a, b, carry, clamp=False)


@salu("s_subb_u32", "s_sub_co_ci_u32")
def scalar_subtract_with_borrow(a: u32, b: u32, borrow: Scc) -> tuple[u32, Scc]:
    return subtract_with_borrow(a, b, borrow, clamp=False)


@salu("s_add_i32", "s_add_co_i32", "s_addk_i32", "s_addk_co_i32")
def add_giving_overflow(a: i32, b: i32) -> tuple[i32, Scc]:
    total = a + b
    return total, (total < a) ^ (b < 0)


@salu("s_sub_i32", "s_sub_co_i32")
def subtract_giving_overflow(a: i32, b: i32) -> tuple[i32, Scc]:
    total = a - b
    return total, (total > a) ^ (b < 0)


def _declare_shift_then_add(amount: int) -> None:
    @salu(f"s_lshl{amount}_add_u32")
    def scalar_shift_then_add(a: u32, b: u32) -> tuple[u32, Scc]:
        total = (a.to(u64) << amount) + b.to(u64)
        return total.to(u32), total > u32.highest


for _amount in 1, 2, 3, 4:
    _declare_shift_then_add(_amount)


# Magnitude and order


@salu("s_abs_i32", scc_if_nonzero=True)
def absolute(value: i32) -> i32:
    return abs(value)


@salu("s_absdiff_i32", scc_if_nonzero=True)
def absolute_difference(a: i32, b: i32) -> i32:
    return abs(a - b)


@valu("v_min_u16", "v_min_i16", "v_min_u32", "v_min_i32", "v_min_u64", "v_min_i64")
@packed("v_pk_min_u16", "v_pk_min_i16")
def smaller(a: AnyInt, b: AnyInt) -> AnyInt:
    return a.min(b)


@valu("v_max_u16", "v_max_i16", "v_max_u32", "v_max_i32", "v_max_u64", "v_max_i64")
@packed("v_pk_max_u16", "v_pk_max_i16")
def larger(a: AnyInt, b: AnyInt) -> AnyInt:
    return a.max(b)


@salu("s_min_u32", "s_min_i32")
def scalar_smaller(a: AnyInt, b: AnyInt) -> tuple[AnyInt, Scc]:
    return a.min(b), a < b


@salu("s_max_u32", "s_max_i32")
def scalar_larger(a: AnyInt, b: AnyInt) -> tuple[AnyInt, Scc]:
    # A tie is assumed to set SCC here, unlike in s_min.
    return a.max(b), a >= b


@valu("v_min3_u16", "v_min3_i16", "v_min3_u32", "v_min3_i32")
@packed("v_pk_min3_u16", "v_pk_min3_i16")
def smallest(a: AnyInt, b: AnyInt, c: AnyInt) -> AnyInt:
    return a.min(b).min(c)


@valu("v_max3_u16", "v_max3_i16", "v_max3_u32", "v_max3_i32")
@packed("v_pk_max3_u16", "v_pk_max3_i16")
def largest(a: AnyInt, b: AnyInt, c: AnyInt) -> AnyInt:
    return a.max(b).max(c)


@valu("v_med3_u16", "v_med3_i16", "v_med3_u32", "v_med3_i32")
def median(a: AnyInt, b: AnyInt, c: AnyInt) -> AnyInt:
    return a.min(b).max(a.max(b).min(c))


@valu("v_add_min_u32", "v_add_min_i32")
@packed("v_pk_add_min_u16", "v_pk_add_min_i16")
def add_then_smaller(a: AnyInt, b: AnyInt, c: AnyInt) -> AnyInt:
    # The sum always saturates: LLVM selects these for a saturating sum, and sets no clamp.
    return a.saturating_add(b).min(c)


@valu("v_add_max_u32", "v_add_max_i32")
@packed("v_pk_add_max_u16", "v_pk_add_max_i16")
def add_then_larger(a: AnyInt, b: AnyInt, c: AnyInt) -> AnyInt:
    return a.saturating_add(b).max(c)


@valu("v_minmax_u32", "v_minmax_i32")
def smaller_then_larger(a: AnyInt, b: AnyInt, c: AnyInt) -> AnyInt:
    return a.min(b).max(c)


@valu("v_maxmin_u32", "v_maxmin_i32")
def larger_then_smaller(a: AnyInt, b: AnyInt, c: AnyInt) -> AnyInt:
    return a.max(b).min(c)
