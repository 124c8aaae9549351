"""Bad input gives a status and a reason, and D stays as it was."""

import mmap
from types import SimpleNamespace

import numpy as np
import pytest
from support.hipblaslt_faces import Matrix, integers, pinned

from lanewise.errors import StatusError
from lanewise.rocm import hip
from lanewise.rocm import hipblaslt as lt
from lanewise.rocm.hipblaslt import MatmulDesc, Status

M, N, K = 6, 4, 8


@pytest.fixture
def call(on_engine):
    """The arguments of a good matmul. The layouts are la to ld."""
    a, b, c, d = (Matrix(integers(*shape)) for shape in ((M, K), (K, N), (M, N), (M, N)))
    return SimpleNamespace(
        desc=MatmulDesc(), alpha=1, a=a.data, la=a.layout, b=b.data, lb=b.layout,
        beta=1, c=c.data, lc=c.layout, d=d.data, ld=d.layout, algo=None,
    )  # fmt: skip


@pytest.fixture
def refuses(handle, call, capfd):
    output = call.d

    def check(reason, status=Status.INVALID_VALUE):
        with pytest.raises(StatusError) as raised:
            handle.matmul(*vars(call).values())
        assert raised.value.status == status
        assert reason in str(raised.value) + capfd.readouterr().err
        assert (integers(M, N) == output.T).all()

    return check


def change(call, changes):
    """A name such as `la.rows` sets an attribute, and `l*.type` sets it on all four layouts."""
    for path, value in changes.items():
        owner, _, name = path.rpartition(".")
        owners = (
            [call.la, call.lb, call.lc, call.ld]
            if owner == "l*"
            else [getattr(call, owner) if owner else call]
        )
        for each in owners:
            setattr(each, name, pinned(np.zeros(value[0], "f4")) if isinstance(value, list) else value)


INVALID = {
    "A is null": {"a": None},
    "B is null": {"b": None},
    "C is null. hipBLASLt needs it": {"c": None, "beta": 0},
    "D is null": {"d": None},
    "alpha": {"alpha": None},
    "beta": {"beta": None},
    "A is 5 × 8, and the other layouts need 6 × 8": {"la.rows": 5},
    "B is 7 × 4, and the other layouts need 8 × 4": {"lb.rows": 7},
    "C is 6 × 3": {"lc.cols": 3},
    "A is 6 × 8, and the other layouts need 6 × 6": {"desc.transa": "T"},
    "A's ld is 5": {"la.ld": 5},
    "B's ld is -8": {"lb.ld": -8},
    "D's strides make": {"ld.ld": 0},
    "B has 2": {"lb.batch_count": 2},
    "A has 0": {"l*.batch_count": 0},
    "C's batch stride is -1": {"lc.strided_batch_offset": -1},
    "batches overlap": {"l*.batch_count": 2, "l*.strided_batch_offset": 0},
    "C is f16 and D is f32": {"lc.type": "f16"},
    "bias is null": {"desc.epilogue": "bias"},
    "aux is null": {"desc.epilogue": "gelu_aux"},
    "aux's ld is 5": {"desc.epilogue": "dgelu", "desc.epilogue_aux_ld": 5},
    "aux's batch stride is 23": {"desc.epilogue": "dgelu", "desc.epilogue_aux_batch_stride": 23},
    "bias's batch stride is 2": {"desc.epilogue": "bias", "desc.bias_batch_stride": 2},
    "clamp's lower bound": {"desc.epilogue": "clamp", "desc.epilogue_act_arg0": 1},
    "is SCALAR_32F and B's is OUTER_VEC_32F": {"desc.a_scale_pointer": [1], "desc.b_scale_mode": 3},
    "A's scales is null": {"desc.a_scale_mode": "vec32_ue8m0"},
    "only with op T": {"la.order": "col16_4r4"},
    "only with op N": {"lb.order": "col16_4r4", "desc.transb": "T"},
    "COL16_4R8 is for 16 bits": {"lb.order": "col16_4r8"},
    "only a matmul's A and B": {"ld.order": "col16_4r4"},
    "all four layouts": {"la.batch_mode": 1},
    "cannot have an epilogue": {"l*.batch_mode": 1, "desc.epilogue": "relu"},
    "only scalar scales": {"l*.batch_mode": 1, "desc.a_scale_mode": 3},
    "no algorithm with index 99999": {"algo": 99999},
    "reach past any address": {"la.ld": 1 << 62},
}
TOO_SHORT = {
    "A": {"la.ld": M + 1},
    "B": {"lb.order": "col16_4r4"},
    "C": {"c": [M * N - 1]},
    "D": {"ld.ld": M + 1},
    "the bias": {"desc.epilogue": "bgrada", "desc.bias_pointer": [M - 1]},
    "aux": {"desc.epilogue": "relu_aux", "desc.epilogue_aux_pointer": [M * N - 1]},
    "alpha": {"desc.pointer_mode": 4, "alpha": [M - 1]},
    "B's scales": {"desc.b_scale_mode": 3, "desc.b_scale_pointer": [N - 1]},
    "A's scales": {"desc.a_scale_mode": "vec128_32f", "desc.a_scale_pointer": [M - 1]},
}


@pytest.mark.parametrize("reason", INVALID)
def test_invalid_values(call, refuses, reason):
    change(call, INVALID[reason])
    refuses(reason)


