import numpy as np
import pytest

from lanewise.matrix import instruction


@pytest.mark.parametrize(
    "target, name, wave_size",
    [
        ("gfx942", "v_mfma_f32_16x16x16_f16", 64),
        ("gfx942", "v_mfma_f32_32x32x8_f16", 64),
        ("gfx1100", "v_wmma_f32_16x16x16_f16", 32),
        ("gfx1201", "v_wmma_f32_16x16x16_f16", 64),
    ],
)
def test_small_integers_multiply_exactly(target, name, wave_size):
    op = instruction(name, target, wave_size)
    a, b, c = (np.random.default_rng(0).integers(-4, 5, each.shape) for each in (op.a, op.b, op.c))
    assert np.array_equal(op.multiply(a, b, c, exact=False), a @ b + c)
