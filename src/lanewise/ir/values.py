"""Scalars and vectors whose operators emit IR.

A scalar or a Python number combines with a vector of any width. Types never mix silently: convert
with `to`, or reinterpret with `view`. Every operation is defined for every input.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeVar

from lanewise.ir.text import assign, body, emit

V = TypeVar("V", bound="Value")
N = TypeVar("N", bound="Number")


class Value:
    """`u32(7)` is a constant and `u32([0, 1, 2, 3])` a constant vector. Width 1 is a scalar."""

    __slots__ = ("ref", "width")
    element: ClassVar[str]
    bits: ClassVar[int]

    def __init__(self, constant: float | Sequence[float]) -> None:
        numbers = constant if isinstance(constant, Sequence) else [constant]
        self.width = len(numbers)
        if self.width == 1:
            self.ref = self._literal(numbers[0])
        else:
            self.ref = "<" + ", ".join(f"{self.element} {self._literal(n)}" for n in numbers) + ">"

    @classmethod
    def _literal(cls, number: Any) -> str:
        raise TypeError(f"{cls.__name__} has no constants.")

    @classmethod
    def named(cls, ref: str, width: int = 1) -> Self:
        value = cls.__new__(cls)
        value.ref, value.width = ref, width
        return value

    @classmethod
    def emitted(cls, expression: str, width: int = 1) -> Self:
        return cls.named(assign(expression), width)

    @classmethod
    def of(cls, value: "Self | float") -> Self:
        """`value` as this type, which it has already unless it is a Python number."""
        if not isinstance(value, Value):
            return cls(value)
        if type(value) is not cls:
            raise TypeError(f"Expected {cls.__name__}, got {type(value).__name__}. Use `to` or `view`.")
        return value

    @classmethod
    def type_text(cls, width: int = 1) -> str:
        return cls.element if width == 1 else f"<{width} x {cls.element}>"

    @classmethod
    def overload(cls, width: int = 1) -> str:
        """The suffix by which an LLVM intrinsic names this type."""
        name = f"f{cls.bits}" if cls.element in ("half", "float", "double") else cls.element
        return name if width == 1 else f"v{width}{name}"

    def __str__(self) -> str:
        return f"{self.type_text(self.width)} {self.ref}"

    def __bool__(self) -> bool:
        raise TypeError("An IR value is known only at run time. Use ir.when, ir.select, & or |.")

    def splat(self, width: int) -> Self:
        if self.width == width:
            return self
        if self.width != 1:
            raise TypeError(f"A vector of {self.width} does not combine with one of {width}.")
        if self.ref[0] != "%":
            return self.named(f"splat ({self})", width)
        kind = self.type_text(width)
        first = assign(f"insertelement {kind} poison, {self}, i32 0")
        return self.emitted(
            f"shufflevector {kind} {first}, {kind} poison, <{width} x i32> zeroinitializer", width
        )

    def __getitem__(self, index: "int | u32") -> Self:
        if self.width == 1:
            return self
        return self.emitted(f"extractelement {self}, {self._element_index(index)}")

    __iter__ = None  # Indexing wraps around, so Python's fallback iteration would never end.

    def replace(self, index: "int | u32", element: Self) -> Self:
        if self.width == 1:
            return element
        return self.emitted(f"insertelement {self}, {element}, {self._element_index(index)}", self.width)

    def _element_index(self, index: "int | u32") -> "u32":
        return u32.of(index % self.width)

    def shuffle(self, indices: Sequence[int], other: Self | None = None) -> Self:
        """Elements picked from this vector followed by `other`, which has the same width."""
        other = self if other is None else other
        if len(indices) == 1:
            return (self, other)[indices[0] // self.width][indices[0]]
        if self.width == 1:
            return self.splat(2).replace(1, other).shuffle(indices)
        return self.emitted(f"shufflevector {self}, {other}, {u32(indices)}", len(indices))

    def view(self, kind: type[V]) -> V:
        """The same bits as another type. The width changes if the sizes differ; low bits come first."""
        width, rest = divmod(self.bits * self.width, kind.bits)
        if rest:
            raise TypeError(f"{self.width} × {type(self).__name__} is no whole number of {kind.__name__}.")
        if kind.element == self.element:
            return kind.named(self.ref, width)
        return kind.emitted(f"bitcast {self} to {kind.type_text(width)}", width)

    def _cast(self, operation: str, kind: type[V]) -> V:
        return kind.emitted(f"{operation} {self} to {kind.type_text(self.width)}", self.width)

    def _matched(self, *others: "Self | float") -> list[Self]:
        values = [self, *map(self.of, others)]
        width = max(value.width for value in values)
        return [value.splat(width) for value in values]

    def _binary(self, operation: str, other: "Self | float") -> Self:
        a, b = self._matched(other)
        return self.emitted(f"{operation} {a}, {b.ref}", a.width)

    def _predicate(self, operation: str, other: "Self | float") -> "Bool":
        a, b = self._matched(other)
        return Bool.emitted(f"{operation} {a}, {b.ref}", a.width)

    def _intrinsic(self, name: str, *others: "Self | float", flags: Sequence["Value"] = ()) -> Self:
        values = self._matched(*others)
        width = values[0].width
        return call(f"llvm.{name}.{self.overload(width)}", type(self), *values, *flags, width=width)


class Bits(Value):
    __slots__ = ()

    def __and__(self, other: Self | int) -> Self:
        return self._binary("and", other)

    def __or__(self, other: Self | int) -> Self:
        return self._binary("or", other)

    def __xor__(self, other: Self | int) -> Self:
        return self._binary("xor", other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __invert__(self) -> Self:
        return self ^ -1


class Bool(Bits):
    __slots__ = ()
    element, bits = "i1", 1

    @classmethod
    def _literal(cls, number: Any) -> str:
        return "true" if number else "false"

    def to(self, kind: type[N]) -> N:
        """1 or 0."""
        return self._cast("zext" if issubclass(kind, Int) else "uitofp", kind)

    def pack(self) -> "u64":
        """A number whose bit i is element i."""
        if self.width == 64:
            return self.view(u64)
        return u64.emitted(f"zext i{self.width} {assign(f'bitcast {self} to i{self.width}')} to i64")

    def any(self) -> "Bool":
        return self if self.width == 1 else call(f"llvm.vector.reduce.or.v{self.width}i1", Bool, self)

    def all(self) -> "Bool":
        return self if self.width == 1 else call(f"llvm.vector.reduce.and.v{self.width}i1", Bool, self)


class Number(Value):
    __slots__ = ()

    def to(self, kind: type[N]) -> N:
        raise NotImplementedError

    def _arithmetic(self, operation: str, other: Self | float) -> Self:
        raise NotImplementedError

    def _compare(self, relation: str, other: Self | float) -> Bool:
        raise NotImplementedError

    def __add__(self, other: Self | float) -> Self:
        return self._arithmetic("add", other)

    def __sub__(self, other: Self | float) -> Self:
        return self._arithmetic("sub", other)

    def __rsub__(self, other: float) -> Self:
        return self.of(other) - self

    def __mul__(self, other: Self | float) -> Self:
        return self._arithmetic("mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __eq__(self, other: Self | float) -> Bool:  # type: ignore[override]
        return self._compare("eq", other)

    def __ne__(self, other: Self | float) -> Bool:  # type: ignore[override]
        return ~(self == other)

    def __lt__(self, other: Self | float) -> Bool:
        return self._compare("lt", other)

    def __le__(self, other: Self | float) -> Bool:
        return self._compare("le", other)

    def __gt__(self, other: Self | float) -> Bool:
        return self._compare("gt", other)

    def __ge__(self, other: Self | float) -> Bool:
        return self._compare("ge", other)


class Int(Number, Bits):
    """Arithmetic wraps. A shift takes its amount modulo the size. Division rounds toward zero."""

    __slots__ = ()
    signed: ClassVar[bool]
    lowest: ClassVar[int]
    highest: ClassVar[int]

    def __init_subclass__(cls, bits: int, signed: bool) -> None:
        cls.element, cls.bits, cls.signed = f"i{bits}", bits, signed
        cls.lowest = -(1 << bits - 1) if signed else 0
        cls.highest = cls.lowest + (1 << bits) - 1

    @classmethod
    def _literal(cls, number: Any) -> str:
        if not -(1 << cls.bits - 1) <= number < 1 << cls.bits:
            raise ValueError(f"{number} does not fit {cls.__name__}.")
        return str(number & (1 << cls.bits) - 1)

    def _by_sign(self, operation: str) -> str:
        return ("s" if self.signed else "u") + operation

    def _arithmetic(self, operation: str, other: Self | float) -> Self:
        return self._binary(operation, other)

    def _compare(self, relation: str, other: Self | float) -> Bool:
        return self._predicate(f"icmp {relation if relation == 'eq' else self._by_sign(relation)}", other)

    def to(self, kind: type[N]) -> N:
        """Widening follows this type's sign, and narrowing keeps the low bits."""
        if not issubclass(kind, Int):
            return self._cast(self._by_sign("itofp"), kind)
        if kind.bits == self.bits:
            return self.view(kind)
        return self._cast("trunc" if kind.bits < self.bits else "sext" if self.signed else "zext", kind)

    def __neg__(self) -> Self:
        return 0 - self

    def __abs__(self) -> Self:
        return self._intrinsic("abs", flags=[Bool(False)]) if self.signed else self

    def _shift(self, operation: str, amount: "Int | int") -> Self:
        within = amount.to(type(self)) if isinstance(amount, Int) else amount
        return self._binary(operation, within & self.bits - 1)

    def __lshift__(self, amount: "Int | int") -> Self:
        return self._shift("shl", amount)

    def __rshift__(self, amount: "Int | int") -> Self:
        return self._shift("ashr" if self.signed else "lshr", amount)

    def __rlshift__(self, other: int) -> Self:
        return self.of(other) << self

    def __rrshift__(self, other: int) -> Self:
        return self.of(other) >> self

    def _divide(self, operation: str, divisor: Self | int) -> Self:
        if isinstance(divisor, int) and divisor > 0:
            return self._binary(self._by_sign(operation), divisor)
        by: Int = self.of(divisor)
        traps = (by == 0) | (self <= self.lowest) & (by == -1) if self.signed else by == 0
        return self._binary(self._by_sign(operation), select(traps, 1, self.of(divisor)))

    def __floordiv__(self, divisor: Self | int) -> Self:
        """A divisor of zero counts as one."""
        return self._divide("div", divisor)

    def __mod__(self, divisor: Self | int) -> Self:
        return self._divide("rem", divisor)

    def min(self, other: Self | int) -> Self:
        return self._intrinsic(self._by_sign("min"), other)

    def max(self, other: Self | int) -> Self:
        return self._intrinsic(self._by_sign("max"), other)

    def saturating_add(self, other: Self | int) -> Self:
        return self._intrinsic(self._by_sign("add.sat"), other)

    def saturating_sub(self, other: Self | int) -> Self:
        return self._intrinsic(self._by_sign("sub.sat"), other)

    def count_ones(self) -> Self:
        return self._intrinsic("ctpop")

    def leading_zeros(self) -> Self:
        return self._intrinsic("ctlz", flags=[Bool(False)])

    def trailing_zeros(self) -> Self:
        return self._intrinsic("cttz", flags=[Bool(False)])

    def reverse_bits(self) -> Self:
        return self._intrinsic("bitreverse")

    def bit(self, position: "Int | int") -> Bool:
        return (self >> position) & 1 != 0

    def reduce(self, operation: str) -> Self:
        """The elements combined by `add`, `and`, `or`, `xor`, `min` or `max`."""
        if self.width == 1:
            return self
        name = self._by_sign(operation) if operation in ("min", "max") else operation
        return call(f"llvm.vector.reduce.{name}.{self.overload(self.width)}", type(self), self)


