"""Conversions to and from 8, 6 and 4 bits, with and without a scale, and stochastic ones."""

import functools
import re

import numpy as np
import pytest
from support import exact_formats
from support.exact_formats import assert_same, boundaries, rounded, table
from support.memory import gathered, named, registers, sampled
from support.wave import UNSET

from lanewise.isa.decoding import mnemonics
from lanewise.targets import GFX950, GFX1250

OCP = {
    "fp8": "e4m3",
    "bf8": "e5m2",
    "fp6": "e2m3",
    "bf6": "e3m2",
    "fp4": "e2m1",
    "f16": "f16",
    "bf16": "bf16",
}
FNUZ = {"fp8": "e4m3fnuz", "bf8": "e5m2fnuz"}
OLD = 0x1234_5678


def size(name):
    return int(re.search(r"\d+", name)[0])


def mantissa(name):
    return 23 if name == "f32" else exact_formats.DEFINITIONS[OCP[name]][2]


def values_of(codes, name, names=OCP):
    with np.errstate(invalid="ignore"):
        return (
            codes.astype(np.uint32).view(np.float32).astype(float)
            if name == "f32"
            else table(names[name])[codes]
        )


def random_dwords(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 2**32, shape, np.uint32)


def leading(seeds, source, result):
    return seeds >> 32 - mantissa(source) + mantissa(result) << 32 - mantissa(source) + mantissa(result)


