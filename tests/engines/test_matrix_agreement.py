"""Matrix instructions on awkward values, against `MatrixOp.execute`, which has its own tests."""

import numpy as np
import pytest
from support.matrix_registers import FIRST, assembly

from lanewise import matrix
from lanewise.formats.casting import convert
from lanewise.formats.rows import F32

FP8_PAIRS = ("fp8_fp8", "bf8_bf8", "fp8_bf8")


def case(name, target, text="", size=None, **modifiers):
    op = matrix.instruction(name, target, size, **modifiers)
    return pytest.param(op, text, id=f"{target}-{op.name}{op.variant}-{op.wave_size}".replace(" ", "-"))


def run(runner, op, text, words, exact=False):
    """D as the kernel leaves it, and as expected. Each of `words` is [wave, register, lane]."""
    values = {
        f"v{FIRST[role] + number}": registers[:, number]
        for name, registers in words.items()
        for role in (("c", "d") if name == "c" else (name,))
        for number in range(registers.shape[1])
    }
    after = runner.run(assembly(op, text), target=op.target, wave_size=op.wave_size, **values)
    d = np.stack([getattr(after, f"v{FIRST['d'] + number}") for number in range(op.d.registers)], 1)
    return d, op.execute(**words, exact=exact)


def random_words(op):
    """Ordinary numbers in half of the waves, and any bits at all in the others."""
    random, words = np.random.default_rng(1), {}
    for name, operand in op.operands.items():
        shape, format = (4, *operand.shape), operand.format
        codes = random.integers(0, 1 << format.bits, shape, np.uint64)
        if name == "index":
            codes = np.sort(
                random.permuted(np.tile(range(4), (*shape[:-1], shape[-1] // 2, 1)), axis=-1)[..., :2]
            )
        words[name] = operand.pack_codes(codes.reshape(shape))
        if not format.is_integer:
            ordinary = random.standard_normal(shape).clip(-3, 3)[:2]
            words[name][:2] = operand.pack(2 ** ordinary.round() if name.endswith("scale") else ordinary)
    del words["d"]
    return words


@pytest.mark.parametrize(
    "op, text",
    [
        case("v_mfma_f32_32x32x8_bf16", "gfx942"),
        case("v_mfma_f32_16x16x32_fp8_bf8", "gfx942"),
        case("v_mfma_f32_16x16x8_xf32", "gfx942"),
        case("v_mfma_f32_4x4x4_16b_f16", "gfx942", "cbsz:2 abid:1 blgp:3", cbsz=2, abid=1, blgp=3),
        case("v_mfma_f32_16x16x32_f16", "gfx950"),
        case(
            "v_mfma_scale_f32_16x16x128_f8f6f4", "gfx950", "op_sel_hi:[0,0,0] cbsz:2 blgp:4", cbsz=2, blgp=4
        ),
        case("v_wmma_bf16_16x16x16_bf16", "gfx1100", "op_sel:[0,0,1]", op_sel=4),
        case("v_wmma_f32_16x16x16_f16", "gfx1100", "neg_lo:[1,0,1] neg_hi:[0,1,1]", 64, neg_lo=5, neg_hi=6),
        case("v_wmma_f16_16x16x16_f16", "gfx1201"),
        case("v_wmma_f32_16x16x16_bf8_fp8", "gfx1201", size=64),
    ],
)
def test_exact_sums_have_the_same_bits(new_runner, op, text):
    assert np.array_equal(*run(new_runner(exact=True), op, text, random_words(op), exact=True))


@pytest.mark.parametrize(
    "op, text",
    [
        case("v_mfma_f64_16x16x4_f64", "gfx942", "neg:[1,0,1]", neg=5),
        case("v_mfma_f32_32x32x2_f32", "gfx942", "blgp:5", blgp=5),
        case("v_mfma_i32_32x32x16_i8", "gfx942"),
        case("v_mfma_f32_16x16x4_4b_bf16", "gfx942", "cbsz:1 abid:1", cbsz=1, abid=1),
        case("v_smfmac_f32_32x32x32_fp8_bf8", "gfx942"),
        case("v_wmma_i32_16x16x16_iu4", "gfx1100", "neg_lo:[1,0,0] clamp", neg_lo=1, clamp=1),
        case("v_wmma_i32_16x16x16_iu8", "gfx1100", "neg_lo:[0,1,0]", 64, neg_lo=2),
        case("v_swmmac_f16_16x16x32_f16", "gfx1201", "neg_lo:[0,1,0] neg_hi:[1,0,0]", neg_lo=2, neg_hi=1),
        case("v_wmma_i32_16x16x32_iu4", "gfx1201", "neg_lo:[1,1,0]", 64, neg_lo=3),
    ],
)
def test_integer_sums_and_those_that_are_plain_fmas_have_the_same_bits(new_runner, op, text):
    assert np.array_equal(*run(new_runner(), op, text, random_words(op)))


@pytest.mark.parametrize(
    "op, text",
    [
        *(
            case(f"v_mfma_f32_16x16x32_{pair}", target)
            for pair in FP8_PAIRS
            for target in ("gfx942", "gfx950")
        ),
        case("v_mfma_f32_32x32x64_f8f6f4", "gfx950", "cbsz:2 blgp:3", cbsz=2, blgp=3),
        case("v_mfma_scale_f32_16x16x128_f8f6f4", "gfx950", "op_sel_hi:[0,0,0] cbsz:4", cbsz=4),
        case("v_mfma_scale_f32_32x32x64_f8f6f4", "gfx950", "op_sel_hi:[0,0,0] cbsz:1 blgp:2", cbsz=1, blgp=2),
        case("v_wmma_f32_16x16x16_bf16", "gfx1201", "neg_lo:[1,0,1] neg_hi:[0,1,1]", neg_lo=5, neg_hi=6),
        case("v_wmma_f16_16x16x16_f16", "gfx1100"),
        case("v_wmma_f16_16x16x64_bf8_fp8", "gfx1250"),
        case("v_wmma_scale_f32_16x16x128_f8f6f4", "gfx1250"),
        case("v_wmma_scale_f32_32x16x128_f4", "gfx1250"),
        case(
            "v_wmma_scale16_f32_32x16x128_f4",
            "gfx1250",
            "matrix_a_scale_fmt:MATRIX_SCALE_FMT_E4M3 matrix_b_scale_fmt:MATRIX_SCALE_FMT_E4M3",
            a_scale_format="e4m3",
            b_scale_format="e4m3",
        ),
    ],
)
def test_single_products_of_any_codes_are_exact(new_runner, op, text):
    """A row of A has only one element, so there is nothing to sum. Later waves have wild scales."""
    random, waves = np.random.default_rng(2), 128
    codes = {name: np.zeros((waves, *op.operands[name].shape), np.uint32) for name in "abc"}
    rows = np.arange(waves * op.m).reshape(waves, op.m, 1)
    places = random.integers(0, op.k, rows.shape)
    np.put_along_axis(codes["a"], places, drawn(op.a.format, rows, random), 2)
    # A NaN or an infinity in B spoils its column, so it has few elements too.
    for wave, column in np.ndindex(waves, op.n):
        chosen = random.choice(places[wave, :, 0], 4)
        codes["b"][wave, chosen, column] = drawn(
            op.b.format, 4 * (wave * op.n + column) + np.arange(4), random
        )
    for name in "a_scale", "b_scale":
        if scale := op.operands.get(name):
            codes[name] = random.integers(0, 256, (waves, *scale.shape))
            codes[name][: waves // 2] = scale.format.bias + random.integers(-7, 8, (waves // 2, *scale.shape))
    words = {name: op.operands[name].pack_codes(value) for name, value in codes.items()}
    found, expected = (convert(op.d.unpack(d), op.d.format, F32) for d in run(new_runner(), op, text, words))
    assert np.isfinite(expected).mean() > 0.5 and (expected != 0).mean() > 0.05
    np.testing.assert_array_equal(found, expected)


def drawn(format, numbers, random):
    """Every code of a narrow format in turn, or a wider one's codes near 1."""
    if format.bits <= 8:
        return numbers % (1 << format.bits)
    return (format.bias - 2 << format.mantissa) + random.integers(0, 4 << format.mantissa, numbers.shape)
