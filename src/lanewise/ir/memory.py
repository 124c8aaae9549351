"""Pointers, variables, and structures that Python and emitted code share."""

from collections.abc import Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

from lanewise.ir.floats import Float
from lanewise.ir.text import assign, body, emit
from lanewise.ir.values import Bool, Int, Value, i64, u64

V = TypeVar("V", bound=Value)
IntT = TypeVar("IntT", bound=Int)


class Pointer(Value):
    """A scalar address. Offsets are in bytes. Accesses may be unaligned unless `align` is given."""

    __slots__ = ()
    element, bits = "ptr", 64

    @classmethod
    def _literal(cls, number: Any) -> str:
        return f"inttoptr (i64 {number} to {cls.element})"

    @classmethod
    def at(cls, address: Int) -> Self:
        return address._cast("inttoptr", cls)

    @property
    def address(self) -> u64:
        return self._cast("ptrtoint", u64)

    def __add__(self, offset: Int | int) -> Self:
        distance = offset.to(i64) if isinstance(offset, Int) else i64(offset)
        return self.emitted(f"getelementptr i8, {self}, {distance}")

    def load(self, kind: type[V], width: int = 1, *, align: int = 1, volatile: bool = False) -> V:
        operation = "load volatile" if volatile else "load"
        return kind.emitted(f"{operation} {kind.type_text(width)}, {self}, align {align}", width)

    def store(self, value: Value, *, align: int = 1, volatile: bool = False) -> None:
        emit(f"{'store volatile' if volatile else 'store'} {value}, {self}, align {align}")

    def atomic(self, operation: str, value: V) -> V:
        """LLVM's `atomicrmw`, which orders no other access. Returns the old value."""
        return value.emitted(f"atomicrmw {operation} {self}, {value} monotonic")

    def compare_exchange(self, expected: IntT, new: IntT) -> IntT:
        """Returns the old value."""
        pair = assign(f"cmpxchg {self}, {expected}, {new} monotonic monotonic")
        return new.emitted(f"extractvalue {{{new.element}, i1}} {pair}, 0")

    def call(self, returns: type[V], *arguments: Value) -> V:
        return returns.emitted(f"call {returns.element} {self.ref}({', '.join(map(str, arguments))})")


class GlobalPointer(Pointer):
    """To a GPU's global memory."""

    __slots__ = ()
    element = "ptr addrspace(1)"


class SharedPointer(Pointer):
    """To the memory that a GPU's block of threads shares."""

    __slots__ = ()
    element = "ptr addrspace(3)"

    @classmethod
    def dynamic(cls) -> Self:
        """The part whose size is given at launch."""
        body().declarations["shared"] = "@shared = external addrspace(3) global [0 x i8], align 16"
        return cls.named("@shared")


def fence() -> None:
    emit("fence seq_cst")


def stack(size_bytes: int) -> Pointer:
    """Uninitialised memory that lasts until the function returns, aligned for any vector."""
    return _allocate(f"[{size_bytes} x i8], align 64")


def table(kind: type[Value], numbers: Sequence[float]) -> Pointer:
    """A constant array."""
    declarations = body().declarations
    name = f"table.{len(declarations)}"
    elements = ", ".join(str(kind(number)) for number in numbers)
    declarations[name] = (
        f"@{name} = private constant [{len(numbers)} x {kind.element}] [{elements}], align 64"
    )
    return Pointer.named("@" + name)


def _allocate(type_text: str) -> Pointer:
    function = body()
    name = "%" + function.fresh_name()
    function.allocations.append(f"{name} = alloca {type_text}")
    return Pointer.named(name)


class Variable(Generic[V]):
    """A value that can change in a branch or a loop. It ends up in a register."""

    def __init__(self, initial: V) -> None:
        self._kind, self._width = type(initial), initial.width
        self._place = _allocate(initial.type_text(initial.width))
        self.value = initial

    @property
    def value(self) -> V:
        return self._kind.emitted(f"load {self._kind.type_text(self._width)}, {self._place}", self._width)

    @value.setter
    def value(self, new: V | float) -> None:
        emit(f"store {self._kind.of(new).splat(self._width)}, {self._place}")


class Struct:
    """Fields in memory. Emitted code reads and assigns them; Python sees them through `dtype`."""

    dtype: ClassVar[np.dtype[np.void]]

    def __init_subclass__(cls) -> None:
        members = {name: member for name, member in vars(cls).items() if isinstance(member, _Member)}
        cls.dtype = np.dtype([(name, member.dtype) for name, member in members.items()], align=True)
        for name, member in members.items():
            member.offset = cast(Any, cls.dtype.fields)[name][1]

    def __init__(self, pointer: Pointer) -> None:
        self.pointer = pointer

    @classmethod
    def make(cls, **fields: object) -> NDArray[np.void]:
        """One in Python's memory. Fields that are not given are zero."""
        values = tuple(fields.pop(name, 0) for name in cls.dtype.names or ())
        assert not fields, f"{cls.__name__} has no {list(fields)}."
        return np.array(values, cls.dtype)

    @classmethod
    def element(cls, array: Pointer, index: Int | int) -> Self:
        return cls(array + (index.to(i64) if isinstance(index, Int) else index) * cls.dtype.itemsize)


class _Member:
    dtype: np.dtype[Any]
    offset: int


def numpy_dtype(kind: type[Value]) -> np.dtype[Any]:
    if kind is Bool:
        raise TypeError("A Bool has no size in memory. Use u8.")
    letter = "f" if issubclass(kind, Float) else "i" if issubclass(kind, Int) and kind.signed else "u"
    return np.dtype(f"{letter}{kind.bits // 8}")


class Field(_Member, Generic[V]):
    def __init__(self, kind: type[V], *, volatile: bool = False) -> None:
        """`volatile` is for a field that another thread changes."""
        self._kind, self._volatile = kind, volatile
        self.dtype = numpy_dtype(kind)

    @overload
    def __get__(self, struct: None, owner: type) -> Self: ...
    @overload
    def __get__(self, struct: Struct, owner: type) -> V: ...
    def __get__(self, struct: Struct | None, owner: type) -> V | Self:
        if struct is None:
            return self
        place = struct.pointer + self.offset
        return place.load(self._kind, align=self.dtype.itemsize, volatile=self._volatile)

    def __set__(self, struct: Struct, value: V | int) -> None:
        place = struct.pointer + self.offset
        place.store(self._kind.of(value), align=self.dtype.itemsize, volatile=self._volatile)


class Array(_Member):
    """A member that reads as the pointer to its first element."""

    def __init__(self, kind: type[Value] | type[Struct], count: int) -> None:
        self.dtype = np.dtype((kind.dtype if issubclass(kind, Struct) else numpy_dtype(kind), (count,)))

    def __get__(self, struct: Struct, owner: type) -> Pointer:
        return struct.pointer + self.offset
