import pytest
from support.memory_faults import assert_found, findings_of, on_every_target

FAULTS = ["some_lanes_skip", "some_waves_skip", "first_waves_skip", "two_barriers", "uneven_loop"]


@on_every_target
@pytest.mark.parametrize("name", FAULTS)
def test_a_barrier_that_some_threads_miss_is_reported(target, name):
    assert_found(findings_of(target, name, fixed=False), "barrier-divergence", name)
    assert not findings_of(target, name, fixed=True)


@on_every_target
@pytest.mark.parametrize("name", ["early_return", "staggered"])
def test_what_the_chip_defines_is_silent(target, name):
    assert not findings_of(target, name)
