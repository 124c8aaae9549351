"""A kernel's parameters: what their annotations mean, and which arguments they take."""

import inspect
import math
import numbers
import typing
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.formats import rows
from lanewise.formats.casting import cast
from lanewise.host import arrays, dlpack
from lanewise.runtime.device import Device
from lanewise.runtime.memory import DeviceArray
from lanewise.targets import Target
from lanewise.tile import registers, values
from lanewise.tile.codegen import quoted
from lanewise.tile.pointers import PointerType, Ptr, element_type
from lanewise.tile.values import Value, boolean

T = TypeVar("T")
_COMPILE_TIME = "known at compile time"
Const: TypeAlias = Annotated[T, _COMPILE_TIME]
"""`Const[int]` marks a parameter whose value is part of the kernel. Each value compiles it again."""


def is_const(annotation: object) -> bool:
    return _COMPILE_TIME in getattr(annotation, "__metadata__", ())


def annotations_of(function: Any, scope: Mapping[str, Any]) -> dict[str, Any]:
    """`scope` holds the variables around the definition, which annotations in quotes may name."""
    found = {}
    for name, parameter in inspect.signature(function).parameters.items():
        annotation = parameter.annotation
        if isinstance(annotation, str):
            annotation = eval(annotation, function.__globals__, dict(scope))
        is_value = isinstance(annotation, type) and issubclass(annotation, Value) and annotation is not Value
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) or not (
            is_value or is_const(annotation) or isinstance(annotation, PointerType)
        ):
            raise UsageError(
                f"Parameter `{name}` must be a plain one with a type such as tile.i32, tile.Ptr[tile.f16] "
                "or tile.Const[int]."
            )
        found[name] = annotation
    return found


def check_const(name: str, annotation: Any, value: Any) -> None:
    wanted = typing.get_args(annotation)[0]
    accepted = {int: numbers.Integral, float: numbers.Real, bool: bool | np.bool_}.get(wanted, wanted)
    if isinstance(wanted, type) and wanted is not Any and not isinstance(value, accepted):
        raise UsageError(f"`{name}` is a Const[{wanted.__name__}], and was given {value!r}.")


class Parameter(NamedTuple):
    name: str
    dtype: Any
    """A class of values, or a PointerType."""

    @classmethod
    def on(cls, target: Target, name: str, annotation: Any) -> "Parameter":
        if annotation is boolean:
            return cls(name, boolean)
        dtype = element_type(annotation, target)
        if not isinstance(dtype, PointerType) and dtype.format.bits < 8:
            raise UsageError(f"Parameter `{name}` is smaller than a byte. Use a wider type.")
        return cls(name, dtype)

    def declared(self) -> ir.Value:
        if isinstance(self.dtype, PointerType):
            return ir.GlobalPointer.named("%" + quoted(self.name))
        kind = ir.u8 if self.dtype is boolean else registers.storage(self.dtype.format)
        return kind.named("%" + quoted(self.name))

    def traced(self) -> Any:
        value: Any = self.declared()
        if isinstance(self.dtype, PointerType):
            return Ptr(value, self.dtype.element)
        return values.join(self.dtype, [value != 0 if self.dtype is boolean else value])

    def argument(self, value: Any, device: Device) -> Any:
        """What the runtime's launch takes for `value`."""
        if isinstance(self.dtype, PointerType):
            return self._array(value, self.dtype.element, device)
        if self.dtype is boolean:
            if not isinstance(value, bool | np.bool_):
                raise self._refusal(f"is a boolean, and was given {value!r}")
            return np.uint8(value)
        format = self.dtype.format
        if isinstance(value, np.generic) and value.dtype == format.dtype:
            return value
        if not isinstance(value, numbers.Integral if format.is_integer else numbers.Real):
            shown = (
                repr(value) if isinstance(value, numbers.Number | str | None) else f"a {type(value).__name__}"
            )
            raise self._refusal(f"is {self.dtype.__name__}, and was given {shown}")
        number: Any = value if format.is_integer else float(value)
        if not format.min <= number <= format.max and (format.is_integer or math.isfinite(number)):
            raise self._refusal(f"holds {format.min} to {format.max}, and {value} is out of that range")
        if format.is_integer or format in (rows.F64, rows.F32, rows.F16):
            return format.dtype.type(number)
        return cast(np.array([number]), format)[0]

    def _array(self, value: Any, element: Any, device: Device) -> Any:
        if value is None:
            return None
        if isinstance(element, PointerType) and isinstance(value, list | tuple):
            if not all(each is None or isinstance(each, DeviceArray) for each in value):
                raise self._refusal("takes a list of device arrays. Make each with device.array")
            checked = (self._array(each, element.element, device) for each in value)
            return np.array([0 if each is None else each.address for each in checked], np.uint64)
        held = _held(value)
        if held is None:
            raise self._refusal(
                f"is {self.dtype}, and takes an array, not a value of type {type(value).__name__}"
            )
        if held not in (accepted := _dtype_names(element)):
            advice = "Convert it with lw.cast or astype"
            if not isinstance(element, PointerType) and element.format.bits < 8:
                advice = "Its elements must be packed, as lw.pack does"
            raise self._refusal(
                f"is {self.dtype}, and the array holds {held}, not {' or '.join(accepted)}. {advice}"
            )
        return value

    def _refusal(self, reason: str) -> UsageError:
        return UsageError(f"argument `{self.name}` {reason}.")


def _held(array: Any) -> str | None:
    if isinstance(array, np.ndarray | DeviceArray) or arrays.is_torch(array):
        return str(getattr(array.dtype, "name", array.dtype)).removeprefix("torch.")
    return dlpack.describe(array).dtype_name if hasattr(type(array), "__dlpack__") else None


def _dtype_names(element: Any) -> tuple[str, ...]:
    if isinstance(element, PointerType):
        return "uint64", "int64"
    format = element.format
    if format.bits < 8:
        return ("uint8", arrays.FP4_PAIR) if format is rows.E2M1 else ("uint8",)
    own = format.dtype_name or format.dtype.name
    # Scales are usually kept as bytes.
    return (own, "uint8") if format is rows.E8M0 else (own, "bool") if format is rows.U8 else (own,)
