"""Notice when Python objects change.

The body of a run-time branch or loop is traced exactly once, so a change that it makes to a list or the like
would happen once, whatever the kernel does. The same watch tells when a compiled kernel has gone stale.
"""

import contextlib
import functools
import operator
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from lanewise.tile.frontend.merging import Merged
from lanewise.tile.values import Value

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})
_ABSENT = object()


@functools.cache
def is_library(module: str | None, kernels_module: str) -> bool:
    """Whether a module is someone else's, so that it holds none of the kernel's code or state."""
    parts, own = (module or "").split("."), kernels_module.split(".")
    if parts[0] == "lanewise":
        return parts[:2] != own[:2]
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return parts[0] != own[0] and (parts[0] in sys.stdlib_module_names or file.startswith(_INSTALLED))


@functools.lru_cache(maxsize=1024)
def names_in(code: CodeType) -> tuple[str, ...]:
    nested = (name for item in code.co_consts if isinstance(item, CodeType) for name in names_in(item))
    return tuple(dict.fromkeys((*code.co_names, *nested)))


def _contents(cell: Any) -> tuple[Any, ...]:
    with contextlib.suppress(ValueError):
        return (cell.cell_contents,)
    return ()


def _attributes(item: Any) -> tuple[Any, ...]:
    kind = type(item)
    own = getattr(item, "__dict__", {})
    kept = [
        v for name, v in own.items() if not isinstance(getattr(kind, name, None), functools.cached_property)
    ]
    return (*kept, *(getattr(item, name, _ABSENT) for name in getattr(kind, "__slots__", ())))


class Watch:
    def __init__(self, kernels_module: str, construct: str = "", assigned: Collection[str] = ()) -> None:
        """`assigned` names the variables whose changes are taken care of."""
        self.construct = construct
        self._module, self._assigned = kernels_module, assigned
        self._seen: dict[int, object] = {}
        self._probes: list[tuple[str, Callable[[], Sequence[Any]], Sequence[Any]]] = []
        self._arrays: list[tuple[str, Any, bytes]] = []

    def changed(self) -> str | None:
        """The name of a variable from which something that changed can be reached."""
        for name, look, before in self._probes:
            now = look()
            if len(now) != len(before) or not all(map(operator.is_, now, before)):
                return name
        return next((name for name, array, before in self._arrays if array.tobytes() != before), None)

    def knows(self, item: object) -> bool:
        return id(item) in self._seen

    def add_namespace(self, namespace: Mapping[str, Any], names: Sequence[str]) -> None:
        for name in names:
            item = namespace.get(name, _ABSENT)
            if item is _ABSENT:
                continue
            self._probe(name, functools.partial(lambda name: (namespace.get(name),), name))
            is_own = isinstance(item, ModuleType) and not is_library(item.__name__, self._module)
            if is_own and (key := hash((id(item), names))) not in self._seen:
                self._seen[key] = item
                self.add_namespace(vars(item), names)

    def add(self, name: str, item: Any) -> None:
        if isinstance(item, Value | int | float | str | ModuleType) or id(item) in self._seen:
            return
        self._seen[id(item)] = item
        if isinstance(item, Merged):
            self.add(name, item.candidates())
        elif isinstance(item, list | tuple | set | deque):
            self._probe(name, lambda: tuple(item))
        elif isinstance(item, dict):
            self._probe(name, lambda: (*item, *item.values()))
        elif isinstance(item, np.ndarray | bytearray):
            self._arrays.append((name, np.asarray(item), np.asarray(item).tobytes()))
        elif isinstance(item, MethodType):
            self.add(name, (item.__self__, item.__func__))
        elif isinstance(item, functools.partial):
            self.add(name, (item.func, item.args, item.keywords))
        elif isinstance(item, FunctionType):
            if not is_library(item.__module__, self._module):
                self._add_function(name, item)
        elif isinstance(item, type):
            if not is_library(item.__module__, self._module):
                self._probe(name, lambda: tuple(vars(item).values()))
        elif type(item).__module__ == "types" or not is_library(type(item).__module__, self._module):
            self.add(name, type(item))
            self._probe(name, lambda: _attributes(item))
        elif type(item).__name__ == "builtin_function_or_method":
            self.add(name, item.__self__)

    def _add_function(self, name: str, function: FunctionType) -> None:
        self.add(name, function.__defaults__)
        for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            if variable not in self._assigned:
                self._probe(variable, functools.partial(_contents, cell))
        self.add_namespace(function.__globals__, names_in(function.__code__))

    def _probe(self, name: str, look: Callable[[], Sequence[Any]]) -> None:
        before = look()
        self._probes.append((name, look, before))
        for item in before:
            self.add(name, item)
