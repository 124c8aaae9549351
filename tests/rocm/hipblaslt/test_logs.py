"""The log, and the figures that the `hipblasltGet*` calls give."""

import contextlib
import ctypes
import os
import re

import numpy as np
import pytest
from support.hipblaslt_faces import CHandle, Matrix, integers, pinned

from lanewise.errors import StatusError
from lanewise.rocm import hip
from lanewise.rocm import hipblaslt as lt
from lanewise.rocm.hipblaslt import records
from lanewise.rocm.hipblaslt.bench import command

PREFIX = rf"\[\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d\]\[HIPBLASLT\]\[{os.getpid()}\]\[(\w+)\]\[[\w.]+\] "


@pytest.fixture
def log(on_engine, monkeypatch, tmp_path):
    """Sets variables, and returns what reads the log."""

    def start(**variables):
        monkeypatch.setenv("HIPBLASLT_LOG_FILE", str(tmp_path / "log-%i"))
        for name, value in variables.items():
            monkeypatch.setenv(f"HIPBLASLT_LOG_{name.upper()}", str(value))
        (tmp_path / f"log-{os.getpid()}").touch()
        return (tmp_path / f"log-{os.getpid()}").read_text

    return start


def multiply(handle, desc=None, kind="f32"):
    a, b, d = Matrix(integers(4, 6), kind), Matrix(integers(6, 3), kind), Matrix(integers(4, 3), padding=1)
    handle.matmul(desc or lt.MatmulDesc(), 2, *a, *b, 0.5, *d, *d)


@pytest.mark.parametrize(
    "variables, layers",
    [
        ({}, ""),
        ({"level": 1}, "Error"),
        ({"level": 2}, "Error Trace"),
        ({"level": 4}, "Error Trace Hints Info"),
        ({"level": " 5 "}, "Error Trace Hints Info Api"),
        ({"mask": 10}, "Trace Info"),
        ({"mask": "0x10", "level": 1}, "Error Api"),
    ],
)
def test_layers(log, variables, layers):
    read, handle, a, d = log(**variables), CHandle(), Matrix(integers(4, 4)), Matrix(integers(4, 3))
    handle.heuristic(lt.MatmulDesc(), *[a.layout] * 4)
    handle.matmul(lt.MatmulDesc(transb="T"), 1, *a, a.data, d.layout, 0, *d, *d)
    with contextlib.suppress(StatusError):
        multiply(handle, lt.MatmulDesc(epilogue="bias"))
    found = [re.match(PREFIX, line)[1] for line in read().splitlines()]
    assert set(found) == set(layers.split())
    assert found.count("Error") <= 1


def test_a_trace_shows_the_layouts_and_the_descriptor_on_stdout(handle, monkeypatch, capfd):
    monkeypatch.setenv("HIPBLASLT_LOG_MASK", "2")
    multiply(handle, lt.MatmulDesc(epilogue="relu"))
    line = capfd.readouterr().out
    assert "[type=R_32F rows=4 cols=3 ld=5]" in line
    assert "[computeType=COMPUTE_32F scaleType=R_32F transA=OP_N transB=OP_N epilogue=EPILOGUE_RELU " in line


def test_a_bad_mask_or_file_is_reported_and_no_line_is_lost(on_engine, monkeypatch, tmp_path, capfd):
    monkeypatch.setenv("HIPBLASLT_LOG_MASK", f"bench on {on_engine}")
    monkeypatch.setenv("HIPBLASLT_LOG_LEVEL", "2")
    monkeypatch.setenv("HIPBLASLT_LOG_FILE", str(tmp_path))
    multiply(lt.Handle())
    printed = capfd.readouterr()
    assert "HIPBLASLT_LOG_MASK is 'bench" in printed.err
    assert "cannot be written" in printed.err
    assert "[Trace]" in printed.out


