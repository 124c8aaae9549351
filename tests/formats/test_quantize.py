import copy
import math
import pickle
from fractions import Fraction

import gfloat
import gfloat.formats
import ml_dtypes
import numpy as np
import pytest
from support import exact_formats as exact
from support.exact_formats import assert_same

import lanewise as lw
from lanewise.errors import UnsupportedError, UsageError
from lanewise.host import threads

MX = {"mxfp8": "e4m3", "mxfp8_e5m2": "e5m2", "mxfp6": "e2m3", "MXFP6-E3M2": "e3m2", "mxfp4": "e2m1"}


def weights(*shape, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.standard_normal(shape) * 2.0 ** rng.integers(-6, 6, (*shape[:-1], 1))).astype(np.float32)


def by_blocks(array, block, function):
    result = np.empty(array.shape)
    for matrix in np.ndindex(array.shape[:-2]):
        for row in range(0, array.shape[-2], block[0]):
            for column in range(0, array.shape[-1], block[1]):
                place = (*matrix, slice(row, row + block[0]), slice(column, column + block[1]))
                result[place] = function(array[place])
    return result


def mx_scale(largest, format, rule):
    *_, mantissa, _, top = exact.DEFINITIONS[format]
    if rule == "up":
        return next(
            2.0**power for power in range(-127, 128) if Fraction(2) ** power * Fraction(top) >= largest
        )
    fraction, power = math.frexp(largest)
    power += rule == "even" and fraction >= 1 - 2.0 ** -(mantissa + 2)
    return 2.0 ** max(power - math.frexp(top)[1], -127) if largest else 2.0**-127


@pytest.mark.parametrize("rule", ["ocp", "up", "even"])
@pytest.mark.parametrize("scheme, format", MX.items())
def test_mx_blocks_follow_their_rule(scheme, format, rule):
    array = weights(2, 9, 71)
    array[0, 0], array[0, 1] = 0, 1e-41
    top = np.float32(exact.DEFINITIONS[format][-1])
    array[1, :4] = np.array([top, np.nextafter(top, np.inf), 1.75, np.nextafter(np.float32(2), 0)])[:, None]

    def expected(block):
        scale = mx_scale(float(np.abs(block).max()), format, rule)
        return exact.rounded(block.astype("f8") / scale, format, saturate=True) * scale

    tensor = lw.quantize(array, scheme, scale_rule=rule)
    assert tensor.scales.shape == (2, 9, 3)
    assert_same(tensor.dequantize("f64"), by_blocks(array, (1, 32), expected))
    assert rule != "up" or lw.compare(tensor, array).saturated == 0


@pytest.mark.parametrize("scheme, format", MX.items())
def test_the_default_mx_rule_is_gfloats(scheme, format):
    theirs = getattr(gfloat.formats, f"format_info_{scheme[:5].lower()}_{format}")
    array = weights(6, 32)
    expected = [gfloat.quantize_block(theirs, row, gfloat.compute_scale_amax) for row in array.astype("f8")]
    np.testing.assert_array_equal(lw.quantize(array, scheme).dequantize(), expected)


@pytest.mark.parametrize(
    "block, sizes, scales",
    [
        ("matrix", (130, 300), (2, 1, 1)),
        ("row", (1, 300), (2, 130, 1)),
        (128, (1, 128), (2, 130, 3)),
        ((128, 128), (128, 128), (2, 2, 3)),
        ((1000, 7), (1000, 7), (2, 1, 43)),
    ],
)
@pytest.mark.parametrize("format, top", [("e4m3fnuz", 240), ("e5m2", 57344), ("i8", 127), ("i4", 7)])
def test_f32_scales_put_each_blocks_largest_value_at_the_top(format, top, block, sizes, scales):
    array = weights(2, 130, 300)

    def expected(part):
        scale = np.abs(part).max() / np.float32(top)
        codes = np.rint(part / scale) + 0 if format[0] == "i" else exact.rounded(part / scale, format)
        return codes.astype("f4") * scale

    tensor = lw.quantize(array, format, block=block)
    assert tensor.scales.shape == scales
    assert_same(tensor.dequantize(), by_blocks(array, sizes, expected))
    assert_same(tensor.T.dequantize(), tensor.dequantize().swapaxes(1, 2))
    assert_same(tensor.T[1].dequantize(), tensor.dequantize()[1].T)
    assert lw.compare(tensor, array).saturated == 0


