"""The lines of a function, as LLVM prints them."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

NAME = r"%[\w.]+"
_BODY = re.compile(r"(?ms)^(define [^\n]*\{\n)(.*?)(?=^\}$)")
_FLAGS = r"(?:(?:nuw|nsw|exact|disjoint|nneg|samesign|inbounds|nusw|noundef|(?:range|nofpclass)\([^)]*\)) )"
_STATEMENT = re.compile(rf"  (?:({NAME}) = )?(?:tail )?(\w+) (.*)")
_CALL = re.compile(r"(.*?) @([\w.]+)\((.*)\)")


class Statement(NamedTuple):
    result: str | None
    operation: str
    """An opcode, a called function's name with its @, or a comparison such as `icmp ult`."""
    type: str
    """Of a call, a phi or a select, the result's. Of the others, the first operand's."""
    operands: list[str]
    """Names and constants. Of a cast, the second is the new type."""


def in_each_function(text: str, rewrite: Callable[[list[str]], Iterable[str]]) -> str:
    return _BODY.sub(lambda found: found[1] + "\n".join(rewrite(found[2].splitlines())) + "\n", text)


def parse(line: str) -> Statement | None:
    """The operands are reliable only if the type is a scalar's."""
    found = _STATEMENT.match(line)
    if not found:
        return None
    result, operation, rest = found[1], found[2], re.sub(_FLAGS, "", found[3]).partition(", !")[0]
    if operation == "call":
        call = _CALL.match(rest)
        if not call:
            return Statement(result, "asm", "", [])
        return Statement(
            result, "@" + call[2], call[1], [each.rpartition(" ")[2] for each in call[3].split(", ")]
        )
    if operation == "phi":
        return Statement(result, operation, rest.partition(" [")[0], re.findall(r"\[ (.*?), %", rest))
    if operation in ("icmp", "fcmp"):
        relation, _, rest = rest.partition(" ")
        operation += " " + relation
    parts = rest.replace(" to ", ", ").split(", ")
    typed = parts[operation == "select"]
    return Statement(result, operation, typed.rpartition(" ")[0], [each.rpartition(" ")[2] for each in parts])
