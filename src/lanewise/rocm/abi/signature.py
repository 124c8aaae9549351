"""A C declaration, with the few extra marks that say how its pointers are used.

out T* x          The function returns it. Several make a tuple.
out char x[n]     Returned text, cut to the parameter `n`. With `x[]`, returned bytes.
inout T* x        The function takes the value there, and returns one to replace it.
T x[n]            A list, whose length the parameter `n` holds. Python never sees `n`.
optional T x      It may be null.
T x = value       A default, in C++ and in Python.
"""

import re
from typing import NamedTuple

_FUNCTION = re.compile(r"(?P<result>.+) (?P<name>\w+)\((?P<parameters>.*)\)")
_PARAMETER = re.compile(
    r"(?P<optional>optional )?(?P<way>out |inout )?(?P<type>.+?) (?P<name>\w+)(?:\[(?P<count>\w*)\])?"
    r"(?: = (?P<default>\w+))?"
)


class Parameter(NamedTuple):
    name: str
    type: str
    """Of one element, for a list or an output."""
    is_in: bool
    is_out: bool
    is_optional: bool
    length: str | None
    default: str | None

    @property
    def c_type(self) -> str:
        return self.type + "*" * (self.is_out or self.length is not None)


class Signature(NamedTuple):
    name: str
    result: str
    parameters: tuple[Parameter, ...]

    @classmethod
    def parse(cls, text: str) -> "Signature":
        function = _FUNCTION.fullmatch(" ".join(text.split()))
        assert function, text
        words = function["parameters"].split(", ") if function["parameters"] else []
        return cls(function["name"], function["result"], tuple(map(_parameter, words)))

    @property
    def inputs(self) -> list[Parameter]:
        """What Python passes."""
        counts = {parameter.length for parameter in self.parameters}
        return [item for item in self.parameters if item.is_in and item.name not in counts]

    @property
    def outputs(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.is_out]

    def in_c(self, default_macro: str | None = None) -> str:
        def declare(parameter: Parameter) -> str:
            default = f" {default_macro}({parameter.default})" if default_macro and parameter.default else ""
            return f"{parameter.c_type} {parameter.name}{default}"

        return f"{self.result} {self.name}({', '.join(map(declare, self.parameters)) or 'void'})"


def _parameter(text: str) -> Parameter:
    found = _PARAMETER.fullmatch(text)
    assert found, text
    is_in, is_out, count = found["way"] != "out ", bool(found["way"]), found["count"]
    type_name = found["type"].removesuffix("*") if is_out and count is None else found["type"]
    return Parameter(
        found["name"], type_name, is_in, is_out, bool(found["optional"]), count, found["default"]
    )