def test_the_bench_line(handle, log, monkeypatch):
    read, library = log(mask=32), lt.LIBRARY.load()
    monkeypatch.setattr(records, "bench_settings", records.bench_settings.copy())
    library.hipblasltSetFlushValue(True)
    library.hipblasltSetRotatingBufferSizeValue(512)
    library.hipblasltSetColdIterationsValue(3)
    library.hipblasltSetHotIterationsValue(7)
    scale = pinned([2], "f4")
    desc = lt.MatmulDesc(epilogue="gelu_bias", bias_pointer=pinned(np.zeros(4, "f4")), bias_data_type="f32")
    multiply(handle, desc.copy(a_scale_pointer=scale, d_scale_pointer=scale), "e4m3fnuz")
    assert re.sub(r"_index \d+", "_index N", read()) == (
        "hipblaslt-bench --api_method c -m 4 -n 3 -k 6 --lda 4 --ldb 6 --ldc 5 --ldd 5 --stride_a 24 "
        "--stride_b 18 --stride_c 15 --stride_d 15 --alpha 2.0 --alphai 0 --beta 0.5 --betai 0 --transA N "
        "--transB N --batch_count 1 --batch_mode 0 --scaleA 1 --scaleB 0 --scaleD --bias_vector "
        "--bias_source d --bias_stride 0 --a_type f8_r --b_type f8_r --c_type f32_r --d_type f32_r "
        "--scale_type f32_r --bias_type f32_r --compute_type f32_r --algo_method index --solution_index N "
        "--activation_type gelu --any_stride --flush --rotating 512 --cold_iters 3 --iters 7\n"
    )


def test_bench_lines_replay(log, on_engine, tmp_path, monkeypatch, capsys):
    read, handle, memory = log(mask=32), lt.Handle(), [pinned(np.zeros(12, "f4")) for _ in range(2)]
    for epilogue in "clamp_aux_bias", "dgelu_bgrad", "bgradb":
        multiply(
            handle, lt.MatmulDesc(epilogue=epilogue, bias_pointer=memory[0], epilogue_aux_pointer=memory[1])
        )
    (tmp_path / "lines").write_text(read())
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(records, "bench_settings", records.bench_settings.copy())
    assert command.main(["--engine", on_engine, "-v", "--replay", str(tmp_path / "lines")]) == 0
    assert capsys.readouterr().out.count("N,N,0,1,4,3,6,") == 3


def test_a_profile_counts_equal_calls(open_handle, log):
    read, handle = log(mask=128), open_handle()
    for epilogue in "relu", "default", "relu":
        multiply(handle, lt.MatmulDesc(epilogue=epilogue))
    handle.close()
    assert re.findall(r"activation_type: (\w+),.* solution_name: .* call_count: (\d)", read()) == [
        ("relu", "2"),
        ("none", "1"),
    ]


def test_the_getters_describe_the_latest_problem(handle):
    layouts = [
        lt.MatrixLayout("f16", rows, cols, rows)
        for rows, cols in ((192, 10), (10, 320), (192, 320), (192, 320))
    ]
    handle.heuristic(lt.MatmulDesc(), *layouts, lt.MatmulPreference(sm_count_target=4))
    expected = {
        "Tile0Granularity": 1.5 / 2, "Tile1Granularity": 2.5 / 3, "TilesPerCuValue": 6 / 4,
        "CuGranularity": 1.5 / 2,
        "WaveGranularity": 1.0, "TotalGranularityValue": 0.75 * (2.5 / 3) * 0.75, "CUs": 4,
        "MemReadBytes": 2 * 10 * (192 + 320), "MemWriteBytesD": 2 * 192 * 320,
    }  # fmt: skip
    for name, value in expected.items():
        function = lt.LIBRARY.load()[f"hipblasltGet{name}"]
        function.restype = ctypes.c_double if isinstance(value, float) else ctypes.c_int
        assert function() == getattr(lt, f"hipblasltGet{name}")() == value
    handle.heuristic(lt.MatmulDesc(), *layouts)
    assert lt.hipblasltGetCUs() == hip.hipGetDeviceProperties(0).multiProcessorCount
