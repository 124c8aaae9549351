"""Large products on a machine with many cores, whatever this one has."""

import pytest
from support.gemm_problems import Matrix, case, operand
from support.gemm_running import run
from threadpoolctl import threadpool_info

from lanewise.gemm import choice
from lanewise.gemm.cpu import spreading
from lanewise.host import threads


def thread_counts():
    return {(library["filepath"], library["num_threads"]) for library in threadpool_info()}


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "core_count", lambda: 8)
    monkeypatch.setattr(spreading, "_FEWEST_PRODUCTS", 1)


@pytest.mark.parametrize(
    "shape, options",
    [
        ((700, 520, 96), {"a": "mxfp4", "c": "d", "amax": True, "bias": "f32", "activation": "relu"}),
        ((300, 777, 1100), {"a": "i8", "d": Matrix("i32", "row")}),
        ((70, 90, 200), {"a": operand("e4m3fnuz", "row"), "batch": 19, "amax": True, "data": "special"}),
    ],
)
def test_cores_share_out_the_tiles(shape, options):
    assert spreading.tile_for(options.get("batch", 1), *shape)
    before = thread_counts()
    run(case(*shape, **options), "cpu", choice.algorithm_named("cpu", "blas"))
    assert before <= thread_counts()


def test_too_few_tiles_are_left_to_the_blas():
    assert spreading.tile_for(1, 256, 256, 100_000) is None
