import re

import numpy as np
import pytest
from support.memory import gathered, matching, named, random_dwords, registers, resource, sampled

WORDS = random_dwords(1, 64) | 0x8080_8080


def dtype_and_count(name):
    end = name.rpartition("_")[2]
    if re.fullmatch(r"[ui]\d+", end):
        return f"{end[0]}{int(end[1:]) // 8}", 1
    return "u4", int(end[1:]) // 32 if end[0] == "b" else int(end.partition("x")[2] or 1)


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_scalar_loads_add_both_offsets_and_read_zero_past_a_buffer(wave, target):
    names = sampled(wave, matching(target, r"s_(buffer_)?load_.*"), 7)
    snippets = [
        f"{resource(target, records=60)}{name} {registers('s', 16, dtype_and_count(name)[1])}, "
        f"{'s[8:11]' if 'buffer' in name else 's[88:89]'}, s0 offset:12"
        for name in names
    ]
    offsets = [8, 42, 48]
    for name, after in zip(
        names, wave.run_each(snippets, target=target, s0=offsets, memory=WORDS), strict=True
    ):
        dtype, count = dtype_and_count(name)
        visible = (
            np.where(np.arange(64) < (15 if "buffer" in name else 64), WORDS, 0).astype(np.uint32).view(dtype)
        )
        expected = [
            visible[(offset + 12) // visible.itemsize :][:count].astype(np.uint32) for offset in offsets
        ]
        np.testing.assert_array_equal(gathered(after, "s", 16, count), expected, name)


def test_a_scalar_offset_may_be_negative_and_a_stride_widens_the_range(wave):
    backwards, strided = wave.run_each(
        [
            "s_add_u32 s0, s88, 32\ns_addc_u32 s1, s89, 0\ns_load_dwordx2 s[0:1], s[0:1], -8",
            f"{resource('gfx942', records=3, stride=8)}s_buffer_load_dwordx2 s[0:1], s[8:11], 20",
        ],
        memory=WORDS,
    )
    assert [backwards.s0, backwards.s1, strided.s0, strided.s1] == [WORDS[6], WORDS[7], WORDS[5], 0]


def test_scalar_stores_ignore_exec_and_stop_at_a_buffers_end(wave):
    names, expected = matching("gfx942", r"s_(buffer_)?store_.*"), WORDS.copy()
    snippets = [
        resource("gfx942", records=76) + "s_dcache_discard s[88:89], 0\ns_dcache_discard_x2 s[88:89], 0"
    ]
    snippets += [resource("gfx942") + "s_atc_probe 7, s[88:89], 0\ns_atc_probe_buffer 7, s[8:11], 0"]
    for number, name in enumerate(names):
        count, base = dtype_and_count(name)[1], "s[8:11]" if "buffer" in name else "s[88:89]"
        snippets.append(
            f"{resource('gfx942', records=76)}{name} {registers('s', 4, count)}, {base}, {32 * number}"
        )
        expected[8 * number :][:count] = [1, 2, 3, 4][:count]
    expected[19] = WORDS[19]
    after = wave.run_each(snippets, exec=0, memory=WORDS, **named("s", 4, [1, 2, 3, 4]))[-1]
    np.testing.assert_array_equal(after.memory, expected)
