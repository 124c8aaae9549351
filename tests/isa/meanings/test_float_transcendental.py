import math
from fractions import Fraction

import numpy as np
import pytest
from support.floats import Case, check, family


def exp2(x):
    if math.isfinite(x):
        x = max(-200, min(x, 200))
    return 2.0**x


def log2(x):
    return -math.inf if x == 0 else math.log2(x) if x > 0 else math.nan


def sine(turns, phase=0):
    if not math.isfinite(turns):
        return math.nan
    if turns == 0 and not phase:
        return turns
    halves = round(2 * (Fraction(turns) + phase))
    return math.sin(math.tau * (Fraction(turns) + phase - Fraction(halves, 2))) * (-1) ** (halves % 2) + 0.0


CASES = [
    *family("v_exp_f16 v_exp_bf16 v_s_exp_f16", exp2, ulps=0.51),
    *family("v_exp_f32 v_exp_legacy_f32 v_s_exp_f32", exp2, ulps=1, flush=True),
    *family("v_log_f16 v_log_bf16 v_s_log_f16", log2, ulps=0.51),
    *family("v_log_f32 v_log_legacy_f32 v_s_log_f32", log2, ulps=0.51, flush=True),
    *family("v_sin_f16 v_sin_bf16 v_sin_f32", sine, 1, ulps=0.51),
    *family("v_cos_f16 v_cos_bf16 v_cos_f32", lambda x: sine(x, Fraction(1, 4)), ulps=0.51),
    *family("v_tanh_f16 v_tanh_bf16 v_tanh_f32", math.tanh, 1, ulps=0.51),
]


def test_special_and_random_values(wave):
    check(wave, CASES)


@pytest.mark.parametrize(
    "name, low, high, reference",
    [
        ("exp", -1, 1, np.exp2),
        ("exp", -126, 128, np.exp2),
        ("log", 0.5, 2, np.log2),
        ("sin", -0.49, 0.49, lambda x: np.sin(math.tau * x)),
        ("cos", 0.26, 0.74, lambda x: np.cos(math.tau * x)),
    ],
)
def test_results_are_within_one_ulp(wave, name, low, high, reference):
    x = np.linspace(low, high, 1 << 15, endpoint=False, dtype=np.float32).reshape(-1, 64)
    result, exact = wave.run(f"v_{name}_f32 v1, v0", v0=x).v1.view(np.float32), reference(x.astype(float))
    assert (np.abs(result - exact) < np.spacing(np.abs(exact).astype(np.float32))).all()


def arctangent_of_inverse(n, one):
    return sum((-1) ** k * (one // (n ** (2 * k + 1) * (2 * k + 1))) for k in range(300))


# To 1201 bits, by Machin's formula.
TWO_OVER_PI = 2**2500 // (16 * arctangent_of_inverse(5, 2**1298) - 4 * arctangent_of_inverse(239, 2**1298))


def segment(x, number):
    field = max(math.frexp(x)[1] + 1022, 0) if math.isfinite(x) else 2047
    end = 53 * (number % 32 + 1) + max(field - 1077, 0)
    return Fraction((TWO_OVER_PI << end >> 1201) % 2**53 << 128 * (field >= 1968), 2**end)


def test_segments_of_two_over_pi(wave):
    assert TWO_OVER_PI >> 1201 - 64 == 0xA2F9836E_4E441529
    check(wave, [Case("v_trig_preop_f64", "f64", ("f64", "u32"), segment)])
