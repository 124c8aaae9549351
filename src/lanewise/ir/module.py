"""A set of functions that are compiled together."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from lanewise.ir.control import leave
from lanewise.ir.text import Body, Machine, emit
from lanewise.ir.values import Value


@dataclass(frozen=True)
class Function:
    """Calling it emits a call."""

    name: str
    parameters: tuple[type[Value], ...]
    returns: type[Value] | None

    def __call__(self, *arguments: Value | float) -> Any:
        listed = ", ".join(str(kind.of(a)) for kind, a in zip(self.parameters, arguments, strict=True))
        if self.returns is None:
            return emit(f"call void @{self.name}({listed})")
        return self.returns.emitted(f"call {self.returns.element} @{self.name}({listed})")


class Module:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.declarations: dict[str, str] = {}
        """Module-level lines by symbol name."""
        self.exported: dict[str, Function] = {}

    def define(
        self, code: Callable[..., Any], name: str | None = None, *, prefix: str = "", attributes: str = ""
    ) -> Function:
        """Emit a function by running `code`, whose annotations give its scalar parameters and result.

        `prefix` is LLVM's linkage and calling convention. Without one, the function is exported.
        """
        annotations = inspect.get_annotations(code, eval_str=True)
        returns = annotations.pop("return", None)
        function = Function(name or code.__name__, tuple(annotations.values()), returns)
        arguments = [kind.named(f"%a{place}") for place, kind in enumerate(function.parameters)]
        self.declarations[function.name] = ""  # A call from its own body must not declare it again.
        built = Body(self.machine, self.declarations)
        with built.active():
            result = code(*arguments)
            if returns is None or result is not None:
                leave(result)
        header = (
            f"define {prefix} {returns.element if returns else 'void'} "
            f"@{function.name}({', '.join(map(str, arguments))}) nounwind {attributes} {{"
        )
        lines = [header, *built.allocations, *built.code.flatten(), "unreachable", "}"]
        self.declarations[function.name] = "\n".join(lines)
        if not prefix:
            self.exported[function.name] = function
        return function

    def __str__(self) -> str:
        return "\n".join([f'target triple = "{self.machine.triple}"', *self.declarations.values()])


def discarded() -> AbstractContextManager[None]:
    """Emit into nothing, for code that is run only to see what it does."""
    return Body(Machine("", "", "", vector_bytes=4, vector_registers=1, native_half=True), {}).active()