@pytest.mark.parametrize("name", TOO_SHORT)
def test_memory_that_is_too_short(call, refuses, handle, name):
    change(call, TOO_SHORT[name])
    is_array = isinstance(handle, lt.Handle)
    refuses(f"{name} has " if is_array else f"memory of {name}, ")


@pytest.mark.parametrize(
    "status, reason, changes",
    [
        (Status.NOT_INITIALIZED, "esc", {"desc": None}),
        (Status.NOT_INITIALIZED, "ayout", {"lc": None}),
        (Status.INTERNAL_ERROR, "TF32 cannot have A of f16", {"desc.compute_type": 6, "la.type": "f16"}),
        (Status.INTERNAL_ERROR, "32I cannot have A of f32", {"desc.compute_type": 9}),
        (Status.NOT_SUPPORTED, "complex", {"l*.type": "C_32F"}),
        (Status.NOT_SUPPORTED, "B is f64", {"lb.type": "f64"}),
    ],
)
def test_other_statuses(call, refuses, status, reason, changes):
    change(call, changes)
    refuses(reason, status)


def test_addresses_that_would_fault(call, refuses, on_engine):
    freed = hip.hipMalloc(4096)
    hip.hipFree(freed)
    good = call.a.ctypes.data
    for call.a, reason in (freed, f"{freed:#x}"), (1 << 60, "not in any memory"), (good + 1, "not aligned"):
        refuses(reason)
    with mmap.mmap(-1, 4096, prot=mmap.PROT_READ) as page:
        call.a, call.d = good, np.frombuffer(page, np.uint8).ctypes.data
        refuses("read-only" if on_engine == "cpu" else "ordinary host memory")


def test_an_output_that_overlaps_an_input(call, refuses):
    call.d = call.a.ravel()[4:]
    refuses("D overlaps A")
    call.d, call.lc.order, call.lc.ld = call.c, "row", N
    refuses("D overlaps C")


def test_an_overlap_is_found_between_matrices_with_gaps(call, refuses):
    whole, call.la.ld, call.ld.ld = pinned(np.zeros(200, "f4")), 2 * M, 2 * M
    call.a, call.d = whole, whole[M - 1 :]
    refuses("D overlaps A")
    assert not whole.any()


def test_a_bad_entry_in_a_pointer_array(call, refuses):
    change(call, {"l*.batch_mode": 1, "l*.batch_count": 2})
    for name in "abcd":
        start = getattr(call, name).ctypes.data
        setattr(call, name, pinned([start, start + 4 * (name == "b")], "u8"))
    refuses("In batch 1: The memory of B")


def test_a_graph_that_outlives_its_memory_faults_and_does_not_crash(call, capfd):
    stream, call.a = hip.hipStreamCreate(), hip.hipMalloc(4 * M * K)
    hip.hipStreamBeginCapture(stream, hip.hipStreamCaptureModeGlobal)
    lt.Handle().matmul(*vars(call).values(), stream=stream)
    graph = hip.hipGraphInstantiateWithFlags(hip.hipStreamEndCapture(stream), 0)
    hip.hipFree(call.a)
    hip.hipGraphLaunch(graph, stream)
    with pytest.raises(StatusError, match="memory of A"):
        hip.hipStreamSynchronize(stream)


@pytest.mark.parametrize(
    "reason, name, value",
    [
        ("A is an array of f64, and must be of f32", "a", np.ones((K, M))),
        ("A is an array of i32", "a", np.ones((K, M), np.int32)),
        ("A has gaps", "a", np.ones((K, 2 * M), np.float32)[:, ::2]),
        ("A is an array of 6 × 8 in ROW order, and its layout has COL", "a", np.ones((M, K), np.float32)),
        ("A must be an array or an address, not list", "a", [[1.0]]),
        ("D is read-only", "d", np.frombuffer(bytes(4 * M * N), np.float32)),
        ("alpha must be a number in this pointer mode", "alpha", np.ones(1, np.float32)),
        ("ndarray stands where a MatrixLayout is due", "la", np.ones(1)),
    ],
)
def test_python_objects_that_do_not_fit(call, reason, name, value):
    setattr(call, name, value)
    with pytest.raises(StatusError, match=reason):
        lt.Handle().matmul(*vars(call).values())


def test_a_number_is_no_device_pointer(call):
    call.desc.pointer_mode = "device"
    with pytest.raises(StatusError, match="alpha"):
        lt.Handle().matmul(*vars(call).values())


def test_the_c_names_in_python_check_their_arrays_too(on_engine):
    handle, desc = lt.hipblasLtCreate(), lt.hipblasLtMatmulDescCreate(lt.HIPBLAS_COMPUTE_32F, lt.HIP_R_32F)
    layout, a, d = lt.hipblasLtMatrixLayoutCreate(lt.HIP_R_32F, 1, 1, 1), np.float32([3]), np.float32([1])

    def multiply(alpha, output):
        lt.hipblasLtMatmul(
            handle, desc, alpha, a, layout, a, layout, a, d, layout, output, layout, None, 0, 0, 0
        )

    multiply(np.float32([2]), d)
    assert d == 21
    with pytest.raises(StatusError, match="alpha is an array of f64"):
        multiply(np.float64([2]), d)
    with pytest.raises(StatusError, match="D is read-only"):
        multiply(a, bytes(4))
