"""The float halves of VOPD. Each pair reads a register that its other half writes."""

import numpy as np
import pytest

X, Y = np.random.default_rng(0).integers(1, 99, (2, 32)).astype(np.float32)


@pytest.mark.parametrize("target, number", [("gfx1100", ""), ("gfx1201", "_num"), ("gfx1250", "_num")])
def test_both_halves_read_before_either_writes(wave, target, number):
    halves = {
        "add_f32 v0, v0, v1": X + Y,
        "sub_f32 v0, v0, v1": X - Y,
        "subrev_f32 v0, v0, v1": Y - X,
        "mul_dx9_zero_f32 v0, v0, v1": X * Y,
        f"min{number}_f32 v0, v0, v1": np.minimum(X, Y),
        f"max{number}_f32 v0, v0, v1": np.maximum(X, Y),
        "fmaak_f32 v0, v0, v1, 0x40400000": X * Y + 3,
        "fmamk_f32 v0, v0, 0x40400000, v1": X * 3 + Y,
    }
    lines = [f"v_dual_{half} :: v_dual_mul_f32 v1, v1, v0" for half in halves]
    results = wave.run_each(lines, target=target, v0=X, v1=Y)
    for (half, expected), after in zip(halves.items(), results, strict=True):
        np.testing.assert_array_equal(
            np.array([after.v0, after.v1]).view(np.float32), [expected, X * Y], half
        )
