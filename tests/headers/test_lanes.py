"""Warp functions, barriers that count, and cooperative groups."""

import functools
import operator

import numpy as np
import pytest
from support.expressions import BLOCK, check, evaluate

from lanewise.errors import CompileError, TrapError

COUNT = 2 * BLOCK
INDEX = np.arange(COUNT)
WAVES = [("gfx942", 64, []), ("gfx1100", 32, []), ("gfx1201", 64, ["-mwavefrontsize64"]), ("gfx1250", 32, [])]
# a is any 64 bits, b is 0 to 3, and c picks some lanes.
A, B, C = INPUTS = np.random.default_rng(5).integers(0, [[2**64], [4], [2]], (3, COUNT), np.uint64)


def each(groups, function):
    """`function(members, rank)` for each thread, where threads with equal `groups` belong together."""
    members = [np.flatnonzero(groups == group).tolist() for group in groups]
    return np.array([int(function(mine, mine.index(i))) for i, mine in enumerate(members)], np.uint64)


def mask(places):
    return sum(1 << place for place in places)


@pytest.mark.parametrize("target, size, options", WAVES)
def test_warp_functions(engine, target, size, options):
    wave, lane = INDEX // size, INDEX % size
    branch = 2 * wave + C.astype(int)
    cases = {
        "__lane_id() + 100 * warpSize": lane + 100 * size,
        "__ballot(c)": each(wave, lambda m, r: mask(i % size for i in m if C[i])),
        "c ? __activemask() : 0": each(branch, lambda m, r: mask(i % size for i in m)) * C,
        "__lanemask_lt()": each(wave, lambda m, r: mask(range(r))),
        "__lanemask_gt()": each(wave, lambda m, r: mask(range(r + 1, size))),
        "__any(i == 70)": wave == 70 // size,
        "__all_sync(~0ull, i != 70)": wave != 70 // size,
        "__match_any(b)": each(wave, lambda m, r: mask(i % size for i in m if B[i] == B[m[r]])),
        '__match_any_sync(~0ull, __builtin_nanf("") * b)': each(wave, lambda m, r: 1 << r),
        "AFTER(0, __match_all(i == 70, &v))": wave != 70 // size,
        "AFTER(0, __match_all_sync(0xFFull << __lane_id() / 8 * 8, i == 70, &v))": INDEX // 8 != 70 // 8,
        "__syncthreads_count(c)": each(INDEX // BLOCK, lambda m, r: C[m].sum()),
        "__syncthreads_and(i != 70)": INDEX >= BLOCK,
        "__syncthreads_or(i == 70)": INDEX < BLOCK,
    }
    for width in (size, 8):
        group = INDEX // width
        for form in ("(", "_sync(~0ull, "):
            cases |= {
                f"__shfl{form}a, 9 + b, {width})": each(
                    group, lambda m, r: A[m[(9 + int(B[m[r]])) % len(m)]]
                ),
                f"__shfl_up{form}a, 3, {width})": each(group, lambda m, r: A[m[r - 3 if r >= 3 else r]]),
                f"__shfl_down{form}a, 3, {width})": each(group, lambda m, r: A[m[r + 3 * (r + 3 < len(m))]]),
                f"__shfl_xor{form}a, 5, {width})": A[INDEX ^ 5],
            }
    reductions = {"add": operator.add, "min": min, "max": max}
    for word, function in (
        reductions | {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
    ).items():
        total = each(branch, lambda m, r, f=function: functools.reduce(f, A[m].tolist()) % 2**64)
        cases[f"__reduce_{word}_sync(__match_any(c), a)"] = total
    check(target, engine, "uint64_t", INPUTS, cases, np.uint64, options)


@pytest.mark.parametrize("target, size, options", WAVES[:2])
def test_groups(engine, target, size, options):
    block, wave = "cg::this_thread_block()", INDEX // size
    odd_or_even = 2 * wave + C.astype(int)
    ranks = each(odd_or_even, lambda m, r: r).astype(int)
    chosen = "cg::binary_partition(cg::coalesced_threads(), c)"
    groups = {
        f"cg::tiled_partition<16>({block})": INDEX // 16,
        f"cg::tiled_partition<4>(cg::tiled_partition<32>({block}))": INDEX // 4,
        f"cg::tiled_partition({block}, 8)": INDEX // 8,
        chosen: odd_or_even,
        f"cg::tiled_partition({chosen}, 4)": odd_or_even * 64 + ranks // 4,
    }
    cases = {
        f"cg::thread_group({block}).thread_rank()": INDEX % BLOCK,
        f"cg::tiled_partition<16>({block}).meta_group_rank()": INDEX % BLOCK // 16,
        f"cg::tiled_partition<4>(cg::tiled_partition<32>({block})).meta_group_size()": 8,
        f"cg::tiled_partition<16>({block}).shfl_xor(a, 6)": A[INDEX ^ 6],
        "cg::this_grid().thread_rank() + 1000 * cg::this_grid().size()": INDEX + 1000 * COUNT,
        "cg::this_grid().is_valid()": 0,
        "cg::this_thread().size()": 1,
    }
    for group, numbers in groups.items():
        cases |= {
            f"{group}.size()": each(numbers, lambda m, r: len(m)),
            f"{group}.thread_rank()": each(numbers, lambda m, r: r),
            f"{group}.shfl(a, 6)": each(numbers, lambda m, r: A[m[6 % len(m)]]),
            f"{group}.shfl_up(a, 2)": each(numbers, lambda m, r: A[m[r - 2 * (r >= 2)]]),
            f"{group}.shfl_down(a, 2)": each(numbers, lambda m, r: A[m[r + 2 * (r + 2 < len(m))]]),
            f"{group}.ballot(b)": each(numbers, lambda m, r: mask(np.flatnonzero(B[m]).tolist())),
            f"{group}.all(b)": each(numbers, lambda m, r: B[m].all()),
            f"{group}.match_any(b)": each(
                numbers, lambda m, r: mask(np.flatnonzero(B[m] == B[m[r]]).tolist())
            ),
        }
    check(target, engine, "uint64_t", INPUTS, cases, np.uint64, [*options, "-Dcg=cooperative_groups"])


def test_a_mask_that_names_absent_lanes_stops_the_kernel(engine):
    with pytest.raises(TrapError):
        evaluate("gfx942", engine, "uint64_t", INPUTS, ["c ? __shfl_sync(~0ull, a, 0) : 0"], np.uint64)


def test_a_32_bit_mask_is_refused():
    pytest.importorskip("ziglang")
    with pytest.raises(CompileError, match="64-bit integers"):
        evaluate("gfx1100", "cpu", "uint64_t", INPUTS, ["__shfl_sync(0xFFFFFFFF, a, 0)"], np.uint64)
