"""What pointers and buffers share: loads, stores and atomics over a layout."""

import contextlib
import numbers
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.ir import text
from lanewise.tile import accesses, registers, values
from lanewise.tile.accesses import Access, Predicate
from lanewise.tile.conversions import BFloat
from lanewise.tile.dtypes import bf16, f16, f32, f64, i32, i64, u32, u64
from lanewise.tile.layouts import Layout
from lanewise.tile.values import Value

T = TypeVar("T")

_ORDERS = {"relaxed": "monotonic", "acquire": "acquire", "release": "release", "acq_rel": "acq_rel"}
_INTEGERS = (i32, u32, i64, u64)
_HALVES: dict[type[Value], type[ir.Value]] = {f16: ir.Half, bf16: BFloat}
# LLVM's name for each operation on signed integers, unsigned ones and floats.
_ATOMICS = {
    "add": ("add", "add", "fadd"),
    "min": ("min", "umin", "fmin"),
    "max": ("max", "umax", "fmax"),
    "and": ("and", "and", None),
    "or": ("or", "or", None),
    "xor": ("xor", "xor", None),
    "exchange": ("xchg", "xchg", "xchg"),
}


def ordering(order: str, *allowed: str) -> str:
    if order not in (allowed or _ORDERS):
        raise UsageError(f"The order here is {' or '.join(allowed or _ORDERS)}, not {order!r}.")
    return _ORDERS[order]


def guarded(enabled: ir.Bool | None, produce: Callable[[], Any], kind: type[ir.Value], width: int) -> Any:
    """What `produce` gives where enabled, and zeros elsewhere."""
    if enabled is None:
        return produce()
    result = ir.Variable(registers.packed(kind(0).splat(width)))
    with ir.when(enabled):
        result.value = registers.packed(produce())
    return result.value.view(kind)


