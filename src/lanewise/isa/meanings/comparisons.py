"""Comparisons of integers and floats. The vector form gives `v_cmpx` its effect on EXEC."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from lanewise.formats.rows import F16, F32, F64, Format
from lanewise.ir import Bool, Int, select, u16, u32, u64
from lanewise.isa.forms import LaneBit, Scc, salu, valu
from lanewise.isa.forms.generic import AnyInt, AnyNumber

Relation = Callable[[Any, Any], Bool]

_INTEGERS = ("u16", "i16", "u32", "i32", "u64", "i64")
_FLOATS = ("f16", "f32", "f64")
# Each is false if either side is NaN.
_ORDERED: dict[str, Relation] = {
    "lt": operator.lt,
    "le": operator.le,
    "eq": operator.eq,
    "ge": operator.ge,
    "gt": operator.gt,
    "lg": lambda a, b: (a < b) | (a > b),
}


def _declare_vector(name: str, kinds: Iterable[str], relation: Relation) -> None:
    @valu(*[f"{stem}_{name}_{kind}" for stem in ("v_cmp", "v_cmpx") for kind in kinds])
    def compare(a: AnyNumber, b: AnyNumber) -> LaneBit:
        return relation(a, b)


def _declare_scalar(relation: Relation, *mnemonics: str) -> None:
    @salu(*mnemonics)
    def compare(a: AnyNumber, b: AnyNumber) -> Scc:
        return relation(a, b)


def _declare_float(name: str, opposite_name: str, relation: Relation) -> None:
    for spelling, holds in (name, relation), (opposite_name, lambda a, b: ~relation(a, b)):
        _declare_vector(spelling, _FLOATS, holds)
        _declare_scalar(holds, f"s_cmp_{spelling}_f16", f"s_cmp_{spelling}_f32")


for _name, _relation in _ORDERED.items():
    _declare_float(_name, f"n{_name}", _relation)
    _on_integers = operator.ne if _name == "lg" else _relation
    _declare_vector("ne" if _name == "lg" else _name, _INTEGERS, _on_integers)
    _declare_scalar(
        _on_integers, *[f"s_{stem}_{_name}_{sign}32" for stem in ("cmp", "cmpk") for sign in "ui"]
    )

_declare_float("u", "o", lambda a, b: a.is_nan() | b.is_nan())
_declare_scalar(operator.eq, "s_cmp_eq_u64")
_declare_scalar(operator.ne, "s_cmp_lg_u64")
_declare_vector("f", _INTEGERS + _FLOATS, lambda a, b: Bool(False))
_declare_vector("t", _INTEGERS + _FLOATS, lambda a, b: Bool(True))
_declare_vector("tru", _FLOATS, lambda a, b: Bool(True))


@salu("s_bitcmp1_b32", "s_bitcmp1_b64")
def bit_is_set(value: AnyInt, position: u32) -> Scc:
    return value.bit(position)


@salu("s_bitcmp0_b32", "s_bitcmp0_b64")
def bit_is_clear(value: AnyInt, position: u32) -> Scc:
    return ~value.bit(position)


# These take bits, since a subnormal is in its own class whatever MODE says.


@valu("v_cmp_class_f16", "v_cmpx_class_f16")
def half_in_classes(value: u16, classes: u32) -> LaneBit:
    return classes.bit(_class_of(value.to(u32), F16))


@valu("v_cmp_class_f32", "v_cmpx_class_f32")
def float_in_classes(value: u32, classes: u32) -> LaneBit:
    return classes.bit(_class_of(value, F32))


@valu("v_cmp_class_f64", "v_cmpx_class_f64")
def double_in_classes(value: u64, classes: u32) -> LaneBit:
    return classes.bit(_class_of(value, F64))


def _class_of(code: Int, format: Format) -> u32:
    """0 and 1 are signalling and quiet NaN. 2 to 9 run from −∞ through normal, subnormal and zero to +∞."""
    magnitude = code & (1 << format.bits - 1) - 1
    smallest_normal = 1 << format.mantissa
    infinity = ((1 << format.exponent) - 1) * smallest_normal
    rank = (magnitude != 0).to(u32) + (magnitude >= smallest_normal).to(u32) + (magnitude == infinity).to(u32)
    number_class = select(magnitude == code, 6 + rank, 5 - rank)
    return select(magnitude > infinity, code.bit(format.mantissa - 1).to(u32), number_class)