class u8(Int, bits=8, signed=False):
    __slots__ = ()


class i8(Int, bits=8, signed=True):
    __slots__ = ()


class u16(Int, bits=16, signed=False):
    __slots__ = ()


class i16(Int, bits=16, signed=True):
    __slots__ = ()


class u32(Int, bits=32, signed=False):
    __slots__ = ()


class i32(Int, bits=32, signed=True):
    __slots__ = ()


class u64(Int, bits=64, signed=False):
    __slots__ = ()


class i64(Int, bits=64, signed=True):
    __slots__ = ()


UNSIGNED: dict[int, type[Int]] = {8: u8, 16: u16, 32: u32, 64: u64}
SIGNED: dict[int, type[Int]] = {8: i8, 16: i16, 32: i32, 64: i64}


def select(condition: Bool, if_true: V | float, if_false: V | float) -> V:
    """At least one of the two choices must be an IR value."""
    typed = if_true if isinstance(if_true, Value) else if_false
    if not isinstance(typed, Value):
        raise TypeError("select cannot tell the type of two Python numbers.")
    a, b = typed.of(if_true), typed.of(if_false)
    width = max(condition.width, a.width, b.width)
    return typed.emitted(f"select {condition}, {a.splat(width)}, {b.splat(width)}", width)


def concatenate(parts: Sequence[V]) -> V:
    """One vector from scalars, or from vectors of one width."""
    if len(parts) == 1:
        return parts[0]
    if parts[0].width == 1:
        vector = parts[0].named("poison", len(parts))
        for index, part in enumerate(parts):
            vector = vector.replace(index, part)
        return vector
    half = (len(parts) + 1) // 2
    low, high = concatenate(parts[:half]), concatenate(parts[half:])
    total = low.width + high.width
    if high.width < low.width:
        high = high.shuffle([index % high.width for index in range(low.width)])
    return low.shuffle(range(total), high)


