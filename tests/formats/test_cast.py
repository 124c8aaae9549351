import pickle
import subprocess
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from support import exact_formats as exact
from support.exact_formats import assert_same

import lanewise as lw
from lanewise.errors import UnsupportedError, UsageError
from lanewise.host import threads


def random_view(rng, dtype):
    shape = [*rng.choice([1, 2, 3, 7, 33], rng.integers(0, 4)), rng.choice([1, 5, 300, 2500])]
    while np.prod(shape) > 200_000:
        shape.pop(0)
    array = rng.standard_normal(shape).astype(dtype)
    array = array[
        tuple(slice(rng.choice([None, None, 1]), None, rng.choice([1, 1, 2, -1, -3])) for _ in shape)
    ]
    if rng.random() < 0.2:
        array = np.broadcast_to(array, (3, *array.shape))
    return array.transpose(rng.permutation(array.ndim))


@pytest.mark.parametrize("dtype", ["f4", ">f4", "f2", "f8", ml_dtypes.float8_e5m2])
def test_any_shape_and_stride(dtype):
    rng = np.random.default_rng(0)
    for _ in range(100):
        array = random_view(rng, dtype)
        assert_same(lw.cast(array, "e4m3"), exact.rounded(array.astype("f8"), "e4m3"))


@pytest.mark.parametrize("array", [1.5, [], [[1, 2]], [True], np.float32(3), np.zeros((2, 0, 3))])
def test_numbers_lists_and_empty_arrays(array):
    assert_same(lw.cast(array, "bf16"), array)


def test_a_field_of_unaligned_records():
    records = np.zeros(100, [("tag", "u1"), ("value", "f4")])
    records["value"] = np.arange(100)
    assert_same(lw.cast(records["value"], "f16"), np.arange(100))


@pytest.mark.parametrize("view", [lambda a: a, lambda a: a.T, lambda a: a[:, ::2], lambda a: a[::2, 5:]])
def test_no_memory_is_used_beyond_the_result(view):
    array = view(np.ones((1024, 1024), np.float32))
    lw.cast(array, "e4m3")
    tracemalloc.start()
    result = lw.cast(array, "e4m3")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < result.nbytes + 20_000


def test_a_seed_gives_one_result_whatever_the_layout_or_the_threads(monkeypatch):
    array = np.random.default_rng(1).standard_normal((1777, 1801), np.float32)
    results = []
    for cores, values in [(1, array), (3, array), (3, np.asfortranarray(array))]:
        monkeypatch.setattr(threads, "core_count", lambda cores=cores: cores)
        results.append(lw.cast(values, "e4m3", rounding="stochastic", seed=5).tobytes())
    assert results[0] == results[1] == results[2]
    assert lw.cast(array, "e4m3", rounding="stochastic", seed=6).tobytes() != results[0]


@pytest.mark.parametrize("format, value, step", [("e2m1", 4.6, 2), ("e4m3", -1e-4, 2**-9), ("i8", -2.25, 1)])
def test_stochastic_rounding_has_no_bias_and_no_pattern(format, value, step):
    count = 250_000
    result = lw.cast(np.full(count, value, "f4"), format, rounding="stochastic", seed=0).astype("f8")
    assert np.ptp(result) == step
    assert abs(result.mean() - value) < 5 * step / 2 / count**0.5
    for lag in (1, 2, 32, 4096):
        assert abs(np.corrcoef(result[lag:], result[:-lag])[0, 1]) < 5 / count**0.5


@pytest.mark.parametrize("format", ["fp4", "e2m3", "i8"])
def test_nan_into_a_format_without_one_is_an_error_unless_replaced(format):
    array = np.ones((3, 40), np.float32)
    array[2, 39] = np.nan
    with pytest.raises(UsageError, match=r"no NaN.*\(2, 39\).*nan=0"):
        lw.cast(array, format)
    assert_same(lw.cast(array, format, nan=3), np.nan_to_num(array, nan=3))


def test_an_integer_out_of_range_is_an_error_unless_clamped():
    assert lw.cast([127.4, -128.5], "i8").tolist() == [127, -128]
    with pytest.raises(UsageError, match="saturate=True"):
        lw.cast([127.5], "i8")
    with pytest.raises(UsageError, match="saturate=True"):
        lw.cast(np.float32(2**31), "i32")


@pytest.mark.parametrize("format", ["f32", "f64"])
def test_wide_formats_saturate_infinities(format):
    largest = np.finfo("float" + format[1:]).max
    assert_same(lw.cast(np.float32([-np.inf, np.nan, 1]), format, saturate=True), [-largest, np.nan, 1])


def test_raw_codes_are_read_through_source():
    assert lw.cast(np.uint16([0x3F80, 0xC000]), "f32", source="bf16").tolist() == [1, -2]
    assert lw.cast(lw.cast([114688.0], "ue5m3"), "f32", source="ue5m3").tolist() == [114688]


@pytest.mark.parametrize(
    "array, options, message",
    [
        ([1.0], {"rounding": "stocastic"}, "Did you mean stochastic"),
        ([1.0], {"seed": 1}, "no effect"),
        ([1.0], {"rounding": "stochastic", "seed": -1}, "whole number"),
        ([1.0], {"nan": "zero"}, "such as 0"),
        ([1.0], {"source": "bf16"}, "does not hold bf16"),
        (np.uint8([0x21]), {"source": "fp4"}, "lw.unpack"),
        (np.ma.array([1.0], mask=[True]), {}, "mask"),
        ([1j], {}, "complex128"),
        (["1"], {}, "not supported"),
        ([[1], [1, 2]], {}, "not an array"),
        (np.zeros(1, ml_dtypes.float8_e4m3), {}, "float8_e4m3 are not"),
    ],
)
def test_bad_arguments_are_named(array, options, message):
    with pytest.raises((UsageError, UnsupportedError), match=message):
        lw.cast(array, "f32", **options)


