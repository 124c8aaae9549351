import re

import numpy as np
import pytest
from support.memory import (
    gathered,
    names_first_seen_on,
    random_dwords,
    registers,
    resource,
    sampled,
    segments,
)

from lanewise.errors import KernelError

WORDS = random_dwords(1, 8192)
LANE = np.arange(64)
INDEX, OFFSET = np.random.default_rng(2).permutation(64), 4 * (LANE % 11)
CDNA, ADD_TID, GROUPS_OF_16 = 0x0002_0000, 1 << 23, 1 << 21


def rdna(checks):
    return checks << 28 | 0x4000


def swizzled(index, offset, stride, element):
    return (index // 16 * stride + offset // element * element) * 16 + index % 16 * element + offset % element


# The resource, the instruction's modifiers, then a dword's place and whether it is in range, from its
# offset in the record. The scalar offset is 64.
RULES = {
    "gfx942": [
        ({"records": 102}, "offen", lambda at: at, lambda at: at + 64 + 4 <= 102),
        ({"records": 102, "stride": 48}, "offen", lambda at: at, lambda at: at + 64 + 4 <= 102),
        ({"records": 40}, "offen", lambda at: at, lambda at: False),
        ({"records": 999, "last": 0}, "offen", lambda at: at, lambda at: False),
        ({"records": 40, "stride": 24}, "idxen offen", lambda at: INDEX * 24 + at, lambda at: INDEX < 40),
        ({"records": 102}, "idxen offen", lambda at: at, lambda at: at + 64 + 4 <= 102),
        ({"records": 0, "stride": 20, "last": ADD_TID}, "offen", lambda at: LANE * 20 + at, lambda at: True),
        (
            {"records": 0, "stride": 80, "high": 1 << 31, "last": ADD_TID | GROUPS_OF_16},
            "offen",
            lambda at: swizzled(LANE, at, 80, 4),
            lambda at: True,
        ),
    ],
    "gfx1100": [
        ({"records": 102, "last": rdna(3)}, "offen", lambda at: at, lambda at: at + 64 + 4 <= 102),
        ({"records": 999, "last": 3 << 28}, "offen", lambda at: at, lambda at: False),
        ({"records": 999, "last": rdna(3) | 2 << 30}, "offen", lambda at: at, lambda at: False),
        ({"records": 1, "last": rdna(2)}, "offen", lambda at: at, lambda at: True),
        ({"records": 0, "last": rdna(2)}, "offen", lambda at: at, lambda at: False),
        (
            {"records": 40, "stride": 24, "last": rdna(1)},
            "idxen offen",
            lambda at: INDEX * 24 + at,
            lambda at: INDEX < 40,
        ),
        (
            {"records": 40, "stride": 24, "last": rdna(0)},
            "idxen offen",
            lambda at: INDEX * 24 + at,
            lambda at: (INDEX < 40) & (at < 24),
        ),
        (
            {"records": 9, "stride": 20, "last": rdna(1) | ADD_TID},
            "offen",
            lambda at: LANE * 20 + at,
            lambda at: LANE < 9,
        ),
        (
            {"records": 999, "stride": 48, "high": 3 << 30, "last": rdna(3) | GROUPS_OF_16},
            "idxen offen",
            lambda at: swizzled(INDEX, at, 48, 16),
            lambda at: at < 48,
        ),
    ],
    "gfx1201": [
        ({"records": 102, "last": rdna(3)}, "offen", lambda at: at, lambda at: at + 64 + 4 <= 102),
        (
            {"records": 40, "stride": 3, "last": rdna(1) | 2 << 18},
            "idxen offen",
            lambda at: INDEX * 24 + at,
            lambda at: INDEX < 40,
        ),
    ],
}


@pytest.mark.parametrize("target", RULES)
def test_the_resource_says_where_each_dword_is_and_whether_it_is_in_range(wave, target):
    rules = sampled(wave, RULES[target], 7)
    snippets = [
        f"{resource(target, **fields)}buffer_load_dwordx4 v[4:7], "
        f"{'v[0:1]' if 'idxen' in modifiers else 'v1'}, s[8:11], s0 {modifiers} offset:8"
        for fields, modifiers, _, _ in rules
    ]
    results = wave.run_each(snippets, target=target, wave_size=64, v0=INDEX, v1=OFFSET, s0=64, memory=WORDS)
    for snippet, (_, _, place, in_range), after in zip(snippets, rules, results, strict=True):
        offsets = [OFFSET + 8 + 4 * dword for dword in range(4)]
        expected = [np.where(in_range(at), WORDS[(place(at) + 64) // 4], 0) for at in offsets]
        np.testing.assert_array_equal(gathered(after, "v", 4, 4).T, expected, snippet)


def test_the_two_offsets_wrap_together_but_not_with_the_scalar_offset(wave):
    wrapped, far, no_register = wave.run_each(
        [
            f"{resource('gfx942', 64)}buffer_load_dword v2, v0, s[8:11], 0 offen offset:12",
            f"{resource('gfx942', 64)}buffer_load_dword v2, v0, s[8:11], 12 offen",
            f"{resource('gfx942', 64)}buffer_load_dword v2, off, s[8:11], 12 offset:4",
        ],
        v0=2**32 - 4,
        memory=WORDS,
    )
    assert [set(after.v2) for after in (wrapped, far, no_register)] == [{WORDS[2]}, {0}, {WORDS[4]}]


def test_a_store_is_cut_at_a_dword_and_an_atomic_is_dropped_whole(wave):
    stored, _, added = wave.run_each(
        [
            f"{resource('gfx942', 16 * 5 + 10)}buffer_store_dwordx4 v[4:7], v0, s[8:11], 0 offen",
            f"{resource('gfx942', 129)}buffer_store_short v4, off, s[8:11], 0 offset:128",
            f"{resource('gfx942', 256 + 20)}buffer_atomic_add_x2 v[4:5], v0, s[8:11], 0 offen offset:256 sc0",
        ],
        v0=16 * LANE,
        v4=1,
        v5=2,
        v6=3,
        v7=4,
        memory=np.full(512, 9, np.uint32),
    )
    assert stored.memory.tolist() == [1, 2, 3, 4] * 5 + [1, 2] + [9] * 42 + [10, 11] + [9] * 446
    assert added.v4.tolist() == [9] + [0] * 63


# Formats by their names in assembly, with gfx9's data format and RDNA's format.
FORMATS = {
    "8_UNORM": (1, 1), "16_SINT": (2, 12), "8_8_SNORM": (3, 15), "32_FLOAT": (4, 22), "16_16_FLOAT": (5, 29),
    "8_8_8_8_UINT": (10, 46), "32_32_SINT": (11, 49), "16_16_16_16_SNORM": (12, 52),
    "32_32_32_UINT": (13, 58), "32_32_32_32_FLOAT": (14, 63),
    "16_16_SSCALED": (5, 26), "8_8_8_8_USCALED": (10, 44),
}  # fmt: skip
NUMBERS = {"UNORM": 0, "SNORM": 1, "USCALED": 2, "SSCALED": 3, "UINT": 4, "SINT": 5, "FLOAT": 7}


def half_toward_zero(values):
    nearest = values.astype(np.float16)
    return np.where(abs(nearest) > abs(values), np.nextafter(nearest, np.float16(0)), nearest)


class Typed:
    def __init__(self, target, name, format, selectors=(4, 5, 6, 7)):
        *widths, self.number = format.split("_")
        self.channels, self.is_integer = len(widths), self.number.endswith("INT")
        self.dtype = np.dtype({"U": "u", "S": "i", "F": "f"}[self.number[0]] + str(int(widths[0]) // 8))
        self.components, self.is_half = len(name.rpartition("_")[2]), "d16" in name
        self.dwords = -(-self.components // 2) if self.is_half else self.components
        self.first_half = int("_hi_" in name)
        data_format, unified = FORMATS[format]
        last = sum(selector << 3 * n for n, selector in enumerate(selectors))
        last |= (
            data_format << 15 | NUMBERS[self.number] << 12 if target == "gfx950" else 3 << 28 | unified << 12
        )
        spelled = f"format:[BUF_FMT_{format}]"
        if target == "gfx950":
            spelled = f"format:[BUF_DATA_FORMAT_{'_'.join(widths)},BUF_NUM_FORMAT_{self.number}]"
        data = registers("v", 4, self.dwords)
        self.line = f"{name} {data}, v0, s[8:11], s0 {spelled * name.startswith('t')} offen"
        self.snippet = resource(target, last=last) + self.line

    def loaded(self, memory):
        """[lane, component]"""
        codes = memory.view(self.dtype).reshape(64, -1)[:, : self.channels]
        if self.is_integer:
            return codes.astype(np.uint16 if self.is_half else np.uint32)
        values = codes.astype(np.float32)
        if self.number.endswith("NORM"):
            values = np.maximum(values / np.float32(np.iinfo(self.dtype).max), -1)
        if self.is_half:
            return (half_toward_zero(values) if self.dtype.itemsize == 4 else values.astype("f2")).view("u2")
        return values.view(np.uint32)

    def stored(self, dwords, is_rdna):
        """[lane, channel]"""
        kind = self.dtype.kind if self.is_integer else "f"
        values = dwords.view(f"{kind}{2 if self.is_half else 4}")[:, self.first_half :][:, : self.channels]
        if self.is_integer:
            limits = np.iinfo(self.dtype)
            return (values.astype("i8").clip(limits.min, limits.max) if is_rdna else values).astype(
                self.dtype
            )
        if self.number == "FLOAT":
            return half_toward_zero(values) if is_rdna and self.dtype == "f2" else values.astype(self.dtype)
        unit = values.astype(np.float64).clip(-(self.number == "SNORM"), 1)
        return np.rint(unit * np.iinfo(self.dtype).max).astype(self.dtype)


def finite_dwords(seed):
    """[lane, dword] that are moderate numbers whether read as f32 or as f16."""
    halves = np.random.default_rng(seed).standard_normal((64, 8)).astype(np.float16)
    return halves.view(np.uint32)


def typed_cases(wave, target, direction, formats):
    """Each mnemonic with a format that has as many channels, then each format with one mnemonic."""
    cases = []
    for number, name in enumerate(names_first_seen_on(target, rf"t?buffer_{direction}_.*format.*")):
        fitting = [format for format in formats if format.count("_") == len(name.rpartition("_")[2])]
        cases.append((name, fitting[number % len(fitting)]))
    cases += [(f"buffer_{direction}_format_{'xyzw'[: format.count('_')]}", format) for format in formats]
    cases = sampled(wave, cases, 23)
    return [
        Typed(target, *case, selectors=[*range(4, 4 + case[1].count("_")), 0, 0, 1][:4]) for case in cases
    ]


@pytest.mark.parametrize("target", ["gfx950", "gfx1100"])
def test_typed_loads_convert_each_channel(wave, target):
    cases, memory = typed_cases(wave, target, "load", list(FORMATS)), finite_dwords(3)
    snippets = [case.snippet for case in cases]
    results = wave.run_each(snippets, target=target, wave_size=64, v0=16 * LANE, s0=0, memory=memory)
    for case, after in zip(cases, results, strict=True):
        got = gathered(after, "v", 4, case.dwords).view(np.uint16 if case.is_half else np.uint32)
        np.testing.assert_array_equal(
            got[:, case.first_half :][:, : case.components], case.loaded(memory), case.line
        )


@pytest.mark.parametrize("target", ["gfx950", "gfx1100"])
def test_typed_stores_convert_each_component(wave, target):
    cases, data = (
        typed_cases(wave, target, "store", [name for name in FORMATS if "SCALED" not in name]),
        finite_dwords(4),
    )
    after = wave.run_each(
        [f"s_mov_b32 s0, {1024 * number}\n{case.snippet}" for number, case in enumerate(cases)],
        target=target,
        wave_size=64,
        v0=16 * LANE,
        memory=np.full((len(cases), 64, 16), 0xAB, np.uint8),
        **{f"v{4 + n}": data[:, n].copy() for n in range(4)},
    )[-1]
    for case, got in zip(cases, after.memory, strict=True):
        expected = np.full((64, 16), 0xAB, np.uint8)
        expected.view(case.dtype)[:, : case.channels] = case.stored(data, target != "gfx950")
        np.testing.assert_array_equal(got, expected, case.line)


def test_selectors_reorder_a_load_and_out_of_range_channels_are_zero(wave):
    case = Typed("gfx950", "buffer_load_format_xyzw", "32_32_32_32_FLOAT", selectors=(6, 0, 1, 4))
    snippet = re.sub(r"s10, \d+", "s10, 28", case.snippet)
    after = wave.run(snippet, v0=16 * LANE, s0=0, memory=np.arange(5, 13, dtype=np.float32))
    assert gathered(after, "v", 4, 4).view(np.float32).tolist() == [[7, 0, 1, 5]] + [[0, 0, 1, 0]] * 63


def test_a_typed_load_can_go_to_lds(wave):
    snippet = (
        Typed("gfx950", "buffer_load_format_x", "16_SINT").snippet.replace("v4, ", "")
        + " lds\nds_read_b32 v2, v0"
    )
    after = wave.run(snippet, v0=4 * LANE, s0=0, memory=WORDS, directives=segments(256))
    np.testing.assert_array_equal(after.v2.view(np.int32), WORDS[:64].astype(np.int16))


@pytest.mark.parametrize(
    "last, line",
    [(0o7654 | 9 << 15, "buffer_load_format_x"), (0o7645 | 14 << 15 | 7 << 12, "buffer_store_format_xyzw")],
    ids=["packed format", "reordered store"],
)
def test_a_resource_that_asks_for_what_is_not_implemented_stops_the_kernel(wave, last, line):
    data = registers("v", 4, len(line.rpartition("_")[2]))
    with pytest.raises(KernelError, match=f"(?s)not implemented.*{line}"):
        wave.run(f"{resource('gfx942', last=last)}{line} {data}, off, s[8:11], 0", memory=WORDS)
