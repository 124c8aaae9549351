"""hipBLASLt's C library behind the methods of a Python `Handle`, so that one test serves both."""

import ctypes
import struct

import numpy as np

from lanewise.errors import StatusError
from lanewise.rocm import hip
from lanewise.rocm import hipblaslt as lt

# Numbers and C types as hipBLASLt 1.4.1 has them, written apart from the product's own table.
ATTRIBUTES = {
    "MatrixLayout": {
        "batch_count": (0, "i"), "strided_batch_offset": (1, "q"), "type": (2, "I"), "order": (3, "i"),
        "rows": (4, "Q"), "cols": (5, "Q"), "ld": (6, "q"), "batch_mode": (7, "i"),
    },
    "MatmulDesc": {
        "transa": (0, "i"), "transb": (1, "i"), "epilogue": (2, "I"), "bias_pointer": (3, "Q"),
        "bias_data_type": (4, "i"), "a_scale_mode": (31, "I"), "b_scale_mode": (32, "I"),
        "a_scale_pointer": (5, "Q"), "b_scale_pointer": (6, "Q"), "c_scale_pointer": (7, "Q"),
        "d_scale_pointer": (8, "Q"), "epilogue_aux_scale_pointer": (9, "Q"),
        "epilogue_aux_pointer": (10, "Q"), "epilogue_aux_ld": (11, "q"),
        "epilogue_aux_batch_stride": (12, "q"), "pointer_mode": (13, "i"), "amax_d_pointer": (14, "Q"),
        "epilogue_aux_data_type": (22, "i"), "bias_batch_stride": (23, "i"), "sm_count_target": (33, "i"),
        "compute_input_type_a": (100, "i"), "compute_input_type_b": (101, "i"),
        "epilogue_act_arg0": (102, "f"), "epilogue_act_arg1": (103, "f"),
        "streamk_tile_scheduling": (104, "i"),
    },
    "MatmulPreference": {
        "search_mode": (0, "I"), "max_workspace_bytes": (1, "Q"), "sm_count_target": (2, "i"),
    },
    "MatrixTransformDesc": {
        "scale_type": (0, "i"), "pointer_mode": (1, "i"), "transa": (2, "i"), "transb": (3, "i"),
    },
}  # fmt: skip
_RESULT = struct.Struct("i12xQQif16x")


def call(name, *arguments, prefix="hipblasLt"):
    """A C function's status. Integers go as 64-bit words, and arrays as their addresses."""

    def word(value):
        if isinstance(value, np.ndarray):
            value = value.ctypes.data
        return ctypes.c_uint64(value or 0) if value is None or isinstance(value, int) else value

    return lt.LIBRARY.load()[prefix + name](*map(word, arguments))


def checked(name, *arguments):
    if status := call(name, *arguments):
        raise StatusError(status, name)


def create(kind, *arguments):
    made = ctypes.c_uint64()
    checked(f"{kind}Create", ctypes.byref(made), *arguments)
    return made.value


def mirror(item):
    """A C object with a Python object's attributes."""
    if item is None:
        return None
    kind = type(item).__name__
    first = {
        "MatrixLayout": lambda: (0, 0, 0, 0),
        "MatmulDesc": lambda: (item.compute_type, item.alpha_type),
        "MatmulPreference": tuple,
        "MatrixTransformDesc": lambda: (0,),
    }
    made = create(kind, *first[kind]())
    for name, (number, code) in ATTRIBUTES[kind].items():
        if (value := getattr(item, name)) is not None:
            checked(f"{kind}SetAttribute", made, number, struct.pack(code, value), struct.calcsize(code))
    return made


def _factor(value, kind):
    return value if value is None or isinstance(value, np.ndarray) else np.array(value, kind.format.dtype)


def _wait(stream):
    if not (stream and hip.hipStreamIsCapturing(stream)):
        hip.hipStreamSynchronize(stream)


class CHandle:
    def __init__(self):
        self.handle = create("")

    def close(self):
        if self.handle:
            checked("Destroy", self.handle)
        self.handle = 0

    def check_numerics_drain(self):
        first = np.full(1, 99, np.uint32)
        checked("CheckNumericsDrain", self.handle, first)
        return first[0]

    def heuristic(self, desc, a, b, c, d, preference=None, count=1):
        results, found = np.zeros(_RESULT.size * max(count, 1), np.uint8), np.zeros(1, np.int32)
        objects = map(mirror, (desc, a, b, c, d, preference or lt.MatmulPreference()))
        checked("MatmulAlgoGetHeuristic", self.handle, *objects, count, results, found)
        rows = list(_RESULT.iter_unpack(results))[: found[0]]
        assert all(state == 0 for *_, state, _ in rows)
        return [lt.Algo(index, "", size) for index, _, size, _, _ in rows]

    def matmul(self, desc, alpha, a, la, b, lb, beta, c, lc, d, ld, algo=None, workspace=None, stream=None):
        alpha, beta = (_factor(value, (desc or lt.MatmulDesc()).alpha_type) for value in (alpha, beta))
        chosen = None if algo is None else struct.pack("i20x", getattr(algo, "index", algo))
        operands = alpha, a, mirror(la), b, mirror(lb), beta, c, mirror(lc), d, mirror(ld)
        size = getattr(workspace, "nbytes", 0)
        checked("Matmul", self.handle, mirror(desc), *operands, chosen, workspace, size, stream)
        _wait(stream)

    def matrix_transform(self, desc, alpha, a, la, beta, b, lb, c, lc, stream=None):
        alpha, beta = (_factor(value, desc.scale_type) for value in (alpha, beta))
        operands = alpha, a, mirror(la), beta, b, mirror(lb), c, mirror(lc)
        checked("MatrixTransform", self.handle, mirror(desc), *operands, stream)
        _wait(stream)


def pinned(values, dtype=None):
    """A row-major copy that the host and either engine can use, with an allocation of its exact size."""
    values = np.asarray(values, dtype)
    memory = (ctypes.c_uint8 * values.nbytes).from_address(hip.hipHostMalloc(max(values.nbytes, 1)))
    copy = np.frombuffer(memory, values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


class Matrix:
    """Logical values of shape ([batch,] rows, cols), stored as the layout says, with 77 in any gaps."""

    def __init__(self, values, kind="f32", order="col", padding=0):
        values, kind = np.asarray(values), lt.DataType.of(kind)
        *batch, rows, cols = values.shape
        self._by_columns, self._length = order == "col", rows if order == "col" else cols
        lines = values.swapaxes(-1, -2) if self._by_columns else values
        stored = np.full((*lines.shape[:-1], self._length + padding), 77.0)
        stored[..., : self._length] = lines
        self.data = pinned(stored.astype(kind.format.dtype))
        ld = self._length + padding
        self.layout = lt.MatrixLayout(kind, rows, cols, ld, order, *batch or [1], ld * lines.shape[-2])

    def __iter__(self):
        return iter((self.data, self.layout))

    @property
    def values(self):
        lines = self.data[..., : self._length].astype(np.float64)
        return lines.swapaxes(-1, -2) if self._by_columns else lines

    @property
    def gaps_are_untouched(self):
        return (self.data[..., self._length :].astype(np.float64) == 77).all()


def integers(*shape, seed=0, limit=3):
    return np.random.default_rng([seed, *shape]).integers(-limit, limit + 1, shape).astype(np.float64)
