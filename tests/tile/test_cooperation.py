"""Lanes, waves and workgroups working together."""

import re

import numpy as np
import pytest

import lanewise as lw
from lanewise import tile
from lanewise.targets import TARGETS
from lanewise.tile import Ptr, f16, f32, f64, i32, u32

every_target = pytest.mark.parametrize("target", [target.name for target in TARGETS])


@pytest.mark.parametrize("target, size", [(t.name, size) for t in TARGETS for size in t.wave_sizes])
def test_shuffles_and_reductions(target, size, engine):
    @tile.kernel(threads=128, wave_size=size)
    def exchange(xs: Ptr[i32], out: Ptr[f64]):
        x, lane = xs[tile.thread_id()], tile.lane_id()
        results = [
            tile.shuffle(x, lane * 5 + 3),
            tile.shuffle_xor(f16(x), size - 1),
            tile.shuffle(f64(x), lane - 1),
            tile.wave_sum(x),
            tile.wave_max(f32([x, -x]), 8)[1],
            tile.wave_min(x),
            tile.uniform(x),
            tile.ballot(x > 0) >> lane & 1,
            tile.wave_id(),
        ]
        for row, result in enumerate(results):
            out[row * 128 + tile.thread_id()] = f64(result)

    x = np.random.default_rng(6).integers(-99, 99, (128 // size, size)).astype(np.int32)
    out = np.zeros((9, *x.shape))
    exchange[lw.Device(target, engine=engine), 1](x, out)
    expected = [
        x[:, (np.arange(size) * 5 + 3) % size],
        x[:, ::-1],
        np.roll(x, 1, axis=1),
        x.sum(1, keepdims=True),
        -x.reshape(len(x), -1, 8).min(2).repeat(8, 1),
        x.min(1, keepdims=True),
        x[:, :1],
        x > 0,
        np.arange(len(x))[:, None],
    ]
    np.testing.assert_array_equal(out, np.broadcast_arrays(*expected))


@tile.kernel(threads=128)
def take_turns(counters: Ptr[u32], running: Ptr[i32], seen: Ptr[i32]):
    """Each workgroup adds to what the one before it left. Then all wait until all are done."""
    me, turns = tile.block_id(), tile.workgroup_barrier(counters)
    turns.wait_eq(me)
    running[127 - tile.thread_id() if me % 2 else tile.thread_id()] += me + 1
    turns.inc()
    turns.wait_lt(tile.grid_size())
    seen[me * 128 + tile.thread_id()] = running[tile.thread_id()] + i32(turns.ld())


@every_target
def test_workgroups_take_turns(target, engine):
    counters, running, seen = np.zeros(1, np.uint32), np.zeros(128, np.int32), np.zeros((6, 128), np.int32)
    take_turns[lw.Device(target, engine=engine, timeout=30), 6](counters, running, seen)
    assert (running == sum(range(1, 7))).all()
    assert (seen == sum(range(1, 7)) + 6).all()


@pytest.mark.parametrize(
    "target, release, acquire",
    [
        ("gfx942", "buffer_wbl2 sc1", "buffer_inv sc1"),
        ("gfx1201", "s_wait_storecnt", "global_inv scope:SCOPE_DEV"),
    ],
)
def test_a_hand_off_releases_and_acquires(target, release, acquire):
    isa = take_turns.compile(target).isa
    assert re.search(f"{acquire}.*global_store.*{release}.*s_barrier.*global_atomic_add", isa, re.DOTALL)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1201"])
def test_hints_and_waits_reach_the_code(target):
    @tile.kernel(waves=2)
    def hinted(x: Ptr[f32], y: Ptr[f32]):
        first = x[tile.thread_id()]
        tile.setprio(2)
        tile.waitcnt(loads=0)
        tile.sched_barrier()
        second = y[tile.thread_id()]
        tile.sched_group_barrier("vmem_read", 1)
        x[tile.thread_id()] = first + second

    isa = hinted.compile(target).isa
    assert re.search(r"global_load.*s_setprio 2.*(vmcnt\(0\)|s_wait_loadcnt 0).*global_load", isa, re.DOTALL)
