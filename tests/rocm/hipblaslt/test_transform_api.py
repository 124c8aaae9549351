"""The matrix transform's descriptor and rules."""

import numpy as np
import pytest
from support.hipblaslt_faces import Matrix, integers, pinned

from lanewise.errors import StatusError
from lanewise.rocm.hipblaslt import MatrixTransformDesc, Status

A, B = integers(2, 5, 3), integers(2, 5, 3, seed=1)


@pytest.mark.parametrize(
    "kind, scale", [("f32", "f32"), ("f16", "f16"), ("bf16", "f32"), ("i8", "f32"), ("i32", "f32")]
)
def test_transposes_and_orders(handle, kind, scale):
    a, b, c = Matrix(A.swapaxes(1, 2), kind), Matrix(B, kind, "row", 1), Matrix(0 * A, kind, "row", 2)
    handle.matrix_transform(MatrixTransformDesc(scale, transa="T"), 2, *a, -3, *b, *c)
    assert (c.values == 2 * A - 3 * B).all()
    assert c.gaps_are_untouched


def test_factors_on_the_device_and_in_place(handle):
    a, b = Matrix(A), Matrix(B.swapaxes(1, 2))
    desc = MatrixTransformDesc(pointer_mode="device", transb="T")
    handle.matrix_transform(desc, pinned([2], "f4"), *a, pinned([4], "f4"), *b, *a)
    assert (a.values == 2 * A + 4 * B).all()


@pytest.mark.parametrize("factor", [0, None])
def test_either_matrix_may_be_left_out(handle, factor):
    c = Matrix(0 * A, "f16", "row")
    handle.matrix_transform(MatrixTransformDesc(), 2, *Matrix(A), factor, None, None, *c)
    assert (c.values == 2 * A).all()
    handle.matrix_transform(MatrixTransformDesc(), factor, None, None, 3, *Matrix(B), *c)
    assert (c.values == 3 * B).all()


def test_refusals(handle):
    a, c, plain = Matrix(A), Matrix(np.ones((3, 3))), MatrixTransformDesc()
    for status, desc, source in (
        (Status.INVALID_VALUE, plain, a),
        (Status.INVALID_VALUE, plain, Matrix(A[0])),
        (Status.INVALID_VALUE, plain, (None, c.layout)),
        (Status.INVALID_VALUE, plain, (a.data, None)),
        (Status.INVALID_VALUE, plain, (pinned(np.ones(8, "f4")), c.layout)),
        (Status.INVALID_VALUE, MatrixTransformDesc(transa="T"), c),
        (Status.NOT_SUPPORTED, MatrixTransformDesc("i8"), c),
        (Status.NOT_SUPPORTED, MatrixTransformDesc(pointer_mode=4), c),
    ):
        with pytest.raises(StatusError) as raised:
            handle.matrix_transform(desc, 2, *source, 0, None, None, *c)
        assert raised.value.status == status
    assert (c.values == 1).all()
