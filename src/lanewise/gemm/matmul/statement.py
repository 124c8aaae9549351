"""From arrays' shapes, strides and formats to a `Problem`."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lanewise.errors import UnsupportedError, UsageError, suggestion
from lanewise.formats import operands
from lanewise.formats.rows import BF16, F16, F32, F64, I8, I32, Format, find_format
from lanewise.gemm import validation
from lanewise.gemm.matmul import axes, gathering
from lanewise.gemm.matmul.axes import Term
from lanewise.gemm.matmul.memory import Place
from lanewise.gemm.matmul.request import CLAMP, Coding, Settings
from lanewise.gemm.problem import Activation, BiasGradient, Epilogue, Operand, Precision, Problem, Scales
from lanewise.host import arrays, dlpack

T = TypeVar("T")

_ACTIVATIONS = {
    **{kind.value: (kind, False) for kind in Activation if kind is not Activation.CLAMP},
    "silu": (Activation.SWISH, False),
    **{f"{kind.value}_gradient": (kind, True) for kind in validation.GRADIENTS},
}
# Each array's field in the epilogue and in the call, where that is not its own name.
_EPILOGUE_FIELDS = {"out_scale": "d_scale", "bias_gradient": "bias"}
_CALL_FIELDS = _EPILOGUE_FIELDS | {
    "out": "d",
    "alpha": "alpha_address",
    "beta": "beta_address",
    **{f"{name}.scales": f"{name}_scales" for name in "ab"},
    **{f"{name}.tensor_scale": f"{name}_matrix_scale" for name in "ab"},
}


class Statement(NamedTuple):
    problem: Problem
    shape: tuple[int, ...]
    """The result's."""
    fields: dict[str, str]
    """For each array, and for "out" even if it is not given, its field in a `Call`."""
    offsets: dict[str, list[int]]
    """What is added to each one's address, for each of the calls that the product takes."""
    gathered: dict[str, gathering.Gathering]
    """The outputs that several of those calls add to. Their `offsets` are within the shares."""