def near_boundaries(format, count=2048):
    values = np.append(boundaries(format, np.float32), np.float32([np.nan, -np.nan]))
    values = np.append(values[:: len(values) // count + 1], values[-4:])
    return np.resize(values, count).reshape(-1, 64)


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1201"])
def test_every_8_bit_code_widens(wave, target):
    names = FNUZ if target == "gfx942" else OCP
    codes = np.array([np.roll(np.arange(256, dtype=np.uint8), 50 * n) for n in range(4)]).T.copy()
    modern = target == "gfx1201"
    lines = []
    for first, name in (2, "fp8"), (10, "bf8"):
        for n in range(4):
            select = f"byte_sel:{n}" if modern else f"src0_sel:BYTE_{n}"
            lines.append(f"v_cvt_f32_{name} v{first + n}, v0 {select}")
        high = "op_sel:[1,0]" if modern else "src0_sel:WORD_1"
        lines.append(f"v_cvt_pk_f32_{name} v[{first + 4}:{first + 5}], v0")
        lines.append(f"v_cvt_pk_f32_{name} v[{first + 6}:{first + 7}], v0 {high}")
    after = wave.run(
        "\n".join(lines), target=target, v0=codes.view(np.uint32).reshape(-1, 32 if modern else 64)
    )
    for n in range(16):
        expected = values_of(codes[:, n % 4], "fp8" if n < 8 else "bf8", names)
        assert_same(getattr(after, f"v{2 + n}").view(np.float32).ravel(), expected)


@pytest.mark.parametrize("saturate", [False, True])
@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1201"])
def test_narrowing_to_8_bits(wave, target, saturate):
    names, modern = FNUZ if target == "gfx942" else OCP, target == "gfx1201"
    shape = (-1, 32 if modern else 64)
    inputs = {name: near_boundaries(names[name]).reshape(shape) for name in FNUZ}
    seeds = random_dwords(2048).reshape(shape)
    snippets = [
        f"""v_cvt_pk_{name}_f32 v3, {x}, -{x}
            v_cvt_pk_{name}_f32 v4, -{x}, {x} op_sel:[0,0,1]
            v_cvt_sr_{name}_f32 v5, {x}, v2 {select}"""
        for name, x, select in [
            ("fp8", "v0", "byte_sel:1" if modern else "op_sel:[0,0,1,0]"),
            ("bf8", "v1", "byte_sel:2" if modern else "op_sel:[0,0,0,1]"),
        ]
    ]
    # MODE's rounding has no say.
    directives = {"fp16_overflow": int(saturate), "float_round_mode_32": 3, "float_round_mode_16_64": 3}
    given = {"v0": inputs["fp8"], "v1": inputs["bf8"], "v2": seeds, "v3": OLD, "v4": OLD, "v5": OLD}
    results = wave.run_each(snippets, target=target, directives=directives, **given)
    for (name, x), byte, after in zip(inputs.items(), (1, 2), results, strict=True):
        random = leading(seeds, "f32", name) if modern else seeds
        for register, place, value, rounding in [
            (after.v3, 0, x, "nearest_even"),
            (after.v3, 1, -x, "nearest_even"),
            (after.v4, 2, -x, "nearest_even"),
            (after.v4, 3, x, "nearest_even"),
            (after.v5, byte, x, "stochastic"),
        ]:
            plain, clamped = (
                rounded(value, names[name], rounding, each, random) for each in (False, saturate)
            )
            expected = np.where(np.isinf(x) & modern, plain, clamped)
            assert_same(values_of(register >> 8 * place & 255, name, names), expected)
        assert (after.v3 >> 16 == OLD >> 16).all()
        assert (after.v4 & 0xFFFF == OLD & 0xFFFF).all()
        assert (after.v5 | 255 << 8 * byte == OLD | 255 << 8 * byte).all()
        nan = {"gfx942": 0x80}.get(target, 0xFF if name == "fp8" else 0xFE)
        assert (after.v3[np.isnan(x)] & 255 == nan).all()


@pytest.mark.parametrize("saturate", [False, True])
@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_stochastic_narrowing_to_16_bits(wave, name, saturate):
    x, seeds = near_boundaries(name), random_dwords((32, 64))
    x[0, :3] = 65535, np.finfo(np.float32).max, np.inf
    snippet = f"v_cvt_sr_{name}_f32 v2, v0, v1\nv_cvt_sr_{name}_f32 v2, -v0, v1 op_sel:[0,0,1]"
    after = wave.run(snippet, target="gfx950", v0=x, v1=seeds, directives={"fp16_overflow": int(saturate)})
    expected = np.where(np.isinf(x), x, rounded(x, name, "stochastic", saturate, leading(seeds, "f32", name)))
    assert_same(values_of(after.v2 & 0xFFFF, name), expected)
    assert_same(values_of(after.v2 >> 16, name), -expected)


SCALED = sorted(name for name in mnemonics(GFX950) | mnemonics(GFX1250) if name.startswith("v_cvt_scalef32_"))
LANES = 256
SEEDS = random_dwords(LANES, 1)
EXPONENTS = np.random.default_rng(2).integers(122, 133, LANES, np.uint32)
EXPONENTS[:24] = np.repeat([0, 1, 100, 150, 254, 255], 4)
SCALES = SEEDS >> 1 & 0x7F_FFFF | EXPONENTS << 23 | SEEDS << 31
POWERS = np.where(EXPONENTS == 255, np.nan, 2.0 ** (EXPONENTS.astype(int) - 127))[:, None]


def fields(dwords, bits):
    """[lane, dword] to [lane, field]."""
    stream = np.unpackbits(np.ascontiguousarray(dwords).view(np.uint8), axis=1, bitorder="little")
    return stream.reshape(len(dwords), -1, bits) @ (1 << np.arange(bits))


@functools.cache
def data(source):
    """32 registers for each lane. Wide numbers are mostly in the small formats' range, and often ties."""
    if size(source) < 16:
        return random_dwords((LANES, 30 if size(source) == 6 else 32))
    generator, shape = np.random.default_rng(3), (LANES, 1024 // size(source))
    x = generator.normal(size=shape) * 2.0 ** generator.integers(-12, 12, shape)
    x = np.where(generator.random(shape) < 0.4, generator.integers(-64, 64, shape) / 16, x) * np.nan_to_num(
        POWERS, nan=1
    )
    x = np.where(
        generator.random(shape) < 0.1, generator.choice([np.inf, -np.inf, np.nan, -np.nan, -0.0], shape), x
    )
    with np.errstate(over="ignore"):
        x = x.astype(np.float16 if source == "f16" else np.float32)
    return ((x.view(np.uint32) >> 16).astype(np.uint16) if source == "bf16" else x).view(np.uint32)


class Scaled:
    """The data is in v2 and up, the seed in v0 and the scale in v1. Places are odd where op_sel has a say."""

    def __init__(self, mnemonic, first):
        *words, self.result, self.source = mnemonic.split("_")
        self.mnemonic, self.first, self.stochastic = mnemonic, first, "sr" in words
        self.count = {"pk": 2, "pk8": 8, "pk16": 16, "pk32": 32, "2xpk16": 32}.get(words[-1], 1)
        self.source_bits, self.result_bits = (self.count * size(name) for name in (self.source, self.result))
        self.dwords = -(-self.result_bits // 32)
        self.split = self.source == "f32" and not self.stochastic and self.count not in (8, 16)
        self.place = 1 if "fp8" in mnemonic or "f32_fp4" in mnemonic else 2

    def places(self):
        narrow_source = self.source_bits < 32 and size(self.source) < 16
        source = self.place if self.source_bits == 8 else int(narrow_source)
        return source, self.place if self.result_bits == 8 else int(self.result_bits == 16)

    def text(self):
        def span(first, count):
            return f"v[{first}:{first + count - 1}]" if count > 1 else f"v{first}"

        count = -(-self.source_bits // 32) // (1 + self.split)
        sources = [span(2, count), *[span(2 + count, count)] * self.split, *["v0"] * self.stochastic, "v1"]
        source, result = self.places()
        if self.result_bits == 8:
            selects = [0, 0, result % 2, result // 2]
        else:
            selects = [source % 2, source // 2, *[0] * (len(sources) - 2), result]
        modifier = f"op_sel:{selects}" if any(selects) else ""
        return f"{self.mnemonic} {span(self.first, self.dwords)}, {', '.join(sources)} {modifier}"

    def expected(self, saturate):
        start = self.places()[0] * self.count
        x = values_of(
            fields(data(self.source), size(self.source))[:, start : start + self.count], self.source
        )
        if size(self.source) < 16:
            x = x * POWERS
            if self.result != "f32":
                return np.where(np.isinf(x), x, rounded(x, self.result, saturate=saturate))
            with np.errstate(over="ignore"):
                return x.astype(np.float32)
        x = x.reshape(LANES, 2, -1).transpose(0, 2, 1).reshape(LANES, -1) if self.split else x
        x = np.copysign(x / POWERS, x)
        if size(self.result) < 8:
            x = np.where(np.isnan(x), np.copysign(np.inf, x), x)
        seeds = [SEEDS]
        while len(seeds) < self.count:
            seeds.append(seeds[-1] << 1 ^ (seeds[-1] >> 31) * 197)
        random = leading(np.array(seeds).T, self.source, self.result)
        return rounded(
            x, OCP[self.result], "stochastic" if self.stochastic else "nearest_even", saturate, random
        )

    def check(self, after, saturate):
        dwords = np.array([getattr(after, f"v{self.first + n}").ravel() for n in range(self.dwords)]).T
        start = self.places()[1] * self.count
        codes, old = (fields(each, size(self.result)) for each in (dwords, np.full_like(dwords, UNSET)))
        written = np.zeros(codes.shape, bool)
        written[:, start : start + self.count] = np.arange(LANES)[:, None] % 64 != 63
        assert (codes[~written] == old[~written]).all(), self.mnemonic
        active = written.any(axis=1)
        actual = values_of(codes[active, start : start + self.count], self.result)
        try:
            assert_same(actual, self.expected(saturate)[active])
        except AssertionError as error:
            raise AssertionError(self.text()) from error


def check_scaled(wave, names, saturate=False, target=GFX950):
    shape = (-1, target.wave_size)
    cases, first = [], 34
    for name in names:
        cases.append(Scaled(name, first))
        first += cases[-1].dwords + cases[-1].dwords % 2
    given = {f"v{2 + n}": column.reshape(shape) for n, column in enumerate(data(cases[0].source).T.copy())}
    given |= {"v0": SEEDS.reshape(shape), "v1": SCALES.reshape(shape)}
    given["exec"] = np.packbits(np.arange(LANES) % 64 != 63, bitorder="little").view(f"u{shape[1] // 8}")
    snippet = "\n".join(case.text() for case in cases)
    after = wave.run(snippet, target=target, directives={"fp16_overflow": int(saturate)}, **given)
    for case in cases:
        case.check(after, saturate)


@pytest.mark.parametrize("source", ["f32", "f16", "bf16", "fp8", "bf8", "fp6", "bf6", "fp4"])
def test_scaled_conversions(wave, source):
    check_scaled(wave, [name for name in SCALED if name.endswith("_" + source) and name in mnemonics(GFX950)])


@pytest.mark.parametrize("source", ["f32", "f16", "bf16"])
def test_scaled_narrowing_of_8_or_16_values(wave, source):
    names = [name for name in SCALED if name.endswith("_" + source) and name in mnemonics(GFX1250)]
    check_scaled(wave, sampled(wave, names, 7), target=GFX1250)


# For each even scale_sel, the bytes of the scale that the wave's two halves use.
BYTES = {8: ["00", "22", "11", "33", "01", "23"], 6: ["01", "23", "02", "13"], 4: ["01", "23", "02", "13"]}


@pytest.mark.parametrize("source", ["fp8", "bf8", "fp6", "bf6", "fp4"])
def test_widening_with_a_block_scale_from_another_lane(wave, source):
    count, choices = 16 if size(source) == 6 else 8, BYTES[size(source)]
    codes = random_dwords((LANES, count * size(source) // 32), 4)
    scales = np.random.default_rng(5).integers(110, 145, (LANES, 4), np.uint8)
    scales[:4] = [0, 1, 254, 255]
    selections = {"fp8": [0, 3, 4], "bf8": [7, 8, 11], "fp6": [0, 3, 5], "bf6": [1, 4, 6], "fp4": [2, 7, 0]}[
        source
    ]
    cases = sampled(wave, list(zip(("f32", "f16", "bf16"), selections, strict=True)))
    results = wave.run_each(
        [
            f"v_cvt_scale_pk{count}_{wide}_{source} {registers('v', 8, count * size(wide) // 32)}, "
            f"{registers('v', 2, codes.shape[1])}, v0 scale_sel:{selection}"
            for wide, selection in cases
        ],
        target=GFX1250,
        v0=scales.view(np.uint32).reshape(-1, 32),
        **named("v", 2, codes.T.reshape(-1, LANES // 32, 32)),
    )
    for (wide, selection), after in zip(cases, results, strict=True):
        chosen = scales.reshape(-1, 2, 16, 4)[:, selection % 2][..., [*map(int, choices[selection // 2])]]
        exact = (
            values_of(fields(codes, size(source)), source)
            * table("e8m0")[chosen.swapaxes(1, 2).reshape(-1, 1)]
        )
        with np.errstate(over="ignore"):
            expected = exact.astype(np.float32) if wide == "f32" else rounded(exact, wide)
        dwords = gathered(after, "v", 8, count * size(wide) // 32).reshape(LANES, -1)
        assert_same(values_of(fields(dwords, size(wide)), wide), expected)


@pytest.mark.parametrize("name", ["fp8", "bf8"])
def test_conversions_between_8_bits_and_halves(wave, name):
    codes, seeds = np.arange(256, dtype=np.uint32).reshape(-1, 32), random_dwords((8, 32))
    with np.errstate(over="ignore"):
        x = near_boundaries(OCP[name], 512).astype(np.float16).reshape(8, 32, 2)
    snippet = f"""v_cvt_f16_{name} v4.h, v0 byte_sel:2
                  v_cvt_pk_f16_{name} v5, v0.h
                  v_cvt_pk_{name}_f16 v6.h, v1
                  v_cvt_sr_{name}_f16 v7, v1.h, v2 byte_sel:1"""
    given = {"v0": codes << 16 | 255 - codes << 24, "v1": x.view(np.uint32)[..., 0], "v2": seeds}
    after = wave.run(snippet, target=GFX1250, **given)
    for halves, expected in (
        (after.v4 >> 16, codes),
        (after.v5 & 0xFFFF, codes),
        (after.v5 >> 16, 255 - codes),
    ):
        assert_same(values_of(halves, "f16"), values_of(expected, name))
    assert_same(values_of(np.stack([after.v6 >> 16 & 255, after.v6 >> 24], -1), name), rounded(x, OCP[name]))
    random = leading(seeds, "f16", name)
    assert_same(
        values_of(after.v7 >> 8 & 255, name), rounded(x[..., 1], OCP[name], "stochastic", False, random)
    )
    assert (after.v4 & after.v6 & 0xFFFF == UNSET & 0xFFFF).all()
    assert (after.v7 | 0xFF00 == UNSET | 0xFF00).all()


def test_clamp_selects_e5m3_on_gfx1250(wave):
    x, seeds = near_boundaries("ue5m3").reshape(-1, 32), random_dwords((64, 32))
    snippet = """v_cvt_pk_fp8_f32 v3.l, v0, -v0 clamp
                 v_cvt_sr_fp8_f32 v3, v0, v1 byte_sel:2 clamp
                 v_cvt_f32_fp8 v4, v1 byte_sel:1 clamp"""
    after, values = wave.run(snippet, target=GFX1250, v0=x, v1=seeds), table("ue5m3")
    for shift in 0, 8:
        assert_same(values[after.v3 >> shift & 255], rounded(abs(x), "ue5m3"))
    stochastic = rounded(abs(x), "ue5m3", "stochastic", False, leading(seeds, "f32", "fp8"))
    assert_same(values[after.v3 >> 16 & 255], stochastic)
    assert_same(after.v4.view(np.float32), values[seeds >> 8 & 255])


@pytest.mark.parametrize("name, kept", [("bf16", 0xFFFF_0000), ("f16", 0xFFF8_0000)])
def test_each_of_a_stochastic_pair_takes_half_the_seed(wave, name, kept):
    x, seeds = near_boundaries(name).reshape(-1, 32), random_dwords((64, 32))
    after = wave.run(f"v_cvt_sr_pk_{name}_f32 v2, v0, -v0, v1", target=GFX1250, v0=x, v1=seeds)
    assert_same(values_of(after.v2 & 0xFFFF, name), rounded(x, name, "stochastic", False, seeds << 16 & kept))
    assert_same(values_of(after.v2 >> 16, name), rounded(-x, name, "stochastic", False, seeds & kept))


@pytest.mark.parametrize("form", ["pk_fp8_f32", "sr_bf8_f16", "pk_f16_bf8", "pk_bf16_fp8"])
def test_fp16_overflow_mode_saturates_scaled_conversions(wave, form):
    check_scaled(wave, [f"v_cvt_scalef32_{form}"], saturate=True)
