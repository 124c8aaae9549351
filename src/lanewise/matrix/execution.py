"""Run a matrix instruction on numpy arrays."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.formats.casting import convert
from lanewise.formats.rows import F32
from lanewise.ir import Pointer, i64
from lanewise.matrix.native import emit_multiply
from lanewise.matrix.op import MatrixOp
from lanewise.matrix.rules import require_exact
from lanewise.matrix.values import codes_of


def multiply(
    op: MatrixOp,
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None,
    a_scale: ArrayLike | None,
    b_scale: ArrayLike | None,
    exact: bool,
) -> NDArray[Any]:
    matrices = _present(op, {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale})
    matrices["c"] = np.zeros(op.c.shape, op.c.format.dtype) if c is None else c
    registers: dict[str, ArrayLike] = {}
    for name, matrix in matrices.items():
        with _naming(op, name):
            if name == "a" and op.index:
                codes, places = _compress(op, matrix)
                registers |= {"a": op.a.pack_codes(codes), "index": op.index.pack_codes(places)}
            else:
                registers[name] = op.operands[name].pack(matrix)
    return op.d.unpack(execute(op, registers, exact))


def execute(op: MatrixOp, given: Mapping[str, ArrayLike | None], exact: bool) -> NDArray[np.uint32]:
    inputs = {}
    for name, registers in _present(op, given).items():
        with _naming(op, name):
            inputs[name] = op.operands[name].checked(registers)
    run = _compiled(op, bool(exact))
    if exact and not op.d.format.is_integer:
        require_exact(op.target)
    batches = {name: words.shape[:-2] for name, words in inputs.items()}
    try:
        batch = np.broadcast_shapes(*batches.values())
    except ValueError:
        raise UsageError(f"The operands' leading axes do not broadcast together: {batches}.") from None

    d = np.empty((*batch, op.d.registers, op.wave_size), np.uint32)
    if op.d.fixed:
        # As when D and C are the same registers, so that a half that is not written stays.
        d[...] = inputs["c"]
    arrays = {name: np.ascontiguousarray(words) for name, words in inputs.items()} | {"d": d}
    addresses = np.empty((*batch, len(arrays)), np.int64)
    for place, name in enumerate(op.operands):
        array = arrays[name]
        starts = np.arange(math.prod(array.shape[:-2])) * (math.prod(array.shape[-2:]) * array.itemsize)
        addresses[..., place] = array.ctypes.data + starts.reshape(array.shape[:-2])
    run(addresses.ctypes.data, math.prod(batch))
    return d


@functools.lru_cache(maxsize=256)
def _compiled(op: MatrixOp, exact: bool) -> Callable[[int, int], None]:
    def run(addresses: Pointer, count: i64) -> None:
        with ir.loop(count) as number:
            row = addresses + number * (8 * len(op.operands))
            pointers = {name: (row + 8 * place).load(Pointer) for place, name in enumerate(op.operands)}
            emit_multiply(op, exact=exact, staged=None, **pointers)

    return ir.jit(run)


def _present(op: MatrixOp, given: Mapping[str, ArrayLike | None]) -> dict[str, ArrayLike]:
    for name, value in given.items():
        if value is None and name in op.operands:
            raise UsageError(f"{op.name} needs `{name}`.")
        if value is not None and name not in op.operands:
            raise UsageError(f"{op.name} takes no `{name}`.")
    return {name: value for name, value in given.items() if value is not None}


@contextmanager
def _naming(op: MatrixOp, operand: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"`{operand}` of {op.name}: {error}") from None


def _compress(op: MatrixOp, a: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    """The codes of the two kept elements of each four along k, and their places."""
    codes = codes_of(a, op.a.format)
    if codes.shape[-2:] != (op.m, op.k):
        raise UsageError(f"With its zeros it is {op.m}×{op.k}, but the shape is {codes.shape}.")
    fours = codes.reshape(*codes.shape[:-1], op.k // 4, 4)
    zeros = convert(fours.view(op.a.format.dtype), op.a.format, F32) == 0
    for *row, four in np.argwhere(zeros.sum(-1) < 2)[:1].tolist():
        place = ", ".join(map(str, [*row, f"{4 * four}:{4 * four + 4}"]))
        raise UsageError(f"Each four along k must hold two zeros, but a[{place}] does not.")
    places = np.sort(np.argsort(zeros, axis=-1, kind="stable")[..., :2], axis=-1)
    shape = (*codes.shape[:-1], op.k // 2)
    return np.take_along_axis(fours, places, -1).reshape(shape), places.reshape(shape)