def test_one_scale_serves_the_whole_tensor_by_default():
    array = weights(3, 4, 5)
    tensor = lw.quantize(array, "e4m3")
    assert tensor.scales.shape == () and tensor.scales == np.abs(array).max() / np.float32(448)
    assert_same(tensor.codes, (array / tensor.scales).astype(ml_dtypes.float8_e4m3fn))
    assert_same(tensor[1:].dequantize("bf16"), tensor.dequantize()[1:].astype(ml_dtypes.bfloat16))


def test_nvfp4_has_e4m3_scales_under_one_f32_scale():
    array = weights(20, 40) * 1000
    overall = np.abs(array).max() / np.float32(448 * 6)

    def expected(block):
        scale = np.float32(exact.rounded(float(np.abs(block).max()) / float(overall) / 6, "e4m3")) * overall
        return exact.rounded(block / scale, "e2m1", saturate=True).astype("f4") * scale

    assert_same(lw.quantize(array, "nvfp4").dequantize(), by_blocks(array, (1, 16), expected))
    with pytest.raises(UsageError, match="e4m3 ends at 448"):
        lw.quantize(array, "e2m1", block=16, scale_format="e4m3")


@pytest.mark.parametrize("shape", [(5,), (0,), (0, 64), (4, 0), (0, 3, 4), (2, 1, 1), (3, 2, 32)])
@pytest.mark.parametrize(
    "options", [("mxfp6", None), ("nvfp4", None), ("e4m3", "tensor"), ("e4m3", "row"), ("e4m3", (2, 2))]
)
def test_zeros_and_small_shapes_come_back_unchanged(shape, options):
    tensor = lw.quantize(np.zeros(shape, np.float32), options[0], block=options[1])
    assert_same(tensor.dequantize(), np.zeros(shape))
    assert lw.compare(tensor.T, np.zeros(tensor.T.shape)).different == 0


@pytest.mark.parametrize("dtype", ["f2", "f8", ml_dtypes.bfloat16, "i8"])
def test_the_input_may_have_any_type_and_stride(dtype):
    array = (weights(70, 9) * 10).astype(ml_dtypes.bfloat16).astype(dtype).T
    expected = lw.quantize(np.ascontiguousarray(array, np.float32), "mxfp4")
    assert_same(lw.quantize(array, "mxfp4").dequantize(), expected.dequantize())


def test_threads_change_nothing(monkeypatch):
    array, results = weights(1501, 2111), []
    for cores in (1, 3):
        monkeypatch.setattr(threads, "core_count", lambda cores=cores: cores)
        results.append(lw.quantize(array, "mxfp4", rounding="stochastic", seed=1).dequantize())
    np.testing.assert_array_equal(*results)
    assert (results[0] != lw.quantize(array, "mxfp4").dequantize()).any()


def test_a_nan_leaves_its_neighbours_alone_and_an_infinity_is_refused():
    array = np.float32([[1, np.nan, -4]])
    assert_same(lw.quantize(array, "mxfp8").dequantize(), array)
    assert_same(lw.quantize(array, "mxfp4", nan=8).dequantize(), [[1, 8, -4]])
    with pytest.raises(UsageError, match=r"no NaN.*\(0, 1\)"):
        lw.quantize(array, "mxfp4")
    with pytest.raises(UsageError, match=r"No scale fits -inf, at \(1,\)"):
        lw.quantize([1, -np.inf], "e5m2")


def test_existing_bytes_are_wrapped_without_a_copy():
    blocks, scales = np.full((2, 3, 4, 16), 0xF1, np.uint8), np.full((2, 3, 4), 128, np.uint8)
    tensor = lw.Quantized(blocks, scales, "mxfp4")
    assert tensor.shape == (2, 3, 128) and tensor.T.shape == (2, 128, 3) and tensor.codes is blocks
    blocks[1, 2, 3, 15], scales[0, 0, 0] = 0x02, 255
    assert tensor[1].dequantize()[2, -4:].tolist() == [1, -12, 2, 0]
    assert np.isnan(tensor.dequantize()).sum() == 32


