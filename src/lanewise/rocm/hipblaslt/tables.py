"""A function that is only a table, so that Python and the generated C++ give the same answers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from lanewise.errors import StatusError, UsageError, suggestion
from lanewise.rocm.hipblaslt.enums import Status

T = TypeVar("T")
TEXT = "const char*"


@dataclass(frozen=True, eq=False)
class Table(Generic[T]):
    c_argument: str
    c_result: str
    rows: Mapping[Any, T]
    otherwise: T | None
    """None if any other argument is an error, with the status INVALID_ENUM."""

    def __call__(self, key: object, /) -> T:
        found = self.rows.get(key, self.otherwise)
        if found is None:
            raise StatusError(Status.INVALID_ENUM, f"{key!r} has no {self.c_result}.")
        return found

    def strictly(self, key: str, /) -> T:
        if key not in self.rows:
            hint = suggestion(key, self.rows)
            raise UsageError(f"{key!r} is no {self.c_result}.{hint} There are {', '.join(self.rows)}.")
        return self.rows[key]

    def inverse(self, otherwise: int, *, without: object = None) -> "Table[Any]":
        rows = {result: key for key, result in self.rows.items() if key is not without}
        return Table("std::string_view", self.c_argument, rows, otherwise)

    def in_cxx(self, name: str) -> Iterator[str]:
        # A caller may pass a number that the enum lacks, so keys are compared as ints.
        key = "key" if isinstance(next(iter(self.rows)), str) else "int(key)"
        yield f"constexpr {self.c_result} {name}({self.c_argument} key) {{"
        for argument, result in self.rows.items():
            yield f"  if ({key} == {_literal(argument, self.c_argument)}) return {self._result(result)};"
        failure = f"throw {Status.INVALID_ENUM.c_name}"
        yield f"  {failure if self.otherwise is None else f'return {self._result(self.otherwise)}'};"
        yield "}"

    def _result(self, value: object) -> str:
        literal = _literal(value, self.c_result)
        return f"static_cast<{self.c_result}>({literal})" if type(value) is int else literal


def _literal(value: object, c_type: str) -> str:
    if isinstance(value, str):
        return f"'{value}'" if c_type == "char" else f'"{value}"'
    if isinstance(value, bool):
        return str(value).lower()
    return str(getattr(value, "c_name", None) or getattr(value, "name", value))
