"""Run by pytest under `lanewise run`. References are PyTorch's, in float64 on the host."""

import os

import pytest
import torch
import triton
import triton_kernels as kernels
from torch.nn import functional

from lanewise.targets import find_target

TARGET = find_target(os.environ["LANEWISE_TARGET"])
FP8 = [getattr(torch, format.dtype.name) for format in (TARGET.fp8, TARGET.bf8) if format]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def exact(tensor):
    return tensor.cpu().double()


def uses_matrix_instructions(compiled):
    return any(family in compiled.asm["amdgcn"] for family in ("v_mfma", "v_wmma"))


def test_triton_sees_the_target():
    target = triton.runtime.driver.active.get_current_target()
    assert (target.backend, target.arch, target.warp_size) == ("hip", TARGET.name, TARGET.wave_size)


def test_vector_add():
    a, b = torch.randn(2, 3001, device="cuda")
    total = torch.full((3100,), 7.0, device="cuda")
    kernels.add[(3,)](a, b, total, 3001, 1024)
    assert torch.equal(total[:3001], a + b)
    assert (total[3001:] == 7).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_softmax(dtype):
    source = 3 * torch.randn(5, 777, dtype=dtype, device="cuda")
    result = torch.empty_like(source)
    kernels.softmax[(5,)](source, result, 777, 1024)
    # The exponent's argument reaches 25, which multiplies its rounding error.
    bound = torch.finfo(dtype).eps / 2 + 64 * torch.finfo(torch.float32).eps
    torch.testing.assert_close(exact(result), exact(source).softmax(1), rtol=bound, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_layer_norm(dtype):
    source = torch.randn(5, 592, dtype=dtype, device="cuda") + 2
    gain, bias = torch.randn(2, 592, dtype=dtype, device="cuda")
    result = torch.empty_like(source)
    kernels.layer_norm[(5,)](source, gain, bias, result, 592, 1e-5, 1024)
    expected = functional.layer_norm(exact(source), (592,), exact(gain), exact(bias), 1e-5)
    torch.testing.assert_close(exact(result), expected, rtol=torch.finfo(dtype).eps, atol=4e-6)


@pytest.mark.parametrize(
    "dtype, b_is_transposed",
    [(torch.float16, False), (torch.bfloat16, True), *zip(FP8, (False, True), strict=False)],
    ids=str,
)
def test_matmul(dtype, b_is_transposed):
    m, n, k = 70, 80, 272
    a = torch.randint(-4, 5, (m, k), device="cuda").to(dtype)
    b = torch.randint(-4, 5, (n, k) if b_is_transposed else (k, n), device="cuda").to(dtype)
    b = b.T if b_is_transposed else b
    c = torch.empty(m, n, device="cuda")
    compiled = kernels.matmul[2, 2](a, b, c, m, n, k, *b.stride(), 64, 128 // a.element_size())
    assert uses_matrix_instructions(compiled)
    assert torch.equal(exact(c), exact(a) @ exact(b))


@pytest.mark.parametrize("dtype, causal", [(torch.float16, False), (torch.bfloat16, True)], ids=str)
def test_fused_attention(dtype, causal):
    q, k, v = torch.randn(3, 2, 75, 32, dtype=dtype, device="cuda")
    result = torch.empty_like(q)
    compiled = kernels.attention[3, 2](q, k, v, result, 75, 32**-0.5, causal, 32, 32, num_warps=2)
    assert uses_matrix_instructions(compiled)
    expected, magnitude = (
        functional.scaled_dot_product_attention(exact(q), exact(k), values, is_causal=causal)
        for values in (exact(v), exact(v).abs())
    )
    # Each weight is rounded to the narrow type, and so is the result.
    assert ((exact(result) - expected).abs() <= torch.finfo(dtype).eps * magnitude).all()
