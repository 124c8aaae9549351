"""A load or store of a whole layout, as the vector accesses that make it up."""

import functools
from collections.abc import Callable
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


def plan(at: Layout, vec: int, dtype: type[Value], where: Predicate, kind: type[ir.Int]) -> list[Access]:
    """One access for each `vec` registers, with offsets of type `kind`."""

    def number(value: Any) -> ir.Int:
        integer = values.integer_of(value, "An offset")
        if integer.bits > kind.bits:
            raise UsageError(
                "Offsets into gmem and LDS have 32 bits. Use tile.cast, or move the pointer instead."
            )
        return integer.to(kind)

    @functools.cache
    def term(axis: int, step: int) -> ir.Int:
        return number(step) * number(at.stride[axis])

    def offset(point: tuple[Any, ...]) -> ir.Int:
        if (known := known_offset(point, at.stride)) is not None:
            return number(known)
        terms = [
            number(place) * number(at.stride[axis]) if isinstance(place, Value) else term(axis, place)
            for axis, place in enumerate(point)
            if isinstance(place, Value) or place
        ]
        return sum(terms[1:], terms[0])

    steps = list(at._steps())
    strides = [stride for stride in at.stride if not isinstance(stride, Value) and stride != 1]
    knowns = [at.base, known_offset(at.origin, at.stride), *strides]
    knowns += [known_offset(step, at.stride) for step in steps[::vec]]
    is_aligned = not any(known % vec for known in knowns if isinstance(known, int))
    if dtype.format.bits < 8 and isinstance(at.base, int) and at.base * dtype.format.bits % 8:
        raise UsageError(f"The offset {at.base} into {dtype.__name__} splits a byte.")
    with trace.one_trap():
        start = in_bytes(offset(at.origin), dtype) + in_bytes(number(at.base), dtype)
        return [
            Access(start + in_bytes(offset(step), dtype), enabled, is_aligned)
            for step, enabled in zip(steps[::vec], truths(where, at, vec), strict=True)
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
                trace.trap_if(enabled ^ ask(first + vec - 1), reason)
    return answers
