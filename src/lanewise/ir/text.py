"""Where emitted IR goes: the function under construction, and the place in it.

IR is kept as text, which is several times faster to build than llvmlite's object model. Code is in
SSA form without phi nodes (a `Variable` crosses blocks), so a piece of it can be moved as plain lines.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Machine:
    """What the code is for."""

    triple: str
    cpu: str
    features: str
    vector_bytes: int
    """The size of a vector register."""
    vector_registers: int
    native_half: bool
    """Whether f32 converts to and from f16 in one instruction."""


class Fragment:
    """Code that is written at one time and placed at another, or added to after it is placed."""

    __slots__ = ("lines",)

    def __init__(self) -> None:
        self.lines: list[str | Fragment] = []

    def place(self) -> "Fragment":
        """Put the fragment at the current position."""
        body().cursor.lines.append(self)
        return self

    @contextmanager
    def extend(self) -> Iterator[None]:
        """Emit at the end of this fragment."""
        function = body()
        outer, function.cursor = function.cursor, self
        try:
            yield
        finally:
            function.cursor = outer

    def flatten(self) -> Iterator[str]:
        for line in self.lines:
            if isinstance(line, str):
                yield line
            else:
                yield from line.flatten()


class Body:
    """A function under construction."""

    def __init__(self, machine: Machine, declarations: dict[str, str]) -> None:
        self.machine = machine
        self.declarations = declarations
        self.allocations: list[str] = []
        self.definitions: dict[str, str] = {}
        """The expression that each name stands for."""
        self.shortcut: Callable[[str], str] | None = None
        """Given each expression, it returns one to emit in its place, or the name of an equal value."""
        self.code = self.cursor = Fragment()
        self._names = 0

    def fresh_name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def append(self, line: str) -> None:
        self.cursor.lines.append(line)

    @contextmanager
    def active(self) -> Iterator[None]:
        outer, _state.body = _state.body, self
        try:
            yield
        finally:
            _state.body = outer


class _State(threading.local):
    body: Body | None = None


_state = _State()


def body() -> Body:
    if _state.body is None:
        raise RuntimeError("IR can be emitted only inside Module.define.")
    return _state.body


def machine() -> Machine:
    """The machine of the function being emitted."""
    return body().machine


def emit(line: str) -> None:
    body().append(line)


def assign(expression: str) -> str:
    """Emit an instruction that has a result, and return the result's name."""
    function = body()
    if function.shortcut and (expression := function.shortcut(expression)).startswith("%"):
        return expression
    name = "%" + function.fresh_name()
    function.append(f"{name} = {expression}")
    function.definitions[name] = expression
    return name
