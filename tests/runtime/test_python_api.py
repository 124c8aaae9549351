import ctypes
import gc
import struct
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import lanewise as lw
from lanewise import errors
from lanewise.compiler import compile_device
from lanewise.engines.cpu import CpuEngine

SOURCE = Path(__file__).with_name("kernels.hip").read_text()
IN_RANGE = [-128, 65535, -(2**31), 2**32 - 1, -(2**53), True, 0.5, 1.5, 0.1]


@pytest.fixture
def device(engine):
    return lw.Device("gfx942", engine=engine)


@pytest.fixture
def module(device):
    return device.compile(SOURCE)


@pytest.fixture(scope="module")
def on_cpu():
    return lw.Device("gfx942", engine="cpu").compile(SOURCE)


@pytest.fixture(scope="module")
def bare_code():
    """As someone else's compiler would give it, with no debug information."""
    return compile_device(SOURCE, "gfx942")


def test_host_arrays_hold_the_result_on_return(module):
    x, y = np.arange(100, dtype=np.float32), np.ones(100, np.float32)
    module["saxpy"][2, 64](2.0, x, y, 100)
    assert (y == 2 * x + 1).all()


def test_device_arrays_are_arguments(device, module):
    x, y = device.array(np.arange(200, dtype=np.float32)[::2]), device.zeros(100)
    module["saxpy"][2, 64](3.0, x, y, 100)
    assert (y.read() == 6 * np.arange(100)).all()


class OnlyDlpack:
    def __init__(self, tensor):
        self._tensor = tensor

    def __dlpack__(self, **options):
        return self._tensor.__dlpack__(**options)


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, OnlyDlpack])
@pytest.mark.parametrize("engine", ["cuda"], indirect=True)
def test_a_launch_follows_the_work_that_is_queued_on_its_cuda_arrays(module, wrap):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    x, y = torch.zeros(64, device="cuda"), np.zeros(64, np.float32)
    for value in 0, 3:  # The first launch also translates, which would hide the wait.
        torch.cuda._sleep(200_000_000)
        x.fill_(value)
        module["saxpy"][1, 64](2, wrap(x), y, 64)
    assert (y == 6).all()


def test_numbers_keep_their_values(module):
    out = np.zeros(9)
    module["widen"][1, 1](out, *IN_RANGE)
    assert out.tolist() == IN_RANGE


@pytest.mark.parametrize("value", [2, np.int64(2), np.float64(2), np.float16(2), ctypes.c_double(2)])
def test_any_number_converts_to_a_float_parameter(on_cpu, value):
    x, y = np.ones(1, np.float32), np.zeros(1, np.float32)
    on_cpu["saxpy"][1, 1](value, x, y, 1)
    assert y[0] == 2


@pytest.mark.parametrize("value", [1.5, 3, -1e-39, 1 + 2**-8, 1 + 3 * 2**-8, float("inf"), 3e38])
def test_a_bfloat_parameter_is_rounded_to_nearest(on_cpu, value):
    out = np.zeros(1, np.uint16)
    on_cpu["bfloat_bits"][1, 1](out, value)
    assert out[0] == np.float32(value).astype(ml_dtypes.bfloat16).view(np.uint16)


@pytest.mark.parametrize(
    "place, value, reason",
    [
        (0, 128, "`a` holds -128 to 127"),
        (1, -1, "`b` holds 0 to 65535"),
        (2, 2**31, "`c` holds"),
        (2, 1.0, "`c` is of type int, and 1.0 is a float"),
        (2, np.float32(1), "is a float"),
        (3, -1, "`d` holds 0 to"),
        (5, 2, "`f` holds 0 to 1"),
        (6, 1e5, "out of its range"),
        (7, 1e39, "out of its range"),
        (7, "1.0", "must be a number"),
        (7, np.ones(1, np.float32), "not a pointer"),
        (7, b"12", "has 4 bytes"),
    ],
)
def test_a_number_that_would_change_is_refused(on_cpu, place, value, reason):
    values = [*IN_RANGE[:place], value, *IN_RANGE[place + 1 :]]
    with pytest.raises(errors.UsageError, match=reason):
        on_cpu["widen"][1, 1](np.zeros(9), *values)


def test_a_mangled_name_gives_the_types(bare_code):
    out = np.zeros(1, np.float32)
    lw.Device("gfx942", engine="cpu").load(bare_code)["store"][1, 1](out, 7)
    assert out[0] == 7


