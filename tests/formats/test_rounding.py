import dataclasses

import gfloat
import gfloat.formats
import numpy as np
import pytest
from support import exact_formats as exact
from support.exact_formats import assert_same

import lanewise as lw
from lanewise import ir
from lanewise.formats.conversion import Rounding, decode, encode
from lanewise.ir import Pointer, f32, f64, i64, u32

NAMES = list(exact.DEFINITIONS)
NARROW = [name for name in NAMES if name != "xf32"]
IN_ML_DTYPES = [name for name in NARROW if name != "ue5m3"]
GFLOAT_MODES = {
    "nearest_even": gfloat.RoundMode.TiesToEven,
    "toward_zero": gfloat.RoundMode.TowardZero,
    "up": gfloat.RoundMode.TowardPositive,
    "down": gfloat.RoundMode.TowardNegative,
}
pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")


def values_of(result, name):
    if name == "xf32":
        return result
    return exact.table(name)[result.view(f"u{result.itemsize}")]


def gfloat_format(name):
    signed, exponent, mantissa, bias, _ = exact.DEFINITIONS[name]
    ieee, fnuz = name in exact.WITH_INFINITY, "fnuz" in name
    return gfloat.FormatInfo(
        name,
        signed + exponent + mantissa,
        mantissa + 1,
        bias=bias,
        is_signed=bool(signed),
        domain=gfloat.Domain.Extended if ieee else gfloat.Domain.Finite,
        has_nz=bool(signed) and not fnuz,
        num_high_nans=2**mantissa - 1 if ieee else int(not fnuz and name not in exact.ALL_FINITE),
        has_subnormals=mantissa > 0,
        is_twos_complement=False,
    )


def emitted(operation, first, second, kind, width, native_half=True):
    """Apply `operation(kind, u32) -> 32 bits` to two arrays, at one vector width."""
    host = ir.host_machine()
    module = ir.Module(dataclasses.replace(host, native_half=host.native_half and native_half))

    def entry(a: Pointer, b: Pointer, result: Pointer, count: i64) -> None:
        with ir.loop(count, step=width) as i:
            loaded = (a + i * (kind.bits // 8)).load(kind, width), (b + i * 4).load(u32, width)
            (result + i * 4).store(operation(*loaded))

    module.define(entry)
    padded = [np.resize(array, len(first) + width) for array in (first, second, np.uint32(0))]
    ir.Library(module)["entry"](*(array.ctypes.data for array in padded), len(first))
    return padded[2][: len(first)]


@pytest.mark.parametrize("name", NARROW)
def test_every_code_decodes_to_its_value(name):
    table = lw.decode_table(name)
    assert_same(table, exact.table(name))
    assert_same(table, gfloat.decode_ndarray(gfloat_format(name), np.arange(len(table))))
    if name in IN_ML_DTYPES:
        format = lw.finfo(name)
        assert_same(table, np.arange(len(table), dtype=format.code_dtype).view(format.dtype).astype("f4"))


@pytest.mark.parametrize("name", IN_ML_DTYPES)
def test_every_boundary_rounds_to_the_code_that_ml_dtypes_gives(name):
    if name == "e8m0":
        pytest.importorskip(
            "ml_dtypes", minversion="0.7", reason="Older ones round f32 subnormals otherwise."
        )
    values = exact.boundaries(name, np.float32)
    result = lw.cast(values, name)
    assert result.tobytes() == values.astype(result.dtype).tobytes()


@pytest.mark.parametrize("saturate", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", NAMES)
def test_every_boundary_rounds_exactly_in_every_direction(name, dtype, saturate):
    values = exact.boundaries(name, dtype)
    for rounding, mode in GFLOAT_MODES.items():
        result = values_of(lw.cast(values, name, rounding=rounding, saturate=saturate), name)
        assert_same(result, exact.rounded(values, name, rounding, saturate))
        if name == "e8m0":  # gfloat breaks its ties differently, and rounds below its range.
            continue
        shared = (values > 0) | (name != "ue5m3")
        clamps = saturate or name in exact.ALL_FINITE
        assert_same(
            result[shared],
            gfloat.round_ndarray(gfloat_format(name), values[shared].astype("f8"), mode, clamps),
        )


@pytest.mark.parametrize("kind, dtype, width", [(f32, np.float32, 8), (f64, np.float64, 1)])
@pytest.mark.parametrize("name", NAMES)
def test_stochastic_rounding_adds_the_random_bits_and_truncates(name, kind, dtype, width):
    rng = np.random.default_rng(1)
    scattered = rng.standard_normal(20_000) * 2.0 ** rng.integers(-60, 20, 20_000)
    values = np.concatenate([exact.boundaries(name, dtype), scattered.astype(dtype)])
    random = rng.integers(0, 2**32, len(values), np.uint32)
    random[::3], random[1::7] = 2**32 - 1, 0
    format = lw.finfo(name)
    codes = emitted(
        lambda x, bits: encode(x, format, Rounding.STOCHASTIC, False, bits), values, random, kind, width
    )
    result = codes.view("f4") if name == "xf32" else exact.table(name)[codes]
    assert_same(result, exact.rounded(values, name, "stochastic", random=random))


@pytest.mark.parametrize("name", NARROW)
def test_decoding_ignores_the_bits_above_a_code(name):
    table = exact.table(name)
    codes = np.arange(len(table), dtype=np.uint32) | np.uint32(2**32 - len(table))
    assert_same(emitted(lambda c, _: decode(c, lw.finfo(name)), codes, codes, u32, 1).view("f4"), table)


@pytest.mark.parametrize("saturate", [False, True])
def test_native_and_generic_f16_give_the_same_bits(saturate):
    f16, codes = lw.finfo("f16"), np.arange(2**16, dtype=np.uint32)
    nans = np.random.default_rng(2).integers(0, 2**32, 1000, np.uint32) | np.uint32(0x7F80_0001)
    values = np.concatenate([exact.boundaries("f16", np.float32), nans.view("f4")])
    for operation, inputs, kind in [
        (lambda x, _: encode(x, f16, saturate=saturate), values, f32),
        (lambda c, _: decode(c, f16), codes, u32),
    ]:
        native, generic = (emitted(operation, inputs, codes, kind, 8, half) for half in (True, False))
        np.testing.assert_array_equal(native, generic)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in exact.ALL_FINITE])
@pytest.mark.parametrize("saturate", [False, True])
def test_every_kind_of_nan_stays_nan(name, saturate):
    single = np.array([0x7F80_0001, 0x7FC0_0000, 0xFF80_0001, 0xFFFF_FFFF], np.uint32).view("f4")
    double = np.array([0x7FF0_0000_0000_0001, 2**64 - 1], np.uint64).view("f8")
    for values in (single, double):
        assert np.isnan(values_of(lw.cast(values, name, rounding="down", saturate=saturate), name)).all()
        assert np.isnan(values_of(lw.cast(values, name, saturate=saturate), name)).all()


def test_f64_narrows_to_f32_in_every_direction():
    rng = np.random.default_rng(3)
    singles = rng.integers(0, 0x7F80_0000, 20_000, np.uint32).view("f4")
    singles = np.concatenate([singles, np.array([0, 1e-45, np.finfo("f4").max], "f4")])
    ties = singles.astype("f8") + np.minimum(np.spacing(singles), 2.0**104).astype("f8") / 2
    values = np.concatenate(
        [singles, ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf), [1e300, 1e-300]]
    )
    for rounding, mode in GFLOAT_MODES.items():
        expected = gfloat.round_ndarray(gfloat.formats.format_info_binary32, values, mode)
        assert_same(lw.cast(values, "f32", rounding=rounding), expected)