class Memory(Generic[T]):
    """`at` is a layout, or an offset in elements. `vec` elements move in one access.

    `where` is a truth value, a vector of them, or a function of an element's place in the tile.
    Where it is false, a load gives zero and nothing is written.
    """

    dtype: Any
    _offsets: type[ir.Int] = ir.i32
    _scope = "agent"
    __iter__ = None

    @property
    def _element(self) -> type[Value]:
        """What is in memory. A pointer is there as its address."""
        return self.dtype if isinstance(self.dtype, type) else u64

    def _plan(self, at: Layout, vec: int, where: Predicate) -> list[Access]:
        accesses.check_width(at, vec, self._element)
        return accesses.plan(at, vec, self._element, where, self._offsets)

    def _read(self, access: Access, kind: type[ir.Value], width: int) -> ir.Value:
        raise NotImplementedError

    def _write(self, access: Access, data: ir.Value) -> None:
        raise NotImplementedError

    def _locate(self, access: Access, size: int) -> tuple[ir.Pointer, ir.Bool | None]:
        """The address, and whether to go there."""
        raise NotImplementedError

    def load(self, at: Any = 0, vec: int = 1, *, where: Predicate = None) -> Any:
        kind = registers.storage(self._element.format)
        carrier = registers.packed(kind(0).splat(values.static(vec, "vec", 1, 128)))
        planned = self._plan(accesses.as_layout(at, vec), vec, where)
        parts = [self._read(access, type(carrier), carrier.width).view(kind) for access in planned]
        return values.join(self._element, parts)

    def _pieces(self, value: Any, at: Layout, vec: int) -> list[Any]:
        data = values.broadcast(values.coerce(value, self._element), len(at))
        return [values.vector_of(data[first : first + vec]) for first in range(0, len(at), vec)]

    def _extent(self, value: Any, at: Any, vec: int) -> Layout:
        """At a plain offset, a vector lies in order."""
        return accesses.as_layout(at, len(value) if isinstance(value, Value) and len(value) > 1 else vec)

    def store(self, value: Any, at: Any = 0, vec: int = 1, *, where: Predicate = None) -> None:
        """A scalar goes to every element."""
        at = self._extent(value, at, vec)
        for access, piece in zip(self._plan(at, vec, where), self._pieces(value, at, vec), strict=True):
            self._write(access, registers.packed(piece))

    def _index(self, index: Any) -> Any:
        if isinstance(index, slice | tuple) or (isinstance(index, numbers.Integral) and int(index) < 0):
            raise UsageError(
                f"Memory is flat and has no end to count from, so [{index}] means nothing. "
                "Use one offset, or load and store with a layout."
            )
        return index

    def __getitem__(self, index: Any) -> T:
        return self.load(self._index(index))  # type: ignore[no-any-return]

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(value, Value) and not isinstance(index, Layout):
            values.scalar_of(value, "What is assigned to one element")
        self.store(value, self._index(index))

    def _atomically(
        self, at: Layout, vec: int, where: Predicate, emit: Callable[[int, ir.Pointer], Any]
    ) -> Any:
        dtype, results = self._element, []
        for number, access in enumerate(self._plan(at, vec, where)):
            address, enabled = self._locate(access, vec * dtype.format.bits // 8)
            kind = registers.storage(dtype.format)
            results.append(guarded(enabled, lambda: emit(number, address), kind, vec))  # noqa: B023
        return values.join(dtype, results)

    def _check_atomic(self, what: str, *dtypes: type[Value]) -> None:
        if self._element not in dtypes:
            names = ", ".join(dtype.__name__ for dtype in dtypes)
            raise UsageError(f"{what} takes {names}, not {self._element.__name__}.")

    def _tail(self, order: str, vec: int = 1) -> str:
        return f'syncscope("{self._scope}") {order}, align {vec * self._element.format.bits // 8}'

    def atomic(
        self,
        operation: str,
        value: Any,
        at: Any = 0,
        vec: int = 1,
        *,
        where: Predicate = None,
        order: str = "relaxed",
    ) -> Any:
        """add, min, max, and, or, xor or exchange. Returns the old values. f16 and bf16 may add in pairs."""
        if operation not in _ATOMICS:
            raise UsageError(f"There is no atomic {operation!r}. There are {', '.join(_ATOMICS)}.")
        dtype = self._element
        name = _ATOMICS[operation][(not dtype.format.signed) if dtype.format.is_integer else 2]
        floats = (f32, f64) * bool(_ATOMICS[operation][2]) + tuple(_HALVES) * (operation == "add")
        self._check_atomic(f"An atomic {operation}", *_INTEGERS, *floats)
        if vec != 1 and (dtype not in _HALVES or vec != 2):
            raise UsageError(f"An atomic takes vec=1, or vec=2 for f16 and bf16, not vec={vec}.")
        at = self._extent(value, at, vec)
        pieces, tail = self._pieces(value, at, vec), self._tail(ordering(order), vec)

        def update(number: int, address: ir.Pointer) -> Any:
            data = pieces[number].view(_HALVES.get(dtype, type(pieces[number])))
            # As with hipMalloc's memory. Without this promise, most of them become a compare-and-swap loop.
            line = f"atomicrmw {name} {address}, {data} {tail}, !amdgpu.no.fine.grained.memory !{{}}"
            return data.emitted(line, vec).view(type(pieces[number]))

        return self._atomically(at, vec, where, update)

    def atomic_add(
        self, value: Any, at: Any = 0, vec: int = 1, *, where: Predicate = None, order: str = "relaxed"
    ) -> Any:
        return self.atomic("add", value, at, vec, where=where, order=order)

    def atomic_compare_exchange(self, expected: Any, new: Any, at: Any = 0, *, order: str = "relaxed") -> Any:
        """Returns the old value, which equals `expected` if `new` was written."""
        self._check_atomic("atomic_compare_exchange", *_INTEGERS)
        at = accesses.as_layout(at, 1)
        olds, news = self._pieces(expected, at, 1), self._pieces(new, at, 1)
        tail = self._tail(f"{ordering(order)} {'acquire' if order.startswith('acq') else 'monotonic'}")

        def exchange(number: int, address: ir.Pointer) -> Any:
            pair = text.assign(f"cmpxchg {address}, {olds[number]}, {news[number]} {tail}")
            return news[number].emitted(f"extractvalue {{{news[number].element}, i1}} {pair}, 0")

        return self._atomically(at, 1, None, exchange)

    def atomic_load(self, at: Any = 0, *, order: str = "relaxed") -> Any:
        self._check_atomic("atomic_load", *_INTEGERS, f32, f64)
        kind, tail = (
            registers.storage(self._element.format),
            self._tail(ordering(order, "relaxed", "acquire")),
        )
        return self._atomically(
            accesses.as_layout(at, 1),
            1,
            None,
            lambda _, address: kind.emitted(f"load atomic {kind.element}, {address} {tail}"),
        )

    def atomic_store(self, value: Any, at: Any = 0, *, order: str = "relaxed") -> None:
        self._check_atomic("atomic_store", *_INTEGERS, f32, f64)
        at, tail = self._extent(value, at, 1), self._tail(ordering(order, "relaxed", "release"))
        for access, piece in zip(self._plan(at, 1, None), self._pieces(value, at, 1), strict=True):
            address, enabled = self._locate(access, piece.bits // 8)
            with only_if(enabled):
                text.emit(f"store atomic {piece}, {address} {tail}")


def only_if(enabled: ir.Bool | None) -> contextlib.AbstractContextManager[Any]:
    return contextlib.nullcontext() if enabled is None else ir.when(enabled)


def require_lds(memory: object, what: str) -> None:
    if not isinstance(getattr(memory, "_address", None), ir.SharedPointer):
        raise UsageError(f"{what} must be LDS, as tile.smem gives, not {memory!r}.")