def call_text(name: str, result_type: str, arguments: Sequence[Value]) -> str:
    """The text of a call to an intrinsic or an outside function, which is declared on first use."""
    declarations = body().declarations
    if name not in declarations:
        types = ", ".join(argument.type_text(argument.width) for argument in arguments)
        declarations[name] = f"declare {result_type} @{name}({types})"
    return f"call {result_type} @{name}({', '.join(map(str, arguments))})"


def call(name: str, returns: type[V], *arguments: Value, width: int = 1) -> V:
    return returns.emitted(call_text(name, returns.type_text(width), arguments), width)


def inline_assembly(text: str, constraints: str, returns: type[V], *arguments: Value) -> V:
    """An instruction that LLVM has no other name for. It depends on its arguments alone."""
    listed = ", ".join(map(str, arguments))
    return returns.emitted(
        f'call {returns.element} asm "{text}", "{constraints}"({listed}) memory(none) willreturn'
    )


def call_void(name: str, *arguments: Value) -> None:
    emit(call_text(name, "void", arguments))


def call_many(name: str, returns: type[V], count: int, *arguments: Value) -> list[V]:
    """A call that returns `count` scalars."""
    result_type = "{" + ", ".join([returns.element] * count) + "}"
    result = assign(call_text(name, result_type, arguments))
    return [returns.emitted(f"extractvalue {result_type} {result}, {index}") for index in range(count)]
