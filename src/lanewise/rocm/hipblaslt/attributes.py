"""Objects whose attributes C sets by number and Python by name, under the same rules."""

import dataclasses
import functools
import numbers
import struct
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Self, cast

from lanewise.errors import UsageError, suggestion
from lanewise.rocm.hipblaslt import pointers
from lanewise.rocm.hipblaslt.api import with_status
from lanewise.rocm.hipblaslt.enums import DATATYPE_INVALID, CEnum, DataType

Convert = Callable[[str, Any], Any]
"""From an attribute's name and what was given, to its value."""


class Kind(NamedTuple):
    code: str
    """Of its C type, for `struct`."""
    convert: Convert
    unset: int | None = None
    """What C reads in place of None."""


def integer(code: str, lowest: int | None = None) -> Kind:
    bits, is_signed = 8 * struct.calcsize(code), code.islower()
    allowed = range(-is_signed << bits - 1 if lowest is None else lowest, 1 << bits - is_signed)

    def convert(name: str, value: Any) -> int:
        if (number := pointers.whole_number(name, value)) not in allowed:
            raise UsageError(f"{name} is {number}, and must be from {allowed[0]} to {allowed[-1]}.")
        return number

    return Kind(code, convert)


def member(enum: type[CEnum]) -> Kind:
    return Kind("i", lambda _, value: enum.of(value))


def _real(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise UsageError(f"{name} must be a number, not {value!r}.")
    return float(value)


def _optional_type(_: str, value: Any) -> DataType | None:
    is_unset = value is None or (isinstance(value, int) and value == DATATYPE_INVALID)
    return None if is_unset else DataType.of(value)


POINTER = Kind("P", pointers.address)
REAL = Kind("f", _real)
OPTIONAL_TYPE = Kind("i", _optional_type, DATATYPE_INVALID)


def attribute(number: CEnum | None, kind: Kind, default: Any = dataclasses.MISSING) -> Any:
    """A dataclass's field. With no `number`, C cannot set it."""
    return dataclasses.field(default=default, metadata={"number": number, "kind": kind})


class Attributes:
    """The base of dataclasses made of `attribute`s. A value that is refused changes nothing."""

    @with_status
    def __setattr__(self, name: str, value: Any) -> None:
        kinds = _kinds(cast(Hashable, type(self)))
        if name not in kinds:
            raise UsageError(f"A {type(self).__name__} has no attribute {name!r}.{suggestion(name, kinds)}")
        self.__dict__[name] = kinds[name].convert(name, value)

    def copy(self, **changes: Any) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        for name, value in changes.items():
            setattr(twin, name, value)
        return twin


def field_for(item: Attributes, number: CEnum) -> tuple[str, Kind]:
    for field in dataclasses.fields(item):  # type: ignore[arg-type]
        if field.metadata["number"] == number:
            return field.name, field.metadata["kind"]
    raise UsageError(f"{number.c_name} is no attribute.")


@functools.cache
def _kinds(owner: Any) -> dict[str, Kind]:
    return {field.name: field.metadata["kind"] for field in dataclasses.fields(owner)}
