"""Run-time values: one thread's scalar, or its flat vector of registers."""

import math
import numbers
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NoReturn, Self, TypeVar

import numpy as np

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.formats import rows
from lanewise.formats.conversion import Rounding
from lanewise.formats.rows import Format
from lanewise.tile import integers, registers, trace
from lanewise.tile.conversions import convert
from lanewise.tile.registers import Element

T = TypeVar("T", bound="Value")
BY_FORMAT: dict[Format, type["Value"]] = {}
_NEAREST = Rounding.NEAREST_EVEN
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)


def _binary(symbol: str, on_integers: Any, on_floats: Any = None) -> tuple[Any, Any]:
    """An operator and its reflection."""

    def method(self: "Value", other: Any) -> Any:
        return _apply(symbol, on_integers, on_floats, self, other) if is_number(other) else NotImplemented

    def reflected(self: "Value", other: Any) -> Any:
        return _apply(symbol, on_integers, on_floats, other, self) if is_number(other) else NotImplemented

    return method, reflected


def _comparison(symbol: str, relation: Any) -> Any:
    def method(self: "Value", other: Any) -> Any:
        # Python would call a vector and a list unequal, whatever they hold.
        if isinstance(other, list | tuple | np.ndarray):
            raise UsageError(f"{symbol} takes numbers, not {other!r}. Use tile.{type(self).__name__}([...]).")
        return _apply(symbol, relation, relation, self, other) if is_number(other) else NotImplemented

    return method


