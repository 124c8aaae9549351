"""Sums, products, rounding to whole numbers, and the parts of a float."""

from lanewise.formats.rows import F16, F32
from lanewise.ir import Float, i16, i32, select
from lanewise.isa.forms import f16, valu
from lanewise.isa.forms.kinds import float_bits
from lanewise.isa.meanings.floating import exact
from lanewise.isa.meanings.floating.family import floats
from lanewise.isa.meanings.floating.precision import Precision


@floats("v_add_f16 v_add_f32 v_add_f64 s_add_f16 s_add_f32 v_pk_add_f16 v_pk_add_bf16 v_pk_add_f32")
def add(a: Float, b: Float, precision: Precision) -> Float:
    return precision.add(a, b)


@floats("v_sub_f16 v_sub_f32 s_sub_f16 s_sub_f32")
def subtract(a: Float, b: Float, precision: Precision) -> Float:
    return precision.add(a, -b)


@floats("v_subrev_f16 v_subrev_f32")
def subtract_reversed(a: Float, b: Float, precision: Precision) -> Float:
    return precision.add(b, -a)


@floats("v_mul_f16 v_mul_f32 v_mul_f64 s_mul_f16 s_mul_f32 v_pk_mul_f16 v_pk_mul_bf16 v_pk_mul_f32")
def multiply(a: Float, b: Float, precision: Precision) -> Float:
    return precision.multiply(a, b)


@floats("v_fma_f16 v_fma_f32 v_fma_f64 v_fma_legacy_f16 v_pk_fma_f16 v_pk_fma_bf16 v_pk_fma_f32")
@floats("v_fmac_f16 v_fmac_f32 v_fmac_f64 s_fmac_f16 s_fmac_f32 v_pk_fmac_f16")
@floats("v_fmaak_f16 v_fmaak_f32 v_fmaak_f64 s_fmaak_f32 v_fmamk_f16 v_fmamk_f32 v_fmamk_f64 s_fmamk_f32")
def fused_multiply_add(a: Float, b: Float, c: Float, precision: Precision) -> Float:
    return precision.fma(a, b, c)


@floats("v_mad_f16 v_mad_legacy_f16 v_mac_f16 v_madak_f16 v_madmk_f16", flush="f16")
def multiply_then_add(a: Float, b: Float, c: Float, precision: Precision) -> Float:
    return precision.add(precision.value(float_bits(a * b, F16, precision.mode, flush=True)), c)


@floats("v_mul_legacy_f32 v_mul_dx9_zero_f32")
def multiply_where_zero_wins(a: Float, b: Float, precision: Precision) -> Float:
    return select((a == 0) | (b == 0), 0.0, precision.multiply(a, b))


@floats("v_fma_dx9_zero_f32 v_fmac_dx9_zero_f32")
def fma_where_zero_wins(a: Float, b: Float, c: Float, precision: Precision) -> Float:
    zero = (a == 0) | (b == 0)
    return precision.fma(select(zero, 0.0, a), select(zero, 0.0, b), c)


@floats("v_mullit_f32")
def multiply_for_lighting(a: Float, b: Float, c: Float, precision: Precision) -> Float:
    return select((b > F32.min) & (c > 0), multiply_where_zero_wins(a, b, precision), F32.min)


@floats("v_floor_f16 v_floor_f32 v_floor_f64 s_floor_f16 s_floor_f32")
def floor(value: Float) -> Float:
    return value.floor()


@floats("v_ceil_f16 v_ceil_f32 v_ceil_f64 s_ceil_f16 s_ceil_f32")
def ceiling(value: Float) -> Float:
    return value.ceil()


@floats("v_trunc_f16 v_trunc_f32 v_trunc_f64 s_trunc_f16 s_trunc_f32")
def truncate(value: Float) -> Float:
    return value.trunc()


@floats("v_rndne_f16 v_rndne_f32 v_rndne_f64 s_rndne_f16 s_rndne_f32")
def round_even(value: Float) -> Float:
    return value.round_even()


@floats("v_fract_f16 v_fract_f32 v_fract_f64")
def fraction(value: Float, precision: Precision) -> Float:
    precision.require_nearest()
    rest, below_one = value - value.floor(), 1 - precision.format.eps / 2
    return select(rest > below_one, below_one, rest)


@floats("v_frexp_mant_f16 v_frexp_mant_f32 v_frexp_mant_f64")
def mantissa(value: Float) -> Float:
    return exact.frexp(value)[0]


@floats("v_frexp_exp_i32_f32 v_frexp_exp_i32_f64")
def exponent(value: Float) -> i32:
    return exact.frexp(value)[1]


@valu("v_frexp_exp_i16_f16")
def short_exponent(value: f16) -> i16:
    return exact.frexp(value)[1].to(i16)


@floats("v_ldexp_f32 v_ldexp_f64")
def scale(value: Float, power: i32, precision: Precision) -> Float:
    return precision.ldexp(value, power)


@floats("v_ldexp_f16")
def scale_by_short(value: Float, power: i16, precision: Precision) -> Float:
    return precision.ldexp(value, power.to(i32))