class _Strided(NamedTuple):
    format: Format
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bits."""

    @classmethod
    def of(cls, array: Any) -> "_Strided":
        shape, strides, _ = Place.of(array)
        return cls(operands.hold(array)[1], shape, tuple(8 * stride for stride in strides))

    def swapped(self) -> "_Strided":
        return _Strided(self.format, *((*values[:-2], values[-1], values[-2]) for values in self[1:]))

    def with_axis(self, place: int) -> "_Strided":
        """A new axis of one element, with `place` axes after it."""
        at = max(len(self.shape) - place, 0)
        shape, strides = self.shape, self.strides
        return _Strided(self.format, (*shape[:at], 1, *shape[at:]), (*strides[:at], 0, *strides[at:]))

    def term(self, batch_axes: int, rows_each: int = 1, block: tuple[int, int] = (1, 1)) -> Term:
        steps = [stride if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)]
        *batches, row, column = [0] * (batch_axes + 2 - len(steps)) + steps
        return Term(self.format, batches, row, column, rows_each, block)


def outputs(settings: Settings) -> tuple[str, ...]:
    """The names of the arrays that are written."""
    return "out", "amax", "bias_gradient", *(() if _activation(settings)[1] else ("aux",))


def state(given: dict[str, Any], settings: Settings) -> Statement:
    activation, gradient = _activation(settings)
    source = _check_combination(given, settings)
    parts = {**_operand_parts("a", given, settings.a), **_operand_parts("b", given, settings.b)}
    (*a_batches, m, k), (*b_batches, n, b_k) = parts["a"].shape, parts["b"].shape
    has_rows, has_columns = given["a"].ndim > 1, given["b"].ndim > 1
    a_shape, b_shape = (*a_batches, *[m] * has_rows, k), (*b_batches, b_k, *[n] * has_columns)
    if k != b_k:
        hint = " For a weight stored as (out, in), pass its .T." if n == k and has_columns else ""
        raise UsageError(f"a is {a_shape} and b is {b_shape}, so K is both {k} and {b_k}.{hint}")
    try:
        sizes = list(np.broadcast_shapes(tuple(a_batches), tuple(b_batches)))
    except ValueError:
        raise UsageError(f"a is {a_shape} and b is {b_shape}, whose leading axes do not broadcast.") from None
    shape = (*sizes, *[m] * has_rows, *[n] * has_columns)

    terms = {}
    for name, part in parts.items():
        block = _block(name, settings)
        spans_rows = name in ("a", "a.scales")
        terms[name] = part.term(len(sizes), block[0] if spans_rows else 0, block)
    others = {name: _Strided.of(array) for name, array in given.items() if name not in parts}
    accumulator = _accumulator(parts["a"].format, parts["b"].format, settings)
    format = _result_format(parts, others, accumulator, settings)
    others.setdefault("out", _Strided(format, shape, dlpack.dense_strides(shape, format.bits)))
    for name, array in others.items():
        _check_shape(name, array, shape, name in outputs(settings))
        if name in ("amax", "beta"):
            array = _Strided(array.format, (), ())
        array = array if has_columns else array.with_axis(0)
        array = array if has_rows else array.with_axis(1)
        terms[name] = array.term(len(sizes))
        if source and name == "bias_gradient":
            _orient(terms[name], array, source, m, n)

    listed = list(terms.values())
    axes.merge(sizes, listed)
    # A bias gradient's rows must stay rows, and B's counts each batch.
    sums_rows = source is None or (source is BiasGradient.D and not terms["bias_gradient"].rows_each)
    if sums_rows and m and 0 not in sizes:
        m = axes.fold(sizes, listed, m)
    axes.put_longest_last(sizes, listed)
    offsets = {name: axes.outer_offsets(sizes, term) for name, term in terms.items()}
    gathered = _gathered(terms, offsets, sizes[-1], m, n)
    for name, found in gathered.items():
        validation.check(found.problem)
        terms[name], offsets[name] = found.share, found.offsets

    fields = {name: _CALL_FIELDS.get(name, name) for name in terms}
    narrowed = _narrowed(settings.compute_dtype, accumulator)
    a, b = _operand("a", terms, fields, m, k, narrowed[0]), _operand("b", terms, fields, n, k, narrowed[1])
    layouts: dict[str, Any] = {
        _EPILOGUE_FIELDS.get(name, name): terms[name].matrix_layout(m, n)
        if name in ("out", "c", "aux")
        else terms[name].layout()
        for name in others
    }
    d = layouts.pop("out")
    epilogue = Epilogue(**layouts, bias_gradient=source, activation=activation, gradient=gradient)
    precision = _chosen("precision", settings.precision, {mode.value: mode for mode in Precision})
    problem = Problem(sizes[-1], m, n, k, a, b, d, epilogue, accumulator, precision)
    validation.check(problem)
    return Statement(problem, shape, fields, offsets, gathered)


def _gathered(
    terms: dict[str, Term], offsets: dict[str, list[int]], batch: int, m: int, n: int
) -> dict[str, gathering.Gathering]:
    found = {}
    if "amax" in terms and len(offsets["amax"]) > 1:
        found["amax"] = gathering.of_amax(terms["amax"], len(offsets["amax"]))
    sums = terms.get("bias_gradient")
    if sums and not all(sums.batches[:-1]) and (length := n if sums.column else m):
        found["bias_gradient"] = gathering.of_bias_gradient(sums, offsets["bias_gradient"], batch, length)
    return found


def _chosen(option: str, value: object, choices: Mapping[str, T]) -> T:
    name = str(value).strip().lower()
    if name not in choices:
        raise UsageError(
            f"There is no {option} {value!r}.{suggestion(name, choices)} "
            f"The choices are {', '.join(choices)}."
        )
    return choices[name]


def _activation(settings: Settings) -> tuple[Activation, bool]:
    if settings.activation is CLAMP:
        return Activation.CLAMP, False
    if settings.activation == "clamp":
        raise UsageError("A clamp needs its bounds, as in activation=('clamp', 0, 6).")
    return _chosen("activation", settings.activation, _ACTIVATIONS)


def _check_combination(given: dict[str, Any], settings: Settings) -> BiasGradient | None:
    source = _chosen("bias_source", settings.bias_source, {kind.value: kind for kind in BiasGradient})
    for name, needed in ("c_scale", "c"), ("aux_scale", "aux"):
        if name in given and needed not in given:
            raise UsageError(f"{name} multiplies {needed}, which is not given.")
    if "aux_scale" in given and _activation(settings)[1]:
        raise UsageError("aux_scale applies when aux is written, and a gradient reads it.")
    if "bias_gradient" not in given:
        if source is not BiasGradient.D:
            raise UsageError("bias_source says what is summed into bias_gradient, which is not given.")
        return None
    if "bias" in given:
        raise UsageError("A product takes a bias or gives a bias_gradient, and not both.")
    return source


def _operand_parts(name: str, given: dict[str, Any], coding: Coding | None) -> dict[str, _Strided]:
    """The elements and their scales, each with K last."""
    parts = {key: _Strided.of(array) for key, array in given.items() if key.partition(".")[0] == name}
    format, shape, strides = parts[name]
    if not shape:
        raise UsageError(f"{name} is a single number, and must have at least one axis.")
    if coding:
        step = coding.format.bits if coding.format.bits < 8 else strides[-1]
        parts[name] = _Strided(coding.format, (*shape[:-1], coding.columns), (*strides[:-1], step))
        if coding.scale_format.bits == 8:
            parts[name + ".scales"] = parts[name + ".scales"]._replace(format=coding.scale_format)
    if len(shape) == 1:
        parts = {key: part.with_axis(1) for key, part in parts.items()}
    elif _is_stored_k_first(name, coding):
        parts = {key: part.swapped() for key, part in parts.items()}
    if arrays.is_packed(given[name]):
        format, shape, strides = parts[name]
        if shape[-1] > 1 and strides[-1] != 8:
            raise UsageError(f"{name} holds pairs of fp4, which must follow one another along K.")
        parts[name] = _Strided(format, (*shape[:-1], 2 * shape[-1]), (*strides[:-1], format.bits))
    return parts


def _is_stored_k_first(name: str, coding: Coding | None) -> bool:
    return (name == "b") != bool(coding and coding.transposed)


def _block(name: str, settings: Settings) -> tuple[int, int]:
    """Rows and depth."""
    operand, _, part = name.partition(".")
    if part != "scales":
        return 1, 1
    coding: Coding = getattr(settings, operand)
    rows, columns = coding.block
    return (columns, rows) if coding.has_rows and _is_stored_k_first(operand, coding) else (rows, columns)


def _accumulator(a: Format, b: Format, settings: Settings) -> Format:
    if (a is F64) != (b is F64):
        name = "a" if a is F64 else "b"
        raise UnsupportedError(f"a is {a} and b is {b}, and f64 multiplies only f64. Cast {name} to f32.")
    return F64 if a is F64 else I32 if a is b is I8 and not (settings.a or settings.b) else F32


def _result_format(
    parts: dict[str, _Strided], others: dict[str, _Strided], accumulator: Format, settings: Settings
) -> Format:
    asked = None if settings.out_dtype is None else find_format(settings.out_dtype)
    if "out" in others:
        if asked not in (None, others["out"].format):
            raise UsageError(f"out_dtype is {asked}, and out is {others['out'].format}.")
        return others["out"].format
    if asked:
        return asked
    if accumulator is I32:
        stays_whole = (
            not settings.is_scaled
            and _activation(settings)[0] in (Activation.NONE, Activation.RELU, Activation.CLAMP)
            and all(
                array.format.is_integer for name, array in others.items() if name not in outputs(settings)
            )
        )
        return I32 if stays_whole else F32
    wide = {parts[name].format for name in "ab"} & {F64, F32, F16, BF16}
    return wide.pop() if len(wide) == 1 else F32


def _check_shape(name: str, array: _Strided, result: tuple[int, ...], is_output: bool) -> None:
    shape = array.shape
    if name in ("amax", "beta"):
        if any(size != 1 for size in shape):
            raise UsageError(f"{name} is one number, and its shape is {shape}.")
    elif name in ("out", "aux"):
        if shape != result:
            raise UsageError(f"{name} is {shape}, and the product is {result}.")
    elif len(shape) > len(result) or any(
        size not in (1, full) for size, full in zip(shape[::-1], result[::-1], strict=False)
    ):
        raise UsageError(f"{name} is {shape}, which does not broadcast to the product's {result}.")
    if is_output:
        validation.check_distinct(name, array.strides, shape)


def _orient(term: Term, array: _Strided, source: BiasGradient, m: int, n: int) -> None:
    """The axis that a bias gradient keeps is the one with a stride, even if it has one element."""
    last = (1, 1, *array.shape)[-2:]
    if last == (1, n) and source is not BiasGradient.A:
        term.column, term.rows_each = term.column or term.format.bits, 0
    elif last == (m, 1) and source is not BiasGradient.B:
        term.row = term.row or term.format.bits
    else:
        fits = [f"({n},)"] * (source is not BiasGradient.A) + [f"({m}, 1)"] * (source is not BiasGradient.B)
        raise UsageError(f"The bias_gradient of {source.value} ends in {' or '.join(fits)}, not in {last}.")


def _narrowed(compute_dtype: Any, accumulator: Format) -> list[Format | None]:
    pair = compute_dtype if isinstance(compute_dtype, tuple) else (compute_dtype, compute_dtype)
    if len(pair) != 2:
        raise UsageError(f"compute_dtype is a format, or one for a and one for b, not {compute_dtype!r}.")
    formats = [None if name is None else find_format(name) for name in pair]
    return [None if format is accumulator else format for format in formats]


def _operand(
    name: str, terms: dict[str, Term], fields: dict[str, str], rows: int, k: int, narrowed: Format | None
) -> Operand:
    scales, whole = terms.get(name + ".scales"), terms.get(name + ".tensor_scale")
    if scales and not (whole or scales.row or scales.column):
        scales, whole, fields[name + ".scales"] = None, scales, f"{name}_matrix_scale"
    blocks = Scales(scales.layout(), scales.rows_each or scales.block[0], scales.block[1]) if scales else None
    return Operand(
        terms[name].matrix_layout(rows, k), blocks, whole.layout() if whole else None, narrowed=narrowed
    )
