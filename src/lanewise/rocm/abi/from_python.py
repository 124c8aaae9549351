"""Calls from Python: outputs are returned, and a failure raises StatusError."""

import ctypes
import inspect
import numbers
import operator
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise.errors import LanewiseError, StatusError, UsageError
from lanewise.host.arrays import buffer_of
from lanewise.rocm.abi import types
from lanewise.rocm.abi.api import Api, Entry
from lanewise.rocm.abi.from_c import TEXT, decoder
from lanewise.rocm.abi.signature import Parameter
from lanewise.rocm.abi.types import C
from lanewise.runtime.memory import DeviceArray
from lanewise.runtime.process import Bounded

ABI_SUFFIX = "R0600"
"""HIP's header adds this to the functions whose structs changed in ROCm 6."""
_KERNEL_ARGUMENTS = "void**"
_CALLBACKS = ("hipHostFn_t", "hipStreamCallback_t")


def attribute(api: Api, name: str) -> Any:
    """A function, type or constant of the API."""
    entry = api.entries.get(name) or api.entries.get(name + ABI_SUFFIX)
    if name.startswith("_") or (entry and entry.body is None):
        raise AttributeError(f"module {api.module!r} has no attribute {name!r}")
    return _function(api, entry, name) if entry else getattr(C, name)


def names(api: Api) -> list[str]:
    return [name.removesuffix(ABI_SUFFIX) for name in api.entries if not name.startswith("_")]


def public_names(api: Api, pattern: str) -> list[str]:
    """Its functions, and the types and constants whose names start with `pattern`, in any letter case."""
    return sorted({*names(api), *filter(re.compile(pattern, re.IGNORECASE).match, dir(C))})


def _function(api: Api, entry: Entry, name: str) -> Callable[..., Any]:
    body, inputs = entry.body, entry.signature.inputs
    assert body is not None
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [inspect.Parameter(item.name, kind, default=_default(item)) for item in inputs]
    )
    writers = [api.converters.get(output.type) for output in entry.signature.outputs]

    def call(*positional: Any, **named: Any) -> Any:
        try:
            if not entry.is_supported:
                body()
            given = signature.bind(*positional, **named)
            given.apply_defaults()
            result = body(*(_input(api, item, given.arguments[item.name]) for item in inputs))
        except LanewiseError as error:
            status = api.status_of(error, entry)
            raise StatusError(status, f"{name}: {status.name}: {error}") from error
        if not writers:
            return result
        values = zip(writers, result if len(writers) > 1 else (result,), strict=True)
        outputs = tuple(converter.write(value) if converter else value for converter, value in values)
        return outputs if len(outputs) > 1 else outputs[0]

    call.__name__ = call.__qualname__ = name
    call.__doc__ = entry.summary
    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


def _default(parameter: Parameter) -> object:
    if parameter.default is None:
        return inspect.Parameter.empty
    return int(parameter.default, 0) if parameter.default[0].isdigit() else getattr(C, parameter.default)


def _input(api: Api, parameter: Parameter, value: Any) -> Any:
    if parameter.length is None:
        return _single(api, parameter, value)
    if isinstance(value, str | bytes):
        raise UsageError(f"`{parameter.name}` is a list, not one string.")
    return [_single(api, parameter, item) for item in value or ()]


def _single(api: Api, parameter: Parameter, value: Any) -> Any:
    name, type_name = parameter.name, parameter.type.removesuffix(" const")
    pointee = type_name.removeprefix("const ").removesuffix("*")
    if type_name == TEXT and isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if type_name == _KERNEL_ARGUMENTS and isinstance(value, list | tuple):
        return value
    if type_name in _CALLBACKS and callable(value):
        return value
    if type_name == "dim3":
        sizes = value if isinstance(value, Sequence) else (value,)
        return (*(_number(name, "unsigned", size) for size in sizes), *(1,) * (3 - len(sizes)))
    if type_name in types.REALS:
        if not isinstance(value, numbers.Real):
            raise UsageError(f"`{name}` must be a number, not {type(value).__name__}.")
        return float(value)
    if types.is_struct(pointee):
        if value is None and parameter.is_optional:
            return None
        kind = types.ctype(pointee)
        if not isinstance(value, kind | tuple):
            raise UsageError(f"`{name}` must be a {pointee}, not {type(value).__name__}.")
        return kind(*value) if isinstance(value, tuple) else value
    if pointee in ("void", "hipDeviceptr_t"):
        return _address(name, value, is_written=name.startswith("dst"))
    if type_name == TEXT and value:
        raise UsageError(f"`{name}` must be text, not {type(value).__name__}.")
    word = _number(name, type_name, value or 0)
    decode = decoder(api, parameter)
    return decode(word) if decode else word


def _number(name: str, type_name: str, value: Any) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise UsageError(f"`{name}` must be a {type_name}, not {type(value).__name__}.") from None
    if types.ctype(type_name)(number).value != number:
        raise UsageError(f"`{name}` is {number}, which a {type_name} cannot hold.")
    return number


def _address(name: str, value: Any, *, is_written: bool) -> int:
    if isinstance(value, DeviceArray):
        return Bounded(value.address, value.nbytes, value)
    if isinstance(value, ctypes.c_void_p):
        value = value.value
    if isinstance(value, bytes | bytearray | memoryview | ctypes.Array | ctypes.Structure):
        value = np.frombuffer(value, np.uint8)  # type: ignore[arg-type]
    if (buffer := buffer_of(value)) is None:
        return _number(name, "void*", value or 0)
    if not buffer.contiguous:
        raise UsageError(f"`{name}` is not contiguous in row-major order.")
    if is_written and not buffer.writable:
        raise UsageError(f"`{name}` is read-only.")
    return Bounded(buffer.address, buffer.nbytes, buffer.owner)
