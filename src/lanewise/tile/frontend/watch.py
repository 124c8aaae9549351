"""Notice when Python objects change.

The body of a run-time branch or loop is traced exactly once, so a change that it makes to a list or the like
would happen once, whatever the kernel does. The same watch tells when a compiled kernel has gone stale.
"""

import array
import contextlib
import functools
import operator
import pickle
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from lanewise.host import arrays
from lanewise.tile.frontend.merging import Merged
from lanewise.tile.values import Value

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})
_ABSENT = object()
_PLAIN_RECORDS = ("SimpleNamespace", "Namespace")
"""Classes of the standard library whose attributes are all the user's."""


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
    slots = (name for base in kind.__mro__ for name in vars(base).get("__slots__", ()))
    return (*kept, *(getattr(item, name, _ABSENT) for name in slots))


def _behind(item: Any) -> tuple[Any, ...]:
    """The functions that a decorator, such as `property` or `functools.cache`, has wrapped."""
    if isinstance(item, property):
        return (item.fget,)
    if isinstance(item, functools.cached_property):
        return (item.func,)
    if isinstance(item, staticmethod | classmethod):
        return (item.__func__,)
    return (vars(item).get("__wrapped__"),) if callable(item) and hasattr(item, "__dict__") else ()


class Watch:
    def __init__(self, kernels_module: str, construct: str = "", assigned: Collection[str] = ()) -> None:
        """`assigned` names the variables whose changes are taken care of."""
        self.construct = construct
        self._module, self._assigned = kernels_module, assigned
        self._seen: dict[int, object] = {}
        self._probes: list[tuple[str, Callable[[], Sequence[Any]], Sequence[Any]]] = []
        self._digests: list[tuple[str, Callable[[], object], object]] = []
        self._modules: list[ModuleType] = []
        self._names: dict[str, None] = {}
        """The user's modules that were reached, and the names that the code may look up in any of them."""

    def changed(self) -> str | None:
        """The name of a variable from which something that changed can be reached."""
        for name, look, before in self._probes:
            now = look()
            if len(now) != len(before) or not all(map(operator.is_, now, before)):
                return name
        return next((name for name, look, before in self._digests if look() != before), None)

    def knows(self, item: object) -> bool:
        return id(item) in self._seen

    def add_namespace(self, namespace: Mapping[str, Any], names: Sequence[str]) -> None:
        new = [name for name in names if name not in self._names]
        self._names.update(dict.fromkeys(new))
        for module in list(self._modules):
            self._add_entries(vars(module), new)
        self._add_entries(namespace, names)

    def _add_entries(self, namespace: Mapping[str, Any], names: Sequence[str]) -> None:
        for name in names:
            if name in namespace:
                self._probe(name, functools.partial(lambda name: (namespace.get(name),), name))

    def add(self, name: str, item: Any) -> None:
        if item is None or isinstance(item, Value | int | float | str) or id(item) in self._seen:
            return
        self._seen[id(item)] = item
        if isinstance(item, ModuleType):
            if not is_library(item.__name__, self._module):
                self._modules.append(item)
                self._add_entries(vars(item), list(self._names))
        elif isinstance(item, Merged):
            self.add(name, item.candidates())
        elif isinstance(item, list | tuple | set | deque):
            self._probe(name, lambda: tuple(item))
        elif isinstance(item, dict | MappingProxyType):
            self._probe(name, lambda: (*item, *item.values()))
        elif isinstance(item, np.ndarray | bytearray | array.array):
            self._digest(name, lambda: np.asarray(item).tobytes())
        elif arrays.is_torch(item):
            self._digest(name, lambda: pickle.dumps(item.tolist()))
        elif isinstance(item, MethodType):
            self.add(name, (item.__self__, item.__func__))
        elif isinstance(item, functools.partial):
            self.add(name, (item.func, item.args, item.keywords))
        elif isinstance(item, FunctionType):
            if not is_library(item.__module__, self._module):
                self._add_function(name, item)
            else:
                self.add(name, _behind(item))
        elif isinstance(item, type):
            if not is_library(item.__module__, self._module):
                self._probe(name, lambda: (*vars(item).values(), *item.__bases__))
        elif type(item).__name__ in _PLAIN_RECORDS or not is_library(type(item).__module__, self._module):
            self.add(name, type(item))
            self._probe(name, lambda: _attributes(item))
        elif type(item).__name__ == "builtin_function_or_method":
            self.add(name, item.__self__)
        elif wrapped := _behind(item):
            self.add(name, wrapped)

    def _add_function(self, name: str, function: FunctionType) -> None:
        self.add(name, vars(function))
        self._probe(name, lambda: (function.__code__, function.__defaults__, function.__kwdefaults__))
        for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            if variable not in self._assigned:
                self._probe(variable, functools.partial(_contents, cell))
        self.add_namespace(function.__globals__, names_in(function.__code__))
        for imported in names_in(function.__code__):
            if imported in sys.modules:
                self.add(imported, sys.modules[imported])

    def _digest(self, name: str, look: Callable[[], object]) -> None:
        self._digests.append((name, look, look()))

    def _probe(self, name: str, look: Callable[[], Sequence[Any]]) -> None:
        before = look()
        self._probes.append((name, look, before))
        for item in before:
            self.add(name, item)
