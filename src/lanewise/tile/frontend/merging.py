"""Python variables where paths meet.

A variable that differs between paths goes through stack slots, which LLVM turns into phi nodes. That happens
only when it is read, so one that is never read again may hold anything, and an error names the read.
"""

import contextlib
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.tile import registers, trace, values
from lanewise.tile.values import Value

# Merges of merges are made by recursion, so a longer chain is made at once.
_LONGEST_CHAIN = 16


@runtime_checkable
class Composite(Protocol):
    """An object of the language, such as a pointer, that run-time control flow may choose."""

    def _split(self) -> tuple[object, tuple[Any, ...]]:
        """What must be the same on every path, and what may differ."""

    def _rebuilt(self, parts: Sequence[Any]) -> Any: ...


class Deferred:
    def resolve(self) -> Any:
        raise NotImplementedError


def read(value: Any) -> Any:
    return value.resolve() if isinstance(value, Deferred) else value


class Unset(Deferred):
    def __init__(self, name: str) -> None:
        self.name = name

    def resolve(self) -> Any:
        raise UsageError(f"`{self.name}` has no value yet.")


class Arrival(NamedTuple):
    stores: ir.Fragment
    variables: Mapping[str, Any]


class Join:
    """A point that several paths may reach."""

    def __init__(self, names: Sequence[str], construct: str) -> None:
        self.names, self.construct = names, construct
        self.arrivals: list[Arrival] = []
        self._jumps: list[ir.Fragment] = []

    def arrive(self, variables: Mapping[str, Any]) -> None:
        """End the present path here."""
        self.arrivals.append(Arrival(ir.Fragment().place(), variables))
        self._jumps.append(ir.Fragment().place())

    def place(self) -> dict[str, Any] | None:
        """Go on from the join, with these variables. None if no path reaches it."""
        if not self.arrivals:
            return None
        if len(self.arrivals) == 1 and trace.current().cursor.lines[-1] is self._jumps[0]:
            return dict(self.arrivals[0].variables)
        label = ir.Label()
        self.jump_to(label)
        label.place()
        loads, merged = ir.Fragment().place(), {}
        for name in self.names:
            first, *others = (arrival.variables[name] for arrival in self.arrivals)
            merged[name] = first if all(other is first for other in others) else Merged(name, self, loads)
        return merged

    def jump_to(self, label: ir.Label) -> None:
        for fragment in self._jumps:
            with fragment.extend():
                ir.jump(label)