def test_a_mangled_name_gives_a_pointers_element_type(bare_code):
    device = lw.Device("gfx942", engine="cpu")
    store, doubles = device.load(bare_code)["store"][1, 1], np.zeros(1)
    for array in doubles, device.array(doubles):
        with pytest.raises(errors.UsageError, match="points to float, and the array holds float64"):
            store(array, 2)
    store(doubles.view(np.uint8), 2)
    assert doubles.view(np.float32).tolist() == [2, 0]


def test_with_unknown_types_a_value_packs_as_its_own_kind(bare_code):
    saxpy = lw.Device("gfx942", engine="cpu").load(bare_code)["saxpy"]
    x, y = np.ones(1, np.float32), np.zeros(1, np.float32)
    saxpy[1, 1](2.5, x, y, 1)
    saxpy[1, 1](np.float32(1), x, y, np.int32(1))
    assert y[0] == 3.5
    with pytest.raises(errors.UsageError, match="argument 4 has 4 bytes, and a value of type int64 has 8"):
        saxpy[1, 1](2.5, x, y, np.int64(1))


class Pair(ctypes.Structure):
    _fields_ = (("target", ctypes.c_size_t), ("value", ctypes.c_int))


@pytest.mark.parametrize(
    "make",
    [
        Pair,
        lambda *fields: struct.pack("Qi4x", *fields),
        lambda *fields: np.array(fields, np.dtype("u8, i4", align=True))[()],
    ],
)
def test_a_struct_is_passed_as_its_bytes(device, module, make):
    target = device.zeros(1, np.int32)
    module["through_struct"][1, 1](make(target.address, 9))
    assert target.read()[0] == 9


def test_a_raw_address_may_point_at_host_memory(on_cpu):
    out = np.zeros(1, np.float32)
    on_cpu["store"][1, 1](out.ctypes.data, 4.0)
    assert out[0] == 4


def test_variables_persist_and_can_be_written(module):
    out = np.zeros(4, np.float32)
    module.variable("weights", np.float32).write(np.float32([8, 7, 6, 5]))
    module["weigh"][1, 4](out)
    module["weigh"][1, 4](out)
    assert out.tolist() == [8, 7, 6, 5]
    assert module.variable("counter", np.int32).read().tolist() == [7]


def test_the_third_item_is_dynamic_lds(module):
    data = np.arange(128, dtype=np.int32)
    module["reverse"][1, 128, 512](data)
    assert data.tolist() == list(range(127, -1, -1))


def test_missing_sizes_are_one(module):
    out = np.zeros(6, np.uint32)
    module["shape"][(2, 3), [np.int64(4), 1, 2]](out)
    assert out.tolist() == [2, 3, 1, 4, 1, 2]


def test_device_memory_is_freed_with_its_array():
    device, table = lw.Device(engine="cpu"), CpuEngine().allocations
    array = device.zeros(10)
    address = array.address
    del array
    assert table.find(address) is None

    cycle = [device.zeros(10)]
    cycle.append(cycle)
    address = cycle[0].address
    del cycle
    gc.collect()
    device.zeros(1)
    assert table.find(address) is None


def test_a_write_of_another_shape_or_type_is_refused(device):
    for values in np.zeros(5, np.float32), np.zeros(4):
        with pytest.raises(errors.UsageError, match="Cannot write"):
            device.zeros(4).write(values)


def test_an_allocation_larger_than_memory_is_refused(device):
    with pytest.raises(errors.OutOfMemoryError):
        device.zeros(1 << 50)


X = np.zeros(8, np.float32)


@pytest.mark.parametrize(
    "arguments, reason",
    [
        ((1.0, X, X), "takes 4 arguments, not 3"),
        ((1.0, X[::2], X, 4), "`x` is not contiguous"),
        ((1.0, [1.0], X, 1), "`x` must be an array"),
        ((1.0, 2.0, X, 1), "`x` is a pointer"),
        ((1.0, X.astype(">f4"), X, 1), "byte order"),
        ((1.0, np.ones(8), X, 1), "`x` points to float, and the array holds float64"),
        ((1.0, X, np.arange(8), 1), "`y` points to float, and the array holds int64"),
        ((1.0, X, X, None), "`n` is of type int, not a pointer"),
    ],
)
def test_wrong_arguments_are_named(on_cpu, arguments, reason):
    with pytest.raises(errors.UsageError, match=reason):
        on_cpu["saxpy"][1, 1](*arguments)


