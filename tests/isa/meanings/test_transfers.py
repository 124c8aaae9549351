import re

import numpy as np
import pytest
from support.memory import (
    EXEC,
    active,
    copy_to,
    gathered,
    matching,
    named,
    random_dwords,
    registers,
    resource,
    sampled,
    segments,
)

from lanewise.errors import KernelError, UnsupportedError
from lanewise.targets import find_target

SLOT = 32
"""Bytes that belong to each lane."""
SHAPES = {"byte": 1, "8": 1, "short": 2, "16": 2, "dword": 4, "32": 4, "dwordx2": 8, "64": 8}
SHAPES |= {"dwordx3": 12, "96": 12, "dwordx4": 16, "128": 16}
PLAIN = r"_(d16_)?(hi_)?([usib]?)(byte|short|dword(?:x\d)?|\d+)(_d16)?(_hi)?"
DATA = random_dwords(1, 4, 64)


def shape_of(name):
    """Bytes, whether signed, and the first bit of the half register if it has one."""
    _, _, sign, size, _, _ = re.search(PLAIN + "$", name).groups()
    return SHAPES[size], sign in ("s", "i"), 16 * ("_hi" in name) if "d16" in name else None


class Family:
    """Each lane's slot is filled from memory. An instruction then points 8 bytes into it."""

    def __init__(self, kind, target):
        self.lanes = lanes = find_target(target).wave_size
        family, _, aperture = kind.partition(" ")
        self.family, self.space = (
            family,
            aperture or {"ds": "lds", "scratch": "scratch"}.get(family, "global"),
        )
        self.memory = random_dwords(2, 64, 64 * SLOT // 4).view(np.uint8).reshape(64, 64, SLOT)
        self.target = target
        own = SLOT * np.arange(lanes)
        self.values = {"v20": own, "v21": 0 * own if self.space == "scratch" else own, "exec": EXEC}
        self.values |= named("v", 4, DATA[:, :lanes]) | {"directives": segments(64 * SLOT, SLOT)}

    def snippet(self, number, name, is_load):
        """Afterwards, v[24:31] hold the lane's slot."""
        data = registers("v", 4, max(shape_of(name)[0] // 4, 1))
        before = f"v_add_nc_u32 v20, {number * 64 * SLOT}, v20\n"
        before = before.replace("_nc", "") if self.lanes == 64 else before
        if self.space != "global":
            before += copy_to(self.space, SLOT)
        if self.family == "flat":
            before += self._flat_address()
        address, rest = {
            "global": ("v20", ", s[88:89]"),
            "scratch": ("v21", ", off"),
            "ds": ("v21", ""),
            "flat": ("v[2:3]", ""),
            "buffer": ("v20", ", s[8:11], m0 offen"),
        }[self.family]
        operands = f"{data}, {address}" if is_load or self.family == "buffer" else f"{address}, {data}"
        read = {
            "global": "global_load_dwordx4 {}, v20, s[88:89]",
            "lds": "ds_read_b128 {}, v21",
            "scratch": "scratch_load_dwordx4 {}, v21, off",
        }[self.space]
        everyone = "s_mov_b64 exec, -1" if self.lanes == 64 else "s_mov_b32 exec_lo, -1"
        chosen = f"s_mov_b32 exec_lo, {EXEC % 2**32}" + f"\ns_mov_b32 exec_hi, {EXEC >> 32}" * (
            self.lanes == 64
        )
        return (
            f"{everyone}\n{resource(self.target)}{before}{chosen}\n"
            f"{name} {operands}{rest} offset:8\n{everyone}\n"
            f"{read.format('v[24:27]')}\n{read.format('v[28:31]')} offset:16"
        )

    def _flat_address(self):
        if self.space == "global":
            vcc = "vcc" if self.lanes == 64 else "vcc_lo"
            add = "v_addc_co_u32" if self.lanes == 64 else "v_add_co_ci_u32"
            return f"v_mov_b32 v3, s89\nv_add_co_u32 v2, {vcc}, s88, v20\n{add} v3, {vcc}, 0, v3, {vcc}\n"
        aperture = "src_shared_base" if self.space == "lds" else "src_private_base"
        return f"s_mov_b64 s[2:3], {aperture}\nv_mov_b32 v3, s3\nv_mov_b32 v2, v21\n"

    def run(self, wave, verbs, is_load):
        names = matching(self.target, f"{self.family}_({verbs}){PLAIN}")
        assert len(names) >= 8
        names = sampled(wave, names[::-1] if self.lanes == 64 else names)
        snippets = [self.snippet(number, name, is_load) for number, name in enumerate(names)]
        results = wave.run_each(snippets, target=self.target, memory=self.memory, **self.values)
        return zip(names, self.memory[:, : self.lanes].copy(), results, strict=False)


def loaded(name, slots, old, target):
    size, signed, half = shape_of(name)
    if size >= 4:
        return slots[:, 8 : 8 + size].copy().view(np.uint32)
    value = slots[:, 8 : 8 + size].copy().view(f"{'i' if signed else 'u'}{size}").astype(np.uint32)
    if half is None:
        return value
    halves = np.zeros((len(value), 2), np.uint16) if target == "gfx942" else old.copy().view(np.uint16)
    halves[:, half // 16] = value[:, 0]
    return halves.view(np.uint32)


CASES = [(kind, target) for kind in ("global", "scratch", "buffer", "ds") for target in ("gfx942", "gfx1201")]
CASES += [("flat global", "gfx1201"), ("flat lds", "gfx942"), ("flat scratch", "gfx942")]


@pytest.mark.parametrize("kind, target", CASES)
def test_loads_fill_active_lanes_with_the_bytes_addressed(wave, kind, target):
    family = Family(kind, target)
    for name, slots, after in family.run(wave, "load|read", is_load=True):
        old = DATA.T[: family.lanes, : max(shape_of(name)[0] // 4, 1)]
        expected = np.where(active(EXEC, family.lanes)[:, None], loaded(name, slots, old, target), old)
        np.testing.assert_array_equal(gathered(after, "v", 4, old.shape[1]), expected, name)


@pytest.mark.parametrize("kind, target", CASES)
def test_stores_change_only_the_bytes_that_active_lanes_address(wave, kind, target):
    family = Family(kind, target)
    on = active(EXEC, family.lanes)
    for name, slots, after in family.run(wave, "store|write", is_load=False):
        size, _, half = shape_of(name)
        slots[on, 8 : 8 + size] = (
            DATA.T[: family.lanes].copy().view(np.uint8)[on, (half or 0) // 8 :][:, :size]
        )
        np.testing.assert_array_equal(gathered(after, "v", 24, 8), slots.view(np.uint32), name)


WORDS = random_dwords(3, 4096)
LANE = np.arange(64)
FILL_LDS = copy_to("lds", 256)
"""Makes LDS a copy of WORDS, given FILLING."""
FILLING = {"v20": 256 * LANE, "v21": 256 * LANE, "memory": WORDS, "directives": segments(WORDS.nbytes, 256)}


def test_each_lane_of_a_flat_load_has_its_own_space(wave):
    after = wave.run(
        f"{FILL_LDS}{copy_to('scratch', 16).replace('v21', 'v22')}"
        "s_mov_b64 s[2:3], src_shared_base\ns_mov_b64 s[4:5], src_private_base\n"
        "v_mov_b32 v2, s88\nv_mov_b32 v3, s89\n"
        "s_mov_b64 exec, s[12:13]\nv_mov_b32 v2, 64\nv_mov_b32 v3, s3\n"
        "s_mov_b64 exec, s[14:15]\nv_mov_b32 v2, 4\nv_mov_b32 v3, s5\n"
        "s_mov_b64 exec, -1\nflat_load_dword v4, v[2:3] offset:4",
        v22=0,
        s12=np.uint64(0x2222_2222_2222_2222),
        s14=np.uint64(0x4444_4444_4444_4444),
        **FILLING,
    )
    np.testing.assert_array_equal(after.v4, WORDS[np.choose(LANE % 4, [1, 17, 64 * LANE + 2, 1])])


def test_addresses_may_be_wide_unaligned_or_offset_backwards(wave):
    wide, unaligned, scalar, constant, accumulator = wave.run_each(
        [
            "v_lshl_add_u64 v[2:3], v[0:1], 0, s[88:89]\nglobal_load_dword v4, v[2:3], off offset:-8",
            "global_load_dwordx2 v[4:5], v0, s[88:89] offset:-3",
            copy_to("scratch", 32).replace("v21", "v1") + "scratch_load_dword v4, v1, s0 offset:-4",
            "scratch_load_dword v4, off, off offset:24",
            "global_load_dword a4, v0, s[88:89]",
        ],
        v0=8 + 16 * LANE,
        v1=0,
        s0=12,
        **FILLING,
    )
    np.testing.assert_array_equal(wide.v4, WORDS[4 * LANE])
    np.testing.assert_array_equal(unaligned.pair("v4"), WORDS.view(np.uint8)[5:-3].view(np.uint64)[2 * LANE])
    np.testing.assert_array_equal(scalar.v4, WORDS[64 * LANE + 2])
    np.testing.assert_array_equal(constant.v4, WORDS[64 * LANE + 6])
    np.testing.assert_array_equal(accumulator.a4, WORDS[4 * LANE + 2])


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_paired_lds_offsets_count_elements_or_groups_of_64(wave, target):
    names = matching(target, r"ds_(read|write|wrxchg|load_|store_|storexchg_)2.*")
    assert len(names) == 12
    names = sampled(wave, names, 5)
    snippets, places = [], []
    for name in names:
        dwords = int(name[-2:]) // 32
        step = dwords * (64 if "st64" in name or "stride64" in name else 1)
        first, second = (1, 3) if step > 2 else (190, 65)
        operands = [registers("v", 12, 2 * dwords)] * ("xchg" in name or "read" in name or "load" in name) + [
            "v0"
        ]
        if "read" not in name and "load" not in name:
            operands += [registers("v", 4, dwords), registers("v", 6, dwords)]
        line = f"{name} {', '.join(operands)} offset0:{first} offset1:{second}".replace(
            "v0", f"v{dwords - 1}"
        )
        places.append(
            [[dwords * LANE + step * offset + n for n in range(dwords)] for offset in (first, second)]
        )
        reads = [
            f"ds_read_b{32 * dwords} {registers('v', 16 + dwords * n, dwords)}, v{dwords - 1} "
            f"offset:{4 * step * offset}"
            for n, offset in enumerate((first, second))
        ]
        snippets.append("\n".join([copy_to("lds", 32), line, *reads]))
    values = (
        FILLING | {"v20": 32 * LANE, "v21": 32 * LANE, "v0": 4 * LANE, "v1": 8 * LANE} | named("v", 4, DATA)
    )
    results = wave.run_each(snippets, target=target, wave_size=64, **values)
    for name, place, after in zip(names, places, results, strict=True):
        before = WORDS[np.concatenate(place)]
        stored = DATA[[0, 2]] if len(before) == 2 else DATA
        only_reads = "read" in name or "load" in name
        np.testing.assert_array_equal(
            gathered(after, "v", 16, len(before)).T, before if only_reads else stored, name
        )
        if only_reads or "xchg" in name:
            np.testing.assert_array_equal(gathered(after, "v", 12, len(before)).T, before, name)


@pytest.mark.parametrize("target, read, write", [("gfx942", "read", "write"), ("gfx1100", "load", "store")])
def test_lds_addtid_counts_from_m0(wave, target, read, write):
    got, put = wave.run_each(
        [
            f"{FILL_LDS}ds_nop\nds_{read}_addtid_b32 v4 offset:8",
            f"ds_{write}_addtid_b32 v4 offset:8\nds_read_b32 v5, v0 offset:40",
        ],
        target=target,
        wave_size=64,
        m0=0x7000_0020,
        v0=4 * LANE,
        v4=DATA[0],
        **FILLING,
    )
    np.testing.assert_array_equal(got.v4, WORDS[10 + LANE])
    np.testing.assert_array_equal(put.v5, DATA[0])


def test_global_addtid_gives_each_lane_the_next_dword(wave):
    after = wave.run(
        "global_load_addtid_b32 v4, s[88:89] offset:8\nglobal_store_addtid_b32 v4, s[88:89] offset:1024",
        target="gfx1100",
        memory=WORDS,
    )
    np.testing.assert_array_equal(after.memory, np.concatenate([WORDS[:256], WORDS[2:34], WORDS[288:]]))


def test_a_block_skips_the_registers_and_dwords_that_m0_leaves_out(wave):
    mask, old = 0x8001_40A5, random_dwords(4, 32, 32)
    from_memory, through_scratch = wave.run_each(
        [
            "global_load_block v[32:63], v0, s[88:89]\nglobal_store_block v0, v[32:63], s[88:89] offset:4096",
            "scratch_store_block off, v[32:63], off offset:8\nscratch_load_b32 v1, off, off offset:28\n"
            "scratch_load_block v[64:95], off, off offset:8",
        ],
        target="gfx1201",
        m0=mask,
        v0=128 * LANE[:32],
        memory=WORDS,
        directives=segments(0, 256),
        **named("v", 32, old) | named("v", 64, ~old),
    )
    chosen, blocks = active(mask, 32), WORDS.reshape(4, 32, 32)
    np.testing.assert_array_equal(gathered(from_memory, "v", 32, 32), np.where(chosen, blocks[0], old.T))
    np.testing.assert_array_equal(from_memory.memory.reshape(4, 32, 32)[1], np.where(chosen, *blocks[:2]))
    np.testing.assert_array_equal(gathered(through_scratch, "v", 64, 32), np.where(chosen, old.T, ~old.T))
    np.testing.assert_array_equal(through_scratch.v1, old[5])


def test_loads_to_lds_give_each_active_lane_4_or_16_bytes(wave):
    names = matching("gfx950", r"(global|scratch)_load_lds_.*")
    names += ["buffer_load_sbyte", "buffer_load_dword", "buffer_load_dwordx3", "buffer_load_dwordx4"]
    names = sampled(wave, names, 5)
    operands = {"global": "v20, s[88:89] offset:8", "scratch": "v22, off offset:8"}
    operands["buffer"] = "v20, s[8:11], 0 offen offset:8 lds"
    snippets = [
        f"{resource('gfx950', records=256 * 60)}{copy_to('scratch', 32).replace('v21', 'v22')}"
        f"ds_write_b128 v1, v[4:7]\ns_mov_b64 exec, s[0:1]\n{name} {operands[name.partition('_')[0]]}\n"
        "s_mov_b64 exec, -1\nds_read_b128 v[12:15], v1"
        for name in names
    ]
    start = 0x1_0000  # Beyond what 16 bits of M0 reach.
    values = FILLING | {"directives": segments(start + 2048, 32), "s0": np.uint64(EXEC)} | named("v", 4, DATA)
    results = wave.run_each(
        snippets, target="gfx950", m0=start + 8, v1=start + 16 + 16 * LANE, v22=0, **values
    )
    on = active(EXEC, 64)
    for name, after in zip(names, results, strict=True):
        data = loaded(name, WORDS.view(np.uint8).reshape(64, 256), None, "gfx950")
        if name.startswith("buffer"):
            data[60:] = 0
        expected = DATA.T.copy().reshape(-1, 1 if data.shape[1] == 1 else 4)
        expected[LANE[on], : data.shape[1]] = data[on]
        np.testing.assert_array_equal(gathered(after, "v", 12, 4).ravel(), expected.ravel(), name)


def elements(dwords, bits):
    """[lane, element] from [lane, dword]."""
    unpacked = np.unpackbits(np.ascontiguousarray(dwords).view(np.uint8), axis=1, bitorder="little")
    return unpacked.reshape(len(dwords), -1, bits) @ (1 << np.arange(bits))


def test_transposed_lds_reads_give_each_lane_a_column_of_its_rows_tile(wave):
    shapes = {
        "ds_read_b64_tr_b16": 16,
        "ds_read_b64_tr_b8": 8,
        "ds_read_b64_tr_b4": 4,
        "ds_read_b96_tr_b6": 6,
    }
    sizes = [3 if "b96" in name else 2 for name in shapes]
    starts = 4 * np.random.default_rng(5).permutation(1000)[:64]
    snippets = [
        f"{name} {registers('v', 4, size)}, v0 offset:16" for name, size in zip(shapes, sizes, strict=True)
    ]
    results = wave.run_each([FILL_LDS, *snippets], target="gfx950", v0=4 * starts, **FILLING)[1:]
    for (name, bits), size, after in zip(shapes.items(), sizes, results, strict=True):
        # What 16 lanes load, end to end, is a tile with 16 columns.
        tiles = elements(WORDS[starts[:, None] + 4 + np.arange(size)], bits).reshape(4, -1, 16)
        got = elements(gathered(after, "v", 4, size), bits)
        np.testing.assert_array_equal(got, tiles.transpose(0, 2, 1).reshape(64, -1), name)


@pytest.mark.parametrize(
    "target, line", [("gfx950", "ds_read_b64_tr_b16 v[2:3], v0"), ("gfx1250", "ds_load_tr8_b64 v[2:3], v0")]
)
def test_a_transposed_read_needs_every_lane_or_none(wave, target, line):
    assert (wave.run(line, target=target, v0=0, v2=7, exec=0).v2 == 7).all()
    with pytest.raises(KernelError, match=line.split()[0]):
        wave.run(line, target=target, v0=0, exec=0xFFFF)


@pytest.mark.parametrize("wave_size", [32, 64])
def test_transposed_global_loads_turn_blocks_of_8_by_8(wave, wave_size):
    starts, sizes = 4 * np.random.default_rng(6).permutation(1000)[:32], (4, 2)
    addresses = np.concatenate([4 * starts, np.full(32, 2**31)])[:wave_size]
    results = wave.run_each(
        [f"global_load_tr_b{32 * n} {registers('v', 4, n * 32 // wave_size)}, v0, s[88:89]" for n in sizes],
        target="gfx1201",
        wave_size=wave_size,
        v0=addresses,
        memory=WORDS,
    )
    for size, after in zip(sizes, results, strict=True):
        blocks = elements(WORDS[starts[:, None] + np.arange(size)], 4 * size).reshape(4, 8, 8)
        expected = np.concatenate(np.split(blocks.transpose(0, 2, 1).reshape(32, 8), wave_size // 32, axis=1))
        np.testing.assert_array_equal(
            elements(gathered(after, "v", 4, size * 32 // wave_size), 4 * size), expected
        )


@pytest.mark.parametrize(
    "line, word", [("ds_add_u32 v0, v1 gds", "gds"), ("buffer_load_b32 v[0:1], off, s[0:3], 0 tfe", "tfe")]
)
def test_a_modifier_that_is_not_implemented_is_refused(wave, line, word):
    with pytest.raises(UnsupportedError, match=word):
        wave.run(line, target="gfx1100")
