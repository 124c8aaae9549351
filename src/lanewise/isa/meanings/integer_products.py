"""Integer multiplication and dot products. `clamp` is assumed to saturate the exact result, once."""

from lanewise.errors import UnsupportedError
from lanewise.ir import SIGNED, UNSIGNED, Int, i16, i32, i64, u16, u32, u64
from lanewise.isa.forms import Clamp, LaneBit, packed, salu, valu
from lanewise.isa.forms.generic import AnyInt
from lanewise.isa.instruction import Instruction


def _widened(value: Int) -> Int:
    return value.to((SIGNED if value.signed else UNSIGNED)[2 * value.bits])


def _saturated(value: Int, kind: type[AnyInt]) -> AnyInt:
    return value.max(kind.lowest).min(kind.highest).to(kind)


def _field(value: AnyInt, start: int, bits: int) -> AnyInt:
    """Extended by the sign of `value`'s type."""
    return value << value.bits - start - bits >> value.bits - bits


@valu("v_mul_lo_u16", "v_mul_lo_u32", "v_mul_u64")
@packed("v_pk_mul_lo_u16")
@salu("s_mul_i32", "s_mulk_i32", "s_mul_u64")
def multiply(a: AnyInt, b: AnyInt) -> AnyInt:
    return a * b


@valu("v_mul_hi_u32", "v_mul_hi_i32")
@salu("s_mul_hi_u32", "s_mul_hi_i32")
def multiply_high(a: AnyInt, b: AnyInt) -> AnyInt:
    return (_widened(a) * _widened(b) >> 32).to(type(a))


@valu("v_mad_u16", "v_mad_i16", "v_mad_legacy_u16", "v_mad_legacy_i16", "v_mad_u32")
@packed("v_pk_mad_u16", "v_pk_mad_i16")
def multiply_add(a: AnyInt, b: AnyInt, c: AnyInt, clamp: Clamp) -> AnyInt:
    return _saturated(_widened(a) * _widened(b) + _widened(c), type(c)) if clamp else a * b + c


@valu("v_mad_u32_u16")
def multiply_add_unsigned_halves(a: u16, b: u16, c: u32, clamp: Clamp) -> u32:
    return multiply_add(a.to(u32), b.to(u32), c, clamp)


@valu("v_mad_i32_i16")
def multiply_add_signed_halves(a: i16, b: i16, c: i32, clamp: Clamp) -> i32:
    return multiply_add(a.to(i32), b.to(i32), c, clamp)


# 24-bit factors


@valu("v_mad_u32_u24", "v_mad_i32_i24")
def multiply_add_24(a: AnyInt, b: AnyInt, c: AnyInt, clamp: Clamp) -> AnyInt:
    return multiply_add(_field(a, 0, 24), _field(b, 0, 24), c, clamp)


@valu("v_mul_u32_u24", "v_mul_i32_i24")
def multiply_24(a: AnyInt, b: AnyInt, clamp: Clamp) -> AnyInt:
    return multiply_add_24(a, b, a.of(0), clamp)


@valu("v_mul_hi_u32_u24", "v_mul_hi_i32_i24")
def multiply_high_24(a: AnyInt, b: AnyInt) -> AnyInt:
    return multiply_high(_field(a, 0, 24), _field(b, 0, 24))


# 64-bit sums. The carry is assumed to be bit 64 of the exact sum.


@valu("v_mad_u64_u32", "v_mad_co_u64_u32")
def multiply_add_wide_unsigned(a: u32, b: u32, c: u64, clamp: Clamp) -> tuple[u64, LaneBit]:
    product = a.to(u64) * b.to(u64)
    return product.saturating_add(c) if clamp else product + c, product + c < c


@valu("v_mad_i64_i32", "v_mad_co_i64_i32")
def multiply_add_wide_signed(a: i32, b: i32, c: i64, clamp: Clamp) -> tuple[i64, LaneBit]:
    product = a.to(i64) * b.to(i64)
    return product.saturating_add(c) if clamp else product + c, c < -product


@valu("v_mad_nc_u64_u32")
def multiply_add_wide_unsigned_without_carry(a: u32, b: u32, c: u64, clamp: Clamp) -> u64:
    return multiply_add_wide_unsigned(a, b, c, clamp)[0]


@valu("v_mad_nc_i64_i32")
def multiply_add_wide_signed_without_carry(a: i32, b: i32, c: i64, clamp: Clamp) -> i64:
    return multiply_add_wide_signed(a, b, c, clamp)[0]


# Dot products


def _dot(a: Int, b: Int, total: AnyInt, bits: int, clamp: bool) -> AnyInt:
    """The factors' types say whether their elements are signed."""
    kind: type[Int] = i64 if clamp else i32
    exact = total.to(kind)
    for start in range(0, 32, bits):
        exact += _field(a, start, bits).to(kind) * _field(b, start, bits).to(kind)
    return _saturated(exact, type(total)) if clamp else exact.to(type(total))


@valu("v_dot2_i32_i16", "v_dot2c_i32_i16", modifiers=("op_sel_hi",))
def dot_signed_halves(a: i32, b: i32, total: i32, clamp: Clamp, instruction: Instruction) -> i32:
    _require_halves_in_order(instruction)
    return _dot(a, b, total, 16, clamp)


@valu("v_dot2_u32_u16", modifiers=("op_sel_hi",))
def dot_unsigned_halves(a: u32, b: u32, total: u32, clamp: Clamp, instruction: Instruction) -> u32:
    _require_halves_in_order(instruction)
    return _dot(a, b, total, 16, clamp)


def _require_halves_in_order(instruction: Instruction) -> None:
    in_order = not instruction.modifier("op_sel") and instruction.modifier("op_sel_hi") & 3 == 3
    if instruction.encoding == "vop3p" and not in_order:
        raise UnsupportedError(f"{instruction.mnemonic} is not implemented with op_sel or op_sel_hi.")


def _declare_dots(bits: int) -> None:
    count = 32 // bits

    @valu(f"v_dot{count}_u32_u{bits}", f"v_dot{count}_i32_i{bits}", f"v_dot{count}c_i32_i{bits}")
    def dot(a: AnyInt, b: AnyInt, total: AnyInt, clamp: Clamp) -> AnyInt:
        return _dot(a, b, total, bits, clamp)

    @valu(f"v_dot{count}_i32_iu{bits}", modifiers=("neg_lo",))
    def dot_of_either_sign(a: u32, b: u32, total: i32, clamp: Clamp, instruction: Instruction) -> i32:
        signed = instruction.modifier("neg_lo")
        if signed > 3:
            raise UnsupportedError(f"{instruction.mnemonic} is not implemented with neg_lo on its sum.")
        return _dot(a.view(i32) if signed & 1 else a, b.view(i32) if signed & 2 else b, total, bits, clamp)


_declare_dots(8)
_declare_dots(4)
