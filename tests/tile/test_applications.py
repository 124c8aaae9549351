"""Whole kernels, written from the manual alone."""

import numpy as np
import pytest

import lanewise as lw
from lanewise import tile
from lanewise.targets import TARGETS
from lanewise.tile import Ptr, f16, f32, i32, p, y

every_target = pytest.mark.parametrize("target", [target.name for target in TARGETS])


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def softmax_of(x):
    powers = np.exp(np.float64(x) - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


@tile.kernel
def softmax(x: Ptr[f32], columns: i32):
    row, mine = x + tile.block_id() * columns, (tile.lane_id(), columns, tile.wave_size())
    top, total = float("-inf"), 0.0
    for j in range(*mine):
        top = max(top, row[j])
    top = tile.wave_max(top)
    for j in range(*mine):
        total += tile.exp(row[j] - top)
    total = tile.wave_sum(total)
    for j in range(*mine):
        row[j] = tile.exp(row[j] - top) / total


@every_target
def test_softmax(target, engine):
    x = normal(3, 75) * 20
    expected = softmax_of(x)
    softmax[lw.Device(target, engine=engine), 3](x, 75)
    np.testing.assert_allclose(x, expected, rtol=2e-5, atol=1e-37)


@tile.kernel(threads=128)
def transpose(x: Ptr[f16], out: Ptr[f16], rows: i32, columns: i32):
    row, col, lds = tile.block_id(0) * 32, tile.block_id(1) * 32, tile.smem(f16, 32 * 33)
    part = tile.Adaptor([y(2), p(16)], [p(8), y(4)])
    source = part.layout((columns, 1)).at(row, col)
    lds.store(tile.gmem(x, rows * columns).load(source, where=lambda i, j: j < columns), part.layout((33, 1)))
    tile.barrier()
    to = part.layout((rows, 1)).at(col, row)
    out.store(lds.load(part.layout((1, 33)), vec=1), to, where=lambda i, j: i < columns and j < rows)


@every_target
def test_transposition(target, engine):
    x, out = normal(45, 70, dtype=np.float16), np.zeros((70, 45), np.float16)
    transpose[lw.Device(target, engine=engine), (2, 3)](x, out, 45, 70)
    np.testing.assert_array_equal(out, x.T)


@tile.kernel(waves=2)
def attention(q: Ptr[f16], k: Ptr[f16], v: Ptr[f16], out: Ptr[f32]):
    """Causal, with 32 tokens of 64 features. The first product is split along k."""
    first = tile.tiled_mma(f16, f16, f32, expand=(2, 2, 1), tile=(1, 1, 2), wave=(16, 16, 32))
    second = tile.tiled_mma(f16, f16, f32, expand=(2, 2, 1), tile=(1, 2, 1), wave=(16, 16, 32), swap_ab=True)
    scores, weights = tile.smem(f32, 32 * 32), tile.smem(f16, 32 * 32)

    at = first.partition_c()
    mask = f32([0 if j <= i else -1e4 for i, j in at.points()])
    sums = first(q.load(first.partition_a(), vec=8), k.load(first.partition_b(), vec=8), mask)
    scores.store(first.sum_over_k(sums) / 8, at, where=first.wave_coord[2] == 0)
    tile.barrier()
    if tile.thread_id() < 32:
        row = tile.layout((32, 32), coord=(tile.thread_id(), None))
        line = scores.load(row, vec=4)
        powers = tile.exp(line - max(line))
        weights.store(f16(powers / sum(powers)), row, vec=8)
    tile.barrier()
    product = second(weights.load(second.partition_a(), vec=8), v.load(second.partition_b((1, 64))))
    out.store(product, second.partition_c())


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1250"])
def test_attention(target, engine):
    (q, k, v), out = normal(3, 32, 64, dtype=np.float16), np.zeros((32, 64), np.float32)
    attention[lw.Device(target, engine=engine), 1](q, k, v, out)
    scores = np.where(np.tri(32), np.float64(q) @ k.T / 8, -np.inf)
    np.testing.assert_allclose(out, softmax_of(scores) @ v, atol=4e-3)


@pytest.mark.parametrize("target", ["gfx950", "gfx1201"])
def test_waves_along_k_count_the_first_c_once(target, engine):
    @tile.kernel(waves=4)
    def gemm(a: Ptr[f16], b: Ptr[f16], c: Ptr[f32], shares: Ptr[f32], k: i32):
        mma = tile.tiled_mma(f16, f16, f32, tile=(1, 1, 4), wave=(16, 16, 16))
        sums = mma(0, 0, c.load(mma.partition_c()))
        for k0 in range(0, k, mma.k):
            sums = mma(a.load(mma.partition_a((k, 1)) + k0), b.load(mma.partition_b((k, 1)) + k0), sums)
        shares.atomic_add(sums.own, mma.partition_c())
        c.store(mma.sum_over_k(sums), mma.partition_c(), where=tile.wave_id() == 3)

    (a, b), c = normal(2, 16, 192).round().astype(np.float16), (9 * normal(16, 16)).round()
    expected, shares = np.float32(a) @ np.float32(b).T + c, np.zeros_like(c)
    gemm[lw.Device(target, engine=engine), 1](a, b, c, shares, 192)
    assert c.tolist() == shares.tolist() == expected.tolist()