class Value:
    """Each element type is a subclass. Values never change, and a vector of one is a scalar.

    `f32(2)` is a constant, `f32(x)` a cast, and `f32([x, y, 0])` a vector.
    """

    __slots__ = ("_elements",)
    __array_ufunc__ = None
    format: ClassVar[Format]
    _elements: tuple[Element, ...]

    def __init_subclass__(cls, format: Format | None = None) -> None:
        if format is not None:
            cls.format = format
            BY_FORMAT[format] = cls

    def __new__(cls, value: Any) -> Self:
        dtype: Any = find_dtype(cls)
        if isinstance(value, list | tuple | range | np.ndarray):
            result = concatenate([dtype(item) for item in value])
        else:
            result = converted(value, dtype) if isinstance(value, Value) else constant(value, dtype)
        return result  # type: ignore[no-any-return]

    @classmethod
    def full(cls, length: int, value: Any) -> Self:
        """A vector of `length` copies of a scalar."""
        length, scalar = static(length, "A vector's length", 1), scalar_of(cls(value), "The fill")
        widest = math.gcd(length, 16 if scalar.bits == 6 else max(128 // scalar.bits, 1))
        return join(find_dtype(cls), [scalar.splat(widest)] * (length // widest))  # type: ignore[return-value]

    @classmethod
    def zeros(cls, length: int) -> Self:
        return cls.full(length, 0)

    @property
    def dtype(self) -> type[Self]:
        return type(self)

    def __repr__(self) -> str:
        return f"a run-time {describe(self)}"

    def __len__(self) -> int:
        return len(self._elements)

    def __iter__(self) -> Iterator[Self]:
        return (self[place] for place in range(len(self)))

    def __getitem__(self, index: Any) -> Self:
        if isinstance(index, Value):
            return join(type(self), [vector_of(self)[self._run_time_index(index)]])
        try:
            chosen = self._elements[index] if isinstance(index, slice) else (self._elements[index],)
        except IndexError:
            chosen = ()
        if not chosen:
            raise UsageError(f"[{index}] picks nothing from {self!r}, which has {len(self)} elements.")
        return _holding(type(self), chosen)

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise UsageError("A vector never changes. Write v = v.replace(index, value).")

    def replace(self, index: Any, value: Any) -> Self:
        """A copy with another element at `index`, or with other elements in a slice."""
        new = coerce(value, type(self))
        if isinstance(index, Value):
            element = scalar_of(new, "The new element")
            return join(type(self), [vector_of(self).replace(self._run_time_index(index), element)])
        elements, count = list(self._elements), len(self[index])
        elements[index if isinstance(index, slice) else slice(index, index + 1 or None)] = broadcast(
            new, count
        )._elements
        return _holding(type(self), tuple(elements))

    def _run_time_index(self, index: "Value") -> ir.u32:
        place = integer_of(index, "An index")
        wide = place.to(ir.i64 if place.bits == 64 else ir.i32)
        wide = ir.select(wide < 0, wide + len(self), wide) if place.signed else wide
        if trace.current().checked:
            trace.trap_if((wide < 0) | (wide >= len(self)), f"an index is outside a vector of {len(self)}")
        return wide.to(ir.u32)

    def view(self, dtype: Any) -> Any:
        """The same bits as another type. The length changes if the sizes differ; low bits come first."""
        result = find_dtype(dtype)
        if boolean in (result, type(self)) or len(self) * self.format.bits % result.format.bits:
            raise UsageError(f"The bits of {self!r} are no whole number of {result.__name__}.")
        parts = vectors_of(self)
        if any(part.bits * part.width % result.format.bits for part in parts):
            parts = [vector_of(self)]
        return join(result, [part.view(registers.storage(result.format)) for part in parts])

    __add__, __radd__ = _binary("+", integers.add, operator.add)
    __sub__, __rsub__ = _binary("-", integers.sub, operator.sub)
    __mul__, __rmul__ = _binary("*", integers.mul, operator.mul)
    __truediv__, __rtruediv__ = _binary("/", None, operator.truediv)
    __floordiv__, __rfloordiv__ = _binary("//", integers.floor_divide)
    __mod__, __rmod__ = _binary("%", integers.modulo)
    __lshift__, __rlshift__ = _binary("<<", integers.shift_left)
    __rshift__, __rrshift__ = _binary(">>", integers.shift_right)
    __and__, __rand__ = _binary("&", operator.and_)
    __or__, __ror__ = _binary("|", operator.or_)
    __xor__, __rxor__ = _binary("^", operator.xor)
    __eq__, __ne__ = _comparison("==", operator.eq), _comparison("!=", operator.ne)
    __lt__, __le__ = _comparison("<", operator.lt), _comparison("<=", operator.le)
    __gt__, __ge__ = _comparison(">", operator.gt), _comparison(">=", operator.ge)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __pow__(self, exponent: Any) -> Any:
        return math.prod([self] * static(exponent, "An exponent", 1))

    def __pos__(self) -> Self:
        return self

    def __neg__(self) -> Any:
        is_whole = type(self) is boolean or is_integer(type(self))
        return 0 - self if is_whole else arithmetic("-", None, operator.neg, self)

    def __abs__(self) -> Any:
        return arithmetic("abs", integers.absolute, abs, self)

    def __invert__(self) -> Any:
        return arithmetic("~", operator.invert, None, self)

    def __bool__(self) -> NoReturn:
        raise UsageError(
            f"Python needs the truth of {self!r} here, while the kernel is still being compiled. Test it in "
            "an `if`, `while` or conditional expression of a function whose source can be read, "
            "or use &, | and tile.select."
        )

    def __index__(self) -> NoReturn:
        raise UsageError(
            f"Python needs a number here, and this is {self!r}. Use tile.cast to convert it, tile.unroll "
            "in place of range for a counter that is known at compile time, or a Const parameter."
        )

    __float__ = __int__ = __round__ = __hash__ = __index__


class boolean(Value):
    """The result of a comparison."""


def _holding(dtype: type[T], elements: tuple[Element, ...]) -> T:
    value = object.__new__(dtype)
    value._elements = elements
    return value


def join(dtype: type[T], vectors: Sequence[ir.Value]) -> T:
    return _holding(dtype, tuple(element for vector in vectors for element in registers.elements_of(vector)))


def concatenate(parts: Sequence[Any]) -> Any:
    """One vector from scalars and vectors of one type."""
    parts = list(parts)
    dtype = common_type(parts, "concatenate")
    return _holding(dtype, tuple(element for part in parts for element in coerce(part, dtype)._elements))


def vector_of(value: Value) -> Any:
    return registers.gather(value._elements)


def vectors_of(value: Value, like: Value | None = None) -> list[Any]:
    """The value in its natural pieces, or in those of `like`."""
    pieces = registers.runs((value if like is None else like)._elements)
    return [registers.gather(value._elements[piece]) for piece in pieces]


def scalar_of(value: Value, what: str) -> Any:
    if len(value) != 1:
        raise UsageError(f"{what} must be a scalar, not {value!r}.")
    return vector_of(value)


def integer_of(value: Any, what: str) -> ir.Int:
    if isinstance(value, numbers.Integral):
        return (
            ir.i32(int(value))
            if abs(int(value)) < 1 << 31
            else vector_of(constant(value, BY_FORMAT[rows.I64]))
        )
    if not _is_plain_integer(value):
        raise UsageError(f"{what} must be an integer, not {value!r}.")
    integer: ir.Int = scalar_of(value, what)
    return integer


def static(value: Any, what: str, lowest: int = 0, highest: int | None = None) -> int:
    """An integer that is known at compile time."""
    if isinstance(value, Value):
        raise UsageError(
            f"{what} must be known at compile time, and this is {value!r}. "
            "Use a Python number, a Const parameter, or the counter of a loop over tile.unroll."
        )
    if not isinstance(value, numbers.Integral) or not lowest <= int(value) <= (
        math.inf if highest is None else highest
    ):
        span = f"of at least {lowest}" if highest is None else f"from {lowest} to {highest}"
        raise UsageError(f"{what} must be an integer {span}, not {value!r}.")
    return int(value)


def broadcast(value: T, length: int) -> T:
    if len(value) not in (1, length):
        raise UsageError(f"A vector of {length} is due here, or a scalar, and this is {value!r}.")
    return value if len(value) == length else value.full(length, value)


def describe(value: Value) -> str:
    return type(value).__name__ + f"[{len(value)}]" * (len(value) > 1)


def is_number(value: object) -> bool:
    return isinstance(value, Value | numbers.Real | np.bool_)


def is_integer(dtype: type[Value]) -> bool:
    return dtype is not boolean and dtype.format.is_integer


def _is_plain_integer(value: object) -> bool:
    return isinstance(value, Value) and is_integer(type(value)) and value.format.bits >= 8


def find_dtype(name: Any, target: Any = None) -> type[Value]:
    """From a type, or anything that `lw.finfo` takes. fp8 and bf8 are the target's."""
    if name is bool or name is boolean:
        return boolean
    if isinstance(name, type) and issubclass(name, Value):
        if hasattr(name, "format"):
            return name
        name = name.__name__
    if name is int or name is float:
        raise UsageError(
            f"Python's {name.__name__} has no fixed size. Use tile.{name.__name__[0]}32 or the like."
        )
    if isinstance(name, str) and name.lower() in ("fp8", "bf8"):
        target = target or trace.target()
        if target.fp8 is None:
            raise UsageError(f"{target} has no {name}. Name a format, such as tile.e4m3, and cast it to f16.")
    format = rows.find_format(name, target and target.fp8)
    if format not in BY_FORMAT:
        raise UsageError(f"Kernels have no values of {format}.")
    return BY_FORMAT[format]


def constant(number: Any, dtype: type[T]) -> T:
    if not is_number(number):
        raise UsageError(f"{dtype.__name__} is due here, not {number!r}.")
    if dtype is boolean:
        return join(dtype, [ir.Bool(bool(number))])
    format, kind = dtype.format, registers.storage(dtype.format)
    if format.is_integer and not isinstance(number, numbers.Integral | np.bool_):
        raise UsageError(
            f"{number!r} is a float, and {dtype.__name__} is due. Use tile.cast on the other value."
        )
    number = int(number) if format.is_integer else float(number)
    special = not format.is_integer and (format.has_nan if number != number else format.has_infinity)
    # A float a little past the largest still rounds to it.
    slack = 0 if format.is_integer else 2.0 ** (format.max_exponent - format.mantissa - 1) * 0.999
    fits = format.min - slack * format.signed <= number <= format.max + slack
    if not fits and (math.isfinite(number) or not special):
        raise UsageError(f"{number} does not fit {dtype.__name__}, which holds {format.min} to {format.max}.")
    if format is rows.E8M0 and math.isfinite(number) and math.frexp(number)[0] != 0.5:
        raise UsageError(
            f"An e8m0 is a power of two, not {number:g}. A scale of one is 1, and its code 127 would be "
            "tile.u8(127).view(tile.e8m0)."
        )
    if format.is_integer or issubclass(kind, ir.Float):
        return join(dtype, [kind(number)])
    if number == 0 and math.copysign(1, number) > 0:
        return join(dtype, [kind(0)])
    return join(dtype, [convert(ir.f64(number), rows.F64, format, _NEAREST, False)])


def converted(value: Value, dtype: type[T], rounding: Rounding | None = None, saturate: bool = False) -> T:
    if type(value) is dtype and not saturate:
        return value
    if dtype is boolean:
        return value != 0  # type: ignore[no-any-return]
    if type(value) is boolean:
        one, zero = (vector_of(constant(number, dtype)) for number in (1, 0))
        return join(dtype, [ir.select(part, one, zero) for part in vectors_of(value)])
    rounding = rounding or (Rounding.TOWARD_ZERO if is_integer(dtype) else _NEAREST)
    parts = [convert(part, value.format, dtype.format, rounding, saturate) for part in vectors_of(value)]
    return join(dtype, parts)


def _holds(wide: type[Value], narrow: type[Value]) -> bool:
    """Whether one type stands in for the other unasked: a wider integer, or any number for a boolean."""
    if wide is narrow or narrow is boolean:
        return True
    both = is_integer(wide) and is_integer(narrow)
    return both and wide.format.min <= narrow.format.min and narrow.format.max <= wide.format.max


def coerce(value: Any, dtype: type[T]) -> T:
    """A Python number or a narrower integer as `dtype`. Any other change of type takes a cast."""
    if not isinstance(value, Value):
        if dtype is boolean and not isinstance(value, bool | np.bool_):
            raise UsageError(f"True or False is due here, not {value!r}.")
        return constant(value, dtype)
    if not _holds(dtype, type(value)):
        name = dtype.__name__
        raise UsageError(f"{name} is due here, and this is {value!r}. Use tile.cast(value, tile.{name}).")
    return converted(value, dtype)


def natural_type(number: Any) -> type[Value]:
    """What a Python number becomes when nothing else says."""
    if isinstance(number, bool | np.bool_):
        return boolean
    if isinstance(number, numbers.Integral):
        return BY_FORMAT[rows.I32 if -(1 << 31) <= int(number) < 1 << 31 else rows.I64]
    return BY_FORMAT[rows.F32]


def common_type(operands: Sequence[Any], what: str) -> type[Value]:
    if not operands or not all(map(is_number, operands)):
        raise UsageError(f"{what} takes numbers and run-time values, not {list(operands)}.")
    types = [type(operand) for operand in operands if isinstance(operand, Value)]
    if all(dtype is boolean for dtype in types):
        types += [natural_type(operand) for operand in operands if not isinstance(operand, Value)]
        if BY_FORMAT[rows.F32] in types:
            return BY_FORMAT[rows.F32]
    for dtype in types:
        if all(_holds(dtype, other) for other in types):
            return dtype
    names = " and ".join(dict.fromkeys(dtype.__name__ for dtype in types))
    raise UsageError(f"{what} does not mix {names}. Use tile.cast on one of them.")


def elementwise(function: Callable[..., Any], operands: Sequence[Any], dtype: type[T]) -> T:
    """`function` on each piece. A scalar, or anything that is not a Value, goes to every call."""
    if all(len(operand) == 1 for operand in operands if isinstance(operand, Value)):
        scalars = (vector_of(operand) if isinstance(operand, Value) else operand for operand in operands)
        return join(dtype, [function(*scalars)])
    longest = max((operand for operand in operands if isinstance(operand, Value)), key=len)
    columns = []
    for operand in operands:
        if not isinstance(operand, Value) or len(operand) == 1:
            whole = vector_of(operand) if isinstance(operand, Value) else operand
            columns.append([whole] * len(list(registers.runs(longest._elements))))
        else:
            columns.append(vectors_of(broadcast(operand, len(longest)), longest))
    return join(dtype, [function(*pieces) for pieces in zip(*columns, strict=True)])


def arithmetic(what: str, on_integers: Any, on_floats: Any, *operands: Any) -> Any:
    """An operation on operands of one type. f16 and bf16 go through f32, and are rounded once more."""
    dtype = common_type(operands, what)
    if dtype is boolean and what not in ("&", "|", "^", "~"):
        dtype = BY_FORMAT[rows.I32]
    values = [coerce(operand, dtype) for operand in operands]
    compares = on_integers in _COMPARISONS
    if dtype is boolean:
        return elementwise(on_integers, values, boolean)
    format = dtype.format
    function = on_integers if format.is_integer else on_floats
    if format.bits < (8 if format.is_integer else 16) or format.padding:
        raise UsageError(f"{dtype.__name__} has no arithmetic. Use tile.cast(value, tile.f32) first.")
    if function is None and format.is_integer:
        raise UsageError(f"{what} takes floats, not {dtype.__name__}. Use tile.cast first, or // to divide.")
    if function is None:
        raise UsageError(f"{what} takes integers, not {dtype.__name__}. Use tile.cast or tile.floor.")
    working = BY_FORMAT[rows.F32] if format in (rows.F16, rows.BF16) else dtype
    result = elementwise(function, [converted(v, working) for v in values], boolean if compares else working)
    return result if compares else converted(result, dtype)


def _apply(symbol: str, on_integers: Any, on_floats: Any, a: Any, b: Any) -> Any:
    """An operator. Layouts lean on the shortcuts, and division on knowing its divisor."""
    value, number = (a, b) if isinstance(a, Value) else (b, a)
    if isinstance(number, numbers.Integral) and _is_plain_integer(value):
        number = int(number)
        if (symbol, number) in (("+", 0), ("*", 1)):
            return value
        if value is a and symbol in ("<<", ">>"):
            return elementwise(on_integers, [a, static(number, "A shift count")], type(a))
        if value is a and symbol in ("//", "%"):
            if number == 0:
                raise UsageError("This divides by zero.")
            if 0 < number <= value.format.max:
                return elementwise(on_integers, [a, number], type(a))
    if symbol in ("<<", ">>") and _is_plain_integer(a) and _is_plain_integer(b):
        return elementwise(on_integers, [a, b], type(a))
    return arithmetic(symbol, on_integers, on_floats, a, b)