class Header(Join):
    """The top of a run-time loop. Its later arrivals are not known when its variables are first read."""

    def open(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        self.arrive(variables)
        self._label = ir.Label()
        self._label.place()
        loads = ir.Fragment().place()
        self._carried = {name: Merged(name, self, loads, complete=False) for name in self.names}
        return dict(self._carried)

    def close(self) -> None:
        self.jump_to(self._label)
        for variable in self._carried.values():
            variable.complete()


class Merged(Deferred):
    def __init__(self, name: str, join: Join, loads: ir.Fragment, complete: bool = True) -> None:
        self._name, self._join, self._loads, self._complete = name, join, loads, complete
        self._slots: _Slots | None = None
        self._failure: UsageError | None = None
        earlier = [each for each in self.candidates() if isinstance(each, Merged) and each._slots is None]
        self._depth: int = 1 + max((each._depth for each in earlier), default=0)
        if self._depth > _LONGEST_CHAIN and complete:
            with contextlib.suppress(UsageError):
                self.resolve()

    def candidates(self) -> list[Any]:
        """The Python objects that reading it may give."""
        if self._failure is not None:
            return []
        if self._slots is not None:
            return [self._value]
        return [arrival.variables[self._name] for arrival in self._join.arrivals]

    def _incoming(self, arrival: Arrival) -> Any:
        value = arrival.variables[self._name]
        if isinstance(value, Unset):
            raise UsageError(
                f"`{self._name}` is not set on every path through {self._join.construct}. "
                "Give it a value before that."
            )
        return read(value)

    def resolve(self) -> Any:
        if self._failure is not None:
            raise self._failure.with_traceback(None)
        try:
            return self._resolve()
        except UsageError as error:
            self._failure = error
            raise

    def _resolve(self) -> Any:
        if self._slots is None:
            arrivals = self._join.arrivals
            is_loop = isinstance(self._join, Header)
            # A loop's later values may depend on this one, so its first value alone sets the type.
            known = [self._incoming(arrival) for arrival in (arrivals[:1] if is_loop else arrivals)]
            if self._slots is None:
                self._slots = self._explained(_Slots, known, is_loop)
                with self._loads.extend():
                    self._value = self._slots.load()
                self._fill(arrivals if self._complete else arrivals[:1])
        return self._value

    def complete(self) -> None:
        self._complete = True
        if self._slots is not None:
            self._fill(self._join.arrivals[1:])

    def _fill(self, arrivals: Sequence[Arrival]) -> None:
        assert self._slots is not None
        for arrival in arrivals:
            value = self._incoming(arrival)
            with arrival.stores.extend():
                self._explained(self._slots.store, value)

    def _explained(self, function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except UsageError as error:
            subject = f"`{self._name}`" if self._name else "The result"
            raise UsageError(
                f"{subject} differs between the paths through {self._join.construct}. {error}"
            ) from None


def _split(value: Any) -> tuple[object, tuple[Any, ...]] | None:
    if isinstance(value, tuple | list):
        return (type(value), len(value)), tuple(value)
    if type(value) is dict:
        return tuple(value), tuple(value.values())
    return value._split() if isinstance(value, Composite) and not isinstance(value, type) else None


def _held(container: Any) -> tuple[Any, ...]:
    return (*container, *container.values()) if isinstance(container, dict) else tuple(container)


def _frozen(value: Any) -> Any:
    """A merge copies a list or a dict, so a later change to either would not reach the other."""
    if isinstance(value, list | dict):
        trace.current().chosen.append((value, _held(value)))
    return value


def check_chosen() -> None:
    for container, before in trace.current().chosen:
        now = _held(container)
        if len(now) != len(before) or not all(map(operator.is_, now, before)):
            kind = type(container).__name__
            raise UsageError(
                f"A {kind} that run-time control flow has chosen cannot change. Change a copy: {kind}(...)."
            )


def _same(a: Any, b: Any) -> bool:
    plain = isinstance(a, int | float | str | bytes)
    return a is b or (plain and type(a) is type(b) and repr(a) == repr(b))


class _Slots:
    """Room for any of `samples`. With `may_change`, also for other numbers in the same places."""

    def __init__(self, samples: Sequence[Any], may_change: bool) -> None:
        self._sample = first = samples[0]
        self._parts: list[_Slots] | None = None
        self._variables: list[ir.Variable[Any]] = []
        self._is_fixed = not may_change and all(_same(first, other) for other in samples)
        if self._is_fixed:
            return
        if all(map(values.is_number, samples)):
            dtype = values.common_type(samples, "A variable")
            vectors = [sample for sample in samples if isinstance(sample, Value)]
            with ir.Fragment().extend():  # Only the shape is wanted, so this code is placed nowhere.
                self._sample = values.coerce(max(vectors, key=len), dtype) if vectors else dtype(0)
                pieces = values.vectors_of(self._sample)
                self._kind = type(pieces[0])
                self._variables = [ir.Variable(registers.packed(piece)) for piece in pieces]
        elif isinstance(first, ir.Pointer):
            with ir.Fragment().extend():
                self._variables = [ir.Variable(first)]
        elif _split(first) is not None:
            columns = zip(*map(self._parts_of, samples), strict=True)
            self._parts = [_Slots(column, may_change) for column in columns]
        else:
            self._is_fixed = True

    def _parts_of(self, value: Any) -> tuple[Any, ...]:
        split, own = _split(value), _split(self._sample)
        if split is None or own is None or split[0] != own[0]:
            raise self._mismatch(value)
        return split[1]

    def _mismatch(self, value: Any) -> UsageError:
        return UsageError(
            f"It is {self._sample!r} on one, and {value!r} on another. Only numbers, vectors of one length, "
            "memory of one kind, moved layouts, and tuples or lists of those can be chosen at run time."
        )

    def store(self, value: Any) -> None:
        if self._is_fixed:
            if not _same(value, self._sample):
                raise self._mismatch(value)
        elif isinstance(self._sample, ir.Pointer):
            self._variables[0].value = value
        elif self._parts is not None:
            for slots, part in zip(self._parts, self._parts_of(_frozen(value)), strict=True):
                slots.store(part)
        else:
            if not values.is_number(value) or (isinstance(value, Value) and len(value) != len(self._sample)):
                raise self._mismatch(value)
            try:
                typed = values.broadcast(values.coerce(value, type(self._sample)), len(self._sample))
            except UsageError:
                raise UsageError(
                    f"It is {self._sample!r} on one, and {value!r} on another. "
                    "Give it one type from the start, as in total = tile.f32(0)."
                ) from None
            for variable, piece in zip(self._variables, values.vectors_of(typed, self._sample), strict=True):
                variable.value = registers.packed(piece)

    def load(self) -> Any:
        sample = self._sample
        if self._is_fixed:
            return sample
        if isinstance(sample, ir.Pointer):
            return self._variables[0].value
        if self._parts is None:
            return values.join(type(sample), [each.value.view(self._kind) for each in self._variables])
        parts = [slots.load() for slots in self._parts]
        if isinstance(sample, tuple | list):
            return _frozen(getattr(sample, "_make", type(sample))(parts))
        return (
            _frozen(dict(zip(sample, parts, strict=True))) if type(sample) is dict else sample._rebuilt(parts)
        )
