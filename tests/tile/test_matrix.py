"""Matrix products. The expected values are numpy's, on numbers so small that every sum is exact."""

import math
from typing import Any, NamedTuple

import numpy as np
import pytest

import lanewise as lw
from lanewise import tile
from lanewise.targets import TARGETS
from lanewise.tile import Const, Ptr, u8


class Case(NamedTuple):
    a: str
    wave: tuple
    b: str = ""
    c: str = "f32"
    out: str = ""
    options: Any = ()

    def format(self, name, target):
        return lw.finfo(getattr(self, name) or (self.a if name == "b" else self.c), target)


def case(a, wave, b="", c="f32", out="", **options):
    return Case(a, wave, b, c, out, tuple(options.items()))


def stored(array, format):
    typed = np.ascontiguousarray(array).astype(format.dtype)
    return (lw.pack(typed.reshape(1, -1)) if format.bits < 8 else typed).view(np.uint8).ravel()


def small(random, format, shape):
    return random.integers(-2 * format.signed, 3, shape).astype(np.float64)


class Arena:
    """Many arrays in one, so that one kernel can try many cases."""

    def __init__(self):
        self.parts = []

    def add(self, data):
        self.parts.append(np.pad(data, (0, -data.size % 16)))
        return sum(part.size for part in self.parts[:-1])

    def whole(self):
        return np.concatenate(self.parts)


