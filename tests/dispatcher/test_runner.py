import contextlib
import json
import zipfile

import ml_dtypes
import numpy as np
import pytest
from support.dispatching import (
    FNUZ_BF8,
    FNUZ_FP8_TREE,
    INT8_ATOMIC,
    OCP_FP8_LINEAR,
    PERSISTENT,
    SKINNY_BF16,
    built,
    device,
    operands,
)

import lanewise as lw
from lanewise import dispatcher
from lanewise.dispatcher import GemmProblem, GemmRunner, GroupedGemmRunner
from lanewise.errors import CodeObjectError, TargetMismatchError, UnsupportedError, UsageError


@pytest.mark.parametrize(
    ("chosen", "dtype"),
    [
        (FNUZ_FP8_TREE, ml_dtypes.float8_e4m3fnuz),
        (OCP_FP8_LINEAR, ml_dtypes.float8_e4m3fn),
        (FNUZ_BF8, ml_dtypes.float8_e5m2fnuz),
        (SKINNY_BF16, ml_dtypes.bfloat16),
    ],
)
def test_inputs_are_rounded_to_the_targets_own_type(chosen, dtype, engine):
    a = np.random.default_rng(0).standard_normal((16, 32)).astype(np.float32) * 10
    a[0, 0] = 1e5
    largest = float(ml_dtypes.finfo(dtype).max)
    output = GemmRunner(built(chosen), device(chosen.gfx_arch, engine)).run(a, np.eye(32)).output
    np.testing.assert_array_equal(output, a.clip(-largest, largest).astype(dtype).astype(np.float32))
    assert output.dtype == (np.float32 if dtype is ml_dtypes.bfloat16 else np.float16)


def test_int8_takes_its_whole_range_and_no_more(engine):
    runner = GemmRunner(built(INT8_ATOMIC), device("gfx1100", engine))
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 96, 96))
    np.testing.assert_array_equal(runner.run(a, b).output, (a @ b).astype(np.int32), strict=True)
    with pytest.raises(UsageError, match="In B"):
        runner.run(a, b + 200)


def test_strided_arrays_and_lists_are_logical_matrices(engine):
    a, b = operands(12, 10, 9)
    runner = GemmRunner(PERSISTENT, device("gfx942", engine))
    result = runner.run(np.asfortranarray(a)[::-2], b.tolist(), GemmProblem(6, 10, 9))
    np.testing.assert_array_equal(result.output, a[::-2] @ b)
    assert (result.status, result.kernel_name) == (0, PERSISTENT.name)
    assert result.tflops == pytest.approx(2 * 6 * 10 * 9 / result.time_ms / 1e9)


def test_a_matrix_of_2_gib_is_refused_before_it_is_copied():
    a, b = np.broadcast_to(1.0, (1 << 15, 8)), np.broadcast_to(1.0, (8, 1 << 15))
    result = GemmRunner(built(PERSISTENT)).run(a, b)
    assert result.status == -2
    assert "C has 2147483648 bytes" in result.message


def test_misuse_is_named():
    runner, (a, b) = GemmRunner(built(PERSISTENT)), operands(2, 3, 4)
    with pytest.raises(UsageError, match=r"\(2, 4\) and \(3, 4\)"):
        runner.run(a, b.T)
    with pytest.raises(UsageError, match=r"problem has M, N and K \(3, 2, 4\)"):
        runner.run(a, b, GemmProblem(3, 2, 4))
    with pytest.raises(UsageError, match="`problem` must be a GemmProblem"):
        runner.run(a, b, (2, 3, 4))
    with pytest.raises(UsageError, match="`device` must be a Device"):
        GemmRunner(PERSISTENT, "gfx942")
    for kind in (complex, str, object):
        with pytest.raises(UnsupportedError, match="are not supported"):
            runner.run(a.astype(kind), b)
    with pytest.raises(UsageError, match="needs a GemmRunner"):
        GroupedGemmRunner(built(PERSISTENT))
    with pytest.raises(UsageError, match="workgroups"):
        GemmRunner(built(PERSISTENT), workgroups=0)
    with pytest.raises(TargetMismatchError):
        GemmRunner(built(PERSISTENT), lw.Device("gfx950"))


def test_a_saved_kernel_runs_with_no_compiler(tmp_path, monkeypatch, engine):
    built(PERSISTENT).save(tmp_path / "any name")
    monkeypatch.setattr("lanewise.tile.codegen.code_object", None)
    loaded, (a, b) = dispatcher.load(tmp_path / "any name"), operands(40, 70, 50)
    assert (loaded.name, loaded.target.name, loaded.vgprs) == (
        PERSISTENT.name,
        "gfx942",
        built(PERSISTENT).vgprs,
    )
    np.testing.assert_array_equal(
        GemmRunner(tmp_path / "any name", device("gfx942", engine)).run(a, b).output, a @ b
    )


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"version": 2}, UnsupportedError),
        ({"name": PERSISTENT.name.replace("rcr", "rrr")}, CodeObjectError),
        ({"name": None}, CodeObjectError),
        ({"target": "gfx950"}, CodeObjectError),
    ],
)
def test_a_description_must_match_its_code(change, error, tmp_path):
    with zipfile.ZipFile(tmp_path / "kernel", "w") as archive:
        description = {"version": 1, "name": PERSISTENT.name, "target": "gfx942"}
        archive.writestr("kernel.json", json.dumps(description | change))
        archive.writestr("kernel.hsaco", built(PERSISTENT).code_object)
    with pytest.raises(error):
        dispatcher.load(tmp_path / "kernel")


def test_a_damaged_file_is_refused(tmp_path):
    built(PERSISTENT).save(path := tmp_path / "kernel")
    data = path.read_bytes()
    for damaged in (b"", data[:-30], data[:3000] + bytes([data[3000] ^ 1]) + data[3001:]):
        path.write_bytes(damaged)
        with pytest.raises(CodeObjectError, match="damaged"):
            dispatcher.load(path)


def test_no_spoiled_byte_of_the_zips_own_records_gives_another_kernel(tmp_path):
    (kernel := built(PERSISTENT)).save(path := tmp_path / "kernel")
    data = path.read_bytes()
    for place in range(data.rindex(b"kernel.json") - 46, len(data)):
        for byte in (12, 255):
            path.write_bytes(data[:place] + bytes([byte]) + data[place + 1 :])
            with contextlib.suppress(CodeObjectError):
                assert dispatcher.load(path).code_object == kernel.code_object


def test_a_member_past_the_limit_is_not_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("lanewise.dispatcher.building._MOST_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "kernel", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("kernel.json", " " * 5000)
    with pytest.raises(CodeObjectError, match="5000 bytes, and the limit is 1000"):
        dispatcher.load(tmp_path / "kernel")
