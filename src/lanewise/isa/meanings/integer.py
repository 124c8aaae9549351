"""Integer arithmetic and bit operations."""

from lanewise.ir import select, u32
from lanewise.isa.forms import Scc, salu, valu


@valu("v_mov_b32")
@salu("s_mov_b32")
def move(value: u32) -> u32:
    return value


@valu("v_or_b32")
@salu("s_or_b32", scc_if_nonzero=True)
def bitwise_or(a: u32, b: u32) -> u32:
    return a | b


@valu("v_lshlrev_b32")
def shift_left_reversed(amount: u32, value: u32) -> u32:
    return value << amount


@salu("s_mul_i32")
def multiply(a: u32, b: u32) -> u32:
    return a * b


@salu("s_add_u32")
def scalar_add(a: u32, b: u32) -> tuple[u32, Scc]:
    total = a + b
    return total, total < a


@salu("s_addc_u32")
def scalar_add_with_carry(a: u32, b: u32, carry: Scc) -> tuple[u32, Scc]:
    total = a + b + carry.to(u32)
    return total, select(carry, total <= a, total < a)


@salu("s_cmp_lg_u32")
def differs(a: u32, b: u32) -> Scc:
    return a != b


@salu("s_cselect_b32")
def scalar_select(a: u32, b: u32, first: Scc) -> u32:
    return select(first, a, b)