@pytest.mark.parametrize(
    "scales, block",
    [
        ((), (300, 256)),
        ((2,), (300, 256)),
        ((2, 300), (1, 256)),
        ((2, 1, 256), (300, 1)),
        ((2, 300, 8), (1, 32)),
    ],
)
def test_the_block_follows_from_the_shape_of_the_scales(scales, block):
    assert lw.Quantized(np.zeros((2, 300, 256), np.uint8), np.ones(scales, "f4"), "e4m3").block == block


@pytest.mark.parametrize(
    "codes, scales, scheme, options, message",
    [
        (np.zeros((4, 32), "u1"), np.zeros((4, 1), "u1"), "mxfp4", {}, r"need \(4, 2\)"),
        (np.zeros((4, 32), "u1"), np.zeros((4, 2), "f4"), "mxfp4", {}, "does not hold e8m0"),
        (np.zeros((4, 32), "u1"), np.zeros((4, 2), "u1"), "mxfp4", {"block": 16}, "name the element format"),
        (np.zeros(32, ml_dtypes.float4_e2m1fn), np.zeros(1, "u1"), "mxfp4", {}, "lw.pack"),
        (np.zeros(4, ml_dtypes.float8_e4m3fnuz), 1.0, "e4m3", {}, "does not hold e4m3"),
        (np.zeros((4, 192), "u1"), np.ones((4, 2)), "e4m3", {}, "96 or of 128"),
        (np.zeros((384, 4), "u1"), np.ones(3), "e4m3", {}, "do not fit"),
        (np.zeros((4, 32), "u1"), np.ones((4, 1), "u1"), "e4m3", {}, "scale_format"),
        (np.zeros((4, 4), "u1"), 1.0, "e4m3", {"tensor_scale": np.ones(4)}, "tensor_scale"),
        (np.zeros(4, "u1"), 1.0, "e4m3", {"block": 0}, "cannot be 0"),
        (np.zeros(4, "u1"), 1.0, "mxpf4", {}, "Did you mean mxfp4"),
        (np.zeros(4, "u1"), 1.0, "fp8", {}, "ambiguous"),
    ],
)
def test_codes_and_scales_that_do_not_match_are_refused(codes, scales, scheme, options, message):
    with pytest.raises(UsageError, match=message):
        lw.Quantized(codes, scales, scheme, **options)


@pytest.mark.parametrize("format, changed", [("e4m3", 0), ("e5m2", 2)])
def test_ocp_to_fnuz_keeps_every_finite_value_and_comes_back(format, changed):
    values = exact.table(format)
    fnuz, count = lw.to_fnuz(np.arange(256, dtype=np.uint8).view(lw.finfo(format).dtype))
    assert (fnuz.format.name, float(fnuz.scales), count) == (format + "fnuz", 2, changed)
    assert_same(fnuz.dequantize(), np.where(np.isinf(values), np.nan, values + 0))
    ocp, count = lw.to_ocp(fnuz)
    assert (ocp.format.name, float(ocp.scales), count) == (format, 1, 0)
    assert_same(ocp.dequantize(), fnuz.dequantize())


@pytest.mark.parametrize("format", ["e4m3", "e5m2"])
def test_a_block_with_the_top_fnuz_codes_keeps_its_scale_and_its_large_values(format):
    codes = np.stack([np.arange(256), np.arange(256) % 0x70]).astype(np.uint8)
    values = exact.table(format + "fnuz")[codes]
    ocp, changed = lw.to_ocp(lw.Quantized(codes, np.float32([3, 3]), format + "fnuz").T)
    assert ocp.scales.tolist() == [3, 1.5]
    assert_same(ocp.T.dequantize(), 3 * np.stack([exact.rounded(values[0], format), values[1]]))
    assert changed == {"e4m3": 16, "e5m2": 8}[format]


def test_e8m0_scales_move_by_one_code_where_they_can():
    tensor = lw.Quantized(np.full((2, 32), 0x38, np.uint8), np.uint8([[100], [254]]), "mxfp8")
    fnuz, changed = lw.to_fnuz(tensor)
    assert (fnuz.scales.view(np.uint8).tolist(), changed) == ([[101], [254]], 0)
    assert_same(fnuz.dequantize(), tensor.dequantize())


