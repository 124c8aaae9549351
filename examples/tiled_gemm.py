"""C = A × Bᵀ on the matrix cores of any target, through LDS. Run it as `python tiled_gemm.py [TARGET]`."""

import sys

import numpy as np

import lanewise as lw
from lanewise import tile
from lanewise.tile import Const, Ptr, f16, f32, i32, p, y

BLOCK_M, BLOCK_N, BLOCK_K = 64, 64, 32
ROW = BLOCK_K + 8  # The padding spreads a column over LDS's banks.


@tile.kernel(waves=4)
def gemm(a: Ptr[f16], b: Ptr[f16], c: Ptr[f32], m: i32, n: i32, k: i32, relu: Const[bool] = False):
    """A is m × k, B is n × k and C is m × n, all row-major."""
    assert k % BLOCK_K == 0
    mma = tile.tiled_mma(f16, f16, f32, expand=(2, 2, 1), tile=(2, 2, 1), wave=(16, 16, 32))
    row, col = tile.block_id(0) * BLOCK_M, tile.block_id(1) * BLOCK_N

    # Rows past the end of a matrix read as zero.
    a_rows = tile.gmem(a + row * k, size=(m - row) * k)
    b_rows = tile.gmem(b + col * k, size=(n - col) * k)
    a_lds, b_lds = tile.smem(f16, BLOCK_M * ROW), tile.smem(f16, BLOCK_N * ROW)

    # Four threads copy each row of a block, 8 elements each.
    rows_at_once = tile.block_size() // 4
    copy = tile.Adaptor([y(BLOCK_M // rows_at_once), p(rows_at_once)], [p(4), y(8)])
    source, staged = copy.layout(stride=(k, 1)), copy.layout(stride=(ROW, 1))

    acc = mma.zeros()
    for k0 in range(0, k, BLOCK_K):
        a_lds.store(a_rows.load(source + k0, vec=8), staged, vec=8)
        b_lds.store(b_rows.load(source + k0, vec=8), staged, vec=8)
        tile.barrier()
        a_part = a_lds.load(mma.partition_a(stride=(ROW, 1)), vec=8)
        b_part = b_lds.load(mma.partition_b(stride=(ROW, 1)), vec=8)
        acc = mma(a_part, b_part, acc)
        tile.barrier()

    if relu:
        acc = tile.maximum(acc, 0)
    c_rows = tile.gmem(c + row * n, size=(m - row) * n)
    c_rows.store(acc, mma.partition_c(stride=(n, 1)).at(0, col), where=lambda i, j: j < n)


def main(target="gfx942"):
    m, n, k = 100, 150, 96
    random = np.random.default_rng(0)
    a, b = (random.integers(-4, 5, shape).astype(np.float16) for shape in ((m, k), (n, k)))
    c = np.empty((m, n), np.float32)

    device = lw.Device(target)
    gemm[device, (-(-m // BLOCK_M), -(-n // BLOCK_N))](a, b, c, m, n, k)

    np.testing.assert_allclose(c, a.astype(np.float32) @ b.T.astype(np.float32), atol=1e-3)
    print(f"{m} x {n} x {k} is right: {gemm.compile(target)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
