"""Opaque handles. They are numbers that point nowhere and are never used twice, so a stale one is caught."""

import itertools
from typing import Generic, TypeVar

from lanewise.errors import StatusError
from lanewise.rocm.abi.types import C

_Object = TypeVar("_Object")
_numbers = itertools.count(0x4C57_0000_0000_0010, 16)


class Handles(Generic[_Object]):
    def __init__(self, noun: str, status: str) -> None:
        """`status` names what a bad handle returns."""
        self._noun, self._status = noun, status
        self._objects: dict[int, _Object] = {}
        self._handles: dict[int, int] = {}

    def handle_of(self, item: _Object) -> int:
        handle = self._handles.setdefault(id(item), next(_numbers))
        self._objects[handle] = item
        return handle

    def find(self, handle: int) -> _Object:
        try:
            return self._objects[handle]
        except KeyError:
            reason = f"{handle:#x} is no live {self._noun}: it was destroyed, or never made."
            raise StatusError(
                getattr(C, self._status), reason if handle else f"The {self._noun} is null."
            ) from None

    def holds(self, item: _Object) -> bool:
        return id(item) in self._handles

    def remove(self, item: _Object) -> None:
        self._objects.pop(self._handles.pop(id(item), 0), None)
