import ml_dtypes
import numpy as np
import pytest

import lanewise as lw
from lanewise import tile
from lanewise.targets import TARGETS
from lanewise.tile import Const, Ptr, bf16, f16, f32, f64, i8, i32, i64, u8, u32

every_target = pytest.mark.parametrize("target", [target.name for target in TARGETS])
COUNT = 512


@tile.kernel(threads=64)
def round_trips(x: Ptr[f32], codes: Ptr[u8], back: Ptr[f32], cases: Const[tuple]):
    at = tile.thread_id() * 8
    values = x.load(at, vec=4), x.load(at + 4, vec=4)
    for row, (dtype, width, options) in enumerate(cases):
        whole = tile.concatenate(values)
        narrow = [tile.cast(whole[i : i + width], dtype, **dict(options)) for i in range(0, 8, width)]
        (codes + row * 4 * COUNT).view(dtype).store(tile.concatenate(narrow), at, vec=4)
        scale = dict(options).get("scale")
        back.store(tile.concatenate([tile.cast(each, f32, scale=scale) for each in narrow]), row * COUNT + at)


def converted(target, engine, x, cases):
    codes, back = np.zeros((len(cases), 4 * COUNT), np.uint8), np.zeros((len(cases), COUNT), np.float32)
    cases = tuple((name, width, tuple(options.items())) for name, width, options in cases)
    round_trips[lw.Device(target, engine=engine), 1](x, codes, back, cases)
    return codes, back, round_trips.compile(target, cases=cases).isa


def samples(largest):
    random = np.random.default_rng(3)
    ties = np.arange(-128, 128) / 16
    return np.float32([*ties, *random.uniform(-1, 1, 256) * 2.0 ** random.integers(-12, 9, 256)]).clip(
        -largest, largest
    )


@every_target
def test_casts_round_as_ml_dtypes_does(target, engine):
    eights = {"gfx942": ("e4m3fnuz", "e5m2fnuz")}.get(target, ("e4m3", "e5m2"))
    cases = [(name, width, {}) for name in ("bf16", "f16") for width in (1, 4)]
    cases += [(eights[0], width, {}) for width in (1, 2, 4, 8)] + [(eights[1], 4, {})]
    cases += [("fp4", width, {}) for width in ((2, 4, 8) if target == "gfx950" else (8,))]
    x = samples(240)
    codes, back, isa = converted(target, engine, x, cases)
    for (name, width, _), stored, widened in zip(cases, codes, back, strict=True):
        expected = x.astype(lw.finfo(name).dtype)
        bits = expected.view(np.uint8)
        bits = bits[::2] | bits[1::2] << 4 if name == "fp4" else bits
        assert stored[: bits.size].tolist() == bits.tolist(), (name, width)
        assert widened.tobytes() == expected.astype(np.float32).tobytes(), (name, width)
    assert ("v_cvt_pk_fp8_f32" in isa) == (target != "gfx1100")
    assert ("v_cvt_scalef32_pk_fp4_f32" in isa) == (target == "gfx950")


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
def test_a_casts_options(target, engine):
    x = samples(np.inf) * 8
    x[:3] = np.inf, -np.inf, np.nan
    fp8 = lw.finfo("fp8", target)
    cases = [
        ("bf16", 4, {"rounding": "toward_zero"}),
        ("bf16", 4, {"rounding": "native"}),
        ("fp8", 4, {"saturate": True}),
        ("i8", 4, {"saturate": True}),
        ("i8", 4, {"saturate": True, "rounding": "up"}),
        ("fp4", 8, {"scale": 16}),
    ]
    back = converted(target, engine, x, cases)[1]
    truncated = (x.view(np.uint32) & 0xFFFF_0000).view(np.float32)
    np.testing.assert_array_equal(back[0], truncated)
    np.testing.assert_array_equal(
        back[1], truncated if target == "gfx942" else np.float32(x.astype(ml_dtypes.bfloat16))
    )
    np.testing.assert_array_equal(back[2], np.float32(x.clip(fp8.min, fp8.max).astype(fp8.dtype)))
    np.testing.assert_array_equal(back[3], np.trunc(np.nan_to_num(x)).clip(-128, 127))
    np.testing.assert_array_equal(back[4], np.ceil(np.nan_to_num(x)).clip(-128, 127))
    np.testing.assert_array_equal(back[5, 3:], np.float32((x[3:] / 16).astype(ml_dtypes.float4_e2m1fn)) * 16)