def test_compare_counts_each_kind_of_damage():
    expected = np.array([[1, 1000, 1e-9, np.nan], [2.1, 5, np.nan, 0]])
    actual = np.array([[1, 448, 0, np.nan], [2, np.nan, 1, -0.0]], ml_dtypes.float8_e4m3fn)
    report = lw.compare(actual, expected)
    assert (report.count, report.different, report.saturated, report.flushed) == (8, 5, 1, 1)
    assert (report.nans, report.new_nans, report.lost_nans) == (2, 1, 1)
    assert (report.max_error, report.max_error_index) == (552, (0, 1))
    assert report.rms_error == pytest.approx(math.hypot(552, 0.1) / 5**0.5)
    assert report.relative_error == pytest.approx(math.hypot(552, 0.1) / math.hypot(1, 1000, 2.1))
    assert "5 of 8 values differ" in str(report)
    assert lw.compare(np.float16([np.inf, np.inf]), [1e9, np.inf]).new_infinities == 1
    assert lw.compare(lw.quantize([7.0, 6, 5.5, -6.5], "mxfp4"), [7.0, 6, 5.5, -6.5]).saturated == 2
    with pytest.raises(UsageError, match="shapes differ"):
        lw.compare(actual, expected.T)


def test_compare_spans_a_long_array():
    expected = np.full(200_000, 1e-200)
    actual = expected.copy()
    actual[150_000] *= 2
    report = lw.compare(actual, expected)
    assert report.max_error_index == (150_000,)
    assert report.relative_error == pytest.approx(200_000**-0.5)


def test_compare_refuses_integers_that_it_could_not_tell_apart():
    with pytest.raises(UnsupportedError, match="past 2"):
        lw.compare(np.array([2**60 + 1]), np.array([2**60]))


def test_compare_reads_raw_codes_through_source():
    one_and_the_largest = np.uint8([0x78, 0xFE])
    report = lw.compare(one_and_the_largest, [1, 114690], source="ue5m3")
    assert (report.different, report.saturated, report.max_error) == (1, 1, 2)
    with pytest.raises(UsageError, match="knows its format"):
        lw.compare(lw.quantize([1.0], "e4m3"), [1.0], source="e4m3")


@pytest.mark.parametrize("format", ["e2m1", "e2m3", "e3m2", "e4m3", "e4m3fnuz", "e5m2"])
def test_rounding_up_equals_a_product_with_the_f32_reciprocal(format):
    """GPU kernels such as aiter's multiply by 1 / top in f32. That rounding moves no boundary."""
    top = np.float32(exact.DEFINITIONS[format][-1])
    boundaries = np.ldexp(top, np.arange(-126, 111))
    largest = (boundaries.view("i4")[:, None] + np.arange(-2, 3, dtype="i4")).view("f4").reshape(-1, 1)
    powers = np.ceil(np.log2((largest * (1 / top)).astype("f8"))).clip(-126)
    scales = lw.quantize(largest, format, block=32, scale_format="e8m0", scale_rule="up").scales
    np.testing.assert_array_equal(scales.view("u1"), powers + 127)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda tensor: pickle.loads(pickle.dumps(tensor))])
@pytest.mark.parametrize("scheme", ["e4m3", "mxfp4", "nvfp4"])
def test_a_copy_can_be_written_to_and_leaves_the_original_alone(duplicate, scheme):
    original = lw.quantize(np.full((2, 3, 64), 6, np.float32), scheme).T
    values, other = original.dequantize(), duplicate(original)
    assert (other.scales.shape, other.codes.dtype) == (original.scales.shape, original.codes.dtype)
    np.testing.assert_array_equal(other.dequantize(), values)
    other.codes[...] = 0
    assert not other.dequantize().any()
    np.testing.assert_array_equal(original.dequantize(), values)


def test_a_format_equals_its_names_and_no_others():
    format = lw.quantize(np.ones(32, np.float32), "mxfp4").format
    assert format == "e2m1" and format == "FP4" and format == lw.finfo("fp4")
    assert format != "e4m3" and format != "nonsense" and format != lw.finfo("i4") and format != 4
