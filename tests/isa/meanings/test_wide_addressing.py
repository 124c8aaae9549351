"""gfx1250's addresses and buffers, its copies to and from LDS, and its transposed loads."""

import numpy as np
import pytest
from support.memory import EXEC, active, gathered, random_dwords, registers, resource, sampled, segments
from support.wave import UNSET

from lanewise.errors import KernelError

WORDS = random_dwords(0, 1024)
BYTES = WORDS.view(np.uint8)
LANE = np.arange(32)
ON = active(EXEC, 32)
MIDDLE = "s_add_nc_u64 s[4:5], s[88:89], 2048\n"
FILL_LDS = "".join(
    f"global_load_b128 v[24:27], v20, s[88:89] offset:{at}\nds_store_b128 v20, v[24:27] offset:{at}\n"
    for at in range(0, 4096, 512)
)


@pytest.fixture
def run(wave):
    def run(snippets, **values):
        options = {"memory": WORDS, "directives": segments(4096, 64), "v20": 16 * LANE} | values
        return wave.run_each(snippets, target="gfx1250", **options)

    return run


def test_a_lanes_offset_is_signed_and_may_count_elements(wave, run):
    stems = "global_load", "flat_load", "cluster_load", "global_load_monitor", "flat_load_monitor"
    cases = [(stem, count, (count + len(stem)) % 3 > 0) for stem in stems for count in (1, 2, 4)]
    cases, index = sampled(wave, cases, 4), 4 * (LANE - 20)
    results = run(
        [
            f"{MIDDLE}{stem}_b{32 * count} {registers('v', 4, count)}, v0, s[4:5] offset:-8"
            + " scale_offset" * scales
            for stem, count, scales in cases
        ],
        v0=index.astype(np.int32),
    )
    for (stem, count, scales), after in zip(cases, results, strict=True):
        first = 510 + (index * count if scales else index // 4)
        np.testing.assert_array_equal(
            gathered(after, "v", 4, count), WORDS[first[:, None] + np.arange(count)], stem
        )


def test_scale_offset_in_scalar_loads_scratch_stores_and_atomics(run):
    scalar, scratch, atomic = run(
        [
            "s_load_b64 s[4:5], s[88:89], s0 offset:4 scale_offset",
            "scratch_store_b32 v1, v0, off offset:4 scale_offset\nscratch_load_b32 v2, off, off offset:16",
            "global_atomic_swap_b64 v0, v[0:1], s[88:89] offset:512 scale_offset",
        ],
        s0=5,
        v0=LANE,
        v1=3,
    )
    assert [scalar.s4, scalar.s5] == WORDS[11:13].tolist()
    assert scratch.v2.tolist() == LANE.tolist()
    assert atomic.memory[128:192].tolist() == [dword for lane in LANE for dword in (lane, 3)]


def test_flat_addresses_reach_lds_and_a_lanes_own_scratch(run):
    lds, scratch = run(
        [
            f"{FILL_LDS}s_mov_b64 s[4:5], src_shared_base\n"
            "flat_load_b32 v2, v0, s[4:5] offset:8 scale_offset",
            "v_lshlrev_b32 v5, 20, v0\nv_mov_b32 v4, 8\n"
            "v_add_nc_u64 v[4:5], src_flat_scratch_base_lo, v[4:5]\n"
            "flat_store_b32 v[4:5], v0 offset:4\nscratch_load_b32 v2, off, off offset:12",
        ],
        v0=LANE,
    )
    assert lds.v2.tolist() == WORDS[2:34].tolist()
    assert scratch.v2.tolist() == LANE.tolist()


def test_a_buffers_size_counts_bytes(run):
    raw, wide, indexed, by_record, scalar, huge = run(
        [
            resource("gfx1250", 4 * 21 + 2) + "buffer_load_b32 v4, v1, s[8:11], s0 offen offset:4",
            resource("gfx1250", 4 * 21) + "buffer_load_b128 v[4:7], v1, s[8:11], null offen",
            resource("gfx1250", 4 * 50, 3, last=1 << 26)
            + "buffer_load_b64 v[4:5], v0, s[8:11], null idxen offset:4",
            resource("gfx1250", 4096, 24, last=1 << 29)
            + "buffer_load_b32 v4, v[0:1], s[8:11], null idxen offen",
            resource("gfx1250", 24) + "s_buffer_load_b128 s[4:7], s[8:11], 16",
            resource("gfx1250", 1 << 44) + "buffer_load_b32 v4, v1, s[8:11], null offen",
        ],
        v0=LANE,
        v1=4 * LANE,
        s0=8,
    )

    def loaded(places, limit):
        return np.where(places < limit, WORDS[places], 0).tolist()

    assert raw.v4.tolist() == loaded(LANE + 3, 21)
    # An access that crosses the end loses the last dword too.
    assert gathered(wide, "v", 4, 4).tolist() == loaded(
        LANE[:, None] + np.arange(4), 21 - (LANE[:, None] > 17)
    )
    assert gathered(indexed, "v", 4, 2).tolist() == loaded(3 * LANE[:, None] + [1, 2], 50)
    assert by_record.v4.tolist() == loaded(7 * LANE, 7 * 6)
    assert gathered(scalar, "s", 4, 4).tolist() == loaded(np.arange(4, 8), 6)
    assert huge.v4.tolist() == WORDS[:32].tolist()


def test_a_buffer_store_past_the_end_is_dropped(run):
    (after,) = run([resource("gfx1250", 21) + "buffer_store_b8 v0, v0, s[8:11], null offen"], v0=LANE)
    assert after.memory.view(np.uint8)[:32].tolist() == [*range(21), *BYTES[21:32]]


@pytest.mark.parametrize("flags", [1 << 28, 1 << 31], ids=["swizzled", "no buffer"])
def test_a_resource_that_is_not_implemented_stops_the_kernel(run, flags):
    with pytest.raises(KernelError, match="not implemented"):
        run([resource("gfx1250", last=flags) + "buffer_load_b32 v0, off, s[8:11], null"])


@pytest.mark.parametrize("size", [1, 4, 8, 16])
def test_asynchronous_copies_move_both_ends_by_the_offset(run, size):
    places = np.random.default_rng(size).permutation(32)
    read_back = "s_wait_asynccnt 0\ns_mov_b32 exec_lo, -1\nds_load_b128 v[4:7], v20 offset:32"
    refill = f"s_mov_b32 s1, exec_lo\ns_mov_b32 exec_lo, -1\n{FILL_LDS}s_mov_b32 exec_lo, s1\n"
    *loads, store = run(
        [
            f"{refill}{stem}_load_async_to_lds_b{8 * size} v20, v0, s[88:89] offset:32 scale_offset\n"
            + read_back
            for stem in ("global", "cluster")
        ]
        + [f"{refill}global_store_async_from_lds_b{8 * size} v0, v20, s[88:89] offset:32 scale_offset"],
        v0=places,
        exec=EXEC,
    )
    far, near = (
        32 + step * index[ON, None] + np.arange(size) for step, index in ((size, places), (16, LANE))
    )
    lds, memory = BYTES.copy(), BYTES.copy()
    lds[near], memory[far] = BYTES[far], BYTES[near]
    for after in loads:
        np.testing.assert_array_equal(gathered(after, "v", 4, 4).view(np.uint8).ravel(), lds[32:544])
    np.testing.assert_array_equal(store.memory.view(np.uint8), memory)


def test_a_barrier_in_lds_steps_its_phase_when_its_count_runs_out(run):
    snippet = """ds_store_b64 v0, v[2:3]
                 ds_atomic_barrier_arrive_rtn_b64 v[6:7], v0, v[4:5]
                 ds_load_b64 v[8:9], v0
                 ds_atomic_async_barrier_arrive_b64 v0
                 ds_load_b64 v[10:11], v0"""
    pending = 1 + LANE % 4
    (after,) = run([snippet], v0=8 * LANE, v2=5 << 29 | pending, v3=9, v4=2, v5=0)
    assert after.v6.tolist() == (5 << 29 | pending).tolist()
    assert after.v8.tolist() == [4 << 29 | 9, 5 << 29, 5 << 29 | 1, 5 << 29 | 2] * 8
    assert after.v10.tolist() == [4 << 29 | 8, 4 << 29 | 9, 5 << 29, 5 << 29 | 1] * 8
    assert (after.v11 == 9).all()


def elements(dwords, bits):
    unpacked = np.unpackbits(np.ascontiguousarray(dwords).view(np.uint8), axis=1, bitorder="little")
    return unpacked.reshape(len(dwords), -1, bits) @ (1 << np.arange(bits))


EIGHTS = np.arange(32).reshape(4, 8)
# The element's bits, the dwords, and the lanes that load the rows of each square tile.
TRANSPOSES = {
    "ds_load_tr16_b128 global_load_tr16_b128": (16, 4, EIGHTS),
    "global_load_tr8_b64": (8, 2, EIGHTS),
    "ds_load_tr8_b64": (8, 2, np.arange(32).reshape(2, 2, 2, 4).swapaxes(1, 2).reshape(4, 8)),
    "ds_load_tr6_b96 global_load_tr6_b96": (
        6,
        3,
        np.arange(32).reshape(4, 2, 4).swapaxes(0, 1).reshape(2, 16),
    ),
    "ds_load_tr4_b64 global_load_tr4_b64": (4, 2, EIGHTS[[0, 2, 1, 3]].reshape(2, 16)),
}


def test_transposed_loads(wave, run):
    starts = 4 * np.random.default_rng(5).permutation(250)[:32]
    cases = sampled(wave, [(name, *row) for names, row in TRANSPOSES.items() for name in names.split()])
    snippets = [
        f"{name} {registers('v', 4, count)}, v0{', s[88:89]' * name.startswith('global')} offset:16"
        for name, _, count, _ in cases
    ]
    _, *results = run([FILL_LDS, *snippets], v0=4 * starts)
    for (name, bits, count, rows), after in zip(cases, results, strict=True):
        tiles = elements(WORDS[starts[:, None] + 4 + np.arange(count)], bits)[rows]
        expected = tiles.swapaxes(1, 2).reshape(32, -1)
        np.testing.assert_array_equal(elements(gathered(after, "v", 4, count), bits), expected, name)


def test_a_prefetch_may_point_anywhere(run):
    (after,) = run(["global_prefetch_b8 v[0:1], off\nflat_prefetch_b8 v[0:1]"])
    assert (after.v0 == UNSET).all()
    np.testing.assert_array_equal(after.memory, WORDS)