@pytest.mark.parametrize("name", ["i4", "u4", "i8", "u8", "i16", "u16", "i32", "u32"])
def test_integers_round_and_clamp(name):
    bits = int(name[1:])
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if name[0] == "i" else (0, 2**bits - 1)
    near = np.arange(-8, 9) / 4
    values = np.concatenate([near, near + low, near + high, [np.inf, -np.inf, 1e30]]).astype("f4")
    for rounding, whole in {"nearest": np.rint, "zero": np.trunc, "up": np.ceil, "down": np.floor}.items():
        result = lw.cast(values, name, rounding=rounding, saturate=True)
        expected = np.clip(whole(values.astype("f8")), low, high)
        np.testing.assert_array_equal(result.astype("f8"), expected)
        np.testing.assert_array_equal(lw.cast(result, "f64"), expected)


def test_a_64_bit_integer_rounds_once():
    just_past_a_tie = np.array([2**60 + 2**52 + 1, -(2**60 + 2**52 + 1), 2**60 + 2**52, -(2**63), 3])
    assert_same(
        lw.cast(just_past_a_tie, "bf16"), [2.0**60 + 2**53, -(2.0**60 + 2**53), 2.0**60, -(2.0**63), 3]
    )
    assert_same(lw.cast(just_past_a_tie, "f64"), [float(number) for number in just_past_a_tie.tolist()])
    assert_same(lw.cast(np.array([2**64 - 1], np.uint64), "f32", rounding="down"), [2.0**64 - 2**40])


@pytest.mark.parametrize("name", ["f16", "e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz", "e2m3", "e3m2", "e2m1"])
def test_arrays_and_instructions_get_the_same_bits(name):
    """Arrays take a shortcut through f16 that `encode` and `decode` do not."""
    format, tops = lw.finfo(name), np.arange(2**16, dtype=np.uint32) << 16
    values = np.concatenate([tops, tops + 1, tops + 0xFFFF]).view("f4")
    values = values if format.has_nan else values[~np.isnan(values)]
    for saturate in (False, True):
        codes = emitted(
            lambda x, _, clamp=saturate: encode(x, format, saturate=clamp), values, values, f32, 8
        )
        np.testing.assert_array_equal(lw.cast(values, name, saturate=saturate).view(format.code_dtype), codes)
    codes = np.arange(2**format.bits, dtype=np.uint32)
    decoded = emitted(lambda c, _: decode(c, format), codes, codes, u32, 8)
    np.testing.assert_array_equal(lw.decode_table(name).view("u4"), decoded)


def test_the_same_code_compiles_for_an_nvidia_gpu():
    module = ir.Module(ir.Machine("nvptx64-nvidia-cuda", "sm_90", "+ptx80", 4, 255, native_half=True))

    def round_trips(place: Pointer) -> None:
        for name in [*NAMES, "i8"]:
            for rounding in Rounding:
                random = (place + 4).load(u32) if rounding is Rounding.STOCHASTIC else None
                code = encode(place.load(f32, volatile=True), lw.finfo(name), rounding, False, random)
                place.store(decode(code, lw.finfo(name)), volatile=True)

    module.define(round_trips)
    text = ir.assembly(module, ir.Effort.LIGHT)
    assert "cvt.rn.f16.f32" in text and "call" not in text and "ftz" not in text
