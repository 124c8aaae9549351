"""Creating, setting and getting: by number through the C library, and by name in Python."""

import ctypes
import dataclasses
import struct

import numpy as np
import pytest
from support.hipblaslt_faces import ATTRIBUTES, call, create

from lanewise.errors import StatusError
from lanewise.rocm import hipblaslt as lt
from lanewise.rocm.hipblaslt import Status

SUCCESS, INVALID, NOT_INITIALIZED = Status.SUCCESS, Status.INVALID_VALUE, Status.NOT_INITIALIZED
ARGUMENTS = {
    "MatrixLayout": (2, 128, 64, 130),
    "MatmulDesc": (2, 0),
    "MatmulPreference": (),
    "MatrixTransformDesc": (0,),
}
UNSET = 255
# Each attribute's default, and another value. Those that are not here start at 0.
VALUES = {
    "batch_count": (1, 2), "type": (2, 1000), "rows": (128, 1 << 40), "cols": (64, 3), "ld": (130, 1 << 33),
    "transa": (111, 112), "transb": (111, 113), "epilogue": (1, 131204), "pointer_mode": (0, 4),
    "bias_data_type": (UNSET, 2), "epilogue_aux_data_type": (UNSET, 0), "scale_type": (0, 2),
    "compute_input_type_a": (UNSET, 2), "compute_input_type_b": (UNSET, 14),
    "a_scale_mode": (None, 2), "b_scale_mode": (None, 1001), "order": (0, 101), "batch_mode": (0, 1),
    "epilogue_act_arg0": (0, -1.5), "epilogue_act_arg1": (0, 0.25), "streamk_tile_scheduling": (0, 2),
}  # fmt: skip
EVERY = [(kind, name) for kind, names in ATTRIBUTES.items() for name in names]


class InC:
    def __init__(self, kind):
        self.kind, self.handle = kind, create(kind, *ARGUMENTS[kind])

    def set(self, name, value):
        number, code = ATTRIBUTES[self.kind][name]
        data = struct.pack(code, value)
        return call(f"{self.kind}SetAttribute", self.handle, number, data, len(data))

    def get(self, name):
        number, code = ATTRIBUTES[self.kind][name]
        buffer, written, size = np.full(16, 0xEE, np.uint8), np.zeros(1, np.uint64), struct.calcsize(code)
        status = call(f"{self.kind}GetAttribute", self.handle, number, buffer, size, written)
        if status == INVALID:
            return None
        assert (status, written[0], set(buffer[size:])) == (SUCCESS, size, {0xEE})
        return struct.unpack_from(code, buffer)[0]


class InPython:
    def __init__(self, kind):
        self.item = getattr(lt, kind)(*ARGUMENTS[kind])

    def set(self, name, value):
        try:
            setattr(self.item, name, value)
        except StatusError as error:
            return error.status
        return SUCCESS

    def get(self, name):
        value = getattr(self.item, name)
        return UNSET if value is None and "type" in name else value


@pytest.fixture(params=[InPython, InC])
def make(request):
    return request.param


@pytest.mark.parametrize("kind, name", EVERY)
def test_an_attribute_has_its_default_and_keeps_what_is_set(make, kind, name):
    item, (default, other) = make(kind), VALUES.get(name, (0, 0x7F00_0000_1230 if "pointer" in name else 80))
    assert item.get(name) == default
    assert item.set(name, other) == SUCCESS
    assert item.get(name) == other
    fresh, mode = make(kind), name.replace("pointer", "mode")
    assert all(item.get(rest) == fresh.get(rest) for rest in ATTRIBUTES[kind] if rest not in (name, mode))


def test_the_table_here_misses_no_attribute():
    for kind, names in ATTRIBUTES.items():
        fields = dataclasses.fields(getattr(lt, kind))
        assert {field.name for field in fields if field.metadata["number"] is not None} == set(names)


