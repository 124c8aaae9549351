"""Minima, maxima and medians. All take minus zero as less than zero, and they differ in how they treat NaN.

| Name | A quiet NaN | A signalling NaN |
|---|---|---|
| `min`, `max` | Is passed over | Gives NaN in IEEE mode, and is otherwise passed over |
| `min_num`, `max_num` | Is passed over | Is passed over |
| `minimum`, `maximum` | Gives NaN | Gives NaN |
"""

from collections.abc import Callable
from typing import NamedTuple

from lanewise.ir import Bool, Float, Int, select
from lanewise.isa.meanings.floating.exact import signed_bits
from lanewise.isa.meanings.floating.family import floats
from lanewise.isa.meanings.floating.precision import Precision


class _Candidate(NamedTuple):
    value: Float
    spreads: Bool
    """It is a NaN that makes the result one."""


_Read = Callable[[Int, Precision], _Candidate]
_Pick = Callable[[_Candidate, _Candidate], Float]


def _number(bits: Int, precision: Precision) -> _Candidate:
    return _Candidate(precision.value(bits), Bool(False))


def _by_mode(bits: Int, precision: Precision) -> _Candidate:
    value, is_quiet = precision.value(bits), bits.bit(precision.format.mantissa - 1)
    return _Candidate(value, value.is_nan() & ~is_quiet & Bool(precision.mode.ieee))


def _strict(bits: Int, precision: Precision) -> _Candidate:
    value = precision.value(bits)
    return _Candidate(value, value.is_nan())


def _smaller(a: _Candidate, b: _Candidate) -> Float:
    x, y = a.value, b.value
    return _chosen(a, b, x < y, signed_bits(x) | signed_bits(y))


def _larger(a: _Candidate, b: _Candidate) -> Float:
    x, y = a.value, b.value
    return _chosen(a, b, x > y, signed_bits(x) & signed_bits(y))


def _chosen(a: _Candidate, b: _Candidate, first_wins: Bool, if_equal: Int) -> Float:
    first = first_wins | a.spreads | b.value.is_nan() & ~b.spreads
    return select(a.value == b.value, if_equal.view(type(a.value)), select(first, a.value, b.value))


def _declare_two(read: _Read, pick: _Pick, mnemonics: str) -> None:
    @floats(mnemonics)
    def of_two(a: Int, b: Int, precision: Precision) -> Float:
        return pick(read(a, precision), read(b, precision))


def _declare_three(read: _Read, first: _Pick, second: _Pick, mnemonics: str) -> None:
    @floats(mnemonics)
    def of_three(a: Int, b: Int, c: Int, precision: Precision) -> Float:
        inner = first(read(a, precision), read(b, precision))
        return second(_Candidate(inner, inner.is_nan() & Bool(read is _strict)), read(c, precision))


def _declare_median(read: _Read, mnemonics: str) -> None:
    @floats(mnemonics)
    def median(a: Int, b: Int, c: Int, precision: Precision) -> Float:
        """With a NaN among the three, it is their minimum."""
        x, y, z = (read(bits, precision) for bits in (a, b, c))
        low, high = (_Candidate(pick(x, y), Bool(False)) for pick in (_smaller, _larger))
        middle = _larger(low, _Candidate(_smaller(high, z), Bool(False)))
        return select(x.value.is_nan() | y.value.is_nan() | z.value.is_nan(), _smaller(low, z), middle)


for _m, _pick, _other, _opposite in ("min", _smaller, "max", _larger), ("max", _larger, "min", _smaller):
    _declare_two(_by_mode, _pick, f"v_{_m}_f16 v_{_m}_f32 v_{_m}_f64 v_pk_{_m}_f16")
    _declare_three(_by_mode, _pick, _pick, f"v_{_m}3_f16 v_{_m}3_f32")
    _declare_three(_by_mode, _pick, _opposite, f"v_{_m}{_other}_f16 v_{_m}{_other}_f32")
    for _read, _name, _triple, _mixed in (
        (_number, f"{_m}_num", f"{_m}3_num", f"{_m}{_other}_num"),
        (_strict, f"{_m}imum", f"{_m}imum3", f"{_m}imum{_other}imum"),
    ):
        _declare_two(_read, _pick, f"v_{_name}_f16 v_{_name}_f32 v_{_name}_f64 v_pk_{_name}_f16")
        _declare_two(_read, _pick, f"s_{_name}_f16 s_{_name}_f32")
        _declare_three(_read, _pick, _pick, f"v_{_triple}_f16 v_{_triple}_f32")
        _declare_three(_read, _pick, _opposite, f"v_{_mixed}_f16 v_{_mixed}_f32")
    _declare_three(_strict, _pick, _pick, f"v_pk_{_m}imum3_f16")
    _declare_three(_number, _pick, _pick, f"v_pk_{_m}3_num_f16")
    _declare_two(_number, _pick, f"v_pk_{_m}_num_bf16")
_declare_median(_by_mode, "v_med3_f16 v_med3_f32")
_declare_median(_number, "v_med3_num_f16 v_med3_num_f32")
