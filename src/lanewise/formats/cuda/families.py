"""The two passes over fp8 codes that move them to the other family. bf16 holds all their values."""

from typing import Any

import numpy as np
import torch

from lanewise.formats import schemes
from lanewise.formats.casting import cast
from lanewise.formats.operands import Array, typed
from lanewise.formats.quantized import Parts, assembled
from lanewise.formats.rows import BF16, F32, Format
from lanewise.host import arrays


def largest_finite(codes: Any, format: Format, block: tuple[int, int]) -> Array:
    """The largest finite magnitude of each block."""
    sizes = cast(typed(codes, format), BF16).nan_to_num_(0, 0, 0).abs_()
    grid = schemes.grid_shape(block, tuple(codes.shape))
    if not sizes.numel():
        return np.zeros(grid, np.float32)
    for axis in range(-min(sizes.ndim, 2), 0):
        run = min(block[axis], sizes.shape[axis])
        if spare := -sizes.shape[axis] % run:
            sizes = torch.nn.functional.pad(sizes, (0, 0) * (-1 - axis) + (0, spare))
        sizes = sizes.unflatten(axis, (-1, run)).amax(axis)
    return arrays.to_numpy(sizes.float().cpu())


def recode(
    codes: Any, source: Format, factors: Array, block: tuple[int, int], target: Format
) -> tuple[Any, int]:
    """As `blocks.recode`, for factors that are powers of two."""
    parts = Parts(codes, arrays.like(factors.astype(np.float32), codes), None)
    products = assembled(parts, source, F32, block, codes.shape[-1]).dequantize(BF16)
    is_nan = products.isnan()
    # The GPU's product forgets a NaN's sign.
    result = cast(torch.where(is_nan, cast(typed(codes, source), BF16), products), target)
    return result, int(((cast(result, BF16) != products) & ~is_nan).sum())