@pytest.mark.parametrize("kind, name", EVERY)
def test_a_short_or_null_buffer_is_refused(kind, name):
    item, (number, code) = InC(kind), ATTRIBUTES[kind][name]
    size, written, before = struct.calcsize(code), np.zeros(1, np.uint64), item.get(name)
    valid = np.frombuffer(struct.pack(code, VALUES.get(name, (0, 1))[1]), np.uint8).copy()
    for buffer, length in (valid, 0), (valid, 1), (valid, size // 2), (None, size), (None, 0):
        assert call(f"{kind}SetAttribute", item.handle, number, buffer, length) == INVALID
        assert call(f"{kind}GetAttribute", item.handle, number, buffer, length, written) == INVALID
        assert call(f"{kind}GetAttribute", item.handle, number, buffer, length, None) == INVALID
    assert item.get(name) == before


@pytest.mark.parametrize(
    "kind, null_object, null_written, longer, last",
    [
        ("MatrixLayout", NOT_INITIALIZED, SUCCESS, SUCCESS, 8),
        ("MatmulDesc", NOT_INITIALIZED, SUCCESS, SUCCESS, 105),
        ("MatmulPreference", INVALID, SUCCESS, SUCCESS, 3),
        ("MatrixTransformDesc", INVALID, INVALID, INVALID, 4),
    ],
)
def test_nulls_and_unknown_attributes(kind, null_object, null_written, longer, last):
    item, buffer, written = InC(kind).handle, np.zeros(2, np.uint64), np.zeros(1, np.uint64)
    assert call(f"{kind}Create", None, *ARGUMENTS[kind]) == INVALID
    assert call(f"{kind}SetAttribute", None, 0, buffer, 4) == null_object
    assert call(f"{kind}GetAttribute", None, 0, buffer, 4, written) == null_object
    assert call(f"{kind}GetAttribute", item, 0, buffer, 4, None) == null_written
    assert call(f"{kind}GetAttribute", item, 0, buffer, 16, written) == longer
    for unknown in last, 999:
        assert call(f"{kind}SetAttribute", item, unknown, buffer, 8) == INVALID
        assert call(f"{kind}GetAttribute", item, unknown, buffer, 8, written) == INVALID
    assert call(f"{kind}Destroy", None) == INVALID
    assert call(f"{kind}Destroy", item) == SUCCESS
    assert (
        call(f"{kind}Destroy", item)
        == call(f"{kind}GetAttribute", item, 0, buffer, 4, written)
        == NOT_INITIALIZED
    )


@pytest.mark.parametrize(
    "kind, name, good, bad",
    [
        ("MatmulDesc", "sm_count_target", [80, 0], [-5]),
        ("MatmulPreference", "sm_count_target", [0, 132], [-42]),
        ("MatmulDesc", "streamk_tile_scheduling", [1, 0, 2], [3, -1]),
        ("MatmulDesc", "a_scale_mode", [2, 0, 3, 1, 4, 5, *range(1001, 1006)], [6, 1006]),
        ("MatmulDesc", "b_scale_mode", [2, 0, 3, 1], [1006]),
        ("MatmulDesc", "transa", [113], [0, 114]),
        ("MatmulDesc", "epilogue", [2], [0, 3]),
        ("MatmulDesc", "epilogue_aux_data_type", [2, UNSET], [254]),
        ("MatrixLayout", "type", [33], [UNSET]),
    ],
)
def test_a_refused_value_leaves_the_old_one(make, kind, name, good, bad):
    item = make(kind)
    for value in good:
        assert (item.set(name, value), item.get(name)) == (SUCCESS, value)
    for value in bad:
        assert (item.set(name, value), item.get(name)) == (INVALID, good[-1])


def test_a_scale_pointer_makes_only_an_unset_mode_scalar(make):
    desc = make("MatmulDesc")
    desc.set("b_scale_mode", 3)
    desc.set("b_scale_pointer", 4096)
    assert (desc.get("a_scale_mode"), desc.get("b_scale_mode")) == (None, 3)
    desc.set("a_scale_pointer", 4096)
    assert desc.get("a_scale_mode") == 0


@pytest.mark.parametrize("compute, scale", [(1, 0), (3, 0), (8, 1), (10, 10), (2, 2), (2, 14), (55, 0)])
def test_pedantic_compute_types_and_narrow_scale_types_are_refused(compute, scale):
    assert call("MatmulDescCreate", ctypes.byref(ctypes.c_uint64()), compute, scale) == INVALID
    with pytest.raises(StatusError) as raised:
        lt.MatmulDesc(compute, scale)
    assert raised.value.status is INVALID


@pytest.mark.parametrize("value, compute", [("0", "32F"), (" 2", "32F_FAST_16BF"), ("1", "32F_FAST_TF32")])
def test_a_variable_overrides_tf32(monkeypatch, value, compute):
    monkeypatch.setenv("HIPBLASLT_OVERRIDE_COMPUTE_TYPE_XF32", value)
    assert lt.MatmulDesc("32f_fast_tf32").compute_type.name == f"COMPUTE_{compute}"
    assert lt.MatmulDesc("64f").compute_type.name == "COMPUTE_64F"


def test_python_takes_names_and_dtypes_and_catches_typos():
    layout = lt.MatrixLayout(np.float16, 2, 3, 2, order="row")
    assert layout == lt.MatrixLayout("HIP_R_16F", 2, 3, 2, lt.HIPBLASLT_ORDER_ROW)
    assert lt.MatmulDesc(epilogue="swish_bias").epilogue == 65540
    assert lt.MatmulDesc(a_scale_mode="blk128x128_32f").a_scale_mode == 5
    with pytest.raises(StatusError, match="Did you mean transb or transa"):
        lt.MatmulDesc().trans = "T"
    with pytest.raises(StatusError, match="rows must be an integer"):
        layout.rows = 2.5
    with pytest.raises(StatusError, match="HIPBLAS_COMPUTE_32F is no hipDataType"):
        layout.type = lt.ComputeType.COMPUTE_32F


def test_the_public_names():
    public = """USER_ARGUMENTS VERSION Algo BatchMode ComputeType DataType Epilogue Gemm GemmEpilogue
        GemmInputs GemmProblem GemmProblemType GroupedGemm Handle MatmulDesc MatmulPreference MatrixLayout
        MatrixTransformDesc Operation Order PointerMode ScaleMode Status StreamKMode all_algos amax
        amax_with_scale float8 layer_norm names softmax status_maps"""
    assert lt.__all__ == public.split()
    for module in lt, lt.float8, lt.names, lt.status_maps:
        assert all(hasattr(module, name) for name in module.__all__)


def test_a_copy_is_apart_from_its_source():
    source = lt.MatmulDesc("64f", transa="T")
    copy = source.copy(transb="T")
    assert (copy.compute_type, copy.transa, copy.transb, source.transb) == (7, 112, 112, 111)


def test_the_handle():
    assert call("Create", None) == call("Destroy", None) == INVALID
    assert call("CheckNumericsDrain", None, None) == NOT_INITIALIZED
    handle, number = create(""), np.full(1, -1, np.int32)
    assert (call("GetVersion", handle, number), number[0]) == (SUCCESS, 100401)
    assert (call("GetSmCountTarget", handle, number), number[0]) == (SUCCESS, 0)
    assert [call("SetSmCountTarget", handle, count) for count in (40, -1)] == [SUCCESS, INVALID]
    assert (call("GetSmCountTarget", handle, number), number[0]) == (SUCCESS, 40)
    assert [call("Destroy", handle) for _ in range(2)] == [SUCCESS, NOT_INITIALIZED]
    with lt.Handle() as own, pytest.raises(StatusError, match="sm_count_target is -1"):
        own.sm_count_target = -1
    with pytest.raises(StatusError, match="closed") as raised:
        own.check_numerics_drain()
    assert raised.value.status is NOT_INITIALIZED
