"""Compiled HIP kernels on each target and engine, against numpy."""

import functools
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.compiler import compile_device
from lanewise.isa.code_object import CodeObject

SOURCE = (Path(__file__).parent / "kernels/ordinary.hip").read_text()
BUILDS = {
    "gfx942": ("gfx942", []),
    "gfx950": ("gfx950", []),
    "gfx1100": ("gfx1100", []),
    "gfx1201": ("gfx1201", []),
    "gfx1201-wave64": ("gfx1201", ["-mwavefrontsize64"]),
    "gfx1250": ("gfx1250", []),
}


@functools.cache
def built(build, engine):
    target, options = BUILDS[build]
    return lw.Device(target, engine=engine, threads=3 if engine == "cpu" else None, timeout=60).compile(
        SOURCE, options
    )


@pytest.fixture(params=BUILDS)
def build(request):
    return request.param


@pytest.fixture
def kernels(build, engine):
    return built(build, engine)


@pytest.fixture
def random():
    return np.random.default_rng(1)


def test_every_thread_of_a_3d_launch_knows_its_position(kernels):
    out = np.full((2, 3, 4, 3, 5, 7, 6), -1, np.int32)
    kernels["positions"][(4, 3, 2), (7, 5, 3)](out)
    assert np.array_equal(np.moveaxis(out, -1, 0), np.indices(out.shape[:-1]))


def test_a_divergent_loop_runs_for_long_enough_to_be_fused(kernels, random):
    start = random.integers(1, 10_000, 30_001).astype(np.uint32)
    x, expected = start.astype(np.uint64), np.zeros(len(start), np.int32)
    while (running := x != 1).any():
        x = np.where(running, np.where(x % 2, 3 * x + 1, x // 2), x)
        expected += running
    steps = np.zeros_like(expected)
    kernels["collatz"][-(-len(start) // 192), 192](start, steps, len(start))
    assert np.array_equal(steps, expected)


def test_integer_division(kernels, random):
    a, b = random.integers(-(2**63), 2**63, (2, 1024)) >> random.integers(0, 56, (2, 1024))
    b[b == 0] = 5
    wide, narrow = np.zeros_like(a), np.zeros(1024, np.int32)
    kernels["divide"][4, 256](a, b, wide, narrow)
    assert np.array_equal(wide, (a - np.fmod(a, b)) // b)
    assert np.array_equal(narrow, np.fmod(a.astype(np.int32), b.astype(np.int32) | 1))


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1250"])
def test_arguments_are_preloaded_into_registers(target, engine):
    source = (Path(__file__).parent / "kernels/preloaded.hip").read_text()
    code = compile_device(source, target, ["-mllvm", "-amdgpu-kernarg-preload-count=4"])
    assert CodeObject.read(code).kernel("affine").descriptor.preload_dwords >= 6
    out = np.zeros(3 * 64, np.int64)
    lw.Device(target, engine=engine).load(code)["affine"][3, 64](out, -7, 300, 2**40, 5)
    assert np.array_equal(out, -7 * np.arange(3 * 64) + 300 + 2**40 + 5)


def test_recursive_and_indirect_calls(kernels, random):
    fibonacci = np.array([0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89])
    n, out = random.integers(0, 12, 100, np.int32), np.zeros(100, np.int32)
    kernels["calls"][1, 100](n, out)
    assert np.array_equal(out, np.where(np.arange(100) % 2, n * n, fibonacci[n]))


def test_indexed_registers(kernels, random):
    rows = random.random((64, 32), np.float32)
    out, expected = np.zeros_like(rows), rows.copy()
    expected[:, 29] = rows[:, 6] + 1
    kernels["indexed_registers"][1, 64](rows, out, 6, 29)
    assert np.array_equal(out, expected)


def test_each_lane_has_its_own_scratch(kernels, random):
    values = random.integers(0, 1000, (256, 37), np.int32)
    expected = np.sort(values)
    kernels["private_sort"][2, 128](values, 37)
    assert np.array_equal(values, expected)


def test_a_reduction_through_dynamic_lds_and_barriers(kernels, random):
    values, sums = random.integers(0, 1000, (9, 1024), np.int32), np.zeros(9, np.int32)
    kernels["block_sum"][9, 1024, 4096](values, sums)
    assert np.array_equal(sums, values.sum(1))


def test_shuffles_ballots_and_dpp(kernels, build, random):
    size = 32 if build in ("gfx1100", "gfx1201", "gfx1250") else 64
    values = random.integers(0, 1000, (256 // size, size), np.int32)
    sums, neighbours, odd = np.zeros_like(values), np.zeros_like(values), np.zeros(values.shape, np.uint64)
    kernels["across_lanes"][2, 128](values, sums, odd, neighbours)
    assert (values.sum(1) == sums.T).all()
    assert (((values & 1).astype(np.uint64) << np.arange(size, dtype=np.uint64)).sum(1) == odd.T).all()
    assert np.array_equal(neighbours, np.where(np.arange(size) % 16, np.roll(values, 1, 1), -1))


def test_atomics_in_lds_and_across_workgroups(kernels, random):
    values = random.integers(0, 256, 256 * 40, np.uint8)
    bins, total, largest = np.zeros(256, np.uint32), np.zeros(1, np.float32), np.zeros(1, np.int32)
    kernels["histogram"][40, 256](values, bins, total, largest)
    assert np.array_equal(bins, np.bincount(values, minlength=256))
    assert total == (values % 4).sum()
    assert largest == (values * np.arange(len(values))).max()


def test_a_buffer_reads_zero_past_its_range(kernels):
    values, out = np.arange(1, 41, dtype=np.int32), np.full(64, -1, np.int32)
    kernels["buffer_copy"][1, 64](values, out, 4 * 37)
    assert out.tolist() == [*range(1, 38)] + [0] * 27


def test_wide_accesses_need_no_alignment(kernels, random):
    source, out = random.integers(1, 256, (64, 19), np.uint8), np.zeros((64, 17), np.uint8)
    kernels["unaligned_copy"][1, 64](source, out)
    assert np.array_equal(out, np.pad(source[:, :16], [(0, 0), (0, 1)]))


def test_a_spinning_workgroup_yields_to_those_not_yet_started(kernels):
    batons = np.zeros(50, np.int32)
    kernels["relay"][50, 64](batons)
    assert batons.tolist() == list(range(50, 0, -1))


def test_a_spinning_wave_yields_to_the_rest_of_its_workgroup(kernels):
    out = np.zeros(1, np.int32)
    kernels["spin_on_lds"][1, 256](out)
    assert out == 7


def test_a_grid_taller_than_cuda_allows(engine):
    out = np.full((70_000, 6), -1, np.int32)
    built("gfx942", engine)["positions"][(1, 70_000), 1](out)
    assert np.array_equal(out[:, 1], np.arange(70_000))
