"""Run a matrix instruction on numpy arrays."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.ir import Pointer, i64
from lanewise.matrix.native import emit_multiply
from lanewise.matrix.op import MatrixOp


def multiply(
    op: MatrixOp,
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None,
    a_scale: ArrayLike | None,
    b_scale: ArrayLike | None,
    exact: bool,
) -> NDArray[Any]:
    matrices = {"a": a, "b": b, "c": c, "a_scale": a_scale, "b_scale": b_scale}
    if c is None:
        matrices["c"] = np.zeros(op.c.shape, op.c.format.dtype)
    if op.index:
        matrices["a"], matrices["index"] = _compress(op, a)
    _require_operands(op, matrices)
    registers = {}
    for name, matrix in matrices.items():
        try:
            registers[name] = None if matrix is None else op.operands[name].pack(matrix)
        except UsageError as error:
            raise UsageError(f"`{name}` of {op.name}: {error}") from None
    return op.d.unpack(execute(op, registers, exact))


def execute(op: MatrixOp, given: Mapping[str, ArrayLike | None], exact: bool) -> NDArray[np.uint32]:
    _require_operands(op, given)
    inputs = {}
    for name, registers in given.items():
        try:
            if registers is not None:
                inputs[name] = op.operands[name].checked(registers)
        except UsageError as error:
            raise UsageError(f"`{name}` of {op.name}: {error}") from None
    batches = {name: words.shape[:-2] for name, words in inputs.items()}
    try:
        batch = np.broadcast_shapes(*batches.values())
    except ValueError:
        raise UsageError(f"The operands' leading axes do not broadcast together: {batches}.") from None

    d = np.zeros((*batch, op.d.registers, op.wave_size), np.uint32)
    if op.c == op.d:
        d[...] = inputs[
            "c"
        ]  # As when D and C are the same registers, so that a half that is not written stays.
    arrays = {name: np.ascontiguousarray(words) for name, words in inputs.items()} | {"d": d}
    addresses = np.empty((*batch, len(arrays)), np.int64)
    for place, name in enumerate(op.operands):
        array = arrays[name]
        starts = np.arange(math.prod(array.shape[:-2])) * (math.prod(array.shape[-2:]) * array.itemsize)
        addresses[..., place] = array.ctypes.data + starts.reshape(array.shape[:-2])
    _compiled(op, bool(exact))(addresses.ctypes.data, math.prod(batch))
    return d


@functools.lru_cache(maxsize=256)
def _compiled(op: MatrixOp, exact: bool) -> Callable[[int, int], None]:
    def run(addresses: Pointer, count: i64) -> None:
        with ir.loop(count) as number:
            row = addresses + number * (8 * len(op.operands))
            pointers = {name: (row + 8 * place).load(Pointer) for place, name in enumerate(op.operands)}
            emit_multiply(op, exact=exact, **pointers)

    return ir.jit(run)


def _require_operands(op: MatrixOp, given: Mapping[str, object]) -> None:
    for name, value in given.items():
        if value is None and name in op.operands:
            raise UsageError(f"{op.name} needs `{name}`.")
        if value is not None and name not in op.operands:
            raise UsageError(f"{op.name} takes no `{name}`.")


def _compress(op: MatrixOp, a: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    """The two kept elements of each four along k, and their places."""
    dense = np.asarray(a)
    if dense.shape[-2:] != (op.m, op.k):
        raise UsageError(f"`a` of {op.name} is {op.m}×{op.k} with its zeros, but has shape {dense.shape}.")
    fours = dense.reshape(*dense.shape[:-1], op.k // 4, 4)
    zeros = fours == 0
    for *where, four in np.argwhere(zeros.sum(-1) < 2)[:1].tolist():
        place = ", ".join(map(str, [*where, f"{4 * four}:{4 * four + 4}"]))
        raise UsageError(f"{op.name} needs two zeros in each four along k, but a[{place}] has fewer.")
    places = np.sort(np.argsort(zeros, axis=-1, kind="stable")[..., :2], axis=-1)
    shape = (*dense.shape[:-1], op.k // 2)
    return np.take_along_axis(fours, places, -1).reshape(shape), places.reshape(shape)