def widest(layout, dtype):
    """A lane's runs in A and B are 16 bytes, or all that it has. fp6 moves 12."""
    bits = tile.finfo(dtype).bits
    return 16 if bits == 6 else math.gcd(len(layout), 128 // bits)


def multiply_all(target, engine, cases, waves=1, wave_size=None):
    random, arena, plans, wanted = np.random.default_rng(1), Arena(), [], []
    for each in cases:
        options = dict(each.options)
        m, n, k = map(
            math.prod,
            zip(each.wave, *(options.get(key, (1, 1, 1)) for key in ("expand", "tile")), strict=True),
        )
        a, b = (small(random, each.format(name, target), (rows, k)) for name, rows in (("a", m), ("b", n)))
        places = [arena.add(stored(data, each.format(name, target))) for name, data in (("a", a), ("b", b))]
        if block := options.get("scale_block"):
            powers = [random.integers(-2, 3, (rows, k // block)) for rows in (m, n)]
            places += [arena.add(stored(2.0**p, lw.finfo(options.get("scale_type", "e8m0")))) for p in powers]
            a, b = (data * 2.0 ** p.repeat(block, 1) for data, p in zip((a, b), powers, strict=True))
        out = each.format("out", target)
        plans.append((each, arena.add(np.zeros(m * n * out.bits // 8, np.uint8)), *places))
        wanted.append((a @ b.T).astype(out.dtype))

    @tile.kernel(waves=waves, wave_size=wave_size)
    def products(data: Ptr[u8]):
        for each, c_at, a_at, b_at, *scales_at in plans:
            mma = tile.tiled_mma(each.a, each.b or each.a, each.c, wave=each.wave, **dict(each.options))
            a, b = (
                tile.gmem((data + at).view(dtype)).load(part, vec=widest(part, dtype))
                for at, dtype, part in ((a_at, mma.a, mma.partition_a()), (b_at, mma.b, mma.partition_b()))
            )
            parts = {"a_scale": mma.partition_a_scale, "b_scale": mma.partition_b_scale}
            scales = {
                name: (data + at).view(mma.scale_type).load(parts[name]())
                for name, at in zip(parts, scales_at, strict=False)
            }
            c = mma.zeros()
            for step in tile.unroll(mma.expand.k):
                c = mma.step_k(step, a, b, c, **scales)
            out = tile.gmem((data + c_at).view(each.out or each.c))
            is_row_wise = mma.swap_ab and target != "gfx1100"
            out.store(tile.cast(mma.sum_over_k(c), out.dtype), mma.partition_c(), vec=4 if is_row_wise else 1)

    data = arena.whole()
    products[lw.Device(target, engine=engine), 1](data)
    for (each, at, *_), expected in zip(plans, wanted, strict=True):
        got = data[at : at + expected.nbytes].view(expected.dtype).reshape(expected.shape)
        np.testing.assert_array_equal(got.astype(np.float64), expected.astype(np.float64), err_msg=str(each))
    return products.compile(target).isa


CDNA = ["gfx942", "gfx950"]
HALVES, EIGHTS = ("f16", "bf16"), ("fp8", "bf8")


@pytest.mark.parametrize("target", CDNA)
def test_mfma_f16(target, engine):
    shapes = [(32, 32, 8), (16, 16, 16), (32, 32, 16), (16, 16, 32)]
    isa = multiply_all(target, engine, [case(t, s, out=t, swap_ab=True) for t in HALVES for s in shapes])
    assert ("v_mfma_f32_32x32x16_f16" in isa) == (target == "gfx950")
    assert isa.count("v_mfma_f32_32x32x8_f16") == {"gfx942": 3, "gfx950": 1}[target]


@pytest.mark.parametrize("target", CDNA)
def test_mfma_f32_f64_and_i8(target, engine):
    cases = [case("f32", (32, 32, 2)), case("f32", (16, 16, 4)), case("f64", (16, 16, 4), c="f64")]
    multiply_all(
        target, engine, [*cases, case("i8", (32, 32, 16), c="i32"), case("i8", (16, 16, 64), c="i32")]
    )


@pytest.mark.parametrize("target", CDNA)
def test_mfma_f8(target, engine):
    cases = [case(t, shape) for t in EIGHTS for shape in [(32, 32, 16), (16, 16, 32)]]
    multiply_all(target, engine, [*cases, case("fp8", (16, 16, 64), b="bf8", swap_ab=True)])


def test_mxfp(engine):
    shapes = [(32, 32, 64), (16, 16, 128)]
    cases = [case(t, shape, scale_block=32) for t in ("fp8", "fp4") for shape in shapes]
    cases += [
        case("fp8", (16, 16, 256), b="fp4", scale_block=32, swap_ab=True, expand=(2, 1, 2)),
        case("fp6", (32, 32, 64), b="bf8"),
    ]
    multiply_all("gfx950", engine, cases)


@pytest.mark.parametrize("target", CDNA)
def test_mma_step_k(target, engine):
    multiply_all(
        target, engine, [case("bf16", (16, 16, 32), expand=(1, 1, 4), tile=(2, 2, 1), swap_ab=True)], waves=4
    )


def test_wmma_f16_and_f32_on_gfx1250(engine):
    cases = [case(t, (16, 16, 32), c=c, swap_ab=True) for t in HALVES for c in ("f32", t)]
    multiply_all(
        "gfx1250", engine, [*cases, case("f32", (16, 16, 4)), case("i8", (16, 16, 64), b="u8", c="i32")]
    )


def test_wmma_f8_on_gfx1250(engine):
    cases = [
        case(a, (16, 16, k), b, c) for a in EIGHTS for b in EIGHTS for k in (64, 128) for c in ("f32", "f16")
    ]
    multiply_all("gfx1250", engine, cases)


def test_wmma_scale(engine):
    shapes = [("fp8", (16, 16, 128)), ("fp4", (16, 16, 128)), ("fp4", (32, 16, 128))]
    cases = [case(t, shape, scale_block=block) for t, shape in shapes for block in (32, 16)]
    cases += [
        case("fp8", (16, 16, 128), scale_block=32, swap_ab=True),
        case("fp4", (16, 32, 128), scale_block=16, scale_type="e4m3", swap_ab=True),
    ]
    multiply_all("gfx1250", engine, cases)


def test_wmma_scale_over_four_waves(engine):
    cases = [case("fp8", (16, 16, 128), scale_block=32, swap_ab=True, tile=t) for t in [(2, 2, 1), (4, 1, 1)]]
    multiply_all("gfx1250", engine, cases, waves=4)


@pytest.mark.parametrize(
    "target, wave_size", [("gfx1100", 32), ("gfx1100", 64), ("gfx1201", 32), ("gfx1201", 64)]
)
def test_wmma_on_rdna(target, wave_size, engine):
    cases = [case(t, (16, 16, k), c=c, swap_ab=k == 32) for t in HALVES for k, c in [(32, "f32"), (16, t)]]
    cases += [case("i8", (16, 16, 16), b="u8", c="i32"), case("i4", (16, 16, 32), c="i32")]
    cases += [
        case(a, (16, 16, 16), b) for a in EIGHTS for b in EIGHTS if (target, wave_size) == ("gfx1201", 32)
    ]
    multiply_all(target, engine, cases, wave_size=wave_size)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1250"])
def test_repeats_and_waves_along_every_axis(target, engine):
    cases = [
        case("f16", (16, 16, 32), expand=(2, 3, 1), tile=(1, 2, 2)),
        case("f16", (16, 16, 96), expand=(1, 2, 2), tile=(4, 1, 1), swap_ab=True),
    ]
    multiply_all(target, engine, cases, waves=4)


def operands_for(op, random):
    """Each operand in the catalogue's shape, and the product."""
    given = {name: small(random, op.operands[name].format, op.operands[name].shape) for name in "abc"}
    a, b = given["a"], given["b"]
    if op.index:
        pairs = np.sort(random.random((op.m, op.k // 4, 4)).argsort()[..., :2]).reshape(op.m, -1)
        given["index"], a = pairs, np.zeros((op.m, op.k))
        np.put_along_axis(a, pairs + np.arange(op.k // 2) // 2 * 4, given["a"], 1)
    if op.a_scale:
        given |= {
            name: 2.0 ** random.integers(-2, 3, op.operands[name].shape) for name in ("a_scale", "b_scale")
        }
        a, b = a * given["a_scale"].repeat(op.scale_run, 1), b * given["b_scale"].repeat(op.scale_run, 0)
    return given, a @ b + given["c"]


@tile.kernel
def issue_all(data: Ptr[u8], plans: Const[tuple]):
    for number, (name, d_at, places) in enumerate(plans):
        if tile.block_id() != number:
            continue
        op, operands = tile.instruction(name), {}
        for operand, at in places:
            format = op.op.operands[operand].format
            # B is stored with k last, so that a lane's runs load as vectors.
            stride = (*[op.op.k * op.op.n] * (op.op.blocks > 1), 1, op.op.k) if operand == "b" else None
            memory, part = (
                (data + at).view(u8 if operand == "index" else format),
                op.partition(operand, stride),
            )
            vec = math.gcd(len(part), max(64 // format.bits, 1)) if operand in "ab" else 1
            operands[operand] = memory.load(part, vec)
        (data + d_at).view(op.op.d.format).store(op(**operands), op.partition("d"))


@pytest.mark.parametrize("target", [target.name for target in TARGETS])
def test_every_instruction_of_the_catalogue(target, engine):
    random, arena, plans, wanted = np.random.default_rng(2), Arena(), [], []
    ops = [op for op in lw.matrix.instructions(target) if op.name != "v_swmmac_bf16f32_16x16x64_bf16"]
    if target == "gfx950":  # Those that it shares with gfx942 differ only in their fp8.
        shared = {op.name for op in lw.matrix.instructions("gfx942")}
        ops = [op for op in ops if op.name not in shared]
    for op in ops:
        given, product = operands_for(op, random)
        places = []
        for name, array in given.items():
            format = lw.finfo("u8") if name == "index" else op.operands[name].format
            places.append((name, arena.add(stored(array.mT if name == "b" else array, format))))
        wanted.append(product.astype(op.d.format.dtype))
        plans.append((op.name, arena.add(np.zeros(wanted[-1].nbytes, np.uint8)), tuple(places)))

    data, compiled = arena.whole(), issue_all.compile(target, plans=tuple(plans))
    compiled[lw.Device(target, engine=engine), len(ops)](data)
    for (name, at, _), expected in zip(plans, wanted, strict=True):
        got = data[at : at + expected.nbytes].view(expected.dtype).reshape(expected.shape)
        np.testing.assert_array_equal(got.astype(np.float64), expected.astype(np.float64), err_msg=name)
        assert f"{name} " in compiled.isa
