"""The types and constants of ROCm's APIs. They are written once, in our C headers, and read from there."""

import ctypes
import functools
import re
from enum import IntEnum
from typing import Any

from lanewise.compiler.headers import INCLUDE_DIRECTORY
from lanewise.rocm.includes import HIPBLASLT_INCLUDE_DIRECTORY

_HEADERS = {
    INCLUDE_DIRECTORY / "hip/detail": ("api_errors.h", "api_*_types.h", "jit_types.h", "rtc_types.h"),
    INCLUDE_DIRECTORY / "hip": ("library_types.h",),
    HIPBLASLT_INCLUDE_DIRECTORY: ("hipblas-common/*.h", "hipblaslt/detail/api_*.h"),
}
POINTER = ctypes.c_size_t
"""Pointers and handles are plain numbers in Python, with null as zero."""
REALS = ("float", "double")
"""These cross between C and Python as the bits of a double."""
SCALARS: dict[str, Any] = {
    "char": ctypes.c_char,
    "unsigned char": ctypes.c_uint8,
    "unsigned short": ctypes.c_uint16,
    "int": ctypes.c_int,
    "unsigned": ctypes.c_uint,
    "uint32_t": ctypes.c_uint32,
    "uint64_t": ctypes.c_uint64,
    "unsigned long long": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "bool": ctypes.c_bool,
    "uint8_t": ctypes.c_uint8,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
}


@functools.cache
def _text() -> str:
    files = (
        file
        for folder, patterns in _HEADERS.items()
        for pattern in patterns
        for file in sorted(folder.glob(pattern))
    )
    return re.sub(r"(?s)#ifdef __cplusplus.*?#endif", "", "".join(file.read_text("utf-8") for file in files))


@functools.cache
def _definitions() -> dict[str, tuple[str, str]]:
    """By name: whether it is an enum, a struct, a union or an alias, and its body or what it stands for."""
    compounds = re.findall(r"typedef (enum|struct|union) \w+ \{([^}]*)\} (\w+);", _text())
    aliases = re.findall(r"typedef ([\w *]+) (\w+);", _text())
    functions = re.findall(r"typedef void \(\*(\w+)\)", _text())
    return {
        **{name: (kind, body) for kind, body, name in compounds},
        **{name: ("alias", meaning) for meaning, name in aliases if not re.fullmatch(r"struct \w+", meaning)},
        **dict.fromkeys(functions, ("alias", "void*")),
    }


@functools.cache
def _constants() -> dict[str, tuple[str | None, str]]:
    """By name: the enum that holds it, if any, and its value as written."""
    macros = re.findall(r"(?m)^#define (\w+) (?:\(\([\w*]+\)|\()?(-?\w+)\)?$", _text())
    found: dict[str, tuple[str | None, str]] = {name: (None, value) for name, value in macros}
    for owner, (kind, body) in _definitions().items():
        if kind == "enum":
            found |= {name: (owner, value) for name, value in re.findall(r"(\w+) = (\w+)", body)}
    return found


def is_enum(name: str) -> bool:
    return _definitions().get(name, ("", ""))[0] == "enum"


def is_struct(name: str) -> bool:
    return _definitions().get(name, ("", ""))[0] in ("struct", "union")


@functools.cache
def enum(name: str) -> Any:
    members = re.findall(r"(\w+) = (\w+)", _definitions()[name][1])
    return IntEnum(name, [(member, int(value, 0)) for member, value in members])


def remark(member: IntEnum) -> str:
    """The comment beside an enumerator."""
    found = re.search(rf"\b{member.name} = \w+, +// (.*)", _text())
    return found[1] if found else member.name


@functools.cache
def ctype(name: str) -> Any:
    name = name.removeprefix("const ")
    if name.endswith("*"):
        return POINTER
    if name in SCALARS:
        return SCALARS[name]
    kind, body = _definitions()[name]
    if kind in ("alias", "enum"):
        return ctype(body if kind == "alias" else "int")
    base = ctypes.Structure if kind == "struct" else ctypes.Union
    return type(name, (base,), {"_fields_": _fields(body), "__slots__": ()})


def _fields(body: str) -> list[tuple[Any, ...]]:
    fields: list[tuple[Any, ...]] = []
    for type_name, declarators in re.findall(r"((?:const )?\w+\*?) ([^;]+);", body):
        element = ctype(type_name)
        for name, count, bits in re.findall(r"(\w+)(?:\[(\d+)\])?(?: : (\d+))?", declarators):
            fields.append((name, element * int(count) if count else element, *([int(bits)] if bits else [])))
    return fields


class Names:
    """Every struct, enum, enumerator and numeric macro, as an attribute."""

    def __getattr__(self, name: str) -> Any:
        if is_enum(name):
            value = enum(name)
        elif is_struct(name):
            value = ctype(name)
        elif name in _constants():
            owner, text = _constants()[name]
            value = (
                enum(owner)[name]
                if owner
                else int(text, 0)
                if text[0] in "-0123456789"
                else getattr(self, text)
            )
        else:
            raise AttributeError(f"HIP has no type or constant {name!r}, or lanewise does not define it.")
        setattr(self, name, value)
        return value

    def __dir__(self) -> list[str]:
        return [*(name for name in _definitions() if is_enum(name) or is_struct(name)), *_constants()]


C = Names()
