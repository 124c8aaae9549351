"""Files that earlier versions wrote must open for good. Add to tests/stored, and never rewrite it."""

from pathlib import Path

import numpy as np

import lanewise as lw
from lanewise import dispatcher
from lanewise.formats.rows import BF16, E2M1, E8M0
from lanewise.gemm import tuning
from lanewise.gemm.problem import Layout, Operand, Problem, Scales

STORED = Path(__file__).with_name("stored")
# Each format holds these exactly.
VALUES = np.tile(np.float32([0, 0.5, -1, 1.5, 2, -3, 4, 6]), (2, 8))
MXFP4_WEIGHT = Operand(Layout(E2M1, 0, 256 * 4, 4), Scales(Layout(E8M0, 0, 8 * 8, 8), 1, 32))
TUNED = Problem(
    1, 16, 64, 256, Operand(Layout(BF16, 0, 256 * 16, 16)), MXFP4_WEIGHT, Layout(BF16, 0, 64 * 16, 16)
)


def test_tensors_of_version_1():
    tensors = lw.load(STORED / "tensors-1.safetensors")
    assert (tensors.pop("plain").astype(np.float32) == VALUES).all()
    assert (tensors.pop("transposed").dequantize() == VALUES.T).all()
    assert sorted(tensors) == ["e4m3fnuz", "mxfp4", "mxfp6", "nvfp4"]
    for tensor in tensors.values():
        np.testing.assert_allclose(tensor.dequantize(), VALUES, rtol=1e-6)


def test_a_gemm_kernel_of_version_1():
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 70, 70)).astype(np.float32)
    result = dispatcher.GemmRunner(STORED / "gemm-1.zip").run(a, b)
    assert result.success and (result.output == a @ b).all()


def test_a_tuning_file_of_version_1(monkeypatch):
    monkeypatch.setattr(tuning, "_hardware", lambda engine: "znver3, 8 cores")
    assert tuning.winner(TUNED, "cpu", STORED / "tuning-1.jsonl") == "vector-split16"
