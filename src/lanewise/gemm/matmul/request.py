"""What the caller of `matmul` asks for, split into arrays and the settings that shape the problem."""

from typing import Any, NamedTuple

import numpy as np

from lanewise.errors import UsageError
from lanewise.formats.quantized import Quantized, stored, stored_shape
from lanewise.formats.rows import Format

NUMBERS = (int, float, np.integer, np.floating)
CLAMP = object()
"""The activation, once its bounds are taken out."""


class Request(NamedTuple):
    """`matmul`'s arguments."""

    a: Any
    b: Any
    out: Any = None
    c: Any = None
    c_scale: Any = None
    bias: Any = None
    bias_gradient: Any = None
    aux: Any = None
    aux_scale: Any = None
    amax: Any = None
    out_scale: Any = None
    alpha: Any = 1.0
    beta: Any = None
    activation: Any = None
    bias_source: Any = "d"
    out_dtype: Any = None
    compute_dtype: Any = None
    precision: Any = "promoted"
    algorithm: Any = None


_ARRAYS = slice(Request._fields.index("out"), Request._fields.index("alpha"))
_ARRAY_NAMES = Request._fields[_ARRAYS]
_CHOICES = slice(Request._fields.index("bias_source"), None)


class Coding(NamedTuple):
    """What a Quantized adds to its arrays."""

    format: Format
    scale_format: Format
    block: tuple[int, int]
    columns: int
    has_rows: bool
    transposed: bool


class Settings(NamedTuple):
    a: Coding | None
    b: Coding | None
    is_scaled: bool
    """Whether the host's alpha or beta could make a fraction of a whole number."""
    activation: Any
    bias_source: Any
    out_dtype: Any
    compute_dtype: Any
    precision: Any
    algorithm: Any


def split(request: Request) -> tuple[dict[str, Any], tuple[Any, ...], tuple[float, ...]]:
    """The arrays by name, the fields of `Settings`, and a `Call`'s numbers. Every product comes this way."""
    arrays: dict[str, Any] = {}
    codings = _add_operand(arrays, "a", request.a), _add_operand(arrays, "b", request.b)
    for name, array in zip(_ARRAY_NAMES, request[_ARRAYS]):  # noqa: B905 - a keyword makes zip slow
        if array is not None:
            arrays[name] = array
    alpha, beta, activation, bounds = request.alpha, request.beta, request.activation, (0.0, 0.0)
    if not isinstance(alpha, NUMBERS):
        arrays["alpha"], alpha = alpha, 1.0
    if beta is None:
        beta = request.c is not None
    elif not isinstance(beta, NUMBERS):
        arrays["beta"], beta = beta, 1.0
    if beta and request.c is None:
        raise UsageError("beta multiplies c, which is not given.")
    if activation is not None and not isinstance(activation, str):
        activation, bounds = CLAMP, _clamp_bounds(activation)
    is_scaled = alpha != 1 or beta not in (0, 1) or bounds[0] % 1 > 0 or bounds[1] % 1 > 0
    return arrays, (*codings, is_scaled, activation, *request[_CHOICES]), (float(alpha), float(beta), *bounds)


def _add_operand(arrays: dict[str, Any], name: str, operand: Any) -> Coding | None:
    if not isinstance(operand, Quantized):
        arrays[name] = operand
        return None
    arrays[name], arrays[name + ".scales"], tensor_scale = stored(operand)
    if tensor_scale is not None:
        arrays[name + ".tensor_scale"] = tensor_scale
    shape = stored_shape(operand)
    coding = (
        operand.format,
        operand.scale_format,
        operand.block,
        shape[-1],
        len(shape) > 1,
        operand.transposed,
    )
    return tuple.__new__(Coding, coding)


def _clamp_bounds(activation: Any) -> tuple[float, float]:
    match activation:
        case ("clamp", low, high) if isinstance(low, NUMBERS) and isinstance(high, NUMBERS):
            if not low <= high:
                raise UsageError(f"The clamp's lower bound, {low}, is not below {high}.")
            return float(low), float(high)
    raise UsageError(f"An activation is a name such as 'gelu', or ('clamp', low, high), not {activation!r}.")
