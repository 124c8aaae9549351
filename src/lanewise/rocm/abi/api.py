"""The functions of one C library. Each is declared once, above a body that knows nothing of status codes."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from lanewise.errors import StatusError, UnsupportedError
from lanewise.rocm.abi.handles import Handles
from lanewise.rocm.abi.signature import Signature
from lanewise.rocm.abi.types import C

_Body = TypeVar("_Body", bound=Callable[..., Any])
Statuses = Mapping[Any, str]
"""A status's name, formatted with `error`, for each class of exception. The nearest base class counts."""


class Converter(NamedTuple):
    """Between a C type, as a number, and the object that bodies use."""

    read: Callable[[int], Any]
    write: Callable[[Any], int]


@dataclass(frozen=True)
class Entry:
    declaration: str
    body: Callable[..., Any] | None
    """None where C code in the library does the work."""
    summary: str
    topic: str
    since: str | None
    """The symbol's version, where it is not the library's first."""
    statuses: Statuses | None = None
    per_thread_since: str | None = None
    """The version of its `_spt` twin, for which the null stream is the thread's own."""
    is_supported: bool = True

    @functools.cached_property
    def signature(self) -> Signature:
        return Signature.parse(self.declaration)


class Api:
    def __init__(
        self,
        module: str,
        status_type: str,
        statuses: Statuses,
        on_failure: Callable[[str, Exception, int], None],
    ) -> None:
        """`module` holds this object as `c_api`. `on_failure` gets the function, the error and its status."""
        self.module = module
        self.status_type = status_type
        self.on_failure = on_failure
        self.entries: dict[str, Entry] = {}
        self.converters: dict[str, Converter] = {}
        self.with_per_thread_stream: Callable[[Callable[[], Any]], Any] | None = None
        self.on_call: Callable[[str, Iterable[tuple[str, Any]]], None] | None = None
        """Gets each function that C calls, and its inputs by name."""
        self._statuses = statuses

    def __call__(
        self,
        declaration: str,
        *,
        since: str | None = None,
        per_thread: str | None = None,
        statuses: Statuses | None = None,
        **fixed: object,
    ) -> Callable[[_Body], _Body]:
        """Declare a function. The body gets its inputs in order, and `fixed` by name."""

        def declare(body: _Body) -> _Body:
            bound = functools.partial(body, **fixed) if fixed else body
            self.add(
                Entry(declaration, bound, body.__doc__ or "", body.__module__, since, statuses, per_thread)
            )
            return body

        return declare

    def unsupported(self, feature: str, declarations: Mapping[str, str | None]) -> None:
        """Declare the functions of a feature that is missing, each with its version."""

        def refuse(*_: object) -> None:
            raise UnsupportedError(f"lanewise does not support {feature}.")

        for declaration, since in declarations.items():
            self.add(Entry(declaration, refuse, feature, feature, since, is_supported=False))

    def add(self, entry: Entry) -> None:
        self.entries[entry.declaration.partition("(")[0].split()[-1]] = entry

    def handles(self, c_type: str, noun: str, status: str) -> Handles[Any]:
        table: Handles[Any] = Handles(noun, status)
        self.converters[c_type] = Converter(
            table.find, lambda item: 0 if item is None else table.handle_of(item)
        )
        return table

    def status_of(self, error: BaseException, entry: Entry | None = None) -> Any:
        if isinstance(error, StatusError):
            return error.status
        statuses = {**self._statuses, **((entry and entry.statuses) or {})}
        name = next(statuses[kind] for kind in type(error).__mro__ if kind in statuses)
        return getattr(C, name.format(error=error))
