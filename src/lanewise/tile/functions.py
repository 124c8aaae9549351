"""Casts and mathematics, element by element."""

from typing import Any

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.formats.conversion import Rounding
from lanewise.tile import values
from lanewise.tile.dtypes import bf16, f32, f64
from lanewise.tile.features import features
from lanewise.tile.values import Value, arithmetic, boolean, coerce, common_type, converted, elementwise

_ROUNDINGS = {rounding.value: rounding for rounding in Rounding if rounding is not Rounding.STOCHASTIC}


def cast(
    value: Any, dtype: Any, *, rounding: str | None = None, saturate: bool = False, scale: Any = None
) -> Any:
    """`value` in another type: to nearest even, or toward zero if that type is an integer.

    `rounding` is "nearest_even", "toward_zero", "up", "down", or "native", which truncates to bf16 on a
    target that has no instruction for it. `saturate` clamps what is too large.
    A cast to f32, f64 or a float wider than `value` multiplies by `scale`. Any other divides by it first.
    """
    result = values.find_dtype(dtype)
    if rounding == "native":
        rounding = "toward_zero" if result is bf16 and not features().has_packed_bf16_cast else None
    if rounding is not None and rounding not in _ROUNDINGS:
        raise UsageError(f"There is no rounding {rounding!r}. Use {', '.join(_ROUNDINGS)} or native.")
    if not isinstance(value, Value):
        value = f64(value) if isinstance(value, float) else values.natural_type(value)(value)
    if scale is not None:
        wide = f64 if f64 in (result, type(value)) else f32
        value = wide(value) * wide(scale) if _decodes(type(value), result) else wide(value) / wide(scale)
    return converted(value, result, _ROUNDINGS.get(rounding or ""), saturate)


def _decodes(source: type[Value], result: type[Value]) -> bool:
    if result is boolean or values.is_integer(result):
        return False
    return result in (f32, f64) or source is boolean or result.format.bits > source.format.bits


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    """One of two values for each element. Unlike a conditional expression, it evaluates both."""
    if isinstance(condition, list | tuple):
        condition = boolean(condition)
    if not isinstance(condition, Value):
        return if_true if condition else if_false
    dtype = common_type([if_true, if_false], "select")
    return elementwise(
        ir.select, [boolean(condition), coerce(if_true, dtype), coerce(if_false, dtype)], dtype
    )


def _llvm(name: str) -> Any:
    def call(*operands: ir.Value) -> ir.Value:
        width, kind = max(operand.width for operand in operands), operands[0]
        splats = (operand.splat(width) for operand in operands)
        return ir.call(f"llvm.{name}.{kind.overload(width)}", type(kind), *splats, width=width)

    return call


def minimum(a: Any, b: Any) -> Any:
    """A NaN in either gives NaN."""
    return arithmetic("minimum", ir.Int.min, _llvm("minimum"), a, b)


def maximum(a: Any, b: Any) -> Any:
    """A NaN in either gives NaN."""
    return arithmetic("maximum", ir.Int.max, _llvm("maximum"), a, b)


def fma(a: Any, b: Any, c: Any) -> Any:
    """a × b + c, with no rounding of the product. The operators never fuse."""
    return arithmetic("fma", None, ir.Float.fma, a, b, c)


def sqrt(x: Any) -> Any:
    return arithmetic("sqrt", None, ir.Float.sqrt, x)


def floor(x: Any) -> Any:
    return arithmetic("floor", None, ir.Float.floor, x)


def _transcendental(name: str, x: Any) -> Any:
    if isinstance(x, f64):
        raise UsageError(f"No target computes {name} of f64. Use tile.cast(value, tile.f32) first.")
    return arithmetic(name, None, _llvm(name), x)


def exp(x: Any) -> Any:
    return _transcendental("exp", x)


def exp2(x: Any) -> Any:
    return _transcendental("exp2", x)


def log(x: Any) -> Any:
    return _transcendental("log", x)


def log2(x: Any) -> Any:
    return _transcendental("log2", x)
