"""Row sums by stream-K: every workgroup takes an equal share of the work, wherever the rows end.

A workgroup that stops inside a row publishes its partial sum. The one that ends the row waits for those
before it, and adds them in order, so the result is the same on every run.
Run it as `python stream_k.py [TARGET]`.
"""

import sys

import numpy as np

import lanewise as lw
from lanewise import tile
from lanewise.tile import Ptr, f32, i32, u32

THREADS = 128


def sum_over_workgroup(value, lds):
    tile.barrier()  # The last call's reads are done.
    lds.store(tile.wave_sum(value), tile.wave_id(), where=tile.lane_id() == 0)
    tile.barrier()
    return sum(lds.load(tile.layout(THREADS // tile.wave_size())))


@tile.kernel(threads=THREADS)
def row_sums(x: Ptr[f32], sums: Ptr[f32], partials: Ptr[f32], flags: Ptr[u32], rows: i32, columns: i32):
    """`partials` and `flags` have an entry for each workgroup, and the flags start as zero."""
    me, leads = tile.block_id(), tile.thread_id() == 0
    published, lds = tile.workgroup_barrier(flags), tile.smem(f32, THREADS // tile.wave_size())
    share = -(-rows * columns // tile.grid_size())
    start = min(me * share, rows * columns)
    stop = min(start + share, rows * columns)

    # Backwards, so that the partial sum which others need comes first, and the wait last.
    while stop > start:
        row = (stop - 1) // columns
        first = max(start, row * columns)
        total = f32(0)
        for i in range(first + tile.thread_id(), stop, THREADS):
            total += x[i]
        total = sum_over_workgroup(total, lds)

        if stop < (row + 1) * columns:
            partials.store(total, me, where=leads)
            published.inc(me)
        else:
            for other in range(row * columns // share, me if first > row * columns else 0):
                published.wait_eq(1, other)
                total += partials[other]
            sums.store(total, row, where=leads)
        stop = first


def main(target="gfx942"):
    rows, columns, workgroups = 5, 3000, 12
    x = np.random.default_rng(0).integers(-100, 100, (rows, columns)).astype(np.float32)
    sums, partials = np.empty(rows, np.float32), np.empty(workgroups, np.float32)

    row_sums[lw.Device(target), workgroups](x, sums, partials, np.zeros(workgroups, np.uint32), rows, columns)

    np.testing.assert_array_equal(sums, x.sum(axis=1))
    print(f"The sum of each of {rows} rows is right: {row_sums.compile(target)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
