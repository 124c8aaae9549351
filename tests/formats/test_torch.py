import numpy as np
import pytest

import lanewise as lw
from lanewise.errors import UnsupportedError, UsageError
from lanewise.host.arrays import buffer_of, to_numpy

torch = pytest.importorskip("torch")


@pytest.fixture
def tensor():
    return torch.randn(6, 64, generator=torch.Generator().manual_seed(0), requires_grad=True)


@pytest.mark.parametrize(
    "name", ["bfloat16", "float16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
)
def test_a_tensor_gives_the_tensor_that_pytorch_would(tensor, name):
    dtype = getattr(torch, name)
    result = lw.cast(tensor.T[::2], dtype)
    assert result.dtype == dtype
    assert torch.equal(lw.cast(result, "f32"), tensor.T[::2].to(dtype).float())
    assert lw.cast(tensor[0, 0], dtype).shape == () and lw.cast(tensor[:0], dtype).shape == (0, 64)


def test_fp4_comes_in_pairs_and_fp6_as_codes(tensor):
    pairs, codes, values = lw.cast(tensor, "fp4"), lw.cast(tensor, "e2m3"), tensor.detach().numpy()
    assert (pairs.dtype, pairs.shape, codes.dtype) == (torch.float4_e2m1fn_x2, (6, 32), torch.uint8)
    np.testing.assert_array_equal(lw.cast(pairs, "f32"), values.astype(lw.finfo("fp4").dtype).astype("f4"))
    np.testing.assert_array_equal(codes, values.astype(lw.finfo("e2m3").dtype).view("u1"))
    with pytest.raises(UsageError, match="even"):
        lw.cast(tensor[:, :3], "fp4")


@pytest.mark.parametrize("scheme", ["mxfp4", "nvfp4", "mxfp8", "e4m3"])
def test_quantized_tensors_stay_in_pytorch(tensor, scheme, tmp_path):
    stack = tensor.bfloat16().reshape(2, 3, 64)
    quantized, expected = lw.quantize(stack, scheme), lw.quantize(to_numpy(stack), scheme).dequantize()
    assert isinstance(quantized.codes, torch.Tensor) and isinstance(quantized.scales, torch.Tensor)
    assert torch.equal(quantized[1].T.dequantize(), torch.from_numpy(expected[1].T))
    lw.save(tmp_path / "file", {"w": quantized})
    assert lw.compare(lw.load(tmp_path / "file")["w"], quantized).different == 0
    if quantized.format.bits == 8:
        assert torch.equal(lw.to_fnuz(quantized).tensor.dequantize(), quantized.dequantize())


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fnuz"])
def test_buffers_of_tensors_and_of_their_dlpack_exports(tensor, name):
    view = tensor.to(getattr(torch, name))[1:, ::2]

    class Exported:
        def __dlpack__(self, **options):
            return view.detach().__dlpack__(**options)

    for array in (view, Exported()):
        assert buffer_of(array)[:5] == (
            view.data_ptr(),
            (5 * 64 - 1) * view.element_size(),
            False,
            True,
            "cpu",
        )
        np.testing.assert_array_equal(to_numpy(array).astype("f4"), view.detach().float())


def test_tensors_without_plain_memory_are_refused():
    for tensor in (torch.empty(2, device="meta"), torch.eye(2).to_sparse()):
        with pytest.raises(UnsupportedError):
            lw.cast(tensor, "f16")
