"""Pointers to global memory and to LDS. Nothing checks their range at run time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.targets import TARGETS
from lanewise.tile import accesses, registers, trace, values
from lanewise.tile.accesses import Access, Predicate
from lanewise.tile.dtypes import i32, u32, u64
from lanewise.tile.features import FEATURES, features
from lanewise.tile.layouts import Layout
from lanewise.tile.memory import Memory, guarded, only_if, require_lds
from lanewise.tile.values import Value

T = TypeVar("T")
_LDS_ALIGNMENT = 16


@dataclass(frozen=True)
class PointerType:
    """What `Ptr[f16]` is when the program runs."""

    element: Any

    def __repr__(self) -> str:
        return f"Ptr[{getattr(self.element, '__name__', self.element)}]"

    def __call__(self, address: Any) -> "Ptr[Any]":
        """The global memory at an address."""
        number = values.integer_of(address, "An address")
        if number.bits != 64:
            raise UsageError(f"An address has 64 bits, and this is {address!r}.")
        return Ptr(ir.GlobalPointer.at(number), element_type(self.element))


def element_type(name: Any, target: Any = None) -> Any:
    if isinstance(name, PointerType):
        return PointerType(element_type(name.element, target))
    dtype = values.find_dtype(name, target)
    if dtype is values.boolean:
        raise UsageError("A truth value has no size in memory. Use tile.u8.")
    return dtype


class Ptr(Memory[T]):
    """`p + n` moves by elements, `p[i]` is one element, and `load` and `store` take a layout."""

    def __class_getitem__(cls, element: Any) -> PointerType:
        return PointerType(element)

    def __init__(self, address: ir.Pointer, dtype: Any, span: range | None = None) -> None:
        """`span` is the allocation's bytes, counted from the address, where that is known."""
        self._address, self.dtype, self._span = address, dtype, span
        self._in_lds = isinstance(address, ir.SharedPointer)
        self._offsets, self._scope = (ir.i32, "workgroup") if self._in_lds else (ir.i64, "agent")

    def __repr__(self) -> str:
        return f"{PointerType(self.dtype)} to {'LDS' if self._in_lds else 'global memory'}"

    def __bool__(self) -> bool:
        raise UsageError("A pointer has no truth value. To test for None, write `pointer.address != 0`.")

    def __eq__(self, other: object) -> Any:
        raise UsageError("Compare pointers by their `.address`.")

    @property
    def address(self) -> Any:
        """A u64, or a u32 in LDS."""
        if self._in_lds:
            return values.join(u32, [self._address._cast("ptrtoint", ir.u32)])
        return values.join(u64, [self._address.address])

    def _through(self, change: Callable[[Any], Any]) -> "Ptr[T]":
        return self._rebuilt([change(self.address)])

    def _split(self) -> tuple[object, tuple[Any, ...]]:
        return (Ptr, self.dtype, self._in_lds), (self._address,)

    def _rebuilt(self, parts: Sequence[Any]) -> "Ptr[T]":
        (address,) = parts
        return Ptr(
            self._address.at(values.vector_of(address)) if isinstance(address, Value) else address, self.dtype
        )

    def view(self, dtype: Any) -> "Ptr[Any]":
        """The same memory, as elements of another type."""
        return Ptr(self._address, element_type(dtype), self._span)

    def __add__(self, offset: Any) -> "Ptr[T]":
        bits, span = self._element.format.bits, None
        count = values.integer_of(offset, "What is added to a pointer").to(self._offsets)
        if not isinstance(offset, Value):
            if offset * bits % 8:
                raise UsageError(f"The offset {offset} into {self._element.__name__} splits a byte.")
            moved = int(offset) * bits // 8
            span = self._span and range(self._span.start - moved, self._span.stop - moved)
        return Ptr(self._moved(accesses.in_bytes(count, self._element)), self.dtype, span)

    __radd__ = __add__

    def __sub__(self, offset: Any) -> "Ptr[T]":
        count = values.integer_of(offset, "What is taken from a pointer").to(self._offsets)
        if not isinstance(offset, Value):
            return self + -int(offset)
        return Ptr(self._moved(accesses.in_bytes(-count, self._element)), self.dtype)

    def _moved(self, distance: ir.Int) -> ir.Pointer:
        return self._address.emitted(f"getelementptr i8, {self._address}, {distance}")

    def _plan(self, at: Layout, vec: int, where: Predicate) -> list[Access]:
        planned = super()._plan(at, vec, where)
        if self._span is not None and where is None:
            self._check_span(at)
        return planned

    def _check_span(self, at: Layout) -> None:
        """Refuse a layout that is known to be larger than the allocation, or to lie outside it."""
        assert self._span is not None
        steps = [step for each in at._steps() if (step := accesses.known_offset(each, at.stride)) is not None]
        bits, origin = self._element.format.bits, accesses.known_offset(at.origin, at.stride)
        first, stop = (8 * end // bits for end in (self._span.start, self._span.stop))
        if origin is not None and not isinstance(at.base, Value):
            fits = first <= origin + at.base + min(steps) and origin + at.base + max(steps) < stop
        else:
            fits = max(steps) - min(steps) < stop - first
        if not fits:
            raise UsageError(
                f"This access reaches outside its {stop - first} elements of LDS. Allocate more."
            )

    def _alignment(self, access: Access, data: ir.Value) -> int:
        # LLVM splits an LDS access that it cannot see is aligned. The chip takes it either way.
        size = data.bits * data.width // 8
        is_aligned = access.is_aligned and (self._span is None or self._span.start % size == 0)
        return size & -size if self._in_lds and is_aligned else max(self._element.format.bits // 8, 1)

    def _locate(self, access: Access, size: int) -> tuple[ir.Pointer, ir.Bool | None]:
        return self._moved(access.offset), access.enabled

    def _read(self, access: Access, kind: type[ir.Value], width: int) -> ir.Value:
        place, align = self._moved(access.offset), self._alignment(access, kind.named("", width))
        return guarded(access.enabled, lambda: place.load(kind, width, align=align), kind, width)  # type: ignore[no-any-return]

    def _write(self, access: Access, data: ir.Value) -> None:
        with only_if(access.enabled):
            self._moved(access.offset).store(data, align=self._alignment(access, data))

    def load(self, at: Any = 0, vec: int = 1, *, where: Predicate = None) -> Any:
        loaded = super().load(at, vec, where=where)
        return self.dtype(loaded) if isinstance(self.dtype, PointerType) else loaded

    def store(self, value: Any, at: Any = 0, vec: int = 1, *, where: Predicate = None) -> None:
        if isinstance(value, Ptr) and PointerType(value.dtype) == self.dtype and not value._in_lds:
            value = value.address
        super().store(value, at, vec, where=where)

    def tr_load(self, at: Any, *, where: Predicate = None) -> Any:
        """Load from LDS with the instruction that transposes across lanes.

        With a layout, the result is that of `load`, for a tile whose neighbours in memory go to neighbouring
        lanes. A plain offset is the address that this lane gives to the instruction.
        """
        from lanewise.tile import waves

        require_lds(self, "The source of tr_load")
        dtype, bits = self._element, self._element.format.bits
        transpose = features().transposes.get(bits)
        if transpose is None:
            others = " and ".join(str(target) for target in TARGETS if bits in FEATURES[target].transposes)
            raise UsageError(
                f"{trace.target()} has no transposing load of {dtype.__name__}"
                f"{f'; {others} can do it' if others else ''}. Use load, which takes the same layout."
            )
        count, lanes = transpose.elements, transpose.lanes
        if isinstance(at, Layout):
            sources = _transposed(at, count, lanes, waves.lane_id() % lanes)
        else:
            at = sources = accesses.as_layout(at, count)
        waves.require_whole_wave("tr_load")
        # Each element has a predicate of its own, since every lane must load for the others.
        planned = accesses.plan(sources, count, dtype, None, ir.i32)
        addresses = [self._moved(access.offset) for access in planned]
        kind, width = (ir.u16, count) if bits == 16 else (ir.u32, count * bits // 32)
        words = [trace.intrinsic(transpose.intrinsic, kind, address, width=width) for address in addresses]
        loaded = values.join(dtype, [word.view(registers.storage(dtype.format)) for word in words])
        if where is None:
            return loaded
        mask = values.join(values.boolean, [each for each in accesses.truths(where, at) if each is not None])
        return values.elementwise(lambda keep, data: ir.select(keep, data, 0), [mask, loaded], dtype)


def _transposed(at: Layout, count: int, lanes: int, lane: i32) -> Layout:
    """A layout whose every `count`-th point is the address that a lane gives, so that the wave gets `at`."""
    axis, steps = at.lane_axis, list(at._steps())
    if axis is None or isinstance(at.stride[axis], Value) or at.stride[axis] != 1:
        raise UsageError(
            "tr_load needs a layout in which 16 neighbouring lanes hold neighbours in memory, "
            "such as mma.partition_b(stride=(1, n)). Otherwise use load."
        )
    along = at.holes[-1].axis if at.holes else axis
    expected = [
        tuple(place + j * (a == along) for a, place in enumerate(step))
        for step in steps[::count]
        for j in range(count)
    ]
    if along == axis or expected != steps:
        raise UsageError(
            f"tr_load needs each lane to hold runs of {count} along the other axis. Otherwise use load."
        )
    origin = list(at.origin)
    origin[axis] += lane * count % lanes - lane
    origin[along] += lane * count // lanes
    return replace(at, origin=tuple(origin))


def smem(dtype: Any, size: int) -> Ptr[Any]:
    """New LDS for `size` elements, shared by the workgroup, uninitialised, and aligned to 16 bytes."""
    state, element = trace.current(), element_type(dtype)
    bits = 64 if isinstance(element, PointerType) else element.format.bits
    size_bytes = -(-values.static(size, "The size of LDS", 1) * bits // 8)
    taken = state.lds_bytes + -state.lds_bytes % _LDS_ALIGNMENT
    if taken + size_bytes > state.target.lds_bytes:
        room = state.target.lds_bytes - taken
        larger = " or ".join(str(target) for target in TARGETS if target.lds_bytes >= taken + size_bytes)
        raise UsageError(
            f"This needs {size_bytes} bytes of LDS, and {state.target} has {room} of its "
            f"{state.target.lds_bytes} left. Use at most {8 * room // bits} elements"
            f"{f', or compile for {larger}' if larger else ''}."
        )
    state.lds_bytes = taken + size_bytes
    name = f"@lds.{taken}"
    state.declarations[name] = f"{name} = internal addrspace(3) global [{size_bytes} x i8] undef, align 16"
    return Ptr(ir.SharedPointer.named(name), element, range(size_bytes))