@pytest.mark.parametrize(
    "name, spellings",
    {
        "e4m3": ["E4M3", " e4m3fn ", "torch.float8_e4m3fn", "HIP_R_8F_E4M3", "f8_r", ml_dtypes.float8_e4m3fn],
        "e4m3fnuz": ["e4m3-fnuz", "f8_fnuz_r", "HIP_R_8F_E4M3_FNUZ", np.dtype(ml_dtypes.float8_e4m3fnuz)],
        "e5m2": ["bf8_r", "float8_e5m2"],
        "e5m2fnuz": ["BF8_FNUZ_R", "float8_e5m2fnuz"],
        "e2m3": ["f6_r", "HIP_R_6F_E2M3_EXT"],
        "e3m2": ["bf6_r", "float6_e3m2fn"],
        "e2m1": ["FP4", "f4_r", "torch.float4_e2m1fn_x2"],
        "e8m0": ["float8_e8m0fnu", "HIP_R_8F_UE8M0"],
        "ue5m3": ["HIP_R_8F_E5M3_EXT"],
        "bf16": ["BFloat16", "bf16_r", "HIP_R_16BF"],
        "f16": ["half", "fp16", np.float16],
        "xf32": ["xf32_r", "TF32"],
        "f64": [float, "double"],
        "i8": ["int8", "i8_r", "HIP_R_8I"],
    }.items(),
)
def test_other_libraries_names(name, spellings):
    assert {lw.finfo(spelling).name for spelling in spellings} == {name}


def test_a_bare_fp8_needs_a_target():
    for target in (None, "gfx1100"):
        with pytest.raises(UsageError, match=r"ambiguous.*e4m3fnuz on gfx942"):
            lw.finfo("FP8", target)
    names = [lw.finfo(name, target).name for target in ("gfx942", "gfx950") for name in ("fp8", "bf8")]
    assert names == ["e4m3fnuz", "e5m2fnuz", "e4m3", "e5m2"]


@pytest.mark.parametrize("name", ["float8_e4m3", "f4", "e4m3fnzu", None, str])
def test_a_name_that_means_something_else_is_refused(name):
    with pytest.raises(UsageError, match="no number format"):
        lw.finfo(name)


@pytest.mark.parametrize("name", ["f64", "f32", *sorted(exact.DEFINITIONS.keys() - {"xf32", "ue5m3"})])
def test_limits_agree_with_ml_dtypes(name):
    ours = lw.finfo(name)
    theirs = ml_dtypes.finfo(ours.dtype)
    for limit in ("bits", "max", "min", "eps", "tiny", "smallest_normal", "smallest_subnormal"):
        assert getattr(ours, limit) == float(getattr(theirs, limit)), limit
    assert pickle.loads(pickle.dumps(ours)) is ours


@pytest.mark.parametrize("name", [name for name in exact.DEFINITIONS if name != "xf32"])
def test_every_code_has_its_class(name):
    values, (_, _, mantissa, bias, _) = np.abs(exact.table(name)), exact.DEFINITIONS[name]
    found = lw.classify(np.arange(len(values), dtype=lw.finfo(name).code_dtype), source=name)
    subnormal = (values > 0) & (values < 2.0 ** (1 - bias)) & (mantissa > 0)
    for mask, expected in [
        (found.zero, values == 0),
        (found.nan, np.isnan(values)),
        (found.infinite, np.isinf(values)),
        (found.subnormal, subnormal),
        (found.normal, np.isfinite(values) & (values > 0) & ~subnormal),
    ]:
        np.testing.assert_array_equal(mask, expected)


@pytest.mark.parametrize("name, bits", [("e2m1", 4), ("i4", 4), ("e3m2", 6)])
@pytest.mark.parametrize("columns", [0, 1, 2, 3, 31, 32, 33, 101])
def test_packing_puts_the_first_code_in_the_lowest_bits(name, bits, columns):
    codes = np.random.default_rng(columns).integers(0, 2**bits, (3, columns), np.uint8)
    packed = lw.pack(codes.view(lw.finfo(name).dtype))
    for row, data in zip(codes.tolist(), packed, strict=True):
        number = sum(code << bits * place for place, code in enumerate(row))
        assert data.tobytes() == number.to_bytes((bits * columns + 7) // 8, "little")
    np.testing.assert_array_equal(lw.unpack(packed, name, columns=columns).view(np.uint8), codes)


def test_packing_refuses_what_does_not_fit():
    with pytest.raises(UsageError, match="f32 has 32 bits"):
        lw.pack(np.ones(4, np.float32))
    with pytest.raises(UsageError, match="4 bytes does not hold 9"):
        lw.unpack(np.zeros(4, np.uint8), "fp4", columns=9)


def test_naming_a_format_imports_nothing_heavy():
    code = "import sys, lanewise; lanewise.finfo('e4m3'); print({'llvmlite', 'ml_dtypes'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_cast_to_a_scheme_points_to_quantize():
    with pytest.raises(UsageError, match=r"lw\.quantize"):
        lw.cast([1.0], "MXFP4")
