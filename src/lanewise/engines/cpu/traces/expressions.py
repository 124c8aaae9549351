"""Reading back the IR that meanings have emitted."""

import operator
import re
from collections.abc import Callable

from lanewise.ir.text import body

_TYPE = r"(?:<\d+ x )?i(\d+)>?"
_OPERAND = r"(%\w+|splat \(i\d+ \w+\)|\w+)"
_TYPED = rf"{_TYPE} {_OPERAND}"
BINARY = re.compile(rf"(add|sub|mul|udiv|shl|lshr|ashr|and|or|xor|icmp \w+) {_TYPED}, {_OPERAND}")
EXTREME = re.compile(rf"call {_TYPE} @llvm\.([su]m(?:in|ax))\.\w+\({_TYPED}, {_TYPED}\)")
CAST = re.compile(rf"(zext|sext|trunc) {_TYPED} to {_TYPE}")
SELECT = re.compile(rf"select {_TYPED}, {_TYPED}, {_TYPED}")
_SPLAT = re.compile(r"shufflevector <[^>]+> (%\w+), <[^>]+> poison, <[^>]+> zeroinitializer")
_SPLAT_SOURCE = re.compile(rf"insertelement <[^>]+> poison, {_TYPED}, i32 0")

FOLDS: dict[str, Callable[[int, int], int]] = {
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul, "udiv": operator.floordiv},
    **{"shl": operator.lshift, "lshr": operator.rshift, "icmp eq": operator.eq},
    **{"and": operator.and_, "or": operator.or_, "xor": operator.xor},
}


def definition(ref: str) -> str:
    """Empty for a constant or a parameter."""
    return body().definitions.get(ref, "")


def splat_source(ref: str) -> str | None:
    """The scalar that fills this vector."""
    splat = _SPLAT.fullmatch(definition(ref))
    source = _SPLAT_SOURCE.fullmatch(definition(splat[1])) if splat else None
    return source[2] if source else None


def constant(ref: str, depth: int = 12) -> int | None:
    """The unsigned number in all its elements, if it is made of constants alone."""
    if not ref.startswith("%"):
        word = ref.removesuffix(")").rpartition(" ")[2] if ref.startswith("splat") else ref
        return int(word) if word.isdigit() else {"true": 1, "false": 0}.get(word)
    expression = definition(ref) if depth else ""
    if (match := BINARY.fullmatch(expression)) and match[1] in FOLDS:
        a = constant(match[3], depth - 1)
        b = None if a is None else constant(match[4], depth - 1)
        return None if a is None or b is None else FOLDS[match[1]](a, b) % (1 << int(match[2]))
    if (match := CAST.fullmatch(expression)) and match[1] != "sext":
        a = constant(match[3], depth - 1)
        return None if a is None else a % (1 << int(match[4]))
    if (match := SELECT.fullmatch(expression)) and (a := constant(match[2], depth - 1)) is not None:
        return constant(match[4 if a else 6], depth - 1)
    return constant(source, depth - 1) if depth and (source := splat_source(ref)) else None
