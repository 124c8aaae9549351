"""Test data in each library and on each device."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.host import arrays


def torch_on(device):
    """PyTorch, or a skipped test."""
    torch = pytest.importorskip("torch")
    if device == "cuda" and not (torch.version.cuda and torch.cuda.is_available()):
        pytest.skip("PyTorch has no NVIDIA GPU.")
    return torch


def placed(value, place):
    """An array or a Quantized in "numpy", or on PyTorch's "cpu" or "cuda" with the same strides."""
    if place == "numpy" or not isinstance(value, np.ndarray | lw.Quantized):
        return value
    torch = torch_on(place)
    if isinstance(value, lw.Quantized):
        return value.to(place)
    source = arrays.to_torch(value, "cpu")
    span = (
        sum((size - 1) * step for size, step in zip(source.shape, source.stride(), strict=True)) + 1
        if value.size
        else 0
    )
    memory = arrays.as_integers(source).as_strided((span,), (1,)).to(torch.device(place), copy=True)
    return memory.view(source.dtype).as_strided(source.shape, source.stride())


def fetched(array):
    return arrays.to_numpy(arrays.to_host(array))
