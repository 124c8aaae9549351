"""A load or store of a whole layout, as the vector accesses that make it up."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.tile import trace, values
from lanewise.tile.frontend import control
from lanewise.tile.layouts import Layout, layout
from lanewise.tile.values import Value

ACCESS_BYTES = (1, 2, 4, 8, 12, 16)
Predicate = Callable[..., Any] | Value | bool | None


class Access(NamedTuple):
    offset: ir.Int
    """In bytes."""
    enabled: ir.Bool | None
    is_aligned: bool
    """Whether all that is known of the offset is a multiple of the access's size."""


def as_layout(at: Any, vec: int) -> Layout:
    """A plain offset stands for the `vec` elements from there on."""
    if isinstance(at, Layout):
        return at
    values.integer_of(at, "Unless it is a layout, the offset")
    return layout(values.static(vec, "vec", 1, 128)).at(at)


def known_offset(step: tuple[Any, ...], stride: tuple[Any, ...]) -> int | None:
    terms = [(a, b) for a, b in zip(step, stride, strict=True) if isinstance(a, Value) or a != 0]
    return None if any(isinstance(x, Value) for term in terms for x in term) else sum(a * b for a, b in terms)


def _is_contiguous(at: Layout, vec: int) -> bool:
    """Whether each `vec` registers are neighbours in memory."""
    run = 1
    for hole in reversed(at.holes):
        if run % vec == 0:
            break
        if hole.size > 1 and known_offset((hole.step,), (at.stride[hole.axis],)) != run:
            return False
        run *= hole.size
    return run % vec == 0


