"""A trace assumes that later waves do as earlier ones did. The results must be right when they do not."""

from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.engines.cpu import CpuEngine
from lanewise.engines.cpu.arena import address_space
from lanewise.errors import IllegalAddressError

SOURCE = (Path(__file__).parent / "kernels/traced.hip").read_text()


@pytest.fixture(params=["gfx942", "gfx1201"])
def device(request, monkeypatch):
    monkeypatch.setattr(CpuEngine, "fuse_after", 1)
    return lw.Device(request.param, engine="cpu")


def numbers(*shape):
    return np.random.default_rng(0).integers(-(2**20), 2**20, shape, np.int32)


def warm_scale(device):
    scale = device.compile(SOURCE)["scale"]
    scale[64, 256](numbers(1 << 14), numbers(1 << 14), 1 << 14, 3)
    return scale


def test_other_blocks_and_partial_waves(device):
    scale, values = warm_scale(device), numbers(4096)
    for block, count in (256, 4096), (256, 4001), (256, 1), (100, 3000), (64, 0), (256, -5), (7, 700):
        out = np.zeros_like(values)
        scale[4096 // block, block](values, out, count, 5)
        np.testing.assert_array_equal(out, np.where(np.arange(4096) < count, 5 * values, 0))


def test_an_array_that_straddles_a_multiple_of_4_gib(device):
    space = np.frombuffer(address_space(9 << 30), np.uint8)
    middle = (1 << 32) + -space.ctypes.data % (1 << 32)
    values, out = space[middle - 4004 :][:8192].view(np.int32), np.zeros(2048, np.int32)
    values[:] = expected = numbers(2048)
    scale = warm_scale(device)
    scale[8, 256](values, out, 2048, 2)
    scale[8, 256](out, values, 2048, 3)
    np.testing.assert_array_equal(values, 6 * expected)


def test_a_fault_names_its_instruction_and_lane(device):
    whole = np.zeros(1024, np.int32)
    with pytest.raises(IllegalAddressError) as caught:
        warm_scale(device)[1, 256](numbers(256), whole[:200], 256, 1)
    wave, lane = divmod(200, device.target.wave_size)
    assert caught.match(rf"wave {wave}, lane {lane}\s+scale\+0x\w+: global_store")
    assert not whole[200:].any()


def test_all_lanes_finish_an_access_before_any_starts_the_next(device):
    size = device.target.wave_size
    shift = device.compile(SOURCE)["shift_in_place"][16, size]
    rows, expected = numbers(16, 128), numbers(16, 128)
    for _ in range(3):
        shift(rows)
        expected[:, 1 : size + 1] = expected[:, :size].copy()
        expected[:, :size] += 1
    np.testing.assert_array_equal(rows, expected)


@pytest.mark.parametrize("block", [(64, 4), (16, 16), (96, 2)])
def test_clamped_indices(device, block):
    blur, image = device.compile(SOURCE)["blur"][(384 // block[0], 32 // block[1]), block], numbers(32, 384)
    padded = np.pad(image, [(0, 0), (1, 1)], "edge")
    for _ in range(2):
        out = np.zeros_like(image)
        blur(image, out, 384)
        np.testing.assert_array_equal(out, padded[:, :-2] + padded[:, 2:])


def test_wide_accesses_with_gaps(device):
    swap, fours = device.compile(SOURCE)["swap_pairs"][8, 64], numbers(1024, 4)
    for _ in range(2):
        out = np.zeros((512, 4), np.int32)
        swap(fours, out)
        np.testing.assert_array_equal(out, fours[::2, [1, 0, 3, 2]])


def test_a_workgroup_may_wait_for_one_that_its_thread_has_claimed():
    device = lw.Device("gfx942", engine="cpu", threads=1, timeout=60)
    kernel = device.compile(SOURCE)["first_awaits_second"][1 << 14, 1]
    for waits in 0, 0, 1:  # Short workgroups are claimed several at a time.
        done = np.zeros(1 << 14, np.int32)
        kernel(done, waits)
        assert done.all()
