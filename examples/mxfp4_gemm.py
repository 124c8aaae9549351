"""C = A × Bᵀ in MXFP4, with block-scaled instructions. Run it as `python mxfp4_gemm.py [gfx950|gfx1250]`."""

import sys

import numpy as np

import lanewise as lw
from lanewise import tile
from lanewise.tile import Ptr, e8m0, f32, fp4, i32

BLOCK = 64
SCALE_BLOCK = 32


@tile.kernel(waves=4)
def gemm(
    a: Ptr[fp4], a_scale: Ptr[e8m0], b: Ptr[fp4], b_scale: Ptr[e8m0], c: Ptr[f32], m: i32, n: i32, k: i32
):
    """A is m × k and B is n × k, with a scale for each 32 of k."""
    mma = tile.tiled_mma(
        fp4, fp4, f32, expand=(2, 2, 1), tile=(2, 2, 1), wave=(16, 16, 128), scale_block=SCALE_BLOCK
    )
    assert k % mma.k == 0
    row, col, scales = tile.block_id(0) * BLOCK, tile.block_id(1) * BLOCK, k // SCALE_BLOCK
    a_rows, a_scales = tile.gmem(a, m * k), tile.gmem(a_scale, m * scales)
    b_rows, b_scales = tile.gmem(b, n * k), tile.gmem(b_scale, n * scales)

    acc = mma.zeros()
    for k0 in range(0, k, mma.k):
        acc = mma(
            a_rows.load(mma.partition_a((k, 1)).at(row, k0), vec=32),
            b_rows.load(mma.partition_b((k, 1)).at(col, k0), vec=32),
            acc,
            a_scale=a_scales.load(mma.partition_a_scale((scales, 1)).at(row, k0 // SCALE_BLOCK)),
            b_scale=b_scales.load(mma.partition_b_scale((scales, 1)).at(col, k0 // SCALE_BLOCK)),
        )
    c.store(acc, mma.partition_c((n, 1)).at(row, col), where=lambda i, j: i < m and j < n)


def main(target="gfx950"):
    m, n, k = 100, 72, 384
    random = np.random.default_rng(0)
    # Rows and blocks of very different sizes, so that a misplaced scale would show.
    sizes = (
        2.0 ** random.integers(-3, 4, (rows, k // SCALE_BLOCK)).repeat(SCALE_BLOCK, 1) for rows in (m, n)
    )
    a, b = (lw.quantize(np.float32(size * random.standard_normal(size.shape)), "mxfp4") for size in sizes)
    c = np.empty((m, n), np.float32)

    grid = -(-m // BLOCK), -(-n // BLOCK)
    gemm[lw.Device(target), grid](a.codes, a.scales, b.codes, b.scales, c, m, n, k)

    np.testing.assert_allclose(c, a.dequantize() @ b.dequantize().T, rtol=1e-4, atol=1e-2)
    print(f"{m} x {n} x {k} is right: {gemm.compile(target)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
