import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from support.memory_faults import COUNT, assert_found, findings_of, marked_lines, on_every_target

import lanewise as lw

EXAMPLES = Path(__file__).parents[2] / "examples"
FAULTS = [
    "read_after_write",
    "write_after_read",
    "different_values",
    "neighbouring_bytes",
    "reset_and_count",
    "global_between_waves",
    "barrier_between_workgroups",
    "sum_without_atomic",
    "flag_without_release",
    "one_flag_of_several",
    "lock_without_acquire",
    "last_block_done",
    "flag_in_lds",
]
LATER_BARRIERS = [
    ("gfx1201", "split_barrier"),
    ("gfx1250", "split_barrier"),
    ("gfx1250", "named_barrier"),
    ("gfx1250", "cluster_barrier"),
]


def assert_only_the_faulty_twin_races(target, name):
    found = findings_of(target, name, fixed=False, workgroups=4)
    assert_found(found, "race", name)
    marked = {line for _, line in marked_lines(name)}
    for finding in found:
        assert int(re.findall(r"races\.hip:(\d+)", finding.message)[0]) in marked, str(finding)
    assert not findings_of(target, name, fixed=True, workgroups=4)


@on_every_target
@pytest.mark.parametrize("name", FAULTS)
def test_a_race_is_reported_with_both_lines(target, name):
    assert_only_the_faulty_twin_races(target, name)


@pytest.mark.parametrize("target, name", LATER_BARRIERS)
def test_a_barrier_orders_only_what_it_should(target, name):
    assert_only_the_faulty_twin_races(target, name)


@on_every_target
@pytest.mark.parametrize("name", ["lock_in_lds", "compare_and_swap_loop", "histogram", "grid_barriers"])
def test_sound_synchronisation_is_silent(target, name):
    assert not findings_of(target, name, workgroups=4)


def test_a_race_names_the_byte_and_both_waves():
    (finding,) = findings_of("gfx942", "write_after_read", fixed=False)
    assert finding.message.startswith("Store at byte 0 of LDS races with a load by wave 1 of this workgroup.")
    assert (finding.wave, finding.lane) == (0, 0)


@pytest.mark.parametrize(
    "name, words", [("flag_without_release", "release"), ("lock_without_acquire", "acquire")]
)
def test_a_missing_fence_is_named(name, words):
    assert f"no {words} fence" in findings_of("gfx942", name, fixed=False, workgroups=4)[0].message


def test_two_arguments_that_overlap_share_their_history():
    memory = np.zeros(COUNT, np.int32)
    assert {each.kind for each in findings_of("gfx942", "copy", memory[1:], memory)} == {"race"}
    assert not findings_of("gfx942", "copy", memory, memory)


LOAD_BYTE, LOAD_WORD, STORE_BYTE, STORE_WORD, BARRIER = range(1, 6)


def random_script(random, workgroups, wave_size):
    """For each step, workgroup, wave and lane, an action and a byte."""
    script = np.zeros((7, workgroups, 128 // wave_size, wave_size, 2), np.int32)
    script[-1] = -1
    for step in script[:-1]:
        if random.random() < 0.25:
            step[..., 0] = BARRIER
            continue
        for wave in step.reshape(-1, wave_size, 2):
            action = random.choice(
                [0, LOAD_BYTE, LOAD_WORD, STORE_BYTE, STORE_WORD], p=[0.5, 0.2, 0.2, 0.05, 0.05]
            )
            size, count = 1 if action % 2 else 4, random.choice([1, 7, wave_size])
            stride = random.choice([0, 1, 1, 2])
            wave[:count, 0] = action
            wave[:, 1] = size * (random.integers(512 // size) + stride * np.arange(wave_size))
    return script


def races_by_definition(script, is_lds):
    accesses, barriers = [], 0
    for step in script[:-1]:
        barriers += step[0, 0, 0, 0] == BARRIER
        for group, wave in np.ndindex(step.shape[:2]):
            action = step[group, wave, 0, 0]
            starts = [start for own, start in step[group, wave].tolist() if 0 < own < BARRIER]
            touched = {start + byte for start in starts for byte in range(1 if action % 2 else 4)}
            accesses.append((group, wave, barriers, action >= STORE_BYTE, touched))
    return any(
        (a[3] or b[3]) and a[4] & b[4] and (not is_lds if a[0] != b[0] else a[1] != b[1] and a[2] == b[2])
        for a, b in itertools.combinations(accesses, 2)
    )


@pytest.mark.parametrize("target, wave_size", [("gfx942", 64), ("gfx1201", 32)])
@pytest.mark.parametrize("memory", ["lds", "global"])
def test_random_accesses_race_exactly_when_the_definition_says(target, wave_size, memory):
    random, outcomes = np.random.default_rng(8), []
    for _ in range(150):
        script = random_script(random, 2, wave_size)
        found = findings_of(target, f"play_in_{memory}", script, np.zeros(COUNT, np.int32), workgroups=2)
        outcomes.append(races_by_definition(script, memory == "lds"))
        assert any(finding.kind == "race" for finding in found) == outcomes[-1]
    assert 10 < sum(outcomes) < 140


@pytest.mark.parametrize("deleted", [None, 0, 1])
def test_each_barrier_of_the_example_gemm_is_needed(deleted):
    first, *rest = (EXAMPLES / "mfma_gemm.hip").read_text().split("__syncthreads();")
    assert len(rest) == 2
    source = first + "".join("__syncthreads();" * (n != deleted) + part for n, part in enumerate(rest))
    device = lw.Device("gfx942", engine="cpu", check=True)
    a, c = np.ones((128, 64), np.float16), np.zeros((128, 128), np.float32)
    device.compile(source, [f"-I{EXAMPLES}"])["mfma_gemm"][1, 256](a, a, c, 128, 128, 64)
    assert {finding.kind for finding in device.findings} == (set() if deleted is None else {"race"})