def test_arithmetic_follows_numpy(engine):
    def formulas(x, n, half, lib):
        return [
            x * x + x / 3 - 0.1,
            lib.sqrt(abs(x)) + lib.floor(-x),
            lib.maximum(x, 1) - lib.minimum(x, -1),
            half * half + 0.1,
            n * 3 // 7 % 5,
        ]

    @tile.kernel(threads=64)
    def compute(xs: Ptr[f32], out: Ptr[f64]):
        at = 4 * tile.thread_id()
        x = xs.load(at, vec=4)
        results = formulas(x, i32(x) + i8(3), f16(x), tile)
        results += [tile.select(x > 0, x, 2), tile.fma(x, x, -1), i64(x) << 40, bf16(x) * bf16(x)]
        results += [tile.exp(x / 8), tile.exp2(x / 8), tile.log(abs(x) + 1), tile.log2(abs(x) + 1)]
        for row, result in enumerate(results):
            out.store(f64(result), row * 256 + at)

    x, out = np.random.default_rng(4).uniform(-50, 50, 256).astype(np.float32), np.zeros((13, 256))
    compute[lw.Device(engine=engine), 1](x, out)
    brain = x.astype(ml_dtypes.bfloat16)
    exact = formulas(x, x.astype(np.int32) + 3, x.astype(np.float16), np)
    exact += [
        np.where(x > 0, x, 2),
        np.float32(np.float64(x) ** 2 - 1),
        x.astype(np.int64) << 40,
        brain * brain,
    ]
    np.testing.assert_array_equal(out[:9], [each.astype(np.float64) for each in exact])
    np.testing.assert_allclose(
        out[9:], [np.exp(x / 8), np.exp2(x / 8), np.log(abs(x) + 1), np.log2(abs(x) + 1)], 1e-6
    )


@every_target
def test_numeric_limits_and_finfo(target, engine):
    eights = ["fp8", "bf8"] if target != "gfx1100" else ["e4m3", "e5m2"]
    floats, integers = ["f32", "f16", "bf16", *eights], ["i32", "i16", "i8", "u8"]

    @tile.kernel
    def limits(codes: Ptr[u32], infos: Ptr[f32]):
        for row, name in enumerate(floats + integers):
            unsigned = f"u{tile.finfo(name).bits}"
            codes.store(u32([limit.view(unsigned) for limit in tile.numeric_limits(name)]), 5 * row)
        for row, name in enumerate([*floats, "fp4", "e8m0"]):
            info = tile.finfo(name)
            infos.store(f32([info.eps, info.max, info.min, info.tiny, info.bits]), 5 * row)

    codes, infos = np.zeros((9, 5), np.uint32), np.zeros((7, 5), np.float32)
    limits[lw.Device(target, engine=engine), 1](codes, infos)
    dtypes = [lw.finfo(name, target).dtype for name in [*floats, "fp4", "e8m0"]]
    for dtype, row in zip(dtypes, infos, strict=True):
        info = ml_dtypes.finfo(dtype)
        assert row.tolist() == [*map(float, (info.eps, info.max, info.min, info.tiny)), info.bits], dtype
    for dtype, row in zip(dtypes[:5], codes, strict=False):
        info, values = ml_dtypes.finfo(dtype), row.astype(f"u{dtype.itemsize}").view(dtype).astype(np.float64)
        infinity = np.inf if np.isinf(np.float32(np.inf).astype(dtype)) else 0
        np.testing.assert_array_equal(values, np.float64([info.tiny, info.max, info.min, np.nan, infinity]))
    for dtype, row in zip(map(np.dtype, ("i4", "i2", "i1", "u1")), codes[5:], strict=True):
        info = np.iinfo(dtype)
        assert row.astype(f"u{dtype.itemsize}").view(dtype).tolist() == [info.min, info.max, info.min, 0, 0]


@tile.kernel(threads=64)
def divide(numbers: Ptr[i32], out: Ptr[i32], divisor: i32):
    number, at = numbers.load(4 * tile.thread_id(), vec=4), 4 * tile.thread_id()
    magic = tile.magic_div(divisor)
    results = [*magic.divmod(number), magic.div(number.view(u32)).view(i32), tile.magic_div(7).div(number)]
    for row, result in enumerate(results):
        out.store(result, row * 256 + at, vec=4)


@every_target
def test_magic_div(target, engine):
    device, out = lw.Device(target, engine=engine), np.zeros((4, 256), np.int32)
    numbers = np.random.default_rng(5).integers(-(2**31), 2**31, 256).astype(np.int32)
    numbers[:40] = [-(2**31), 2**31 - 1, *range(-19, 19)]
    for divisor in (1, 2, 3, 7, 13, 64, 127, 1000, 65537, 2**30 + 1, 2**31 - 1):
        divide[device, 1](numbers, out, divisor)
        unsigned = (numbers.view(np.uint32) // np.uint32(divisor)).view(np.int32)
        np.testing.assert_array_equal(out, [*np.divmod(numbers, divisor), unsigned, numbers // 7])


def test_a_scale_multiplies_in_a_cast_to_any_wider_float(engine):
    @tile.kernel
    def round_trip(out: Ptr[f32], x: f32):
        code = tile.cast(tile.f16(x), tile.fp4, scale=4)
        out.store(f32([code, *(tile.cast(code, wider, scale=4) for wider in (tile.f16, tile.bf16, f32))]))

    out = np.zeros(4, np.float32)
    round_trip[lw.Device(engine=engine), 1](out, 12)
    assert out.tolist() == [3, 12, 12, 12]
