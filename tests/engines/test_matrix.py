"""Matrix instructions in a wave, element by element. Small integers make every order of summing exact."""

import numpy as np
import pytest
from support.matrix_registers import found, given, span

from lanewise import matrix

CASES = [
    *[
        (f"v_mfma_f32_{shape}_{inputs}", "gfx942", 64)
        for shape in ("16x16x16", "32x32x8")
        for inputs in ("f16", "bf16")
    ],
    ("v_mfma_f32_16x16x32_f16", "gfx950", 64),
    ("v_mfma_f32_32x32x16_bf16", "gfx950", 64),
    *[("v_wmma_f32_16x16x16_f16", target, size) for target in ("gfx1100", "gfx1201") for size in (32, 64)],
]


def factors(op, seed=0):
    random = np.random.default_rng(seed)
    return [random.integers(-4, 5, operand.shape).astype(np.float32) for operand in (op.a, op.b, op.c)]


@pytest.mark.parametrize("name, target, size", CASES)
def test_a_product(wave, name, target, size):
    op = matrix.instruction(name, target, size)
    a, b, c = factors(op)
    inputs = f"{span(0, op.a)}, {span(8, op.b)}"
    apart, in_place, constant = wave.run_each(
        [
            f"{name} {span(32, op.d)}, {inputs}, {span(16, op.c)}",
            f"{name} {span(16, op.d)}, {inputs}, {span(16, op.c)}\n" * 2,
            f"{name} {span(32, op.d)}, {inputs}, 2.0",
        ],
        target=target,
        wave_size=size,
        **given(0, op.a, a) | given(8, op.b, b) | given(16, op.c, c),
    )
    assert np.array_equal(found(apart, 32, op.d), a @ b + c)
    assert np.array_equal(found(apart, 16, op.c), c)
    assert np.array_equal(found(in_place, 16, op.d), 2 * a @ b + c)
    assert np.array_equal(found(constant, 32, op.d), a @ b + 2)


@pytest.mark.parametrize("trips", [0, 3])
def test_two_shapes_share_accumulators_in_one_loop(wave, trips):
    small, large = (matrix.instruction(f"v_mfma_f32_{shape}_f16") for shape in ("16x16x16", "32x32x8"))
    (a, b, _), (large_a, large_b, c) = factors(small, 1), factors(large, 2)
    loop = """
        s_cmp_eq_u32 s0, 0
        s_cbranch_scc1 2f
        1: v_mfma_f32_32x32x8_f16 v[16:31], v[4:5], v[6:7], v[16:31]
        v_mfma_f32_32x32x8_f16 v[32:47], v[4:5], v[6:7], v[32:47]
        v_mfma_f32_16x16x16_f16 v[20:23], v[0:1], v[2:3], v[20:23]
        s_sub_u32 s0, s0, 1
        s_cmp_lg_u32 s0, 0
        s_cbranch_scc1 1b
        2:"""
    inputs = (
        given(0, small.a, a) | given(2, small.b, b) | given(4, large.a, large_a) | given(6, large.b, large_b)
    )
    after = wave.run(loop, s0=trips, **inputs | given(16, large.c, c) | given(32, large.c, c))

    alone = trips * large_a @ large_b + c
    shared = large.d.pack(alone).view(np.float32)
    shared[4:8] += small.d.pack(trips * a @ b).view(np.float32)
    assert np.array_equal(found(after, 16, large.d), large.d.unpack(shared))
    assert np.array_equal(found(after, 32, large.d), alone)


@pytest.mark.parametrize("first", [14, 18])
def test_an_addend_may_overlap_the_sums_that_it_replaces(wave, first):
    op = matrix.instruction("v_mfma_f32_16x16x16_f16")
    a, b, c = factors(op)
    snippet = f"""
        v_mfma_f32_16x16x16_f16 v[16:19], v[0:1], v[2:3], 0
        v_mfma_f32_16x16x16_f16 v[16:19], v[0:1], v[2:3], {span(first, op.c)}"""
    after = wave.run(snippet, **given(0, op.a, a) | given(2, op.b, b) | given(first, op.c, c))

    between = given(first, op.c, c) | given(16, op.d, a @ b)
    addend = op.c.unpack(np.stack([between[f"v{first + n}"] for n in range(4)]))
    assert np.array_equal(found(after, 16, op.d), a @ b + addend)


def test_registers_that_a_skipped_product_would_have_used_keep_their_bits(wave):
    skipped = "s_cbranch_scc1 1f\nv_mfma_f32_32x32x8_f16 v[16:31], v[0:1], v[2:3], v[16:31]\n1:"
    assert (wave.run(skipped, scc=1, v17=0xFFFF_FFFF).v17 == 0xFFFF_FFFF).all()


def test_an_infinity_spoils_only_its_own_row(wave):
    op = matrix.instruction("v_mfma_f32_32x32x8_f16")
    a, b, _ = factors(op)
    a[19, 5] = np.inf
    after = wave.run(f"{op.name} a[0:15], v[0:1], v[2:3], 0", **given(0, op.a, a) | given(2, op.b, b))
    with np.errstate(invalid="ignore"):
        expected = (a[:, :, None] * b).sum(1)
    result = found(after, 0, op.d, "a")
    assert np.array_equal(result, expected, equal_nan=True)
    assert set(result[np.isnan(result)].view(np.uint32)) == {0x7FC0_0000}


def test_masks_and_lane_numbers_keep_their_order_beside_a_product(wave):
    """The cuda engine deals lanes to threads in another order when a kernel has matrix instructions."""
    values = np.random.default_rng(3).integers(0, 100, 64, np.uint32)
    after = wave.run(
        """v_mfma_f32_16x16x16_f16 v[8:11], v[4:5], v[6:7], 0
        v_cmp_lt_u32 vcc, 50, v0
        v_readlane_b32 s0, v0, 37
        v_mov_b32_dpp v1, v0 row_mirror""",
        v0=values,
        v1=0,
    )
    assert after.vcc == sum(1 << lane for lane in range(64) if values[lane] > 50)
    assert after.s0 == values[37]
    assert np.array_equal(after.v1, values[np.arange(64) ^ 15])