def check_width(at: Layout, vec: int, dtype: type[Value], sizes: tuple[int, ...] = ACCESS_BYTES) -> None:
    count, bits = len(at), dtype.format.bits
    values.static(vec, "vec", 1)
    widths = [8 * size // bits for size in sizes if 8 * size % bits == 0]
    working = [width for width in widths if _is_contiguous(at, width)]
    if vec in working:
        return
    if vec not in widths:
        problem = f"is {vec * bits / 8:g} bytes of {dtype.__name__}, and this access moves {_listed(sizes)}"
    elif count % vec:
        problem = f"does not divide the {count} elements that a thread holds"
    else:
        problem = (
            "needs that many of a thread's elements side by side, along an axis whose stride is the number 1"
        )
    remedy = (
        f"Use vec={_listed(working)}."
        if working
        else "Give each thread a longer run of neighbouring elements."
    )
    raise UsageError(f"vec={vec} {problem}. {remedy}")


def _listed(numbers: Any) -> str:
    *others, last = map(str, numbers)
    return f"{', '.join(others)} or {last}" if others else last


def in_bytes(offset: ir.Int, dtype: type[Value]) -> ir.Int:
    bits = dtype.format.bits
    if bits % 8 == 0:
        return offset * (bits // 8)
    per_group = 8 // (bits & -bits)
    if trace.current().checked:
        reason = f"an offset into {dtype.__name__} is no multiple of {per_group}, so it splits a byte"
        trace.trap_if(offset & per_group - 1 != 0, reason)
    return (offset >> per_group.bit_length() - 1) * (bits * per_group // 8)


def _number(value: Any, kind: type[ir.Int]) -> ir.Int:
    integer = values.integer_of(value, "An offset")
    if integer.bits > kind.bits:
        raise UsageError(
            "Offsets into gmem and LDS have 32 bits. Use tile.cast, or move the pointer instead."
        )
    return integer.to(kind)


def offset_of(point: Sequence[Any], stride: Sequence[Any], kind: type[ir.Int], width: type[ir.Int]) -> ir.Int:
    """In elements, computed in `width` from numbers that fit `kind`."""
    pairs = [(a, b) for a, b in zip(point, stride, strict=True) if isinstance(a, Value) or a != 0]
    known = sum(known_offset((a,), (b,)) or 0 for a, b in pairs)
    terms = [
        _number(a, kind).to(width) * _number(b, kind).to(width)
        for a, b in pairs
        if isinstance(a, Value) or isinstance(b, Value)
    ]
    terms += [_number(known, kind).to(width)] * (known != 0 or not terms)
    return sum(terms[1:], terms[0])


def terms(at: Layout, vec: int) -> list[ir.Int]:
    """Counts of elements, such that each access's offset is a sum of some."""
    points = [at.origin, *list(at._steps())[::vec]]
    distinct = {(axis, _identity(place)): (place, axis) for each in points for axis, place in enumerate(each)}
    pairs = [(at.base, 1), *((place, at.stride[axis]) for place, axis in distinct.values())]
    known = [known_offset((a,), (b,)) for a, b in pairs]
    unknown = [pair for pair, term in zip(pairs, known, strict=True) if term is None]
    return [
        ir.i32(math.gcd(*filter(None, known)) % vec),
        *(offset_of((a,), (b,), ir.i32, ir.i32) for a, b in unknown),
    ]


def _identity(place: Any) -> object:
    """A run-time value has no hash."""
    return (id(place),) if isinstance(place, Value) else place


def plan(
    at: Layout,
    vec: int,
    dtype: type[Value],
    where: Predicate,
    kind: type[ir.Int],
    start: ir.Int | None = None,
) -> list[Access]:
    """One access for each `vec` registers, with offsets of type `kind`. `start` replaces the first's."""
    steps = list(at._steps())[::vec]
    strides = [stride for stride in at.stride if not isinstance(stride, Value) and stride != 1]
    knowns = [at.base, known_offset(at.origin, at.stride), *strides]
    knowns += [known_offset(step, at.stride) for step in steps]
    is_aligned = not any(known % vec for known in knowns if isinstance(known, int))
    if dtype.format.bits < 8 and isinstance(at.base, int) and at.base * dtype.format.bits % 8:
        raise UsageError(f"The offset {at.base} into {dtype.__name__} splits a byte.")

    def bytes_to(point: Sequence[Any]) -> ir.Int:
        return in_bytes(offset_of(point, at.stride, kind, kind), dtype)

    # Accesses that differ by a constant share the rest, and the constant goes into the instruction.
    shared: dict[tuple[Any, ...], ir.Int] = {}

    def offset(first: ir.Int, step: tuple[Any, ...]) -> ir.Int:
        terms = [known_offset((a,), (b,)) for a, b in zip(step, at.stride, strict=True)]
        rest = tuple(place if term is None else 0 for place, term in zip(step, terms, strict=True))
        key = tuple(map(_identity, rest))
        if key not in shared:
            shared[key] = first + bytes_to(rest) if None in terms else first
        known = sum(filter(None, terms))
        return shared[key] + in_bytes(_number(known, kind), dtype) if known else shared[key]

    with trace.one_trap():
        first = bytes_to(at.origin) + in_bytes(_number(at.base, kind), dtype) if start is None else start
        return [
            Access(offset(first, step), enabled, is_aligned)
            for step, enabled in zip(steps, truths(where, at, vec), strict=True)
        ]


def truths(where: Predicate, at: Layout, vec: int = 1) -> list[ir.Bool | None]:
    """What `where` says of each `vec` registers."""
    if where is None:
        return [None] * (len(at) // vec)
    points = at.points() if callable(where) else []

    def ask(register: int) -> ir.Bool:
        answer = where
        if isinstance(where, Value):
            answer = where if len(where) == 1 else values.broadcast(where, len(at))[register]
        elif callable(where):
            answer = control.callee(where)(*points[register])
        if not isinstance(answer, Value | bool | np.bool_):
            raise UsageError(f"`where` must give a truth value, not {answer!r}.")
        truth: ir.Bool = values.scalar_of(values.boolean(answer), "The answer of `where`")
        return truth

    answers: list[ir.Bool | None] = []
    with trace.one_trap():
        for first in range(0, len(at), vec):
            answers.append(enabled := ask(first))
            if vec > 1 and trace.current().checked:
                reason = f"`where` splits a vector of {vec} (use a smaller vec)"
                differences = [enabled ^ ask(first + place) for place in range(1, vec)]
                trace.trap_if(functools.reduce(operator.or_, differences), reason)
    return answers
