"""hip_fp8.h, hip_fp6.h and hip_fp4.h, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from support.expressions import TARGETS, check

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COUNT = 2048
FP8 = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e4m3_fnuz": ml_dtypes.float8_e4m3fnuz,
    "e5m2_fnuz": ml_dtypes.float8_e5m2fnuz,
}
BY_INSTRUCTION = {
    "gfx942": ("e4m3_fnuz", "e5m2_fnuz"),
    "gfx950": ("e4m3", "e5m2"),
    "gfx1100": (),
    "gfx1201": ("e4m3", "e5m2"),
    "gfx1250": ("e4m3", "e5m2"),
}
MICROSCALING = [
    ("fp6", "e2m3", ml_dtypes.float6_e2m3fn, 8),
    ("fp6", "e3m2", ml_dtypes.float6_e3m2fn, 8),
    ("fp4", "e2m1", ml_dtypes.float4_e2m1fn, 4),
]


def samples():
    """Five-bit values across the formats' range, which hold their ties, and the floats beside them."""
    grid = np.outer(2.0 ** np.arange(-19, 17), np.arange(16, 32) / 16).astype(np.float32).ravel()
    values = [[0, 1e-45, 3e38, np.inf, np.nan], grid, np.nextafter(grid, np.inf), np.nextafter(grid, 0)]
    a = np.resize(np.concatenate(values).astype(np.float32), COUNT)
    a = np.concatenate([a, -a])
    return a, np.roll(a, 777), np.roll(a, 1555)


def rounded(x, dtype, saturate=True):
    largest = float(ml_dtypes.finfo(dtype).max)
    return np.where(np.isfinite(x) & saturate, np.clip(x, -largest, largest), x).astype(dtype)


@pytest.mark.parametrize("target", TARGETS)
def test_fp8(engine, target):
    a, b, c = samples()
    cases = {}
    for name, dtype in FP8.items():
        one, two, four = (f"__hip_fp8{count}_{name}" for count in ("", "x2", "x4"))
        format, largest = f"__HIP_{name.upper()}", float(ml_dtypes.finfo(dtype).max)
        every = np.arange(len(a)).astype(np.uint8).view(dtype).astype(float)
        overflowing = a if name in BY_INSTRUCTION[target] else np.where(abs(a) > largest, a * np.inf, a)
        cases |= {
            f"float(holding<{one}>(i))": every,
            f"__half2float(__hip_cvt_fp8_to_halfraw(i, {format}))": every,
            f"(signed char)holding<{one}>(i)": np.trunc(np.nan_to_num(every).clip(-128, 127)) + 0.0,
            f"(unsigned short)holding<{one}>(i)": np.trunc(np.nan_to_num(every).clip(0, 65535)) + 0.0,
            f"float({one}(a))": rounded(a, dtype),
            f"double({one}(double(a)))": rounded(a, dtype),
            f"float({one}(__half(a)))": rounded(a.astype(np.float16).astype(np.float32), dtype),
            f"float({one}(int(i)))": rounded(np.arange(len(a), dtype=np.float32), dtype),
            f"float(holding<{one}>(__hip_cvt_float_to_fp8(a, __HIP_NOSAT, {format})))": overflowing.astype(
                dtype
            ),
            f"float(holding<{one}>({two}(make_float2(a, b)).__x >> 8))": rounded(b, dtype),
            f"float4({four}(make_float4(a, b, c, a))).z": rounded(c, dtype),
            f"float4({four}(__half2(1, 2), __half2(3, i % 8))).y": np.arange(len(a)) % 8,
        }
    check(target, engine, "float", (a, b, c), cases)


def test_fp6_and_fp4(engine):
    a, b, c = (np.nan_to_num(x) for x in samples())
    cases = {}
    for family, name, dtype, stride in MICROSCALING:
        one, two, four = (f"__hip_{family}{count}_{name}" for count in ("", "x2", "x4"))
        x, y, z = (rounded(values, dtype).view(np.uint8).astype(int) for values in (a, b, c))
        codes = 1 << ml_dtypes.finfo(dtype).bits
        every = (np.arange(len(a)) % codes).astype(np.uint8).view(dtype)
        cases |= {
            f"float(holding<{one}>(i % {codes}))": every,
            f"float2(holding<{two}>(i % {codes} << {stride})).y": every,
            f"__half2float(__hip_cvt_{family}_to_halfraw(i % {codes}, __HIP_{name.upper()}))": every,
            f"{one}(a).__x": x,
            f"__hip_cvt_double_to_{family}(a, __HIP_{name.upper()}, hipRoundZero)": x,
            f"{two}(make_float2(a, b)).__x": x | y << stride,
            f"{four}(make_float4(a, b, c, a)).__x": x | y << stride | z << 2 * stride | x << 3 * stride,
            f"float({one}(-__builtin_inff() * (i + 1)))": -float(ml_dtypes.finfo(dtype).max),
        }
    check("gfx950", engine, "float", (a, b, c), cases)
