"""One set of objects that is changed between calls, or destroyed while a call is queued."""

import struct
import threading

import numpy as np
import pytest
from support.hipblaslt_faces import ATTRIBUTES, Matrix, checked, create, integers, mirror, pinned

from lanewise.rocm import hip
from lanewise.rocm import hipblaslt as lt

A, B = integers(6, 6), integers(6, 6, seed=1)


class InPython:
    def __init__(self, *objects):
        self.handle, self.objects = lt.Handle(), objects

    def set(self, place, name, value):
        setattr(self.objects[place], name, value)

    def matmul(self, a, b, d, stream=None):
        desc, la, lb, ld = self.objects
        self.handle.matmul(desc, 1, a, la, b, lb, 0, d, ld, d, ld, stream=stream)

    def destroy(self):
        self.handle.close()


class InC:
    def __init__(self, *objects):
        self.handle, self.objects = create(""), [*map(mirror, objects)]
        self.kinds = [type(item).__name__ for item in objects]

    def set(self, place, name, value):
        number, code = ATTRIBUTES[self.kinds[place]][name]
        data = struct.pack(code, value)
        checked(f"{self.kinds[place]}SetAttribute", self.objects[place], number, data, len(data))

    def matmul(self, a, b, d, stream=None):
        (desc, la, lb, ld), factors = self.objects, np.float32([1, 0])
        checked(
            "Matmul", self.handle, desc, factors, a, la, b, lb, factors[1:], d, ld, d, ld, 0, 0, 0, stream
        )
        factors[:] = np.nan

    def destroy(self):
        for kind, item in ("", self.handle), *zip(self.kinds, self.objects, strict=True):
            checked(f"{kind}Destroy", item)


@pytest.fixture(params=[InPython, InC])
def case(request, on_engine):
    """The objects, the three addresses, and the matrices."""
    matrices = Matrix(A), Matrix(B), Matrix(0 * A)
    objects = request.param(lt.MatmulDesc(), *(matrix.layout.copy() for matrix in matrices))
    return objects, [matrix.data.ctypes.data for matrix in matrices], matrices


def test_each_change_counts_in_the_next_call(case):
    objects, addresses, (_, _, d) = case
    two, three, vector = (pinned(x, "f4").ctypes.data for x in ([2], [3], A[0]))
    for place, name, value, expected in (
        (0, "transa", 111, A @ B),
        (0, "transa", 112, A.T @ B),
        (2, "order", 1, A.T @ B.T),
        (1, "order", 1, A @ B.T),
        (0, "d_scale_pointer", two, 2 * A @ B.T),
        (0, "d_scale_pointer", three, 3 * A @ B.T),
        (0, "d_scale_pointer", 0, A @ B.T),
        (0, "a_scale_pointer", vector, A[0, 0] * A @ B.T),
        (0, "a_scale_mode", 3, A[0][:, None] * A @ B.T),
        (0, "a_scale_pointer", 0, A @ B.T),
        (0, "epilogue", 131072, 0 * A),
        (0, "epilogue_act_arg1", 4.0, (A @ B.T).clip(0, 4)),
        (0, "epilogue_act_arg0", -2.0, (A @ B.T).clip(-2, 4)),
        (3, "order", 1, (B @ A.T).clip(-2, 4)),
    ):
        objects.set(place, name, value)
        objects.matmul(*addresses)
        hip.hipDeviceSynchronize()
        assert (d.values == expected).all(), name


def test_a_queued_call_waits_its_turn_and_needs_none_of_its_objects(case):
    (objects, addresses, (a, _, d)), stream, go = case, hip.hipStreamCreate(), threading.Event()
    hip.hipLaunchHostFunc(stream, lambda _: (go.wait(60), np.negative(a.data, a.data)), None)
    objects.matmul(*addresses, stream)
    objects.set(0, "epilogue", 2)
    objects.set(1, "order", 1)
    objects.destroy()
    assert not d.values.any()
    go.set()
    hip.hipStreamSynchronize(stream)
    assert (d.values == -A @ B).all()
