"""The types of a kernel's parameters, which its metadata lacks: from debug information or a mangled name."""

import ctypes
import functools
import json
from collections.abc import Iterator, Sequence
from enum import StrEnum, auto
from typing import Any, NamedTuple

from lanewise import cache
from lanewise.isa.code_object import CodeObject
from lanewise.isa.dwarf import DebugInformation
from lanewise.isa.kernel import Argument, Kernel
from lanewise.runtime.process import LIBC


class Kind(StrEnum):
    POINTER = auto()
    SIGNED = auto()
    UNSIGNED = auto()
    BOOL = auto()
    FLOAT = auto()
    BFLOAT = auto()
    STRUCT = auto()
    UNKNOWN = auto()


class Parameter(NamedTuple):
    name: str
    type_name: str
    kind: Kind
    pointee: str = ""
    """The name of the type that a pointer points to, where that is known."""


_KINDS = {
    **dict.fromkeys(("char", "signed char", "short", "int", "long", "long long", "__int128"), Kind.SIGNED),
    **{
        f"unsigned {name}": Kind.UNSIGNED
        for name in ("char", "short", "int", "long", "long long", "__int128")
    },
    **dict.fromkeys(("float", "double", "_Float16", "half", "__fp16", "__half"), Kind.FLOAT),
    **dict.fromkeys(("__bf16", "std::bfloat16_t", "__hip_bfloat16", "hip_bfloat16"), Kind.BFLOAT),
    "bool": Kind.BOOL,
}
_DWARF_ALIASES = ("typedef", "const_type", "volatile_type", "restrict_type", "enumeration_type")


def parameters_of(kernel: Kernel) -> list[Parameter]:
    declared = _debug_parameters(kernel.code_object).get(kernel.name) or _mangled_parameters(kernel.name)
    # The compiler drops parameters that have no bytes, and then nothing says which is which.
    if len(declared) != len(kernel.arguments):
        declared = [Parameter("", "", Kind.UNKNOWN)] * len(kernel.arguments)
    return [_merge(argument, found) for argument, found in zip(kernel.arguments, declared, strict=True)]


def _merge(argument: Argument, declared: Parameter) -> Parameter:
    name = declared.name or argument.name
    if argument.is_pointer:
        return Parameter(name, "a pointer", Kind.POINTER, declared.pointee)
    type_name = f"of type {declared.type_name}" if declared.type_name else f"a value of {argument.size} bytes"
    return Parameter(name, type_name, declared.kind)


def _mangled_parameters(symbol: str) -> list[Parameter]:
    text = _demangle(symbol)
    if not text.endswith(")"):
        return []
    names, depth, end = [], 0, len(text) - 1
    for position in range(end - 1, -1, -1):
        depth += (text[position] in ")>]}") - (text[position] in "(<[{")
        if depth < 0 or (depth == 0 and text[position] == ","):
            names.append(text[position + 1 : end].strip().removesuffix(" const"))
            end = position
            if depth < 0:
                break
    return [_of_type(name) for name in reversed(names) if name]


def _of_type(name: str) -> Parameter:
    if name.endswith("*"):
        return Parameter("", name, Kind.POINTER, name[:-1].removesuffix(" volatile").removesuffix(" const"))
    return Parameter("", name, _KINDS.get(name, Kind.UNKNOWN))


def _demangle(symbol: str) -> str:
    """Empty unless the C++ library, which numpy needs too, can read the name."""
    if not symbol.startswith("_Z"):
        return ""
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    # Libraries before GCC 13 know neither 16-bit float, so they get the older spellings.
    older = symbol.replace("DF16_", "Dh").replace("DF16b", "u6__bf16")
    for spelling in symbol, older:
        if address := demangle(spelling.encode(errors="surrogateescape"), None, None, None):
            text = ctypes.string_at(address).decode(errors="replace")
            LIBC.free(ctypes.c_void_p(address))
            if "_Fract" not in text and "_Accum" not in text:
                return text
    return ""


@functools.lru_cache(maxsize=8)
def _debug_parameters(code_object: CodeObject) -> dict[str, Sequence[Parameter]]:
    if b".debug_info\0" not in code_object.data:
        return {}

    def read() -> bytes:
        none: dict[str, list[Parameter]] = {}
        found = DebugInformation(code_object.data).ask(lambda units: _read_dwarf(code_object, units), none)
        return json.dumps(found).encode()

    stored = cache.cached(cache.key(cache.source_key(__file__), code_object.data), read)
    return {
        symbol: [Parameter(name, type_name, Kind(kind), pointee) for name, type_name, kind, pointee in rows]
        for symbol, rows in json.loads(stored).items()
    }


def _read_dwarf(code_object: CodeObject, units: list[Any]) -> dict[str, list[Parameter]]:
    symbols = {
        code_object.functions[name].address: name
        for name in code_object.kernel_names
        if name in code_object.functions
    }
    found = {}
    for unit in units:
        for function in _functions(unit.get_top_DIE()):
            if symbol := symbols.get(function.attributes["DW_AT_low_pc"].value):
                found[symbol] = list(_declared_parameters(function))
                if len(found) == len(symbols):
                    return found
    return found


def _functions(scope: Any) -> Iterator[Any]:
    for entry in scope.iter_children():
        if entry.tag == "DW_TAG_namespace":
            yield from _functions(entry)
        elif entry.tag == "DW_TAG_subprogram" and "DW_AT_low_pc" in entry.attributes:
            yield entry


def _declared_parameters(function: Any) -> Iterator[Parameter]:
    for entry in _origin(function).iter_children():
        if entry.tag == "DW_TAG_formal_parameter":
            declared = _type_of(entry)
            type_name = _name(declared)
            other = {"DW_TAG_base_type": Kind.UNKNOWN, "DW_TAG_pointer_type": Kind.POINTER}
            kind = _KINDS.get(type_name) or other.get(declared.tag, Kind.STRUCT)
            has_pointee = kind is Kind.POINTER and "DW_AT_type" in declared.attributes
            yield Parameter(_name(entry), type_name, kind, _name(_type_of(declared)) if has_pointee else "")


def _type_of(entry: Any) -> Any:
    declared = entry.get_DIE_from_attribute("DW_AT_type")
    # By recursion, so that a damaged alias of itself ends.
    is_alias = declared.tag.removeprefix("DW_TAG_") in _DWARF_ALIASES and "DW_AT_type" in declared.attributes
    return _type_of(declared) if is_alias else declared


def _origin(entry: Any) -> Any:
    key = "DW_AT_abstract_origin"
    return entry.get_DIE_from_attribute(key) if key in entry.attributes else entry


def _name(entry: Any) -> str:
    attribute = entry.attributes.get("DW_AT_name")
    return str(attribute.value.decode(errors="replace")) if attribute else ""