@pytest.mark.parametrize(
    "shape", [(0, 1), (1, 1025), (1, -1), (1.5, 1), ((1, 1, 1, 1), 1), (2**32, 2), (1, 1, 1 << 20), 1]
)
def test_an_impossible_launch_is_refused(on_cpu, shape):
    with pytest.raises(errors.LaunchError, match="Cannot launch saxpy"):
        on_cpu["saxpy"][shape](1.0, X, X, 0)


def test_a_value_of_the_wrong_kind_is_a_usage_error(on_cpu):
    device = lw.Device("gfx942", engine="cpu")
    with pytest.raises(errors.UsageError, match="a path or bytes, not NoneType"):
        device.load(None)
    with pytest.raises(errors.UsageError, match="not made of integers"):
        device.zeros((2, 2.5))
    with pytest.raises(errors.UsageError, match="not by name as in n="):
        on_cpu["saxpy"][1, 1](1.0, X, X, n=1)


def test_an_unknown_kernel_gets_a_suggestion(on_cpu):
    with pytest.raises(errors.UnknownSymbolError, match="Did you mean saxpy"):
        on_cpu["saxpi"]


def test_a_write_past_an_array_names_it(on_cpu):
    with pytest.raises(errors.IllegalAddressError, match="argument `out`"):
        on_cpu["shape"][1, 1](np.zeros(2, np.uint32))


@pytest.mark.parametrize("address", [None, 0xDEAD0000])
def test_a_wild_address_is_an_error(on_cpu, address):
    with pytest.raises(errors.IllegalAddressError, match="kernel store, workgroup"):
        on_cpu["store"][1, 1](address, 1.0)


def test_bad_code_objects_are_refused(bare_code, tmp_path):
    device = lw.Device("gfx950", engine="cpu")
    with pytest.raises(errors.TargetMismatchError, match="built for gfx942"):
        device.load(bare_code)
    for data in b"", b"MZ" + bytes(100), bare_code[:1000]:
        with pytest.raises(errors.CodeObjectError):
            lw.Device("gfx942", engine="cpu").load(data)
    with pytest.raises(errors.UsageError, match="No such file"):
        device.load(tmp_path / "absent.hsaco")


def test_a_kernel_stops_at_the_timeout():
    spin = lw.Device("gfx942", engine="cpu", timeout=0.05).compile(SOURCE)["spin"]
    with pytest.raises(errors.KernelTimeoutError):
        spin[1, 1](np.zeros(1, np.int32))


def test_each_launch_leaves_a_profile():
    device = lw.Device("gfx942", engine="cpu", profile=True)
    device.compile(SOURCE)["saxpy"][3, 64](1.0, X, X, 0)
    (profile,) = device.profiles
    assert profile.instructions["s_endpgm"] == 3


def test_settings_default_to_their_twins(monkeypatch):
    monkeypatch.setenv("LANEWISE_TARGET", " GFX1201 ")
    assert lw.Device().target.name == "gfx1201"
    assert lw.Device("gfx950").target.name == "gfx950"


@pytest.mark.parametrize(
    "twin, value",
    [("THREADS", "0"), ("TIMEOUT", "nan"), ("ENGINE", "gpu"), ("EXACT", "maybe"), ("DEVICES", "x")],
)
def test_a_bad_twin_is_named(monkeypatch, twin, value):
    monkeypatch.setenv(f"LANEWISE_{twin}", value)
    with pytest.raises(errors.UsageError, match=f"LANEWISE_{twin} is '{value}'"):
        lw.Device()


def test_settings_of_the_cpu_engine_are_refused_on_cuda():
    with pytest.raises(errors.UsageError, match="setting of the cpu engine"):
        lw.Device(engine="cuda", profile=True)


def test_work_that_wants_threads_still_runs_at_exit():
    program = """
import atexit, sys, numpy as np, lanewise as lw
saxpy = lw.Device("gfx942", engine="cpu", threads=2).compile(sys.stdin.read())["saxpy"]
x, y = np.ones((2, 1 << 22), np.float32)
atexit.register(lambda: print(np.unique(y), np.unique(lw.cast(y, "e4m3").view(np.uint8))))
atexit.register(saxpy[x.size // 256, 256], 2, x, y, x.size)
lw.cast(y, "e4m3")
"""
    done = subprocess.run([sys.executable, "-c", program], input=SOURCE, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"[3.] [{0b0_1000_100}]\n", "")
