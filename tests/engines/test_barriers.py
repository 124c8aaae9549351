"""gfx1250's named barriers and clusters, as clang uses them."""

from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.errors import KernelError, LaunchError

SOURCE = (Path(__file__).parent / "kernels/barriers.hip").read_text()


@pytest.fixture
def kernels(engine):
    return lw.Device("gfx1250", engine=engine, threads=2 if engine == "cpu" else None, timeout=60).compile(
        SOURCE
    )


def test_pairs_of_waves_take_turns_at_their_own_barriers(kernels):
    sums = np.zeros((2, 32), np.int32)
    kernels["hand_over"][1, 128](sums, 10)
    assert np.array_equal(sums, np.outer([sum(range(10)), sum(range(20))], np.arange(32)))


def test_a_barriers_state_counts_its_members_and_signals(kernels):
    states = np.zeros(4, np.uint32)
    kernels["count_members"][1, 32](states)
    assert (states & 0xFF_FFFF).tolist() == [0x1_0031, 0x1_0021, 0x2_0051, 0x11]
    assert (states >> 24 == 1).all()


def test_a_named_barrier_that_cannot_open_is_an_error(kernels):
    with pytest.raises(KernelError, match="cannot open"):
        kernels["wait_in_vain"][1, 64]()


def test_one_wave_is_the_first_to_signal(kernels):
    firsts = np.zeros(3, np.int32)
    kernels["count_firsts"][5, 256](firsts)
    assert firsts.tolist() == [5] * 3


def test_the_workgroups_of_a_cluster_know_their_places_and_wait_for_each_other(kernels):
    start = 10 * np.arange(2 * 4 * 6, dtype=np.int32).reshape(2, 2, 2, 2, 3)
    numbers, ids = start.copy(), np.zeros((2, 4, 6, 2), np.int32)
    kernels["swap_in_cluster"][(6, 4, 2), 64](numbers, ids)
    assert np.array_equal(numbers, start[::-1, :, ::-1, :, ::-1] + 3)
    z, y, x = np.indices((2, 4, 6))
    assert np.array_equal(ids, np.stack([(z * 2 + y % 2) * 3 + x % 3, x // 3], -1))


@pytest.mark.parametrize(
    "name, expected", [("leave_cluster_early", [1, 0, 1, 0]), ("without_cluster", [1] * 4)]
)
def test_the_cluster_barrier_waits_for_no_one_who_is_absent(kernels, name, expected):
    passed = np.zeros(4, np.int32)
    kernels[name][4, 64](passed)
    assert passed.tolist() == expected


def test_a_grid_must_be_whole_clusters(kernels):
    with pytest.raises(LaunchError, match=r"whole clusters of \(2, 1, 1\)"):
        kernels["leave_cluster_early"][3, 64](np.zeros(4, np.int32))
